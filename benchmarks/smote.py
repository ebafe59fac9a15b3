"""SMOTE beside imbalanced-learn's: `python benchmarks/smote.py FOLDER_OF_TABLES`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE, SMOTENC
from timing import best_time

import melonwood as mw


def cases(folder):
    """Each case's name, X and y. imbalanced-learn refuses gaps, so those rows are left out."""
    for name in ["credit", "adult", "spam", "shuttle", "letter"]:
        table = pd.read_parquet(folder / f"{name}.parquet").dropna()
        yield name, table.iloc[:, :-1], table.iloc[:, -1]
    table = pd.read_parquet(folder / "fashion.parquet")
    kinds = table.iloc[:, -1]
    yield "fashion, one class, array", table.iloc[:, :-1].to_numpy(float), kinds == kinds[0]
    for rows, columns in (500, 10), (400_000, 3), (50_000, 30):
        X = np.random.default_rng(0).normal(size=(rows, columns))
        yield f"normal, {rows:,} × {columns}, array", X, np.arange(rows) % 10 == 0


def seconds(sampler, X, y):
    sampler.fit_resample(X, y)
    return best_time(lambda: sampler.fit_resample(X, y), 0.3)


def main(folder):
    print("| Table | Peer | Peer (s) | melonwood (s) | Speed-up |\n| --- | --- | --: | --: | --: |")
    for name, X, y in cases(folder):
        text = list(pd.DataFrame(X).select_dtypes(exclude="number"))
        peer = SMOTENC(text, random_state=0) if text else SMOTE(random_state=0)
        theirs, ours = seconds(peer, X, y), seconds(mw.SMOTE(random_state=0), X, y)
        ratio = theirs / ours
        print(f"| {name} | {type(peer).__name__} | {theirs:.4f} | {ours:.4f} | {ratio:.1f}× |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
