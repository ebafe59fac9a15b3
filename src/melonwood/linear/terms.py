"""How each feature enters a linear model: as a number with a slope, and through indicators."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from melonwood._errors import InputError
from melonwood._model.links import Numbers
from melonwood.data.number_columns import NumberColumns
from melonwood.data.schema import Matrix, Schema
from melonwood.data.sorted_columns import ZEROS, SortedColumns
from melonwood.data.sparse import SparseMatrix
from melonwood.linear.solving import Design, Solution

# A few values that lie this many times as far out as all the others are codes or typing errors.
_WILD, _FEW_WILD = 10, 0.1
_FURTHEST = 100  # The same for a new value, where training showed none that was wild
LARGEST = 1e150  # Its square is finite.
# A table of words or one-hot levels has so many columns that are 0 in all but this share of rows.
_MANY_RARE, _RARE = 200, 0.1
_FEW_NONZERO = 0.25  # In a table with fewer of its cells so, 0 is the usual value.


class Departures(NamedTuple):
    """How `Terms` read sparse rows: as a row of zeros, and sparse differences from that."""

    zero_number: Numbers  # For each feature, what its slope multiplies
    zero_missing: Numbers  # 1 where 0 is a wild value
    numbers: Any
    missing: Any


@dataclass(frozen=True, eq=False)
class Terms:
    """For each feature: its scaling, and the values that are taken at face value.

    A value outside `low` to `high` counts as missing, and a missing one as the `mean`. A feature's
    indicators are one for each of its `levels`, one for any other value, and one for a missing one.
    An ordered category has both a slope and levels, since its steps need not be even. Any other
    value is first brought within `ends`, which only a model with monotonic constraints has.
    """

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    mean: NDArray[np.float64]
    scale: NDArray[np.float64]  # 0 for a feature without a slope
    levels: NDArray[np.int64]
    ends: NDArray[np.float64] | None = None  # The least of each feature, above the greatest

    def __post_init__(self) -> None:
        shapes = {part.shape for part in (self.low, self.high, self.mean, self.scale, self.levels)}
        shapes |= set() if self.ends is None else {self.ends.shape[1:] * (len(self.ends) == 2)}
        if shapes != {(self.levels.size,)}:
            raise InputError("The terms of a linear model must have a value for each feature.")

    @classmethod
    def learn(cls, schema: Schema, matrix: Matrix, weights: Numbers, scaling: str) -> Self:
        if isinstance(matrix, SparseMatrix):
            return cls._learn_sparse(matrix, weights, scaling)
        low, high, mean, scale = np.zeros((4, matrix.shape[1]))
        levels, nonzero = count_levels(schema), _nonzero(matrix)
        by_deviation, from_zero = _by_deviation(scaling, nonzero), _from_zero(nonzero)
        for at in range(matrix.shape[1]):
            values = matrix[:, at].astype(np.float64)
            low[at], high[at] = (
                (0, levels[at]) if levels[at] else _tame_range(values, from_zero[at])
            )
            known = (values >= low[at]) & (values <= high[at])
            is_part = at >= len(schema.columns)  # Of a date: it comes round, so it has no slope.
            if known.any() and not (schema.level_counts[at] or is_part):
                values, weight = values[known], weights[known]
                mean[at] = np.average(values, weights=weight)
                deviation = np.sqrt(np.average((values - mean[at]) ** 2, weights=weight))
                span = np.ptp(values)  # Unlike the deviation, it is exactly 0 for a constant.
                scale[at] = deviation if span and by_deviation[at] else span
        return cls(low, high, mean, scale, levels)

    @classmethod
    def _learn_sparse(cls, matrix: SparseMatrix, weights: Numbers, scaling: str) -> Self:
        """The same, for all the columns at once."""
        cells, width = SortedColumns.of(matrix), matrix.shape[1]
        low, high = np.full(width, -LARGEST), np.full(width, LARGEST)
        column, values = cells.spread(cells.columns), cells.values.astype(np.float64)
        nonzero = _nonzero(matrix)
        is_first = cells.rises()
        is_first[cells.starts[:-1]] = True
        is_first &= np.abs(values) < LARGEST
        varying, middle, reach = _tame_ranges(
            column[is_first], values[is_first], _from_zero(nonzero)
        )
        low[varying], high[varying] = middle - reach, middle + reach

        weight = np.append(weights, 0)[cells.rows]
        others = weights.sum() - np.bincount(column, weight, width)
        weight[cells.rows == ZEROS] = others[cells.columns[cells.zeros > 0]].clip(0)
        known = (values >= low[column]) & (values <= high[column])
        column, values, weight = column[known], values[known], weight[known]
        totals = np.bincount(column, weight, width).clip(1e-300)
        mean = np.bincount(column, weight * values, width) / totals
        span = np.bincount(column[1:], np.diff(values) * (column[1:] == column[:-1]), width)
        variance = np.bincount(column, weight * (values - mean[column]) ** 2, width) / totals
        scale = np.where((span > 0) & _by_deviation(scaling, nonzero), np.sqrt(variance), span)
        return cls(low, high, mean, scale, np.zeros(width, np.int64))

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """Where each feature's indicators start, and where the last feature's end."""
        return np.append(0, np.cumsum(self.levels + 2))

    def read(self, matrix: Matrix) -> tuple[Numbers, NDArray[np.int64]]:
        """For each cell: the number that the slope multiplies, and the indicator that it sets."""
        known = (matrix >= self.low) & (matrix <= self.high)
        places = np.where(known, np.where(self.levels, matrix, 0), self.levels + 1)
        return np.where(known, self._within_ends(matrix), self.mean), places.astype(
            np.int64
        ) + self.starts[:-1]

    def departures(self, matrix: SparseMatrix) -> Departures:
        """What `read` is to dense rows. No feature has levels."""
        zero_missing = ((self.low > 0) | (self.high < 0)).astype(np.float64)
        zero_number = np.where(zero_missing, self.mean, self._within_ends(0 * self.mean))
        at = matrix.indices
        known = (matrix.data >= self.low[at]) & (matrix.data <= self.high[at])
        numbers = (
            np.where(known, self._within_ends(matrix.data, at), self.mean[at]) - zero_number[at]
        )
        numbers, missing = (
            sparse.csr_array((cells, at, matrix.indptr), matrix.shape)
            for cells in (numbers, ~known - zero_missing[at])
        )
        return Departures(zero_number, zero_missing, numbers, missing)

    def _within_ends(self, cells: Any, features: Any = slice(None)) -> Any:
        return cells if self.ends is None else np.clip(cells, *self.ends[:, features])

    def design(self, matrix: Matrix) -> tuple[Design, NDArray[np.intp]]:
        """The scaled numbers beside the indicators that tell rows apart, and which those are."""
        make = self._sparse_design if isinstance(matrix, SparseMatrix) else self._dense_design
        design, used = make(matrix)
        return design._replace(has_rare_terms=_has_rare_columns(_nonzero(matrix))), used

    def _dense_design(self, matrix: Matrix) -> tuple[Design, NDArray[np.intp]]:
        numbers, places = self.read(matrix)
        sloped = self.scale > 0
        numbers = (numbers[:, sloped] - self.mean[sloped]) / self.scale[sloped]
        counts = np.bincount(places.ravel(), minlength=self.starts[-1])
        counts[self.starts[1:] - 2] = 0  # A number that is present has its slope.
        is_used = (counts > 0) & (counts < len(matrix))
        is_set, used = is_used[places], np.flatnonzero(is_used)
        columns = (is_used.cumsum() - 1)[places[is_set]]
        ends = np.append(0, is_set.sum(axis=1).cumsum())
        ones = sparse.csr_array((np.ones(len(columns)), columns, ends), (len(matrix), len(used)))
        if len(used) <= numbers.shape[1]:
            return Design(np.hstack([numbers, ones.toarray()])), used
        return Design(sparse.hstack([sparse.csr_array(numbers), ones], format="csr")), used

    def _sparse_design(self, matrix: Any) -> tuple[Design, NDArray[np.intp]]:
        read, rows, sloped = self.departures(matrix), len(matrix), np.flatnonzero(self.scale)
        counts = rows * read.zero_missing + read.missing.sum(axis=0)
        used = np.flatnonzero((counts > 0) & (counts < rows))
        numbers, missing = read.numbers[:, sloped], read.missing[:, used]
        numbers.data /= self.scale[sloped][numbers.indices]
        missing.eliminate_zeros()
        cells = sparse.hstack([numbers, missing], format="csr")
        centring = (read.zero_number - self.mean)[sloped] / self.scale[sloped]
        shift = np.append(centring, read.zero_missing[used])
        # A column that is seldom 0 may lie far from it, which would slow the solver down.
        is_full = np.bincount(cells.indices, minlength=len(shift)) > rows / 2
        cells += sparse.csr_array(np.ones((rows, 1))) @ sparse.csr_array([shift * is_full])
        return Design(cells, shift * ~is_full), self.starts[used + 1] - 1

    def in_own_units(
        self, solution: Solution, indicators: NDArray[np.intp]
    ) -> tuple[Numbers, Numbers, Numbers]:
        """The slopes, offsets and intercept for what `read` gives, from those for the `design`."""
        found, outputs = solution.coefficients, len(solution.intercept)
        sloped = np.flatnonzero(self.scale)
        slopes, offsets = np.zeros((outputs, len(self.scale))), np.zeros((self.starts[-1], outputs))
        slopes[:, sloped] = found[: len(sloped)].T / self.scale[sloped]
        offsets[indicators] = found[len(sloped) :]
        return slopes, offsets, solution.intercept - slopes @ self.mean


def count_levels(schema: Schema) -> NDArray[np.int64]:
    """Each feature's number of levels, ordered or not."""
    if isinstance(schema.columns, NumberColumns):
        return np.zeros(len(schema.columns), np.int64)
    return np.array([len(feature.levels) for feature in schema.features], np.int64)


