"""The measures that models are judged by, each of which knows its direction and its needs."""

import difflib
import functools
import inspect
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer, get_scorer_names, r2_score

from melonwood._errors import InputError, InputTypeError
from melonwood._routing import will_have
from melonwood.evaluation.scoring.predictions import Predictions
from melonwood.evaluation.scoring.scorers import (
    Scorer,
    is_of_positive_class,
    replayed,
    takes_decisions,
)
from melonwood.evaluation.setup.task import Task
from melonwood.metrics import Confusion, Ranking

Needs = Literal["classes", "probabilities", "y_score", "numbers", "scorer"]
# Each row's score, from what is predicted, the truth, and any matrix of costs.
OfRows = Callable[[Any, NDArray[Any], Any], NDArray[Any]]


@dataclass(frozen=True)
class Metric:
    """A mean over rows (`of_rows`), or else a function of all of them (`overall`)."""

    name: str
    label: str
    higher_is_better: bool
    needs: Needs
    bounds: tuple[float, float] = (0, 1)
    of_rows: OfRows | None = None
    overall: Callable[[Task, Predictions], float] | None = None
    scorer: Scorer | None = None
    of_positive: bool = False  # Whether it is about the positive class, where there is one.

    @property
    def per_row(self) -> Callable[[Task, Predictions], NDArray[Any]] | None:
        """The function that scores each row, if the metric is a mean over rows."""
        return self._score_rows if self.of_rows else None

    @property
    def rewards_flagging(self) -> bool:
        """Whether flagging every row may score well, as it has a good F1 and a perfect recall."""
        decides = takes_decisions(self.scorer) if self.scorer else self.needs == "classes"
        return self.of_positive and decides

    def __call__(self, task: Task, predictions: Predictions) -> float:
        """The score, or NaN where these rows or this kind of prediction leave it undefined."""
        weights = task.weights_of(predictions.rows)
        if (weights is not None and not weights.any()) or getattr(
            predictions, self.needs, 0
        ) is None:
            return math.nan
        if self.per_row:
            return float(np.average(self.per_row(task, predictions), weights=weights))
        if self.scorer:
            return (
                replayed(self.scorer, task, predictions)
                if predictions.scored is None
                else predictions.scored
            )
        truth = task.truth[predictions.rows if weights is None else predictions.rows[weights > 0]]
        if task.positive is not None and self.of_positive:
            truth = truth == task.positive_code
        return (
            self.overall(task, predictions)
            if self.overall and (truth != truth[0]).any()
            else math.nan
        )

    def lead(self, a: Any, b: Any) -> Any:
        """How much better the score `a` is than `b`."""
        return a - b if self.higher_is_better else b - a

    def _score_rows(self, task: Task, predictions: Predictions) -> NDArray[Any]:
        assert self.of_rows
        predicted = (
            predictions.probabilities if self.needs == "probabilities" else predictions.y_pred
        )
        prices = task.costs and task.costs.matrix_for(task.labels)
        return self.of_rows(predicted, task.truth[predictions.rows], prices)


def _right(y_pred: NDArray[Any], truth: NDArray[Any], _: Any) -> NDArray[Any]:
    return y_pred == truth


def _wrong(y_pred: NDArray[Any], truth: NDArray[Any], _: Any) -> NDArray[Any]:
    return y_pred != truth


def _cost(y_pred: NDArray[Any], truth: NDArray[Any], prices: NDArray[Any]) -> NDArray[Any]:
    return prices[truth, y_pred]


def _brier(probabilities: NDArray[Any], truth: NDArray[Any], _: Any) -> NDArray[Any]:
    if probabilities.shape[1] == 2:  # As in scikit-learn, two classes count once.
        return np.square(probabilities[:, 1] - truth)
    given = probabilities[np.arange(len(truth)), truth]
    others = np.einsum("rc,rc->r", probabilities, probabilities) - np.square(given)
    return others + np.square(1 - given)


def _log_loss(probabilities: NDArray[Any], truth: NDArray[Any], _: Any) -> NDArray[Any]:
    return -np.log(probabilities[np.arange(len(truth)), truth].clip(np.finfo(float).eps))


def _squared(y_pred: NDArray[Any], truth: NDArray[Any], _: Any) -> NDArray[Any]:
    return np.square(y_pred - truth)


def _absolute(y_pred: NDArray[Any], truth: NDArray[Any], _: Any) -> NDArray[Any]:
    return np.abs(y_pred - truth)


def _rmse(task: Task, predictions: Predictions) -> float:
    return math.sqrt(METRICS["mse"](task, predictions))


def _r2(task: Task, predictions: Predictions) -> float:
    weights = task.weights_of(predictions.rows)
    return float(r2_score(task.truth[predictions.rows], predictions.y_pred, sample_weight=weights))


def _confusion(task: Task, predictions: Predictions) -> Confusion:
    weights = task.weights_of(predictions.rows)
    return Confusion(task.truth[predictions.rows], predictions.y_pred, task.positive_code, weights)


def _rate(name: str, task: Task, predictions: Predictions) -> float:
    """The positive class's rate, or the mean over classes. Flagging nothing has precision 0."""
    if task.positive is not None and task.positive_code not in predictions.y_pred:
        return 0.0
    return getattr(
        _confusion(task, predictions), f"macro_{name}" if task.positive is None else name
    )


def _balanced_accuracy(task: Task, predictions: Predictions) -> float:
    weights, truth = task.weights_of(predictions.rows), task.truth[predictions.rows]
    return float(Confusion(truth, predictions.y_pred, None, weights).per_class["recall"].mean())


