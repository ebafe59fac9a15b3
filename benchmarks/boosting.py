"""Gradient boosting at equal settings, against the better of LightGBM and XGBoost.

200 trees of depth 6 with 255 bins, on three quarters of the rows, through each library's
scikit-learn interface. Each lead is over the better peer in that respect. The error is held out,
and is set against that of the peer that fits faster. Under 1 MB counts as 1 MB.
"""

from functools import partial

import numpy as np

import melonwood as mw
from benchmarks.common.errors import predictor, relative_error
from benchmarks.common.report import Error, Ratio, show_race
from benchmarks.common.timing import THREADS, race, size, time_and_memory, warm_time

PEERS = ["LightGBM", "XGBoost"]


def booster(library, is_regression=False):
    task = "Regressor" if is_regression else "Classifier"
    equal = {"max_depth": 6, "learning_rate": 0.1, "n_jobs": THREADS}
    if library == "melonwood":
        kind = getattr(mw, f"GradientBoosting{task}")
        return kind(**equal, l2_regularization=1, max_bins=255, random_state=0)
    equal |= {"reg_lambda": 1, "max_bin": 255}
    if library == "LightGBM":
        import lightgbm

        kind = getattr(lightgbm, f"LGBM{task}")
        return kind(**equal, num_leaves=64, min_child_samples=1, verbose=-1)
    import xgboost

    return getattr(xgboost, f"XGB{task}")(**equal, min_child_weight=1e-3)


def measure(library, case):
    (X, y), train = case.numbers(keep_missing=True), case.train
    X_train, y_train, X_test = X[train], y[train], X[~train]
    model = booster(library, case.is_regression)
    few = np.append(
        np.arange(min(500, len(y_train))), np.unique(y_train, return_index=True)[1][:500]
    )
    model.set_params(n_estimators=2).fit(X_train[few], y_train[few])  # Loads its code.
    model.set_params(n_estimators=size(200, 5))
    fit, memory = time_and_memory(partial(model.fit, X_train, y_train))
    error = relative_error(model, X, y, ~train)
    return {
        "Fit, s": fit,
        "Batch, ms": 1e3 * warm_time(partial(predictor(model), X_test), 0.3),
        "One row, µs": 1e6 * warm_time(partial(predictor(model), X_test[:1]), 0.1),
        "Peak, MB": max(memory, 1),
        "Error": error,
    }


def leads(found):
    ours, peers = found["melonwood"], [found[name] for name in PEERS if name in found]
    if not peers:
        return {"Fit, s": ours["Fit, s"]}

    def lead(figure):
        return Ratio(min(peer[figure] for peer in peers) / ours[figure])

    return {
        "Fit, s": ours["Fit, s"],
        "Fit": lead("Fit, s"),
        "Batch": lead("Batch, ms"),
        "One row": lead("One row, µs"),
        "Less memory": lead("Peak, MB"),
        "Error": Error(ours["Error"] / min(peers, key=lambda peer: peer["Fit, s"])["Error"]),
    }


def run(options):
    cases = options.tables(most_cells=4_000_000)
    show_race(race(measure, ["melonwood", *options.peers(PEERS)], cases), leads)
