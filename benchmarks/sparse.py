"""Trees and forests on sparse matrices of 20,000 rows, against scikit-learn's.

Each side has its defaults. The score is the accuracy, or R², on a quarter as many new rows.
"""

import itertools
from functools import partial

from sklearn import ensemble, tree

import melonwood as mw
from benchmarks.common.duel import side_by_side
from benchmarks.common.matrices import MATRICES, made
from benchmarks.common.report import Score, show
from benchmarks.common.timing import (
    THREADS,
    race,
    size,
    time_and_memory,
    warm_time,
)

FAMILIES = {"forest": "RandomForest", "extra trees": "ExtraTrees", "single tree": "DecisionTree"}


def measure(library, case):
    matrix, family = case
    (X, y), new = made(matrix)
    module = mw if library == "melonwood" else tree if family == "DecisionTree" else ensemble
    kind = getattr(module, family + ("Regressor" if y.dtype.kind == "f" else "Classifier"))

    def make(trees, **settings):
        forest = {} if family == "DecisionTree" else {"n_estimators": trees, "n_jobs": THREADS}
        return kind(random_state=0, **forest, **settings)

    make(10, max_depth=3).fit(X, y).predict(new[0])  # Loads its code.
    model = make(size(100, 10))
    fit, memory = time_and_memory(partial(model.fit, X, y))
    predict = warm_time(partial(model.predict, new[0]), 0.3)
    return fit, predict, Score(model.score(*new)), memory


def row(name, found):
    ours, theirs = found["melonwood"], found["scikit-learn"]
    memory = {"Peak, MB": ours[3], "scikit-learn's peak, MB": theirs[3]}
    return {"Table": name} | side_by_side(ours, theirs, "Score") | memory


def run(options):
    cases = {f"{m}, {name}": (m, family) for name, family in FAMILIES.items() for m in MATRICES}
    results = race(measure, ["melonwood", "scikit-learn"], options.chosen(cases).items())
    show(itertools.starmap(row, results.items()))
