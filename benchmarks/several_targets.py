"""Forests of several targets: `python benchmarks/several_targets.py FOLDER_OF_TABLES [TREES]`.

Each library has its default settings, and both get codes and medians.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn import ensemble
from sklearn.datasets import make_multilabel_classification
from sklearn.metrics import r2_score
from tables import read
from timing import best_time

import melonwood as mw

# The table, the columns that are targets beside its own, and whether they are classes.
REAL = [
    ("credit", ["Job", "Records"], True),
    ("adult", ["sex", "marital_status"], True),
    ("ames", ["Year_Built", "Gr_Liv_Area"], False),
    ("diamonds", ["carat", "depth"], False),
]


def cases(folder):
    """The name, X, Y and whether Y holds classes."""
    for name, more, is_classes in REAL:
        case = read(folder / f"{name}.parquet")
        (X, y), moved = case.numbers(), case.X.columns.isin(more)
        assert moved.sum() == len(more), case.X.columns
        Y = np.c_[y, X[:, moved]]
        yield f"{name}, 3 targets", X[:, ~moved], Y.astype(int if is_classes else float), is_classes
    X, Y = make_multilabel_classification(5_000, 50, n_classes=20, n_labels=3, random_state=0)
    yield "synthetic, 20 labels", X, Y, True
    pixels = read(folder / "fashion.parquet").numbers()[0][:2_000].reshape(-1, 14, 2, 14, 2)
    pixels = pixels.mean(axis=(2, 4), dtype=float).reshape(-1, 196)
    yield "fashion, lower half from upper, 98 targets", pixels[:, :98], pixels[:, 98:], False


def race(model, X, Y):
    """The seconds to fit and to predict, and the held-out mean Brier score or R²."""
    train = np.random.default_rng(0).permutation(len(X)) % 4 > 0
    training, X_test, Y_test = (X[train], Y[train]), X[~train], Y[~train]
    model.fit(X[:200], Y[:200]).predict(X_test)  # Loads the compiled code.
    fit = best_time(lambda: model.fit(*training), 0.3)
    predict = best_time(lambda: model.predict(X_test), 0.1)
    if not hasattr(model, "classes_"):
        return fit, predict, r2_score(Y_test, model.predict(X_test))
    parts = zip(model.predict_proba(X_test), Y_test.T, model.classes_, strict=True)
    errors = [np.square(p - (y[:, None] == known)).sum(axis=1).mean() for p, y, known in parts]
    return fit, predict, np.mean(errors)


def main(folder, trees=100):
    print("Each cell has melonwood, then scikit-learn.\n")
    print("| Table | Fit (s) | Speed-up | Predict (s) | Speed-up | Held out |")
    print("| --- | --: | --: | --: | --: | --: |")
    for name, X, Y, is_classes in cases(folder):
        kind = "RandomForestClassifier" if is_classes else "RandomForestRegressor"
        ours, theirs = (
            race(getattr(library, kind)(trees, n_jobs=2, random_state=0), X, Y)
            for library in (mw, ensemble)
        )
        times = [
            f"{ours[at]:.3f}, {theirs[at]:.3f} | {theirs[at] / ours[at]:.1f}×" for at in (0, 1)
        ]
        score = f"{'Brier' if is_classes else 'R²'} {ours[2]:.4f}, {theirs[2]:.4f}"
        print(f"| {name} | {' | '.join(times)} | {score} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
