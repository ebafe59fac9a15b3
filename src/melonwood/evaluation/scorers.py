"""Calling a scikit-learn scorer, with a fitted model or with only its predictions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from melonwood._errors import InputError
from melonwood.evaluation.predictions import Predictions
from melonwood.evaluation.problem import Problem
from melonwood.splits import Rows

Scorer = Callable[..., float]


def call_scorer(scorer: Scorer, model: Any, X: Any, problem: Problem, rows: Rows) -> float:
    weights = {} if problem.weights is None else {"sample_weight": problem.weights[rows]}
    return float(scorer(model, X, problem.y.iloc[rows], **weights))


def replayed(scorer: Scorer, problem: Problem, said: Predictions) -> float:
    """Apply a scorer to predictions that no single model made, such as pooled ones."""
    try:
        return call_scorer(scorer, _Replay(problem, said), said.rows[:, None], problem, said.rows)
    except Exception as error:
        if len(np.unique(problem.truth[said.rows])) < max(2, len(problem.labels)):
            return math.nan  # These rows lack a class.
        raise InputError(f"The scorer failed on a model's predictions: {error}") from error


class _Replay(BaseEstimator):
    """Stands in for a fitted model by repeating its predictions."""

    def __init__(self, problem: Problem, said: Predictions) -> None:
        self.problem, self.said, self.classes_ = problem, said, problem.classes

    def predict(self, X: Any) -> NDArray[Any]:
        return self.said.guess if self.classes_ is None else self.classes_[self.said.guess]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        measure = r2_score if self.classes_ is None else accuracy_score
        return measure(y, self.predict(X), sample_weight=sample_weight)

    @available_if(lambda self: self.said.probabilities is not None)
    def predict_proba(self, X: Any) -> Any:
        return self.said.probabilities

    @available_if(lambda self: self.said.probabilities is None and self.said.ranks is not None)
    def decision_function(self, X: Any) -> Any:
        return np.asarray(self.said.ranks)[:, 1] if self.problem.binary else self.said.ranks

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes_ is None else "classifier"
        return tags
