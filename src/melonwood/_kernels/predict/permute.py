"""How a forest's answers change when a row borrows one cell from another row.

A borrowed cell changes nothing until the row meets a split on that column which the lender passes
on the other side. So one walk down the row's own path serves all columns and lenders, and only
the detours that start at such splits are walked anew. As in `walk.py`, many rows take each step
together, without branches.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import Records, i64, inline, kernel, u32, u64
from melonwood._kernels.lanes import WIDTH, as_bits, load, positions, prefetch, store_where
from melonwood._kernels.predict.layout import Packed
from melonwood._kernels.predict.leaves import add_probabilities

# A loan is one number: the column (from 1), the lender, and in the lowest bits the row.
_LENDER_SHIFT, _COLUMN_SHIFT = 12, 15
MOST_ROWS, MOST_LENDERS = 1 << _LENDER_SHIFT, 1 << (_COLUMN_SHIFT - _LENDER_SHIFT)
_ENOUGH_DETOURS = 256
_STEPS_PER_ROUND = 2


class PermutedPaths(NamedTuple):
    """A block of rows, and scratch space. Row i borrows from rows i + 1 to i + `lenders`."""

    cells: NDArray[np.float64]  # Slots by rows, with the first rows again at the end
    lenders: int
    parted: NDArray[np.uint8]  # By row and column: the lenders that have left the row's path
    paths: NDArray[np.uint32]  # The node and the row of each row that is still on its way
    forks: NDArray[np.uint32]  # The node, the first lender's loan, and the lenders that part
    walking: NDArray[np.int32]  # The node, the loan and the next jump of each detour
    arrived: NDArray[np.int32]  # The leaf and the loan
    own: NDArray[np.float64]  # By row: the value of its own leaf in the current tree, ...
    own_shares: NDArray[np.float64]  # ... and that leaf's class shares if it is mixed.

    @classmethod
    def of(cls, block: NDArray[np.floating], lenders: int, outputs: int) -> "PermutedPaths":
        rows, columns = block.shape
        wrapped = block.take(np.arange(rows + WIDTH), axis=0, mode="wrap").T
        cells = np.full((2 * columns + 2, rows + WIDTH), -np.inf)
        cells[2::2], cells[3::2] = np.fmax(wrapped, -np.inf), wrapped  # Gaps left, and right
        most = _ENOUGH_DETOURS + rows * lenders + WIDTH
        paths, forks = np.empty((2, rows), np.uint32), np.empty((3, rows + 1), np.uint32)
        walking, arrived = np.empty((3, most), np.int32), np.empty((2, most), np.int32)
        parted, shares = np.empty(rows * (columns + 1), np.uint8), np.empty((rows, outputs))
        return cls(cells, lenders, parted, paths, forks, walking, arrived, np.empty(rows), shares)


@kernel
def add_permuted_paths(
    forest: Packed, leaves: NDArray[np.int32], work: PermutedPaths, changes: NDArray[np.float64]
) -> None:
    """Add to `changes[row, column, lender]` what the loan does to the sum of the row's leaves.

    `leaves[tree, row]` is the row's own leaf, or -1 where the tree is to be passed over.
    """
    for tree in range(len(leaves)):
        _write_level_keys(forest, tree, work.cells)
        rows, waiting = _start(forest, tree, leaves[tree], work), i64(0)
        while rows:
            rows, forks = _step_and_fork(forest.nodes, work, rows)
            waiting = _enqueue(work, forks, waiting)
            if waiting >= _ENOUGH_DETOURS or not rows:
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
def _start(forest: Packed, tree: int, leaves: NDArray[np.int32], work: PermutedPaths) -> int:
    """Put the rows at the root, and note their own leaves. Returns how many there are."""
    root, count = forest.node_start[tree], 0
    for i in range(len(work.parted)):
        work.parted[i] = 0
    for row in range(len(leaves)):
        work.paths[0, u64(count)], work.paths[1, u64(count)] = root, row
        count += leaves[row] >= 0
    for i in range(count):
        row = work.paths[1, i]
        shares, leaf = work.own_shares[row], root + leaves[row]
        work.own[row] = forest.nodes[leaf]["value"]
        if len(shares) > 1 and work.own[row] < 0:
            for output in range(len(shares)):
                shares[output] = 0
            add_probabilities(forest, tree, leaf, shares)
    return count


@inline
def _step_and_fork(nodes: Records, work: PermutedPaths, count: int) -> tuple[int, int]:
    """Move each row one node on. Returns how many go on, and how many lenders first part from."""
    paths, forks, width = work.paths, work.forks, u64(len(work.cells) // 2)
    kept, forked = u64(0), u64(0)
    for i in range(count):
        at, row = paths[0, i], paths[1, i]
        node = nodes[at]
        cells, column = work.cells[node["slot"]], node["slot"] >> u32(1)
        goes_left = as_bits(load(cells, row) <= node["value"])  # The row, and then its lenders
        left, lenders_left = u32(goes_left & u64(1)), goes_left >> u64(1)
        place = u64(row) * width + u64(column)
        parting = (lenders_left ^ (u64(0) - u64(left))) & ~u64(work.parted[place])
        parting &= u64((1 << work.lenders) - 1)
        work.parted[place] |= parting
        child = at + node["jump"]
        forks[0, forked], forks[2, forked] = child + left, parting
        forks[1, forked] = column << u32(_COLUMN_SHIFT) | row
        forked += u64(parting != 0)
        paths[0, kept], paths[1, kept] = child + u32(1) - left, row
        kept += u64(node["jump"] != 0)
    return i64(kept), i64(forked)


@inline
def _enqueue(work: PermutedPaths, forks: int, waiting: int) -> int:
    """Queue a detour for each lender of each fork. Returns how many are now waiting."""
    at, loans, end = work.walking[0], work.walking[1], u64(waiting)
    for i in range(forks):
        node, loan, parting = work.forks[0, i], work.forks[1, i], u64(work.forks[2, i])
        for lender in range(work.lenders):
            at[end], loans[end] = node, loan + (lender << _LENDER_SHIFT)
            end += (parting >> u64(lender)) & u64(1)
    return i64(end)


@inline
def _descend(nodes: Records, work: PermutedPaths, count: int) -> None:
    """Take each waiting detour to its leaf."""
    at, loans, jumps, arrived = work.walking[0], work.walking[1], work.walking[2], 0
    while count:
        for _ in range(_STEPS_PER_ROUND):
            for i in range(count):
                at[i] = _step(nodes, work.cells, u32(at[i]), loans[i])
        for i in range(count):
            jumps[i] = nodes[u32(at[i])]["jump"]
        kept = 0
        for i in range(0, count, WIDTH):
            inside, jump = positions() < count - i, load(jumps, i)
            going, resting = inside & (jump > 0), inside & (jump == 0)
            node, loan = load(at, i), load(loans, i)
            store_where(at, kept, node, going)
            kept += store_where(loans, kept, loan, going)
            store_where(work.arrived[0], arrived, node, resting)
            arrived += store_where(work.arrived[1], arrived, loan, resting)
        count = kept


@inline
def _step(nodes: Records, cells: NDArray[np.float64], at: int, loan: int) -> int:
    """The next node of a detour."""
    node, (row, column, lender) = nodes[at], _parts(loan)
    row += u32(node["slot"] >> u32(1) == column) * (lender + u32(1))
    child = at + node["jump"] + u32(not cells[node["slot"], row] <= node["value"])
    prefetch(nodes, child)
    return child


@inline
def _parts(loan: int) -> tuple[int, int, int]:
    bits = u64(u32(loan))
    lender = bits >> u64(_LENDER_SHIFT) & u64(MOST_LENDERS - 1)
    return bits & u64(MOST_ROWS - 1), bits >> u64(_COLUMN_SHIFT), lender


@inline
def _add_changes(
    forest: Packed, tree: int, work: PermutedPaths, count: int, changes: NDArray[np.float64]
) -> None:
    for i in range(count):
        leaf, (row, column, lender) = u32(work.arrived[0, i]), _parts(work.arrived[1, i])
        own, change = work.own[row], changes[row, column - u64(1), lender]
        if len(change) == 1:
            change[0] += forest.nodes[leaf]["value"] - own
            continue
        add_probabilities(forest, tree, i64(leaf), change)
        if own >= 0:  # A pure leaf, whose value is its class
            change[u64(i64(own))] -= 1
        else:
            for output in range(len(change)):
                change[output] -= work.own_shares[row, output]
