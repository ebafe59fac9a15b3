"""A comparison under a budget: its test on one set of rows, and what the verdict says of it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from melonwood.evaluation.scoring.metrics import Metric
from melonwood.evaluation.scoring.predictions import Predictions
from melonwood.evaluation.setup.design import Design
from melonwood.evaluation.setup.task import Task
from melonwood.stats import Significance
from melonwood.stats.significance import differences

TEST = "paired t test on the rows' influence"
_FEW_FLAGGED = 5


class _Influence(NamedTuple):
    precision: float
    pulls: NDArray[Any]  # By unit. Their squares add up to the variance of the precision.
    step: float  # By how much one flagged unit can move it


def influence_test(
    task: Task, units: NDArray[np.intp], a: Predictions, b: Predictions | None, alpha: float
) -> Significance:
    """Of the difference between two models' precision in the top or, without `b`, of one's."""
    first = _influence(task, a, units)
    second = _Influence(0, 0 * first.pulls, 0) if b is None else _influence(task, b, units)
    difference, df = float(differences(first.precision, second.precision)), int(units.max())
    error = math.sqrt(np.square(first.pulls - second.pulls).sum() * (df + 1) / df)
    return _t_test(TEST, difference, error, max(first.step, second.step), df, alpha)


def for_short_lists(
    found: Significance, task: Task, metric: Metric, tests: list[list[Predictions]]
) -> Significance:
    """A t test over the splits of these `tests`, allowing for how few rows a budget flags."""
    if not (metric.of_top and task.top and isinstance(found.df, int | float)):
        return found
    if not any(np.ptp(np.asarray(own[0].y_score), axis=0).any() for own in tests):
        return found  # A rule that ties all the rows has no list.
    rows = np.unique(np.concatenate([tested.rows for tested in tests[0]]))
    weights = np.ones(len(rows)) if task.weights is None else task.weights[rows]
    # What a hit is worth in each metric, beside the precision.
    prevalence = np.average(task.truth[rows] == task.positive_code, weights=weights)
    mistakes = task.costs.matrix_for(task.labels).sum() if task.costs else 0
    worth = {
        "lift_at_k": 1 / prevalence,
        "recall_at_k": task.top.share / prevalence,
        "cost_at_k": task.top.share * mistakes,
    }.get(metric.name, 1)
    step = worth * np.square(weights / weights.sum()).sum() / task.top.share
    error = (found.high - found.low) / 2 / stdtrit(found.df, 1 - found.alpha / 2)
    return _t_test(found.method, found.difference, error, step, found.df, found.alpha)


def _t_test(
    method: str, difference: float, error: float, step: float, df: float, alpha: float
) -> Significance:
    # As Agresti and Caffo do, add a hit and a miss: a short list may hold only one kind by chance.
    error = math.sqrt(error**2 + 2 * step**2)
    margin = error * stdtrit(df, 1 - alpha / 2)
    return Significance(
        method=method,
        statistic=difference / error,
        pvalue=2 * stdtr(df, -abs(difference / error)),
        df=df,
        difference=difference,
        low=difference - margin,
        high=difference + margin,
        alpha=alpha,
    )


def _influence(task: Task, predictions: Predictions, units: NDArray[np.intp]) -> _Influence:
    """A flagged row pushes out the last one, so it counts by how it differs from the rows there."""
    assert task.top
    hits, top = task.truth[predictions.rows] == task.positive_code, task.top.share
    weights = task.weights_of(predictions.rows)
    weights = np.full(len(hits), 1 / len(hits)) if weights is None else weights / weights.sum()
    scores = np.asarray(predictions.y_score)[:, task.positive_code]
    tie = np.unique(-scores, return_inverse=True)[1]
    tied = np.bincount(tie, weights)
    ends = tied.cumsum()
    flagged = ((top - ends + tied) / np.where(tied, tied, 1)).clip(0, 1)[tie] / top

    reach = (top * len(hits)) ** 0.8 / 2 / len(hits)  # The usual rate for a window's width
    near = np.clip([top - reach, top + reach], 0, 1)
    caught = np.interp(near, np.r_[0, ends], np.r_[0, np.bincount(tie, weights * hits).cumsum()])
    pulls = flagged * (hits - np.ptp(caught) / np.ptp(near))
    return _Influence(
        float((weights * flagged * hits).sum()),
        np.bincount(units, weights * (pulls - (weights * pulls).sum())),
        float(np.square(np.bincount(units, weights * flagged)).sum()),
    )


def rule(task: Task) -> str:
    """What to do with a model's scores."""
    assert task.top
    rows = f"{task.top.share * task.top.rows:,.0f} of {task.top.rows:,.0f}"
    return (
        f"Flag the {100 * task.top.share:.3g}% of rows ({rows}) that are likeliest to be "
        f'"{task.positive}".'
    )


def notes(task: Task, design: Design, best: list[Predictions]) -> Iterator[str]:
    """How the budget was shared out, and how it stands to any costs, by the `best` model."""
    if not (top := task.top):
        return
    tested = np.mean([len(split.test) for split in design.splits])
    if tested < task.rows:
        flagged = top.share * tested
        some = f"{flagged:,.0f}" if flagged >= 10 else f"{flagged:.2g}"
        yield f"Each test part flags the same share of its rows: about {some} of them." + (
            " So few make the scores rough. If the budget is for a smaller batch than this table, "
            "give it as a share, such as 5%."
        ) * bool(flagged < _FEW_FLAGGED)
    pooled = Predictions.pool(best)
    if task.costs and task.costs.matrix is None and pooled.probabilities is not None:
        above = pooled.probabilities[:, task.positive_code] > task.costs.threshold
        worth = np.average(above, weights=task.weights_of(pooled.rows))
        advice = f"so a {'larger' if worth > top.share else 'smaller'} budget would pay"
        yield (
            "Under a budget, the model of the best precision is also the cheapest. The costs alone "
            f"would flag {100 * worth:.3g}% of the rows (those above {task.costs.threshold:.3g}), "
            f"{advice}."
        )
