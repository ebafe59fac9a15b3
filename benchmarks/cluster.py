"""A forest on label-sorted files that no worker can hold, beside one fitted on all their rows.

`python benchmarks/cluster.py [MILLIONS_OF_ROWS] [TREES]` starts two workers on this machine.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import melonwood as mw
from melonwood.cluster import read_folder

WORKER_BYTES = 900e6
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
    for number in range(rows // (2 * FILE_ROWS)):
        for label, part in make_rows(2 * FILE_ROWS, number + 1).groupby("y"):
            part.to_parquet(folder / f"{label}-{number:04}.parquet", index=False)


def report(name, table, trees, test):
    start = time.perf_counter()
    forest = mw.RandomForestClassifier(trees, random_state=0)
    forest.fit(table.drop(columns="y"), table["y"])
    seconds, accuracy = time.perf_counter() - start, forest.score(test, test["y"])
    print(f"| {name} | {seconds:.0f} | {forest.oob_score_:.4f} | {accuracy:.4f} |", flush=True)


def main(millions=4.0, trees=20):
    rows, trees, test = int(millions * 1e6), int(trees), make_rows(100_000, 0)
    size = test.memory_usage(deep=True).sum() / len(test) * rows
    print(
        f"{rows:,} rows take {size / 1e6:,.0f} MB; a worker may use {WORKER_BYTES / 1e6:.0f} MB.\n"
    )
    print(f"| Fit of {trees} trees | Seconds | Out-of-bag accuracy | Test accuracy |")
    print("| --- | --: | --: | --: |", flush=True)
    warnings.showwarning = lambda message, *where: print(message, file=sys.stderr)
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
            report("Two workers, on samples", read_folder(folder), trees, test)
        report("One process, on all rows", pd.read_parquet(folder), trees, test)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
