"""Sparse tables: their one form, and dense views of a few rows and columns for the walkers."""

from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array, issparse

from melonwood import limits
from melonwood._errors import InputError, InputTypeError
from melonwood._threads import slices, thread_map

Outcome = TypeVar("Outcome")
Positions = NDArray[np.integer]

_BLOCK_CELLS = 1 << 20
_LEAST_BLOCK_ROWS = 16
_BLOCKS_PER_TASK = 16


class SparseMatrix(csr_array):
    """Encoded sparse rows. A cell that is not stored is 0, and a missing value is a stored NaN.

    As `sparse_matrix` gives it, it holds float32 or float64, with int32 indices that rise within
    each row, and no stored zero. It may share memory with the user's matrix, so never write to it.
    Its `len` is its number of rows, as an array's is; its `size` counts the stored cells.
    """

    def __len__(self) -> int:
        return int(self.shape[0])

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise InputTypeError("This needs a dense table. Pass X.toarray(), if it fits in memory.")


def sparse_matrix(X: Any) -> SparseMatrix:
    """A SciPy matrix of any format, or a frame that `is_sparse_frame`, which stays unchanged."""
    given = _columns_of(X).tocsr() if isinstance(X, pd.DataFrame) else X.tocsr()
    limits.require_within(given.nnz, limits.MAX_STORED_CELLS, "stored cells", "Take a sample.")
    limits.require_within(given.shape[1], limits.MAX_SPARSE_COLUMNS, "columns", "Choose fewer.")
    try:  # On an object of our own, since SciPy notes what it finds. Kernels trust the indices.
        matrix = SparseMatrix((given.data, given.indices, given.indptr), given.shape)
        matrix.check_format()
    except ValueError as error:
        raise InputError(f"The sparse matrix is damaged: {error}.") from None
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    values = matrix.data
    is_small = values.dtype.kind in "iu" and (not len(values) or fits_float32(values))
    narrow = is_small or np.can_cast(values.dtype, np.float32)
    matrix.data = np.require(values, np.float32 if narrow else np.float64, ["C", "A"])
    matrix.indices = np.require(matrix.indices, np.int32, ["C", "A"])
    matrix.indptr = np.require(matrix.indptr, np.int32, ["C", "A"])
    return matrix


def is_sparse_frame(frame: pd.DataFrame) -> bool:
    """Whether a frame holds only numbers and booleans, and most columns leave out their zeros."""
    dtypes = frame.dtypes.tolist()
    half = len(dtypes) // 2
    if list(map(type, dtypes)).count(pd.SparseDtype) <= half:
        return False
    if all(dtype.kind in "biuf" for dtype in dtypes) and sum(map(_omits_zeros, dtypes)) > half:
        return True
    limits.require_within(
        frame.size,
        limits.MAX_DENSE_CELLS,
        "cells of a frame that must be made dense",
        "A frame stays sparse if it holds only numbers, and the fill value of its sparse columns "
        "is 0. If NaN stands for 0 there, pass X.fillna(0).",
    )
    return False


def fits_float32(numbers: NDArray[Any]) -> bool:
    """Whether no number would be rounded."""
    if numbers.dtype.kind != "f":
        return bool(int(numbers.min()) >= -(2**24) and int(numbers.max()) <= 2**24)
    with np.errstate(over="ignore"):
        return bool(((numbers.astype(np.float32) == numbers) | np.isnan(numbers)).all())


def dense(matrix: Any, remedy: str = "Pass fewer rows.") -> NDArray[Any]:
    """Encoded rows as an array, for the few rows or columns that something needs whole."""
    if not isinstance(matrix, SparseMatrix):
        return matrix
    cells = len(matrix) * matrix.shape[1]
    limits.require_within(cells, limits.MAX_DENSE_CELLS, "cells of a dense table", remedy)
    return matrix.toarray()


def with_values(matrix: SparseMatrix, columns: Any, values: NDArray[Any]) -> SparseMatrix:
    """A copy with one cell of each row replaced: that in its own one of `columns`."""
    rows = len(matrix)
    columns = np.broadcast_to(columns, rows).astype(np.int32)
    kept = np.where(matrix.indices == columns.repeat(np.diff(matrix.indptr)), 0, matrix.data)
    others = SparseMatrix((kept, matrix.indices, matrix.indptr), matrix.shape)
    return others + SparseMatrix(
        (values, columns, np.arange(rows + 1, dtype=np.int32)), matrix.shape
    )


