"""A sparse matrix in one form for kernels, from which a split reads its threshold."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.thresholds import prefetch_neighbours, value_of
from melonwood._kernels.cells import Cells, cell, cells_of
from melonwood._kernels.generic import implements
from melonwood._kernels.jit import Record, i64, u64
from melonwood.data.sparse import SparseMatrix


class SparseCells(NamedTuple):
    """The stored cells, row by row."""

    start: NDArray[np.int32]  # Of each row, and the end of the last
    column: NDArray[np.int32]
    values: Cells  # As one column


def sparse_cells_of(matrix: SparseMatrix) -> SparseCells:
    start, column = (np.asarray(a, np.int32).view() for a in (matrix.indptr, matrix.indices))
    start.setflags(write=False)
    column.setflags(write=False)
    return SparseCells(start, column, cells_of(matrix.data[:, None]))


def matrix_of(cells: SparseCells, width: int) -> SparseMatrix:
    """The reverse of `sparse_cells_of`."""
    values = cells.values.single if len(cells.values.single) else cells.values.double
    return SparseMatrix((values, cells.column, cells.start), (len(cells.start) - 1, width))


@implements(value_of, SparseCells)
def _value_of(cells: SparseCells, row: int, column: int) -> float:
    at = i64(cells.start[row])
    span = cells.start[row + 1] - at
    while span > 1:
        half = span >> 1
        at += half * (cells.column[u64(at + half)] <= column)
        span -= half
    return cell(cells.values, at, 0) if span and cells.column[u64(at)] == column else 0.0


@implements(prefetch_neighbours, SparseCells)
def _prefetch_neighbours(cells: SparseCells, source_row: NDArray[np.int64], node: Record) -> None:
    """Where a cell lies is known only after a search."""
