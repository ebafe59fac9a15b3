"""How often `compare` names a winner where there is none, and finds one where there is.

Each table has two blocks of columns, and each of two otherwise equal learners sees one block. With
blocks of equal strength, symmetry makes the learners exactly as good as each other, so every winner
is false. With one block weakened, the learner that sees the other is truly better. The last table
has four equal blocks and learners, as many as `melonwood compare` tries by default.
"""

import itertools
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier

import melonwood as mw
from benchmarks.common.report import show
from benchmarks.common.simulation import rates, simulate

ROWS, BLOCK = 300, 3
SHIFT, WEAKENED = 1.0, 0.6  # How far apart the class means lie in each column.


class OnBlock(ClassifierMixin, BaseEstimator):
    """A two-class learner that sees one block of columns."""

    def __init__(self, block):
        self.block = block

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        self.chance_ = self.learn(self.own(X), np.asarray(y))
        return self

    def predict_proba(self, X):
        chance = self.chance_(self.own(X))
        return np.c_[1 - chance, chance]

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)

    def own(self, X):
        return X[:, self.block * BLOCK : (self.block + 1) * BLOCK]


class Line(OnBlock):
    """A linear discriminant: steady, whichever rows it learns from."""

    def learn(self, X, y):
        low, high = X[y == 0].mean(axis=0), X[y == 1].mean(axis=0)
        return lambda new: 1 / (1 + np.exp(((low + high) / 2 - new) @ (high - low)))


class Tree(OnBlock):
    """An unpruned tree: unsteady."""

    def learn(self, X, y):
        tree = DecisionTreeClassifier(random_state=0).fit(X, y).tree_
        return lambda new: tree.predict(new.astype(np.float32))[:, 1]


class Nearest(OnBlock):
    """The nearest neighbour, whose errors in different folds depend most on each other."""

    def learn(self, X, y):
        lengths = np.square(X).sum(axis=1)
        return lambda new: y[(lengths - 2 * new @ X.T).argmin(axis=1)].astype(float)


def winners(learner, second_shift, seed):
    """The winner by default, by 5×2cv, and by two other t tests on the default's folds."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=ROWS)
    X = random.normal(size=(ROWS, 2 * BLOCK)) + np.outer(y, np.repeat([SHIFT, second_shift], BLOCK))
    models = {"a": learner(0), "b": learner(1)}
    default = mw.compare(models, X, y, n_jobs=1)
    found = [default.winner, mw.compare(models, X, y, cv="5x2", n_jobs=1).winner]
    for ratio in (1 / 9, 0):
        test = mw.stats.paired_t_test(default.scores["a"], default.scores["b"], ratio)
        found.append(("a" if test.difference < 0 else "b") if test.significant else None)
    return found


def four_equals(learner, rows, seed):
    """Whether one of four equal learners is named the winner, and whether any beats another."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=rows)
    X = random.normal(size=(rows, 4 * BLOCK)) + SHIFT * y[:, None]
    result = mw.compare({name: learner(at) for at, name in enumerate("abcd")}, X, y, n_jobs=1)
    return result.winner is not None, (result.pairs["pvalue"] < result.alpha).any()


LEARNERS = {"Linear": Line, "Unpruned tree": Tree, "Nearest neighbour": Nearest}
TESTS = ["Default", "5×2cv F", "Repeats counted", "Plain t"]
# What is counted: the second block's shift, and the winners that count
COUNTED = {"false winners": (SHIFT, ["a", "b"]), "real differences found": (WEAKENED, ["a"])}


def two_learners(options):
    for (what, (shift, counted)), name in itertools.product(COUNTED.items(), LEARNERS):
        if options.wants(f"{name}, {what}"):
            usual = 200 if shift == WEAKENED else 1_000 if LEARNERS[name] is Nearest else 500
            found = simulate(partial(winners, LEARNERS[name], shift), options.repeats(usual))
            row = {"Learner": name, "Counted": what, "Tables": len(found)}
            yield row | rates(TESTS, np.isin(found, counted))


def four_learners(options):
    for name, rows, usual in ("Nearest neighbour", 300, 200), ("Linear", 2_500, 100):
        if options.wants(f"{name}, four learners"):
            found = simulate(partial(four_equals, LEARNERS[name], rows), options.repeats(usual))
            row = {"Learner": name, "Rows": rows, "Tables": len(found)}
            yield row | rates(["False winners", "Any false difference"], found)


def run(options):
    show(two_learners(options))
    show(four_learners(options), "Four learners:")
