"""What changes in a user's results when only the import does. Nothing here is timed."""

import numpy as np
from sklearn import ensemble as theirs
from sklearn import tree as their_trees
from sklearn.metrics import average_precision_score, precision_score, r2_score, recall_score

from benchmarks.common.report import show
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
    family = "RandomForest"
    noisy = np.c_[X, np.random.default_rng(0).random(len(X))]
    later = np.c_[later, np.random.default_rng(1).random(len(later))]
    reference = case.estimator(theirs, family)(random_state=1).fit(noisy, y).predict(later)
    for library, module in LIBRARIES.items():
        model = case.estimator(module, family)(random_state=0).fit(noisy, y)
        predicted = model.predict(later)
        row = {"Library": library, "noise's importance": model.feature_importances_[-1]}
        if case.is_regression:
            yield row | {"R²": r2_score(truth, predicted)}
        else:
            errors = model.predict_proba(later) - (truth[:, None] == model.classes_)
            brier = np.square(errors).sum(axis=1).mean()
            yield row | {"other class": np.mean(predicted != reference), "Brier": brier}


def single_trees(case, X, y, later, truth):
    """Full trees: the rows that get another prediction than from scikit-learn's."""
    family = "DecisionTree"
    reference = case.estimator(their_trees, family)(random_state=1).fit(X, y).predict(later)
    for library, module in {"scikit-learn": their_trees, "melonwood": our_trees}.items():
        predicted = case.estimator(module, family)(random_state=0).fit(X, y).predict(later)
        yield {"Library": library, "differ": np.mean(~np.isclose(predicted, reference))}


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
            "Library": library,
            "flagged": flagged.mean(),
            "recall": recall_score(truth, flagged),
            "precision": precision_score(truth, flagged, zero_division=np.nan),
            "average precision": average_precision_score(truth, model.predict_proba(later)[:, 1]),
        }


def outliers(case, X, y, later, truth):
    """The share of the rows that a default isolation forest flags."""
    for library, module in LIBRARIES.items():
        flagged = module.IsolationForest(random_state=0).fit(X).predict(later) < 0
        yield {"Library": library, "flagged": flagged.mean()}


def run(options):
    cases = dict(options.tables(most_cells=1_000_000))
    for measure in defaults, single_trees, rare_class, outliers:
        rows = (
            {"Table": name} | row
            for name, case in cases.items()
            for row in measure(case, *split(case))
        )
        show(rows, measure.__doc__)
