"""Training the model that will be used, with an honest estimate of how it will do."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from melonwood._errors import InputError
from melonwood._routing import require_weighable
from melonwood.evaluation.conclusion.comparison import Comparison
from melonwood.evaluation.conclusion.inference import Experiment
from melonwood.evaluation.conclusion.summary import summarize_models
from melonwood.evaluation.cost_sensitive import CostSensitive
from melonwood.evaluation.intervals import with_intervals
from melonwood.evaluation.later import check_later_dates
from melonwood.evaluation.running.folds import fit_on_all_rows
from melonwood.evaluation.running.trials import Trial, try_baselines, try_models
from melonwood.evaluation.scoring.metrics import choose_metric
from melonwood.evaluation.scoring.predictions import Predictions, read_output
from melonwood.evaluation.setup.catalogue import with_estimators
from melonwood.evaluation.setup.design import Design, Split, plan
from melonwood.evaluation.setup.models import as_seed
from melonwood.evaluation.setup.monotone import kept_with, read_limits, with_limits
from melonwood.evaluation.setup.task import Task, build_task

LEAST_COVERAGE = 0.9  # Of the rows, by out-of-bag predictions. Below it, cross-validate.


def train(
    model: Any,
    X: Any,
    y: Any,
    *,
    task: str | None = None,
    metric: Any = None,
    monotone: Mapping[str, Any] | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    **options: Any,
) -> tuple[Any, Comparison | None]:
    """Fit a model on all rows and estimate how it will do on new ones, as `melonwood fit` does.

    Identifiers are left out, and copied rows never score each other. The model remembers which rows
    it learnt, so that `predict_file` can say when it is given them again.

    Parameters
    ----------
    model : str or estimator
        A name that `make_model` knows, or a classifier or regressor, which is not changed.
    X : table of shape (n_rows, n_columns)
    y : array-like of shape (n_rows,)
    task : {"classification", "regression"}, optional
        For a model given by name. By default `infer_task` tells.
    metric : str or scorer, optional
        What to score by, as in `compare`.
    monotone : dict, optional
        Constraints by column, such as `{"rate": "+", "income": "-"}`: the prediction, or the
        positive class's probability, never falls as a "+" column rises, nor rises with a "-" one.
    n_jobs : int, optional
        The cores to use, by default all.
    random_state : int, default=0
        Seeds any folds, and a model that has no seed of its own.
    **options
        `groups`, `time`, `sample_weight`, `costs`, `positive` and `keep`, as in `compare`.

    Returns
    -------
    model : estimator
        The fitted model. With `costs`, a `CostSensitive` that predicts the cheapest class.
    result : Comparison or None
        Its score against the baseline: out of bag, on boosting's inner folds or, failing that,
        cross-validated. None, with a logged warning, if the rows allow no honest score.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = mw.datasets.load_credit(return_X_y=True)
    >>> model, result = mw.train("forest:n_estimators=30", X, y, costs=mw.Costs(4, 1, "bad"))
    >>> result.design, model.threshold_
    ('out-of-bag predictions', 0.2)
    """
    name, seed = model if isinstance(model, str) else type(model).__name__, as_seed(random_state)
    for_classes = any(options.get(option) is not None for option in ("costs", "positive"))
    models, y, notes = with_estimators({name: model}, y, task, for_classes)
    limits = read_limits(monotone, X)
    options["keep"] = kept_with(options.get("keep", ()), limits)
    built = build_task(models.values(), X, y, **options)
    models, promise = with_limits(models, limits, built)
    choose_metric(metric, built, models)  # A typing error should cost no wait.
    if built.weights is not None:
        require_weighable(models[name])
    fitted = fit_on_all_rows(models[name], built, seed, n_jobs)
    try:
        result = assess(name, fitted, built, metric, seed, n_jobs, given=models[name])
    except InputError as error:  # Such as a class too rare to be split. The model is still sound.
        warn_of_no_score(built, str(error))
        return fitted, None
    fitted = with_intervals(fitted, built, result._design, result._trials[name])
    return fitted, dataclasses.replace(result, notes=notes + promise + result.notes)


def warn_of_no_score(task: Task, why: str) -> None:
    lines = [*task.leaks.notes, f"There is no honest score. {why}"]
    logging.getLogger(__name__).warning("\n".join(lines))


def assess(
    name: str,
    fitted: Any,
    task: Task,
    metric: Any,
    seed: int,
    n_jobs: int | None,
    oob: Any = None,
    given: Any = None,
) -> Comparison:
    """Score a fitted model on the rows that its fit held out or, failing that, by cross-validation.

    `oob` stands for the out-of-bag predictions of a forest that does not keep them. `given` is the
    model before it was seeded, so that each fold seeds it as `compare` would.
    """
    model = inner = fitted
    if isinstance(fitted, CostSensitive):  # Each fold is given the costs anew.
        model, inner = fitted.estimator, fitted.estimator_
    models, failures = {name: model if given is None else given}, dict[str, str]()
    chosen = choose_metric(metric, task, models)
    # Out-of-bag rows are judged by trees that saw their future.
    if task.timeline is None and (found := _held_out(inner, task, oob)):
        predicted, words = found
        split = Split(np.arange(task.rows), predicted.rows, task.rows)
        design = Design("oob", [split], words, task.groups_and_copies)
        trials = {name: Trial([predicted], [])}
    else:
        design = plan(task, None, seed)
        trials, failures = try_models(models, task, design, chosen, seed, n_jobs)
    references = try_baselines(models, task, design, chosen, seed)
    if design.kind == "oob":
        references = {n: dataclasses.replace(t, training=[]) for n, t in references.items()}
    experiment = Experiment(task, design, chosen, trials | references, 0.05)
    result = summarize_models(models, experiment, failures)
    return check_later_dates(result, models, experiment, seed, n_jobs)


def _held_out(model: Any, task: Task, oob: Any) -> tuple[Predictions, str] | None:
    """What a fit predicted for rows that it had set aside, and the words for those."""
    values = getattr(model, "oob_decision_function_" if task.labels else "oob_prediction_", oob)
    if inner := getattr(model, "held_out_", None):
        values = inner.predictions if oob is None else oob
    if values is None:
        return None
    rows = np.flatnonzero(~np.isnan(values.reshape(task.rows, -1)[:, 0]))
    if inner:  # Its folds stop once they have held out enough rows.
        words = f"boosting's inner folds, which held out {len(rows):,} of them"
    elif len(rows) >= LEAST_COVERAGE * task.rows:
        words = "out-of-bag predictions"
    else:
        return None
    if task.labels:
        return read_output(task, rows, model.classes_, None, values[rows]), words
    return Predictions(rows, values[rows]), words
