"""Boosting, the other models and `compare` on the matrices of sparse.py, on two threads.

    python benchmarks/sparse_models.py equal [--table text-2] [--trees 100] [--adult FILE]
    python benchmarks/sparse_models.py defaults [--table text-2] [--model boosting compare]

`equal` gives boosting, LightGBM and XGBoost the settings of boosting.py. In a table of very many
bins ours hold about 16 cells each, so LightGBM also runs with such bins. `--adult` adds the census
table, one-hot, from a Parquet file whose last column is the target. `defaults` times each of our
other models, and `compare`, as they come.
"""

import argparse
import os

import pandas as pd
from boosting import equal_lightgbm, equal_melonwood, equal_xgboost
from scipy import sparse as scipy_sparse
from sklearn.metrics import log_loss
from sklearn.preprocessing import OneHotEncoder
from sparse import TABLES
from timing import best_time, in_fresh_process, time_and_memory

import melonwood as mw

PEERS = {
    "melonwood": (equal_melonwood, {}),
    "LightGBM": (equal_lightgbm, {}),
    "LightGBM, 16 cells a bin": (equal_lightgbm, {"min_data_in_bin": 16}),
    "XGBoost": (equal_xgboost, {}),
}
MODELS = ["linear", "c45", "boosting", "isolation", "smote", "compare"]


def split(table, options):
    if table == "adult":
        frame = pd.read_parquet(options.adult)
        y, numbers = pd.factorize(frame.pop(frame.columns[-1]))[0], frame.select_dtypes("number")
        levels = OneHotEncoder().fit_transform(frame.drop(columns=numbers.columns).astype(str))
        X = scipy_sparse.hstack([numbers.to_numpy(float), levels], format="csr")
    else:
        X, y = TABLES[table](options.rows * 5 // 4)
    rows = len(y) * 4 // 5
    return (X[:rows], y[:rows] * 1), (X[rows:], y[rows:] * 1)


def equal(name, table, options):
    (X, y), (X_new, y_new) = split(table, options)
    make, settings = PEERS[name]
    model = make(False).set_params(n_estimators=2, **settings)
    model.fit(X[:500, :500], y[:500]).predict(X[:5, :500])  # Loads the library.
    model.set_params(n_estimators=options.trees)
    fit, memory = time_and_memory(lambda: model.fit(X, y))
    if fit < 1:
        fit = min(fit, best_time(lambda: model.fit(X, y)))
    return f"{fit:.2f} s | {memory:.0f} MB | {log_loss(y_new, model.predict_proba(X_new)):.4f}"


def defaults(name, table, options):
    (X, y), new = split(table, options)
    found = {}

    def work(X, y):
        if name == "compare":
            found["result"] = f"best: {mw.compare(None, X, y).ranked[0]}"
        elif name == "smote":
            mw.SMOTE(random_state=0).fit_resample(X, [row % 10 == 0 for row in range(len(y))])
        elif name == "isolation":
            mw.IsolationForest(random_state=0).fit_predict(X)
        else:
            found["model"] = mw.make_model(name + ":random_state=0" * (name == "boosting")).fit(
                X, y
            )

    work(X[:100, :500], y[:100])  # So that no compiling is timed.
    fit, memory = time_and_memory(lambda: work(X, y))
    if "model" in found:
        found["result"] = f"accuracy {found['model'].score(*new):.3f}"
    return f"{fit:.2f} s | {memory:.0f} MB | {found.get('result', '')}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mode", choices=["equal", "defaults"])
    tables = [table for table in TABLES if table != "text-number"]
    parser.add_argument("--table", nargs="*", choices=tables, default=["text-2", "one-hot-wide"])
    parser.add_argument("--model", nargs="+", choices=[*PEERS, *MODELS])
    parser.add_argument("--adult")
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--trees", type=int, default=100)
    options = parser.parse_args()
    os.environ["MALLOC_MMAP_THRESHOLD_"] = "131072"  # As in sparse.py

    measure, names = (equal, PEERS) if options.mode == "equal" else (defaults, MODELS)
    print(f"| Table | Model | Fit | Memory | {'Log loss' if measure is equal else 'Result'} |")
    print("| --- | --- | ---: | ---: | --- |")
    for table in options.table + ["adult"] * bool(options.adult):
        for name in options.model or names:
            figures = in_fresh_process(measure, name, table, options)
            print(f"| {table} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
