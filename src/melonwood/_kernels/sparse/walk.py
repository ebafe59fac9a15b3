"""Sending wide sparse rows down a forest's trees, at a cost that does not grow with the width."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.cells import cell
from melonwood._kernels.jit import i64, kernel, u64
from melonwood._kernels.predict.layout import Packed
from melonwood._kernels.predict.walk_rows import put_cell, walk_row
from melonwood._kernels.sparse.cells import SparseCells


@kernel
def walk_sparse_rows(
    forest: Packed,
    cells: SparseCells,
    first: int,
    last: int,
    room: NDArray[np.float64],
    skip: NDArray[np.bool_],
    leaves: NDArray[np.int32],
    totals: NDArray[np.float64],
) -> None:
    """As `walk_rows` does, with `room` all 0. Only a row's stored cells are written and cleared."""
    room[0] = -np.inf
    for row in range(first, last):
        for at in range(cells.start[row], cells.start[row + 1]):
            put_cell(room, i64(cells.column[u64(at)]), cell(cells.values, i64(at), 0))
        walk_row(forest, row, room, skip, leaves, totals)
        for at in range(cells.start[row], cells.start[row + 1]):
            put_cell(room, i64(cells.column[u64(at)]), 0.0)
