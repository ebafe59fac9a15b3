"""How often `compare` names a false winner in time order, and finds a real one.

Each table is a daily series with two blocks of columns, and each of two otherwise equal learners
sees one block. With blocks of equal strength every winner is false. With one block weakened, the
learner that sees the other is truly better.
"""

import itertools
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.base import BaseEstimator, RegressorMixin

import melonwood as mw
from benchmarks.common.report import show
from benchmarks.common.simulation import rates, simulate

ROWS, BLOCK = 600, 3
SLOPE, WEAKENED = 0.6, 0.2
# For each series: how each day's columns and noise correlate with the last day's, and what drifts.
SERIES = {
    "independent": (0, None),
    "autocorrelated": (0.8, None),
    "persistent": (0.95, None),
    "wandering level": (0.8, "level"),
    "growing effect": (0.8, "effect"),
}


class OnBlock(RegressorMixin, BaseEstimator):
    """A learner that sees one block of columns."""

    def __init__(self, block):
        self.block = block

    def fit(self, X, y):
        self.predictor_ = self.learn(self.own(X), np.asarray(y))
        return self

    def predict(self, X):
        return self.predictor_(self.own(X))

    def own(self, X):
        return X[:, self.block * BLOCK : (self.block + 1) * BLOCK]


class Line(OnBlock):
    """Least squares: steady, whichever rows it learns from."""

    def learn(self, X, y):
        *slopes, level = np.linalg.lstsq(np.c_[X, np.ones(len(X))], y)[0]
        return lambda new: new @ slopes + level


class Nearest(OnBlock):
    """The nearest neighbour, whose errors in different periods depend most on each other."""

    def learn(self, X, y):
        lengths = np.square(X).sum(axis=1)
        return lambda new: y[(lengths - 2 * new @ X.T).argmin(axis=1)]


def table(series, second_slope, random):
    correlation, drift = SERIES[series]
    shocks = random.normal(size=(200 + ROWS, 2 * BLOCK + 1))
    values = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], shocks, axis=0)[-ROWS:]
    X, noise = values[:, :-1], values[:, -1]
    signal = X @ np.repeat([SLOPE, second_slope], BLOCK)
    if drift == "level":
        noise = noise + 0.1 * random.normal(size=ROWS).cumsum()
    if drift == "effect":
        signal = signal * np.linspace(0.3, 1.7, ROWS)
    return X, signal + noise


def winners(learner, series, second_slope, seed):
    """The winner by default, and by three other tests of the same predictions."""
    X, y = table(series, second_slope, np.random.default_rng(seed))
    days = pd.date_range("2024-01-01", periods=ROWS)
    result = mw.compare({"a": learner(0), "b": learner(1)}, X, y, time=days, n_jobs=1)
    rows = result.predictions
    a, b = (np.square(rows.prediction - rows.truth)[rows.model == name] for name in "ab")
    others = [
        mw.stats.diebold_mariano_test(a, b),
        mw.stats.paired_t_test(result.scores["a"], result.scores["b"], 0),
        mw.stats.paired_t_test(a, b, 0),
    ]
    return [result.winner, *("ab"[t.difference > 0] if t.significant else None for t in others)]


LEARNERS = {"Linear": Line, "Nearest neighbour": Nearest}
TESTS = ["Default", "Plain DM", "t on periods", "t on rows"]
# What is counted: the second block's slope, the winners that count, and the usual number of tables
COUNTED = {
    "false winners": (SLOPE, ["a", "b"], 500),
    "real differences found": (WEAKENED, ["a"], 100),
}


def measure(what, series, name, options):
    slope, counted, usual = COUNTED[what]
    found = simulate(partial(winners, LEARNERS[name], series, slope), options.repeats(usual))
    row = {"Series": series, "Learner": name, "Counted": what, "Tables": len(found)}
    return row | rates(TESTS, np.isin(found, counted))


def run(options):
    cases = itertools.product(COUNTED, SERIES, LEARNERS)
    show(measure(*case, options) for case in cases if options.wants(", ".join(case)))
