"""Tests of whether each column of new rows is spread as it was in training.

Nearly every test compares two shares, such as those of the rows above a value. Its distance is
Cohen's h, which makes a change in a small share count for more than the same change in a large one.
All columns are tested at once, since a sparse table can have a million.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtr, xlogy

from melonwood._model.links import Numbers
from melonwood._model.summary import Summary
from melonwood.data.columns import Column
from melonwood.data.histograms import Histograms
from melonwood.data.schema import Schema

LEAST_DISTANCE = 0.2  # Cohen's "small": a shift of normal numbers by a quarter of their deviation
_RARE = 0.001  # Added to each share, lest a handful of rows in a million be far from none.
_TESTS = 3  # The kinds that one column gets
_LEAST_EXPECTED = 10  # Rows of a level, for the chi-squared law to hold far out
_HUGE = 1e300


class Shares(NamedTuple):
    """Comparisons of a share in training with the same share now."""

    column: NDArray[Any]
    value: Numbers  # The cut or the level that defines the share
    old: Numbers
    new: Numbers
    distance: Numbers
    p_value: Numbers  # Allows for the number of tests in the column

    @classmethod
    def compare(cls, column: Any, value: Any, a: Any, n: Any, b: Any, m: Any) -> "Shares":
        """`a` of `n` rows in training, and `b` of `m` now."""
        a, n, b, m = (np.asarray(count, np.float64) for count in np.broadcast_arrays(a, n, b, m))
        old, new = a / np.maximum(n, 1), b / np.maximum(m, 1)
        distance = np.abs(_angle(new) - _angle(old)) * (n * m > 0)
        # The likelihood ratio with a correction for continuity is close to Fisher's exact test.
        total = np.maximum(n + m, 1)
        expected = (a + b) * n / total
        step = np.clip(expected - a, -0.5, 0.5)
        a, b = a + step, b - step
        cells = sum(xlogy(x, x) for x in (a, b, n - a, m - b, total))
        margins = sum(xlogy(x, x) for x in (a + b, n + m - a - b, n, m))
        one_sided = ndtr(-np.sqrt(2 * np.maximum(cells - margins, 0)))
        return cls(column, value, old, new, distance, one_sided)

    def among(self, tests: Any) -> "Shares":
        return self._replace(p_value=np.minimum(self.p_value * tests * _TESTS, 1))

    def only(self, valid: Any) -> "Shares":
        """With no distance or significance where a comparison is not `valid`."""
        return self._replace(
            distance=self.distance * valid, p_value=np.where(valid, self.p_value, 1)
        )

    def chief(self, width: int) -> "Shares":
        """One for each column: the surest of those that are large, or else of all."""
        nothing = np.arange(width), *np.full((3, width), np.nan), np.zeros(width), np.full(width, 2)
        parts = _joined(self, Shares._make(nothing))
        is_sure = parts.is_large & (parts.p_value < 1)
        # Of two levels, either tells the whole change. Rounding lets the one that grew tell it.
        merits = -parts.distance.round(9), np.log(parts.p_value + 1e-300).round(6), ~is_sure
        order = np.lexsort([parts.new < parts.old, *merits, parts.column])
        best = order[parts.column[order].searchsorted(np.arange(width))]
        return Shares(*(part[best] for part in parts))

    @property
    def is_large(self) -> NDArray[np.bool_]:
        return self.distance >= LEAST_DISTANCE


@dataclass(frozen=True, eq=False)
class Shifts:
    """Each kind of test, with one comparison for each column."""

    schema: Schema
    summary: Summary
    sample: Histograms  # Of the new rows, with all their runs

    @property
    def width(self) -> int:
        return len(self.schema.columns)

    @cached_property
    def old(self) -> Histograms:
        return self.summary.histograms.filled(self.width)

    @cached_property
    def new(self) -> Histograms:
        return self.sample.filled(self.width)

    @cached_property
    def missing(self) -> Shares:
        n, m = self.known
        lacking = self.old.rows - n, self.old.rows, self.new.rows - m, self.new.rows
        return Shares.compare(np.arange(self.width), np.zeros(self.width), *lacking).among(2)

    @cached_property
    def running_on(self) -> NDArray[np.bool_]:
        """Whether each column is a date that time has moved, so that it may well be later."""
        found, latest = np.zeros(self.width, bool), self.new.quantiles(self.width, 1)
        for at in self.schema.dates:
            date = self.schema.columns[at]
            found[at] = date.chronological or bool(date.range and latest[at] > date.range[1])
        return found

    @cached_property
    def values(self) -> Shares:
        """Among the cells that are not missing."""
        categories = np.flatnonzero(self.schema.level_counts[: self.width]).tolist()
        return _joined(self._numbers(), *map(self._levels, categories)).chief(self.width)

    def _numbers(self) -> Shares:
        """The share of rows above a value. The p-value is also that of a test of the mean rank."""
        old, n, m = self.old, *self.known
        is_cut = ~np.isnan(old.values) & (self.schema.level_counts[old.columns] == 0)
        column, value = old.columns[is_cut], old.values[is_cut]
        below = old.below[is_cut].astype(np.float64)
        through = below + old.counts[is_cut]
        # A value must move by more than this to count, as it has not if it was merely rounded.
        slack = _slack(column, value, through - below, self.width)
        with np.errstate(over="ignore"):
            now_below = self.new.smaller(column, value - slack, "left")
            now_through = self.new.smaller(column, value + slack, "right")
        n_at, m_at, stays = n[column], m[column], ~self.running_on[column]
        up = Shares.compare(column, value, n_at - through, n_at, m_at - now_through, m_at)
        down = Shares.compare(column, value, n_at - below, n_at, m_at - now_below, m_at)
        # Of a running date, only rows from before all of training are news.
        up = up.only((up.new > up.old) & stays)
        down = down.only((down.new < down.old) & (stays | (below == 0)))
        tests = 2 * np.bincount(column, minlength=self.width)[column]
        found = _joined(up.among(tests), down.among(tests)).chief(self.width)

        # Mann and Whitney's statistic is the area under the curve of one share against the other.
        area = (through - below) * (now_below + now_through)
        between = (below[1:] - through[:-1]) * (now_through[:-1] + now_below[1:])
        area[1:] += between * (column[1:] == column[:-1])
        excess = np.bincount(column, (area - n_at * m_at * _first(column)) * stays, self.width) / 2
        z = np.abs(excess) / np.sqrt(np.maximum(n * m * (n + m + 1) / 12, 1))
        found = found._replace(p_value=np.minimum(found.p_value, 2 * _TESTS * ndtr(-z)))
        return Shares(*(part[np.unique(column)] for part in found))

    def _levels(self, at: int) -> Shares:
        """The share of each category. The one past the last stands for all that are unseen."""
        column = self.schema.columns[at]
        old, new = (level_counts(side, at, column) for side in (self.old, self.new))
        n, m, codes = old.sum(), new.sum(), np.arange(len(old), dtype=np.float64)
        places = np.full(len(old), at)
        each = Shares.compare(places[1:], codes[:-1], old[:-1], n, new[:-1], m)
        # New rows hold unseen levels as often as training rows held a level of their own (Good and
        # Turing). Those are among the levels that the sample does not have twice.
        lone = np.count_nonzero(old[:-1] < 2) * self.old.rows / self.summary.rows
        unseen = Shares.compare(places[:1], codes[-1:], [min(old[-1] + lone, n)], n, new[-1], m)
        unseen = unseen.only(unseen.new > unseen.old)._replace(old=old[-1:] / max(n, 1))
        tests = 2 * np.count_nonzero(old + new)
        found = _joined(each.among(2 * tests), unseen.among(4))
        distance, p_value = _mixture(old[:-1], new[:-1])
        if distance >= LEAST_DISTANCE:  # Many levels moved a little. The one that moved most shows.
            most = [np.abs(each.new - each.old).argmax()]
            sizes = np.array([distance]), np.array([p_value])
            whole = Shares._make([*(part[most] for part in each[:4]), *sizes])
            found = _joined(found, whole.among(4))
        return found

    @cached_property
    def known(self) -> tuple[Numbers, Numbers]:
        """How many cells of each column are not missing, in training and now."""
        return (
            self.old.rows - self.old.missing(self.width),
            self.new.rows - self.new.missing(self.width),
        )


def level_counts(histograms: Histograms, at: int, column: Column) -> Numbers:
    """How many rows hold each level, and then how many an unseen one."""
    runs = histograms.run(at)
    codes, counts = histograms.values[runs], histograms.counts[runs]
    known = (codes >= 0) & (codes <= len(column.levels))
    found = np.bincount(codes[known].astype(np.intp), counts[known], len(column.levels) + 1)
    return found.astype(np.float64)


def _mixture(old: Numbers, new: Numbers) -> tuple[float, float]:
    """How far two mixes of levels lie apart beyond what chance gives, and Pearson's p-value."""
    n, m = old.sum(), new.sum()
    is_common = (old + new) * min(n, m) >= _LEAST_EXPECTED * max(n + m, 1)
    old, new = old[is_common], new[is_common]
    if len(old) < 3:
        return 0.0, 1.0
    n, m = old.sum(), new.sum()
    if not n or not m:
        return 0.0, 1.0
    statistic = n * m * (np.square(old / n - new / m) / (old + new)).sum()
    # For two levels, this angle is Cohen's h.
    angle = 2 * np.arccos(min(np.sqrt(old * new / (n * m)).sum(), 1))
    by_chance = (len(old) - 1) * (1 / n + 1 / m)
    return float(np.sqrt(max(angle**2 - by_chance, 0))), float(chdtrc(len(old) - 1, statistic))


def _slack(column: NDArray[Any], value: Numbers, counts: Numbers, width: int) -> Numbers:
    """A tenth of the column's deviation, or of the step to the next value if that is less."""
    value, rows = np.clip(value, -_HUGE, _HUGE), np.maximum(np.bincount(column, counts, width), 1)
    steps = np.where(_first(column), np.inf, np.diff(value, prepend=0))
    steps = np.minimum(steps, np.append(steps[1:], np.inf))
    with np.errstate(over="ignore"):
        off = value - (np.bincount(column, counts * value, width) / rows)[column]
        deviation = np.sqrt(np.bincount(column, counts * off**2, width) / rows)[column]
    # A constant has neither. It may have been through float32.
    return np.where(np.isinf(steps), np.abs(value) * 2**-23, np.minimum(steps, deviation) / 10)


def _first(column: NDArray[Any]) -> NDArray[np.bool_]:
    return np.diff(column, prepend=-1) > 0


def _angle(share: Numbers) -> Numbers:
    return 2 * np.arcsin(np.sqrt(_RARE + share * (1 - 2 * _RARE)))


def _joined(*some: Shares) -> Shares:
    return Shares(*map(np.concatenate, zip(*some, strict=True)))
