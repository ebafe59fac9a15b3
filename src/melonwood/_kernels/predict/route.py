"""Sending rows down trees, binary or multiway, whose splits each list their own categories.

A forest's walk is faster, but it needs one order of the levels for a whole tree.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.cells import Cells, cell
from melonwood._kernels.jit import i64, inline, kernel, u32, u64

LAST_BIT = 63  # It stands for all higher levels too.
WALKERS = 256
_STEPS_PER_ROUND = 3

# A leaf leads to itself, and so does a split for the rows that it would mix.
STEP = np.dtype(
    [
        ("threshold", np.float64),
        ("right_levels", np.uint64),  # A bit for each level that takes the second of two branches
        ("column", np.uint32),
        ("first_child", np.uint32),
        ("missing_child", np.uint32),
        ("level_count", np.uint32),  # To search, where there is neither a threshold nor bits
    ],
    align=True,
)


class Routes(NamedTuple):
    """A tree, or several end to end, with all that a step needs side by side in memory."""

    steps: NDArray[Any]
    level_start: NDArray[np.int64]
    levels: NDArray[np.int32]
    level_branch: NDArray[np.int32]
    child_count: NDArray[np.int32]
    share: NDArray[np.float64]  # Of the parent's weight.


class LeafValues(NamedTuple):
    """A sparse matrix of nodes by outputs, in compressed rows."""

    start: NDArray[np.uint32]
    output: NDArray[np.uint32]
    amount: NDArray[np.float64]


@inline
def _next(
    routes: Routes, level_counts: NDArray[np.int64], cells: Cells, row: int, node: int, listed: bool
) -> int:
    """The child of `node` that the row moves to, or else `node`. Levels need `listed`."""
    step = routes.steps[node]
    value = cell(cells, row, i64(step.column))
    if value != value:
        return step.missing_child
    right = value > step.threshold
    if not listed:
        return u32(step.first_child + right)
    if step.level_count == 0:  # Both tests at every node, as asking which applies would cost more.
        bit = u64(i64(min(abs(value), float(LAST_BIT))))
        return u32(step.first_child + (u32(right) | u32(step.right_levels >> bit) & u32(1)))
    at, span, level = routes.level_start[node], i64(step.level_count), i64(value)
    while span > 1:
        half = span >> 1
        at += half * (routes.levels[u64(at + half)] <= level)
        span -= half
    if routes.levels[u64(at)] == level:
        return u32(step.first_child + routes.level_branch[u64(at)])
    last = u32(step.first_child + routes.child_count[node] - 1)
    is_empty_branch = routes.share[last] == 0 and level < level_counts[step.column]
    return last if is_empty_branch else step.missing_child


@inline
def _descend(
    routes: Routes,
    level_counts: NDArray[np.int64],
    cells: Cells,
    root: int,
    first: int,
    walkers: NDArray[np.uint32],
    reached: NDArray[np.int32],
) -> None:
    """Rows step together, so that one row's wait for memory overlaps the others'."""
    rows, at, count = walkers[0], walkers[1], len(reached)
    for i in range(count):
        rows[i], at[i], reached[i] = first + i, root, root
    while count:
        for _ in range(_STEPS_PER_ROUND):
            if len(routes.levels):  # As constants, so that each case gets a loop without the test.
                for i in range(count):
                    at[i] = _next(routes, level_counts, cells, i64(rows[i]), at[i], True)
            else:
                for i in range(count):
                    at[i] = _next(routes, level_counts, cells, i64(rows[i]), at[i], False)
        kept = 0
        for i in range(count):
            row, node = rows[i], at[i]
            moved = node != reached[u64(row - first)]
            reached[u64(row - first)], rows[u64(kept)], at[u64(kept)] = node, row, node
            kept += moved & (routes.steps[node].first_child != node)
        count = kept


@kernel
def descend(
    routes: Routes,
    level_counts: NDArray[np.int64],
    cells: Cells,
    first: int,
    walkers: NDArray[np.uint32],
    reached: NDArray[np.int32],
) -> None:
    """Move the rows from `first` on to a leaf, or to a node that mixes its branches.

    `walkers` is scratch space, 2 by `WALKERS`.
    """
    for begin in range(0, len(reached), WALKERS):
        block = reached[begin : begin + WALKERS]
        _descend(routes, level_counts, cells, i64(0), first + begin, walkers, block)


@kernel
def add_leaves(
    routes: Routes,
    roots: NDArray[np.int64],
    values: LeafValues,
    level_counts: NDArray[np.int64],
    cells: Cells,
    first: int,
    block: NDArray[np.float64],
    walkers: NDArray[np.uint32],
    reached: NDArray[np.int32],
    totals: NDArray[np.float64],
) -> None:
    """Add each tree's leaf, in order, to the `totals` of the rows from `first` on.

    No split may mix its branches. `block` has room for the rows, and `reached` for `WALKERS`.
    """
    width = len(level_counts)
    for row in range(len(totals)):
        for column in range(width):
            block[u64(row * width + column)] = cell(cells, first + row, column)
    near = Cells(cells.single[:0], block, width, 1)  # One known layout makes each step shorter.
    for root in roots:
        for begin in range(0, len(totals), WALKERS):
            leaves = reached[: len(totals) - begin]
            _descend(routes, level_counts, near, root, begin, walkers, leaves)
            for i in range(len(leaves)):
                for entry in range(values.start[u32(leaves[i])], values.start[u32(leaves[i] + 1)]):
                    totals[u64(begin + i), values.output[entry]] += values.amount[entry]


@kernel
def spread(
    routes: Routes,
    level_counts: NDArray[np.int64],
    cells: Cells,
    rows: NDArray[np.intp],
    nodes: NDArray[np.int32],
    shares: NDArray[np.float64],
    ends: NDArray[np.int32],
) -> int:
    """List the leaves that each row reaches, and with what share, as a sparse matrix's rows.

    Returns how many rows there was room for. The buffers' far end holds the nodes still to visit.
    """
    found = 0
    for i in range(len(rows)):
        ends[i] = found
        if found + len(routes.steps) > len(nodes):
            return i
        waiting = len(nodes) - 1
        nodes[waiting], shares[waiting] = 0, 1.0
        while waiting < len(nodes):
            node, share = u32(nodes[waiting]), shares[waiting]
            waiting += 1
            first_child = routes.steps[node].first_child
            if first_child == node:
                nodes[found], shares[found] = node, share
                found += 1
                continue
            child = _next(routes, level_counts, cells, rows[i], node, True)
            if child != node:
                waiting -= 1
                nodes[waiting] = child
            else:
                for child in range(first_child, first_child + routes.child_count[node]):
                    if routes.share[child] > 0:
                        waiting -= 1
                        nodes[waiting], shares[waiting] = child, share * routes.share[child]
    ends[len(rows)] = found
    return len(rows)
