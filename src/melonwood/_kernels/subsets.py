"""A single tree's splits on a category: new keys, under which the best subset is a cut."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.class_scores import improve_scores, sum_levels
from melonwood._kernels.exact import ExactWork, score_side, tolerance
from melonwood._kernels.jit import inline, shared, u32
from melonwood._kernels.keys import pad
from melonwood._kernels.layout import Limits, Summary, Work

MOST_ENUMERATED = 16
_POWER_STEPS = 8


@shared
def order_levels(limits: Limits, work: Work, exact: ExactWork, node: Summary) -> None:
    """Replace the codes in `work.keys`. A gap is one more level.

    For a number or two classes, the best subset is a cut in the order of the levels' means
    (Breiman et al. 1984). For more classes, or with a least size for leaves, it need not be, so
    every subset is tried where that is affordable.
    """
    levels = _renumber(work, exact, node.size)
    unordered = node.runs > 2 or limits.min_leaf_rows > 1 or node.min_leaf_weight > 0
    new_key = exact.spare_order
    if unordered and 2 < levels <= MOST_ENUMERATED:
        subset = _best_subset(limits, work, exact, node, levels)
        for level in range(levels):
            new_key[level] = 1 + (subset >> level & 1)
    else:
        _rank_by_mean(limits, work, exact, node, levels, new_key)
    for i in range(node.size):
        work.keys[i] = new_key[u32(work.keys[i])]
    pad(work.keys, node.size)


@inline
def _renumber(work: Work, exact: ExactWork, size: int) -> int:
    """Number the node's levels from 0, keeping their order, so that absent ones cost nothing."""
    levels = 0
    for i in range(size):
        code = u32(work.keys[i])
        exact.order[levels], exact.level_sums[levels, 1] = code, code
        levels += exact.local_level[code] < 0
        exact.local_level[code] = 0
    for level in range(levels):
        exact.present[level], exact.order[level] = exact.order[level], level
    _sort_by(exact.order, levels, exact.level_sums)
    for level in range(levels):
        exact.local_level[exact.present[exact.order[level]]] = level
    for i in range(size):
        work.keys[i] = exact.local_level[u32(work.keys[i])]
    for level in range(levels):
        exact.local_level[exact.present[level]] = -1
    return levels


@inline
def _rank_by_mean(
    limits: Limits,
    work: Work,
    exact: ExactWork,
    node: Summary,
    levels: int,
    ranks: NDArray[np.uint32],
) -> None:
    sums = exact.level_sums
    for run in range(node.runs):
        exact.scores[run] = np.sqrt(run)  # Uneven, so that no symmetry hides a difference.
    steps = _POWER_STEPS if node.runs > 2 else 0
    for step in range(steps + 1):
        sum_levels(work, node, limits.by_class, exact.scores, levels, sums)
        if step < steps:
            improve_scores(work, node, exact.scores, sums)
    for level in range(levels):
        exact.order[level] = level
        sums[level, 1] /= sums[level, 0]
    _sort_by(exact.order, levels, sums)
    for rank in range(levels):
        ranks[exact.order[rank]] = rank + 1


@inline
def _best_subset(limits: Limits, work: Work, exact: ExactWork, node: Summary, levels: int) -> int:
    """The best subset as a bit for each level. Gray code order moves one level at each step."""
    totals, side = exact.level_totals, exact.left
    rows, weight, value = node.runs, node.runs + 1, node.runs + 2  # After the classes' weights
    for field in range(value + 1):
        side[field] = 0
        for level in range(levels):
            totals[level, field] = 0
    for i in range(node.size):
        level = u32(work.keys[i])
        totals[level, rows] += 1
        totals[level, weight] += work.weights[i]
        if limits.by_class:
            totals[level, u32(work.values[i])] += work.weights[i]
        else:
            totals[level, value] += work.values[i]

    best, best_subset, subset, margin = -np.inf, 0, 0, tolerance(limits, node)
    for step in range(1, 1 << (levels - 1)):
        moved = 0
        while not step >> moved & 1:
            moved += 1
        subset ^= 1 << moved
        sign = 1.0 if subset >> moved & 1 else -1.0
        for field in range(value + 1):
            side[field] += sign * totals[moved, field]
        score = score_side(limits, work, node, int(side[rows]), side[weight], side[value], side)
        if score > best + margin:
            best, best_subset = score, subset
    return best_subset


@shared
def _sort_by(items: NDArray[np.uint32], count: int, sums: NDArray[np.float64]) -> None:
    """Shell sort by `sums[item, 1]`: short, and quick on the few levels that most nodes have."""
    stride = 1
    while stride * 9 < count:
        stride = stride * 3 + 1
    while stride:
        for end in range(stride, count):
            item, place = items[end], end
            while place >= stride and sums[items[place - stride], 1] > sums[item, 1]:
                items[place] = items[place - stride]
                place -= stride
            items[place] = item
        stride //= 3
