"""Adding up a fitted booster's trees for binned rows."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.boosting.route import find_leaves, next_node
from melonwood._kernels.jit import Records, kernel, u32, u64

_FEW_ROWS = 32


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
        if rows > _FEW_ROWS:
            for tree in range(len(starts) - 1):
                own = values[starts[tree] :]
                find_leaves(nodes[starts[tree] : starts[tree + 1]], bins, 0, leaves, spare)
                for row in range(rows):
                    sums[row] += own[leaves[row]]
            continue
        # A row goes down many trees at once, so that their trips to memory overlap.
        for row in range(rows):
            for first in range(0, len(starts) - 1, len(leaves)):
                count, moved = min(len(leaves), len(starts) - 1 - first), u32(1)
                for i in range(count):
                    leaves[i] = starts[u64(first + i)]
                while moved:
                    moved = u32(0)
                    for i in range(count):
                        leaves[i] = child = next_node(nodes, leaves[i], bins, row)
                        moved |= nodes[child]["jump"]
                total = sums[row]
                for i in range(count):
                    total += values[leaves[i]]
                sums[row] = total
