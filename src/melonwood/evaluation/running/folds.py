"""Fitting models on training parts, in parallel, and keeping what they predict."""

import dataclasses
import functools
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn import config_context, get_config
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from threadpoolctl import ThreadpoolController

from melonwood._dask import shared
from melonwood._errors import InputError
from melonwood._model.classifier import ProbabilityMixin
from melonwood._model.estimator import TableEstimator
from melonwood._model.wrapper import MetaEstimator
from melonwood._progress import shown_by, track
from melonwood._routing import (
    fit_model,
    for_target,
    learner_of,
    parts,
    takes_weights,
    unwrap,
    will_have,
)
from melonwood._threads import Flag, stop_flag, thread_count, watch
from melonwood.data.learnt import remember_rows
from melonwood.ensemble.forest.estimators import RandomForestClassifier
from melonwood.evaluation.cost_sensitive import CostSensitive
from melonwood.evaluation.scoring.predictions import Predictions, finite, read_output
from melonwood.evaluation.scoring.scorers import Scorer, scored_live
from melonwood.evaluation.setup.design import Split
from melonwood.evaluation.setup.models import prepared, seeds
from melonwood.evaluation.setup.task import Task
from melonwood.splits import Rows
from melonwood.tree.tasks import TreeClassifier

_OWN_THRESHOLD = (CostSensitive, FixedThresholdClassifier, TunedThresholdClassifierCV)
# Finding the loaded libraries takes longer than a small fit.
_native_pools = functools.cache(ThreadpoolController)


Fit = tuple[Split, list[Rows]]  # A split, and the sets of rows to predict after training on it.
FitResult = list[Predictions] | str  # The predictions for each set, or why the fit failed.


class Candidate:
    """A model that is ready for any part of a task's rows."""

    def __init__(self, model: Any, task: Task, groups: Any, scorer: Scorer | None) -> None:
        self.by_costs = task.costs is not None and decides_by_costs(model)
        self.model = for_target(model, task.y, task.costs if self.by_costs else None)
        self.weighted = takes_weights(model)  # If not, a note says so.
        self.groups, self.scorer = groups, scorer

    def fit(self, task: Task, train: Rows, seed: int, threads: int) -> Any:
        model = prepared(self.model, seed, threads)
        # The test rows do the job of the out-of-bag pass, unless that also calibrates.
        if getattr(model, "oob_score", None) == "auto" and not getattr(model, "calibration", None):
            model.oob_score = False
        weights = task.weights_of(train) if self.weighted else None
        groups = None if self.groups is None else self.groups[train]
        if groups is None and np.bincount(train).max() > 1:
            groups = train  # A bootstrap's repeats must not be parted by the model's own folds.
        times = None if task.times is None else task.times[train]
        return fit_model(model, task.take(train), task.y.iloc[train], weights, groups, times)

    def predict(self, model: Any, task: Task, rows: Rows) -> Predictions:
        X = task.take(rows)
        if task.classes is None:
            predictions = Predictions(rows, finite(model.predict(X)).reshape(len(rows)))
        else:
            probabilities = model.predict_proba(X) if hasattr(model, "predict_proba") else None
            implied = self.by_costs if task.costs else _predicts_likeliest(model, probabilities)
            labels = None if implied else model.predict(X)
            needs_margins = probabilities is None and hasattr(model, "decision_function")
            margins = model.decision_function(X) if needs_margins else None
            predictions = read_output(task, rows, model.classes_, labels, probabilities, margins)
        if self.scorer is None:
            return predictions
        scored = scored_live(self.scorer, model, X, task, rows, self.by_costs)
        return dataclasses.replace(predictions, scored=scored)


