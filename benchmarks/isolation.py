"""Isolation forests, fit plus scoring: `python benchmarks/isolation.py FOLDER_OF_TABLES`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from coniferest.isoforest import IsolationForest as Coniferest
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from timing import best_time

import melonwood as mw

THREADS = 2
# All grow 100 trees on 256 rows each.
FORESTS = {
    "melonwood": lambda: mw.IsolationForest(n_jobs=THREADS, random_state=0),
    "coniferest": lambda: Coniferest(n_trees=100, n_jobs=THREADS, random_seed=0),
    "scikit-learn": lambda: IsolationForest(n_jobs=THREADS, random_state=0),
}


def cases(folder):
    """Each case's name, its numbers, and which rows are odd if that is known."""
    shuttle = pd.read_parquet(folder / "shuttle.parquet")
    shuttle = shuttle[shuttle.iloc[:, -1] != "High"]
    yield "shuttle", shuttle.iloc[:, :-1], shuttle.iloc[:, -1] != "Rad.Flow"
    for name in ["spam", "fashion", "flights"]:
        yield name, pd.read_parquet(folder / f"{name}.parquet").select_dtypes("number"), None
    for shape in (500, 10), (200_000, 28):
        yield (
            f"normal, {shape[0]:,} × {shape[1]}",
            np.random.default_rng(0).normal(size=shape),
            None,
        )


def race(forest, X):
    """The best time, and the scores."""
    scores = forest().fit(X).score_samples(X)
    return best_time(lambda: forest().fit(X).score_samples(X), 0.4), scores


def main(folder):
    print(f"| Table | {' (s) | '.join(FORESTS)} (s) | Speed-up | AUC, in that order |")
    print("| --- | --: | --: | --: | --: | --- |")
    for name, table, is_odd in cases(folder):
        X = np.ascontiguousarray(table, np.float64)
        times, scores = zip(*(race(forest, X) for forest in FORESTS.values()), strict=True)
        areas = [] if is_odd is None else [f"{roc_auc_score(is_odd, -s):.4f}" for s in scores]
        cells = [name, *(f"{t:.4f}" for t in times), f"{min(times[1:]) / times[0]:.1f}×"]
        print(f"| {' | '.join(cells)} | {', '.join(areas)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