def ranking(task: Task, predictions: Predictions, code: int) -> Ranking:
    """How well the predictions put one class above the rest."""
    scores, weights = np.asarray(predictions.y_score)[:, code], task.weights_of(predictions.rows)
    return Ranking(task.truth[predictions.rows] == code, scores, True, weights)


def _ranked(name: str, task: Task, predictions: Predictions) -> float:
    """The positive class's measure, or the mean over the classes that are present."""
    present = np.bincount(task.truth[predictions.rows], task.weights_of(predictions.rows))
    codes: Any = np.flatnonzero(present) if task.positive is None else [task.positive_code]
    return float(np.mean([getattr(ranking(task, predictions, code), name) for code in codes]))


_UNBOUNDED = (0, math.inf)
METRICS = {
    metric.name: metric
    for metric in [
        Metric("cost", "cost per row", False, "classes", _UNBOUNDED, _cost),
        Metric("accuracy", "accuracy", True, "classes", of_rows=_right),
        Metric("error", "error rate", False, "classes", of_rows=_wrong),
        Metric(
            "balanced_accuracy", "balanced accuracy", True, "classes", overall=_balanced_accuracy
        ),
        *(
            Metric(
                name,
                label,
                True,
                "classes",
                overall=functools.partial(_rate, name),
                of_positive=True,
            )
            for name, label in [("precision", "precision"), ("recall", "recall"), ("f1", "F1")]
        ),
        *(
            Metric(
                name,
                label,
                True,
                "y_score",
                overall=functools.partial(_ranked, name),
                of_positive=True,
            )
            for name, label in [("auc", "AUC"), ("average_precision", "average precision")]
        ),
        Metric("brier", "Brier score", False, "probabilities", (0, 2), _brier),
        Metric("log_loss", "log loss", False, "probabilities", _UNBOUNDED, _log_loss),
        Metric("mse", "mean squared error", False, "numbers", _UNBOUNDED, _squared),
        Metric("rmse", "root mean squared error", False, "numbers", _UNBOUNDED, overall=_rmse),
        Metric("mae", "mean absolute error", False, "numbers", _UNBOUNDED, _absolute),
        Metric("r2", "R²", True, "numbers", (-math.inf, 1), overall=_r2),
    ]
}
_SYNONYMS = {"roc_auc": "auc", "error_rate": "error", "logloss": "log_loss"}
_METHODS = {"probabilities": ["predict_proba"], "y_score": ["predict_proba", "decision_function"]}


def choose_metric(metric: Any, task: Task, models: dict[str, Any]) -> Metric:
    """The metric that was asked for, or the default, once every model is known to support it."""
    if metric is None:
        calibrated = all(will_have(model, "predict_proba") for model in models.values())
        by_classes = "cost" if task.costs else "brier" if calibrated else "accuracy"
        metric = "mse" if task.classes is None else by_classes
    if callable(metric):
        return _from_scorer(_name_of(metric), metric, task)
    name = str(metric).strip().lower().replace("-", "_")
    name = _SYNONYMS.get(name, name)
    if name not in METRICS and name in get_scorer_names():
        return _from_scorer(name, get_scorer(name), task)
    fitting = [n for n, m in METRICS.items() if (m.needs == "numbers") == (task.classes is None)]
    if name not in fitting:
        close = difflib.get_close_matches(name, fitting, n=1) if name not in METRICS else []
        task = "regression" if task.classes is None else "classification"
        raise InputError(
            f"There is no metric {metric!r} for {task}. "
            + (f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(fitting)}.")
        )
    if name == "cost" and not task.costs:
        raise InputError('The metric "cost" needs costs, such as fn=5 and fp=1.')
    methods = _METHODS.get(METRICS[name].needs, ["predict"])
    for model_name, model in models.items():
        if not any(will_have(model, method) for method in methods):
            raise InputError(
                f"The metric {name!r} needs {' or '.join(methods)}, which the model "
                f'{model_name!r} lacks. Use another metric, such as "accuracy".'
            )
    return METRICS[name]


def label_for(metric: Metric, task: Task) -> str:
    """The metric's name in a sentence, with the class that it is about."""
    if not metric.of_positive:
        return metric.label
    if task.positive is None:
        return f"{metric.label} averaged over the classes"
    return f'{metric.label} for "{task.positive}"'


def usual_metrics(task: Task) -> list[Metric]:
    """What is shown beside the metric of the verdict."""
    if task.classes is None:
        return [METRICS[name] for name in ("rmse", "mae", "r2")]
    names = ["accuracy", "auc", "precision", "recall"] if task.binary else ["accuracy"]
    return [METRICS[name] for name in ["cost"] * bool(task.costs) + names + ["f1", "brier"]]


def _name_of(scorer: Scorer) -> str:
    """The name of the function, also of one inside `make_scorer`."""
    found = re.match(r"(?:make_scorer\()?(\w+)", getattr(scorer, "__name__", repr(scorer)))
    return found[1] if found and found[1] not in METRICS else "score"


def _from_scorer(name: str, scorer: Scorer, task: Task) -> Metric:
    """By scikit-learn's rule, a higher score is always better."""
    if next(iter(inspect.signature(scorer).parameters), "") in ("y", "y1", "y_true", "labels_true"):
        raise InputTypeError(f"{name} takes predictions, not a model. Pass make_scorer({name}).")
    bounds, of_positive = (-math.inf, math.inf), is_of_positive_class(scorer, task)
    return Metric(name, name, True, "scorer", bounds, scorer=scorer, of_positive=of_positive)
