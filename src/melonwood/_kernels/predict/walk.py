"""Sending a block of rows down a forest's trees, one tree at a time.

Below a tree's crown, a few hundred rows take each step together, in lanes, so that their trips to
memory overlap; those that have reached a leaf are dropped now and then. A row's trees are always
added in order, so no result depends on the threads.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.cells import Cells
from melonwood._kernels.jit import Records, i64, inline, kernel, u32, u64
from melonwood._kernels.lanes import (
    WIDTH,
    convert,
    load,
    positions,
    store,
    store_where,
    tail,
    take,
    take_records,
    view,
    where,
)
from melonwood._kernels.predict.block import Block, load_block, write_keys
from melonwood._kernels.predict.crown import MOST_SPLITS, SPLIT, find_crown, pass_crown
from melonwood._kernels.predict.layout import Packed
from melonwood._kernels.predict.leaves import add_probabilities

_PAIR = 2 * WIDTH  # Rows pass a crown so many at a time.
_WALKERS = 256
_STEPS_PER_ROUND = 4


class _Walkers(NamedTuple):
    # For the rows that are still on their way. Between steps, these also serve as scratch space.
    row: NDArray[np.int32]
    at: NDArray[np.int32]  # The node's first word in its tree. A node has two, of eight bytes.
    cell: NDArray[np.int32]  # The place in the block that is to be compared with ...
    threshold: NDArray[np.float64]
    # For the others, in the order of their arrival:
    ended_row: NDArray[np.int32]
    ended_at: NDArray[np.int32]


class Space(NamedTuple):
    """Scratch space for one block."""

    cells: NDArray[np.floating]
    stride: int
    crown: Records
    walkers: NDArray[np.int32]


def make_space(rows: int, columns: int, dtype: np.dtype[Any]) -> Space:
    # An odd number of lanes keeps the block's columns, and the walkers' fields, apart in the cache.
    stride = -(-rows // _PAIR) * _PAIR + WIDTH
    return Space(
        np.empty(2 * stride * (columns + 1) + WIDTH, dtype),
        stride,
        np.empty(MOST_SPLITS + 1, SPLIT[dtype.itemsize]),
        np.empty((len(_Walkers._fields), 2 * (_WALKERS + WIDTH) + WIDTH), np.int32),
    )


@kernel
def walk(
    forest: Packed,
    node_weight: NDArray[np.float32],
    cells: Cells,
    first: int,
    last: int,
    space: Space,
    skip: NDArray[np.bool_],
    leaves: NDArray[np.int32],
    totals: NDArray[np.float64],
) -> None:
    """Find the leaves of the rows from `first` to `last`. The last three arrays may be empty.

    Pairs marked in `skip[tree, row]` are passed over. For the others, the leaf's number within
    its tree goes to `leaves[tree, row]`, and its value is added to `totals[row]`.
    """
    s, crown, rows = space.walkers, space.crown, last - first
    walkers = _Walkers(s[0], s[1], s[2], view(s[3], np.float64), s[4], s[5])
    block = load_block(forest, cells, first, rows, space.cells, space.stride)
    crown[0]["node"], size, is_shallow = 0, i64(0), False
    for tree in range(len(forest.node_start) - 1):
        nodes = tail(forest.nodes, forest.node_start[tree])
        if len(node_weight):
            weight = node_weight[forest.node_start[tree] :]
            size, is_shallow = find_crown(nodes, weight, block, rows, crown)
        for begin in range(0, rows, _WALKERS):
            tile = Block(tail(block.values, begin), block.stride, block.shift)
            count, words = min(_WALKERS, rows - begin), view(nodes, np.float64)
            if forest.level_keys.size and (tree == 0 or len(forest.level_keys) > 1):
                write_keys(forest, tree, block, begin, count)
            for row in range(0, count, _PAIR):
                for half, at in enumerate(pass_crown(crown, size, tile, row)):
                    store(walkers.row, row + half * WIDTH, positions() + (row + half * WIDTH))
                    store(walkers.at, row + half * WIDTH, at + at)
            if len(skip):
                count = _drop_skipped(walkers, count, skip[tree, first + begin :])
            _descend(words, tile, walkers, count, 0 if is_shallow else _STEPS_PER_ROUND)
            _record(forest, tree, first + begin, walkers, count, leaves, totals)


@inline
def _drop_skipped(walkers: _Walkers, count: int, skip: NDArray[np.bool_]) -> int:
    kept = 0
    for row in range(count):
        walkers.row[u64(kept)], walkers.at[u64(kept)] = row, walkers.at[row]
        kept += not skip[row]
    return kept


@inline
def _descend(
    words: NDArray[np.float64], block: Block, walkers: _Walkers, going: int, steps: int
) -> None:
    """Take the first `going` walkers to their leaves. None is dropped before `steps` steps."""
    row, at, arrived = walkers.row, walkers.at, 0
    while going:
        store(row, going, 0)  # Lanes that overrun the walkers must still find a node and a cell.
        store(at, going, 0)
        for _ in range(steps):
            _step(words, block, walkers, going)
        # Loads wait for the places of earlier stores, so no place hangs on a trip to memory.
        for i in range(0, going, WIDTH):
            jumps = take_records(words, load(at, i))[2]
            store(walkers.cell, i, where(positions() < going - i, jumps, -1))
        kept = 0
        for i in range(0, going, WIDTH):
            rows, nodes, jumps = load(row, i), load(at, i), load(walkers.cell, i)
            on, ended = jumps > 0, jumps == 0
            store_where(walkers.ended_at, arrived, nodes, ended)
            arrived += store_where(walkers.ended_row, arrived, rows, ended)
            store_where(at, kept, nodes, on)
            kept += store_where(row, kept, rows, on)
        going, steps = kept, _STEPS_PER_ROUND


@inline
def _step(words: NDArray[np.float64], block: Block, walkers: _Walkers, going: int) -> None:
    """Move each walker to a child, or keep it in its leaf.

    Nodes and cells are fetched in separate loops, so that no load waits for another.
    """
    for i in range(0, going, WIDTH):
        at, rows = load(walkers.at, i), load(walkers.row, i)
        threshold, slot, jump = take_records(words, at)
        store(walkers.threshold, i, threshold)
        store(walkers.cell, i, (slot >> block.shift) * block.stride + rows)
        store(walkers.at, i, at + (jump + 1) * 2)
    for i in range(0, going, WIDTH):
        value = convert(take(block.values, load(walkers.cell, i)), np.float64)
        at, goes_left = load(walkers.at, i), value <= load(walkers.threshold, i)
        store(walkers.at, i, at - goes_left - goes_left)


@inline
def _record(
    forest: Packed,
    tree: int,
    first: int,
    walkers: _Walkers,
    count: int,
    leaves: NDArray[np.int32],
    totals: NDArray[np.float64],
) -> None:
    root, rows, at = forest.node_start[tree], walkers.ended_row, walkers.ended_at
    if len(leaves):
        own = leaves[tree, first:]
        for i in range(count):
            own[u32(rows[i])] = at[i] >> 1
    if totals.shape[1] == 1:
        sums, words = totals[first:], view(tail(forest.nodes, root), np.float64)
        for i in range(count):
            sums[u32(rows[i]), 0] += words[u32(at[i])]
    elif totals.shape[1]:
        entries = forest.entry_start[tree + 1] - forest.entry_start[tree]
        if entries < forest.node_start[tree + 1] - root:  # Mixed leaves are short, if any.
            _add_in_rounds(forest, tree, walkers, count, totals[first:])
            return
        for i in range(count):
            add_probabilities(forest, tree, u64(root + (at[i] >> 1)), totals[u64(first + rows[i])])


@inline
def _add_in_rounds(
    forest: Packed, tree: int, walkers: _Walkers, count: int, totals: NDArray[np.float64]
) -> None:
    """Mixed leaves add one entry each in a round, as no processor could predict their lengths."""
    words = view(tail(forest.nodes, forest.node_start[tree]), np.float64)
    entries, rows, at = forest.entries[forest.entry_start[tree] :], walkers.row, walkers.at
    flat, outputs, pure, mixed = totals.reshape(totals.size), totals.shape[1], 0, 0
    store(walkers.ended_at, count, 0)
    for i in range(0, count, WIDTH):
        values = convert(take(words, load(walkers.ended_at, i)), np.int32)
        own = load(walkers.ended_row, i)
        is_pure = where(positions() < count - i, values, -1) >= 0
        is_mixed = where(positions() < count - i, values, 0) < 0
        pure += store_where(walkers.cell, pure, own * outputs + values, is_pure)
        store_where(at, mixed, -1 - values, is_mixed)
        mixed += store_where(rows, mixed, own, is_mixed)
    for i in range(pure):
        flat[u32(walkers.cell[i])] += 1
    while mixed:
        kept = 0
        for i in range(mixed):
            row, place = u32(rows[i]), u32(at[i])
            entry = entries[place]
            totals[row, entry["label"]] += entry["share"]
            rows[u64(kept)], at[u64(kept)] = row, place + 1
            kept += entry["last"] == 0
        mixed = kept
