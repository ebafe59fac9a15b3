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
    limits: Limits, work: Work, node: Summary, low: int, high: int, margin: float
) -> tuple[float, int]:
    """The gain and the key of the best cut from `low` to `high`; -inf if none is allowed.

    Of cuts within `margin` of the best, the lowest wins.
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
        purities, left_rows, left_weight = _score_classes(work, node, cuts, limits.entropy)
    else:
        left_rows, left_weight, left = _left_sums(work, i64(0), node.size, cuts)
        right = lane(left, _ALL) - left
        weight = lane(left_weight, _ALL)
        purities = split_purity(left * left, right * right, left_weight, weight, False)

    purities = where(is_allowed(limits, node, left_rows, left_weight), purities, -np.inf)
    best = largest(purities)
    return best - node.purity, i64(smallest(where(purities >= best - margin, cuts, BEYOND)))


@inline
def _score_classes(
    work: Work, node: Summary, cuts: Lanes, entropy: bool
) -> tuple[Lanes, Lanes, Lanes]:
    left_rows = full(np.int32(0))
    left_weight = left_terms = right_terms = full(0.0)
    start = i64(0)
    for run in range(node.runs):
        rows, left, _ = _left_sums(work, start, work.run_end[run], cuts)
        left_rows += rows
        left_weight += left
        left_terms += term(left, entropy)
        right_terms += term(lane(left, _ALL) - left, entropy)
        start = work.run_end[run]
    weight = lane(left_weight, _ALL)
    purities = split_purity(left_terms, right_terms, left_weight, weight, entropy)
    return purities, left_rows, left_weight


@inline
def _left_sums(work: Work, start: int, end: int, cuts: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The number, the weight and the value of the rows from `start` to `end` left of each cut."""
    rows, weight, value = full(np.int32(0)), full(0.0), full(0.0)
    zero = full(work.weights.dtype.type(0))
    while True:
        # Two sets of sums, so that an addition does not wait for the one before it.
        even = odd = zero, zero
        block_end = min(end, start + _BLOCK)
        while start + 1 < block_end:
            rows, even = _add_row(work, start, cuts, rows, even)
            rows, odd = _add_row(work, start + 1, cuts, rows, odd)
            start += 2
        if start < block_end:
            rows, even = _add_row(work, start, cuts, rows, even)
        weight += convert(even[0] + odd[0], np.float64)
        value += convert(even[1] + odd[1], np.float64)
        if block_end == end:
            return rows, weight, value


@inline
def _add_row(
    work: Work, i: int, cuts: Lanes, rows: Lanes, sums: tuple[Lanes, Lanes]
) -> tuple[Lanes, tuple[Lanes, Lanes]]:
    left, (weight, value) = work.keys[u64(i)] <= cuts, sums
    weight = where(left, weight + work.weights[u64(i)], weight)
    value = where(left, value + work.values[u64(i)], value)
    return where(left, rows + 1, rows), (weight, value)
