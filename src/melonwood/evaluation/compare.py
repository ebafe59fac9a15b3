"""`compare` and `evaluate`: from models and a table to a verdict."""

import dataclasses
import itertools
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.pipeline import Pipeline

from melonwood._errors import InputError
from melonwood.data.frames import snapshot
from melonwood.evaluation.conclusion.comparison import Comparison
from melonwood.evaluation.conclusion.inference import Experiment
from melonwood.evaluation.conclusion.summary import summarize_models
from melonwood.evaluation.intervals import with_intervals
from melonwood.evaluation.later import check_later_dates
from melonwood.evaluation.running.folds import fit_on_all_rows
from melonwood.evaluation.running.trials import Trial, try_baselines, try_models
from melonwood.evaluation.scoring.metrics import choose_metric
from melonwood.evaluation.setup.catalogue import with_estimators
from melonwood.evaluation.setup.design import Design, plan
from melonwood.evaluation.setup.models import as_seed
from melonwood.evaluation.setup.monotone import kept_with, read_limits, with_limits
from melonwood.evaluation.setup.task import Task, build_task
from melonwood.metrics import Costs
from melonwood.stats.significance import check_alpha

_MOST_WARNINGS = 5


def compare(
    models: Any,
    X: Any,
    y: Any,
    *,
    task: str | None = None,
    metric: Any = None,
    cv: Any = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    costs: Costs | None = None,
    positive: Any = None,
    top: float | str | None = None,
    monotone: Mapping[str, Any] | None = None,
    keep: Collection[str] = (),
    alpha: float = 0.05,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Comparison:
    """Score models on shared splits, and say which is better if the data can tell.

    Row numbers and identifiers are left out, and copied rows stay on one side of each split.

    Parameters
    ----------
    models : dict, list or None
        Names that `make_model` knows, such as "forest", or scikit-learn classifiers or regressors,
        pipelines included, which are not changed. A dict gives each its label. None stands for
        "c45" ("cart" for numbers), "linear", "forest" and "boosting".
    X : table of shape (n_rows, n_columns)
        A NumPy array, or a pandas, Polars or Arrow table.
    y : array-like of shape (n_rows,)
        The classes or numbers to predict.
    task : {"classification", "regression"}, optional
        For models given by name. By default that of any estimators; else `infer_task` tells.
    metric : str or scorer, optional
        "cost", "accuracy", "error", "balanced_accuracy", "precision", "recall", "f1", "auc",
        "average_precision", "brier", "log_loss", "mse", "rmse", "mae", "r2", or a scikit-learn
        scorer or its name. By default the cost if there are costs, else the Brier score (accuracy
        if a model gives no probabilities), or the mean squared error.
    cv : int, str, splitter or list of splits, optional
        A number of folds, repeats by folds such as "3x10", "5x2", "holdout", "loo" or
        "bootstrap". By default stratified folds, repeated on small tables. A splitter is followed
        as it is.
    groups : array-like, optional
        Rows that share a value stay in one fold.
    time : str, array-like or False, optional
        Dates or numbers, or the name of their column. Models are tested only on rows later than
        those they learnt from. By default, the date column in whose order the table runs, if there
        is one. False shuffles the rows all the same.
    sample_weight : array-like, optional
        How much each row counts, in training and in the scores.
    costs : Costs, optional
        Each row gets the class of least expected cost, unless the model has a threshold of its own.
    positive : label, optional
        The class to flag. By default `metrics.positive_class` chooses it.
    top : int, float or str, optional
        A budget in place of a threshold: how many of these rows can be flagged, or what share
        (0.05 or "5%"). Each test part gets the same share. The default metric is then
        "precision_at_k"; there are also "lift_at_k", "recall_at_k" and "cost_at_k".
    monotone : dict, optional
        Constraints by column, such as `{"rate": "+", "income": "-"}`: the prediction, or the
        positive class's probability, never falls as a "+" column rises, nor rises with a "-" one.
        Every model must be able to keep them, so "cart" takes the place of "c45" by default.
    keep : list of str, optional
        Columns to use though they look like identifiers. An array's are "x0", "x1" and so on.
    alpha : float, default=0.05
        The accepted chance of calling any difference real when none is.
    n_jobs : int, optional
        The cores to use, by default all. The result does not depend on it.
    random_state : int, default=0
        Seeds the splits, and every model that has no seed of its own.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = mw.datasets.load_credit(return_X_y=True)
    >>> mw.compare(["id3", "forest:n_estimators=30"], X, y, cv=3).ranked[0]
    'forest:n_estimators=30'
    """
    check_alpha(alpha)
    asked, seed = {} if models is None else _named(models), as_seed(random_state)
    goal: dict[str, Any] = {"costs": costs, "positive": positive, "top": top}
    limits, for_classes = read_limits(monotone, X), costs is not None or positive is not None
    named, y, guessed = with_estimators(asked, y, task, for_classes, bool(limits))
    given = {"groups": groups, "time": time, "sample_weight": sample_weight}
    built = build_task(named.values(), X, y, keep=kept_with(keep, limits), **goal, **given)
    named, promise = with_limits(named, limits, built)
    chosen = choose_metric(metric, built, named)
    design = plan(built, cv, seed)
    with _warnings_as_notes() as warned:
        references = try_baselines(named, built, design, chosen, seed)
        trials, failures = try_models(named, built, design, chosen, seed, n_jobs)
        experiment = Experiment(built, design, chosen, trials | references, alpha)
        result = summarize_models(named, experiment, failures)
        result = check_later_dates(result, named, experiment, seed, n_jobs)
    options = {
        "task": task,
        "metric": metric,
        "cv": cv,
        **goal,
        "monotone": monotone,
        "keep": keep or None,
    }
    if isinstance(time, str | bool):
        options["time"] = given.pop("time")
    call = [f"{name}={name}" for name, value in given.items() if value is not None]
    call += [f"{name}={value!r:.200}" for name, value in options.items() if value is not None]
    call += [f"alpha={alpha}"] * (alpha != 0.05) + [f"random_state={seed}"]
    repeat = " ".join(f"mw.compare({asked or list(named)}, X, y, {', '.join(call)})".split())
    notes = guessed + promise + result.notes + warned
    if isinstance(built.X, pd.DataFrame):  # Later changes to the caller's table must not count.
        built = dataclasses.replace(built, X=snapshot(built.X))
    refit = {
        name: partial(_refit, clone(model), built, design, trials.get(name), seed, n_jobs)
        for name, model in named.items()
    }
    return dataclasses.replace(result, notes=notes, repeat=repeat, _refit=refit)


def evaluate(model: Any, X: Any, y: Any, **options: Any) -> Comparison:
    """Estimate how one model will do on new rows, and say whether it beats the baseline.

    Parameters
    ----------
    model : str or estimator
    X : table of shape (n_rows, n_columns)
        A NumPy array, or a pandas, Polars or Arrow table.
    y : array-like of shape (n_rows,)
        The classes or numbers to predict.
    **options
        Those of `compare`.

    Returns
    -------
    Comparison
        Its `score` is the estimate.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = mw.datasets.load_credit(return_X_y=True)
    >>> mw.evaluate("forest:n_estimators=30", X, y, metric="auc", cv=3).score > 0.8
    True
    """
    return compare([model], X, y, **options)


def _refit(
    model: Any, task: Task, design: Design, trial: Trial | None, seed: int, n_jobs: int | None
) -> Any:
    return with_intervals(fit_on_all_rows(model, task, seed, n_jobs), task, design, trial)


def _named(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        items = list(models.items())
    else:
        listing = [models] if hasattr(models, "fit") or isinstance(models, str) else models
        items = [item if isinstance(item, tuple) else (_name_of(item), item) for item in listing]
    if not items:
        raise InputError("There are no models to compare. Pass a dict of names and estimators.")
    named: dict[str, Any] = {}
    for name, model in items:
        spellings = (f"{name} {n}" if n > 1 else str(name) for n in itertools.count(1))
        named[next(spelling for spelling in spellings if spelling not in named)] = model
    return named


def _name_of(model: Any) -> str:
    if isinstance(model, str):
        return model
    return _name_of(model.steps[-1][1]) if isinstance(model, Pipeline) else type(model).__name__


@contextmanager
def _warnings_as_notes() -> Iterator[list[str]]:
    """Gather the models' warnings, so that each is given once and not on every split."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield notes
    messages = (w.message for w in caught if not issubclass(w.category, UndefinedMetricWarning))
    lines = {str(message).strip().partition("\n")[0].rstrip(":") for message in messages}
    notes += [f"A model warned: {line}" for line in sorted(lines)[:_MOST_WARNINGS]]
