"""CART: binary trees with exact cuts and subsets, pruned by cost-complexity."""

import dataclasses
from collections.abc import Callable
from dataclasses import KW_ONLY
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import xlogy
from sklearn.base import clone, is_classifier
from sklearn.utils import Bunch

from melonwood._errors import InputError
from melonwood._model.links import Numbers
from melonwood._model.parameters import NonNegative, check_parameters, parameters
from melonwood._model.seeds import draw_seeds
from melonwood._model.summary import note_predictions
from melonwood._threads import thread_count
from melonwood.data.schema import Matrix, Schema
from melonwood.data.several_targets import read_classes, read_numbers, weigh_rows
from melonwood.data.tables import as_table
from melonwood.data.targets import class_weights, encode_groups
from melonwood.metrics.costs import Costs
from melonwood.tree import pruning
from melonwood.tree.arrays import TreeArrays
from melonwood.tree.binary import grow_binary_tree
from melonwood.tree.export.view import View
from melonwood.tree.monotone import made_monotone
from melonwood.tree.parameters import (
    BinaryTreeParameters,
    ClassCriterion,
    GrowthParameters,
    NumberCriterion,
    limits_of,
)
from melonwood.tree.pruning import FoldLosses, WeakestLinks
from melonwood.tree.routing import decimal_columns
from melonwood.tree.several_targets import SeveralTargetsTree, warn_of_uneven_targets
from melonwood.tree.structure import Tree
from melonwood.tree.tasks import TreeClassifier, TreeRegressor

# Ctrl-C waits for the folds that other threads are growing, so larger tables take them in turn.
_MOST_THREADED_CELLS = 5_000_000


