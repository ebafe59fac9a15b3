"""A table of many rows, taken and encoded a few columns at a time."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._threads import thread_count, thread_map
from melonwood.data.columns import Coded, Column, ColumnCells
from melonwood.data.frames import arrays_of, labels_of
from melonwood.data.learning import coded_if_text
from melonwood.data.meaning import check_cells
from melonwood.data.sparse import fits_float32
from melonwood.data.tables import Table

# By position, each column that is not one of plain numbers: its cells, or their numbers.
Others: TypeAlias = dict[int, ColumnCells | NDArray[np.float64]]

# Up to this many cells, memory is no concern. Larger tables are copied in pieces of this size.
FEW_CELLS = 1 << 20
_ROWS_FOR_THREADS = 10_000


def encode_columns(
    columns: Sequence[Column],
    table: Table,
    others: Others,
    dtype: type[np.floating],
    watched: Sequence[int],
) -> NDArray[Any]:
    """Fill a matrix of `dtype`, and widen it if any value would be rounded."""
    plain = np.ones(table.shape[1], bool)
    plain[list(others)] = False
    checked = set(watched)
    encoded = (([i], _encoded(columns[i], others[i], i in checked)) for i in others)
    matrix: Any = np.empty(table.shape, dtype, "F")
    done: list[int] = []
    for positions, numbers in itertools.chain(slabs(table, plain), encoded):
        exact = matrix.dtype == np.float64 or columns[positions[0]].kind == "category"
        if not (exact or fits_float32(numbers)):
            narrow, matrix = matrix, np.empty(table.shape, np.float64, "F")
            for position in done:
                matrix[:, position] = narrow[:, position]
            del narrow
        first, last = positions[0], positions[-1] + 1
        matrix[:, slice(first, last) if last - first == len(positions) else positions] = numbers
        done += positions
    return matrix


def slabs(table: Table, chosen: NDArray[np.bool_]) -> Iterator[tuple[list[int], NDArray[Any]]]:
    """The chosen columns of numbers, a few at a time, with their positions."""
    positions = np.flatnonzero(chosen).tolist()
    if isinstance(table, np.ndarray) and chosen.all():
        yield positions, table
        return
    step = max(1, FEW_CELLS // len(table))
    arrays = table.T if isinstance(table, np.ndarray) else arrays_of(table)
    for start in range(0, len(positions), step):
        some = positions[start : start + step]
        yield some, np.array([arrays[position] for position in some]).T


def cells_of(table: Table, chosen: NDArray[np.bool_], n_jobs: int | None) -> dict[int, ColumnCells]:
    """The chosen columns, by position."""
    if not chosen.any():
        return {}
    frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table, copy=False)
    arrays, labels = arrays_of(frame), labels_of(frame)

    def column(position: int) -> ColumnCells:
        cells = arrays[position]
        if isinstance(cells, pd.arrays.ArrowStringArray):  # It is spared a Series.
            return Coded.of_text(cells)
        return coded_if_text(pd.Series(cells, None, cells.dtype, labels[position], copy=False))

    positions = np.flatnonzero(chosen).tolist()
    threads = thread_count(n_jobs) if len(table) > _ROWS_FOR_THREADS else 1
    return dict(zip(positions, thread_map(column, positions, threads), strict=True))


def _encoded(column: Column, cells: ColumnCells | NDArray[np.float64], check: bool) -> NDArray[Any]:
    if isinstance(cells, np.ndarray):
        return cells[:, None]
    numbers = column.encode(cells)
    if check:
        check_cells(column, cells, numbers)
    return numbers[:, None]
