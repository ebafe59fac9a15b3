"""Putting models and trivial rules through a design, and scoring what they predict."""

import dataclasses
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from melonwood._errors import InputError
from melonwood._routing import takes_weights
from melonwood._wording import listed
from melonwood.evaluation.baseline import centre
from melonwood.evaluation.running.folds import Fit, run
from melonwood.evaluation.running.naive import NAIVE_WORDS, naive_forecasts
from melonwood.evaluation.scoring.metrics import Metric
from melonwood.evaluation.scoring.predictions import Predictions, read_output
from melonwood.evaluation.scoring.scorers import may_mistake_the_class
from melonwood.evaluation.setup.design import Design, Split
from melonwood.evaluation.setup.task import Task
from melonwood.splits import Rows

BASELINE, FLAG_ALL, FLAG_NONE = "baseline", "flag all", "flag none"
RULE_WORDS = {FLAG_ALL: "flagging every row", FLAG_NONE: "flagging none"} | NAIVE_WORDS

# The training score is there to show overfitting, for which a sample is enough.
_TRAINING_SPLITS, _TRAINING_ROWS = 10, 1_000
_SHUFFLES = 20


@dataclass(frozen=True, eq=False)
class Trial:
    """One model's predictions."""

    tests: list[Predictions]  # For each split.
    training: list[Predictions]  # For samples of training rows; with the bootstrap, for all rows.


def try_models(
    models: dict[str, Any],
    task: Task,
    design: Design,
    metric: Metric,
    seed: int,
    n_jobs: int | None,
) -> tuple[dict[str, Trial], dict[str, str]]:
    """The trial of each model that came through every split, and why each other one did not."""
    fits = _fits(task, design, seed)
    outcomes = run([*models.values()], task, fits, design.groups, seed, n_jobs, metric.scorer)
    trials, failures = {}, {}
    for name, own in zip(models, outcomes, strict=True):
        if errors := [outcome for outcome in own if isinstance(outcome, str)]:
            some = f"{len(errors)} of {len(own)} splits"
            where = "every split" if len(errors) == len(own) else some
            failures[name] = f"failed on {where}: {errors[0]}"
            if any(repr(column) in errors[0] for column in task.leaks.left_out):
                failures[name] += (
                    ". That column is left out as an identifier, unless given in keep="
                )
        else:
            trials[name] = _trial(own, design)
    return trials, failures


def undelivered(models: dict[str, Any], task: Task, metric: Metric) -> Iterator[str]:
    """A note on each thing that was given, but that a model or the scorer has no way to take."""
    unweighted = [name for name, model in models.items() if not takes_weights(model)]
    if task.weights is not None and unweighted:
        yield f"The weights count in every score, but {listed(unweighted)} cannot train with them."
    if metric.scorer and may_mistake_the_class(metric.scorer, task):
        yield (
            f"The scorer sees the classes as they are in y. For it to see {task.positive!r} as "
            "the positive class, give its function the parameter pos_label=1."
        )


def try_baselines(
    models: Collection[str], task: Task, design: Design, metric: Metric, seed: int
) -> dict[str, Trial]:
    """The trials of the trivial rules that a model has to beat."""
    rules = baselines(models, _try_baseline(task, design, metric, seed), task, metric)
    if design.timeline:
        forecasts = naive_forecasts(task, design.timeline, design.splits)
        rules |= {name: Trial(tests, []) for name, tests in forecasts.items() if name not in models}
    if math.isnan(score(rules, task, design, metric).means[next(iter(rules))]):
        raise InputError(
            f"The metric {metric.name!r} is undefined here: the test rows hold only one class or "
            "value. Use another metric, or other splits."
        )
    return rules


def baselines(
    models: Collection[str], baseline: Trial, task: Task, metric: Metric
) -> dict[str, Trial]:
    """The baseline, and flagging all rows or none where those are rules to beat."""
    rules = {f"trivial {BASELINE}" if BASELINE in models else BASELINE: baseline}
    code, by_cost = task.positive_code, metric.name == "cost" and task.binary
    if code is not None and (by_cost or metric.rewards_flagging):
        rules[FLAG_ALL] = _always(code, baseline)
    if code is not None and by_cost:
        rules[FLAG_NONE] = _always(1 - code, baseline)
    if taken := rules.keys() & set(models):
        raise InputError(f"The name {taken.pop()!r} is that of a trivial rule. Choose another.")
    return rules


def predict_baseline(task: Task, metric: Metric, train: Rows, rows: Rows) -> Predictions:
    """What the best constant for the rows in `train` predicts for `rows`."""
    truth, weights = task.truth[train], task.weights_of(train)
    if weights is not None and not weights.any():
        raise InputError("Nothing can be learnt from one of the training parts: its weights are 0.")
    if task.labels:
        totals = np.bincount(truth, weights, len(task.labels))
        priors = np.tile(totals / totals.sum(), (len(rows), 1))
        return read_output(task, rows, task.classes, None, priors)
    return Predictions(rows, np.full(len(rows), centre(truth, weights, metric.median_baseline)))