@parameters
class Cart(BinaryTreeParameters, SeveralTargetsTree):
    """What the classifier and the regressor share."""

    _: KW_ONLY
    ccp_alpha: NonNegative | Literal["cv"] = 0.0
    splitter: Literal["best", "random"] = "best"

    @property
    def tree_(self) -> TreeArrays:
        """The nodes, under scikit-learn's names."""
        self._require_fitted()
        arrays = vars(self).get("_arrays")  # Kept, since programs ask for it at every node.
        if arrays is None or arrays.nodes is not self.nodes_:
            widths = getattr(self, "n_classes_", [1] * self.nodes_.value.shape[1])
            arrays = self._arrays = TreeArrays(self.nodes_, self.schema_, np.atleast_1d(widths))
        return arrays

    @property
    def max_features_(self) -> int:
        """The number of columns that each split tries."""
        self._require_fitted()
        return GrowthParameters.of(self, 1, len(self.schema_.features)).max_features

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow the full tree and list its weakest-link sequence. This estimator is left as it is.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
        sample_weight : array-like of shape (n_rows,), default=None

        Returns
        -------
        Bunch
            For each subtree from the full tree to the root: `ccp_alphas`, the price of a leaf from
            which it is the best; `impurities`, its leaves' mean impurity; and `leaves`. Links that
            tie are pruned in one step.

        Examples
        --------
        >>> import melonwood as mw
        >>> X, y = [[1], [2], [3], [4]], [0, 2, 10, 14]
        >>> mw.DecisionTreeRegressor().cost_complexity_pruning_path(X, y).leaves
        array([4, 3, 2, 1])
        """
        full = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        links = WeakestLinks(full.nodes_, full.schema_.level_counts)
        unit = full.nodes_.unit
        alphas, impurities = links.alphas * unit * unit, links.impurities * unit * unit
        return Bunch(ccp_alphas=alphas, impurities=impurities, leaves=links.leaves)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the tree, and prune it as `ccp_alpha` asks.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            A data frame or an array. It may hold numbers, text, dates and missing values.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            The target.
        sample_weight : array-like of shape (n_rows,), default=None
            A weight of 0 drops a row. None weighs all rows alike.
        groups : array-like of shape (n_rows,), default=None
            Rows of one group stay in one fold when `ccp_alpha` is "cv".

        Returns
        -------
        self
        """
        check_parameters(self)
        table = as_table(X, sparse=True)
        weights = self._read_weights(sample_weight, len(table))
        target: NDArray[Any]
        if is_classifier(self):
            classes, target = read_classes(y, len(table))
            weights = weigh_rows(self.class_weight, classes, target, weights)
        else:
            target = read_numbers(y, len(table))
        kept = weights > 0
        matrix, target, weights = self._learn_rows(table, y, target, weights)
        if self.target_names_ and getattr(self, "costs", None) is not None:
            raise InputError("costs is about one target. Fit a tree for each, or leave it out.")
        if is_classifier(self):
            self._learn_classes(classes, y)
        elif self.target_names_:
            warn_of_uneven_targets(self.target_names_, target, weights)
        rules = GrowthParameters.for_fit(self, target)
        seed = draw_seeds(self.random_state, 2**31 - 1)
        grow = partial(self._grow, matrix, rules, seed)
        tree = grow(target, weights)
        if self.ccp_alpha == "cv":
            units = None if groups is None else encode_groups(groups, len(table))[kept]
            folds = pruning.fold_of_rows(target, units, np.random.default_rng(seed))
            self._prune_by_folds(tree, grow, matrix, target, weights, folds)
        elif self.ccp_alpha:
            links = WeakestLinks(tree, self.schema_.level_counts)
            price = float(self.ccp_alpha) / tree.unit / tree.unit
            self.nodes_ = links.subtree(int(links.step_at(price)))
        else:
            self.nodes_ = tree
        self.nodes_ = self._within_limits(self.nodes_)
        note_predictions(self, matrix)
        return self

    def _within_limits(self, tree: Tree) -> Tree:
        return made_monotone(tree, limits_of(self))

    def _grow(
        self,
        matrix: Matrix,
        rules: GrowthParameters,
        seed: int,
        target: NDArray[Any],
        weights: Numbers,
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
        grow: Callable[..., Tree],
        matrix: Matrix,
        target: NDArray[Any],
        weights: Numbers,
        folds: NDArray[np.int64],
    ) -> None:
        """Keep the best subtree of `tree` or, if it does better, of a tree of capped targets."""
        if not folds.any():
            if len(tree) > 1:
                raise InputError('ccp_alpha="cv" needs at least two groups, but there is one.')
            self.nodes_ = tree
            return
        threads = thread_count(self.n_jobs) if matrix.size <= _MOST_THREADED_CELLS else 1

        def validate(full: Tree, *targets: NDArray[Any]) -> tuple[WeakestLinks, list[FoldLosses]]:
            """The subtrees of a tree of the first target, and their scores on each target."""

            def try_without(held: NDArray[np.bool_]) -> tuple[Tree, list[Numbers]]:
                grown = grow(targets[0], weights * ~held, in_thread=threads > 1).in_unit(tree.unit)
                return grown, [
                    self._errors(grown, matrix[held], truth[held], weights[held])
                    for truth in targets
                ]

            links = WeakestLinks(full.in_unit(tree.unit), self.schema_.level_counts)
            return links, pruning.cross_validate(links, try_without, folds, weights, threads)

        links, (scores,) = validate(tree, target)
        is_one_number = isinstance(self, TreeRegressor) and target.ndim == 1
        if (
            is_one_number
            and self.criterion != "poisson"
            and (bounds := pruning.outlier_bounds(target))
        ):
            capped = target.clip(*bounds)
            # Judged on the true targets, but not blamed for the mean excess that it leaves out.
            truth = target - np.average(target - capped, weights=weights)
            its_links, (its_scores, on_truth) = validate(grow(capped, weights), capped, truth)
            if on_truth.means[its_scores.chosen] < scores.means[scores.chosen]:
                links, scores = its_links, its_scores
                self.capping_: tuple[float, float] | None = bounds
        self._keep_best(links, *scores)

    def _score_columns(
        self, matrix: Matrix, target: NDArray[Any], weights: Numbers
    ) -> pd.DataFrame:
        rules = GrowthParameters.of(self, len(matrix), 1)
        least_share = rules.min_leaf_share * self.nodes_.weight[0] / weights.sum()
        rules = dataclasses.replace(
            rules, max_depth=1, min_gain_share=0, min_leaf_share=least_share, random=False
        )
        rows, limits = [], limits_of(self)
        for position, column in enumerate(self.schema_.features):
            own = slice(position, position + 1)
            rules = dataclasses.replace(rules, directions=None if limits is None else limits[own])
            stump = self._grow(matrix, rules, 0, target, weights, own)
            rows.append(_describe_stump(View(stump, Schema((column,), named=True))))
        return pd.DataFrame(rows, columns=["decrease", "impurity", "threshold", "left"])


