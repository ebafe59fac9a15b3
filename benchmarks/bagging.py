"""Bagging of full CART trees: `python benchmarks/bagging.py FOLDER_OF_TABLES`."""

import sys
from pathlib import Path

from sklearn import ensemble
from tables import read
from timing import best_time

import melonwood as mw

SETTINGS = {"n_estimators": 20, "oob_score": False, "n_jobs": 2, "random_state": 0}
TABLES = ["credit", "spam", "letter", "adult", "diamonds"]


def race(library, is_regression, X, y, train):
    """The seconds to fit, the seconds to predict, and the held-out accuracy or R²."""
    model = (library.BaggingRegressor if is_regression else library.BaggingClassifier)(**SETTINGS)
    training, (X_test, y_test) = (X[train], y[train]), (X[~train], y[~train])
    score = model.fit(*training).score(X_test, y_test)
    fit = best_time(lambda: model.fit(*training), 0.3)
    return fit, best_time(lambda: model.predict(X_test), 0.2), score


def main(folder):
    print("Each cell has melonwood, then scikit-learn, which always gets codes and medians.\n")
    print("| Table | Fit (s) | Speed-up | Predict (s) | Speed-up | Accuracy or R² |")
    print("| --- | --: | --: | --: | --: | --: |")
    for name in TABLES:
        case = read(folder / f"{name}.parquet")
        theirs = race(ensemble, case.is_regression, *case.numbers(), case.train)
        for form, table in {"as numbers": case.numbers(), "as it is": (case.X, case.y)}.items():
            ours = race(mw, case.is_regression, *table, case.train)
            times = [
                f"{a:.4f}, {b:.4f} | {b / a:.1f}×" for a, b in zip(ours[:2], theirs, strict=False)
            ]
            print(f"| {name}, {form} | {' | '.join(times)} | {ours[2]:.3f}, {theirs[2]:.3f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
