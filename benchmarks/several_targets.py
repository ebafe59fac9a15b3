"""Forests of several targets, against scikit-learn's, both at their defaults.

Both get codes and medians. The score is held out, and is the mean over the targets.
"""

import numpy as np
from sklearn import ensemble, metrics
from sklearn.datasets import make_multilabel_classification

import melonwood as mw
from benchmarks.common.duel import fit_and_predict, side_by_side
from benchmarks.common.report import Score, show
from benchmarks.common.timing import THREADS, size

# The columns that are targets beside the table's own
MORE_TARGETS = {
    "credit": ["Job", "Records"],
    "adult": ["sex", "marital_status"],
    "ames": ["Year_Built", "Gr_Liv_Area"],
    "diamonds": ["carat", "depth"],
}


def cases(options):
    """The name, X and Y, which holds integers for classes."""
    for name, case in options.tables(only=MORE_TARGETS):
        (X, y), moved = case.numbers(), [case.X.columns.get_loc(c) for c in MORE_TARGETS[name]]
        yield name, np.delete(X, moved, axis=1), np.c_[y, X[:, moved]].astype(y.dtype)
    for name, case in options.tables(only=["digits", "fashion"]):
        pixels = case.numbers(dtype=float)[0][:2_000]
        if name == "fashion":
            pixels = pixels.reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)).reshape(-1, 196)
        yield f"{name}, lower half from upper", *np.hsplit(pixels, 2)
    if options.wants("made up"):
        shape = size(5_000, 400), 50
        yield (
            "made up",
            *make_multilabel_classification(*shape, n_classes=20, n_labels=3, random_state=0),
        )


def measure(library, X, Y):
    is_regression = Y.dtype.kind == "f"
    kind = library.RandomForestRegressor if is_regression else library.RandomForestClassifier
    model = kind(size(100, 10), n_jobs=THREADS, random_state=0)
    train = np.random.default_rng(0).permutation(len(X)) % 4 > 0
    times, X, Y = fit_and_predict(model, X, Y, train), X[~train], Y[~train]
    if is_regression:
        return *times, Score(metrics.r2_score(Y, model.predict(X)))
    parts = zip(model.predict_proba(X), Y.T, model.classes_, strict=True)
    errors = [np.square(p - (y[:, None] == known)).sum(axis=1).mean() for p, y, known in parts]
    return *times, Score(np.mean(errors))


def run(options):
    show(
        {"Table": name, "Targets": Y.shape[1], "Metric": "R²" if Y.dtype.kind == "f" else "Brier"}
        | side_by_side(measure(mw, X, Y), measure(ensemble, X, Y), "Score")
        for name, X, Y in cases(options)
    )
