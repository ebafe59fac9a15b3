"""Preparing a table, and scratch space, for the binary grower."""

import math
from functools import cache, partial
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from melonwood._kernels.binary.grid import SHIFTS
from melonwood._kernels.binary.layout import Ranked, Work
from melonwood._kernels.binary.rank import rank_sorted, rank_unsorted
from melonwood._kernels.cells import Cells, cells_of
from melonwood._kernels.lanes import WIDTH
from melonwood._kernels.sparse.cells import SparseCells, matrix_of, sparse_cells_of
from melonwood._kernels.sparse.layout import SparseRanked
from melonwood._threads import slices, thread_map
from melonwood.data.schema import Matrix
from melonwood.data.sparse import SparseMatrix
from melonwood.tree.sparse_table import rank_stored

# Columns are ranked in blocks of about this many cells, which stay in the cache.
_BLOCK_CELLS = 1 << 17
_LEAST_BLOCKS = 12  # So that the copies in float64 stay small beside a small table
# A grid adds the share itself to its log-odds this many times, for the middle holds most splits.
_MIDDLE = 4.0
# A sparse matrix gets a key for every cell, as a dense one does, if it has no more than this many
# cells for each stored one, or few in all. That takes about the same memory, and less time.
_MOST_CELLS_PER_STORED, _FEW_CELLS = 10, 1 << 16


def training_cells(matrix: Matrix) -> Any:
    """Encoded rows as the grower takes them: `Cells` or `SparseCells`."""
    return sparse_cells_of(matrix) if isinstance(matrix, SparseMatrix) else cells_of(matrix)


