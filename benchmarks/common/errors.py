"""Held-out squared error (for classes, the Brier score) over that of the training mean."""

from functools import partial

import numpy as np

from benchmarks.common.report import Error
from benchmarks.common.timing import best_time, size


def predictor(model):
    """The method that gives probabilities, or numbers for regression."""
    return model.predict_proba if hasattr(model, "predict_proba") else model.predict


def _squared_errors(model, X, y, test):
    truth = np.asarray(y)[:, None]
    if hasattr(model, "predict_proba"):
        truth = truth == np.asarray(model.classes_)
    guesses = np.reshape(predictor(model)(X[test]), (test.sum(), -1)), truth[~test].mean(axis=0)
    return [np.square(guess - truth[test].astype(float)).sum() for guess in guesses]


def relative_error(model, X, y, test):
    """Of a model that was fitted on the other rows."""
    return Error(np.divide(*_squared_errors(model, X, y, test)))


def folds(rows, most_rows):
    """The test rows of five folds, or of the first alone above `most_rows`."""
    fold = np.random.default_rng(0).permutation(rows) % 5
    return [fold == held for held in range(size(5, 1) if rows <= most_rows else 1)]


def cross_validate(model, X, y):
    """The relative error over the folds, and the seconds of the fastest fit."""
    errors, times = [], []
    for test in folds(len(y), 20_000):
        times.append(best_time(partial(model.fit, X[~test], y[~test]), 0))
        errors.append(_squared_errors(model, X, y, test))
    return Error(np.divide(*np.sum(errors, axis=0))), min(times)