def _try_baseline(task: Task, design: Design, metric: Metric, seed: int) -> Trial:
    outcomes = []
    for split, row_sets in _fits(task, design, seed):
        # Leaving a row out tilts the priors against it, which would make the baseline too easy.
        train = np.arange(task.rows) if design.kind == "loo" else split.train
        outcome = [predict_baseline(task, metric, train, rows) for rows in row_sets]
        # Over time the priors follow a drift, which any model can do too.
        outcomes.append(outcome if design.kind == "time" else [*map(_unranked, outcome)])
    return _trial(outcomes, design)


def _unranked(predictions: Predictions) -> Predictions:
    """With all rows tied: pooled, the splits' differing priors would give an AUC far below 0.5."""
    if predictions.y_score is None:
        return predictions
    return dataclasses.replace(predictions, y_score=np.broadcast_to(0.0, predictions.y_score.shape))


def _always(code: int, like: Trial) -> Trial:
    """The trial of the rule that gives every row one class."""

    def constant(piece: Predictions) -> Predictions:
        return Predictions(piece.rows, np.full(len(piece.rows), code))

    return Trial([*map(constant, like.tests)], [*map(constant, like.training)])


@dataclass(frozen=True, eq=False)
class Scores:
    """One metric for several trials."""

    by_split: dict[str, list[float]]  # A single score each, if `pooled`.
    means: dict[str, float]
    pooled: bool  # Whether the splits had to be scored as one, since some alone have no score.


def score(
    trials: dict[str, Trial], task: Task, design: Design, metric: Metric, pooled: bool = False
) -> Scores:
    """Score each split, and estimate from that how each model will do on new rows.

    With `pooled`, or where a split alone has no score, all predictions are scored as one.
    """
    smallest = min(len(split.test) for split in design.splits)
    pooled |= design.kind == "loo" and not metric.of_rows
    pooled |= len(design.splits) > 1 and smallest < metric.fewest_rows
    if not pooled:
        by_split = {n: [metric(task, piece) for piece in t.tests] for n, t in trials.items()}
        unscored = np.isnan(list(by_split.values())).all(axis=0)
        pooled = len(design.splits) > 1 and bool(unscored.any())
    if pooled or design.kind == "loo":
        means = {name: metric(task, Predictions.pool(t.tests)) for name, t in trials.items()}
        by_split = {name: [mean] for name, mean in means.items()} if pooled else by_split
    else:
        means = {name: float(np.mean(scores)) for name, scores in by_split.items()}
    if design.kind == "bootstrap":
        means = {n: _632_plus(means[n], t.training[0], task, metric) for n, t in trials.items()}
    return Scores(by_split, means, pooled)


def training_score(trial: Trial, task: Task, metric: Metric) -> float:
    scores = [metric(task, piece) for piece in trial.training]
    defined = [score for score in scores if not math.isnan(score)]
    return float(np.mean(defined)) if defined else math.nan


def _632_plus(held_out: float, on_all: Predictions, task: Task, metric: Metric) -> float:
    """Efron and Tibshirani's blend of the training score and the held-out score."""
    training = metric(task, on_all)
    # The no-information score: that of the same predictions, given to the wrong rows.
    random = np.random.default_rng(0)
    shuffled = (
        dataclasses.replace(on_all, rows=random.permutation(on_all.rows), scored=None)
        for _ in range(_SHUFFLES)
    )
    room = metric.lead(training, np.mean([metric(task, piece) for piece in shuffled]))
    overfit = min(metric.lead(training, held_out), room)
    rate = overfit / room if overfit > 0 else 0
    extra = overfit * 0.368 * 0.632 * rate / (1 - 0.368 * rate)
    return float(0.368 * training + 0.632 * held_out - metric.lead(extra, 0))


def _fits(task: Task, design: Design, seed: int) -> list[Fit]:
    """Each split, and the rows to predict: the test rows, then any training rows."""
    fits = [(split, [split.test]) for split in design.splits]
    if design.kind == "bootstrap":
        everything = np.arange(task.rows)
        return [*fits, (Split(everything, everything[:0], task.rows), [everything])]
    random = np.random.default_rng(seed)
    for split, row_sets in fits[:_TRAINING_SPLITS]:
        size = min(split.train_size, _TRAINING_ROWS)
        row_sets.append(np.sort(random.choice(split.train, size, replace=False)))
    return fits


def _trial(outcomes: list[Any], design: Design) -> Trial:
    tested, extra = outcomes[: len(design.splits)], outcomes[len(design.splits) :]
    training = [predictions for outcome in tested for predictions in outcome[1:]]
    return Trial([outcome[0] for outcome in tested], extra[0] if extra else training)
