"""Race melonwood's extra trees against scikit-learn's, both at their defaults, on one thread.

python benchmarks/extra_trees.py FOLDER            the Parquet tables in FOLDER
python benchmarks/extra_trees.py FOLDER -k letter  only the tables whose names hold this text

The error is the held-out squared error (for classes, the Brier score) over that of the mean.
"""

import argparse
import time

import numpy as np
import pandas as pd
from sklearn import ensemble
from tables import read, real_tables

import melonwood as mw

MODELS = {
    "scikit-learn": (ensemble, {}),
    "melonwood": (mw, {}),
    "unsmoothed": (mw, {"smoothing": 0}),
    "bootstrap": (mw, {"bootstrap": True}),
}


def relative_error(model, X, y):
    if hasattr(model, "predict_proba"):
        truth, predicted = y[:, None] == model.classes_, model.predict_proba(X)
    else:
        truth, predicted = y, model.predict(X)
    return np.square(truth - predicted).sum() / np.square(truth - truth.mean(axis=0)).sum()


def race(case, trees):
    (X, y), train, results = case.numbers(), case.train, {}
    kind = "ExtraTreesRegressor" if case.is_regression else "ExtraTreesClassifier"
    for name, (library, settings) in MODELS.items():
        model = getattr(library, kind)(trees, n_jobs=1, random_state=0, **settings)
        model.fit(X[:: len(y) // 100], y[:: len(y) // 100])  # Loads its code.
        start = time.process_time()
        model.fit(X[train], y[train])
        results["fit s", name] = time.process_time() - start
        results["error", name] = relative_error(model, X[~train], y[~train])
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("-k", nargs="+", default=[""], help="only tables whose names hold this")
    parser.add_argument("--trees", type=int, default=100)
    options = parser.parse_args()
    results = {
        name: race(read(path), options.trees)
        for name, path in real_tables(options.folder).items()
        if any(text in name for text in options.k)
    }
    table = pd.DataFrame(results).T
    seconds = table["fit s"]
    for title, figures in {
        "Seconds to fit": seconds,
        "Times as fast as scikit-learn": seconds.rdiv(seconds["scikit-learn"], axis=0),
        "Error": table["error"],
    }.items():
        figures = figures.T.assign(**{"geometric mean": np.exp(np.log(figures).mean())}).T
        print(f"\n{title}\n{figures.to_string(float_format='{:.3g}'.format)}")


if __name__ == "__main__":
    main()
