"""Scores along time: by period, and by the shorter blocks that the test and the plot need."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood.evaluation.running.trials import Trial
from melonwood.evaluation.scoring.metrics import Metric
from melonwood.evaluation.scoring.predictions import Predictions
from melonwood.evaluation.setup.task import Task
from melonwood.evaluation.setup.timeline import Timeline
from melonwood.splits import Rows

_TESTED_BLOCKS = 20
_STEADY = 0.95  # Of the blocks.


def block_scores(
    trials: dict[str, Trial], task: Task, timeline: Timeline, metric: Metric
) -> dict[str, NDArray[np.float64]]:
    """For each trial, a series of scores whose mean is its mean over the periods.

    They are jackknife pseudo-values: a block's own score if the metric is a mean over rows, and
    its pull on the period's score if not. Where that is undefined, periods stay whole.
    """
    periods = [timeline.ranks[tested.rows] for tested in next(iter(trials.values())).tests]
    order = np.argsort([ranks.min() for ranks in periods])
    count = min(math.ceil(_TESTED_BLOCKS / len(periods)), *(len(np.unique(p)) for p in periods))
    blocks = [_blocks(ranks, count) for ranks in periods]

    def series(trial: Trial, count: int) -> NDArray[np.float64]:
        values = []
        for at in order:
            tested = trial.tests[at]
            others = (tested.take(np.flatnonzero(blocks[at] != block)) for block in range(count))
            without = np.array([metric(task, rest) for rest in others] if count > 1 else [0.0])
            values.append(metric(task, tested) + (count - 1) * (without.mean() - without))
        return np.concatenate(values)

    whole = {name: series(trial, 1) for name, trial in trials.items()}
    cut = {name: series(trial, count) for name, trial in trials.items()}
    defined = all(np.isfinite(cut[n]).all() for n in trials if np.isfinite(whole[n]).all())
    return cut if defined else whole


def swell(a: NDArray[Any], b: NDArray[Any], perfect: float) -> NDArray[np.float64]:
    """The part of a steady lead's variation that only follows the size of the errors.

    Errors of 1 against 10 in summer and 3 against 30 in winter leave no doubt of the leader, though
    the lead varies. Without this part, whose mean is 0, the variance is that of a ratio of means.
    A lead that is not steady keeps it all: one bad stretch would otherwise pass for a ratio.
    """
    lead, size = np.mean(a - b), a + b - 2 * perfect
    if not lead or not size.mean() or np.mean((a - b) * np.sign(lead) > 0) < _STEADY:
        return np.zeros(len(a))
    return lead * (size / size.mean() - 1)


def scores_along(
    trials: dict[str, Trial], task: Task, timeline: Timeline, metric: Metric, blocks: int = 1
) -> pd.DataFrame:
    """The `start`, `end` and `rows` of each period, or of so many `blocks` of each, and scores."""
    spans, scores = [], []
    for tests in zip(*(trial.tests for trial in trials.values()), strict=True):
        ranks = timeline.ranks[tests[0].rows]
        block = _blocks(ranks, blocks)
        for positions in (np.flatnonzero(block == one) for one in np.unique(block)):
            start, end = timeline.times[[ranks[positions].min(), ranks[positions].max()]]
            spans.append((start, end, len(positions)))
            scores.append([metric(task, part) for part in _taken(tests, positions)])
    index = pd.MultiIndex.from_tuples(spans, names=["start", "end", "rows"])
    return pd.DataFrame(scores, index, list(trials)).sort_index()


def _taken(tests: Sequence[Predictions], positions: Rows) -> Sequence[Predictions]:
    # A whole period keeps the score that the caller's scorer gave it.
    return tests if len(positions) == len(tests[0].rows) else [t.take(positions) for t in tests]


def _blocks(ranks: NDArray[Any], count: int) -> NDArray[np.intp]:
    """Cut rows into up to `count` runs of as many times. The rows of one time are never parted."""
    times, places = np.unique(ranks, return_inverse=True)
    return places * count // len(times)
