"""How a forest's scores change when a row takes one cell from a donor row.

The new cell changes nothing until the row meets a split on that column which the donor passes on
the other side. So one walk down the row's own path serves all columns and donors, and only the
permuted paths that start at such splits are walked anew. As in `walk.py`, many rows take each step
together, without branches.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import Records, i64, inline, kernel, u32, u64
from melonwood._kernels.lanes import WIDTH, as_bits, load, positions, prefetch, store_where
from melonwood._kernels.predict.layout import Packed
from melonwood._kernels.predict.leaves import add_probabilities

# A swap of one cell is one number: the column (from 1), the donor, and in the lowest bits the row.
_DONOR_SHIFT, _COLUMN_SHIFT = 12, 15
MOST_ROWS, MOST_DONORS = 1 << _DONOR_SHIFT, 1 << (_COLUMN_SHIFT - _DONOR_SHIFT)
_ENOUGH_PATHS = 256
_STEPS_PER_ROUND = 2


class PermutedPaths(NamedTuple):
    """A block of rows, and scratch space. The donors of row i are rows i + 1 to i + `donors`."""

    cells: NDArray[np.float64]  # Slots by rows, with the first rows again at the end
    donors: int
    parted: NDArray[np.uint8]  # By row and column: the donors that have left the row's path
    paths: NDArray[np.uint32]  # The node and the row of each row that is still on its way
    forks: NDArray[np.uint32]  # The node, the first donor's swap, and the donors that part
    walking: NDArray[np.int32]  # The node, the swap and the next jump of each permuted path
    arrived: NDArray[np.int32]  # The leaf and the swap
    own: NDArray[np.float64]  # By row: the value of its own leaf in the current tree, ...
    own_mix: NDArray[np.float64]  # ... and that leaf's probabilities if it is mixed.

    @classmethod
    def of(cls, matrix: NDArray[np.floating], donors: int, outputs: int) -> "PermutedPaths":
        rows, columns = matrix.shape
        wrapped = matrix.take(np.arange(rows + WIDTH), axis=0, mode="wrap").T
        cells = np.full((2 * columns + 2, rows + WIDTH), -np.inf)
        cells[2::2], cells[3::2] = np.fmax(wrapped, -np.inf), wrapped  # NaN left, and right
        most = _ENOUGH_PATHS + rows * donors + WIDTH
        paths, forks = np.empty((2, rows), np.uint32), np.empty((3, rows + 1), np.uint32)
        walking, arrived = np.empty((3, most), np.int32), np.empty((2, most), np.int32)
        parted, mix = np.empty(rows * (columns + 1), np.uint8), np.empty((rows, outputs))
        return cls(cells, donors, parted, paths, forks, walking, arrived, np.empty(rows), mix)


@kernel
def add_permuted_paths(
    forest: Packed, leaves: NDArray[np.int32], state: PermutedPaths, changes: NDArray[np.float64]
) -> None:
    """Add to `changes[row, column, donor]` what the swap does to the sum of the row's leaves.

    `leaves[tree, row]` is the row's own leaf, or -1 where the tree is to be passed over.
    """
    for tree in range(len(leaves)):
        _write_level_keys(forest, tree, state.cells)
        rows, waiting = _start(forest, tree, leaves[tree], state), i64(0)
        while rows:
            rows, forks = _step_and_fork(forest.nodes, state, rows)
            waiting = _enqueue(state, forks, waiting)
            if waiting >= _ENOUGH_PATHS or not rows:
                _descend(forest.nodes, state, waiting)
                _add_changes(forest, tree, state, waiting, changes)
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
def _start(forest: Packed, tree: int, leaves: NDArray[np.int32], state: PermutedPaths) -> int:
    """Put the rows at the root, and note their own leaves. Returns how many there are."""
    root, count = forest.node_start[tree], 0
    for i in range(len(state.parted)):
        state.parted[i] = 0
    for row in range(len(leaves)):
        state.paths[0, u64(count)], state.paths[1, u64(count)] = root, row
        count += leaves[row] >= 0
    for i in range(count):
        row = state.paths[1, i]
        mix, leaf = state.own_mix[row], root + leaves[row]
        state.own[row] = forest.nodes[leaf]["value"]
        if len(mix) > 1 and state.own[row] < 0:
            for output in range(len(mix)):
                mix[output] = 0
            add_probabilities(forest, tree, leaf, mix)
    return count


@inline
def _step_and_fork(nodes: Records, state: PermutedPaths, count: int) -> tuple[int, int]:
    """Move each row one node on. Returns how many go on, and how many fork from a donor."""
    paths, forks, width = state.paths, state.forks, u64(len(state.cells) // 2)
    kept, forked = u64(0), u64(0)
    for i in range(count):
        at, row = paths[0, i], paths[1, i]
        node = nodes[at]
        cells, column = state.cells[node["slot"]], node["slot"] >> u32(1)
        goes_left = as_bits(load(cells, row) <= node["value"])  # The row, and then its donors
        left, donors_left = u32(goes_left & u64(1)), goes_left >> u64(1)
        place = u64(row) * width + u64(column)
        parting = (donors_left ^ (u64(0) - u64(left))) & ~u64(state.parted[place])
        parting &= u64((1 << state.donors) - 1)
        state.parted[place] |= parting
        child = at + node["jump"]
        forks[0, forked], forks[2, forked] = child + left, parting
        forks[1, forked] = column << u32(_COLUMN_SHIFT) | row
        forked += u64(parting != 0)
        paths[0, kept], paths[1, kept] = child + u32(1) - left, row
        kept += u64(node["jump"] != 0)
    return i64(kept), i64(forked)


@inline
def _enqueue(state: PermutedPaths, forks: int, waiting: int) -> int:
    """Queue a permuted path for each donor of each fork. Returns how many are now waiting."""
    at, swaps, end = state.walking[0], state.walking[1], u64(waiting)
    for i in range(forks):
        node, swap, parting = state.forks[0, i], state.forks[1, i], u64(state.forks[2, i])
        for donor in range(state.donors):
            at[end], swaps[end] = node, swap + (donor << _DONOR_SHIFT)
            end += (parting >> u64(donor)) & u64(1)
    return i64(end)


@inline
def _descend(nodes: Records, state: PermutedPaths, count: int) -> None:
    """Take each waiting permuted path to its leaf."""
    at, swaps, jumps, arrived = state.walking[0], state.walking[1], state.walking[2], 0
    while count:
        for _ in range(_STEPS_PER_ROUND):
            for i in range(count):
                at[i] = _step(nodes, state.cells, u32(at[i]), swaps[i])
        for i in range(count):
            jumps[i] = nodes[u32(at[i])]["jump"]
        kept = 0
        for i in range(0, count, WIDTH):
            inside, jump = positions() < count - i, load(jumps, i)
            going, resting = inside & (jump > 0), inside & (jump == 0)
            node, swap = load(at, i), load(swaps, i)
            store_where(at, kept, node, going)
            kept += store_where(swaps, kept, swap, going)
            store_where(state.arrived[0], arrived, node, resting)
            arrived += store_where(state.arrived[1], arrived, swap, resting)
        count = kept


@inline
def _step(nodes: Records, cells: NDArray[np.float64], at: int, swap: int) -> int:
    """The next node of a permuted path."""
    node, (row, column, donor) = nodes[at], _parts(swap)
    row += u32(node["slot"] >> u32(1) == column) * (donor + u32(1))
    child = at + node["jump"] + u32(not cells[node["slot"], row] <= node["value"])
    prefetch(nodes, child)
    return child


@inline
def _parts(swap: int) -> tuple[int, int, int]:
    bits = u64(u32(swap))
    donor = bits >> u64(_DONOR_SHIFT) & u64(MOST_DONORS - 1)
    return bits & u64(MOST_ROWS - 1), bits >> u64(_COLUMN_SHIFT), donor


@inline
def _add_changes(
    forest: Packed, tree: int, state: PermutedPaths, count: int, changes: NDArray[np.float64]
) -> None:
    for i in range(count):
        leaf, (row, column, donor) = u32(state.arrived[0, i]), _parts(state.arrived[1, i])
        own, change = state.own[row], changes[row, column - u64(1), donor]
        if len(change) == 1:
            change[0] += forest.nodes[leaf]["value"] - own
            continue
        add_probabilities(forest, tree, i64(leaf), change)
        if own >= 0:  # A pure leaf, whose value is its class
            change[u64(i64(own))] -= 1
        else:
            for output in range(len(change)):
                change[output] -= state.own_mix[row, output]
