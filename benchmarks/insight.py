"""Permutation importance beside scikit-learn's, and the cost of `similar`.

Each forest has 100 trees, grown on three quarters of a table. The other rows are shuffled five
times a column. Both libraries get categories as codes.
"""

import itertools
from functools import partial

import numpy as np
from sklearn import ensemble
from sklearn.inspection import permutation_importance

import melonwood as mw
from benchmarks.common.report import Ratio, show
from benchmarks.common.timing import (
    THREADS,
    best_time,
    time_and_memory,
    warm_time,
)


def importance(name, case):
    (X, y), train = case.numbers(keep_missing=True, dtype=float), case.train
    settings = {"max_features": 0.5 if case.is_regression else "sqrt", "random_state": 0}
    ours, theirs = (
        case.estimator(library, "RandomForest")(case.trees, n_jobs=THREADS, **settings).fit(
            X[train], y[train]
        )
        for library in (mw, ensemble)
    )
    metric, scoring = ("mse", "neg_mean_squared_error") if case.is_regression else ("accuracy",) * 2
    work = partial(mw.importance, ours, X[~train], y[~train], metric=metric)
    seconds = warm_time(work, 0.3)
    row = {"Table": name, "Ours, s": seconds}
    for label, forest in ("with its forest", theirs), ("with ours", ours):
        work = partial(permutation_importance, forest, X[~train], y[~train], scoring=scoring)
        row[f"Against scikit-learn's function {label}"] = Ratio(best_time(work, 0) / seconds)
    return row


def similar(name, case):
    forest = case.estimator(mw, "RandomForest")(case.trees, random_state=0).fit(case.X, case.y)
    rows = np.random.default_rng(0).permutation(len(case.y))[:1000]
    mw.similar(forest, case.X[:100], [0])  # Loads the kernels.
    seconds, megabytes = time_and_memory(partial(mw.similar, forest, case.X, rows))
    return {"Table": name, "`similar` for 1,000 rows, s": seconds, "Peak, MB": megabytes}


def run(options):
    show(itertools.starmap(importance, options.tables(most_cells=1_000_000)), mean=True)
    show(itertools.starmap(similar, options.tables(only=["flights"])))
