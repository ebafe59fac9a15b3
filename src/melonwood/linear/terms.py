"""How each feature enters a linear model: as a number with a slope, and through indicators."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from melonwood._errors import InputError
from melonwood._model.links import Numbers
from melonwood.data.schema import Matrix, Schema
from melonwood.linear.solving import Solution

# A few values that lie this many times as far out as all the others are codes or typing errors.
_WILD, _FEW_WILD = 10, 0.1
_FURTHEST = 100  # The same for a new value, where training showed none that was wild
_LARGEST = 1e150  # Its square is finite.


@dataclass(frozen=True, eq=False)
class Terms:
    """For each feature: its scaling, and the values that are taken at face value.

    A value outside `low` to `high` counts as missing, and a missing one as the `mean`. A feature's
    indicators are one for each of its `levels`, one for any other value, and one for a missing one.
    An ordered category has both a slope and levels, since its steps need not be even.
    """

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    mean: NDArray[np.float64]
    scale: NDArray[np.float64]  # 0 for a feature without a slope
    levels: NDArray[np.int64]

    def __post_init__(self) -> None:
        shapes = {part.shape for part in (self.low, self.high, self.mean, self.scale, self.levels)}
        if shapes != {(self.levels.size,)}:
            raise InputError("The terms of a linear model must have a value for each feature.")

    @classmethod
    def learn(cls, schema: Schema, matrix: Matrix, weights: Numbers, scaling: str) -> Self:
        low, high, mean, scale = np.zeros((4, matrix.shape[1]))
        levels = count_levels(schema)
        for at in range(matrix.shape[1]):
            values = matrix[:, at].astype(np.float64)
            low[at], high[at] = (0, levels[at]) if levels[at] else _tame_range(values)
            known = (values >= low[at]) & (values <= high[at])
            is_part = at >= len(schema.columns)  # Of a date: it comes round, so it has no slope.
            if known.any() and not (schema.level_counts[at] or is_part):
                values, weight = values[known], weights[known]
                mean[at] = np.average(values, weights=weight)
                deviation = np.sqrt(np.average((values - mean[at]) ** 2, weights=weight))
                span = np.ptp(values)  # Unlike the deviation, it is exactly 0 for a constant.
                scale[at] = deviation if span and scaling == "zscore" else span
        return cls(low, high, mean, scale, levels)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """Where each feature's indicators start, and where the last feature's end."""
        return np.append(0, np.cumsum(self.levels + 2))

    def read(self, matrix: Matrix) -> tuple[Numbers, NDArray[np.int64]]:
        """For each cell: the number that the slope multiplies, and the indicator that it sets."""
        known = (matrix >= self.low) & (matrix <= self.high)
        places = np.where(known, np.where(self.levels, matrix, 0), self.levels + 1)
        return np.where(known, matrix, self.mean), places.astype(np.int64) + self.starts[:-1]

    def design(self, matrix: Matrix) -> tuple[Any, NDArray[np.intp]]:
        """The scaled numbers beside the indicators that tell rows apart, and which those are."""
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
            return np.hstack([numbers, ones.toarray()]), used
        return sparse.hstack([sparse.csr_array(numbers), ones], format="csr"), used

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
    return np.array([len(feature.levels) for feature in schema.features], np.int64)


def _tame_range(values: Numbers) -> tuple[float, float]:
    """The range outside which a value would decide the slope, or the prediction, by itself."""
    distinct = np.unique(values[np.abs(values) < _LARGEST])
    if len(distinct) < 2:
        return -_LARGEST, _LARGEST
    middle = distinct[(len(distinct) - 1) // 2]
    distances = np.sort(np.abs(distinct - middle))[1:]
    outer = distances[max(0, int((1 - _FEW_WILD) * len(distances)) - 1) :]
    before_wild = outer[:-1][outer[1:] > _WILD * outer[:-1]]
    reach = _WILD * before_wild[0] if len(before_wild) else _FURTHEST * outer[-1]
    return middle - reach, middle + reach