@parameters
class DecisionTreeClassifier(Cart, TreeClassifier):
    """CART for classes, on a table with numbers, text and missing values.

    Cuts are short decimals about midway between neighbouring values, categories are split into two
    subsets, and each split learns which way missing values go. Of equally good splits, the first
    column wins.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that splits reduce. The last two are the same.
    max_depth : int, default=None
        The most splits between the root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least fraction of the total weight in a leaf.
    max_features : int, float, {"auto", "sqrt", "log2"} or None, default=None
        How many random columns each split tries. A float is a fraction, and None is all of them.
    max_leaf_nodes : int, default=None
        Grow the best splits first, up to this many leaves. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least fall in the tree's mean impurity for which a node is split.
    ccp_alpha : float or "cv", default=0.0
        The price of a leaf, in impurity per row. "cv" keeps the smallest subtree whose error rate
        in 10-fold cross-validation is within one standard error of the best.
    class_weight : dict, list of dicts or "balanced", default=None
        A factor on the weight of each class's rows. "balanced" gives all classes the same total.
        Several targets take a dict each, and their factors are multiplied.
    costs : Costs, default=None
        Prune for the least cost instead of the fewest errors, and predict the class of least
        expected cost. Probabilities stay those of the training rows.
    categorical_features : list of str or int, default=None
        Columns of codes, by name or position. Text is categorical without being listed.
    n_jobs : int, default=None
        The number of threads. None uses the cores that the process is allowed.
    random_state : int, RandomState or None, default=None
        Draws the columns for `max_features`, and the folds for `ccp_alpha="cv"`.
    splitter : {"best", "random"}, default="best"
        Whether each column offers its best cut, or one drawn between its least and greatest value.
    monotonic_cst : list, dict by column name, or None, default=None
        1 if the probability of `classes_[1]` may never fall as the column rises, -1 if it may never
        rise, and 0 for no limit.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    tree_ : TreeArrays
        The nodes, under scikit-learn's names.
    max_features_ : int
        The number of columns that each split tries.
    pruning_ : PruningCurve or None
        How `ccp_alpha="cv"` or `prune_with` chose this tree.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's fraction of the fall in training impurity.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if the table had any.
    target_name_ : str or None
        The name of `y`, if it had one.
    target_names_ : list of str or None
        The names of several targets. See `select_target` for what is learnt of each.

    References
    ----------
    L. Breiman, J. Friedman, R. Olshen and C. Stone, "Classification and Regression Trees",
    Wadsworth, 1984.

    Examples
    --------
    >>> import melonwood as mw
    >>> X = [[1, "red"], [2, "blue"], [3, "red"], [4, "green"]]
    >>> tree = mw.DecisionTreeClassifier().fit(X, ["yes", "no", "yes", "no"])
    >>> print(tree.to_text())
    x1 in {blue, green}: no (2 rows, 100%)
    x1 = red: yes (2 rows, 100%)
    """

    _: KW_ONLY
    criterion: ClassCriterion = "gini"
    class_weight: Any = None
    costs: Costs | None = None

    def view(self) -> View:
        """The tree in its table's terms, from which every export is written."""
        remark = "Rows and percentages are weighted by class_weight, and are not the table's own."
        view = super().view()
        return dataclasses.replace(view, remarks=view.remarks + (remark,) * bool(self.class_weight))

    def _read_target(self, y: Any, weights: Numbers) -> tuple[NDArray[Any], Numbers]:
        codes, weights = super()._read_target(y, weights)
        factors = class_weights(self.class_weight, self.classes_, codes, weights)
        return codes, weights * factors[codes]


