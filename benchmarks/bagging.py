"""Bagging of 20 full CART trees, against scikit-learn's, which always gets codes and medians."""

from sklearn import ensemble

import melonwood as mw
from benchmarks.common.duel import fit_and_predict, side_by_side
from benchmarks.common.report import Score, show
from benchmarks.common.timing import THREADS


def measure(library, case, X, y):
    model = case.estimator(library, "Bagging")(
        n_estimators=20, oob_score=False, n_jobs=THREADS, random_state=0
    )
    times = fit_and_predict(model, X, y, case.train)
    return *times, Score(model.score(X[~case.train], y[~case.train]))


def rows(name, case):
    theirs = measure(ensemble, case, *case.numbers())
    for form, table in {"Codes": case.numbers(), "Data frame": (case.X, case.y)}.items():
        ours = measure(mw, case, *table)
        yield {"Table": name, "Given as": form} | side_by_side(ours, theirs, "Accuracy or R²")


def run(options):
    show(row for table in options.tables(most_cells=1_000_000) for row in rows(*table))
