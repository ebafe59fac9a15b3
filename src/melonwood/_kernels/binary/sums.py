"""Summing a node's rows on each side of sixteen cuts. Lanes that hold no cut hold BEYOND."""

import numpy as np

from melonwood._kernels.binary.keys import Keys
from melonwood._kernels.binary.layout import BEYOND, Work
from melonwood._kernels.jit import inline, u64
from melonwood._kernels.lanes import (
    WIDTH,
    Lanes,
    added,
    convert,
    count_true,
    full,
    lane,
    load,
    multiply_add,
    positions,
    smallest,
    where,
)

Sides = tuple[Lanes, Lanes]  # Left and right of each cut

# The last lane takes every row. Totals that come from the same additions as the left sums leave
# no rounding error behind when a cut has only a few rows on its right.
ALL = WIDTH - 1
# A forest's sums are float32, for speed, over this many rows at a time.
BLOCK = 512
# Fewer cuts than this, with so many rows for each, are quicker one by one.
_FEW_CUTS, _ROWS_PER_CUT = 7, 24


@inline
def rest(left: Lanes) -> Lanes:
    """The sums right of each cut."""
    return lane(left, ALL) - left


@inline
def sides_of(work: Work, left: Lanes) -> Sides:
    """Both sides' sums, in the precision of the weights."""
    return convert(left, work.weights.dtype.type), convert(rest(left), work.weights.dtype.type)


@inline
def left_rows(keys: Keys, size: int, cuts: Lanes) -> Lanes:
    rows = full(np.int32(size))
    for i in range(size):
        rows = rows - (keys[i] > cuts)
    return rows


@inline
def side_sums(work: Work, keys: Keys, start: int, end: int, cuts: Lanes) -> tuple[Sides, Sides]:
    """The weight and the value of the rows from `start` to `end`, on each side of each cut."""
    if end - start >= 2 * _ROWS_PER_CUT:
        count = count_true(cuts < BEYOND)
        if (count < _FEW_CUTS) & (end - start > count * _ROWS_PER_CUT):
            return _cut_by_cut(work, keys, start, end, cuts)
    zero = full(work.weights.dtype.type(0))
    weight = value = zero, zero
    while True:
        # Two sets of sums, so that an addition does not wait for the one before it.
        even = odd = zero, zero
        block_end = min(end, start + BLOCK)
        while start + 1 < block_end:
            even, odd = (
                _add_row(work, keys, start, cuts, even),
                _add_row(work, keys, start + 1, cuts, odd),
            )
            start += 2
        if start < block_end:
            even = _add_row(work, keys, start, cuts, even)
        weight, value = _with_block(weight, even[0] + odd[0]), _with_block(value, even[1] + odd[1])
        if block_end == end:
            return weight, value


@inline
def _with_block(sides: Sides, left: Lanes) -> Sides:
    return sides[0] + left, sides[1] + rest(left)


@inline
def _add_row(
    work: Work, keys: Keys, i: int, cuts: Lanes, sums: tuple[Lanes, Lanes]
) -> tuple[Lanes, Lanes]:
    # Multiplying by 1 or 0 is exact, and it costs nothing beside the addition.
    left = where(keys[u64(i)] <= cuts, full(work.weights.dtype.type(1)), 0)
    weight, value = work.weights[u64(i)], work.values[u64(i)]
    return multiply_add(left, weight, sums[0]), multiply_add(left, value, sums[1])


@inline
def _cut_by_cut(work: Work, keys: Keys, start: int, end: int, cuts: Lanes) -> tuple[Sides, Sides]:
    """`side_sums` with rows in the lanes, for a column of few values."""
    weight, value, cut = full(0.0), full(0.0), np.int32(-1)
    while cut < BEYOND:
        cut = smallest(where(cuts > cut, cuts, BEYOND))
        for first in range(start, end, BLOCK * WIDTH):
            weights = values = full(work.weights.dtype.type(0))
            for i in range(first, min(end, first + BLOCK * WIDTH), WIDTH):
                left = (load(keys, i) <= cut) & (positions() < end - i)
                weights += where(left, load(work.weights, i), 0)
                values += where(left, load(work.values, i), 0)
            weight += where(cuts == cut, full(added(convert(weights, np.float64))), 0)
            value += where(cuts == cut, full(added(convert(values, np.float64))), 0)
    return sides_of(work, weight), sides_of(work, value)
