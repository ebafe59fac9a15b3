"""The keys of one column in one node: fetching them, and dividing the rows by them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.layout import BEYOND, MISSING, Ranked, Work
from melonwood._kernels.jit import i64, inline, u32
from melonwood._kernels.lanes import (
    WIDTH,
    Lanes,
    count_true,
    first_true,
    full,
    largest,
    load,
    positions,
    smallest,
    store,
    store_where,
    tail,
    take_words,
    view,
    where,
)

Keys = NDArray[np.int32]


@inline
def gather(table: Ranked, work: Work, column: int, size: int, keys: Keys) -> tuple[int, int]:
    """Fill `keys` for the current node, and return the least and the greatest."""
    slot = work.key_slot[u32(column)]
    if slot < 0:
        source, shift = ranks_of(table, column)
    else:
        source, shift = view(work.tree_keys[u32(slot)], np.uint8), 1
    return gather_from(source, shift, work.node_rows, size, keys)


@inline
def ranks_of(table: Ranked, column: int) -> tuple[NDArray[np.uint8], int]:
    """The bytes of a column's keys, and the shift from a row to its key's first byte."""
    return tail(table.keys, column * table.column_bytes), i64(table.key_shift[u32(column)])


@inline
def gather_from(
    source: NDArray[np.uint8], shift: int, rows: Keys, size: int, keys: Keys
) -> tuple[int, int]:
    # Reading four bytes and masking them serves keys of any width with one loop.
    mask = (1 << (8 << shift)) - 1
    low, high = full(np.int32(BEYOND)), full(np.int32(MISSING))
    for i in range(0, size, WIDTH):
        block = take_words(source, load(rows, i), shift) & mask
        low, high = where(block < low, block, low), where(block > high, block, high)
        store(keys, i, block)
    return i64(smallest(low)), i64(largest(high))


@inline
def pad(keys: Keys, size: int) -> None:
    """Repeat a key past the end, so that lanes can overrun it without finding a new value."""
    store(keys, size, keys[0])


@inline
def neighbours(keys: Keys, size: int, cut: int) -> tuple[int, int]:
    """The largest key at or below `cut` (else MISSING), and the smallest above it (else BEYOND)."""
    below, above = full(np.int32(MISSING)), full(np.int32(BEYOND))
    for start in range(0, size, WIDTH):
        block = load(keys, start)
        below = where((block <= cut) & (block > below), block, below)
        above = where((block > cut) & (block < above), block, above)
    return i64(largest(below)), i64(smallest(above))


@inline
def count_up_to(keys: Keys, size: int, cut: int) -> int:
    """How many rows a cut has on its left."""
    rows = 0
    for i in range(0, size, WIDTH):
        rows += count_true(where(positions() < size - i, load(keys, i), BEYOND) <= cut)
    return rows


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
def move_missing(keys: Keys, size: int, key: int) -> None:
    """Give missing values another key."""
    for start in range(0, size, WIDTH):
        block = load(keys, start)
        store(keys, start, where(block == MISSING, key, block))


@inline
def partition(
    rows: Keys,
    spare: Keys,
    weights: NDArray[Any] | None,
    spare_weights: NDArray[Any] | None,
    start: int,
    size: int,
    keys: NDArray[Any],
    low: float,
    high: float,
) -> int:
    """Move the rows whose key is from `low` to `high` to the front, in order, and count them.

    Their weights, if they have any, move with them.
    """
    left = end = 0
    while end < size:
        # The rows that fill the last lanes go right, behind the others, and so stay where they are.
        own = load(keys, end)
        goes_left = (positions() < size - end) & (own >= low) & (own <= high)
        _deal(rows, spare, start, end, left, goes_left)
        _deal(weights, spare_weights, start, end, left, goes_left)
        left, end = left + count_true(goes_left), end + WIDTH
    _append(rows, spare, start + left, end - left)
    _append(weights, spare_weights, start + left, end - left)
    return left


@inline
def _deal(items: Any, spare: Any, start: int, dealt: int, left: int, goes_left: Lanes) -> None:
    """Put each of the next sixteen items behind the `left` ones, or behind those in `spare`."""
    if items is not None:
        block = load(items, start + dealt)
        store_where(items, start + left, block, goes_left)
        store_where(spare, dealt - left, block, goes_left == 0)


@inline
def _append(items: Any, spare: Any, start: int, count: int) -> None:
    if items is not None:
        store(spare, count, load(items, start + count))  # Whole lanes will overwrite these.
        for i in range(0, count, WIDTH):
            store(items, start + i, load(spare, i))
