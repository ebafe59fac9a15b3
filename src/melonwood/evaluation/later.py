"""Whether a score from shuffled rows holds for later dates."""

import dataclasses
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood import stats
from melonwood._wording import decimals_for, figure
from melonwood.evaluation.conclusion.comparison import Comparison
from melonwood.evaluation.conclusion.inference import Experiment
from melonwood.evaluation.conclusion.verdict import called
from melonwood.evaluation.running.trials import RULE_WORDS, try_baselines, try_models
from melonwood.evaluation.scoring.metrics import METRICS, label_for
from melonwood.evaluation.scoring.predictions import Predictions
from melonwood.evaluation.setup.design import Design, Split
from melonwood.evaluation.setup.timeline import Timeline

# Cells cannot tell a trend in time from an effect of age, but new customers are not born later.
_BIRTH = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])|出生", re.IGNORECASE)
_MOST_COLUMNS = 3  # Each costs a fit.
_EARLIER = 0.8  # Of the rows: nearly as many as a fold learns from, or any model would do worse.
_FEWEST_ROWS = 10
_TOLERATED = 0.25  # Of the model's errors, or of its lead on the baseline if that is less.
_CHANCE = 0.01


def check_later_dates(
    result: Comparison, models: dict[str, Any], shuffled: Experiment, seed: int, n_jobs: int | None
) -> Comparison:
    """`result`, with a warning if its model does clearly worse on the latest rows of a date."""
    task, name = shuffled.task, result.recommended or result.ranked[0]
    if task.timeline and shuffled.design.timeline is task.timeline:
        return result
    columns = [column for column in task.dates if not _BIRTH.search(column)]
    columns.sort(key=lambda column: not task.timeline or column != task.timeline.name)
    for column in columns[:_MOST_COLUMNS]:
        design = _latest_rows(task.dates[column], column, shuffled)
        if design is None:
            continue
        trials, _ = try_models({name: models[name]}, task, design, shuffled.metric, seed, n_jobs)
        if trials and _does_worse(trials[name].tests[0], shuffled, name, result.references[0]):
            trials |= try_baselines(models, task, design, shuffled.metric, seed)
            later = dataclasses.replace(shuffled, design=design, trials=trials)
            return dataclasses.replace(
                result,
                headline="The scores do not hold for later dates",
                verdict=f"{result.verdict} Warning: {_warning(later, name, column)}",
                later_score=later.scores.means[name],
            )
    return result


def _latest_rows(seconds: NDArray[Any], column: str, shuffled: Experiment) -> Design | None:
    """A test on the latest fifth of the rows, if they can be scored. Undated rows are learnt."""
    task, known = shuffled.task, np.isfinite(seconds)
    if np.count_nonzero(known) < task.rows / 2:
        return None
    seconds = np.where(known, seconds, seconds[known].min())
    order = np.argsort(seconds, kind="stable")
    late = seconds[order] >= seconds[order[int(_EARLIER * task.rows)]]
    train, test = order[~late], order[late]
    if not _FEWEST_ROWS <= len(test) <= len(train) or np.ptp(task.truth[test]) == 0:
        return None
    timeline = Timeline.of_seconds(seconds, column, found=True)
    splits = [Split(train, test, task.rows)]
    return Design("time", splits, "", shuffled.design.groups, timeline=timeline)


def _does_worse(later: Predictions, shuffled: Experiment, name: str, baseline: str) -> bool:
    """Whether the same rows are predicted much worse from the past than they were in folds."""
    task = shuffled.task
    own, blind = (Predictions.pool(shuffled.trials[n].tests) for n in (name, baseline))
    rows, here, there = np.intersect1d(later.rows, own.rows, return_indices=True)
    weights = np.ones(len(rows)) if task.weights is None else task.weights[rows]
    if np.count_nonzero(weights) < _FEWEST_ROWS:
        return False
    loss = "mse" if task.classes is None else "error" if own.probabilities is None else "brier"
    new, old, base = (
        weights * METRICS[loss].per_row(task, predictions)
        for predictions in (later.take(here), own.take(there), blind.take(there))
    )
    room = min(old.mean(), base.mean() - old.mean())
    if room < 0 or new.mean() - old.mean() <= _TOLERATED * room:
        return False
    return stats.paired_t_test(new, old, 0).pvalue < _CHANCE


def _warning(later: Experiment, name: str, column: str) -> str:
    metric, means = later.metric, later.scores.means
    bar = max((n for n in means if n != name), key=lambda n: metric.lead(means[n], 0))
    if metric.name == "mse":
        metric, means = METRICS["rmse"], {n: mean**0.5 for n, mean in means.items()}
    own, rule = (figure(means[n], decimals_for(means[name], 3)) for n in (name, bar))
    rows = len(later.design.splits[0].test)
    return (
        f"The score does not hold for later dates. On the latest {rows:,} rows by {column!r}, "
        f"after learning from the earlier ones, {called(name)} scores {own} "
        f"({label_for(metric, later.task)}), and {RULE_WORDS.get(bar, f'the {bar}')} {rule}. To "
        f"choose a model for later dates, give {column!r} to --time (time=)."
    )
