"""Prediction intervals: a small forest learns how large the errors are, and they calibrate it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import clone

from melonwood._errors import InputError
from melonwood._model.fitted import PickledWithoutCaches
from melonwood._model.links import Numbers
from melonwood._progress import shown_by
from melonwood._threads import slices
from melonwood.data.time_order import time_order
from melonwood.ensemble.common.bags import Bags
from melonwood.ensemble.intervals import noise
from melonwood.ensemble.intervals.held_out import (
    HeldOutRows,
    cells_at,
    forecast,
    own_errors,
    refit_gain,
    without_hindsight,
)
from melonwood.ensemble.intervals.wander import Wander, periods_of, spread_and_trend
from melonwood.ensemble.trees.packed import PackedTrees
from melonwood.ensemble.trees.training import Training

_TREES = 32
_MOST_LEVELS = 1_000  # Each tree would keep a key for each.
_WILD_SHARE, _WILD_FACTOR = 0.005, 3
_ROWS_FOR_TWO_TAILS = 100
# The scores are kept at these levels, which crowd toward the ends.
_LEVELS = expit(np.linspace(-11, 11, 441))
_BLOCK_ROWS = 1 << 13


@dataclass(frozen=True, eq=False, repr=False)
class Intervals(PickledWithoutCaches):
    """Locally scaled conformal intervals around any model's predictions.

    A row has two scales: the mean size of like rows' errors below the prediction, and above it. A
    score is an error over the scale of its side, and a bound is a quantile of the scores.

    A fit only notes its held-out rows, through `later`. The fields are learnt from those, and the
    rows are dropped, when one is first read: for an interval, a model file or a pickle.
    """

    features: NDArray[np.int64]  # What the trees split, before the prediction itself
    level_counts: NDArray[np.int64]
    trees: PackedTrees
    moments: NDArray[np.float32]  # By node; see `noise`.
    unit: float  # Of the moments
    scores: NDArray[np.float64]  # At `_LEVELS`; with `symmetric`, their sizes
    symmetric: bool
    rows: float  # How many independent rows the scores are worth
    most_coverage: float
    limits: tuple[float, float]
    # A plain default would be found on the class, before `__getattr__` could learn the field.
    wander: Wander | None = field(default_factory=lambda: None)

    def __post_init__(self) -> None:
        if not (
            self.features.ndim == self.trees.outputs == 1
            and self.level_counts.shape == (len(self.features) + 1,)
            and self.level_counts[-1] == 0
            and self.moments.shape == (len(self.trees.nodes), 3)
            and self.scores.shape == _LEVELS.shape
            and self.rows > 0
        ):
            raise InputError("the parts of the prediction intervals do not match")
        self.trees.check(self.level_counts)

    @classmethod
    def later(cls, held_out: Callable[[], HeldOutRows]) -> "Intervals":
        intervals = object.__new__(cls)
        vars(intervals)["_held_out"] = held_out
        return intervals

    def __getattr__(self, name: str) -> Any:
        if name in _FIELDS and (held_out := vars(self).get("_held_out")):
            with shown_by(None):
                vars(self).update(vars(_learn(held_out())))
            vars(self).pop("_held_out", None)
        return object.__getattribute__(self, name)

    def require(self, coverage: float) -> None:
        if coverage > self.most_coverage + 1e-9:
            most = math.floor(1000 * self.most_coverage + 1e-6) / 1000
            raise InputError(
                f"The model was tested on too few rows or groups to know a {100 * coverage:g}% "
                f"interval. Ask for a coverage of at most {most:g}, or train it on more."
            )

    def _multipliers(self, coverage: float) -> Numbers:
        """The scores between which a new row's falls with the chance `coverage`."""
        # A new score is as likely to fall in any of the n + 1 spaces that n scores leave.
        chances = np.array([1 - coverage, 1 + coverage]) / 2
        chances = np.full(2, coverage) if self.symmetric else chances
        found = np.interp((chances * (self.rows + 1) - 0.5) / self.rows, _LEVELS, self.scores)
        return found * [-1, 1] if self.symmetric else found

    def bounds(self, matrix: Any, predictions: Numbers, coverage: float) -> Numbers:
        """The lower and the upper bound of each encoded row."""
        read = np.append(self.features, self.wander.clock if self.wander else 0)
        if not ((read >= 0) & (read < matrix.shape[1])).all():
            raise InputError("The prediction intervals do not match the model's columns.")
        multipliers = self._multipliers(coverage)
        bounds, sides = np.empty((len(predictions), 2)), (multipliers > 0).astype(np.intp)
        for rows in slices(len(predictions), _BLOCK_ROWS):
            cells = np.column_stack([cells_at(matrix, rows, self.features), predictions[rows]])
            # The walk trusts a category's code, and a model file could pair it with any column.
            coded = np.flatnonzero(self.level_counts)
            cells[:, coded] = cells[:, coded].clip(0, self.level_counts[coded])
            scales = noise.predict(self.trees, self.moments, cells)
            bounds[rows] = predictions[rows, None] + self.unit * scales[:, sides] * multipliers
        if self.wander:
            bounds = self.wander.widen(
                bounds, cells_at(matrix, slice(None), read[-1:])[:, 0], coverage
            )
        return bounds.clip(*self.limits)


_FIELDS = tuple(one.name for one in fields(Intervals))


