"""A forest on label-sorted files that no worker can hold, beside one fitted on all their rows.

Two workers of 900 MB each start on this machine, and fit 20 trees.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import melonwood as mw
from benchmarks.common.report import Score, note, show
from benchmarks.common.timing import best_time, size

ROWS, TREES, WORKER_BYTES = 4_000_000, 20, 900e6
FILE_ROWS, COLUMNS = 100_000, 30


def make_rows(rows, seed):
    """Five columns and a category decide the class, with noise. The rest decide nothing."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(COLUMNS, rows)).round(2)
    shop = random.integers(40, size=rows)
    score = x[0] * x[1] + np.sin(2 * x[2]) + np.abs(x[3]) + x[4] + np.cos(shop)
    table = pd.DataFrame(x.T).add_prefix("x")
    table["shop"] = pd.Categorical.from_codes(shop, [f"shop {n}" for n in range(40)])
    return table.assign(y=np.where(score + random.normal(0, 0.5, rows) > 1, "yes", "no"))


def write_sorted(folder, rows):
    """Each file holds one class, and all the files of one class come first."""
    step = size(2 * FILE_ROWS, 1_000)
    for number in range(rows // step):
        for label, part in make_rows(step, number + 1).groupby("y"):
            part.to_parquet(folder / f"{label}-{number:04}.parquet", index=False)


def measure(name, table, test):
    forest = mw.RandomForestClassifier(TREES, random_state=0)
    return {
        "Fit": name,
        "Seconds": best_time(lambda: forest.fit(table.drop(columns="y"), table["y"]), 0),
        "Out-of-bag accuracy": Score(forest.oob_score_),
        "Test accuracy": Score(forest.score(test, test["y"])),
    }


def run(options):
    from distributed import Client, LocalCluster

    from melonwood.cluster import read_folder

    rows, test = size(ROWS, 4_000), make_rows(size(100_000, 1_000), 0)
    note(
        f"{rows:,} rows take {test.memory_usage(deep=True).sum() / len(test) * rows / 1e6:,.0f} MB."
    )
    with tempfile.TemporaryDirectory() as folder:
        write_sorted(Path(folder), rows)
        workers = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=WORKER_BYTES,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        )
        with workers, Client(workers):
            sampled = measure("Two workers, on samples", read_folder(folder), test)
        show([sampled, measure("One process, on all rows", pd.read_parquet(folder), test)])
