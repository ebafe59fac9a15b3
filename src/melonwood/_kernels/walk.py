"""Sending rows down a forest's trees.

A walker is one row in one tree. A few hundred of them take each step together, without branches,
so that the processor overlaps their trips to memory; those that have reached a leaf are dropped
now and then. A row's trees are always added in order, so no result depends on the threads.
"""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.cells import Cells, cell
from melonwood._kernels.jit import i64, inline, kernel, u32, u64
from melonwood._kernels.layout import Packed, Records

WALKERS = 512
_STEPS_PER_ROUND = 4
_LARGEST = np.finfo(np.float64).max


@kernel
def walk(
    forest: Packed,
    cells: Cells,
    first: int,
    last: int,
    block: NDArray[np.float64],
    walkers: NDArray[np.uint32],
    skip: NDArray[np.bool_],
    leaves: NDArray[np.int32],
    totals: NDArray[np.float64],
) -> None:
    """Find the leaves of the rows from `first` to `last`. The last three arrays may be empty.

    Pairs marked in `skip[tree, row]` are passed over. For the others, the leaf's number within
    its tree goes to `leaves[tree, row]`, and its value is added to `totals[row]`.
    """
    trees, rows = len(forest.node_start) - 1, last - first
    width, shift = _load_block(forest, cells, first, rows, block)
    at, place, who, reached, row_of, tree_of = (
        walkers[0], walkers[1], walkers[2], walkers[3], walkers[4], walkers[5]
    )  # fmt: skip
    # With few rows, several trees are walked at once, unless each needs keys of its own.
    together = 1 if forest.level_keys.size else max(1, WALKERS // rows)
    for first_tree in range(0, trees, together):
        for begin in range(0, rows, WALKERS):
            end, count = min(rows, begin + WALKERS), 0
            for tree in range(first_tree, min(trees, first_tree + together)):
                root = forest.node_start[tree]
                for row in range(begin, end):
                    i = u64(count)
                    at[i], place[i], who[i], row_of[i], tree_of[i] = (
                        root,
                        row * width,
                        i,
                        first + row,
                        tree,
                    )
                    count += not (len(skip) and skip[u64(tree), u64(first + row)])
            if forest.level_keys.size:
                _write_level_keys(forest, first_tree, block, width, shift, place, count)
            _descend(forest.nodes, block, shift, at, place, who, count, reached)

            if len(leaves):
                for i in range(count):
                    leaves[tree_of[i], row_of[i]] = reached[i] - forest.node_start[tree_of[i]]
            if totals.shape[1] == 1:
                for i in range(count):
                    totals[row_of[i], 0] += forest.nodes[reached[i]]["value"]
            elif totals.shape[1]:
                for i in range(count):
                    add_shares(forest, tree_of[i], reached[i], totals[row_of[i]])


@inline
def add_shares(forest: Packed, tree: int, leaf: int, shares: NDArray[np.float64]) -> None:
    """Add the class shares of `leaf`, which counts from the forest's first node."""
    value = i64(forest.nodes[leaf]["value"])
    if value >= 0:
        shares[u64(value)] += 1
        return
    place = u64(forest.entry_start[tree] - 1 - value)
    while True:
        entry = forest.entries[place]
        shares[entry["label"]] += entry["share"]
        if entry["last"]:
            return
        place += u64(1)


@inline
def _descend(
    nodes: Records,
    block: NDArray[np.float64],
    shift: int,
    at: NDArray[np.uint32],
    place: NDArray[np.uint32],
    who: NDArray[np.uint32],
    count: int,
    reached: NDArray[np.uint32],
) -> None:
    while count:
        for _ in range(_STEPS_PER_ROUND - 1):
            for i in range(count):
                at[i] = _step(nodes, block, shift, at[i], place[i])
        kept = u64(0)
        for i in range(count):
            before, row, walker = at[i], place[i], who[i]
            after = _step(nodes, block, shift, before, row)
            at[kept], place[kept], who[kept], reached[walker] = after, row, walker, after
            kept += u64(after != before)
        count = i64(kept)


@inline
def _step(nodes: Records, block: NDArray[np.float64], shift: int, at: int, place: int) -> int:
    node = nodes[at]
    stays_left = block[place + (node["slot"] >> u32(shift))] <= node["value"]
    return at + node["jump"] + u32(not stays_left)


@inline
def _load_block(
    forest: Packed, cells: Cells, first: int, rows: int, block: NDArray[np.float64]
) -> tuple[int, int]:
    """Copy rows to where slots point, and return a row's width and the shift for slots.

    If there are gaps, each cell is held twice: as -inf for splits that send gaps left, and as NaN
    for those that send them right. Otherwise the slots' last bit is shifted away. A category
    leaves its slot for each tree to fill, and keeps its code after the row's slots.
    """
    columns = len(forest.level_start) - 1
    spread = 2 if forest.level_keys.size else 1
    width, gaps = spread * (columns + 1), False
    for row in range(rows):
        block[row * width] = -np.inf
        for column in range(columns):
            value = cell(cells, first + row, column)
            block[u64(row * width + column + 1)] = value
            gaps |= np.isnan(value)
    shift = 0 if gaps or spread == 2 else 1
    if not shift:
        width = 2 * (columns + 1)
        for row in range(rows):
            block[row * width] = -np.inf
            for column in range(columns):
                value, slot = (
                    cell(cells, first + row, column),
                    u64(row * width + 2 * column + 2),
                )
                block[slot], block[slot + u64(1)] = (
                    -np.inf if np.isnan(value) else value,
                    value,
                )
    return width, shift


@inline
def _write_level_keys(
    forest: Packed,
    tree: int,
    block: NDArray[np.float64],
    width: int,
    shift: int,
    place: NDArray[np.uint32],
    count: int,
) -> None:
    for column in range(len(forest.level_start) - 1):
        if forest.level_start[column + 1] > forest.level_start[column]:
            keys = forest.level_keys[tree, forest.level_start[column] :]
            for i in range(count):
                slot = u64(place[i] + 2 * column + 2)
                code = block[slot + u64(1)]
                block[slot] = keys[u64(i64(code if code >= 0 else -1.0) + 1)]


@kernel
def check_trees(forest: Packed, outputs: int) -> bool:
    """Whether every walk ends, in a leaf whose value can be added, without leaving its tree."""
    slots, sound = 2 * len(forest.level_start), True
    for tree in range(len(forest.node_start) - 1):
        end = forest.node_start[tree + 1]
        entries = forest.entry_start[tree + 1] - forest.entry_start[tree]
        if entries and not forest.entries[forest.entry_start[tree + 1] - 1]["last"]:
            return False
        low, high = (-entries, outputs - 1) if outputs > 1 else (-_LARGEST, _LARGEST)
        for index in range(forest.node_start[tree], end):
            value, slot, jump = (
                forest.nodes[index]["value"],
                forest.nodes[index]["slot"],
                forest.nodes[index]["jump"],
            )
            split = (jump > 0) & (index + jump + 1 < end) & (slot >= 2) & (slot < slots)
            leaf = (jump == 0) & (slot == 0) & (value >= low) & (value <= high)
            sound &= split | leaf
    return sound


@kernel
def finish_shares(
    means: NDArray[np.float64], overall: NDArray[np.float64], shares: NDArray[np.float64]
) -> None:
    """Turn the means of leaves into probabilities that add up to 1.

    One output is the second of two classes. What smoothed leaves of many classes leave unlisted is
    shared out as the classes are `overall`; a mere rounding error is divided away.
    """
    outputs = means.shape[1]
    for row in range(len(means)):
        if outputs == 1:
            second = 0.0 if means[row, 0] < 0 else 1.0 if means[row, 0] > 1 else means[row, 0]
            shares[row, -1], shares[row, 0] = second, 1 - second
            continue
        listed = 0.0
        for label in range(outputs):
            listed += means[row, label]
        unlisted = 1 - listed if listed < 1 - 1e-6 else 0.0
        factor = 1 / (listed + unlisted)
        for label in range(outputs):
            shares[row, label] = (means[row, label] + unlisted * overall[label]) * factor
