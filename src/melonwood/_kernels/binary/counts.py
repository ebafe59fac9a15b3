"""Summing classes left of each cut in sixteen bits, two rows to a lane.

It serves where a row's weight is how often it was drawn. The sums are exact, and so the same as
those of sums.py, in less than half the instructions.
"""

import numpy as np

from melonwood._kernels.binary.keys import Keys
from melonwood._kernels.binary.layout import BEYOND, Work
from melonwood._kernels.jit import inline
from melonwood._kernels.lanes import (
    WIDTH,
    Lanes,
    add_pairs,
    convert,
    first_true,
    full,
    lane,
    load,
    load_pair,
    store,
    where,
)

LEAST_ROWS = 32  # For fewer, narrowing the keys takes longer than it saves.
_BLOCK = 1024  # Rows, of which each half of a lane sums every other one
MOST_DRAWS = 8  # For each row, on average; so a block's counts fit many times over.
_HALF, _HIGHEST = 0xFFFF, 0x7FFF


@inline
def list_counts(work: Work, size: int) -> None:
    """Fill `work.counts` from `work.weights`."""
    for i in range(0, size, WIDTH):
        store(work.counts, i, convert(convert(load(work.weights, i), np.int32), np.int16))


@inline
def coarsened(cuts: Lanes, low: int, high: int) -> Lanes:
    """Cuts from `low` to `high`, each moved down to where sixteen bits can tell its place."""
    return ((cuts - low) & -(1 << _spare_bits(high - low))) + low


@inline
def can_count(work: Work, size: int, cuts: Lanes) -> bool:
    """Whether the node has counts, and more than two rising cuts that fit in sixteen bits."""
    if (len(work.counts) == 0) | (size < LEAST_ROWS):
        return False
    if _span(cuts) >= _HALF:
        lost = (cuts - lane(cuts, 0)) & ((1 << _spare_bits(_span(cuts))) - 1)
        return first_true(lost > 0) >= WIDTH - 1
    return lane(cuts, 2) < BEYOND


@inline
def narrow_keys(work: Work, keys: Keys, size: int, cuts: Lanes) -> Lanes:
    """Fill `work.short_keys`, and return the cuts in their terms, each twice."""
    bits = _spare_bits(_span(cuts))
    middle = lane(cuts, 0) + (_HIGHEST << bits) + 1
    for i in range(0, size, WIDTH):
        store(work.short_keys, i, convert(_clipped((load(keys, i) - middle) >> bits), np.int16))
    return (_clipped((cuts - middle) >> bits) & _HALF) * 0x10001


@inline
def left_counts(work: Work, start: int, end: int, cuts: Lanes) -> Lanes:
    """The weight of the rows from `start` to `end` left of each of the narrowed cuts."""
    total = full(np.int32(0))
    while True:
        sums, block_end = full(np.int32(0)), min(end, start + _BLOCK)
        while start + 4 < block_end:
            for i in start, start + 2:
                sums = add_pairs(
                    sums, load_pair(work.counts, i), load_pair(work.short_keys, i), cuts
                )
            start += 4
        for i in start, start + 2:
            last = load_pair(work.counts, i) & ((1 << 16 * min(max(block_end - i, 0), 2)) - 1)
            sums = add_pairs(sums, last, load_pair(work.short_keys, i), cuts)
        total, start = total + (sums & _HALF) + (sums >> 16), block_end
        if start == end:
            return total


@inline
def _span(cuts: Lanes) -> int:
    """From the first cut to the last, or 0 if there are under fifteen: those are neighbours."""
    last = lane(cuts, WIDTH - 2)
    return 0 if last == BEYOND else last - lane(cuts, 0)


@inline
def _spare_bits(span: int) -> int:
    """How many low bits a span of keys must lose, to be under `_HALF`."""
    bits = 0
    while span >> bits >= _HALF:
        bits += 1
    return bits


@inline
def _clipped(numbers: Lanes) -> Lanes:
    numbers = where(numbers < _HIGHEST, numbers, _HIGHEST)
    return where(numbers > -_HIGHEST - 1, numbers, -_HIGHEST - 1)
