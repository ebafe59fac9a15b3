"""What changes in a user's results when only the import does. Nothing here is timed.

python benchmarks/from_scikit_learn.py FOLDER [TABLE ...]
"""

import sys

import numpy as np
import pandas as pd
from sklearn import ensemble as theirs
from sklearn import tree as their_trees
from sklearn.metrics import average_precision_score, precision_score, r2_score, recall_score
from tables import read, real_tables

from melonwood import ensemble as ours
from melonwood import tree as our_trees

LIBRARIES = {"scikit-learn": theirs, "melonwood": ours}
MOST_ROWS, POSITIVE_SHARE = 8_000, 0.05


def split(case):
    """Training and test rows as numbers, so that both libraries get the same."""
    X, y = case.numbers()
    rows = np.random.default_rng(0).permutation(len(y))
    train, test = rows[case.train[rows]][:MOST_ROWS], rows[~case.train[rows]][:MOST_ROWS]
    return X[train], y[train], X[test], y[test]


def defaults(case, X, y, later, truth):
    """Default forests: how far apart they are, beside two seeds of scikit-learn's."""
    name = "RandomForestRegressor" if case.is_regression else "RandomForestClassifier"
    noisy = np.c_[X, np.random.default_rng(0).random(len(X))]
    later = np.c_[later, np.random.default_rng(1).random(len(later))]
    reference = getattr(theirs, name)(random_state=1).fit(noisy, y).predict(later)
    for library, module in LIBRARIES.items():
        model = getattr(module, name)(random_state=0).fit(noisy, y)
        predicted = model.predict(later)
        row = {"library": library, "noise's importance": model.feature_importances_[-1]}
        if case.is_regression:
            yield row | {"R²": r2_score(truth, predicted)}
        else:
            errors = model.predict_proba(later) - (truth[:, None] == model.classes_)
            brier = np.square(errors).sum(axis=1).mean()
            yield row | {"other class": np.mean(predicted != reference), "Brier": brier}


def single_trees(case, X, y, later, truth):
    """Full trees: the rows that get another prediction than from scikit-learn's."""
    name = "DecisionTreeRegressor" if case.is_regression else "DecisionTreeClassifier"
    reference = getattr(their_trees, name)(random_state=1).fit(X, y).predict(later)
    for library, module in {"scikit-learn": their_trees, "melonwood": our_trees}.items():
        predicted = getattr(module, name)(random_state=0).fit(X, y).predict(later)
        yield {"library": library, "differ": np.mean(~np.isclose(predicted, reference))}


def rare_class(case, X, y, later, truth):
    """Two classes, the rarer thinned to 5%, with class_weight="balanced"."""
    if case.is_regression or y.max() > 1:
        return
    rare = np.bincount(y).argmin()

    def thinned(X, y):
        positive = y == rare
        most = np.sum(~positive) * POSITIVE_SHARE / (1 - POSITIVE_SHARE)
        kept = ~positive | (positive.cumsum() <= most)
        return X[kept], positive[kept]

    (X, y), (later, truth) = thinned(X, y), thinned(later, truth)
    plain = {"smoothing": 0, "calibration": None}
    for library, model in {
        "scikit-learn": theirs.RandomForestClassifier(),
        "melonwood": ours.RandomForestClassifier(),
        "melonwood, plain": ours.RandomForestClassifier(**plain),
    }.items():
        flagged = model.set_params(class_weight="balanced", random_state=0).fit(X, y).predict(later)
        yield {
            "library": library,
            "flagged": flagged.mean(),
            "recall": recall_score(truth, flagged),
            "precision": precision_score(truth, flagged, zero_division=np.nan),
            "average precision": average_precision_score(truth, model.predict_proba(later)[:, 1]),
        }


def outliers(case, X, y, later, truth):
    """The share of the rows that a default isolation forest flags."""
    for library, module in LIBRARIES.items():
        flagged = module.IsolationForest(random_state=0).fit(X).predict(later) < 0
        yield {"library": library, "flagged": flagged.mean()}


def main(folder, *names):
    cases = {n: read(path) for n, path in real_tables(folder).items() if not names or n in names}
    for measure in (defaults, single_trees, rare_class, outliers):
        rows = [
            {"table": name} | row
            for name, case in cases.items()
            for row in measure(case, *split(case))
        ]
        print(measure.__doc__, pd.DataFrame(rows).round(3).to_string(index=False), "", sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
