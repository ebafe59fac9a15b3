"""Fitting models on training parts, in parallel, and keeping what they predict."""

import dataclasses
import functools
from dataclasses import dataclass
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
from melonwood._model.estimator import TableEstimator
from melonwood._model.wrapper import MetaEstimator
from melonwood._progress import shown_by, track
from melonwood._routing import fit_model, for_target, parts, takes_weights, unwrap, will_have
from melonwood._threads import Flag, stop_flag, thread_count, watch
from melonwood.ensemble.forest import RandomForestClassifier
from melonwood.evaluation.cost_sensitive import CostSensitive
from melonwood.evaluation.scoring.predictions import Predictions, finite, read_output
from melonwood.evaluation.scoring.scorers import Scorer, scored_live
from melonwood.evaluation.setup.design import Split
from melonwood.evaluation.setup.models import prepared
from melonwood.evaluation.setup.task import Task
from melonwood.splits import Rows
from melonwood.tree.tasks import TreeClassifier

_OWN_THRESHOLD = (CostSensitive, FixedThresholdClassifier, TunedThresholdClassifierCV)
# Finding the loaded libraries takes longer than a small fit.
_native_pools = functools.cache(ThreadpoolController)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model that is ready for any part of a task's rows."""

    model: Any
    by_costs: bool  # Whether the task's costs make its decisions.
    weighted: bool  # Whether it trains with the weights. If not, a note says so.


def candidate(model: Any, task: Task) -> Candidate:
    costs = task.costs if decides_by_costs(model) else None
    return Candidate(for_target(model, task.y, costs), costs is not None, takes_weights(model))


@dataclass(frozen=True, eq=False)
class Job:
    """One fit, and the sets of rows to predict afterwards."""

    candidate: Candidate
    split: Split
    predict: list[Rows]
    seed: int
    groups: NDArray[Any] | None = None
    scorer: Scorer | None = None


def run(
    jobs: list[tuple[Task, Job]], n_jobs: int | None, label: str
) -> list[list[Predictions] | str]:
    """Each job's predictions, or why it failed.

    Threads do the work unless a joblib backend says otherwise: our kernels and most of
    scikit-learn's release the GIL, and threads need neither starting nor a copy of the table.
    """
    cores = thread_count(n_jobs)
    workers = min(cores, len(jobs))
    sent = {task: shared(task) for task in {task for task, _ in jobs}}
    # scikit-learn's settings hold for one thread alone.
    attempt = joblib.delayed(functools.partial(_attempt, get_config()))
    outcomes = []
    # Sums in BLAS and OpenMP depend on the thread count, and results must not depend on n_jobs.
    with track(label, len(jobs)) as advance, _native_pools().limit(limits=1), stop_flag() as stop:
        calls = (attempt(sent[task], job, cores // workers, stop) for task, job in jobs)
        for outcome in joblib.Parallel(workers, prefer="threads", return_as="generator")(calls):
            outcomes.append(outcome)
            advance(1)
    return outcomes


def decides_by_costs(model: Any) -> bool:
    """Whether costs decide for `model`: it has probabilities, and no threshold of its own."""
    own = any(isinstance(part, _OWN_THRESHOLD) for part in parts(model))
    # A pipeline or a search predicts as its member does, which may be a tree with costs.
    deciders = (m for m in unwrap(model) if not (isinstance(m, Pipeline) or hasattr(m, "refit")))
    own = own or getattr(next(deciders, None), "costs", None) is not None
    return will_have(model, "predict_proba") and not own


def _attempt(
    config: dict[str, Any], task: Task, job: Job, threads: int, stop: Flag
) -> list[Predictions] | str:
    try:
        # OpenMP's limit holds for the thread that sets it.
        with (
            shown_by(None),
            watch(stop),
            config_context(**config),
            _native_pools().limit(limits=1, user_api="openmp"),
        ):
            model = _fit(task, job, threads)
            return [_predict(model, task, rows, job) for rows in job.predict]
    except Exception as error:
        ours = all(
            isinstance(p, TableEstimator | MetaEstimator) for p in parts(job.candidate.model)
        )
        if ours and not isinstance(error, InputError | MemoryError):
            raise  # A bug must not pass for a model that does not suit the table.
        message = " ".join(str(error).strip().partition("\n")[0].split())
        return f"{message or type(error).__name__:.300}".rstrip(".")


def _fit(task: Task, job: Job, threads: int) -> Any:
    model, train = prepared(job.candidate.model, job.seed, threads), job.split.train
    if getattr(model, "oob_score", None) == "auto":  # The test rows do its job here.
        model.oob_score = False
    weights = task.weights_of(train) if job.candidate.weighted else None
    groups = None if job.groups is None else job.groups[train]
    if groups is None and np.bincount(train).max() > 1:
        groups = train  # A bootstrap's repeats must not be parted by the model's own folds.
    return fit_model(model, task.take(train), task.y.iloc[train], weights, groups)


def _predict(model: Any, task: Task, rows: Rows, job: Job) -> Predictions:
    X, by_costs = task.take(rows), job.candidate.by_costs
    if task.classes is None:
        predictions = Predictions(rows, finite(model.predict(X)).reshape(len(rows)))
    else:
        probabilities = model.predict_proba(X) if hasattr(model, "predict_proba") else None
        implied = by_costs if task.costs else _predicts_likeliest(model, probabilities)
        labels = None if implied else model.predict(X)
        needs_margins = probabilities is None and hasattr(model, "decision_function")
        margins = model.decision_function(X) if needs_margins else None
        predictions = read_output(task, rows, model.classes_, labels, probabilities, margins)
    if job.scorer is None:
        return predictions
    scored = scored_live(job.scorer, model, X, task, predictions, by_costs)
    return dataclasses.replace(predictions, scored=scored)


def _predicts_likeliest(model: Any, probabilities: Any) -> bool:
    """Whether asking for classes too would walk the trees again for nothing.

    Our models predict the likeliest class, but some have a rule of their own for a tie.
    """
    inherited = type(model).predict in (RandomForestClassifier.predict, TreeClassifier.predict)
    if not inherited or getattr(model, "costs", None) is not None:
        return False
    likeliest = probabilities >= probabilities.max(axis=1, keepdims=True) - 1e-5
    return np.count_nonzero(likeliest) == len(probabilities)
