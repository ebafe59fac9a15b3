"""A sparse table by column, with each column's cells in rising order."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from melonwood._threads import thread_map
from melonwood.data.sparse import SparseMatrix

ZEROS = -1  # The row of the one cell that stands for all of a column's zeros

_CELLS_AT_ONCE = 1 << 16  # They stay in the cache, and their columns can be numbered in 16 bits.


@dataclass(frozen=True, eq=False)
class SortedColumns:
    """The columns that have a stored cell, laid end to end. Missing values come last in each."""

    columns: NDArray[np.intp]  # Their positions in the table
    zeros: NDArray[np.int64]  # How many each has
    starts: NDArray[np.int64]  # Where each one's cells start, and where the last one's end
    rows: NDArray[np.int32]
    values: NDArray[Any]

    @classmethod
    def of(cls, matrix: SparseMatrix, threads: int = 1) -> Self:
        by_column = matrix.tocsc()
        columns = np.flatnonzero(np.diff(by_column.indptr))
        stored = np.append(by_column.indptr[columns], matrix.nnz).astype(np.int64)
        zeros = len(matrix) - np.diff(stored)
        starts = stored + np.append(0, np.cumsum(zeros > 0))
        rows, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], matrix.dtype)

        def sort(ends: tuple[int, int]) -> None:
            first, last = ends
            own, into = slice(stored[first], stored[last]), slice(starts[first], starts[last])
            with_zeros = np.flatnonzero(zeros[first:last])
            cells = np.append(by_column.data[own], np.zeros(len(with_zeros), matrix.dtype))
            owners = np.arange(last - first).repeat(len(matrix) - zeros[first:last])
            order = cells.argsort()
            columns = np.append(owners, with_zeros).astype(np.uint16)[order]
            order = order[columns.argsort(kind="stable")]
            rows[into] = np.append(by_column.indices[own], np.full(len(with_zeros), ZEROS))[order]
            values[into] = cells[order]

        borders = np.unique(starts[:-1] // _CELLS_AT_ONCE, return_index=True)[1].tolist()
        thread_map(sort, zip(borders, [*borders[1:], len(columns)], strict=False), threads)
        return cls(columns, zeros, starts, rows, values)

    def rises(self) -> NDArray[np.bool_]:
        """Which cells are greater than the one before them in their column."""
        found = np.zeros(len(self.values), bool)
        found[1:] = self.values[1:] > self.values[:-1]
        found[self.starts[:-1]] = False
        return found

    def totals(self, marks: NDArray[np.bool_]) -> NDArray[np.int64]:
        """How many of each column's cells are marked."""
        return np.add.reduceat(marks, self.starts[:-1], dtype=np.int64)

    def spread(self, by_column: NDArray[Any]) -> NDArray[Any]:
        """For each cell, its column's item."""
        return by_column.repeat(np.diff(self.starts))

    def ranks(self, rises: NDArray[np.bool_]) -> NDArray[np.int32]:
        """For each cell, the number of `rises` in its column up to and including it."""
        ranks = np.cumsum(rises, dtype=np.int32)
        ranks -= self.spread(ranks[self.starts[:-1]])
        return ranks
