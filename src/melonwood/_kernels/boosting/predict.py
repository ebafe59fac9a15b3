"""Adding up a fitted booster's trees for binned rows."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.boosting.route import find_leaves
from melonwood._kernels.jit import Records, kernel


@kernel
def add_trees(
    nodes: Records,
    node_start: NDArray[np.int64],
    bins: NDArray[np.uint8],
    leaves: NDArray[np.uint32],
    spare: NDArray[np.uint8],
    totals: NDArray[np.float64],
) -> None:
    """Add the trees to `totals`, in order. `bins` is features by rows."""
    for tree in range(len(node_start) - 1):
        own = nodes[node_start[tree] : node_start[tree + 1]]
        find_leaves(own, bins, 0, leaves, spare)
        for i in range(len(leaves)):
            totals[i] += own[leaves[i]]["value"]
