"""What a model is to learn from each date: which of its parts, and whether the running date.

A part that does not matter is noise to overfit. The running date is vital with a trend and harmful
without one, since trees then take the last few days for the whole future. So the parts whose effect
recurs are kept, and the other choices are tried on the latest training rows: by small forests, or
by a model's own `Forecast` if it does not extrapolate as they do.
"""

from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from melonwood._model.estimator import Forecast
from melonwood._model.links import Numbers
from melonwood.data.calendar import DAY
from melonwood.data.columns import Column, Cycle
from melonwood.data.schema import Matrix, Schema
from melonwood.ensemble.common.bags import Bags
from melonwood.ensemble.trees.growing import grow_here
from melonwood.ensemble.trees.training import Training
from melonwood.tree.parameters import GrowthParameters

_FEWEST_ROWS, _TESTED_ROWS = 30, 100_000
_TRIED_ROWS, _TRIED_CELLS, _TREES = 2_000, 60_000, 6
_MOST_CLASSES = 8
_ORIGINS = 0.7, 0.8, 0.9  # Each trial learns the rows before one of these, and predicts the rest.
_LEAST_GAIN, _LEAST_Z = 0.03, 2.0
_BY_CHANCE = 1e-3
_STRETCHES = 20
_YEARLY: tuple[Cycle, ...] = ("month", "yearday")
_SECONDS = {"hour": 3600, "month": 31 * DAY}  # How long a value lasts, if not for a day


