"""Why a comparison shows too little, or too much, and what to do about it."""

import dataclasses
import math

import numpy as np

from melonwood._wording import counted, listed
from melonwood.evaluation.conclusion.inference import Experiment
from melonwood.evaluation.running.naive import NAIVE_WORDS
from melonwood.evaluation.running.trials import FLAG_ALL
from melonwood.evaluation.scoring.metrics import METRICS
from melonwood.evaluation.scoring.predictions import Predictions

_EXTREME_ROWS = 0.01  # Of a normal target, these hold 8% of the squared error.
SMALL_GAIN = 0.1  # Of the baseline's errors.
_NEARLY_PERFECT = 0.99
_EASY = 0.9  # If repeating the past does this well, a perfect score needs no leak to explain it.
_FEWEST_ROWS = 30  # Among fewer, a perfect score may be luck.


def remedy(experiment: Experiment, best: str, bar: str, lead: float, most: float) -> str:
    """Why `best` is not shown to beat `bar`, given its `lead` and the `most` that this may be."""
    metric, task = experiment.metric, experiment.task
    if metric.name == "recall" and bar == FLAG_ALL:
        return "Flagging every row has perfect recall, so compare by cost or by F1."
    if tail := _long_tail(experiment):
        return tail
    small = SMALL_GAIN * experiment.errors(bar)
    if lead > small:
        return shortage(experiment)
    if bar in NAIVE_WORDS:
        return (
            "The target's own past tells as much as these columns: forecast by that rule, or add "
            "earlier values of the target as columns."
        )
    if text := task.leaks.free_text:
        return (
            f"The free text in {listed(map(repr, text))} was not used: turn it into numbers with "
            "a vectorizer, such as scikit-learn's TfidfVectorizer."
        )
    if auc := _proven_auc(experiment, best):
        return (
            f"Yet the columns tell something, as it ranks the rows better than chance (AUC "
            f"{auc:.2f}): if a ranking will serve, compare by --metric auc."
        )
    if most > small:
        return f"The columns may tell nothing, or {experiment.scarcest} may be too few to show it."
    return "Little or nothing was learnt from these columns: try others, or another kind of model."


def shortage(experiment: Experiment) -> str:
    """What keeps a test from confirming a large lead."""
    if tail := _long_tail(experiment):
        return tail
    if (timeline := experiment.design.timeline) and len(timeline.times) >= _FEWEST_ROWS:
        return "The difference varies too much over time to be relied on."
    if experiment.few_folds:
        folds = len(experiment.design.splits)
        return f"With {folds} folds the test is weak: use more, as with --cv 10."
    return f"It would take more than {experiment.scarcest} to tell."


def too_good(experiment: Experiment, best: str) -> str | None:
    """A warning if `best` hardly ever errs: in any class, as a rare one is easily overlooked."""
    naive = (_merit(experiment, name) for name in NAIVE_WORDS if name in experiment.trials)
    if not _merit(experiment, best) >= _NEARLY_PERFECT or any(merit >= _EASY for merit in naive):
        return None
    return (
        "The best predictions are almost perfect, which often means a leak. Check that each "
        "column is known before the outcome, and that the tested rows are new to the model."
    )


def _merit(experiment: Experiment, name: str) -> float:
    """R², or the recall of the worst class. NaN where the rows are too few to tell."""
    task, predictions = experiment.task, Predictions.pool(experiment.trials[name].tests)
    truth = task.truth[predictions.rows]
    if len(np.unique(predictions.rows)) < _FEWEST_ROWS or (truth == truth[0]).all():
        return math.nan
    if task.classes is None:
        return METRICS["r2"](task, predictions)
    # Costs may flag rows that the model knows to be unlikely.
    probabilities = predictions.probabilities
    y_pred = predictions.y_pred if probabilities is None else probabilities.argmax(axis=1)
    return float(1 - (np.bincount(truth, y_pred != truth) / np.bincount(truth).clip(1)).max())


def _long_tail(experiment: Experiment) -> str | None:
    """The cause and the cure, if a few rows decide a squared error."""
    truth = experiment.task.truth
    if not experiment.metric.squares_errors or (truth == truth[0]).all():
        return None
    squares = np.sort(np.square((truth - truth.mean()) / np.ptp(truth)))
    held = squares[::-1][: math.ceil(_EXTREME_ROWS * len(truth))].cumsum() / squares.sum()
    if held[-1] < 0.4 or len(truth) < 20:
        return None
    extreme = int(held.searchsorted(0.9 * held[-1])) + 1  # If they are few, they may be typos.
    logs = ", or predict its logarithm" if truth.min() > 0 else ""
    return (
        f"The target has a long tail, with {held[extreme - 1]:.0%} of its variance in "
        f"{counted(extreme, 'row')}: compare by --metric mae{logs}."
    )


def _proven_auc(experiment: Experiment, name: str) -> float | None:
    """The model's AUC, if it is shown to be above chance and is not what was compared."""
    if experiment.metric.needs == "y_score" or experiment.trials[name].tests[0].y_score is None:
        return None
    own = {name: experiment.trials[name]}
    by_auc = dataclasses.replace(experiment, metric=METRICS["auc"], trials=own)
    return by_auc.scores.means[name] if by_auc.interval(name)[0] > 0.5 else None
