"""Growing isolation trees on a sparse table."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.generic import implements
from melonwood._kernels.isolation.grow import read_column
from melonwood._kernels.jit import u32, u64
from melonwood._kernels.sorted import place_of


class StoredCells(NamedTuple):
    """A matrix in compressed rows."""

    row_start: NDArray[np.int32]
    columns: NDArray[np.int32]
    values: NDArray[np.float64]
    # For each column, the last node that had a cell in it; and at the end, the current node.
    seen: NDArray[np.int64]

    @classmethod
    def of(cls, matrix: Any) -> "StoredCells":
        parts = (matrix.indptr, np.int32), (matrix.indices, np.int32), (matrix.data, np.float64)
        row_start, columns, values = (np.require(part, kind, ["C", "W"]) for part, kind in parts)
        return cls(row_start, columns, values, np.zeros(matrix.shape[1] + 1, np.int64))

    def for_a_thread(self) -> "StoredCells":
        return self._replace(seen=np.zeros_like(self.seen))


@implements(read_column, StoredCells)
def _read_column(
    cells: StoredCells,
    rows: NDArray[np.int32],
    column: int,
    tried: int,
    values: NDArray[np.float64],
) -> bool:
    if not tried:
        cells.seen[-1] += 1
        for row in rows:
            for stored in cells.columns[cells.row_start[row] : cells.row_start[row + 1]]:
                cells.seen[u32(stored)] = cells.seen[-1]
    if cells.seen[column] != cells.seen[-1]:
        return False
    for i in range(len(rows)):
        start, end = cells.row_start[rows[i]], cells.row_start[rows[i] + 1]
        place = place_of(cells.columns, start, end, column)
        values[i] = cells.values[u64(place)] if place >= 0 else 0.0
    return True