def run(
    models: list[Any],
    task: Task,
    fits: list[Fit],
    groups: NDArray[Any] | None,
    seed: int,
    n_jobs: int | None,
    scorer: Scorer | None = None,
) -> list[list[FitResult]]:
    """For each model, the outcome of each fit.

    Threads do the work unless a joblib backend says otherwise: our kernels and most of
    scikit-learn's release the GIL, and threads need neither starting nor a copy of the table.
    """
    share = functools.cache(shared)
    ready = [(share(task.seen_by(m)), Candidate(m, task, groups, scorer)) for m in models]
    seeded = zip(fits, seeds(seed, len(fits)), strict=True)
    jobs = [(*pair, fit, fit_seed) for fit, fit_seed in seeded for pair in ready]
    cores = thread_count(n_jobs)
    workers = min(cores, len(jobs))
    # scikit-learn's settings hold for one thread alone.
    attempt = joblib.delayed(functools.partial(_attempt, get_config(), cores // workers))
    outcomes = []
    # Sums in BLAS and OpenMP depend on the thread count, and results must not depend on n_jobs.
    one_thread = _native_pools().limit(limits=1)
    with one_thread, track("Cross-validating", len(jobs)) as advance, stop_flag() as stop:
        calls = (attempt(*job, stop) for job in jobs)
        for outcome in joblib.Parallel(workers, prefer="threads", return_as="generator")(calls):
            outcomes.append(outcome)
            advance(1)
    return [outcomes[position :: len(models)] for position in range(len(models))]


def fit_on_all_rows(model: Any, task: Task, seed: int, n_jobs: int | None) -> Any:
    """`model` fitted as in a fold: without the identifiers, and deciding by any costs."""
    weights = task.weights if takes_weights(model) else None
    model = prepared(model, seed, thread_count(n_jobs))
    model = CostSensitive(model, task.costs) if task.costs and decides_by_costs(model) else model
    X = task.seen_by(model).X
    fit_model(model, X, task.y, weights, task.groups_and_copies, task.times)
    if hasattr(model, "schema_"):  # Another library's model has nowhere to keep them.
        remember_rows(model, X)
    if isinstance(learner := learner_of(model), ProbabilityMixin):
        learner.positive_ = task.positive
    return model


def decides_by_costs(model: Any) -> bool:
    """Whether costs decide for `model`: it has probabilities, and no threshold of its own."""
    own = any(isinstance(part, _OWN_THRESHOLD) for part in parts(model))
    # A pipeline or a search predicts as its member does, which may be a tree with costs.
    deciders = (m for m in unwrap(model) if not (isinstance(m, Pipeline) or hasattr(m, "refit")))
    own = own or getattr(next(deciders, None), "costs", None) is not None
    return will_have(model, "predict_proba") and not own


def _attempt(
    config: Any, threads: int, task: Task, candidate: Candidate, fit: Fit, seed: int, stop: Flag
) -> FitResult:
    split, row_sets = fit
    try:
        # OpenMP's limit holds for the thread that sets it.
        with (
            shown_by(None),
            watch(stop),
            config_context(**config),
            _native_pools().limit(limits=1, user_api="openmp"),
        ):
            model = candidate.fit(task, split.train, seed, threads)
            return [candidate.predict(model, task, rows) for rows in row_sets]
    except Exception as error:
        ours = all(isinstance(p, TableEstimator | MetaEstimator) for p in parts(candidate.model))
        if ours and not isinstance(error, InputError | MemoryError):
            raise  # A bug must not pass for a model that does not suit the table.
        message = " ".join(str(error).strip().partition("\n")[0].split())
        return f"{message or type(error).__name__:.300}".rstrip(".")


def _predicts_likeliest(model: Any, probabilities: Any) -> bool:
    """Whether asking for classes too would walk the trees again for nothing.

    Our models predict the likeliest class, but some have a rule of their own for a tie.
    """
    inherited = type(model).predict in (RandomForestClassifier.predict, TreeClassifier.predict)
    if not inherited or getattr(model, "costs", None) is not None:
        return False
    likeliest = probabilities >= probabilities.max(axis=1, keepdims=True) - 1e-5
    return np.count_nonzero(likeliest) == len(probabilities)