def column_cells(matrix: Any, column: int) -> NDArray[Any]:
    """One column of encoded rows, sparse or not."""
    return matrix[:, [column]].toarray()[:, 0] if issparse(matrix) else matrix[:, column]


def renumbered(columns: NDArray[Any]) -> tuple[Positions, NDArray[Any]]:
    """The different columns that a model reads, at least one, and each entry's place among them.

    A negative entry, which marks a leaf, stays as it is.
    """
    used = np.unique(columns[columns >= 0]) if (columns >= 0).any() else np.zeros(1, np.int32)
    return used, np.where(columns < 0, columns, used.searchsorted(columns)).astype(columns.dtype)


def dense_blocks(
    matrix: SparseMatrix, columns: Positions, rows: slice = slice(None)
) -> Iterator[tuple[slice, NDArray[Any]]]:
    """Runs of the `rows`, each with a dense copy of its cells in the rising `columns`.

    One buffer serves them all, so a block is valid only until the next is asked for.
    """
    first, last, _ = rows.indices(len(matrix))
    step = _block_rows(columns)
    buffer = np.zeros((min(step, last - first), len(columns)), matrix.dtype)
    places = _places(columns, matrix.shape[1], int(matrix.indptr[last] - matrix.indptr[first]))
    for start in range(first, last, step):
        ends = matrix.indptr[start : min(start + step, last) + 1]
        place = places(matrix.indices[ends[0] : ends[-1]])
        kept = np.flatnonzero(place >= 0)
        row_start = np.arange(len(ends) - 1) * len(columns)
        filled = row_start.repeat(np.diff(ends))[kept] + place[kept]
        buffer.reshape(-1)[filled] = matrix.data[ends[0] : ends[-1]][kept]
        yield slice(start, start + len(ends) - 1), buffer[: len(ends) - 1]
        buffer.reshape(-1)[filled] = 0


def map_blocks(
    work: Callable[[slice, NDArray[Any]], Outcome],
    matrix: SparseMatrix,
    columns: Positions,
    threads: int = 1,
) -> list[Outcome]:
    """`work(rows, block)` for each of the `dense_blocks`, on threads, in order.

    This is how any walker takes sparse rows: the model's columns are `renumbered`, once.
    """

    def some(rows: slice) -> list[Outcome]:
        return [work(*block) for block in dense_blocks(matrix, columns, rows)]

    step = _block_rows(columns)
    threads = threads if len(matrix) > step else 1
    tasks = slices(len(matrix), _BLOCKS_PER_TASK * step, threads)
    return [outcome for outcomes in thread_map(some, tasks, threads) for outcome in outcomes]


def _block_rows(columns: Positions) -> int:
    return max(_LEAST_BLOCK_ROWS, _BLOCK_CELLS // len(columns))


def _places(columns: Positions, width: int, cells: int) -> Callable[[Positions], Positions]:
    """What finds each cell's place among `columns`, or -1: a table, unless the cells are few."""
    if 16 * cells < width:

        def search(indices: Positions) -> Positions:
            found = columns.searchsorted(indices.astype(columns.dtype)).clip(max=len(columns) - 1)
            return np.where(columns[found] == indices, found, -1)

        return search
    table = np.full(width, -1, np.int32)
    table[columns] = np.arange(len(columns))
    return table.take


def _omits_zeros(dtype: Any) -> bool:
    return isinstance(dtype, pd.SparseDtype) and pd.notna(dtype.fill_value) and not dtype.fill_value


def _columns_of(frame: pd.DataFrame) -> Any:
    rows, values = [], []
    for _, cells in frame.items():
        if _omits_zeros(cells.dtype):
            rows.append(cells.array.sp_index.to_int_index().indices)
            values.append(cells.array.sp_values)
        else:
            numbers = cells.to_numpy(np.float64, na_value=np.nan)
            rows.append(np.flatnonzero(numbers))
            values.append(numbers[rows[-1]])
    ends = np.cumsum([0, *map(len, rows)])
    return csc_array((np.concatenate(values), np.concatenate(rows), ends), frame.shape)
