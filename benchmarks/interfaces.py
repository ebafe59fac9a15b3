"""The default forest on an array of codes, and on the table as it is in pandas and Polars."""

from functools import partial

import melonwood as mw
from benchmarks.common.report import show
from benchmarks.common.timing import THREADS, best_time, warm_time


def measure(name, case):
    import polars as pl

    model = case.estimator(mw, "RandomForest")(case.trees, n_jobs=THREADS, random_state=0)
    forms = {"NumPy": case.numbers()[0], "pandas": case.X, "Polars": pl.from_pandas(case.X)}
    for form, X in forms.items():
        model.fit(X[:200], case.y[:200])  # Loads the kernels.
        yield {
            "Table": name,
            "Given as": form,
            "Fit, ms": 1e3 * best_time(partial(model.fit, X, case.y), 0.5),
            "Predict all rows, ms": 1e3 * warm_time(partial(model.predict, X), 0.2),
            "Predict one row, µs": 1e6 * warm_time(partial(model.predict, X[:1]), 0.1),
        }


def run(options):
    show(row for table in options.tables() for row in measure(*table))