def choose_date_features(
    schema: Schema,
    matrix: Matrix,
    target: NDArray[Any],
    weights: Numbers,
    n_classes: int,
    forecast: Forecast | None = None,
) -> Schema:
    """`schema` with those features of the dates in `matrix` that help to predict `target`."""
    rows = np.flatnonzero(weights)
    schema = schema.with_calendar(matrix if weights.all() else matrix[rows])
    rows = _sample(rows, min(_TESTED_ROWS, 100 * _TRIED_CELLS // matrix.shape[1]))
    matrix, target = schema.encode_again(matrix[rows]), target[rows]
    if n_classes > _MOST_CLASSES:  # The rarer classes count as one.
        ranks = np.argsort(np.argsort(-np.bincount(target), kind="stable"))
        target, n_classes = np.minimum(ranks, _MOST_CLASSES - 1)[target], _MOST_CLASSES
    elif not n_classes:  # A few wild targets are not to decide, nor squares to overflow.
        target = target.clip(*np.quantile(target, [0.001, 0.999]))
        target = target / (np.abs(target).max() or 1)
    data = Training.of(matrix, schema, target, weights[rows], n_classes)
    columns = list(schema.columns)
    for position in schema.dates:
        columns[position] = _choose(schema, data, position, forecast)
    return replace(schema, columns=tuple(columns))


def with_all_features(schemas: list[Schema]) -> Schema:
    """The schema with each feature of a date that any of these, of one table, has chosen."""
    columns = list(schemas[0].columns)
    for position in schemas[0].dates:
        choices = [schema.columns[position] for schema in schemas]
        columns[position] = replace(
            choices[0],
            parts=tuple(p for p in get_args(Cycle) if any(p in one.parts for one in choices)),
            running=any(one.running for one in choices),
            chronological=any(one.chronological for one in choices),
        )
    return replace(schemas[0], columns=tuple(columns))


def _choose(schema: Schema, data: Training, position: int, forecast: Forecast | None) -> Column:
    date, seconds = schema.columns[position], data.matrix[:, position]
    rows = np.argsort(seconds, kind="stable")[: np.count_nonzero(~np.isnan(seconds))]
    if len(rows) < _FEWEST_ROWS or not (date.parts or date.chronological):
        return date
    features = schema.features_of([position])
    parts = set(_recurring(date.parts, data, rows, features))
    # In under two years, a season cannot be seen to recur.
    years = (seconds[rows[-1]] - seconds[rows[0]]) / (366 * DAY)
    is_short = date.chronological and years < 2
    parts |= set(_YEARLY) if is_short or "month" in parts else set()
    lean = replace(date, parts=tuple(cycle for cycle in date.parts if cycle in parts))
    # The time between two dates may be what matters.
    if not date.chronological and len(schema.dates) > 1:
        return replace(lean, chronological=bool(parts))
    most = max(_TRIED_ROWS // 4, min(_TRIED_ROWS, _TRIED_CELLS // data.matrix.shape[1]))
    if _ORIGINS[0] * years < 1 < years:
        forecast = None  # The model can tell a trend from a season, but its trials could not.
    trial = _Trial(schema, _subset(data, _sample(rows, most)), position, forecast, {})
    # Rows in no order may hold dates of birth, whose latest are no sample of the future.
    if not (date.chronological or parts or trial.beats(date, lean)):
        return lean
    best = lean
    for rival in (replace(lean, parts=tuple(c for c in lean.parts if c not in _YEARLY)), date):
        best = rival if trial.beats(rival, best) else best
    for rival in (replace(best, running=False), replace(lean, running=False)):
        # Without the place in the year, only the running date can follow a level that wanders.
        is_seasonal = "month" in rival.parts
        if forecast and is_seasonal and best.running:
            # A chance trend would be carried on for ever, so a trend has to prove itself.
            best = best if trial.beats(best, rival, always=False) else rival
        elif is_seasonal or not _wanders(data, rows):
            best = rival if trial.beats(rival, best, not is_seasonal) else best
    return replace(best, chronological=True)


def _recurring(
    cycles: tuple[Cycle, ...], data: Training, rows: NDArray[np.intp], features: NDArray[np.intp]
) -> list[Cycle]:
    """The parts that move the target alike each time round. The `rows` are in order of date."""
    seconds, *codes = data.matrix[np.ix_(rows, features)].T
    outputs, found = _outputs(data, rows), []
    for values in outputs:
        for cycle, levels in zip(cycles, np.array(codes, np.intp), strict=True):
            is_new = (np.diff(levels) != 0) | (np.diff(seconds) >= _SECONDS.get(cycle, DAY))
            spells = np.append(0, is_new.cumsum())
            if _p_value(values, levels, spells) < _BY_CHANCE / len(outputs):
                found.append(cycle)
                values = values - _means(values, levels)[levels]  # It would hide weaker effects.
    return found


def _wanders(data: Training, rows: NDArray[np.intp]) -> bool:
    """Whether the target's mean in one stretch of time is much like that in the one before."""
    stretches = np.arange(len(rows)) * _STRETCHES // len(rows)
    means = np.array([_means(values, stretches) for values in _outputs(data, rows)])
    return bool((means[:, 1:] * means[:, :-1]).sum() > 0.5 * (means**2).sum())


def _outputs(data: Training, rows: NDArray[np.intp]) -> list[Numbers]:
    """The target as numbers around 0. One of two classes says all."""
    target, labels = data.target[rows], range(data.n_classes == 2, data.n_classes)
    return [values - values.mean() for values in [target == k for k in labels] or [target]]


def _p_value(values: Numbers, levels: NDArray[np.intp], spells: NDArray[np.intp]) -> float:
    """An F-test of the levels on the mean of each spell, such as one Monday or one March.

    What a spell carries over from the one before is taken out first, as Cochrane and Orcutt do, or
    any trend would pass for an effect.
    """
    means, counts = _means(values, spells), np.bincount(spells)
    levels = levels[counts.cumsum() - 1]
    rest = (means - _means(means, levels)[levels]) * np.sqrt(counts)
    carried = np.clip((rest[1:] * rest[:-1]).sum() / ((rest[:-1] ** 2).sum() or 1), 0, 1)
    news, levels = means[1:] - carried * means[:-1], levels[1:]
    weights = 1 / (1 / counts[1:] + carried**2 / counts[:-1])
    groups = len(np.unique(levels))
    if not 1 < groups < len(news) or np.ptp(news) < 1e-9:
        return 1.0
    fitted = _means(news, levels, weights)[levels]
    between = (weights * (fitted - np.average(news, weights=weights)) ** 2).sum() / (groups - 1)
    within = (weights * (news - fitted) ** 2).sum() / (len(news) - groups)
    return float(fdtrc(groups - 1, len(news) - groups, between / max(within, 1e-30)))


def _means(values: Numbers, groups: NDArray[np.intp], weights: Numbers | None = None) -> Numbers:
    totals = np.bincount(groups, values if weights is None else values * weights)
    return totals / np.maximum(np.bincount(groups, weights), 1e-300)


@dataclass(frozen=True, eq=False)
class _Trial:
    """Rows in the order of a date, which is the column at `position`."""

    schema: Schema
    data: Training
    position: int
    forecast: Forecast | None
    tried: dict[Column, list[Numbers]]

    def beats(self, rival: Column, holder: Column, always: bool = True) -> bool:
        """Whether the latest rows are clearly better predicted with `rival`.

        With `always`, that must hold from each origin, and not just in all.
        """
        if rival == holder or not (held := self._losses(holder)):
            return False
        tried = self._losses(rival)
        if always and any(new.sum() >= old.sum() for old, new in zip(held, tried, strict=True)):
            return False
        gains = np.concatenate(held) - np.concatenate(tried)
        least = max(_LEAST_GAIN * np.concatenate(held).sum(), _LEAST_Z * np.sqrt((gains**2).sum()))
        return bool(gains.sum() > least)

    def _losses(self, date: Column) -> list[Numbers]:
        """For each origin, the squared errors of the later rows with these features of the date."""
        if date not in self.tried:
            matrix, is_used = self.data.matrix, np.ones(self.data.matrix.shape[1], bool)
            cycles = self.schema.columns[self.position].parts
            features = self.schema.features_of([self.position])
            is_used[features] = [date.running, *(cycle in date.parts for cycle in cycles)]
            data = replace(self.data, matrix=np.where(is_used, matrix, np.nan))
            seconds = matrix[:, self.position]  # Rows of one date stay on one side.
            origins = np.searchsorted(seconds, np.quantile(seconds, _ORIGINS, method="lower"))
            self.tried[date] = [self._later_losses(data, at, is_used.sum()) for at in origins if at]
        return self.tried[date]

    def _later_losses(self, data: Training, origin: int, features: int) -> Numbers:
        earlier, later = _subset(data, slice(origin)), _subset(data, slice(origin, None))
        if self.forecast:
            learnt = earlier.matrix, earlier.target, earlier.weights
            predicted = self.forecast(self.schema, *learnt, data.n_classes, later.matrix)
        else:
            predicted = forest_forecast(earlier, later.matrix, features)
        truth = later.target[:, None]
        if predicted.shape[1] > 1:
            truth = truth == np.arange(predicted.shape[1])
        return later.weights * ((predicted - truth) ** 2).sum(axis=1)


def forest_forecast(earlier: Training, later: Matrix, features: int) -> Numbers:
    """What a small forest of the earlier rows, with so many `features` in use, predicts."""
    growth = GrowthParameters(
        entropy=False,
        max_features=int(features) // 2 + 1,
        max_depth=2**31 - 1,
        max_leaves=None,
        min_split_rows=4,
        min_leaf_rows=2,
        min_leaf_share=0.0,
        min_gain_share=0.0,
    )
    bags = Bags.plan(_TREES, earlier.weights, None, None, True, 0)
    trees = grow_here(earlier, growth, bags, balance=False, threads=1).trees
    return trees.totals(later, 1) / _TREES


def _sample(rows: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """Up to `most` of the rows, in their order. Even steps could keep time with the week."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


def _subset(data: Training, rows: Any) -> Training:
    matrix, target, weights = data.matrix[rows], data.target[rows], data.weights[rows]
    return replace(data, matrix=matrix, target=target, weights=weights)
