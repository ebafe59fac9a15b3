"""Cells too rare for an isolation tree's small sample to have held their like.

A tree cannot cut off what it never saw. The rarest category would pass for a common one, and an
income of a billion for the highest in the sample. So each cell has a factor for its row's path,
from 1 down to 1/2, and the row's least factor applies.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._kernels.isolation.score import lower_to_rarity, widen_ranges
from melonwood._model.links import Numbers
from melonwood._threads import slices, thread_map
from melonwood.data.schema import Matrix
from melonwood.data.sparse import SparseMatrix
from melonwood.ensemble.trees.packed import starts_of

_PARTS = 7  # Odd, so that there is a median.
_MARGIN = 0.25  # For normal numbers, rarity then starts near five standard deviations.
_ROUNDING = float(np.finfo(np.float32).eps)
_CELLS_AT_ONCE = 1 << 20
_MOST_RARE_ROWS, _ROWS_FOR_A_SHARE = 0.1, 1024


@dataclass(frozen=True, eq=False)
class Rarity:
    """The usual range of each column of numbers, and a factor for each category."""

    low: Numbers  # A column of categories has an empty range, so that every cell is looked up.
    high: Numbers
    starts: NDArray[np.int64]  # Where each column's factors begin, and where the last ones end.
    level_factors: Numbers
    margin: float = 1.0  # How far outside its range a number starts to be rare, in widths of it

    @classmethod
    def learn(
        cls, matrix: Matrix, level_counts: NDArray[np.int64], sampled: int, seed: int, threads: int
    ) -> Self:
        """For trees that each see `sampled` of the rows."""
        low, high = _usual_range(matrix, level_counts == 0, sampled, seed, threads)
        starts = _starts(level_counts)
        factors = np.empty(starts[-1])
        for column in np.flatnonzero(level_counts):
            own, cells = factors[starts[column] : starts[column + 1]], matrix[:, column]
            counts = np.bincount(cells[~np.isnan(cells)].astype(np.intp), minlength=len(own))
            own[:] = _level_factors(counts, 1 - sampled / len(matrix))
            low[column], high[column] = np.inf, -np.inf
        return cls(low, high, starts, factors, _MARGIN)

    def check(self, level_counts: NDArray[np.int64]) -> None:
        """Refuse a loaded rarity that is not for columns with these numbers of categories."""
        starts, factors = _starts(level_counts), self.level_factors
        if not (
            self.low.shape == self.high.shape == level_counts.shape
            and np.array_equal(self.starts, starts)
            and 0 < self.margin <= 1
            and factors.shape == (starts[-1],)
            and ((factors >= 0.5) & (factors <= 1)).all()
        ):
            raise InputError("the rarity of cells does not fit the columns")

    def of_cells(self, matrix: Matrix, rows: slice) -> Numbers:
        return self._factors(matrix, rows, matrix.shape[1])

    def of_rows(self, matrix: Matrix, rows: slice) -> Numbers:
        if isinstance(matrix, SparseMatrix):
            return self._of_sparse_rows(matrix[rows])
        return self._factors(matrix, rows, 1)[:, 0]

    def _of_sparse_rows(self, matrix: SparseMatrix) -> Numbers:
        """The stored cells are judged as one long row. A 0 is rare only where few cells are 0."""
        full = np.flatnonzero((self.low > 0) | (self.high < 0))
        least = self._of_columns(full, matrix[:, full].toarray()).min(axis=1, initial=1)
        stored = self._of_columns(matrix.indices, matrix.data[None])[0]
        np.minimum.at(least, np.arange(len(matrix)).repeat(np.diff(matrix.indptr)), stored)
        return least

    def _of_columns(self, columns: NDArray[np.integer], cells: Matrix) -> Numbers:
        starts, cells = np.zeros(len(columns) + 1, np.int64), cells.view()
        cells.setflags(write=False)
        own = replace(self, low=self.low[columns], high=self.high[columns], starts=starts)
        return own.of_cells(cells, slice(0, len(cells)))

    def _factors(self, matrix: Matrix, rows: slice, width: int) -> Numbers:
        factors = np.ones((rows.stop - rows.start, width))
        known = self.low, self.high, self.starts, self.level_factors, float(self.margin)
        lower_to_rarity(matrix, rows.start, *known, factors)
        return factors


def _starts(level_counts: NDArray[np.int64]) -> NDArray[np.int64]:
    # One more than the levels, for a category that training did not have.
    return starts_of(level_counts + (level_counts > 0))


def _usual_range(
    matrix: Matrix, is_number: NDArray[np.bool_], sampled: int, seed: int, threads: int
) -> list[Numbers]:
    """Each column's range without its few lone extremes: the median ends of some random parts.

    Where far values are many, as in a heavy tail, they widen the range and so are not rare.
    """
    parts = min(_PARTS, len(matrix) // (2 * sampled) * 2 + 1)
    part_of_row = np.random.default_rng(seed).integers(parts, size=len(matrix), dtype=np.uint8)

    def ends_among(rows: slice) -> list[Numbers]:
        ends = [np.full((parts, matrix.shape[1]), end) for end in (np.inf, -np.inf)]
        widen_ranges(matrix, rows.start, part_of_row[rows], *ends)
        return ends

    if isinstance(matrix, SparseMatrix):
        found = [_sparse_ends(matrix, part_of_row, parts)]
    else:
        pieces = slices(len(matrix), max(1000, _CELLS_AT_ONCE // matrix.shape[1]))
        found = thread_map(ends_among, pieces, threads)
    lows, highs = zip(*found, strict=True)
    least, most = (np.sort(e, axis=0) for e in (np.minimum.reduce(lows), np.maximum.reduce(highs)))
    low, high = least[parts // 2], most[parts // 2]
    seldom = is_number & (low == 0) & (high == 0)
    if seldom.any() and _share_of_rows_in(matrix, np.flatnonzero(seldom)) > _MOST_RARE_ROWS:
        # Each word or one-hot column is rare, but to have some such cell is not.
        low, high = np.where(seldom, least[0], low), np.where(seldom, most[-1], high)
    is_empty = low > high
    # The range may be one point, and rounding to or from float32 must not take a cell out of it.
    with np.errstate(over="ignore"):
        low, high = low * (1 - np.sign(low) * _ROUNDING), high * (1 + np.sign(high) * _ROUNDING)
    return [np.where(is_empty, -np.inf, low), np.where(is_empty, np.inf, high)]


def _share_of_rows_in(matrix: Matrix, columns: NDArray[np.intp]) -> float:
    """About what share of the rows have a number other than 0 in one of the columns."""
    cells: Any = matrix[:: -(-len(matrix) // _ROWS_FOR_A_SHARE)][:, columns]
    return float(np.mean((abs(cells) > 0).sum(axis=1) > 0))


def _sparse_ends(matrix: SparseMatrix, part_of_row: NDArray[np.uint8], parts: int) -> list[Numbers]:
    """Parts by columns: the least cell, and the greatest."""
    ends = [np.empty((parts, matrix.shape[1])) for _ in range(2)]
    for part, (low, high) in enumerate(zip(*ends, strict=True)):
        rows = matrix[part_of_row == part]
        has_zero = np.bincount(rows.indices, minlength=len(low)) < len(rows)
        low[:], high[:] = np.where(has_zero, 0, np.inf), np.where(has_zero, 0, -np.inf)
        np.fmin.at(low, rows.indices, rows.data.astype(np.float64, copy=False))
        np.fmax.at(high, rows.indices, rows.data.astype(np.float64, copy=False))
    return ends


def _level_factors(counts: NDArray[np.intp], left_out: float) -> Numbers:
    """By how much more often a sample lacks each category than that of an ordinary row."""
    # Among identifiers, every row's category is lacking from the other rows.
    usual = counts @ left_out ** np.maximum(counts - 1, 0) / max(1, counts.sum())
    return 1 - np.maximum(left_out**counts - usual, 0) / 2
