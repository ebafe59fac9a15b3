"""Choosing a subtree. `errors` is always each node's held-out loss if it were a leaf."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._kernels.predict.upward import LINK, cap_by_children, weakest_links
from melonwood._model.links import Numbers
from melonwood._progress import track
from melonwood._result import Result
from melonwood._threads import thread_map
from melonwood.tree.structure import LEAF, Tree

_ROUNDING = 1e-9  # Figures that differ by less than this fraction are tied.
_FOLDS = 10
_TAIL = 0.01


@dataclass(frozen=True, repr=False, eq=False)
class PruningCurve(Result):
    """The weakest-link sequence, from the full tree to its root, and the subtree that was chosen.

    Attributes
    ----------
    ccp_alphas : ndarray of shape (n_subtrees,)
        The price of a leaf from which each subtree is the best.
    leaves : ndarray of shape (n_subtrees,)
        Each subtree's number of leaves.
    training_errors, errors : ndarray of shape (n_subtrees,)
        The error rate, mean cost or mean squared error, on the training rows and on held-out rows.
    stderrs : ndarray of shape (n_subtrees,) or None
        The standard errors of `errors`, if those come from cross-validation.
    chosen : int
        The position of the subtree that was kept.
    measure : str
        What the errors are.

    Examples
    --------
    >>> import melonwood as mw
    >>> tree = mw.DecisionTreeRegressor().fit([[1], [2], [3], [4]], [0, 2, 10, 14])
    >>> curve = tree.prune_with([[1], [4]], [1, 12]).pruning_
    >>> curve.leaves, curve.chosen
    (array([4, 3, 2, 1]), 2)
    """

    ccp_alphas: Numbers
    leaves: NDArray[np.int64]
    training_errors: Numbers
    errors: Numbers
    stderrs: Numbers | None
    chosen: int
    measure: str

    def __post_init__(self) -> None:
        arrays = [self.ccp_alphas, self.leaves, self.training_errors, self.errors, self.stderrs]
        shapes = {array.shape for array in arrays if array is not None}
        if shapes != {(self.errors.size,)} or not 0 <= self.chosen < self.errors.size:
            raise InputError("A pruning curve needs one entry of each kind for each subtree.")

    @property
    def table(self) -> pd.DataFrame:
        """A row for each subtree."""
        names = ["ccp_alpha", "leaves", "training_error", "error", "stderr"]
        arrays = [self.ccp_alphas, self.leaves, self.training_errors, self.errors, self.stderrs]
        return pd.DataFrame(dict(zip(names, arrays, strict=True))).dropna(axis=1, how="all")

    def __str__(self) -> str:
        how = "on the validation rows" if self.stderrs is None else "by cross-validation"
        return (
            f"Kept {self.leaves[self.chosen]:,} of {self.leaves[0]:,} leaves. The {self.measure} "
            f"{how} is {self.errors[self.chosen]:.4g}, against {self.errors[0]:.4g} unpruned; "
            "it is optimistic, since it chose the tree."
        )


class WeakestLinks:
    """The nested subtrees that are best as the price of a leaf rises from 0."""

    def __init__(self, tree: Tree, level_counts: NDArray[np.int64]) -> None:
        self.tree, self.level_counts = tree, level_counts
        self._risk = tree.weight / tree.weight[0] * tree.impurity
        self._size = tree.as_leaves(level_counts)
        prices = self._prices()[tree.splits]
        ordered = np.sort(prices)
        last_of_tie = np.diff(ordered, append=np.inf) > _ROUNDING * ordered
        self.alphas = np.append(0.0, ordered[last_of_tie])
        self._lost_at = np.zeros(len(tree), np.int64)  # The first step without the node's split.
        self._lost_at[tree.splits] = 1 + np.searchsorted(self.alphas[1:], prices)

    @property
    def typical_alphas(self) -> Numbers:
        """The geometric mean of the range of prices over which each subtree is the best."""
        roots = np.sqrt(self.alphas)
        return np.append(roots[:-1] * roots[1:], np.inf)

    @property
    def impurities(self) -> Numbers:
        return self.over_leaves(self._risk)

    @property
    def leaves(self) -> NDArray[np.int64]:
        return self.over_leaves(self._size).astype(np.int64)

    def over_leaves(self, values: Numbers) -> Numbers:
        """For each subtree, the sum of `values` over its leaves."""
        changes = values - self.tree.over_children(values)
        return np.cumsum(np.bincount(self._lost_at, changes, len(self.alphas)))

    def step_at(self, alpha: Numbers | float) -> NDArray[np.intp]:
        """The position of the best subtree at this price. At 0, nothing is pruned."""
        steps = np.searchsorted(self.alphas, alpha * (1 + _ROUNDING), side="right") - 1
        return np.where(alpha > 0, steps, 0)

    def subtree(self, step: int) -> Tree:
        return self.tree.keeping(self._lost_at > step)

    def _prices(self) -> Numbers:
        tree, links = self.tree, np.full(len(self.tree), -1, LINK)
        links["risk"] = np.maximum(self._risk - tree.over_children(self._risk), 0)
        links["leaves"] = np.where(tree.column == LEAF, 0, tree.over_children(self._size) - 1)
        prices = np.zeros(len(tree))
        weakest_links(tree.parent, links, prices)
        return tree.along_paths(np.minimum, prices)


def smallest_good_enough(errors: Numbers, stderrs: Numbers | None) -> int:
    """The last subtree that ties with the best, or is within the best one's standard error."""
    best = np.flatnonzero(errors <= errors.min() + _ROUNDING * abs(errors.min()) + _noise(errors))
    if stderrs is None:
        return int(best[-1])
    return int(np.flatnonzero(errors <= errors[best[-1]] + stderrs[best[-1]])[-1])


