"""Fitting models on training parts, in parallel, and keeping what they predict."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from threadpoolctl import ThreadpoolController

from melonwood._dask import shared
from melonwood._progress import shown_by, track
from melonwood._threads import Flag, stop_flag, thread_count, watch
from melonwood._wrapper import fit_keywords
from melonwood.evaluation.cost_sensitive import CostSensitive
from melonwood.evaluation.design import Split
from melonwood.evaluation.models import parts, prepared, splits_by_groups
from melonwood.evaluation.predictions import Predictions, finite, read_output
from melonwood.evaluation.problem import Problem
from melonwood.evaluation.scorers import Scorer, call_scorer
from melonwood.splits import Rows

_OWN_THRESHOLD = (CostSensitive, FixedThresholdClassifier, TunedThresholdClassifierCV)
# Finding the loaded libraries takes longer than a small fit.
_native_pools = functools.cache(ThreadpoolController)


@dataclass(frozen=True, eq=False)
class Job:
    """One fit, and the sets of rows to predict afterwards."""

    model: Any
    split: Split
    predict: list[Rows]
    seed: int
    groups: NDArray[Any] | None = None
    scorer: Scorer | None = None


def run(
    jobs: list[tuple[Problem, Job]], n_jobs: int | None, label: str
) -> list[list[Predictions] | str]:
    """Each job's predictions, or why it failed.

    Threads do the work unless a joblib backend says otherwise: our kernels and most of
    scikit-learn's release the GIL, and threads need neither starting nor a copy of the table.
    """
    cores = thread_count(n_jobs)
    workers = min(cores, len(jobs))
    sent = {problem: shared(problem) for problem in {problem for problem, _ in jobs}}
    attempt = joblib.delayed(_attempt)
    outcomes = []
    # Sums in BLAS and OpenMP depend on the thread count, and results must not depend on n_jobs.
    with track(label, len(jobs)) as advance, _native_pools().limit(limits=1), stop_flag() as stop:
        calls = (attempt(sent[problem], job, cores // workers, stop) for problem, job in jobs)
        for outcome in joblib.Parallel(workers, prefer="threads", return_as="generator")(calls):
            outcomes.append(outcome)
            advance(1)
    return outcomes


def decides_by_costs(model: Any) -> bool:
    """Whether costs decide for `model`: it has probabilities, and no threshold of its own."""
    own = any(isinstance(part, _OWN_THRESHOLD) for part in parts(model))
    return hasattr(model, "predict_proba") and not own


def _attempt(problem: Problem, job: Job, threads: int, stop: Flag) -> list[Predictions] | str:
    try:
        # OpenMP's limit holds for the thread that sets it.
        with shown_by(None), watch(stop), _native_pools().limit(limits=1, user_api="openmp"):
            model, train = prepared(job.model, job.seed, threads), job.split.train
            if getattr(model, "oob_score", None) == "auto":  # The test rows do its job here.
                model.oob_score = False
            groups = None if job.groups is None else job.groups[train]
            keywords = fit_keywords(model, problem.weights_of(train), groups)
            keywords |= {"groups": groups} if splits_by_groups(model) else {}
            model.fit(problem.take(train), problem.y.iloc[train], **keywords)
            return [_predict(model, problem, rows, job.scorer) for rows in job.predict]
    except Exception as error:
        message = " ".join(str(error).strip().partition("\n")[0].split())
        return f"{message or type(error).__name__:.300}".rstrip(".")


def _predict(model: Any, problem: Problem, rows: Rows, scorer: Scorer | None) -> Predictions:
    X = problem.take(rows)
    if problem.classes is None:
        predictions = Predictions(rows, finite(model.predict(X)).reshape(len(rows)))
    else:
        shares = model.predict_proba(X) if hasattr(model, "predict_proba") else None
        implied = decides_by_costs(model) if problem.costs else _predicts_likeliest(model, shares)
        labels = None if implied else model.predict(X)
        needs_margins = shares is None and hasattr(model, "decision_function")
        margins = model.decision_function(X) if needs_margins else None
        predictions = read_output(problem, rows, model.classes_, labels, shares, margins)
    if scorer is None:
        return predictions
    try:
        scored = call_scorer(scorer, model, X, problem, rows)
    except Exception:  # Scoring the kept predictions will fail too if the fault is the scorer's.
        return predictions
    return dataclasses.replace(predictions, scored=scored)


def _predicts_likeliest(model: Any, shares: Any) -> bool:
    """Whether asking for classes too would walk the trees again for nothing.

    Our models predict the likeliest class, but some have a rule of their own for a tie.
    """
    if not type(model).__module__.startswith(("melonwood.ensemble.forest", "melonwood.tree.")):
        return False
    return np.count_nonzero(shares >= shares.max(axis=1, keepdims=True) - 1e-5) == len(shares)
