"""What the summary for drift, and the prediction intervals, add to a fit and to a model."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

import melonwood as mw
from benchmarks.common.report import Percent, show
from benchmarks.common.tables import synthetic
from benchmarks.common.timing import size, time_within
from melonwood._model.summary import Moments, Summary
from melonwood.boosting import base
from melonwood.ensemble.forest import estimators as forest


def words():
    rows = size(20_000, 400)
    X = sparse.random_array((rows, 100_000), density=5e-4, format="csr", rng=0)
    return X, np.arange(rows) % 2


SHAPES = {
    "200 × 10": lambda: synthetic(200, 10).numbers(),
    "5,000 × 20": lambda: synthetic(5_000, 20).numbers(),
    "2,000 × 5,000": lambda: synthetic(2_000, 5_000).numbers(),
    "1,000,000 × 10": lambda: synthetic(1_000_000, 10).numbers(),
    "20,000 × 100,000, sparse": words,
}
REGRESSIONS = {
    "5,000 × 20": lambda: synthetic(5_000, 20, classes=0).numbers(),
    "50,000 × 20": lambda: synthetic(50_000, 20, classes=0).numbers(),
}


def fit_cost(name, model, X, y, *functions):
    model.fit(X[:300], y[:300])  # Loads the kernels.
    repeats = size(5, 1) if X.size <= 100_000 and not sparse.issparse(X) else 1
    fit, spent = min(time_within(partial(model.fit, X, y), *functions) for _ in range(repeats))
    return {
        "Table": name,
        "Model": type(model).__name__,
        "Fit, ms": 1e3 * fit,
        "Of it, ms": 1e3 * spent,
        "Share": Percent(spent / fit),
    }


def summaries(name, table):
    for model in (
        mw.DecisionTreeClassifier(max_depth=6),
        mw.RandomForestClassifier(30, max_depth=6),
        mw.GradientBoostingClassifier(30, max_depth=6),
    ):
        row = fit_cost(name, model, *table, (Summary, "of"), (Moments, "of"))
        parts = vars(model.summary_.histograms).values()
        yield row | {"Size, kB": sum(np.asarray(part).nbytes for part in parts) / 1e3}


def intervals(name, table):
    for model, function in (
        (mw.RandomForestRegressor(random_state=0), (forest, "out_of_bag_intervals")),
        (mw.GradientBoostingRegressor(random_state=0), (base, "intervals_from")),
    ):
        row = fit_cost(name, model, *table, function)
        with tempfile.TemporaryDirectory() as folder:
            mw.save(model, whole := Path(folder, "whole"))
            model.intervals_ = None
            mw.save(model, bare := Path(folder, "bare"))
            added = whole.stat().st_size - bare.stat().st_size
        yield row | {"Added to the file, kB": added / 1e3}


def run(options):
    show((row for case in options.made(SHAPES) for row in summaries(*case)), "The summary:")
    show((row for case in options.made(REGRESSIONS) for row in intervals(*case)), "The intervals:")
