"""Scratch space for the kernels that grow trees."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from melonwood._kernels.boosting.histogram import LOOKAHEAD
from melonwood._kernels.boosting.jobs import TALLIES
from melonwood._kernels.boosting.layout import (
    BLOCK,
    GROWN_NODE,
    PANEL,
    PANEL_CELLS,
    PLAN,
    BinnedTable,
    TreeRules,
    Workspace,
)
from melonwood._kernels.boosting.sparse import SparseTable
from melonwood._kernels.lanes import WIDTH

FEW_ROWS = 20_000  # With fewer, threads gain little from sharing out one tree's rows.
_HISTOGRAM_BYTES = 1 << 26  # Past this, a workspace rebuilds histograms instead of keeping them.


def new_workspace(
    table: BinnedTable | SparseTable, growth: TreeRules, nodes: int, shards: int, threads: int
) -> Workspace:
    """For a tree of so many nodes at most, which `shards` of the `threads` grow together."""
    (outputs, groups), padded = table.groups.shape, table.by_feature.shape[1]
    layers, is_sparse = 1 + (growth.min_leaf_rows > 1), isinstance(table, SparseTable)
    histogram = (groups, layers, 2, PANEL_CELLS)
    if isinstance(table, SparseTable):
        histogram = (len(table.strip_sizes), layers, 1, int(table.strip_sizes.max()) + WIDTH)
    wanted = growth.max_leaves or min(growth.max_depth, padded.bit_length())
    places = max(3, min(wanted + 2, _HISTOGRAM_BYTES // (8 * int(np.prod(histogram)))))
    # Merging the shards' histograms costs more than it saves if the groups share out evenly.
    enough = 4 * shards if padded > FEW_ROWS and not is_sparse else shards
    by_rows = shards > 1 and histogram[0] < enough
    present = np.arange(WIDTH) < table.groups["width"][0, :, None]
    return Workspace(
        plan=aligned((1,), PLAN),
        random=aligned((1,), np.uint64),
        rows=np.zeros(padded + LOOKAHEAD, np.int32),
        spare_rows=np.empty(padded, np.int32),
        spare_bins=np.empty(padded * is_sparse, np.uint8),
        ranges=aligned((shards, nodes + WIDTH, 2), np.int32),
        histograms=aligned((places, *histogram), np.int64),
        partials=aligned((shards if by_rows else 0, *histogram), np.int64),
        free=np.empty(places, np.int32),
        frontier=np.empty(nodes, np.int32),
        drawn=np.tile(present.reshape(-1, 1, PANEL), (2, 2)).astype(np.float32),
        candidates=aligned((histogram[0], 2), GROWN_NODE),
        sums=aligned((shards, TALLIES * nodes + WIDTH), np.int64),
        block=aligned((threads, 2, outputs, BLOCK), np.float32),
        residuals=np.empty((2, 0 if np.isnan(growth.leaf_quantile) else padded), np.float32),
    )


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros on cache lines of their own, which lanes never straddle and no other thread shares."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 128, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)
