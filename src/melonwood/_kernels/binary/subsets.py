"""A single tree's splits on a category: new keys, under which the best subset is a cut."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.exact import ExactWork, score_side, tolerance
from melonwood._kernels.binary.keys import pad
from melonwood._kernels.binary.layout import Growth, Summary, Work, scores_classes
from melonwood._kernels.binary.tally import FIELDS, ROWS, TOTAL, WEIGHT, tally_means, tally_totals
from melonwood._kernels.jit import i64, inline, u32, u64

MOST_ENUMERATED = 16
# Codes above this are renumbered in each node, so that absent levels cost nothing.
MOST_DIRECT = 64
_POWER_STEPS = 4


@inline
def order_levels(limits: Growth, work: Work, exact: ExactWork, node: Summary, codes: int) -> int:
    """Replace `work.keys`, which are under `codes`, by keys from 1 to the number of levels.

    Returns the highest. Missing is one more level. For a number or two classes, the best subset is
    a cut in the order of the levels' means (Breiman et al. 1984). For more classes, or with a least
    size for leaves, it need not be, so every subset is tried where that is affordable.
    """
    if codes > min(MOST_DIRECT, 4 * node.size):
        codes = _renumber(work.keys, node.size, exact)
    for run in range(node.runs):
        work.scores[run] = np.sqrt(run)  # Uneven, so that no symmetry hides a difference.
    unordered = node.runs > 2 or limits.min_leaf_rows > 1 or node.min_leaf_weight > 0
    totals, present, new_key = exact.totals, exact.order, exact.spare_order

    steps = i64(0)
    while True:
        tally_means(work, node, scores_classes(limits), steps, codes, totals)
        levels = 0
        for code in range(codes):
            present[u64(levels)] = code
            levels += totals[code * FIELDS + ROWS] > 0
        if steps or node.runs <= 2 or levels <= MOST_ENUMERATED:
            break
        steps = _POWER_STEPS

    if unordered and 2 < levels <= MOST_ENUMERATED:
        subset = _best_subset(limits, work, exact, node, codes, levels)
        for level in range(levels):
            new_key[present[level]] = levels if subset >> level & 1 else 1
    else:
        for level in range(levels):
            place = present[level] * FIELDS
            exact.means[present[level]] = totals[place + TOTAL] / totals[place + WEIGHT]
        _sort_by(present, levels, exact.means)
        for level in range(levels):
            new_key[present[level]] = 1 + level
    highest = 1
    for i in range(node.size):
        work.keys[i] = key = new_key[u32(work.keys[i])]
        highest = max(highest, i64(key))
    pad(work.keys, node.size)
    return highest


@inline
def chance_gain(exact: ExactWork, node: Summary, column: int, levels: int) -> float:
    """What a column must gain here before it counts: nothing, unless it is in doubt.

    Levels drawn at random explain about (levels - 1) / rows of the variance. With many levels,
    that outbids every real column.
    """
    return exact.doubts[u32(column)] * node.impurity * (levels - 1) / node.weight


@inline
def _renumber(keys: NDArray[np.int32], size: int, exact: ExactWork) -> int:
    """Number the codes that occur from 0, keeping their order. Returns how many there are."""
    levels = 0
    for i in range(size):
        code = u32(keys[i])
        exact.order[u64(levels)], exact.means[code] = code, code
        levels += exact.new_code[code] < 0
        exact.new_code[code] = 0
    _sort_by(exact.order, levels, exact.means)
    for level in range(levels):
        exact.new_code[exact.order[level]] = level
    for i in range(size):
        keys[i] = exact.new_code[u32(keys[i])]
    for level in range(levels):
        exact.new_code[exact.order[level]] = -1
    return levels


@inline
def _best_subset(
    limits: Growth, work: Work, exact: ExactWork, node: Summary, codes: int, levels: int
) -> int:
    """The best subset of `exact.order`, a bit for each. In Gray code order, a step moves one."""
    fields = tally_totals(limits, work, node, i64(0), codes, exact.totals)
    for field in range(fields):
        exact.side[field] = 0
    best, best_subset, subset, margin = -np.inf, 0, 0, tolerance(limits, node)
    for step in range(1, 1 << (levels - 1)):
        moved = 0
        while not step >> moved & 1:
            moved += 1
        subset ^= 1 << moved
        sign, place = 1.0 if subset >> moved & 1 else -1.0, exact.order[moved] * fields
        for field in range(fields):
            exact.side[field] += sign * exact.totals[u64(place + field)]
        score = score_side(limits, work, node, exact.side)
        if score > best + margin:
            best, best_subset = score, subset
    return best_subset


@inline
def _sort_by(items: NDArray[np.uint32], count: int, means: NDArray[np.float64]) -> None:
    """Shell sort: short, and quick on the few levels that most nodes have."""
    stride = 1
    while stride * 9 < count:
        stride = stride * 3 + 1
    while stride:
        for end in range(stride, count):
            item, place = items[u64(end)], end
            while place >= stride and means[items[u64(place - stride)]] > means[item]:
                items[u64(place)] = items[u64(place - stride)]
                place -= stride
            items[u64(place)] = item
        stride //= 3
