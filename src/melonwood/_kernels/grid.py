"""A forest's search for a cut: fifteen candidates at once, with no sorting and no histogram.

Each row is compared with all the candidates in one instruction, and added to those that it falls
left of. A node of up to fifteen rows tries every cut. A larger one tries a grid over its own range
of keys, shifted at random, and the column that wins has its cut refined on finer grids.
"""

import numpy as np

from melonwood._kernels.criteria import is_allowed, split_purity, term
from melonwood._kernels.jit import i64, inline, u64
from melonwood._kernels.lanes import (
    WIDTH,
    Lanes,
    convert,
    full,
    lane,
    largest,
    load,
    multiply_add,
    positions,
    smallest,
    where,
)
from melonwood._kernels.layout import BEYOND, Limits, Summary, Work
from melonwood._kernels.random import fraction

# The last lane takes every row. Totals that come from the same additions as the left sums leave
# no rounding error behind when a cut has only a few rows on its right.
_ALL = WIDTH - 1
# A forest's sums are float32, for speed, over this many rows at a time.
_BLOCK = 512


@inline
def tries_every_cut(size: int, low: int, high: int) -> bool:
    return (size <= _ALL) | (high - low <= _ALL)


@inline
def grid_step(low: int, high: int) -> float:
    return 1.0 if high - low <= _ALL else (high - low) * (1 / (_ALL - 1))


@inline
def best_grid_cut(
    limits: Limits, work: Work, node: Summary, low: int, high: int, margin: float, to_beat: float
) -> tuple[float, int]:
    """The gain and the key of the best cut from `low` to `high`; -inf if none is allowed.

    Of cuts within `margin` of the best, the lowest wins. A gain that does not exceed `to_beat` may
    come back as -inf too.
    """
    if node.size <= _ALL:
        cuts = load(work.keys, 0)
    else:
        # The first cut is always `low`: in a column of mostly zeros, it is the one that matters.
        steps = convert(positions(), np.float32) - 0.99 * fraction(work.random)
        offsets = convert(steps * grid_step(low, high) + 0.999, np.int32)
        cuts = where(offsets > 0, offsets, 0) + low
    cuts = where(positions() == _ALL, BEYOND, cuts)

    if limits.by_class:
        purities, left_weight = _score_classes(work, node, cuts, limits.entropy)
    else:
        left_weight, left = _left_sums(work, i64(0), node.size, cuts)
        right, right_weight = _rest(left), _rest(left_weight)
        purities = split_purity(node, left * left, right * right, left_weight, right_weight, False)

    # Where one row makes a leaf, it is enough to know that a cut leaves some on its right.
    left_rows = where(cuts < high, full(np.int32(1)), node.size)
    if limits.min_leaf_rows > 1:
        if largest(purities) - node.purity <= to_beat:  # Spares the count.
            return -np.inf, 0
        left_rows = _left_rows(work, node.size, cuts)
    purities = where(is_allowed(limits, node, left_rows, left_weight), purities, -np.inf)
    best = largest(purities)
    return best - node.purity, i64(smallest(where(purities >= best - margin, cuts, BEYOND)))


@inline
def _score_classes(work: Work, node: Summary, cuts: Lanes, entropy: bool) -> tuple[Lanes, Lanes]:
    left_weight = left_terms = right_terms = full(0.0)
    start = i64(0)
    for run in range(node.runs):
        left, _ = _left_sums(work, start, work.run_end[run], cuts)
        left_weight += left
        left_terms += term(left, entropy)
        right_terms += term(_rest(left), entropy)
        start = work.run_end[run]
    purities = split_purity(node, left_terms, right_terms, left_weight, _rest(left_weight), entropy)
    return purities, left_weight


@inline
def _rest(left: Lanes) -> Lanes:
    """The sums right of each cut."""
    return lane(left, _ALL) - left


@inline
def _left_rows(work: Work, size: int, cuts: Lanes) -> Lanes:
    rows = full(np.int32(size))
    for i in range(size):
        rows = rows - where(work.keys[i] > cuts, full(np.int32(1)), 0)
    return rows


@inline
def _left_sums(work: Work, start: int, end: int, cuts: Lanes) -> tuple[Lanes, Lanes]:
    """The weight and the value of the rows from `start` to `end` left of each cut."""
    weight, value = full(0.0), full(0.0)
    zero = full(work.weights.dtype.type(0))
    while True:
        # Two sets of sums, so that an addition does not wait for the one before it.
        even = odd = zero, zero
        block_end = min(end, start + _BLOCK)
        while start + 1 < block_end:
            even, odd = _add_row(work, start, cuts, even), _add_row(work, start + 1, cuts, odd)
            start += 2
        if start < block_end:
            even = _add_row(work, start, cuts, even)
        weight += convert(even[0] + odd[0], np.float64)
        value += convert(even[1] + odd[1], np.float64)
        if block_end == end:
            return weight, value


@inline
def _add_row(work: Work, i: int, cuts: Lanes, sums: tuple[Lanes, Lanes]) -> tuple[Lanes, Lanes]:
    # Multiplying by 1 or 0 is exact, and it costs nothing beside the addition.
    left = where(work.keys[u64(i)] <= cuts, full(work.weights.dtype.type(1)), 0)
    weight, value = work.weights[u64(i)], work.values[u64(i)]
    return multiply_add(left, weight, sums[0]), multiply_add(left, value, sums[1])
