"""Sending rows down a single tree, binary or multiway."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import inline, kernel

LEAF = -1
MIXED = -1

STEP = np.dtype(
    [
        ("threshold", np.float64),
        ("column", np.int32),
        ("first_child", np.int32),
        ("gap_branch", np.int32),
        ("level_count", np.int32),
        ("level_start", np.int64),
    ],
    align=True,
)


class Routes(NamedTuple):
    """A tree, with all that a step needs side by side in memory."""

    steps: NDArray[Any]
    levels: NDArray[np.int32]
    level_branch: NDArray[np.int32]
    child_count: NDArray[np.int32]
    share: NDArray[np.float64]  # Of the parent's weight.


@inline
def _branch(routes: Routes, level_counts: NDArray[np.int64], node: int, value: float) -> int:
    step = routes.steps[node]
    if value != value:
        return step.gap_branch
    if step.level_count == 0:
        return np.int32(value > step.threshold)  # type: ignore[return-value]
    at, span = step.level_start, np.int64(step.level_count)
    while span > 1:
        half = span >> 1
        at += half if routes.levels[at + half] <= value else 0
        span -= half
    if routes.levels[at] == value:
        return routes.level_branch[at]
    last = routes.child_count[node] - 1
    if routes.share[step.first_child + last] == 0 and value < level_counts[step.column]:
        return last
    return step.gap_branch


@kernel
def descend(
    routes: Routes,
    level_counts: NDArray[np.int64],
    matrix: NDArray[Any],
    start: int,
    stop: int,
    moving: NDArray[np.uint32],
    reached: NDArray[np.int32],
) -> None:
    """Move rows `start` to `stop` from the root to a leaf, or to a node that mixes its branches."""
    # A block of rows advances together, so that one row's wait for memory overlaps the others'.
    for first in range(start, stop, len(moving)):
        count = min(len(moving), stop - first)
        for i in range(count):
            moving[i] = first + i
            reached[first + i] = 0
        while count and routes.steps[0].column != LEAF:
            kept = 0
            for i in range(count):
                row = moving[i]
                node = np.uint32(reached[row])
                value = matrix[row, np.uint32(routes.steps[node].column)]
                branch = _branch(routes, level_counts, node, value)  # type: ignore[arg-type]
                if branch != MIXED:
                    child = np.uint32(routes.steps[node].first_child + branch)
                    reached[row] = child
                    moving[kept] = row
                    kept += routes.steps[child].column != LEAF
            count = kept


@kernel
def spread(
    routes: Routes,
    level_counts: NDArray[np.int64],
    matrix: NDArray[Any],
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
            node, share = nodes[waiting], shares[waiting]
            waiting += 1
            step = routes.steps[node]
            if step.column == LEAF:
                nodes[found], shares[found] = node, share
                found += 1
                continue
            branch = _branch(routes, level_counts, node, matrix[rows[i], step.column])
            if branch != MIXED:
                waiting -= 1
                nodes[waiting] = step.first_child + branch
            else:
                for child in range(step.first_child, step.first_child + routes.child_count[node]):
                    if routes.share[child] > 0:
                        waiting -= 1
                        nodes[waiting], shares[waiting] = child, share * routes.share[child]
    ends[len(rows)] = found
    return len(rows)
