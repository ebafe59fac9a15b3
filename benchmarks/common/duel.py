"""One of our models beside its namesake in scikit-learn."""

from functools import partial

from benchmarks.common.report import Ratio
from benchmarks.common.timing import best_time, warm_time


def fit_and_predict(model, X, y, train):
    """The seconds to fit on the training rows, and to predict the others."""
    few = slice(None, None, max(1, len(y) // 200))
    model.fit(X[few], y[few])  # Loads its code.
    fit = best_time(partial(model.fit, X[train], y[train]), 0.3)
    return fit, warm_time(partial(model.predict, X[~train]), 0.2)


def side_by_side(ours, theirs, score):
    """Table cells from each side's seconds to fit, seconds to predict, and held-out `score`."""
    return {
        "Fit, s": ours[0],
        "Fit": Ratio(theirs[0] / ours[0]),
        "Predict, ms": 1e3 * ours[1],
        "Predict": Ratio(theirs[1] / ours[1]),
        score: ours[2],
        "scikit-learn's": theirs[2],
    }
