"""Default forests on the tables as they are: their error beside the peers', and their time.

The error is the held-out squared error (for classes, the Brier score) over that of predicting the
training mean, on five folds, or one above 20,000 rows. The time is that of the fastest fold. Ours
includes encoding the data frame, whereas scikit-learn gets codes and medians made beforehand.
"""

import itertools

import numpy as np
from sklearn import ensemble
from sklearn.base import clone

import melonwood as mw
from benchmarks.common.errors import cross_validate
from benchmarks.common.report import Ratio, show
from benchmarks.common.timing import (
    THREADS,
    race,
    size,
)


class YdfRegressor:
    task = "REGRESSION"

    def fit(self, X, y):
        import ydf

        ydf.verbose(0)
        learner = ydf.RandomForestLearner(
            "the target", task=ydf.Task[self.task], num_trees=size(300, 10), num_threads=THREADS
        )
        self.model = learner.train(X.assign(**{"the target": y}))

    def predict(self, X):
        return self.model.predict(X)


class YdfClassifier(YdfRegressor):
    task = "CLASSIFICATION"

    @property
    def classes_(self):
        return self.model.label_classes()

    def predict_proba(self, X):
        output = self.predict(X)
        return np.c_[1 - output, output] if output.ndim == 1 else output


def measure(library, case):
    X, y, text = case.X, case.y, case.text_columns
    settings = {"n_estimators": case.trees, "n_jobs": THREADS, "random_state": 0}
    if library == "melonwood":
        model = case.estimator(mw, "RandomForest")(**settings)
        clone(model).set_params(n_estimators=10).fit(X, y)  # Loads the kernels.
    elif library == "scikit-learn":
        model, (X, y) = case.estimator(ensemble, "RandomForest")(**settings), case.numbers()
    elif library == "YDF":
        model = YdfRegressor() if case.is_regression else YdfClassifier()
        X = X.astype(dict.fromkeys(text, object)).fillna(dict.fromkeys(text, ""))
    else:
        import lightgbm

        model = case.estimator(lightgbm, "LGBM")(**settings, verbose=-1)
        X = X.astype(dict.fromkeys(text, "category"))
    return cross_validate(model, X, y)


def row(name, found):
    errors = {library: error for library, (error, _) in found.items()}
    seconds, theirs = (
        found.get(side, (np.nan, np.nan))[1] for side in ("melonwood", "scikit-learn")
    )
    return {"Table": name, **errors, "Fit, against scikit-learn": Ratio(theirs / seconds)}


def run(options):
    libraries = ["melonwood", *options.peers(["scikit-learn", "YDF", "LightGBM"])]
    results = race(measure, libraries, options.tables(most_cells=4_000_000))
    show(itertools.starmap(row, results.items()), mean=True)
