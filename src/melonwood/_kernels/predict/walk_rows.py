"""Sending rows down a forest's trees one row at a time, which suits a few rows or sparse ones.

A row steps down all the trees together, so that its trips to memory overlap.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.cells import Cells, cell
from melonwood._kernels.jit import i64, inline, kernel, short_loops, u32, u64
from melonwood._kernels.lanes import tail, view
from melonwood._kernels.predict.layout import Packed
from melonwood._kernels.predict.leaves import add_probabilities

_STEPS_PER_ROUND = 4


class _Row(NamedTuple):
    """A row's cells by slot. A missing value is -inf where it goes left, and NaN otherwise."""

    values: NDArray[np.float64]
    key_end: NDArray[np.int64]  # For a category, just past its key in `level_keys`; otherwise 0


def room_needed(trees: int, columns: int) -> int:
    return 4 * (columns + 1) + 3 * trees


@kernel
@short_loops
def walk_rows(
    forest: Packed,
    cells: Cells,
    first: int,
    last: int,
    room: NDArray[np.float64],
    skip: NDArray[np.bool_],
    leaves: NDArray[np.int32],
    totals: NDArray[np.float64],
) -> None:
    """As `walk` does."""
    own = _Row(room, view(tail(room, 2 * len(forest.level_start)), np.int64))
    for row in range(first, last):
        _load_row(forest, cells, row, own)
        walk_row(forest, row, room, skip, leaves, totals)


@inline
def walk_row(
    forest: Packed,
    row: int,
    room: NDArray[np.float64],
    skip: NDArray[np.bool_],
    leaves: NDArray[np.int32],
    totals: NDArray[np.float64],
) -> None:
    """Send the row whose cells are in `room` down all the trees."""
    trees, slots = len(forest.node_start) - 1, 2 * len(forest.level_start)
    own = _Row(room, view(tail(room, slots), np.int64))
    leaf = view(tail(room, 2 * slots), np.uint64)
    at, going, count = tail(leaf, trees), tail(leaf, 2 * trees), 0  # For the unfinished trees
    for tree in range(trees):
        at[u64(count)], going[u64(count)] = forest.node_start[tree], tree
        count += not (len(skip) and skip[tree, row])
    while count:
        for _ in range(_STEPS_PER_ROUND):
            for i in range(count):
                at[i] = _step(forest, going[i], at[i], own)
        kept = 0
        for i in range(count):
            node, walker = at[i], going[i]
            at[u64(kept)], going[u64(kept)], leaf[walker] = node, walker, node
            kept += forest.nodes[node]["jump"] > 0
        count = kept
    for tree in range(trees):
        if len(skip) and skip[tree, row]:
            continue
        if len(leaves):
            leaves[tree, row] = i64(leaf[tree]) - forest.node_start[tree]
        if totals.shape[1] == 1:
            totals[row, 0] += forest.nodes[leaf[tree]]["value"]
        elif totals.shape[1]:
            add_probabilities(forest, tree, leaf[tree], totals[row])


@inline
def put_cell(values: NDArray[np.float64], column: int, value: float) -> None:
    slot = u64(2 * column + 2)
    values[slot], values[slot + u64(1)] = value if value == value else -np.inf, value


@inline
def _load_row(forest: Packed, cells: Cells, row: int, own: _Row) -> None:
    own.values[0], own.key_end[0] = -np.inf, 0
    for column in range(len(forest.level_start) - 1):
        value, slot = cell(cells, row, column), u64(2 * column + 2)
        put_cell(own.values, column, value)
        if forest.level_keys.size:
            start, end = forest.level_start[column], forest.level_start[column + 1]
            level = i64(value + 1) if value == value and end > start else 0
            own.key_end[slot] = own.key_end[slot + u64(1)] = (start + level + 1) * (end > start)


@inline
def _step(forest: Packed, tree: int, at: int, row: _Row) -> int:
    """The next node: a child, or the same leaf again."""
    node = forest.nodes[at]
    stays_left = row.values[node["slot"]] <= node["value"]
    if forest.level_keys.size:
        keys, end = forest.level_keys, row.key_end[node["slot"]]
        key = keys[tree * u64(len(keys) > 1), u64(end - (end > 0))]
        stays_left = (stays_left & (end == 0)) | ((key <= node["value"]) & (end > 0))
    return at + node["jump"] + u32(not stays_left)
