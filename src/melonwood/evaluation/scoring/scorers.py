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
from melonwood.evaluation.setup.task import Task
from melonwood.splits import Rows

Scorer = Callable[..., float]

# These have no pos_label, and take the later class for the positive one.
_OF_THE_LATER_CLASS = ("positive_likelihood_ratio", "negative_likelihood_ratio")


def is_of_positive_class(scorer: Scorer, task: Task) -> bool:
    """Whether the scorer is about one class, and leaves it to us to say which."""
    function = getattr(scorer, "_score_func", scorer)
    stated = getattr(function, "keywords", {}) | getattr(scorer, "_kwargs", {})
    if task.positive is None or any(stated.get(k) is not None for k in ("pos_label", "labels")):
        return False
    settings = {name: p.default for name, p in inspect.signature(function).parameters.items()}
    settings |= stated
    if settings.get("pos_label") not in (1, None):
        return False
    name = getattr(function, "__name__", "")
    if name == "average_precision_score" or settings.get("average") == "binary":
        return True
    if not task.binary:
        return settings.get("multi_class") == "raise"  # AUC, with no way stated to average it.
    takes_one = "pos_label" in settings and "average" not in settings
    return takes_one or name in _OF_THE_LATER_CLASS


def may_mistake_the_class(scorer: Scorer, task: Task) -> bool:
    """Whether a function of the caller's own may take 1 for positive, though another class is."""
    function = getattr(scorer, "_score_func", scorer)
    is_their_own = getattr(metrics, getattr(function, "__name__", ""), None) is not function
    unusual = task.binary and 1 in task.labels and task.positive != 1
    return unusual and is_their_own and not is_of_positive_class(scorer, task)


def takes_decisions(scorer: Scorer) -> bool:
    """Whether the scorer is known to judge predicted classes, not probabilities or scores."""
    return getattr(scorer, "_response_method", None) == "predict"


def scored_live(
    scorer: Scorer, model: Any, X: Any, task: Task, rows: Rows, by_costs: bool
) -> float | None:
    """Apply a scorer to a fitted model, which it may look into. None leaves it to `replayed`."""
    if is_of_positive_class(scorer, task):
        return None
    seen = _DecidingByCosts(model, task) if by_costs else model
    try:
        return _call(scorer, seen, X, task.y.iloc[rows], task.weights_of(rows))
    except Exception:  # Scoring the kept predictions will fail too if the fault is the scorer's.
        return None


def replayed(scorer: Scorer, task: Task, predictions: Predictions) -> float:
    """Apply a scorer to predictions alone, such as pooled ones or those of a file."""
    rows, truth = predictions.rows, task.truth[predictions.rows]
    model, y = _Replay(predictions, task.classes), task.y.iloc[rows]
    if is_of_positive_class(scorer, task):
        truth = (truth == task.positive_code).astype(int)
        model = _Replay(_against_the_rest(predictions, task.positive_code), np.arange(2))
        y = pd.Series(truth, y.index)
    try:
        return _call(scorer, model, rows[:, None], y, task.weights_of(rows))
    except Exception as error:
        if len(np.unique(truth)) < (2 if model.classes_ is None else len(model.classes_)):
            return math.nan  # These rows lack a class.
        raise InputError(f"The scorer failed on a model's predictions: {error}") from error


def _call(scorer: Scorer, model: Any, X: Any, y: Any, weights: Any) -> float:
    return float(scorer(model, X, y, **({} if weights is None else {"sample_weight": weights})))


def _against_the_rest(predictions: Predictions, code: int | None) -> Predictions:
    """The predictions with one class as 1, and all others as 0."""
    probabilities, y_score = predictions.probabilities, predictions.y_score
    if probabilities is not None:
        probabilities = np.c_[1 - probabilities[:, code], probabilities[:, code]]
    if y_score is not None:
        y_score = np.c_[-y_score[:, code], y_score[:, code]]
    y_pred = (predictions.y_pred == code).astype(int)
    return Predictions(predictions.rows, y_pred, probabilities, y_score)


class _DecidingByCosts:
    """A fitted classifier, except that it predicts the class of least expected cost."""

    def __init__(self, model: Any, task: Task) -> None:
        self._model, self._task = model, task

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def __getitem__(self, step: Any) -> Any:
        return self._model[step]

    def predict(self, X: Any) -> NDArray[Any]:
        probabilities = self.predict_proba(X)
        rows = np.arange(len(probabilities))
        predictions = read_output(self._task, rows, self.classes_, None, probabilities)
        return np.asarray(self._task.classes)[predictions.y_pred]

    score = ClassifierMixin.score


class _Replay(BaseEstimator):
    """Stands in for a fitted model by repeating its predictions."""

    def __init__(self, predictions: Predictions, classes: NDArray[Any] | None) -> None:
        self.predictions, self.classes_ = predictions, classes

    def predict(self, X: Any) -> NDArray[Any]:
        y_pred = self.predictions.y_pred
        return y_pred if self.classes_ is None else self.classes_[y_pred]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        measure = r2_score if self.classes_ is None else accuracy_score
        return measure(y, self.predict(X), sample_weight=sample_weight)

    @available_if(lambda self: self.predictions.probabilities is not None)
    def predict_proba(self, X: Any) -> Any:
        return self.predictions.probabilities

    @available_if(lambda self: self.predictions.y_score is not None)
    def decision_function(self, X: Any) -> Any:
        y_score = np.asarray(self.predictions.y_score)
        return y_score[:, 1] if y_score.shape[1] == 2 else y_score

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes_ is None else "classifier"
        return tags
