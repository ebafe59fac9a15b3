"""`melonwood compare` of a tree and a forest against a scikit-learn script, start to finish.

    python benchmarks/compare_command.py TABLES [--table adult]

Each side is a fresh process that reads the table and cross-validates one tree and one forest on all
cores, with as many folds and trees. The target is the last column and must hold classes. The last
figure is the time of the same command with its four default models.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.parquet as pq

import melonwood as mw

SCIKIT_LEARN = """
import sys
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

table, splits, trees = pd.read_parquet(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
# Text becomes codes once, which is the fastest way to feed scikit-learn.
table = table.apply(lambda cells: cells if cells.dtype.kind in "iuf" else cells.factorize()[0])
X, y = table.iloc[:, :-1].to_numpy("float32"), table.iloc[:, -1].to_numpy()
folds = min(splits, 10)
cv = RepeatedStratifiedKFold(n_splits=folds, n_repeats=splits // folds, random_state=0)
for model in DecisionTreeClassifier(), RandomForestClassifier(trees):
    scores = cross_val_score(model, X, y, cv=cv, scoring="neg_brier_score", n_jobs=-1)
print(-scores.mean())
"""


def timed(*arguments):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, check=True)
    return time.perf_counter() - start, json.loads(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", type=Path, help="a folder of Parquet files")
    parser.add_argument("--table", nargs="+", default=["adult"])
    options = parser.parse_args()
    trees = mw.RandomForestClassifier().n_estimators

    print("| Table | Splits | Trees | melonwood | scikit-learn | Speed-up | Forest's Brier | All |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | --- | ---: |")
    for name in options.table:
        path = options.tables / f"{name}.parquet"
        command = ["-m", "melonwood", "compare", path, "--target", pq.read_schema(path).names[-1]]
        timed(*command, "--cv", "holdout", "--json")  # So that no compiling is timed.
        default, _ = timed(*command, "--json")
        ours, result = timed(*command, "--models", "c45,forest", "--json")
        splits = len(result["scores"])
        theirs, their_brier = timed("-c", SCIKIT_LEARN, path, splits, trees)
        brier = next(row["mean"] for row in result["summary"] if row["model"] == "forest")
        print(
            f"| {name} | {splits} | {trees} | {ours:.1f} s | {theirs:.1f} s | {theirs / ours:.1f}× "
            f"| {brier:.4f} against {their_brier:.4f} | {default:.1f} s |"
        )


if __name__ == "__main__":
    main()
