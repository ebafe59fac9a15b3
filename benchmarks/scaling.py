"""How a forest scales with threads and rows, what each interface costs, and the first compile.

python benchmarks/scaling.py FOLDER
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from importlib.resources import files

import pandas as pd
import polars as pl
from tables import read, real_tables, synthetic
from timing import best_time, in_fresh_process, time_and_memory

import melonwood as mw


def fit_cost(rows, threads):
    X, y = synthetic(rows, 10).numbers()
    forest = mw.RandomForestClassifier(n_jobs=threads, random_state=0)
    forest.fit(X[:200], y[:200])
    seconds, megabytes = time_and_memory(lambda: forest.fit(X, y))
    again = best_time(lambda: forest.fit(X, y), 4) if seconds < 10 else seconds
    return min(seconds, again), megabytes


def interface_costs(case):
    """The default forest on codes in an array, and on the table as it is."""
    forest = mw.RandomForestRegressor if case.is_regression else mw.RandomForestClassifier
    model, costs = forest(n_jobs=2, random_state=0), {}
    tables = {"NumPy": case.numbers()[0], "pandas": case.X, "Polars": pl.from_pandas(case.X)}
    for kind, X in tables.items():
        costs[kind, "fit ms"] = 1e3 * best_time(partial(model.fit, X, case.y))
        costs[kind, "batch ms"] = 1e3 * best_time(partial(model.predict, X), 0.3)
        costs[kind, "row µs"] = 1e6 * best_time(partial(model.predict, X[:1]), 0.1)
    return costs


def first_and_second_run():
    credit = files("melonwood.datasets") / "credit.csv"
    command = [sys.executable, "-m", "melonwood", "compare", credit, "--target", "Status"]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        run = partial(subprocess.run, command, env=environment, capture_output=True, check=True)
        return best_time(run, 0), best_time(run, 0)


if __name__ == "__main__":
    print("The default forest, on 10 continuous columns")
    for rows in 20_000, 200_000, 2_000_000:
        (one, _), (two, megabytes) = (in_fresh_process(fit_cost, rows, n) for n in (1, 2))
        print(f"{rows:>9,} rows: {two:.3f} s, {megabytes:.0f} MB, {one / two:.2f}× one thread")
    costs = {name: interface_costs(read(path)) for name, path in real_tables(sys.argv[1]).items()}
    print(pd.DataFrame(costs).T.to_string(float_format="{:.0f}".format))
    print(
        "compare on credit: {:.1f} s the first time, then {:.1f} s".format(*first_and_second_run())
    )
