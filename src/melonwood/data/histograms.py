"""How each column's values are spread, with nothing that ties them back into rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from melonwood._errors import InputError
from melonwood._threads import slices, thread_map

_MOST_ROWS = 2**16 - 1
_CELLS_AT_ONCE = 1 << 16  # They stay in the processor's cache.
_MOST_EXACT_RUNS = 4096  # Past this, their digits would be much of a model's file.

# The ranks that are kept crowd toward the ends, where a long tail lies. One is the median.
_RANKS = np.sin(np.linspace(0, np.pi / 2, 21)) ** 2

# Some columns; where each run starts, if those are sorted and laid end to end; and the cell there
_Runs = tuple[NDArray[np.integer], NDArray[np.integer], Callable[[Any], NDArray[Any]]]


@dataclass(frozen=True, eq=False)
class Histograms:
    """Runs of equal cells in some encoded rows, by column and then by value, with NaN last.

    A column that has no run holds only zeros, as most of a sparse table's do.
    """

    rows: int
    columns: NDArray[np.int32]
    values: NDArray[np.float64]
    below: NDArray[np.uint16]  # How many of the column's cells are smaller
    counts: NDArray[np.uint16]

    def __post_init__(self) -> None:
        shapes = {part.shape for part in (self.columns, self.values, self.below, self.counts)}
        if shapes != {(self.values.size,)} or not 0 < self.rows <= _MOST_ROWS:
            raise InputError("the histograms are of the wrong shape")

    @classmethod
    def of(cls, matrix: Any, whole: NDArray[np.intp] | None = None, threads: int = 1) -> Self:
        """All runs; or, of columns other than those to keep `whole`, only some quantiles'."""
        rows, width = matrix.shape
        is_whole = np.full(width, whole is None)
        is_whole[[] if whole is None else whole] = True
        if issparse(matrix):
            parts = [_kept(*_sparse_runs(matrix), rows, is_whole)]
        else:
            blocks = slices(width, max(1, _CELLS_AT_ONCE // rows))
            parts = thread_map(partial(_of_dense, matrix, is_whole), blocks, threads)
        return cls(
            rows, *(map(np.concatenate, zip(*parts, strict=True)) if parts[1:] else parts[0])
        )

    def rounded(self) -> Self:
        """The same runs, if they are many with fewer digits, so that they pack smaller.

        A value moves by at most 1/64 of the step to its nearer neighbour, which is far less than
        its sampling error. Ends, ties and whole numbers stay as they are.
        """
        if len(self.values) <= _MOST_EXACT_RUNS:
            return self
        values, inner = self.values.copy(), self.values[1:-1]
        with np.errstate(all="ignore"):
            steps = np.diff(values)
            room = np.minimum(steps[:-1], steps[1:])
            unit = np.ldexp(1 / 64, np.frexp(room)[1])
            near = np.rint(inner / unit) * unit
            is_free = np.isfinite(room + near) & (self.counts[1:-1] == 1) & (inner != inner.round())
        np.copyto(values[1:-1], near, where=is_free & (self.columns[:-2] == self.columns[2:]))
        return replace(self, values=values)

    def filled(self, width: int) -> Self:
        """With a run for each column of zeros."""
        absent = np.flatnonzero(np.bincount(self.columns, minlength=width) == 0)
        if not len(absent):
            return self
        places = self.columns.searchsorted(absent)
        parts = (self.columns, absent), (self.values, 0), (self.below, 0), (self.counts, self.rows)
        fields: list[Any] = [np.insert(part, places, new) for part, new in parts]
        return type(self)(self.rows, *fields)

    def missing(self, width: int) -> NDArray[np.float64]:
        """How many cells each column lacks."""
        runs = np.isnan(self.values)
        return np.bincount(self.columns[runs], self.counts[runs], width).astype(np.float64)

    def run(self, column: int) -> slice:
        """The runs of one column."""
        return slice(*self.columns.searchsorted(np.array([column, column + 1], np.int32)))

    def smaller(self, columns: NDArray[Any], values: NDArray[Any], side: Any) -> NDArray[np.intp]:
        """How many cells of each column lie under each value or, on the "right" side, not above.

        It is exact only where all runs were kept.
        """
        at = self._keys.searchsorted(_keys(columns, values), side) - 1
        through = self.below[at].astype(np.intp) + self.counts[at]
        return np.where((at >= 0) & (self.columns[at] == columns), through, 0)

    def quantiles(self, width: int, share: float) -> NDArray[np.float64]:
        """For each column of a `filled` table, the least value that so many of its cells reach."""
        known = self.rows - self.missing(width)
        reached = self.columns * np.int64(self.rows) + self.below + self.counts
        wanted = np.arange(width) * self.rows + np.floor(share * np.maximum(known - 1, 0))
        return self.values[reached.searchsorted(wanted, "right")]

    @cached_property
    def _keys(self) -> NDArray[np.complex128]:
        is_missing = np.isnan(self.values)
        return _keys(self.columns + is_missing / 2, np.where(is_missing, 0, self.values))


def _keys(columns: NDArray[Any], values: NDArray[Any]) -> NDArray[np.complex128]:
    """Complex numbers sort by one part and then by the other, so one search serves all columns."""
    keys = columns.astype(np.complex128)
    keys.imag = values
    return keys


def _of_dense(
    matrix: NDArray[Any], is_whole: NDArray[np.bool_], block: slice
) -> tuple[NDArray[Any], ...]:
    """The fields of `Histograms` for some columns."""
    rows, columns = len(matrix), np.arange(block.start, block.stop, dtype=np.int32)
    cells = np.array(matrix[:, block].T, order="C")
    cells.sort(axis=1)
    flat, is_new = cells.ravel(), np.empty(cells.size, bool)
    np.not_equal(flat[1:], flat[:-1], out=is_new[1:])
    if lacks_some := np.isnan(cells[:, -1]).any():
        is_new[1:] &= flat[:-1] == flat[:-1]
    is_new[::rows] = True
    if lacks_some or rows <= len(_RANKS) or is_whole[block].any() or not is_new.all():
        starts = is_new.nonzero()[0]
        return _kept(columns, starts, lambda runs: flat[starts[runs]], rows, is_whole)
    # Each cell is a run, so all the columns keep the same ranks.
    ranks = np.array(sorted(set(_ranks(rows).tolist())), np.uint16)
    values = cells.take(ranks, axis=1).astype(np.float64).ravel()
    below = ranks[None].repeat(len(columns), axis=0).ravel()
    return columns.repeat(len(ranks)), values, below, np.ones_like(below)


def _ranks(known: Any) -> NDArray[np.intp]:
    """Those that are kept of so many cells."""
    return np.asarray((known - 1) * _RANKS + 1e-6).astype(np.intp)


def _sparse_runs(matrix: Any) -> _Runs:
    columns, places, stored = np.unique(matrix.indices, return_inverse=True, return_counts=True)
    # One more cell stands for all of a column's zeros.
    places = np.append(places, np.arange(len(columns)))
    values = np.append(matrix.data, np.zeros(len(columns), matrix.dtype))
    counts = np.append(np.ones(matrix.nnz, np.intp), matrix.shape[0] - stored)
    order = values.argsort()
    order = order[places[order].astype(np.min_scalar_type(len(columns))).argsort(kind="stable")]
    order = order[counts[order] > 0]
    places, values, counts = places[order], values[order], counts[order]
    is_new = np.diff(places, prepend=-1) > 0
    is_new[1:] |= (values[1:] != values[:-1]) & ~np.isnan(values[:-1])
    return columns, (counts.cumsum() - counts)[is_new], values[is_new].take


def _kept(
    columns: NDArray[Any],
    starts: NDArray[Any],
    values: Callable[[Any], NDArray[Any]],
    rows: int,
    is_whole: NDArray[np.bool_],
) -> tuple[NDArray[Any], ...]:
    """The fields of `Histograms`, with a column's runs thinned unless they are few."""
    origins = np.arange(len(columns) + 1) * rows
    firsts = starts.searchsorted(origins)
    lasts, lengths = firsts[1:] - 1, firsts[1:] - firsts[:-1]
    is_thinned = (lengths > len(_RANKS)) & ~is_whole[columns]
    is_kept = (~is_thinned).repeat(lengths)
    is_kept[lasts] = True
    lasts, origins = lasts[is_thinned], origins[:-1][is_thinned]
    known = np.where(np.isnan(values(lasts)), starts[lasts] - origins, rows)
    is_kept[starts.searchsorted(origins[:, None] + _ranks(known[:, None]), "right") - 1] = True
    kept = is_kept.nonzero()[0]
    ends = starts.take(kept + 1, mode="clip")
    ends[-1:] = len(columns) * rows
    places, below = np.divmod(starts[kept], rows)
    counts = (ends - starts[kept]).astype(np.uint16)
    found = columns[places].astype(np.int32), values(kept).astype(np.float64)
    return *found, below.astype(np.uint16), counts
