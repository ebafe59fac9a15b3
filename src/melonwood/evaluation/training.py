"""Training the model that will be used, with an honest estimate of how it will do."""

import dataclasses
from typing import Any

import numpy as np

from melonwood._routing import fit_model
from melonwood._threads import thread_count
from melonwood.data.learnt import remember_rows
from melonwood.evaluation.conclusion.comparison import Comparison
from melonwood.evaluation.conclusion.inference import Evidence
from melonwood.evaluation.conclusion.summary import summarize_models
from melonwood.evaluation.cost_sensitive import CostSensitive
from melonwood.evaluation.running.trials import Trial, try_models, try_references
from melonwood.evaluation.scoring.metrics import choose_metric
from melonwood.evaluation.scoring.predictions import Predictions, read_output
from melonwood.evaluation.setup.design import Design, Split, plan
from melonwood.evaluation.setup.models import prepared
from melonwood.evaluation.setup.task import Problem

LEAST_COVERAGE = 0.9  # Of the rows, by out-of-bag predictions. Below it, cross-validate.


def train(model: Any, problem: Problem, seed: int, n_jobs: int | None) -> Any:
    """`model` fitted on all rows, without the identifiers, and deciding by any costs."""
    model = prepared(model, seed, thread_count(n_jobs))
    model = CostSensitive(model, problem.costs) if problem.costs else model
    X = problem.seen_by(model).X
    fit_model(model, X, problem.y, problem.weights, problem.groups_and_copies)
    remember_rows(model, X)
    return model


def assess(
    name: str, fitted: Any, problem: Problem, metric: Any, seed: int, n_jobs: int | None
) -> Comparison:
    """Score the outcome of `train` on its out-of-bag rows or, failing that, by cross-validation."""
    model = inner = fitted
    if isinstance(fitted, CostSensitive):  # Each fold is given the costs anew.
        model, inner = fitted.estimator, fitted.estimator_
    models, failures = {name: model}, dict[str, str]()
    chosen = choose_metric(metric, problem, models)
    # Out-of-bag rows are judged by trees that saw their future.
    if problem.time is None and (said := _out_of_bag(inner, problem)):
        split = Split(np.arange(problem.rows), said.rows, problem.rows)
        design = Design("oob", [split], "out-of-bag predictions", problem.groups_and_copies)
        trials = {name: Trial([said], [])}
    else:
        design = plan(problem, None, seed)
        trials, failures = try_models(models, problem, design, chosen, seed, n_jobs)
    references = try_references(models, problem, design, chosen, seed)
    if design.kind == "oob":
        references = {n: dataclasses.replace(t, training=[]) for n, t in references.items()}
    return summarize_models(
        models, Evidence(problem, design, chosen, trials | references, 0.05), failures
    )


def _out_of_bag(model: Any, problem: Problem) -> Predictions | None:
    values = getattr(model, "oob_decision_function_" if problem.labels else "oob_prediction_", None)
    if values is None:
        return None
    rows = np.flatnonzero(~np.isnan(values.reshape(problem.rows, -1)[:, 0]))
    if len(rows) < LEAST_COVERAGE * problem.rows:
        return None
    if problem.labels:
        return read_output(problem, rows, model.classes_, None, values[rows])
    return Predictions(rows, values[rows])
