"""Preparing a sparse table, and scratch space, for the binary grower."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from melonwood._kernels.binary.exact import DIGIT_BITS
from melonwood._kernels.binary.layout import MISSING, Growth, Ranked, Work
from melonwood._kernels.binary.tally import FIELDS
from melonwood._kernels.lanes import WIDTH
from melonwood._kernels.sparse.cells import sparse_cells_of
from melonwood._kernels.sparse.layout import NodeCells, SparseRanked, Stored
from melonwood._kernels.sparse.splitter import SparseSplitter
from melonwood._threads import thread_map
from melonwood.data.sparse import SparseMatrix

# Columns are ranked in blocks of about this many cells, and no more columns than uint16 can count.
_BLOCK = 1 << 16
# What a node pays, in nanoseconds, for each candidate and each of its cells when it reads whole
# columns; and for each of its own cells, and again for a candidate's, when it reads its rows.
_COLUMN_COST, _SCAN_COST, _CHAIN_COST, _SORT_COST = 10.0, 0.8, 2.0, 12.0


def rank_stored(matrix: SparseMatrix, rows: NDArray[np.int64], threads: int) -> Stored:
    """The keys of a matrix, for a ranked table of those of its `rows`."""
    (height, width), count = matrix.shape, matrix.nnz
    numbered = csr_array(
        (np.arange(count, dtype=np.int32), matrix.indices, matrix.indptr), matrix.shape
    )
    by_column = numbered.tocsc()
    del numbered
    table_row = np.full(height, len(rows), np.int32)
    table_row[rows] = np.arange(len(rows))
    start = by_column.indptr.astype(np.int32)
    row = np.append(by_column.indices, np.zeros(WIDTH, np.int32)).astype(np.int32, copy=False)
    by_column.indices = None
    key = np.append(by_column.data, np.zeros(WIDTH, np.int32))  # For now, each cell's number
    del by_column
    stored = Stored(
        start=start,
        row=row,
        key=key,
        value=np.empty(0),
        zero_key=np.empty(width, np.int32),
        filled=np.flatnonzero(np.diff(start)).astype(np.int32),
        cells=sparse_cells_of(matrix),
        cell_key=np.empty(count, np.int32),
    )
    edges = np.union1d(start.searchsorted(np.arange(0, count, _BLOCK)), np.r_[:width:_BLOCK, width])
    blocks = map(slice, edges[:-1], edges[1:])
    thread_map(lambda block: _rank_block(matrix.data, table_row, stored, block), blocks, threads)
    return stored


def _rank_block(
    values: NDArray[Any], table_row: NDArray[np.int32], stored: Stored, columns: slice
) -> None:
    starts = stored.start[columns.start : columns.stop + 1]
    own, width = slice(starts[0], starts[-1]), len(starts) - 1
    column = np.arange(width, dtype=np.uint16).repeat(np.diff(starts))
    values = values[stored.key[own]]
    order = np.roll(values.argsort(kind="stable"), np.count_nonzero(np.isnan(values)))
    order = order[column[order].argsort(kind="stable")]
    values, is_new = values[order], np.ones(len(order), bool)
    is_new[1:] = (values[1:] != values[:-1]) | (column[1:] != column[:-1])
    first_equal = np.maximum.accumulate(np.arange(own.start, own.stop) * is_new)
    keys = np.where(np.isnan(values), MISSING, first_equal + 1 + (values > 0))
    stored.zero_key[columns] = starts[1:] - np.bincount(column[values > 0], minlength=width) + 1
    stored.cell_key[stored.key[own][order]] = stored.key[own] = keys
    stored.row[own] = table_row[stored.row[own][order]]


def sparse_splitter(
    table: Ranked | SparseRanked, limits: Growth, work: Work, shuffles: bool
) -> SparseSplitter | None:
    """One thread's splitter, if the table is sparse. With `shuffles`, ties go to any column."""
    if not isinstance(table, SparseRanked):
        return None
    stored, rows, width = table.stored, len(table.weight), len(table.level_count)
    share, count = limits.max_features / width, len(stored.cell_key)
    by_column = share * (_COLUMN_COST * len(stored.filled) + _SCAN_COST * count)
    room = int(by_column / (_CHAIN_COST + share * _SORT_COST))

    def numbers(size: int, dtype: Any = np.int32) -> NDArray[Any]:
        return np.empty(size + 2 * WIDTH, dtype)

    found = NodeCells(
        position=np.empty(rows + 1, np.int32),
        shuffled=np.empty_like(stored.filled),
        chained=np.zeros(1, np.int64),
        columns=numbers(min(room, width)),
        last=np.full(width, -1, np.int32),
        link=np.empty(room, np.int32),
        owner=np.empty(room, np.int32),
        offset=numbers(rows),
        places=numbers(rows),
        keys=numbers(rows),
        loose_places=numbers(rows),
        loose_keys=numbers(rows),
        order=numbers(rows, np.uint32),
        spare_order=numbers(rows, np.uint32),
        counts=numbers(1 << DIGIT_BITS),
    )
    side = np.empty(FIELDS + len(work.scores) + WIDTH)
    return SparseSplitter(found, side, shuffles or limits.max_features < width)
