"""How often `drift` is wrong, what its summary costs a fit, and how it grows with the table.

python benchmarks/drift.py rates TABLES [--repeats 20]
python benchmarks/drift.py cost
python benchmarks/drift.py growth
"""

import argparse
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import sparse
from tables import read, real_tables, synthetic
from timing import best_time, in_fresh_process, time_and_memory

import melonwood as mw
from melonwood._model.summary import Moments, Summary

# Training rows and new rows. A table that is too short gives half of its rows to each.
SIZES = [(50, 1_000), (2_000, 20), (2_000, 100), (2_000, 300), (10_000, 10_000)]


def rates(folder, repeats):
    """Alarms on fresh rows, and how often a number shifted by half its deviation is named."""
    print("| Table | " + " | ".join(f"{old:,} and {new:,} rows" for old, new in SIZES) + " |")
    warnings.filterwarnings("ignore", "Column .* is left out")
    totals = []
    for name, path in real_tables(folder).items():
        case, rng = read(path), np.random.default_rng(0)
        found = [np.mean([trial(case, *size, rng) for _ in range(repeats)], 0) for size in SIZES]
        totals.append(found)
        print(line(name, found), flush=True)
    print(line("All", np.mean(totals, axis=0)))


def line(name, found):
    return f"| {name} | " + " | ".join(f"{a:.1%}, {b:.0%}" for a, b in found) + " |"


def trial(case, old, new, rng):
    old, new = (min(rows, len(case.y) // 2) for rows in (old, new))
    rows = rng.choice(len(case.y), old + new, replace=False)
    kind = mw.RandomForestRegressor if case.is_regression else mw.RandomForestClassifier
    X, fresh = case.X.iloc[rows[:old]], case.X.iloc[rows[old:]]
    model = kind(10, max_depth=6, n_jobs=1, random_state=0).fit(X, case.y.iloc[rows[:old]])
    found = mw.drift(model, fresh)
    name = rng.choice(X.select_dtypes("number").columns)
    shifted = fresh.assign(**{name: fresh[name] + rng.choice([-0.5, 0.5]) * case.X[name].std()})
    alarm = bool(found.drifted) or found.predictions["drifted"].any()
    return alarm, name in mw.drift(model, shifted).drifted


def cost():
    """The time that a fit spends on the summary."""
    words = sparse.random_array((20_000, 100_000), density=5e-4, format="csr", rng=0)
    shapes = {
        "200 × 10": synthetic(200, 10).numbers(),
        "5,000 × 20": synthetic(5_000, 20).numbers(),
        "2,000 × 5,000": synthetic(2_000, 5_000).numbers(),
        "1,000,000 × 10": synthetic(1_000_000, 10).numbers(),
        "20,000 × 100,000, sparse": (words, np.arange(20_000) % 2),
    }
    models = [
        mw.DecisionTreeClassifier(max_depth=6),
        mw.RandomForestClassifier(30, max_depth=6),
        mw.GradientBoostingClassifier(30, max_depth=6),
    ]
    for name, (X, y) in shapes.items():
        for model in models:
            model.fit(X[:100], y[:100])
            repeats = 9 if X.size <= 100_000 and not sparse.issparse(X) else 1
            fit, spent = min(fit_and_summary(model, X, y) for _ in range(repeats))
            size = sum(np.asarray(part).nbytes for part in vars(model.summary_.histograms).values())
            print(
                f"{name}, {type(model).__name__}: {1e3 * spent:.2f} of {1e3 * fit:,.1f} ms "
                f"({spent / fit:.1%}), {size / 1e3:,.0f} kB",
                flush=True,
            )


def fit_and_summary(model, X, y):
    """The seconds of one fit, and those of them that went into the summary."""
    spent = []

    def timed(function):
        def call(*arguments, **options):
            start = time.perf_counter()
            result = function(*arguments, **options)
            spent.append(time.perf_counter() - start)
            return result

        return call

    with (
        patch.object(Summary, "of", timed(Summary.of)),
        patch.object(Moments, "of", timed(Moments.of)),
    ):
        return best_time(partial(model.fit, X, y), 0), sum(spent)


def growth():
    """Seconds and megabytes, with ten times the rows and with ten times the columns."""
    for rows, columns in [(100_000, 20), (1_000_000, 20), (2_000, 500), (2_000, 5_000)]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "rows.parquet")
            synthetic(rows, columns).X.to_parquet(path, row_group_size=50_000)
            for source in ("frame", "file"):
                seconds, megabytes = in_fresh_process(measure, path, columns, source)
                print(f"{rows:,} × {columns:,}, {source}: {seconds:.2f} s, {megabytes:.0f} MB")


def measure(path, columns, source):
    case = synthetic(1_000, columns)
    model = mw.RandomForestClassifier(20, random_state=0).fit(case.X, case.y)
    mw.drift(model, case.X)
    if source == "file":
        return time_and_memory(partial(mw.drift_file, model, path))
    return time_and_memory(partial(mw.drift, model, pd.read_parquet(path)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["rates", "cost", "growth"])
    parser.add_argument("tables", nargs="?")
    parser.add_argument("--repeats", type=int, default=20)
    given = parser.parse_args()
    {"rates": partial(rates, given.tables, given.repeats), "cost": cost, "growth": growth}[
        given.part
    ]()
