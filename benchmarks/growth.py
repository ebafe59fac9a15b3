"""Time and peak memory at a usual size and at ten times that, on made-up tables.

Work in proportion to the size grows 10×, and a full tree's a little more. The peak is what the work
adds to the model and the table, and under 1 MB counts as 1 MB.
"""

import tempfile
from contextlib import chdir
from functools import partial

import numpy as np
import pandas as pd

import melonwood as mw
from benchmarks.common.matrices import text
from benchmarks.common.report import Ratio, show
from benchmarks.common.tables import synthetic
from benchmarks.common.timing import THREADS, race, size, time_and_memory

# Each of these prepares a job of the given size, and returns the work to be measured.


def forest(case, trees=100, **settings):
    kind = case.estimator(mw, "RandomForest")
    return kind(size(trees, 10), n_jobs=THREADS, random_state=0, **settings)


def fitted(case, trees=100, **settings):
    return forest(case, trees, **settings).fit(case.X, case.y)


def contributions(rows, trees=20):
    model = fitted(synthetic(5_000, 20), trees)
    return partial(mw.contributions, model, synthetic(rows, 20).X)


def intervals(family, rows, first_use=False):
    case = synthetic(rows, 20, classes=0)
    model = case.estimator(mw, family)(n_jobs=THREADS, random_state=0).fit(case.X, case.y)
    if first_use:
        return partial(model.predict_interval, case.X[:1])
    model.predict_interval(case.X[:1])
    return partial(model.predict_interval, case.X)


def sql(trees):
    return partial(mw.to_sql, fitted(synthetic(5_000, 20), trees, max_depth=8))


def onnx(trees):
    return partial(mw.to_onnx, fitted(synthetic(5_000, 20), trees), "model.onnx")


def drift(rows, columns=20, from_file=False):
    model, X = fitted(synthetic(1_000, columns), 20), synthetic(rows, columns).X
    if not from_file:
        return partial(mw.drift, model, X)
    X.to_parquet("rows.parquet", row_group_size=50_000)
    return partial(mw.drift_file, model, "rows.parquet")


def dates(rows):
    """Five years in time order, with a trend and a weekly effect."""
    case = synthetic(rows, 5, classes=0)
    time = pd.date_range("2020-01-01", "2025-01-01", periods=len(case.y))
    y = case.y + np.linspace(0, 3, len(time)) + 2 * (time.weekday >= 5)
    return partial(forest(case).fit, case.X.assign(time=time), y)


def sparse_text(rows):
    model = mw.RandomForestClassifier(10, n_jobs=THREADS, random_state=0)
    return partial(model.fit, *text(size(rows, 500), classes=2))


def classes(count):
    case = synthetic(20_000, 20, classes=count)
    return partial(forest(case).fit, case.X, case.y)


# The job, what grows, and its usual size
JOBS = {
    "Contributions of 20 trees": (contributions, "rows", 500),
    "Contributions for 200 rows": (partial(contributions, 200), "trees", 10),
    "Intervals, forest, first use": (
        partial(intervals, "RandomForest", first_use=True),
        "rows",
        5_000,
    ),
    "Intervals, forest, all rows": (partial(intervals, "RandomForest"), "rows", 5_000),
    "Intervals, boosting, first use": (
        partial(intervals, "GradientBoosting", first_use=True),
        "rows",
        5_000,
    ),
    "Intervals, boosting, all rows": (partial(intervals, "GradientBoosting"), "rows", 5_000),
    "Export to SQL, depth 8": (sql, "trees", 10),
    "Export to ONNX, full depth": (onnx, "trees", 30),
    "Drift of a data frame": (drift, "rows", 100_000),
    "Drift of a file": (partial(drift, from_file=True), "rows", 100_000),
    "Drift of 2,000 rows": (partial(drift, 2_000), "columns", 500),
    "Dates, fit of a forest": (dates, "rows", 20_000),
    "Sparse text, fit of 10 trees": (sparse_text, "rows", 20_000),
    "Classes, fit of a forest on 20,000 rows": (classes, "classes", 200),
}


def measure(_, job):
    prepare, grows, usual = job
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        prepare(usual)()  # Loads the kernels.
        # One run each, since a second would find what the first had left in the model.
        small, large = (time_and_memory(prepare(usual * times), 0) for times in (1, 10))
    return {
        "Usual size": f"{usual:,} {grows}",
        "Seconds": small[0],
        "Peak, MB": small[1],
        "Ten times: seconds": large[0],
        "Ten times: peak, MB": large[1],
        "Time grows": Ratio(large[0] / small[0]),
        "Memory grows": Ratio(max(large[1], 1) / max(small[1], 1)),
    }


def run(options):
    results = race(measure, ["melonwood"], options.chosen(JOBS).items())
    show({"Job": name} | found.get("melonwood", {}) for name, found in results.items())
