"""Importance beside scikit-learn's, and `similar`'s memory: `python benchmarks/insight.py FOLDER`.

Each forest has 100 trees, grown on 75% of a table. The other rows are shuffled five times a
column, on all cores. scikit-learn gets categories as codes.
"""

import argparse
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.inspection import permutation_importance
from timing import best_time

import melonwood as mw

TABLES = ["credit", "spam", "ames", "letter", "shuttle", "adult", "diamonds"]


def race(table):
    """Seconds: ours, then scikit-learn's function on its own forest and on ours."""
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    text = X.select_dtypes(exclude="number")
    X = X.assign(**{name: X[name].factorize(sort=True)[0] for name in text}).to_numpy(float)
    numeric = y.dtype.kind in "iuf"
    y = y.to_numpy() if numeric else y.factorize()[0]
    held = np.random.default_rng(0).permutation(len(X)) % 4 == 0
    name = "RandomForestRegressor" if numeric else "RandomForestClassifier"
    settings = {"max_features": 0.5 if numeric else "sqrt", "n_jobs": -1, "random_state": 0}
    ours, theirs = (getattr(m, name)(**settings).fit(X[~held], y[~held]) for m in (mw, ensemble))
    X, y = X[held], y[held]
    metric, scoring = ("mse", "neg_mean_squared_error") if numeric else ("accuracy", "accuracy")
    mw.importance(ours, X, y, metric=metric)  # Loads the compiled code.
    return [
        best_time(lambda: mw.importance(ours, X, y, metric=metric), 0.3),
        best_time(lambda: permutation_importance(theirs, X, y, scoring=scoring), 0),
        best_time(lambda: permutation_importance(ours, X, y, scoring=scoring), 0),
    ]


def similar(table):
    """Seconds, and the most megabytes held beyond the model and the table, for 1,000 rows."""
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    forest = mw.RandomForestClassifier(random_state=0).fit(X, y)
    rows = np.random.default_rng(0).choice(len(X), 1000, replace=False)
    taken = best_time(lambda: mw.similar(forest, X, rows), 0)
    tracemalloc.start()
    mw.similar(forest, X, rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return taken, peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="a folder of Parquet files, the target last")
    parser.add_argument("--importance", nargs="*", default=TABLES, metavar="NAME")
    parser.add_argument("--similar", nargs="*", default=["flights"], metavar="NAME")
    arguments = parser.parse_args()
    print("| Table | Ours, s | scikit-learn, s | Speed-up | With our forest, s | Speed-up |")
    print("| --- | --: | --: | --: | --: | --: |")
    for name in arguments.importance:
        ours, *others = race(pd.read_parquet(arguments.tables / f"{name}.parquet"))
        cells = " | ".join(f"{other:.2f} | {other / ours:.1f}×" for other in others)
        print(f"| {name} | {ours:.3f} | {cells} |", flush=True)
    print("\n| Table | `similar` for 1,000 rows, s | Peak, MB |\n| --- | --: | --: |")
    for name in arguments.similar:
        taken, peak = similar(pd.read_parquet(arguments.tables / f"{name}.parquet"))
        print(f"| {name} | {taken:.2f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
