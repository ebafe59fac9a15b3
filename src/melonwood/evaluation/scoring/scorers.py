"""Calling a scikit-learn scorer so that it sees the decisions and the class that our metrics do."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from melonwood._errors import InputError
from melonwood.evaluation.scoring.predictions import Predictions, read_output
from melonwood.evaluation.setup.task import Problem

Scorer = Callable[..., float]

# These have no pos_label, and take the later class for the positive one.
_OF_THE_LATER_CLASS = ("positive_likelihood_ratio", "negative_likelihood_ratio")


def is_of_positive_class(scorer: Scorer, problem: Problem) -> bool:
    """Whether the scorer is about one class, and leaves it to us to say which."""
    function = getattr(scorer, "_score_func", scorer)
    stated = getattr(function, "keywords", {}) | getattr(scorer, "_kwargs", {})
    if problem.positive is None or any(stated.get(k) is not None for k in ("pos_label", "labels")):
        return False
    settings = {name: p.default for name, p in inspect.signature(function).parameters.items()}
    settings |= stated
    if settings.get("pos_label") not in (1, None):
        return False
    name = getattr(function, "__name__", "")
    if name == "average_precision_score" or settings.get("average") == "binary":
        return True
    if not problem.binary:
        return settings.get("multi_class") == "raise"  # AUC, with no way stated to average it.
    takes_one = "pos_label" in settings and "average" not in settings
    return takes_one or name in _OF_THE_LATER_CLASS


def may_mistake_the_class(scorer: Scorer, problem: Problem) -> bool:
    """Whether a function of the caller's own may take 1 for positive, though another class is."""
    function = getattr(scorer, "_score_func", scorer)
    is_their_own = getattr(metrics, getattr(function, "__name__", ""), None) is not function
    unusual = problem.binary and 1 in problem.labels and problem.positive != 1
    return unusual and is_their_own and not is_of_positive_class(scorer, problem)


def takes_decisions(scorer: Scorer) -> bool:
    """Whether the scorer is known to judge predicted classes, not probabilities or ranks."""
    return getattr(scorer, "_response_method", None) == "predict"


def scored_live(
    scorer: Scorer, model: Any, X: Any, problem: Problem, said: Predictions, by_costs: bool
) -> float | None:
    """Apply a scorer to a fitted model, which it may look into. None leaves it to `replayed`."""
    if is_of_positive_class(scorer, problem):
        return None
    seen = _DecidingByCosts(model, problem) if by_costs else model
    try:
        return _call(scorer, seen, X, problem.y.iloc[said.rows], problem.weights_of(said.rows))
    except Exception:  # Scoring the kept predictions will fail too if the fault is the scorer's.
        return None


def replayed(scorer: Scorer, problem: Problem, said: Predictions) -> float:
    """Apply a scorer to predictions alone, such as pooled ones or those of a file."""
    rows, truth = said.rows, problem.truth[said.rows]
    model, y = _Replay(said, problem.classes), problem.y.iloc[rows]
    if is_of_positive_class(scorer, problem):
        truth = (truth == problem.positive_code).astype(int)
        model = _Replay(_against_the_rest(said, problem.positive_code), np.arange(2))
        y = pd.Series(truth, y.index)
    try:
        return _call(scorer, model, rows[:, None], y, problem.weights_of(rows))
    except Exception as error:
        if len(np.unique(truth)) < (2 if model.classes_ is None else len(model.classes_)):
            return math.nan  # These rows lack a class.
        raise InputError(f"The scorer failed on a model's predictions: {error}") from error


def _call(scorer: Scorer, model: Any, X: Any, y: Any, weights: Any) -> float:
    return float(scorer(model, X, y, **({} if weights is None else {"sample_weight": weights})))


def _against_the_rest(said: Predictions, code: int | None) -> Predictions:
    """The predictions with one class as 1, and all others as 0."""
    probabilities = ranks = None
    if said.probabilities is not None:
        probabilities = np.c_[1 - said.probabilities[:, code], said.probabilities[:, code]]
    if said.ranks is not None:
        ranks = np.c_[-said.ranks[:, code], said.ranks[:, code]]
    return Predictions(said.rows, (said.guess == code).astype(int), probabilities, ranks)


class _DecidingByCosts:
    """A fitted classifier, except that it predicts the class of least expected cost."""

    def __init__(self, model: Any, problem: Problem) -> None:
        self._model, self._problem = model, problem

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def __getitem__(self, step: Any) -> Any:
        return self._model[step]

    def predict(self, X: Any) -> NDArray[Any]:
        probabilities = self.predict_proba(X)
        rows = np.arange(len(probabilities))
        said = read_output(self._problem, rows, self.classes_, None, probabilities)
        return np.asarray(self._problem.classes)[said.guess]

    score = ClassifierMixin.score


class _Replay(BaseEstimator):
    """Stands in for a fitted model by repeating its predictions."""

    def __init__(self, said: Predictions, classes: NDArray[Any] | None) -> None:
        self.said, self.classes_ = said, classes

    def predict(self, X: Any) -> NDArray[Any]:
        return self.said.guess if self.classes_ is None else self.classes_[self.said.guess]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        measure = r2_score if self.classes_ is None else accuracy_score
        return measure(y, self.predict(X), sample_weight=sample_weight)

    @available_if(lambda self: self.said.probabilities is not None)
    def predict_proba(self, X: Any) -> Any:
        return self.said.probabilities

    @available_if(lambda self: self.said.ranks is not None)
    def decision_function(self, X: Any) -> Any:
        ranks = np.asarray(self.said.ranks)
        return ranks[:, 1] if ranks.shape[1] == 2 else ranks

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes_ is None else "classifier"
        return tags
