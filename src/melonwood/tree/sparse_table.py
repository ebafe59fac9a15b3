"""Preparing a sparse table, and scratch space, for the binary grower."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from melonwood._kernels.binary.exact import DIGIT_BITS
from melonwood._kernels.binary.layout import MISSING, Growth, Work
from melonwood._kernels.binary.tally import FIELDS
from melonwood._kernels.lanes import WIDTH
from melonwood._kernels.sparse.cells import matrix_of, sparse_cells_of
from melonwood._kernels.sparse.layout import END, LEVEL, MOST_LEVELS, Indexes, Stored
from melonwood._kernels.sparse.splitter import SparseSplitter
from melonwood._threads import thread_map
from melonwood.data.sparse import SparseMatrix

# Columns are ranked in blocks of about this many cells, and no more columns than uint16 can count.
_BLOCK = 1 << 16


def rank_stored(matrix: SparseMatrix, rows: NDArray[np.int64], threads: int) -> Stored:
    """The keys of a matrix, for a ranked table of those of its `rows`."""
    (height, width), count = matrix.shape, matrix.nnz
    numbers = np.arange(count, dtype=np.int32)
    by_column = csr_array((numbers, matrix.indices, matrix.indptr), matrix.shape).tocsc()
    table_row = np.full(height, len(rows), np.int32)
    table_row[rows] = np.arange(len(rows))
    start = by_column.indptr
    filled = np.flatnonzero(np.diff(start))
    stored = Stored(
        slots=np.column_stack([filled, start[filled], start[filled + 1]]).astype(np.int32),
        row=np.asarray(by_column.indices, np.int32),
        key=by_column.data,  # Until it is ranked, each cell's number
        value=np.empty(0),
        zero_key=np.empty(width, np.int32),
        cells=sparse_cells_of(matrix),
        cell_key=numbers,
    )
    edges = np.union1d(start.searchsorted(np.arange(0, count, _BLOCK)), np.r_[:width:_BLOCK, width])
    blocks = map(slice, edges[:-1], edges[1:])
    thread_map(partial(_rank_block, matrix.data, start, table_row, stored), blocks, threads)
    return stored


def _rank_block(
    values: NDArray[Any],
    start: NDArray[Any],
    table_row: NDArray[Any],
    stored: Stored,
    columns: slice,
) -> None:
    starts = start[columns.start : columns.stop + 1]
    own, width = slice(starts[0], starts[-1]), len(starts) - 1
    column = np.arange(width, dtype=np.uint16).repeat(np.diff(starts))
    values = values[stored.key[own]]
    order = np.roll(values.argsort(), np.count_nonzero(np.isnan(values)))
    order = order[column[order].argsort(kind="stable")]
    values, is_new = values[order], np.ones(len(order), bool)
    is_missing = np.isnan(values)
    is_new[1:] = (values[1:] != values[:-1]) & ~is_missing[1:] | (column[1:] != column[:-1])
    first_equal = np.maximum.accumulate(np.arange(own.start, own.stop) * is_new)
    keys = np.where(is_missing, MISSING, first_equal + 1 + (values > 0))
    # Equal cells go back into their rows' order. A stable sort of floats would take far longer.
    order = np.sort(first_equal << 32 | order) & 0xFFFFFFFF
    stored.zero_key[columns] = starts[1:] - np.bincount(column[values > 0], minlength=width) + 1
    stored.cell_key[stored.key[own][order]] = stored.key[own] = keys
    stored.row[own] = table_row[stored.row[own][order]]


def sparse_splitter(
    table: Any, limits: Growth, work: Work, shuffles: bool
) -> SparseSplitter | None:
    """One thread's splitter, if the table is sparse. With `shuffles`, ties go to any column."""
    if not hasattr(table, "stored"):
        return None
    stored, rows, width = table.stored, len(table.weight), len(table.level_count)
    # Each index has under half the cells of the last. What is never touched costs no memory.
    cells, filled = len(stored.cell_key), len(stored.slots)
    slots = 1 + sum(min(filled, cells >> level) for level in range(MOST_LEVELS))

    def padded(size: int, dtype: Any = np.int32) -> NDArray[Any]:
        return np.empty(size + 2 * WIDTH, dtype)

    indexes = Indexes(
        levels=np.empty(MOST_LEVELS, LEVEL),
        top=np.zeros(1, np.int64),
        slots=np.empty((slots, END + 1), np.int32),
        row=np.empty(cells, np.int32),
        key=np.empty(cells, np.int32),
        tally=np.zeros(width, np.int32),
        position=np.empty(rows + 1, np.int32),
        parent=np.empty((rows, 2), np.int32),
        places=padded(rows),
        keys=padded(rows),
        order=padded(rows, np.uint32),
        spare_order=padded(rows, np.uint32),
        counts=padded(1 << DIGIT_BITS),
    )
    side = padded(FIELDS + len(work.scores), np.float64)
    return SparseSplitter(indexes, side, shuffles or limits.max_features < width)


def with_values(table: Any) -> Any:
    """The table with the value of each key, by which the splitter then draws its cuts."""
    stored, width = table.stored, len(table.level_count)
    matrix, known = matrix_of(stored.cells, width), stored.cell_key != MISSING
    value = np.zeros(matrix.nnz + width + 2)
    value[np.add(stored.cell_key, matrix.indices, dtype=np.intp)[known]] = matrix.data[known]
    return table._replace(stored=stored._replace(value=value))
