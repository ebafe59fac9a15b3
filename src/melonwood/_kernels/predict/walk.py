"""Sending rows down a forest's trees.

A walker is one row in one tree. A few hundred of them take each step together, without branches,
so that the processor overlaps their trips to memory; those that have reached a leaf are dropped
now and then. A row's trees are always added in order, so no result depends on the threads.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.cells import Cells, cell
from melonwood._kernels.jit import Records, i64, inline, kernel, u32, u64
from melonwood._kernels.lanes import WIDTH, load, positions, prefetch, store_where
from melonwood._kernels.predict.layout import Packed
from melonwood._kernels.predict.leaves import add_probabilities

_WALKERS = 192
_STEPS_PER_ROUND = 3
# Trees of more nodes than this outgrow the cache, and it pays to ask for each node early.
_MOST_CACHED_NODES = 1 << 14


class _Walkers(NamedTuple):
    # By walker:
    tree: NDArray[np.uint32]
    row: NDArray[np.uint32]
    leaf: NDArray[np.uint32]
    # For those still on their way:
    who: NDArray[np.uint32]
    at: NDArray[np.uint32]
    place: NDArray[np.uint32]  # Where the row starts in the block
    jump: NDArray[np.uint32]
    # For the others, in the order of their arrival:
    ended_who: NDArray[np.uint32]
    ended_at: NDArray[np.uint32]


SCRATCH_SHAPE = (len(_Walkers._fields), _WALKERS + WIDTH)


@kernel
def walk(
    forest: Packed,
    cells: Cells,
    first: int,
    last: int,
    block: NDArray[np.float64],
    scratch: NDArray[np.uint32],
    skip: NDArray[np.bool_],
    leaves: NDArray[np.int32],
    totals: NDArray[np.float64],
) -> None:
    """Find the leaves of the rows from `first` to `last`. The last three arrays may be empty.

    Pairs marked in `skip[tree, row]` are passed over. For the others, the leaf's number within
    its tree goes to `leaves[tree, row]`, and its value is added to `totals[row]`.
    """
    s = scratch
    walkers = _Walkers(s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7], s[8])
    trees, far = len(forest.node_start) - 1, forest.node_start[1] > _MOST_CACHED_NODES
    depth = i64(np.log2(forest.node_start[1]))  # Of a balanced tree, which few rows undercut
    width, shift = _load_block(forest, cells, first, last - first, block)
    # With few rows, several trees are walked at once, unless each needs keys of its own.
    own_keys = forest.level_keys.size > 0 and len(forest.level_keys) > 1
    together = 1 if own_keys else max(1, _WALKERS // (last - first))
    for first_tree in range(0, trees, together):
        for begin in range(first, last, _WALKERS):
            count = i64(0)
            for tree in range(first_tree, min(trees, first_tree + together)):
                root = forest.node_start[tree]
                for row in range(begin, min(last, begin + _WALKERS)):
                    new = u64(count)
                    walkers.tree[new], walkers.row[new], walkers.who[new] = tree, row, new
                    walkers.at[new], walkers.place[new] = root, (row - first) * width
                    count += not (len(skip) and skip[u64(tree), u64(row)])
            if own_keys:
                _write_level_keys(forest, first_tree, block, walkers.place, count)
            if far:  # As constants, so that each case gets a loop without the test.
                _descend(forest.nodes, block, shift, True, walkers, count, depth)
            else:
                _descend(forest.nodes, block, shift, False, walkers, count, depth)
            _record(forest, walkers, count, leaves, totals)


@inline
def _descend(
    nodes: Records,
    block: NDArray[np.float64],
    shift: int,
    far: bool,
    walkers: _Walkers,
    count: int,
    steps: int,
) -> None:
    """Take the first `count` walkers to their leaves. None is dropped before `steps` steps."""
    at, place, who, jump = walkers.at, walkers.place, walkers.who, walkers.jump
    going, arrived = count, 0
    while going:
        for _ in range(steps - 1):
            for i in range(going):
                at[i] = _step(nodes, block, shift, far, at[i], place[i])
        for i in range(going):
            at[i] = node = _step(nodes, block, shift, False, at[i], place[i])
            jump[i] = nodes[node]["jump"]
        kept = 0
        for i in range(0, going, WIDTH):
            inside, jumps = positions() < going - i, load(jump, i)
            on, ended = inside & (jumps > 0), inside & (jumps == 0)
            store_where(walkers.ended_at, arrived, load(at, i), ended)
            arrived += store_where(walkers.ended_who, arrived, load(who, i), ended)
            store_where(at, kept, load(at, i), on)
            store_where(place, kept, load(place, i), on)
            kept += store_where(who, kept, load(who, i), on)
        going, steps = kept, _STEPS_PER_ROUND
    for i in range(count):
        walkers.leaf[walkers.ended_who[i]] = walkers.ended_at[i]


@inline
def _step(
    nodes: Records, block: NDArray[np.float64], shift: int, far: bool, at: int, place: int
) -> int:
    """The next node for the row at `place`: a child, or the same leaf again."""
    node = nodes[at]
    stays_left = block[place + (node["slot"] >> u32(shift))] <= node["value"]
    child = at + node["jump"] + u32(not stays_left)
    if far:
        prefetch(nodes, child)
    return child


@inline
def _record(
    forest: Packed,
    walkers: _Walkers,
    count: int,
    leaves: NDArray[np.int32],
    totals: NDArray[np.float64],
) -> None:
    if len(leaves):
        for i in range(count):
            tree = walkers.tree[i]
            leaves[tree, walkers.row[i]] = walkers.leaf[i] - forest.node_start[tree]
    if totals.shape[1] == 1:
        for i in range(count):
            totals[walkers.row[i], 0] += forest.nodes[walkers.leaf[i]]["value"]
    elif totals.shape[1]:
        for i in range(count):
            add_probabilities(forest, walkers.tree[i], walkers.leaf[i], totals[walkers.row[i]])


@inline
def _load_block(
    forest: Packed, cells: Cells, first: int, rows: int, block: NDArray[np.float64]
) -> tuple[int, int]:
    """Copy rows to where slots point, and return a row's width and the shift for slots.

    Without missing values or categories, one copy of each cell serves, and the slots' last bit is
    shifted away. Otherwise there are two: a missing value is -inf in the first, to go left, and NaN
    in the second, to go right. For a category, the second says where its key is; the first holds
    the key, which each tree writes anew unless all share one row of keys.
    """
    columns = len(forest.level_start) - 1
    if not forest.level_keys.size:
        any_missing = False
        for row in range(rows):
            block[row * (columns + 1)] = -np.inf
            for column in range(columns):
                value = cell(cells, first + row, column)
                block[u64(row * (columns + 1) + column + 1)] = value
                any_missing |= np.isnan(value)
        if not any_missing:
            return columns + 1, 1
    width = 2 * (columns + 1)
    for row in range(rows):
        block[row * width] = -np.inf
        for column in range(columns):
            value, slot = cell(cells, first + row, column), row * width + 2 * column + 2
            missing = np.isnan(value)
            if forest.level_start[column + 1] > forest.level_start[column]:
                key_place = forest.level_start[column] + i64(-1.0 if missing else value) + 1
                block.view(np.int64)[u64(slot + 1)] = key_place
                block[u64(slot)] = forest.level_keys[0, u64(key_place)]
            else:
                block[u64(slot)], block[u64(slot + 1)] = -np.inf if missing else value, value
    return width, 0


@inline
def _write_level_keys(
    forest: Packed, tree: int, block: NDArray[np.float64], place: NDArray[np.uint32], count: int
) -> None:
    keys, key_places = forest.level_keys[tree], block.view(np.uint64)
    for column in range(len(forest.level_start) - 1):
        if forest.level_start[column + 1] > forest.level_start[column]:
            for i in range(count):
                slot = place[i] + 2 * column + 2
                block[u64(slot)] = keys[key_places[u64(slot + 1)]]
