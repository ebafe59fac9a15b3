"""CART: binary trees with exact cuts and subsets, pruned by cost-complexity."""

import dataclasses
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.utils import Bunch

from melonwood._errors import InputError, check_random_state
from melonwood._model.estimator import refuse_changes
from melonwood._threads import thread_count
from melonwood.data.schema import Matrix, Schema
from melonwood.data.tables import Table, as_table
from melonwood.data.targets import (
    class_weights,
    encode_classes,
    encode_groups,
    encode_numbers,
)
from melonwood.metrics.costs import Costs
from melonwood.tree import sizing
from melonwood.tree.base import SingleTree
from melonwood.tree.binary import grow_binary_tree
from melonwood.tree.export.view import View
from melonwood.tree.parameters import GrowthParameters, number_in
from melonwood.tree.pruning import WeakestLinks
from melonwood.tree.routing import decimal_columns
from melonwood.tree.sizing import Scores
from melonwood.tree.structure import Tree
from melonwood.tree.tasks import TreeClassifier, TreeRegressor

# Ctrl-C waits for the folds that other threads are growing, so larger tables take them in turn.
_MOST_THREADED_CELLS = 5_000_000


class Cart(SingleTree):
    """What the classifier and the regressor share."""

    ccp_alpha: float | str
    random_state: Any

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow the full tree and list its weakest-link sequence. This estimator is left as it is.

        Returns
        -------
        Bunch
            For each subtree from the full tree to the root: `ccp_alphas`, the price of a leaf from
            which it is the best; `impurities`, its leaves' mean impurity; and `leaves`. Links that
            tie are pruned in one step.
        """
        full = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        links = WeakestLinks(full.tree_, full.schema_.level_counts)
        unit = full.tree_.unit
        alphas, impurities = links.alphas * unit * unit, links.impurities * unit * unit
        return Bunch(ccp_alphas=alphas, impurities=impurities, leaves=links.leaves)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the tree, and prune it as `ccp_alpha` asks.

        Parameters
        ----------
        X : table
        y : array-like
        sample_weight : array-like, optional
        groups : array-like, optional
            Rows of one group stay in one fold when `ccp_alpha` is "cv".
        """
        self._check_parameters()
        table = as_table(X)
        weights = self._read_weights(sample_weight, len(table))
        matrix, target, weights, kept = self._read_training(table, y, weights)
        rules = GrowthParameters.of(self, *matrix.shape)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        tree = self._grow(matrix, target, weights, rules, seed)
        if self.ccp_alpha == "cv":
            units = None if groups is None else encode_groups(groups, len(table))[kept]
            folds = sizing.deal_folds(target, units, np.random.default_rng(seed))
            self._prune_by_folds(tree, matrix, target, weights, folds, rules, seed)
        elif self.ccp_alpha:
            links = WeakestLinks(tree, self.schema_.level_counts)
            price = float(self.ccp_alpha) / tree.unit / tree.unit
            self.tree_ = links.subtree(int(links.step_at(price)))
        else:
            self.tree_ = tree
        return self

    def _check_parameters(self) -> None:
        refuse_changes(self, splitter="best", monotonic_cst=None)
        if self.ccp_alpha != "cv":
            number_in('ccp_alpha, unless it is "cv",', self.ccp_alpha)

    def _grow(
        self,
        matrix: Matrix,
        target: NDArray[Any],
        weights: NDArray[np.float64],
        rules: GrowthParameters,
        seed: int,
        columns: slice = slice(None),
        in_thread: bool = False,
    ) -> Tree:
        n_classes = self.n_classes_ if is_classifier(self) else 0
        levels, decimal = self.schema_.level_counts[columns], decimal_columns(self.schema_)[columns]
        cells, threads = matrix[:, columns], 1 if in_thread else thread_count(self.n_jobs)
        return grow_binary_tree(
            cells, levels, target, weights, n_classes, rules, seed, threads, decimal
        )

    def _prune_by_folds(
        self,
        tree: Tree,
        matrix: Matrix,
        target: NDArray[Any],
        weights: NDArray[np.float64],
        folds: NDArray[np.int64],
        rules: GrowthParameters,
        seed: int,
    ) -> None:
        """Keep the best subtree of `tree` or, if it does better, of a tree of capped targets."""
        if not folds.any():
            if len(tree) > 1:
                raise InputError('ccp_alpha="cv" needs at least two groups, but there is one.')
            self.tree_ = tree
            return
        threads = thread_count(self.n_jobs) if matrix.size <= _MOST_THREADED_CELLS else 1

        def validate(full: Tree, *targets: NDArray[Any]) -> tuple[WeakestLinks, list[Scores]]:
            """The subtrees of a tree of the first target, and their scores on each target."""

            def try_without(held: NDArray[np.bool_]) -> tuple[Tree, list[NDArray[np.float64]]]:
                kept = weights * ~held
                grown = self._grow(matrix, targets[0], kept, rules, seed, in_thread=threads > 1)
                grown = grown.in_unit(tree.unit)
                return grown, [
                    self._errors(grown, matrix[held], truth[held], weights[held])
                    for truth in targets
                ]

            links = WeakestLinks(full.in_unit(tree.unit), self.schema_.level_counts)
            return links, sizing.cross_validate(links, try_without, folds, weights, threads)

        links, (scores,) = validate(tree, target)
        regressor: Any = self
        if isinstance(regressor, TreeRegressor) and (bounds := sizing.capping(target, weights)):
            tame = sizing.capped(target, bounds)
            rival = self._grow(matrix, tame, weights, rules, seed)
            its_links, (its_scores, on_target) = validate(rival, tame, target)
            if on_target.means[its_scores.chosen] < scores.means[scores.chosen]:
                links, scores, regressor.capping_ = its_links, its_scores, bounds
        self._keep_best(links, *scores)

    def _score_columns(
        self, matrix: Matrix, target: NDArray[Any], weights: NDArray[np.float64]
    ) -> pd.DataFrame:
        rules = GrowthParameters.of(self, len(matrix), 1)
        least_share = rules.min_leaf_share * self.tree_.weight[0] / weights.sum()
        rules = dataclasses.replace(
            rules, max_depth=1, min_gain_share=0, min_leaf_share=least_share
        )
        rows = []
        for position, column in enumerate(self.schema_.columns):
            stump = self._grow(matrix, target, weights, rules, 0, slice(position, position + 1))
            rows.append(_describe_stump(View(stump, Schema((column,), named=True))))
        return pd.DataFrame(rows, columns=["decrease", "impurity", "threshold", "left"])

    def _read_training(
        self, table: Table, y: Any, weights: NDArray[np.float64]
    ) -> tuple[Matrix, NDArray[Any], NDArray[np.float64], NDArray[np.bool_]]:
        """The encoded rows of positive weight, and which of the table's rows those are."""
        raise NotImplementedError


