"""What every single tree can do once it is grown."""

import copy
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier

from melonwood._errors import InputError
from melonwood._model.estimator import TableEstimator
from melonwood._model.links import Identity, Link, Numbers, Probabilities
from melonwood._model.parameters import Range, check
from melonwood._threads import thread_count
from melonwood.data.schema import Matrix
from melonwood.data.several_targets import as_targets
from melonwood.data.tables import as_table, take_rows
from melonwood.data.targets import encode_weights
from melonwood.info.splits import best_by_column
from melonwood.tree import pruning
from melonwood.tree.ensemble import TreeEnsemble, TreeList
from melonwood.tree.export.methods import TreeExports
from melonwood.tree.pruning import PruningCurve, WeakestLinks
from melonwood.tree.routing import LeafAssignment, branch_counts
from melonwood.tree.structure import LEAF, Tree


class SingleTree(TreeExports, TableEstimator):
    """The base of ID3, C4.5 and CART: pruning on held-out rows, exports and the working.

    `TreeClassifier` and `TreeRegressor` supply `_read_target` (held-out targets, encoded as in
    training), `_errors` and `_training_errors` (each node's loss if it were a leaf) and `_measure`
    (that loss in words). Each algorithm supplies `fit` and `_score_columns`.
    """

    interpretable = True

    nodes_: Tree
    pruning_: PruningCurve | None

    n_jobs: int | None
    categorical_features: Any

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The number of each row's leaf.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
            Where a missing value mixes branches, the row takes the heaviest.
        """
        return self._assign_leaves(self.encode(X)).leaves().astype(np.intp)

    def decision_path(self, X: Any) -> Any:
        """The nodes on the way to each row's leaf in `apply`.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        sparse array of shape (n_rows, n_nodes)
            1 where the row passes through the node.
        """
        leaves = self.apply(X)
        return self.nodes_.paths_to(leaves)

    def raw_score(self, matrix: Matrix) -> Numbers:
        """The class probabilities of each row's leaf, or its mean.

        Parameters
        ----------
        matrix : ndarray of shape (n_rows, n_features)
            Rows as `encode` gives them.

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows, 1) for a regressor
        """
        return self._assign_leaves(matrix).blend(self.nodes_.value)

    @property
    def link(self) -> Link:
        """The step from `raw_score` to probabilities or predictions, which changes nothing."""
        return Probabilities() if is_classifier(self) else Identity()

    def as_trees(self) -> TreeEnsemble:
        """The tree in the form that all tree models share."""
        self._require_fitted()
        return TreeEnsemble(TreeList((self.nodes_,), self.schema_.level_counts), self.link)

    def get_n_leaves(self) -> int:
        """The number of leaves, those that no training row reached included."""
        self._require_fitted()
        sizes = self.nodes_.as_leaves(self.schema_.level_counts)
        return int(sizes[self.nodes_.column == LEAF].sum())

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        self._require_fitted()
        return int(self.nodes_.depth.max())

    @property
    def feature_importances_(self) -> Numbers:
        """Each column's part of the fall in training impurity. It favours many-valued columns."""
        self._require_fitted()
        tree = self.nodes_
        totals = np.bincount(
            self.schema_.sources[tree.column[tree.splits]], tree.falls, self.n_features_in_
        )
        return totals / (totals.sum() or 1.0)

    def prune_with(
        self, X_valid: Any, y_valid: Any, method: str = "weakest_link", *, sample_weight: Any = None
    ) -> Self:
        """A new tree, pruned on rows that this one was not fitted on.

        Parameters
        ----------
        X_valid : table of shape (n_rows, n_features)
            The validation rows. They choose the subtree; leaves keep their trained predictions.
        y_valid : array-like of shape (n_rows,)
            Their target.
        method : {"weakest_link", "reduced_error"}, default="weakest_link"
            "weakest_link" keeps the subtree of the cost-complexity sequence with the least error,
            the smallest on ties, and records the sequence in `pruning_`. "reduced_error" goes
            bottom-up and makes a leaf wherever that strictly lowers the error.
        sample_weight : array-like of shape (n_rows,), default=None
            The validation rows' weights.

        Returns
        -------
        estimator
            The pruned copy. This tree is left as it is.

        Examples
        --------
        >>> import melonwood as mw
        >>> tree = mw.DecisionTreeRegressor().fit([[1], [2], [3], [4]], [0, 2, 10, 14])
        >>> tree.prune_with([[1], [4]], [1, 12]).get_n_leaves()
        2
        """
        check("method", method, Literal["weakest_link", "reduced_error"])
        matrix, target, weights = self._with_labels(self.encode(X_valid), y_valid, sample_weight)
        errors = self._errors(self.nodes_, matrix, target, weights)
        pruned = copy.copy(self)
        pruned.__dict__.pop("intervals_", None)  # They were for the errors of the whole tree.
        if method == "reduced_error":
            pruned.nodes_ = self.nodes_.keeping(pruning.splits_that_do_no_harm(self.nodes_, errors))
            pruned.pruning_ = None
        else:
            links = WeakestLinks(self.nodes_, self.schema_.level_counts)
            pruned._keep_best(links, links.over_leaves(errors) / weights.sum(), None)
        pruned.nodes_ = self._within_limits(pruned.nodes_)
        return pruned

    def split_scores(
        self, X: Any, y: Any, node: int = 0, *, sample_weight: Any = None
    ) -> pd.DataFrame:
        """Show the working: every column's score at a node, by this tree's own rules.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            The training rows, which the model does not keep.
        y : array-like of shape (n_rows,)
            Their target.
        node : int, default=0
            The node's number, as in `to_text(node_numbers=True)`. The root is 0.
        sample_weight : array-like of shape (n_rows,), default=None
            Their weights, as in `fit`.

        Returns
        -------
        DataFrame
            A row for each column, with NaN where it has no admissible split. `chosen` marks the
            tree's split at this node. A date is scored by its best `part`, if it has parts.

        Examples
        --------
        >>> import melonwood as mw
        >>> X, y = [[1, 1], [2, 2], [3, 1], [4, 2]], [0, 2, 10, 12]
        >>> mw.DecisionTreeRegressor().fit(X, y).split_scores(X, y)["decrease"].round().tolist()
        [25.0, 1.0]
        """
        matrix, target, weights = self._with_labels(self.encode(X), y, sample_weight)
        check("node", node, Annotated[int, Range(0, len(self.nodes_) - 1)])
        under = self.nodes_.along_paths(np.logical_or, np.arange(len(self.nodes_)) == node)
        weights = weights * self._assign_leaves(matrix).blend(under.astype(np.float64))
        here = weights > 0
        if not here.any():
            raise InputError(f"None of these rows reaches node {node}.")
        matrix = self.schema_.for_learning(matrix[here])
        scores = self._score_columns(matrix, target[here], weights[here])
        scores["chosen"] = chosen = np.arange(len(scores)) == self.nodes_.column[node]
        merits = scores["decrease" if "decrease" in scores else "gain"].to_numpy(float)
        return best_by_column(self.schema_, scores, np.where(chosen, np.inf, merits))

    def _learn_rows(
        self, X: Any, y: Any, target: NDArray[Any], weights: Numbers
    ) -> tuple[Matrix, NDArray[Any], Numbers]:
        """Start a fit. Rows of weight 0 go first, so that not even their categories are learnt."""
        if not weights.all():
            kept = np.flatnonzero(weights)
            X = take_rows(as_table(X, sparse=True), kept)
            target, weights = target[kept], weights[kept]
        named: Any
        if (targets := as_targets(y)) is None:
            named = pd.Series(target, name=getattr(y, "name", None), copy=False)
        else:
            named = pd.DataFrame(target, columns=targets.columns)
        matrix = self._learn_table(X, self.categorical_features, named, weights)
        self.pruning_ = None
        return matrix, target, weights

    def _with_labels(
        self, matrix: Matrix, y: Any, sample_weight: Any
    ) -> tuple[Matrix, NDArray[Any], Numbers]:
        if not len(matrix):
            raise InputError("The table has no rows.")
        target, weights = self._read_target(y, self._read_weights(sample_weight, len(matrix)))
        return matrix, target, weights

    def _read_weights(self, sample_weight: Any, rows: int) -> Numbers:
        """Equal weights become 1, so that not even rounding depends on their unit."""
        weights = encode_weights(sample_weight, rows)
        return np.sign(weights) if (weights[weights > 0] == weights.max()).all() else weights

    def _within_limits(self, tree: Tree) -> Tree:
        """A grown or pruned tree, made to keep any monotonic constraints."""
        return tree

    def _keep_best(self, links: WeakestLinks, errors: Numbers, stderrs: Numbers | None) -> None:
        chosen = pruning.smallest_good_enough(errors, stderrs)
        training = links.over_leaves(self._training_errors(links.tree)) / links.tree.weight[0]
        self.pruning_ = PruningCurve(
            links.alphas, links.leaves, training, errors, stderrs, chosen, self._measure(links.tree)
        )
        self.nodes_ = links.subtree(chosen)

    def _assign_leaves(self, matrix: Matrix, tree: Tree | None = None) -> LeafAssignment:
        return LeafAssignment(tree or self.nodes_, self.schema_.level_counts, matrix, self.n_jobs)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "nodes_")

    def check_state(self) -> None:
        tree, columns = self.nodes_, self.schema_.features
        thread_count(self.n_jobs)
        if tree.level_keys is not None:
            raise InputError(
                "a single tree lists its categories, and has no keys for them. If this is one of "
                "a forest's trees, save the forest"
            )
        if tree.column.max() >= len(columns):
            raise InputError("the tree splits on a column that the schema lacks")
        known = branch_counts(self.schema_)[np.repeat(tree.column, tree.listed_levels)]
        if (tree.levels >= known).any():
            raise InputError("the tree splits on a category that the schema lacks")
