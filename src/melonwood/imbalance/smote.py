"""SMOTE: new rows between neighbours of one class."""

import warnings
from dataclasses import KW_ONLY
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._kernels.smote.blend import Numbers, blend
from melonwood._model.parameters import Count, parameters
from melonwood._threads import slices, thread_count
from melonwood.data.schema import Matrix
from melonwood.data.sparse import SparseMatrix
from melonwood.data.tables import Table, is_sparse, take_rows
from melonwood.imbalance.neighbours import neighbours
from melonwood.imbalance.samplers import Changes, Positions, Sampler, take
from melonwood.imbalance.sparse_rows import SparseBlend, sparse_neighbours

_CELLS_AT_ONCE = 1 << 15
_DAY = 86_400.0


@parameters
class SMOTE(Sampler):
    """Makes new rows of the rare classes, each between a row and one of its nearest neighbours.

    Numbers and dates lie on the line between the two, and whole numbers and days stay whole.
    Categories, booleans and missing values come from the nearer one. Columns need no scaling.

    Parameters
    ----------
    sampling_strategy : str, float, dict or callable, default="auto"
        "auto" or "all" brings every class up to the size of the largest; "minority",
        "not minority" and "not majority" bring only those up. A float is the wanted size of the
        smallest class over that of the largest. A dict gives the number of rows for some classes,
        and a callable makes such a dict from `y`.
    k_neighbors : int, default=5
        How many of a row's nearest rows in its class it may be paired with.
    categorical_features : list of names or positions, or a mask, default=None
        Columns of numbers that are codes. Text and categorical columns need no mention.
    n_jobs : int, default=None
        Threads. None uses the cores that the process is allowed.
    random_state : int, RandomState or None, default=None
        The seed.

    Attributes
    ----------
    sample_indices_ : ndarray of shape (n_resulting_rows,)
        The position in `X` of each resulting row or, for a new row, of its nearer parent.

    References
    ----------
    .. [1] N. V. Chawla, K. W. Bowyer, L. O. Hall and W. P. Kegelmeyer, "SMOTE: Synthetic Minority
       Over-sampling Technique", Journal of Artificial Intelligence Research 16, 2002.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[0], [1], [2], [3], [7.5], [9.5]], ["a", "a", "a", "a", "b", "b"]
    >>> X, y = mw.SMOTE(k_neighbors=1, random_state=0).fit_resample(X, y)
    >>> y[6:].tolist(), bool(((7.5 < X[6:]) & (X[6:] < 9.5)).all())
    (['b', 'b'], True)
    """

    _: KW_ONLY
    k_neighbors: Count = 5
    categorical_features: Any = None
    n_jobs: int | None = None

    def _resample(
        self, X: Any, table: Table, changes: Changes, random: np.random.Generator
    ) -> tuple[Positions, Any]:
        if not changes:
            return np.arange(len(table)), take(X, np.arange(len(table)))
        sources, done = np.arange(len(table) + sum(n - len(rows) for _, rows, n in changes)), 0
        if sparse := SparseBlend(X, table) if is_sparse(table) else None:
            moving, grain = np.empty(0, np.int64), np.empty(0)
        else:
            moving, grain = self._moving_columns(table)
        blended = np.empty((len(sources) - len(table), len(moving)))
        for label, rows, size in changes:
            matrix, count = self.schema_.encode(take_rows(table, rows)), size - len(rows)
            near, far = self._pairs(label, matrix, count, random)
            step, chance = random.uniform(0, 0.5, count), random.random(count)
            if sparse:
                sparse.add(rows[near], rows[far], step, chance)
            else:
                cells = matrix.take(moving, axis=1).astype(np.float64, order="C", copy=False)
                blend(cells, near, far, step, chance, grain, blended[done : done + count])
            sources[len(table) + done :][:count] = rows[near]
            done += count
        if sparse:
            return sources, sparse.assemble(sources)
        return sources, self._assemble(X, table, sources, moving, blended)

    def _pairs(
        self, label: Any, matrix: Matrix, count: int, random: np.random.Generator
    ) -> tuple[Positions, Positions]:
        """The nearer and the farther parent of each new row of one class."""
        others = min(self.k_neighbors, len(matrix) - 1)
        if others == 0:
            raise InputError(
                f"Class {label!r} has 1 sample, and SMOTE needs two to make a row between them. "
                "Use RandomOverSampler, or merge the class with another."
            )
        if others < self.k_neighbors:
            warnings.warn(
                f"Class {label!r} has only {len(matrix)} rows, so SMOTE uses {others} "
                f"neighbour{'s' * (others > 1)} instead of {self.k_neighbors}.",
                stacklevel=4,
            )
        threads = thread_count(self.n_jobs)
        if isinstance(matrix, SparseMatrix):
            nearest = sparse_neighbours(matrix, others, threads)
        else:
            is_category = [c.kind in ("category", "boolean") for c in self.schema_.columns]
            nearest = neighbours(matrix, np.array(is_category), others, threads)
        first = random.integers(len(matrix), size=count)
        second = nearest[first, random.integers(others, size=count)]
        swap = random.random(count) < 0.5
        return np.where(swap, second, first), np.where(swap, first, second)

    def _moving_columns(self, table: Table) -> tuple[Positions, Numbers]:
        """The columns in which new rows get values of their own, and the grain of each."""
        columns = self.schema_.columns
        moving = [place for place, c in enumerate(columns) if c.kind in ("number", "date")]
        if isinstance(table, np.ndarray):
            if table.dtype.kind in "iu":
                moving = np.array(moving, np.int64)[_fits_a_float(table)[moving]].tolist()
            is_whole = _whole_columns(table)[moving]
            return np.array(moving, np.int64), is_whole.astype(np.float64)
        grains, series = {}, [cells for _, cells in table.items()]
        for place in moving:
            cells = series[place]
            if _can_move(cells):
                values = columns[place].encode(cells)[:, None]
                choices = [_DAY, 1.0] if cells.dtype.kind in "mM" else [1.0]
                grains[place] = next((g for g in choices if _whole_columns(values / g)[0]), 0.0)
        return np.fromiter(grains, np.int64), np.fromiter(grains.values(), np.float64)

    def _assemble(
        self, X: Any, table: Table, sources: Positions, moving: Positions, blended: Numbers
    ) -> Any:
        """The original rows and then the new ones, as the kind of table that `X` is."""
        if isinstance(table, np.ndarray):
            if len(moving) == table.shape[1]:
                return np.concatenate([table, blended], dtype=table.dtype, casting="unsafe")
            resampled = table[sources]
            resampled[len(table) :, moving] = blended
            return resampled
        copied = take(table, sources[len(table) :]).reset_index(drop=True)
        series = dict(enumerate(cells for _, cells in copied.items()))
        for place, values in zip(moving.tolist(), blended.T, strict=True):
            series[place] = self._moved(place, series[place], values)
        new = pd.DataFrame(series).set_axis(table.columns, axis=1)
        new.attrs = table.attrs  # How the file was written, which a model keeps.
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame) and X is not table:
            old = frame.to_arrow()
            for field in old.schema:  # Polars 1 gives Arrow an Enum without its order.
                if pa.types.is_dictionary(field.type) and not field.type.ordered:
                    new[field.name] = new[field.name].cat.as_unordered()
            both = pa.concat_tables([old, pa.Table.from_pandas(new, old.schema, False)])
            return nw.from_arrow(both, backend=frame.implementation).to_native()
        resampled = pd.concat([table, new], ignore_index=True)
        return resampled if X is table else resampled.to_numpy()

    def _moved(self, place: int, cells: pd.Series, values: Numbers) -> pd.Series:
        """The cells that `values` stand for, in the dtype of the `cells` that they replace."""
        if cells.dtype.kind not in "mM":
            return pd.Series(values).astype(cells.dtype)
        seconds = values - self.schema_.columns[place].encode(cells)
        return (cells + pd.to_timedelta(np.round(seconds * 1e6), "us")).astype(cells.dtype)


def _can_move(cells: pd.Series) -> bool:
    """Whether the column can take a computed value. Exact decimals and long integers cannot."""
    kind = pd.api.types.infer_dtype(cells)
    if kind == "integer":
        return cells.count() == 0 or bool(_fits_a_float(cells.dropna()))
    return cells.dtype.kind in "fmM" or kind in ("floating", "mixed-integer-float")


def _fits_a_float(integers: Any) -> Any:
    """For each column, whether float64 holds every whole number in its range."""
    return (integers.min(axis=0) >= -(2**53)) & (integers.max(axis=0) <= 2**53)


def _whole_columns(values: NDArray[Any]) -> NDArray[np.bool_]:
    is_whole = np.ones(values.shape[1], bool)
    if values.dtype.kind == "f":
        # In parts that stay in the cache. The first settles most columns that are not whole.
        for rows in slices(len(values), max(32, _CELLS_AT_ONCE // values.shape[1])):
            is_whole &= ~(np.floor(values[rows]) < values[rows]).any(axis=0)
            if not is_whole.any():
                break
    return is_whole