def rank_table(
    cells: Cells | SparseCells,
    level_counts: NDArray[np.int64],
    target: NDArray[Any],
    weights: NDArray[np.float64],
    threads: int,
) -> Ranked:
    """The rows of positive weight as the grower reads them. An integer target is classes."""
    is_number = target.dtype.kind == "f"
    # A stable sort, for the same bits on any processor; 16-bit classes get NumPy's radix sort.
    rows = np.argsort(target if is_number else target.astype(np.uint16), kind="stable")
    rows = rows[weights[rows] > 0]
    unit = power_of_two(np.abs(target[rows[[0, -1]]]).max()) if is_number else 1.0
    key_bytes = np.min_scalar_type(max(len(rows), level_counts.max())).itemsize
    stays_sparse = isinstance(cells, SparseCells) and len(rows) * len(level_counts) > max(
        _FEW_CELLS, _MOST_CELLS_PER_STORED * int(np.diff(cells.start)[rows].sum())
    )
    column_bytes = 0 if stays_sparse else _column_bytes(len(rows), key_bytes)
    table = Ranked(
        keys=np.zeros(len(level_counts) * column_bytes, np.uint8),
        column_bytes=column_bytes,
        key_shift=np.empty(len(level_counts), np.uint8),
        level_count=np.array(level_counts, np.int64),
        target=target[rows] / unit,
        target_unit=unit,
        weight=weights[rows],
        source_row=rows,
        is_sorted=True,
        first_class_rows=0 if is_number else int(np.count_nonzero(target[rows] == 0)),
    )
    width = min(_BLOCK_CELLS // len(rows), len(level_counts) // _LEAST_BLOCKS)
    blocks = slices(len(level_counts), max(4, width), threads)
    if not isinstance(cells, SparseCells):
        thread_map(lambda columns: _rank_block(cells, table, columns), blocks, threads)
    elif stays_sparse:
        stored = rank_stored(matrix_of(cells, len(level_counts)), rows, threads)
        return cast(Ranked, SparseRanked._make([*table, stored]))
    else:
        thread_map(
            partial(_rank_filled, matrix_of(cells, len(level_counts)).tocsc(), table),
            blocks,
            threads,
        )
    return table


def part_of(table: Ranked, weights: NDArray[np.float64], columns: NDArray[np.int64]) -> Ranked:
    """Some columns, and the rows of positive weight. `weights` are in the user's order of rows.

    The ranks skip numbers, but they keep their order, so nothing needs sorting again.
    """
    weights = weights[table.source_row]
    rows, shifts = np.flatnonzero(weights > 0), table.key_shift[columns]
    keys = np.zeros((len(columns), _column_bytes(len(rows), 1 << int(shifts.max()))), np.uint8)
    for shift in set(shifts.tolist()):
        dtype, alike = f"u{1 << shift}", shifts == shift
        whole = table.keys.reshape(-1, table.column_bytes)[columns[alike]].view(dtype)
        keys.view(dtype)[alike, : len(rows)] = whole.take(rows, axis=1)
    return table._replace(
        keys=keys.ravel(),
        column_bytes=keys.shape[1],
        key_shift=shifts,
        level_count=table.level_count[columns],
        target=table.target[rows],
        weight=weights[rows],
        source_row=table.source_row[rows],
        first_class_rows=int(rows.searchsorted(table.first_class_rows)),
    )


def reordered(table: Ranked, order: NDArray[np.integer], threads: int) -> Ranked:
    """The same rows in another order. The keys move in place, so `table` is used up."""

    def move(column: int) -> None:
        keys = table.keys.reshape(-1, table.column_bytes)[column]
        keys = keys.view(f"u{1 << table.key_shift[column]}")
        keys[: len(order)] = keys.take(order)

    thread_map(move, range(len(table.key_shift)), threads)
    target = table.target[order]
    return table._replace(
        target=target,
        weight=table.weight[order],
        source_row=table.source_row[order],
        is_sorted=bool((target[1:] >= target[:-1]).all()),
    )


def _column_bytes(rows: int, key_bytes: int) -> int:
    return (rows * key_bytes // 4 + 2) * 4  # The grower reads four bytes at a time.


def power_of_two(size: float) -> float:
    """A unit near `size` that numbers can be divided by without rounding."""
    return math.ldexp(1.0, math.frexp(size)[1] - 1)


def _rank_block(cells: Cells, table: Ranked, columns: slice) -> None:
    rows, width = len(table.source_row), columns.stop - columns.start
    values, needs_sort = np.empty((width, rows)), np.empty(width, np.bool_)
    ranks, counts = np.empty(rows, np.int32), np.empty(4 * rows + 256, np.int32)
    rank_unsorted(cells, table.source_row, columns.start, table, values, ranks, counts, needs_sort)
    if needs_sort.any():
        ordered = values[needs_sort]
        ordered.sort()
        rank_sorted(values, needs_sort, ordered, columns.start, table, ranks)


def _rank_filled(by_column: Any, table: Ranked, columns: slice) -> None:
    """Rank a few columns of a sparse matrix, with their zeros filled in."""
    part = table._replace(
        keys=table.keys[columns.start * table.column_bytes :],
        key_shift=table.key_shift[columns],
        level_count=table.level_count[columns],
    )
    _rank_block(cells_of(by_column[:, columns].toarray()), part, slice(0, len(part.key_shift)))


def make_work(
    table: Ranked,
    n_classes: int,
    precision: DTypeLike,
    own_keys: NDArray[np.bool_],
    stop: NDArray[np.bool_],
    counted: bool = False,
) -> Work:
    """Scratch space for one thread. `own_keys` marks the columns that each tree keys anew.

    `counted` says that the target is classes, and a row's weight is how often it was drawn.
    """
    rows = len(table.weight)
    padded = rows + 2 * WIDTH
    return Work(
        rows=np.zeros(padded, np.int32),
        row_weights=np.zeros(padded, precision),
        spare_rows=np.empty(padded, np.int32),
        node_rows=np.empty(padded, np.int32),
        keys=np.empty(padded, np.int32),
        weights=np.empty(padded, precision),
        values=np.empty(padded, precision),
        counts=np.empty(padded * counted, np.int16),
        short_keys=np.empty(padded * counted, np.int16),
        run_end=np.empty(n_classes, np.int64),
        run_weight=np.empty(n_classes),
        class_sums=np.empty(n_classes * 2 * WIDTH, precision),
        scores=np.empty(n_classes),
        columns=np.empty(len(own_keys), np.int32),
        frontier=np.empty(rows, np.int32),
        key_slot=np.where(own_keys, own_keys.cumsum() - 1, -1).astype(np.int32),
        tree_keys=np.empty((own_keys.sum(), padded), np.uint16),
        cross_fitted=np.empty(own_keys.sum(), np.bool_),
        class_scores=np.empty((own_keys.sum(), n_classes)),
        grids=grids(),
        random=np.empty(1, np.uint64),
        stop=stop,
    )


@cache
def grids() -> NDArray[np.float32]:
    """`Work.grids`: where a forest's cuts lie in a node's range.

    A cut that misses the best one by d, in the log-odds of the share of the rows on its left, keeps
    exp(-d) of its gain. So a grid that is even in log-odds finds a small group at either end as
    surely as a step in the middle. The first lane stays at 0, for columns of mostly zeros.
    """
    places = np.zeros((32, SHIFTS, WIDTH), np.float32)
    even = (np.arange(WIDTH - 2) + (np.arange(SHIFTS)[:, None] + 0.5) / SHIFTS) / (WIDTH - 2)
    places[0, :, 1:-1] = even
    for power in range(1, len(places)):
        # The odds count a row more on each side, so that no cuts are spent within the last row.
        row = 1 / (1.5 * 2**power)
        log_odds = np.linspace(-1, 1, 257) * np.log1p(1 / row)
        share = (1 + 2 * row) / (1 + np.exp(-log_odds)) - row
        scale = log_odds + _MIDDLE * share
        places[power, :, 1:-1] = np.interp(even, (scale - scale[0]) / np.ptp(scale), share)
    return places.ravel()
