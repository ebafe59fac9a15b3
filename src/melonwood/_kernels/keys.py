"""The keys of one column in one node: fetching them, and dividing the rows by them."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import i64, inline, u32, u64
from melonwood._kernels.lanes import (
    WIDTH,
    compress,
    count_true,
    first_true,
    full,
    largest,
    load,
    load_word,
    positions,
    smallest,
    store,
    where,
)
from melonwood._kernels.layout import BEYOND, GAP, Ranked, Work

Keys = NDArray[np.int32]


@inline
def gather(table: Ranked, work: Work, column: int, start: int, size: int) -> None:
    """Fill `work.keys` for the rows of a node."""
    slot = work.key_slot[u32(column)]
    if slot < 0:
        gather_ranks(table, column, work.rows, start, size, work.keys)
    else:
        tree_keys = work.tree_keys[u32(slot)]
        for i in range(size):
            work.keys[i] = tree_keys[u32(work.rows[u64(start + i)])]
    pad(work.keys, size)


@inline
def gather_ranks(table: Ranked, column: int, rows: Keys, start: int, size: int, keys: Keys) -> None:
    # Reading four bytes and masking them serves keys of any width with one loop.
    shift = i64(table.key_shift[u32(column)])
    origin, mask = column * table.column_bytes, (1 << (8 << shift)) - 1
    for i in range(size):
        row = u32(rows[u64(start + i)])
        keys[i] = load_word(table.keys, origin + (row << shift)) & mask


@inline
def pad(keys: Keys, size: int) -> None:
    """Repeat a key past the end, so that lanes can overrun it without finding a new value."""
    store(keys, size, keys[0])


@inline
def extremes(keys: Keys, size: int) -> tuple[int, int]:
    low = high = load(keys, 0)
    start = WIDTH
    while start < size:
        block = load(keys, start)
        low, high = where(block < low, block, low), where(block > high, block, high)
        start += WIDTH
    return i64(smallest(low)), i64(largest(high))


@inline
def neighbours(keys: Keys, size: int, cut: int) -> tuple[int, int]:
    """The largest key at or below `cut` (else GAP), and the smallest above it (else BEYOND)."""
    below, above = full(np.int32(GAP)), full(np.int32(BEYOND))
    for start in range(0, size, WIDTH):
        block = load(keys, start)
        below = where((block <= cut) & (block > below), block, below)
        above = where((block > cut) & (block < above), block, above)
    return i64(largest(below)), i64(smallest(above))


@inline
def position_of(keys: Keys, key: int) -> int:
    """Where `key`, which must be there, first occurs."""
    start = 0
    while True:
        found = first_true(load(keys, start) == key)
        if found < WIDTH:
            return start + found
        start += WIDTH


@inline
def move_gaps(keys: Keys, size: int, key: int) -> None:
    """Give the gaps another key."""
    for start in range(0, size, WIDTH):
        block = load(keys, start)
        store(keys, start, where(block == GAP, key, block))


@inline
def partition(work: Work, start: int, size: int, cut: int) -> int:
    """Move the rows whose key is at most `cut` to the front, keeping order. Returns how many."""
    rows, spare = work.rows, work.spare_rows
    # Whole lanes are written, so the rows just past the node are put back afterwards.
    next_rows = load(rows, start + size)
    left = right = 0
    for i in range(0, size, WIDTH):
        block, keys = load(rows, start + i), load(work.keys, i)
        inside = positions() < size - i
        goes_left, goes_right = inside & (keys <= cut), inside & (keys > cut)
        store(rows, start + left, compress(block, goes_left))
        store(spare, right, compress(block, goes_right))
        left += count_true(goes_left)
        right += count_true(goes_right)
    for i in range(0, right, WIDTH):
        store(rows, start + left + i, load(spare, i))
    store(rows, start + size, next_rows)
    return left
