"""Isolation forests, fit plus scoring, with 100 trees on 256 rows each.

They get a table's numeric columns, with medians for missing values. In shuttle, all classes but
`Rad.Flow` are odd, and `High` is left out.
"""

from functools import partial

import numpy as np
from sklearn import ensemble, metrics

import melonwood as mw
from benchmarks.common.report import Ratio, Score, show
from benchmarks.common.timing import THREADS, best_time, size


def forest(library):
    if library == "coniferest":
        from coniferest.isoforest import IsolationForest

        return IsolationForest(n_trees=100, n_jobs=THREADS, random_seed=0)
    return (mw if library == "melonwood" else ensemble).IsolationForest(
        n_jobs=THREADS, random_state=0
    )


def cases(options):
    """Each case's name, its numbers, and which rows are odd if that is known."""
    for name, case in options.tables():
        X = case.X.select_dtypes("number")
        if name == "shuttle":
            yield name, X[case.y != "High"], case.y[case.y != "High"] != "Rad.Flow"
        else:
            yield name, X.fillna(X.median()), None
    for rows, columns in (500, 10), (200_000, 28):
        if options.wants(name := f"normal, {rows:,} × {columns}"):
            yield name, np.random.default_rng(0).normal(size=(size(rows, 600), columns)), None


def measure(name, table, is_odd, peers):
    X, times, areas = np.ascontiguousarray(table, float), {}, {}

    def scores(library):
        return forest(library).fit(X).score_samples(X)

    for library in "melonwood", *peers:
        found = scores(library)
        times[f"{library}, ms"] = 1e3 * best_time(partial(scores, library), 0.4)
        if is_odd is not None:
            areas[f"{library}, AUC"] = Score(metrics.roc_auc_score(is_odd, -found))
    ours, *theirs = times.values()
    return {"Table": name, **times, "Speed-up": Ratio(min(theirs, default=np.nan) / ours), **areas}


def run(options):
    peers = options.peers(["coniferest", "scikit-learn"])
    show((measure(*case, peers) for case in cases(options)), mean=True)
