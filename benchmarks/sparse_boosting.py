"""Boosting on sparse matrices: 100 trees at the settings of `boosting`.

In a table of very many bins ours hold about 16 cells each, so LightGBM also runs with such bins.
"""

from functools import partial

from scipy import sparse
from sklearn import metrics
from sklearn.preprocessing import OneHotEncoder

from benchmarks.boosting import booster
from benchmarks.common.matrices import made, split
from benchmarks.common.report import Score, show_race
from benchmarks.common.timing import race, size, time_and_memory

PEERS = ["LightGBM", "LightGBM, 16 cells a bin", "XGBoost"]


def cases(options):
    yield from ((name, made(name)) for name in ("text-2", "one-hot-wide") if options.wants(name))
    for name, case in options.tables(only=["adult", "married"]):
        levels = OneHotEncoder().fit_transform(case.X[case.text_columns].astype(str))
        numbers = case.X.drop(columns=case.text_columns).to_numpy(float)
        X = sparse.hstack([numbers, levels], format="csr")
        yield f"{name}, one-hot", split(X, case.y.factorize()[0])


def measure(name, case):
    (X, y), (X_new, y_new) = case
    library, _, coarse = name.partition(",")
    model = booster(library).set_params(n_estimators=2, **{"min_data_in_bin": 16} if coarse else {})
    model.fit(X[:500, :500], y[:500]).predict(X[:5, :500])  # Loads its code.
    model.set_params(n_estimators=size(100, 5))
    fit, memory = time_and_memory(partial(model.fit, X, y))
    loss = metrics.log_loss(y_new, model.predict_proba(X_new))
    return {"Fit, s": fit, "Peak, MB": memory, "Log loss": Score(loss)}


def run(options):
    show_race(race(measure, ["melonwood", *options.peers(PEERS)], cases(options)))
