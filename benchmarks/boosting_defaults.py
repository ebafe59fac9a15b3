"""Gradient boosting at its defaults, against CatBoost at its own.

Both get the table as it is. The error and the folds are those of `defaults`.
"""

import itertools

import numpy as np
from sklearn.base import clone

import melonwood as mw
from benchmarks.common.errors import cross_validate
from benchmarks.common.report import Error, Ratio, show
from benchmarks.common.timing import (
    THREADS,
    race,
    size,
)


def measure(library, case):
    if library == "melonwood":
        model = case.estimator(mw, "GradientBoosting")(n_jobs=THREADS, random_state=0)
        clone(model).set_params(n_estimators=1).fit(case.X, case.y)  # Loads the kernels.
        return cross_validate(model, case.X, case.y)
    import catboost

    text = case.text_columns
    X = case.X.astype(dict.fromkeys(text, object)).fillna(dict.fromkeys(text, ""))
    model = case.estimator(catboost, "CatBoost")(
        size(1000, 10),
        cat_features=text,
        thread_count=THREADS,
        verbose=0,
        allow_writing_files=False,
    )
    return cross_validate(model, X, case.y)


def row(name, found):
    (error, seconds), theirs = found["melonwood"], found.get("CatBoost", (np.nan, np.nan))
    return {
        "Table": name,
        "Error": error,
        "Over CatBoost's": Error(error / theirs[0]),
        "Fit, s": seconds,
        "Fit, against CatBoost": Ratio(theirs[1] / seconds),
    }


def run(options):
    libraries = ["melonwood", *options.peers(["CatBoost"])]
    results = race(measure, libraries, options.tables(most_cells=1_000_000))
    show(itertools.starmap(row, results.items()), mean=True)