def _nonzero(matrix: Matrix) -> Numbers:
    """Each column's fraction of cells that are not 0."""
    if isinstance(matrix, SparseMatrix):
        return np.bincount(matrix.indices, minlength=matrix.shape[1]) / len(matrix)
    return np.count_nonzero(matrix, axis=0) / len(matrix)


def _has_rare_columns(nonzero: Numbers) -> bool:
    return bool(np.count_nonzero((nonzero > 0) & (nonzero < _RARE)) >= _MANY_RARE)


def _by_deviation(scaling: str, nonzero: Numbers) -> NDArray[np.bool_]:
    """A rare word's deviation is tiny. Measured by it, the word would escape the penalty."""
    if scaling == "auto" and _has_rare_columns(nonzero):
        return nonzero >= 0.5
    return np.full(len(nonzero), scaling != "minmax")


def _from_zero(nonzero: Numbers) -> NDArray[np.bool_]:
    """The columns in which a value is wild for its distance from 0, and not from the others."""
    return (nonzero < 1) & (nonzero.mean() < _FEW_NONZERO)


def _tame_range(values: Numbers, from_zero: bool) -> tuple[float, float]:
    """The range outside which a value would decide the slope, or the prediction, by itself."""
    distinct = np.unique(values[np.abs(values) < LARGEST])
    if len(distinct) < 2:
        return -LARGEST, LARGEST
    middle = 0 if from_zero else distinct[(len(distinct) - 1) // 2]
    distances = np.sort(np.abs(distinct - middle))[1:]
    outer = distances[max(0, int((1 - _FEW_WILD) * len(distances)) - 1) :]
    before_wild = outer[:-1][outer[1:] > _WILD * outer[:-1]]
    reach = _WILD * before_wild[0] if len(before_wild) else _FURTHEST * outer[-1]
    return middle - reach, middle + reach


def _tame_ranges(
    column: NDArray[np.intp], distinct: Numbers, from_zero: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], Numbers, Numbers]:
    """`_tame_range` for sorted runs of values: those of two or more, middles and reaches."""
    counts = np.bincount(column)
    varying, distinct = np.flatnonzero(counts > 1), distinct[counts[column] > 1]
    counts = counts[varying]
    starts, run = counts.cumsum() - counts, np.arange(len(counts)).repeat(counts)
    middle = np.where(from_zero[varying], 0, distinct[starts + (counts - 1) // 2])
    distances = np.abs(distinct - middle[run])
    distances = np.sort(run + 1j * distances).imag  # Within each run
    first_outer = starts + np.maximum(1, ((1 - _FEW_WILD) * (counts - 1)).astype(np.intp))
    leaps = np.flatnonzero(distances[1:] > _WILD * distances[:-1])
    leaps = leaps[leaps >= first_outer[run[leaps]]]
    reach = _FURTHEST * distances[starts + counts - 1]
    np.minimum.at(reach, run[leaps], _WILD * distances[leaps])
    return varying, middle, reach
