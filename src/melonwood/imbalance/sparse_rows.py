"""SMOTE's two steps on sparse rows: finding neighbours, and making rows between them."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from melonwood._model.links import Numbers
from melonwood._threads import slices, thread_map
from melonwood.data.sparse import SparseMatrix, sparse_matrix
from melonwood.imbalance.neighbours import coordinates
from melonwood.imbalance.samplers import Positions

_DISTANCES_AT_ONCE = 1 << 20
_OFTEN_STORED = 1 / 4  # Such a column is multiplied sooner dense, and must be centred.


def sparse_neighbours(matrix: SparseMatrix, count: int, threads: int) -> Positions:
    """`neighbours`, from products of blocks of rows with all the rows."""
    rows, by_column = len(matrix), matrix.tocsc()
    stored = np.diff(by_column.indptr)
    is_often = stored > _OFTEN_STORED * rows
    often = by_column[:, is_often].toarray()
    often = coordinates(often, np.zeros(often.shape[1], bool))[0].astype(np.float64)
    seldom = _coordinates(by_column[:, (stored > 0) & ~is_often])
    lengths, transposed = (often**2).sum(axis=1) + (seldom**2).sum(axis=1), seldom.T.tocsr()

    def search(some: slice) -> Positions:
        products = (seldom[some] @ transposed).toarray() + often[some] @ often.T
        distances = lengths - 2 * products  # Less the row's own length, which orders nothing
        np.fill_diagonal(distances[:, some], np.inf)
        nearest = np.sort(distances.argpartition(count - 1)[:, :count])
        order = np.take_along_axis(distances, nearest, 1).argsort(kind="stable")
        return np.take_along_axis(nearest, order, 1)

    blocks = slices(rows, max(1, _DISTANCES_AT_ONCE // rows))
    return np.concatenate(thread_map(search, blocks, threads))


def _coordinates(cells: Any) -> Any:
    """`coordinates`, for columns that all have zeros. Those stay 0, since a shift moves nothing."""
    (rows, width), values = cells.shape, cells.data.astype(np.float64)
    column = np.arange(width).repeat(np.diff(cells.indptr))
    finite, missing = np.where(np.isfinite(values), values, 0), np.isnan(values)
    low = np.minimum.reduceat(finite, cells.indptr[:-1]).clip(max=0)[column]
    high = np.maximum.reduceat(finite, cells.indptr[:-1]).clip(min=0)[column]
    known = rows - np.bincount(column, ~np.isfinite(values), width)
    means = np.bincount(column, finite / known[column], width)
    values = np.where(missing, means[column], values.clip(low, high))
    values /= np.where(high > low, np.maximum(high, -low), 1)  # Lest squares overflow or vanish
    variance = np.bincount(column, values**2, width) / rows
    variance -= (np.bincount(column, values, width) / rows) ** 2
    values /= np.sqrt(np.where(variance > 0, variance, 1))[column]
    parts = [
        sparse.csc_array((data, cells.indices, cells.indptr), cells.shape)
        for data in (values, 1.0 * missing)
    ]
    points = sparse.hstack(parts, format="csr")
    points.eliminate_zeros()
    return points


class SparseBlend:
    """Gathers new rows as sparse moves away from their nearer parents."""

    def __init__(self, X: Any, table: Any) -> None:
        self._X, self._matrix = X, sparse.csr_array(sparse_matrix(table))
        cells, width = self._matrix.data, table.shape[1]
        self._is_whole = np.bincount(self._matrix.indices, np.floor(cells) < cells, width) == 0
        dtypes = X.dtypes if isinstance(X, pd.DataFrame) else [X.dtype]
        self._is_fixed = np.broadcast_to([dtype.kind == "b" for dtype in dtypes], width)
        self._moves = [sparse.csr_array(table.shape)]

    def add(self, near: Positions, far: Positions, step: Numbers, chance: Numbers) -> None:
        """As the kernel `blend` does."""
        moves = self._matrix[far].astype(np.float64) - self._matrix[near]
        row = np.arange(len(near)).repeat(np.diff(moves.indptr))
        move = moves.data * step[row]
        move = np.where(self._is_whole[moves.indices], np.floor(move + chance[row]), move)
        moves.data = np.where(np.isfinite(move) & ~self._is_fixed[moves.indices], move, 0)
        moves.eliminate_zeros()
        self._moves.append(moves)

    def assemble(self, sources: NDArray[np.int64]) -> Any:
        """The original rows and then the new ones, as the kind of table that `X` is."""
        X, moves = self._X, sparse.vstack(self._moves, format="csr")
        if not isinstance(X, pd.DataFrame):
            # By way of int64, a move down wraps round rightly in an unsigned type.
            moves = moves.astype(np.int64) if X.dtype.kind == "u" else moves
            return X.tocsr()[sources] + moves.astype(X.dtype)
        blended = (self._matrix[sources] + moves)[len(X) :].T.tocsr()
        new = {
            at: pd.Series(blended[[at]].toarray()[0]).astype(dtype)
            for at, dtype in enumerate(X.dtypes)
        }
        return pd.concat([X, pd.DataFrame(new).set_axis(X.columns, axis=1)], ignore_index=True)
