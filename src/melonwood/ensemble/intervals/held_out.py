"""A bounded sample of a regressor's held-out rows, from which its intervals are learnt."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._model.links import Numbers
from melonwood._model.wrapper import configured
from melonwood.data.copies import find_copies
from melonwood.ensemble.dates import forest_forecast
from melonwood.ensemble.trees.training import Training
from melonwood.splits import Rows, deal_folds

_MOST_FEATURES = 100
_CELLS, _FEWEST_ROWS, _MOST_ROWS = 1 << 20, 10_000, 20_000
# A least or greatest target that so many rows share is the end of its scale.
_END_SHARE, _END_ROWS = 0.05, 10
_ORIGINS = np.array([0.4, 0.55, 0.7, 0.85])  # Of the rows in time order
_FOLDS, _TRIAL_MEMBERS = 4, 40
_FORECAST_ROWS = 2_000
_MOST_COPIED = 0.1
_FEWEST_FOR_GAIN, _OWN_ROWS = 100, 1_000


class Clock(NamedTuple):
    feature: int  # That tells a row's time
    end: float  # Of the training rows


@dataclass(frozen=True, eq=False)
class HeldOutRows:
    """Training rows, and what a model that had not learnt from each predicted for it."""

    features: NDArray[np.intp]  # The positions of `cells` among the encoded features
    level_counts: NDArray[np.int64]
    is_date: NDArray[np.bool_]
    limits: tuple[float, float]  # Beyond which no target lies
    clock: Clock | None
    # By row:
    cells: NDArray[Any]
    target: Numbers
    weights: Numbers
    predictions: Numbers
    units: NDArray[np.integer] | None  # Its group, if rows were held out in groups
    times: NDArray[np.integer] | None  # Its rank in time, if later rows are to be predicted
    readings: Numbers | None  # Of the clock
    error_factor: float = 1.0  # See `refit_gain`.
    # If the rows were held out in time order: in how many folds, and their mean error but for time.
    folds: int = 0
    bias: float = 0.0

    @classmethod
    def sample(
        cls,
        model: Any,
        matrix: Any,
        target: Numbers,
        weights: Numbers,
        predictions: Numbers,
        units: NDArray[np.integer] | None,
        times: NDArray[np.integer] | None,
    ) -> "HeldOutRows":
        """Of the rows that have a weight and a prediction. `matrix` is as `model.encode` gives."""
        features = _features(model)
        rows = np.flatnonzero((weights > 0) & np.isfinite(predictions))
        most = min(max(_CELLS // (len(features) + 1), _FEWEST_ROWS), _MOST_ROWS)
        if len(rows) > most:
            rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
        times = None if times is None else times[rows]
        at = _clock_feature(model.schema_, matrix, rows, features, times)
        clock = None if at is None else Clock(at, float(np.nanmax(matrix[weights > 0, at])))
        return cls(
            features,
            model.schema_.level_counts[features],
            np.isin(features, model.schema_.dates),
            _limits(target[weights > 0]),
            clock,
            cells_at(matrix, rows, features),
            target[rows].astype(np.float64),
            weights[rows] / np.float64(weights.max()),
            predictions[rows],
            None if units is None else units[rows],
            times,
            None if at is None else matrix[rows, at].astype(np.float64),
        )

    def take(self, rows: Rows) -> "HeldOutRows":
        names = ("cells", "target", "weights", "predictions", "units", "times", "readings")
        return replace(self, **{n: v[rows] for n in names if (v := vars(self)[n]) is not None})


def cells_at(matrix: Any, rows: Any, features: NDArray[np.intp]) -> NDArray[Any]:
    """Some features of some encoded rows, as a dense array."""
    if not len(features):
        return np.empty((len(np.arange(matrix.shape[0])[rows]), 0))
    if isinstance(matrix, np.ndarray):
        return matrix[rows, features] if isinstance(rows, slice) else matrix[np.ix_(rows, features)]
    return matrix[rows][:, features].toarray()


def own_errors(model: Any, matrix: Any, target: Numbers, rows: Rows) -> tuple[Rows, Numbers]:
    """A few of these training rows, and the fitted model's errors on them."""
    rows = rows[:: -(-len(rows) // _OWN_ROWS)]
    return rows, target[rows] - model.link.apply(model.raw_score(matrix[rows]))


def refit_gain(own_errors: Numbers, new_errors: Numbers, weights: Numbers, share: float) -> float:
    """The size of a model's errors beside those of folds that learnt from a `share` of the rows.

    A fit whose variance is v times the noise's errs by 1 + v in squares on new rows, and by 1 − v
    on its own. So the two errors tell v, which falls in step with more rows.
    """
    own, new = (np.sum(weights * abs(errors)) for errors in (own_errors, new_errors))
    if len(weights) < _FEWEST_FOR_GAIN or own >= new:
        return 1.0
    v = (1 - (own / new) ** 2) / (1 + (own / new) ** 2)
    return float(np.sqrt((1 + share * v) / (1 + v)))


def without_hindsight(held: HeldOutRows, ensemble: Any) -> HeldOutRows:
    """Out-of-bag rows, predicted again if the bags held their future or their copies.

    Smaller copies of the unfitted `ensemble` learn from other parts of the sample.
    """
    splits = [] if held.times is None else list(_forward(held.times, held.units))
    held = replace(held, folds=len(splits))
    if not splits and held.units is None and (copies := _many_copies(held.cells)) is not None:
        held = replace(held, units=copies)
        splits = list(deal_folds(copies, 0 * copies, _FOLDS, np.random.RandomState(0)))
    if not splits:
        return held
    table = pd.DataFrame(held.cells if len(held.features) else np.zeros(len(held.target)))
    table = table.astype(dict.fromkeys(np.flatnonzero(held.level_counts).tolist(), "category"))
    trial = configured(ensemble, categorical_features=None, monotonic_cst=None, random_state=0)
    members = min(ensemble.n_estimators, _TRIAL_MEMBERS)
    trial.set_params(n_estimators=members, oob_score=False, verbose=0)
    if not isinstance(trial.max_samples, float):  # A count may be more than a part has.
        trial.set_params(max_samples=None)
    predictions = np.full(len(table), np.nan)
    for train, test in splits:
        groups = None if held.units is None else held.units[train]
        trial.fit(table.iloc[train], held.target[train], held.weights[train], groups)
        predictions[test] = trial.predict(table.iloc[test])
    return replace(held, predictions=predictions).take(np.flatnonzero(~np.isnan(predictions)))


def forecast(held: HeldOutRows) -> HeldOutRows:
    """Rows that were held out in no order, predicted again by small forests of their past."""
    assert held.readings is not None
    step = -(-len(held.target) // _FORECAST_ROWS)
    dated = np.flatnonzero(np.isfinite(held.readings))[::step]
    splits = list(_forward(held.readings[dated], None)) if len(dated) else []
    held, predictions = held.take(dated), np.full(len(dated), np.nan)
    unit = np.abs(held.target).max(initial=0) or 1.0
    for train, test in splits:
        past = held.take(train)
        data = Training(past.cells, past.level_counts, past.target / unit, past.weights, 0)
        predictions[test] = unit * forest_forecast(data, held.cells[test], len(held.features))[:, 0]
    held = replace(held, predictions=predictions, folds=len(splits))
    return held.take(np.flatnonzero(~np.isnan(predictions)))


def _clock_feature(
    schema: Any, matrix: Any, rows: Rows, features: NDArray[np.intp], times: NDArray[Any] | None
) -> int | None:
    """The feature that rises with `times` or, without them, the latest date that was learnt."""
    if not isinstance(matrix, np.ndarray) or not (times is not None or len(schema.dates)):
        return None
    if times is None:
        choices = np.intersect1d(features, schema.dates)
        merit = np.fmax.reduce(cells_at(matrix, rows, choices), initial=-np.inf)
    else:
        choices = np.union1d(features, schema.dates).astype(np.intp)
        choices = choices[schema.level_counts[choices] == 0]
        cells = cells_at(matrix, rows[np.argsort(times)], choices)
        rises, falls = (cells[1:] > cells[:-1]).sum(axis=0), (cells[1:] < cells[:-1]).any(axis=0)
        merit = np.where(falls | (rises == 0), -np.inf, rises)
    return int(choices[merit.argmax()]) if np.isfinite(merit).any() else None


def _forward(times: NDArray[Any], units: NDArray[Any] | None) -> Iterator[tuple[Rows, Rows]]:
    """Each of the later periods, and the rows before it. Groups take turns to be held out."""
    starts = np.unique(np.quantile(times, _ORIGINS, method="higher"))
    for turn, (start, end) in enumerate(zip(starts, [*starts[1:], np.inf], strict=True)):
        train, test = times < start, (times >= start) & (times < end)
        if units is not None:
            held = (units % _FOLDS == turn) | ~np.isin(units, units[train])
            train, test = train & ~np.isin(units, units[test & held]), test & held
        if train.any() and test.any():
            yield np.flatnonzero(train), np.flatnonzero(test)


def _many_copies(cells: NDArray[Any]) -> NDArray[np.intp] | None:
    copies = find_copies(cells) if cells.size else None
    return None if copies is None or copies.max() > (1 - _MOST_COPIED) * len(cells) else copies


def _features(model: Any) -> NDArray[np.intp]:
    """The features that the model learnt from or, of many, those that matter most to it."""
    schema = model.schema_
    if not getattr(model, "shares_encoding_", True):  # Its members read the table themselves.
        return np.empty(0, np.intp)
    features = np.arange(len(schema.sources))
    if len(features) > _MOST_FEATURES:
        if (importances := getattr(model, "feature_importances_", None)) is None:
            return features[:0]
        features = np.sort(np.argsort(-importances[schema.sources], kind="stable")[:_MOST_FEATURES])
    return features[~np.isin(features, [d for d in schema.dates if not schema.columns[d].running])]


def _limits(target: Numbers) -> tuple[float, float]:
    """A target stays on its side of 0, and within the ends of a scale, such as 1 to 5 stars."""

    def floor(values: Numbers) -> float:
        least = float(values.min())
        if np.count_nonzero(values == least) >= max(_END_SHARE * len(values), _END_ROWS):
            return least
        return 0.0 if least >= 0 else -np.inf

    return floor(target), 0 - floor(-target)
