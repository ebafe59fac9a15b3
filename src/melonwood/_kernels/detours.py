"""How a forest's answers change when a row borrows one cell from another row.

A borrowed cell changes nothing until the row meets a split on that column which the lender passes
on the other side. So one walk down the row's own path serves all columns and lenders, and only
the detours that start at such splits are walked anew. As in `walk.py`, many rows take each step
together, without branches.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import i64, inline, kernel, u32, u64
from melonwood._kernels.layout import Packed, Records
from melonwood._kernels.leaves import add_shares

MOST_LENDERS = 8  # A bit for each, in a byte
_ENOUGH_DETOURS = 256
_STEPS_PER_ROUND = 3


class Detours(NamedTuple):
    """A block of rows, and scratch space. Row i borrows from rows i + 1 to i + `lenders`."""

    cells: NDArray[np.float64]  # Slots by rows, with the first rows again at the end
    lenders: int
    parted: NDArray[np.uint8]  # By row and column: the lenders that have left the row's path
    paths: NDArray[np.uint32]  # The node and the row of each row that is still on its way
    forks: NDArray[np.uint32]  # The node, row, column and lenders of each new detour
    queue: NDArray[np.uint32]  # The node, row, column and lender of each that is to be walked
    walkers: NDArray[np.uint32]
    own: NDArray[np.float64]  # Rows by outputs: the row's own leaf in the current tree

    @classmethod
    def of(cls, block: NDArray[np.floating], lenders: int, outputs: int) -> "Detours":
        rows, columns = block.shape
        wrapped = block.take(np.arange(rows + MOST_LENDERS), axis=0, mode="wrap").T
        cells = np.full((2 * columns + 2, rows + MOST_LENDERS), -np.inf)
        cells[2::2], cells[3::2] = np.fmax(wrapped, -np.inf), wrapped  # Gaps left, and right
        most = _ENOUGH_DETOURS + rows * lenders + 1
        paths, forks = np.empty((2, rows), np.uint32), np.empty((4, rows + 1), np.uint32)
        queue, walkers = np.empty((4, most), np.uint32), np.empty((2, most), np.uint32)
        parted, own = np.empty(rows * (columns + 1), np.uint8), np.empty((rows, outputs))
        return cls(cells, lenders, parted, paths, forks, queue, walkers, own)


@kernel
def add_detours(
    forest: Packed, leaves: NDArray[np.int32], work: Detours, changes: NDArray[np.float64]
) -> None:
    """Add to `changes[row, column, lender]` what the loan does to the sum of the row's leaves.

    `leaves[tree, row]` is the row's own leaf, or -1 where the tree is to be passed over.
    """
    for tree in range(len(leaves)):
        _write_level_keys(forest, tree, work.cells)
        walking, waiting = _start(forest, tree, leaves[tree], work), i64(0)
        while walking:
            walking, forks = _step_and_fork(forest.nodes, work, walking)
            waiting = _enqueue(work, forks, waiting)
            if waiting >= _ENOUGH_DETOURS or not walking:
                _descend(forest.nodes, work, waiting)
                _add_changes(forest, tree, work, waiting, changes)
                waiting = i64(0)


@inline
def _write_level_keys(forest: Packed, tree: int, cells: NDArray[np.float64]) -> None:
    for column in range(len(forest.level_start) - 1):
        if forest.level_start[column + 1] > forest.level_start[column]:
            keys = forest.level_keys[tree, forest.level_start[column] :]
            slots, codes = cells[2 * column + 2], cells[2 * column + 3]
            for row in range(len(codes)):
                slots[row] = keys[u64(i64(codes[row] if codes[row] >= 0 else -1.0) + 1)]


@inline
def _start(forest: Packed, tree: int, leaves: NDArray[np.int32], work: Detours) -> int:
    """Put the rows at the root, and note their own leaves. Returns how many there are."""
    root, count = forest.node_start[tree], 0
    for i in range(len(work.parted)):
        work.parted[i] = 0
    for row in range(len(leaves)):
        work.paths[0, u64(count)], work.paths[1, u64(count)] = root, row
        count += leaves[row] >= 0
    for i in range(count):
        row = work.paths[1, i]
        own, leaf = work.own[row], root + leaves[row]
        if len(own) == 1:
            own[0] = forest.nodes[leaf]["value"]
        else:
            for output in range(len(own)):
                own[output] = 0
            add_shares(forest, tree, leaf, own)
    return count


@inline
def _step_and_fork(nodes: Records, work: Detours, count: int) -> tuple[int, int]:
    """Move each row one node on. Returns how many go on, and how many lenders first part from."""
    paths, forks, width = work.paths, work.forks, u64(len(work.cells) // 2)
    kept, forked = u64(0), u64(0)
    for i in range(count):
        at, row = paths[0, i], paths[1, i]
        node = nodes[at]
        cells, column = work.cells[node["slot"]], node["slot"] >> u32(1)
        left = u32(cells[row] <= node["value"])
        lenders_left = u64(0)
        for lender in range(MOST_LENDERS):
            lenders_left |= u64(cells[u64(row + lender + 1)] <= node["value"]) << u64(lender)
        place = u64(row) * width + u64(column)
        parting = (lenders_left ^ (u64(0) - u64(left))) & ~u64(work.parted[place])
        parting &= u64((1 << work.lenders) - 1)
        work.parted[place] |= parting
        child = at + node["jump"]
        forks[0, forked], forks[1, forked] = child + left, row
        forks[2, forked], forks[3, forked] = column, parting
        forked += u64(parting != 0)
        paths[0, kept], paths[1, kept] = child + u32(1) - left, row
        kept += u64(node["jump"] != 0)
    return i64(kept), i64(forked)


@inline
def _enqueue(work: Detours, forks: int, waiting: int) -> int:
    """Queue a detour for each lender of each fork. Returns how many are now waiting."""
    queue, end = work.queue, u64(waiting)
    for i in range(forks):
        at, row, column = work.forks[0, i], work.forks[1, i], work.forks[2, i]
        parting = u64(work.forks[3, i])
        for lender in range(work.lenders):
            queue[0, end], queue[1, end], queue[2, end], queue[3, end] = at, row, column, lender
            end += (parting >> u64(lender)) & u64(1)
    return i64(end)


@inline
def _descend(nodes: Records, work: Detours, count: int) -> None:
    """Move each detour in the queue on to its leaf."""
    at, who = work.walkers[0], work.walkers[1]
    for i in range(count):
        at[i], who[i] = work.queue[0, i], i
    while count:
        for _ in range(_STEPS_PER_ROUND - 1):
            for i in range(count):
                at[i] = _step(nodes, work, at[i], who[i])
        kept = u64(0)
        for i in range(count):
            before, detour = at[i], who[i]
            after = _step(nodes, work, before, detour)
            at[kept], who[kept], work.queue[0, detour] = after, detour, after
            kept += u64(after != before)
        count = i64(kept)


@inline
def _step(nodes: Records, work: Detours, at: int, detour: int) -> int:
    node, queue = nodes[at], work.queue
    borrowed = u32(node["slot"] >> u32(1) == queue[2, detour])
    row = queue[1, detour] + borrowed * (queue[3, detour] + u32(1))
    return at + node["jump"] + u32(not work.cells[node["slot"], row] <= node["value"])


@inline
def _add_changes(
    forest: Packed, tree: int, work: Detours, count: int, changes: NDArray[np.float64]
) -> None:
    queue = work.queue
    for i in range(count):
        leaf, own = queue[0, i], work.own[queue[1, i]]
        change = changes[queue[1, i], u64(queue[2, i] - 1), queue[3, i]]
        if len(own) == 1:
            change[0] += forest.nodes[leaf]["value"] - own[0]
        else:
            add_shares(forest, tree, i64(leaf), change)
            for output in range(len(own)):
                change[output] -= own[output]
