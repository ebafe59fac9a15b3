"""Gradient boosting beside CatBoost, LightGBM and XGBoost, on two threads.

python benchmarks/boosting.py defaults FOLDER [TABLE ...]
python benchmarks/boosting.py equal FOLDER [TABLE ...]

`defaults` gives each table as it is to our default and to CatBoost's. The error is that of
defaults.py; CatBoost's is read from FOLDER's peer_errors.json, or measured if it is not there.

`equal` gives every library the same numbers and settings, through its scikit-learn interface, and
divides by whichever peer is best at each measure. Above 1 is better, except for the error.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from tables import SHAPES, read, real_tables, synthetic
from timing import best_time, in_fresh_process, time_and_memory

import melonwood as mw

THREADS = 2
EQUAL = {"n_estimators": 200, "max_depth": 6, "learning_rate": 0.1, "n_jobs": THREADS}
LARGE = {
    "200,000 × 28": SHAPES["200,000 × 28"],
    "2,000,000 × 10": lambda: synthetic(2_666_667, 10),
}


def melonwood(is_regression, **settings):
    kind = mw.GradientBoostingRegressor if is_regression else mw.GradientBoostingClassifier
    return kind(**{"n_jobs": THREADS, "random_state": 0} | settings)


def equal_melonwood(is_regression):
    return melonwood(is_regression, **EQUAL, l2_regularization=1, max_bins=255)


def equal_lightgbm(is_regression):
    import lightgbm

    kind = lightgbm.LGBMRegressor if is_regression else lightgbm.LGBMClassifier
    return kind(**EQUAL, reg_lambda=1, max_bin=255, num_leaves=64, min_child_samples=1, verbose=-1)


def equal_xgboost(is_regression):
    import xgboost

    kind = xgboost.XGBRegressor if is_regression else xgboost.XGBClassifier
    return kind(**EQUAL, reg_lambda=1, max_bin=255, min_child_weight=1e-3)


def squared_errors(model, X, y, test):
    """Of the model, and of predicting the training mean. For classes, Brier scores."""
    is_regression = not hasattr(model, "predict_proba")
    truth = np.asarray(pd.DataFrame(y) if is_regression else pd.get_dummies(y), float)
    guess = (model.predict if is_regression else model.predict_proba)(X[test])
    blind = truth[~test].mean(axis=0)
    return [np.sum((some - truth[test]) ** 2) for some in (guess.reshape(test.sum(), -1), blind)]


def measure_equal(make, folder, name):
    case = LARGE[name]() if name in LARGE else read(folder / f"{name}.parquet")
    (X, y), train = case.numbers(keep_gaps=True), case.train
    X_train, y_train, X_test = X[train], y[train], X[~train]
    model = make(case.is_regression)
    predict = model.predict if case.is_regression else model.predict_proba
    few = np.append(np.arange(500), np.unique(y_train, return_index=True)[1][:500])
    model.set_params(n_estimators=2).fit(X_train[few], y_train[few])  # Loads the library.
    model.set_params(**EQUAL)
    fit, memory = time_and_memory(lambda: model.fit(X_train, y_train))
    if fit < 2:
        fit = min(fit, best_time(lambda: model.fit(X_train, y_train)))
    predict(X_test)
    error, blind = squared_errors(model, X, y, ~train)
    return {
        "fit": fit,
        "batch": best_time(lambda: predict(X_test), 0.3),
        "one row": best_time(lambda: predict(X_test[:1]), 0.1),
        "memory": max(memory, 1),
        "error": error / blind,
    }


def equal(folder, name):
    makers = equal_melonwood, equal_lightgbm, equal_xgboost
    results = [in_fresh_process(measure_equal, make, folder, name) for make in makers]
    found = pd.DataFrame(results, ["melonwood", "LightGBM", "XGBoost"])
    print(name, found.to_string(float_format="{:.4g}".format), sep="\n", file=sys.stderr)
    ours, peers = found.iloc[0], found.iloc[1:]
    # The error is set against the peer that fits faster.
    return {**peers.min() / ours, "error": ours["error"] / peers["error"][peers["fit"].idxmin()]}


def measure_default(model, X, y, folds):
    """The error over the first few of five folds, and the seconds of the fastest fit."""
    fold_of, errors, times = np.random.default_rng(0).permutation(len(y)) % 5, [], []
    for fold in range(folds):
        test = fold_of == fold
        times.append(best_time(lambda test=test: model.fit(X[~test], y[~test]), 0))
        errors.append(squared_errors(model, X, y, test))
    return np.divide(*np.sum(errors, axis=0)), min(times)


def defaults(folder, name):
    import catboost

    case = read(folder / f"{name}.parquet")
    X, y, folds = case.X, case.y, 5 if len(case.y) <= 20_000 else 1
    melonwood(case.is_regression, n_estimators=1).fit(X, y)  # Loads the kernels.
    error, seconds = measure_default(melonwood(case.is_regression), X, y, folds)

    texts = [column for column in X if X[column].dtype.kind not in "iufb"]
    X = X.astype(dict.fromkeys(texts, object)).fillna(dict.fromkeys(texts, ""))
    kind = catboost.CatBoostRegressor if case.is_regression else catboost.CatBoostClassifier
    peer = kind(cat_features=texts, thread_count=THREADS, verbose=0, allow_writing_files=False)
    known = peer_errors(folder).get(name, {}).get("catboost")
    peer_error, peer_seconds = measure_default(peer, X, y, 1 if known else folds)
    ratios = {"error ratio": error / (known or peer_error), "speed-up": peer_seconds / seconds}
    return {"error": error, "seconds": seconds, **ratios}


def peer_errors(folder):
    path = folder / "peer_errors.json"
    return json.loads(path.read_text()) if path.exists() else {}


if __name__ == "__main__":
    measure, folder = {"defaults": defaults, "equal": equal}[sys.argv[1]], Path(sys.argv[2])
    every = (
        [*real_tables(folder), *LARGE]
        if measure is equal
        else peer_errors(folder) or real_tables(folder)
    )
    table = pd.DataFrame({name: measure(folder, name) for name in sys.argv[3:] or every}).T
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    print(table.to_string(float_format="{:.4g}".format))
