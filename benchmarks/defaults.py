"""Default forests on the tables as they are: their error, and their time beside scikit-learn's.

python benchmarks/defaults.py FOLDER

The error is the held-out squared error (for classes, the Brier score) over that of predicting the
training mean. FOLDER's peer_errors.json holds the peers', taken on the same folds.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn.ensemble
from tables import read
from timing import best_time

import melonwood as mw


def forest(library, case):
    kind = library.RandomForestRegressor if case.is_regression else library.RandomForestClassifier
    return kind(n_jobs=2, random_state=0)


def error(case):
    truth = np.asarray(case.y.to_frame() if case.is_regression else pd.get_dummies(case.y), float)
    folds = np.random.default_rng(0).permutation(len(truth)) % 5
    ours = blind = 0
    for fold in range(5 if len(truth) <= 20_000 else 1):
        test = folds == fold
        model = forest(mw, case).fit(case.X[~test], case.y[~test])
        guess = (model.predict if case.is_regression else model.predict_proba)(case.X[test])
        ours += np.sum((guess.reshape(test.sum(), -1) - truth[test]) ** 2)
        blind += np.sum((truth[~test].mean(axis=0) - truth[test]) ** 2)
    return ours / blind


def speed_up(case):
    """We get the data frame, and encode it. scikit-learn gets codes made beforehand."""
    codes, y = case.numbers()
    theirs = best_time(lambda: forest(sklearn.ensemble, case).fit(codes, y))
    return theirs / best_time(lambda: forest(mw, case).fit(case.X, case.y))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    table = pd.DataFrame(json.loads((folder / "peer_errors.json").read_text())).T
    for name in table.index:
        case = read(folder / f"{name}.parquet")
        table.loc[name, ["melonwood", "fit speed-up"]] = error(case), speed_up(case)
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    print(table.to_string(float_format="{:.4f}".format))
