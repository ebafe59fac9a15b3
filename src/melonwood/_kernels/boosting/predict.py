"""Adding up a fitted booster's trees for binned rows."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.boosting.route import find_leaves
from melonwood._kernels.jit import Records, kernel, u64

JUMP_BIT = 33
_BELOW_JUMP = (1 << JUMP_BIT) - 1


@kernel
def add_trees(
    nodes: Records,
    values: NDArray[np.float64],
    node_start: NDArray[np.int64],
    bins: NDArray[np.uint8],
    leaves: NDArray[np.uint32],
    spare: NDArray[np.uint8],
    totals: NDArray[np.float64],
) -> None:
    """Add each output's trees, in order, to its row of `totals`.

    `node_start` is outputs by trees and one more, and `bins` is features by rows. Its rows,
    `leaves` and `spare` are padded alike.
    """
    outputs, rows = totals.shape
    for output in range(outputs):
        starts, sums = node_start[output], totals[output]
        for tree in range(len(starts) - 1):
            own = values[starts[tree] :]
            find_leaves(nodes[starts[tree] : starts[tree + 1]], bins, 0, leaves, spare)
            for row in range(rows):
                sums[row] += own[leaves[row]]


@kernel
def add_trees_by_row(
    nodes: NDArray[np.int64],
    values: NDArray[np.float64],
    bins: NDArray[np.uint8],
    slots: NDArray[np.uint8],
    at: NDArray[np.uint32],
    totals: NDArray[np.float64],
) -> None:
    """Fill `totals`, which is rows by outputs. `at` has a place for each tree of one output.

    A row takes each step in all those trees at once. The nodes lie by depth, so it reads memory in
    order. From its lowest bit up, a node is a cut, a slot, and from `JUMP_BIT` on, a jump. A
    feature's second slot is for sending missing values right, as `goes_right` does.
    """
    for row in range(len(totals)):
        for feature in range(len(bins)):
            slots[2 * feature], slots[2 * feature + 1] = bins[feature, row], bins[feature, row] - 1
        for output in range(totals.shape[1]):
            for tree in range(len(at)):
                at[tree] = output * len(at) + tree
            moved = 1
            while moved:
                moved = 0
                for tree in range(len(at)):
                    node = nodes[at[tree]]
                    jump, found = node >> JUMP_BIT, slots[u64((node & _BELOW_JUMP) >> 8)]
                    at[tree] += jump + (found > (node & 255))
                    moved |= jump
            total = 0.0
            for leaf in at:
                total += values[leaf]
            totals[row, output] = total