class DecisionTreeClassifier(Cart, TreeClassifier):
    """CART for classes, on a table with numbers, text and gaps.

    Cuts are short decimals about midway between neighbouring values, categories are split into two
    subsets, and each split learns which way missing values go. Of equally good splits, the first
    column wins.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
    max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf
        As in scikit-learn.
    max_features, max_leaf_nodes, min_impurity_decrease, class_weight
        As in scikit-learn.
    splitter, monotonic_cst
        Only scikit-learn's defaults are supported: "best" and None.
    random_state : int, RandomState or None
        Draws the columns for `max_features`, and the folds for `ccp_alpha="cv"`.
    ccp_alpha : float or "cv", default=0.0
        The price of a leaf, in impurity per row. "cv" keeps the smallest subtree whose error rate
        in 10-fold cross-validation is within one standard error of the best.
    costs : Costs, optional
        Prune for the least cost instead of the fewest errors, and predict the class of least
        expected cost. Probabilities stay those of the training rows.
    categorical_features : list, optional
        Columns of codes, by name or position.
    n_jobs : int, optional
        Threads for sorting, folds and prediction. None uses the cores that the process is allowed.

    Attributes
    ----------
    classes_ : ndarray
        Sorted.
    tree_ : Tree
    pruning_ : PruningCurve or None
        How `ccp_alpha="cv"` or `prune_with` chose this tree.
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: None = None,
        costs: Costs | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.class_weight = class_weight
        self.costs = costs
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    def view(self) -> View:
        remark = "Rows and shares are weighted by class_weight, so they are not those of the table."
        view = super().view()
        return dataclasses.replace(view, remarks=view.remarks + (remark,) * bool(self.class_weight))

    def _read_training(
        self, table: Table, y: Any, weights: NDArray[np.float64]
    ) -> tuple[Matrix, NDArray[Any], NDArray[np.float64], NDArray[np.bool_]]:
        classes, codes = encode_classes(y, len(table))
        weights = self._weigh_classes(classes, codes, weights)
        rows = self._learn_rows(table, y, codes, weights)
        self._learn_classes(classes, y)
        return *rows, weights > 0

    def _read_target(
        self, y: Any, weights: NDArray[np.float64]
    ) -> tuple[NDArray[Any], NDArray[np.float64]]:
        codes, weights = super()._read_target(y, weights)
        return codes, self._weigh_classes(self.classes_, codes, weights)

    def _weigh_classes(
        self, classes: NDArray[Any], codes: NDArray[np.int32], weights: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        return weights * class_weights(self.class_weight, classes, codes, weights)[codes]


class DecisionTreeRegressor(Cart, TreeRegressor):
    """CART for numbers, on a table with numbers, text and gaps.

    The parameters and attributes are those of `DecisionTreeClassifier`, without the classes.
    `criterion` is "squared_error", and `ccp_alpha="cv"` goes by mean squared error. If a few
    targets are wild, it also tries a tree with those capped, and keeps the better one.
    """

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    def _read_training(
        self, table: Table, y: Any, weights: NDArray[np.float64]
    ) -> tuple[Matrix, NDArray[Any], NDArray[np.float64], NDArray[np.bool_]]:
        return *self._learn_rows(table, y, encode_numbers(y, len(table)), weights), weights > 0


def _describe_stump(view: View) -> dict[str, Any]:
    stump = view.tree
    if len(stump) == 1:
        return {}
    after = np.average(stump.impurity[1:], weights=stump.weight[1:])
    return {
        "decrease": stump.impurity[0] - after,
        "impurity": after,
        "threshold": stump.threshold[0],
        "left": view.branches(0)[0].condition.wording(exact=False, most_levels=8),
    }
