"""Choosing the size of a CART tree by cross-validation."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from melonwood._progress import track
from melonwood._threads import thread_map
from melonwood.tree.pruning import WeakestLinks, smallest_good_enough
from melonwood.tree.structure import Tree

Numbers: TypeAlias = NDArray[np.float64]

_FOLDS = 10
_TAIL = 0.01


class Scores(NamedTuple):
    """The held-out loss of each subtree of a weakest-link sequence, for each unit of weight."""

    means: Numbers
    stderrs: Numbers

    @property
    def chosen(self) -> int:
        return smallest_good_enough(self.means, self.stderrs)


def deal_folds(
    target: NDArray[Any], groups: NDArray[np.int32] | None, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Each row's fold. Rows are dealt in order of target, so every fold gets its share of each."""
    if groups is not None:
        present, codes = np.unique(groups, return_inverse=True)
        return rng.permutation(len(present))[codes] % _FOLDS
    folds = np.empty(len(target), np.int64)
    folds[np.lexsort((rng.random(len(target)), target))] = np.arange(len(target)) % _FOLDS
    return folds


def cross_validate(
    links: WeakestLinks,
    try_without: Callable[[NDArray[np.bool_]], tuple[Tree, list[Numbers]]],
    folds: NDArray[np.int64],
    weights: Numbers,
    threads: int,
) -> list[Scores]:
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
    return list(map(Scores, means, np.sqrt(variances / (len(sizes) - 1))))


def outlier_bounds(target: Numbers) -> tuple[float, float] | None:
    """Bounds that hold all but the outliers of `target`. None if it has none.

    An outlier lies further outside the middle 98% than that is wide. A few of them make up most
    of any squared error, so they would decide both the first splits and the size of the tree.
    """
    ordered, outside = np.sort(target), int(np.ceil(_TAIL * len(target)))
    low, high = float(ordered[outside]), float(ordered[-1 - outside])
    low, high = low - (high - low), high + (high - low)
    return None if low >= high or (low <= ordered[0] and ordered[-1] <= high) else (low, high)
