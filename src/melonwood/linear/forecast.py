"""A quick linear fit, by which a linear model tries the features of a date."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from melonwood._model.links import Numbers
from melonwood.data.schema import Matrix, Schema
from melonwood.linear.solving import logistic, ridge
from melonwood.linear.terms import Terms

_PENALTY, _STEPS = 1.0, 100  # Seeking the best penalty would take several fits for each trial.


def forecast(
    schema: Schema, matrix: Matrix, y: NDArray[Any], weights: Numbers, classes: int, later: Matrix
) -> Numbers:
    """Learn `matrix`, and predict the `later` rows: a column of numbers, or one for each class."""
    terms = Terms.learn(schema, matrix, weights, "zscore")
    design, indicators = terms.design(matrix)
    if classes:
        solution = logistic(design, y, weights, classes, _PENALTY, _STEPS)
    else:
        solution = ridge(design, y, weights, _PENALTY)
    slopes, offsets, intercept = terms.in_own_units(solution, indicators)
    numbers, places = terms.read(later)
    scores = intercept + numbers @ slopes.T + offsets[places].sum(axis=1)
    if classes == 2:
        return expit(np.hstack([-scores, scores]))
    return softmax(scores, axis=1) if classes else scores
