"""Forecasts that only repeat the past: what a model has to beat in time order."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood.data.tables import as_table
from melonwood.data.value_codes import columns_of
from melonwood.evaluation.scoring.predictions import Predictions, read_output
from melonwood.evaluation.setup.design import Split
from melonwood.evaluation.setup.task import Task, is_table
from melonwood.evaluation.setup.timeline import Timeline

LAST_VALUE = "last value"
SEASONAL_WORDS = {
    "same hour": "the same-hour baseline",
    "same weekday": "the same-weekday baseline",
    "same season": "the same-season baseline",
}
NAIVE_WORDS = {LAST_VALUE: "the last known value"} | SEASONAL_WORDS

_DOUBT = 0.01  # The priors' part in a repeated class, so that one miss is no infinite log loss.
_MOST_KEYS = 8


def naive_forecasts(
    task: Task, timeline: Timeline, splits: list[Split]
) -> dict[str, list[Predictions]]:
    """Each rule's predictions for each split, from its training rows alone."""
    series = _series(task, timeline)
    # Where the training rows lack a key, the one before it stands in.
    keys = {LAST_VALUE: [np.zeros(task.rows, np.intp), series]}
    for name, phases in _cycles(timeline.times):
        keys[name] = [*keys[LAST_VALUE], _joined(series, phases[timeline.ranks])]
    return {name: [_repeat(task, timeline, s, keys[name]) for s in splits] for name in keys}


def _repeat(task: Task, timeline: Timeline, split: Split, keys: list[NDArray[Any]]) -> Predictions:
    """For each test row, the mean of the latest training rows that share its key."""
    train, test = split.train, split.test
    weights = np.ones(task.rows) if task.weights is None else task.weights
    train, width = train[weights[train] > 0], len(task.labels)
    forecast = np.zeros((len(test), width or 1))
    for key in keys:
        latest = np.full(key.max() + 1, -1)
        np.maximum.at(latest, key[train], timeline.ranks[train])
        rows = train[timeline.ranks[train] == latest[key[train]]]
        sums = np.zeros((len(latest), width or 1))
        if width:
            np.add.at(sums, (key[rows], task.truth[rows]), weights[rows])
        else:
            np.add.at(sums[:, 0], key[rows], weights[rows] * task.truth[rows])
        seen = latest[key[test]] >= 0
        own = key[test[seen]]
        forecast[seen] = sums[own] / np.bincount(key[rows], weights[rows])[own, None]
    if not width:
        return Predictions(test, forecast[:, 0])
    totals = np.bincount(task.truth[train], weights[train], width)
    probabilities = (1 - _DOUBT) * forecast + _DOUBT * totals / totals.sum()
    return read_output(task, test, task.classes, None, probabilities)


def _cycles(times: pd.Index) -> Iterator[tuple[str, NDArray[Any]]]:
    """Each cycle that these times can show, and the place of each time in it."""
    if not isinstance(times, pd.DatetimeIndex) or len(times) < 2:
        return
    days = ((times - times[0]) / pd.Timedelta(days=1)).to_numpy()
    step, span = np.median(np.diff(days)), days[-1]
    hour = times.hour.to_numpy() * (step < 0.9)
    if step < 0.9 and span >= 2:
        yield "same hour", hour
    if step < 6 and span >= 14:
        yield "same weekday", 24 * times.day_of_week.to_numpy() + hour
    if step < 300 and span >= 1.5 * 365:
        week, month = times.isocalendar().week.to_numpy(int), times.month.to_numpy()
        # Daily rows repeat the same weekday of the same week, which keeps both cycles.
        within = (24 * times.day_of_week.to_numpy() + hour) * (step < 6)
        yield "same season", month if step > 20 else 168 * week + within


def _series(task: Task, timeline: Timeline) -> NDArray[Any]:
    """Which series each row belongs to, if the table has a row for each shop, say, on each date.

    One column or two name the series if they part all rows of a date, with few values to spare.
    """
    widest = np.bincount(timeline.ranks).max()
    if widest > 1 and is_table(task.X):
        most = min(3 * widest, task.rows / 2)
        columns = (column for _, column in columns_of(pd.DataFrame(as_table(task.X), copy=False)))
        few = sorted((c.codes for c in columns if 1 < len(c.values) <= most), key=np.max)
        pairs = itertools.starmap(_joined, itertools.combinations(few[:_MOST_KEYS], 2))
        for key in itertools.chain(few, pairs):
            if key.max() <= most and _joined(key, timeline.ranks).max() + 1 >= 0.99 * task.rows:
                return key
    return np.zeros(task.rows, np.intp)


def _joined(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.intp]:
    """A code for each pair of codes."""
    return pd.factorize(first.astype(np.int64) * (int(second.max()) + 1) + second)[0]