@parameters
class DecisionTreeRegressor(Cart, TreeRegressor):
    """CART for numbers, on a table with numbers, text and missing values.

    Each leaf predicts the mean of its training rows. Cuts are short decimals about midway between
    neighbouring values, categories are split into two subsets, and each split learns which way
    missing values go. Of equally good splits, the first column wins.

    Parameters
    ----------
    criterion : {"squared_error", "friedman_mse", "poisson"}, default="squared_error"
        The impurity that splits reduce. The first two are the same. "poisson" is half the Poisson
        deviance, for a target that is never negative, and makes no leaf of nothing but zeros.
    max_depth : int, default=None
        The most splits between the root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least fraction of the total weight in a leaf.
    max_features : int, float, {"auto", "sqrt", "log2"} or None, default=None
        How many random columns each split tries. A float is a fraction, and None is all of them.
    max_leaf_nodes : int, default=None
        Grow the best splits first, up to this many leaves. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least fall in the tree's mean impurity for which a node is split.
    ccp_alpha : float or "cv", default=0.0
        The price of a leaf, in impurity per row. "cv" keeps the smallest subtree whose squared
        error in 10-fold cross-validation is within one standard error of the best. If the target
        has outliers, it also tries a tree with those capped, and keeps the better one.
    categorical_features : list of str or int, default=None
        Columns of codes, by name or position. Text is categorical without being listed.
    n_jobs : int, default=None
        The number of threads. None uses the cores that the process is allowed.
    random_state : int, RandomState or None, default=None
        Draws the columns for `max_features`, and the folds for `ccp_alpha="cv"`.
    splitter : {"best", "random"}, default="best"
        Whether each column offers its best cut, or one drawn between its least and greatest value.
    monotonic_cst : list, dict by column name, or None, default=None
        1 if the prediction may never fall as the column rises, -1 if it may never
        rise, and 0 for no limit.

    Attributes
    ----------
    tree_ : TreeArrays
        The nodes, under scikit-learn's names.
    max_features_ : int
        The number of columns that each split tries.
    pruning_ : PruningCurve or None
        How `ccp_alpha="cv"` or `prune_with` chose this tree.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's fraction of the fall in training impurity.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if the table had any.
    target_name_ : str or None
        The name of `y`, if it had one.
    target_names_ : list of str or None
        The names of several targets. See `select_target` for what is learnt of each.
    capping_ : (float, float) or None
        The bounds at which `ccp_alpha="cv"` capped the target, if it did.

    References
    ----------
    L. Breiman, J. Friedman, R. Olshen and C. Stone, "Classification and Regression Trees",
    Wadsworth, 1984.

    Examples
    --------
    >>> import melonwood as mw
    >>> tree = mw.DecisionTreeRegressor(max_depth=1).fit([[1], [2], [3], [4]], [0, 2, 10, 14])
    >>> tree.predict([[0], [9]])
    array([ 1., 12.])
    """

    _: KW_ONLY
    criterion: NumberCriterion = "squared_error"

    def _errors(
        self, tree: Tree, matrix: Matrix, target: NDArray[Any], weights: Numbers
    ) -> Numbers:
        if self.criterion != "poisson" or self.target_names_:
            return super()._errors(tree, matrix, target, weights)
        leaves, means = self._assign_leaves(matrix, tree).leaves(), tree.value[:, 0].clip(1e-300)
        count, total, own = (
            tree.over_subtrees(np.bincount(leaves, weights * term, len(tree)))
            for term in (1, target, xlogy(target, target))
        )
        return np.maximum(own - total * (np.log(means) + 1) + count * means, 0)

    def _measure(self, tree: Tree) -> str:
        is_poisson = self.criterion == "poisson"
        return "mean half Poisson deviance" if is_poisson else super()._measure(tree)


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