def splits_that_help_at_once(tree: Tree, errors: Numbers) -> NDArray[np.bool_]:
    """Pre-pruning: the nodes whose children, as leaves, make fewer errors than they do."""
    return tree.over_children(errors) < errors * (1 - _ROUNDING) - _noise(errors)


def splits_that_do_no_harm(tree: Tree, errors: Numbers) -> NDArray[np.bool_]:
    """Reduced-error pruning: all but the nodes that beat their own pruned subtree as leaves."""
    below = np.where(tree.column == LEAF, np.inf, 0)
    cap_by_children(tree.parent, errors, below)
    return errors >= below * (1 - _ROUNDING) - _noise(errors)


class FoldLosses(NamedTuple):
    """The held-out loss of each subtree of a weakest-link sequence, for each unit of weight."""

    means: Numbers
    stderrs: Numbers

    @property
    def chosen(self) -> int:
        return smallest_good_enough(self.means, self.stderrs)


def fold_of_rows(
    target: NDArray[Any], groups: NDArray[np.int32] | None, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Each row's fold. Rows are dealt in order of target, so every fold gets its share of each."""
    if groups is not None:
        present, codes = np.unique(groups, return_inverse=True)
        return rng.permutation(len(present))[codes] % _FOLDS
    folds = np.empty(len(target), np.int64)
    folds[np.lexsort((rng.random(len(target)), *np.atleast_2d(target.T)))] = (
        np.arange(len(target)) % _FOLDS
    )
    return folds


def cross_validate(
    links: WeakestLinks,
    try_without: Callable[[NDArray[np.bool_]], tuple[Tree, list[Numbers]]],
    folds: NDArray[np.int64],
    weights: Numbers,
    threads: int,
) -> list[FoldLosses]:
    """One tree is grown for each fold, and scored at every price of a leaf at once.

    `try_without` grows a tree without the marked rows, and gives its nodes' losses on them by one
    or more measures. There are scores for each measure.
    """

    def try_fold(fold: int) -> list[Numbers]:
        grown, losses = try_without(folds == fold)
        its_links = WeakestLinks(grown, links.level_counts)
        steps = its_links.step_at(links.typical_alphas)
        advance(1)
        return [its_links.over_leaves(loss)[steps] / sizes[fold] for loss in losses]

    sizes = np.bincount(folds, weights)
    with track("Choosing the size of the tree", len(sizes)) as advance:
        rates = np.array(thread_map(try_fold, range(len(sizes)), threads))
    means = np.average(rates, axis=0, weights=sizes)
    variances = np.average((rates - means) ** 2, axis=0, weights=sizes)
    return list(map(FoldLosses, means, np.sqrt(variances / (len(sizes) - 1))))


def outlier_bounds(target: Numbers) -> tuple[float, float] | None:
    """Bounds that hold all but the outliers of `target`. None if it has none.

    An outlier lies further outside the middle 98% than that is wide. A few of them make up most
    of any squared error, so they would decide both the first splits and the size of the tree.
    """
    ordered, outside = np.sort(target), int(np.ceil(_TAIL * len(target)))
    low, high = float(ordered[outside]), float(ordered[-1 - outside])
    low, high = low - (high - low), high + (high - low)
    return None if low >= high or (low <= ordered[0] and ordered[-1] <= high) else (low, high)


def _noise(errors: Numbers) -> float:
    return 1e-14 * float(errors.max())