def intervals_from(
    model: Any,
    matrix: Any,
    target: Numbers,
    weights: Numbers,
    predictions: Numbers,
    units: NDArray[np.integer] | None = None,
    times: NDArray[np.integer] | None = None,
    learnt_share: float = 1.0,
    folds: int = 0,
    ensemble: Any = None,
) -> Intervals | None:
    """The intervals of a fitted regressor, given held-out `predictions` of its encoded rows.

    A row that was not held out has NaN. `units` are the groups that were held out whole, and
    `times` the ranks in time that the `folds` followed. Each learnt from `learnt_share` of the
    rows. If the rows were out of bag, `ensemble` is an unfitted copy of the model.
    """
    if target.ndim > 1 or not np.isfinite(predictions[weights > 0]).any():
        return None
    held = HeldOutRows.sample(model, matrix, target, weights, predictions, units, times)
    if ensemble is not None:
        return Intervals.later(partial(without_hindsight, held, ensemble))
    rows = np.flatnonzero((weights > 0) & np.isfinite(predictions))
    if times is not None:  # A model of a median or a quantile errs to one side at any time.
        rows, own = own_errors(model, matrix, target, np.flatnonzero(weights > 0))
        held = replace(held, folds=folds, bias=float(np.average(own, weights=weights[rows])))
    elif learnt_share < 1:
        rows, own = own_errors(model, matrix, target, rows)
        gain = refit_gain(own, target[rows] - predictions[rows], weights[rows], learnt_share)
        held = replace(held, error_factor=gain)
    return Intervals.later(lambda: held)


def out_of_bag_intervals(
    ensemble: Any, matrix: Any, target: Numbers, weights: Numbers
) -> Intervals | None:
    """`intervals_from` a forest or bagging, if it made the out-of-bag pass."""
    if ensemble.out_of_bag_ is None:
        return None
    times = time_order(ensemble.schema_, matrix) if isinstance(matrix, np.ndarray) else None
    predictions, units = ensemble.out_of_bag_.predictions, ensemble.bags_.unit
    rows = matrix, target, weights, predictions, units, times
    return intervals_from(ensemble, *rows, ensemble=clone(ensemble))


def _learn(held: HeldOutRows) -> Intervals:
    # In time order, a date would only tell the trees which period's errors were whose.
    used = (held.level_counts <= _MOST_LEVELS) & ~(held.is_date & (held.times is not None))
    cells = np.column_stack([held.cells[:, used], held.predictions])
    level_counts, weights = np.append(held.level_counts[used], 0), held.weights
    errors, units = held.target - held.predictions, _units(held)
    unit = _unit(errors)
    errors /= unit

    data = Training(cells, level_counts, errors.clip(-1, 1), weights / weights.mean(), 0)
    trees, moments, scales = noise.learn(data, Bags.plan(_TREES, weights, units, 0.5, False, 0))
    scores = noise.scores(errors, scales)

    rows = min(_independent_rows(values, weights, units) for values in (scores, np.abs(scores)))
    symmetric = rows < _ROWS_FOR_TWO_TAILS
    # Periods are always few. They widen the intervals, up to the largest error, but refuse none.
    known = rows if held.times is None else _effective_count(weights)
    return Intervals(
        features=held.features[used].astype(np.int64),
        level_counts=level_counts,
        trees=replace(trees, node_weight=None),
        moments=moments,
        unit=unit * held.error_factor,
        scores=noise.quantiles(np.abs(scores) if symmetric else scores, weights, _LEVELS),
        symmetric=symmetric,
        rows=rows,
        most_coverage=1 - (1 if symmetric else 2) / (known + 1),
        limits=held.limits,
        wander=_wander(held),
    )


def _wander(held: HeldOutRows) -> Wander | None:
    if (clock := held.clock) is None:
        return None
    is_forward = held.folds > 0  # Then the scores already hold one step's worth.
    held = held if is_forward else forecast(held)
    assert held.readings is not None
    dated = np.isfinite(held.readings)
    times, errors = held.readings[dated], (held.target - held.predictions - held.bias)[dated]
    if not (len(times) and np.ptp(times)):
        return None
    # The first fold began one reading before its first row.
    step = float(np.ptp(times) / (len(np.unique(times)) - 1) + np.ptp(times)) / (2 * held.folds)
    unit = _unit(errors)
    spread, trend = spread_and_trend((errors / unit).clip(-1, 1), held.weights[dated], times)
    start = clock.end + is_forward * step
    return Wander(clock.feature, start, step, unit * spread, unit * trend)


def _unit(errors: Numbers) -> float:
    """The size at which errors are capped, so that one wild target widens no other's interval."""
    sizes = np.abs(errors)
    unit = min(_WILD_FACTOR * np.quantile(sizes, 1 - _WILD_SHARE), sizes.max())
    return float(unit or sizes.max() or 1)


def _units(held: HeldOutRows) -> NDArray[np.intp]:
    """For each row, a number from 0 that it shares with the rows whose errors may go with its."""
    if held.times is None:
        return np.arange(len(held.target)) if held.units is None else pd.factorize(held.units)[0]
    return periods_of(held.times)


def _independent_rows(scores: Numbers, weights: Numbers, units: NDArray[np.intp]) -> float:
    """How many independent rows would give the mean rank of the scores as precisely."""
    fewest, most = _effective_count(np.bincount(units, weights)), _effective_count(weights)
    ranks, shares = pd.Series(scores).rank().to_numpy(), weights / weights.sum()
    deviations = ranks - (shares * ranks).sum()
    variance = np.square(np.bincount(units, shares * deviations)).sum()
    if fewest <= 1 or not variance:
        return fewest
    found = (shares * deviations**2).sum() / variance * (1 - 1 / fewest)
    return float(min(max(found, fewest), most))


def _effective_count(weights: NDArray[Any]) -> float:
    return float(weights.sum() ** 2 / np.square(weights).sum())
