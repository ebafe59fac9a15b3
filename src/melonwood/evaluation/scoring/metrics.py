"""The registry of metrics.

A metric is one function under `@register`. `compare`, `score`, their tables and reports and, if it
is a mean over rows, `importance` all find it here.
"""

import difflib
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

Array = NDArray[Any]
Needs = Literal["classes", "probabilities", "y_score", "numbers", "scorer"]
_METHODS = {"probabilities": ["predict_proba"], "y_score": ["predict_proba", "decision_function"]}


@dataclass(frozen=True)
class Metric:
    """A mean over rows (`of_rows`), a function of all of them (`overall`), or a `scorer`."""

    name: str
    label: str  # Within a sentence.
    needs: Needs
    higher_is_better: bool = False
    bounds: tuple[float, float] = (0, math.inf)
    # Each row's score, from what is predicted, the truth, and any matrix of costs.
    of_rows: Callable[[Array, Array, Any], Array] | None = None
    overall: Callable[[Task, Predictions], float] | None = None
    scorer: Scorer | None = None
    meaning: str = ""  # For a reader who has not met it.
    title: str = ""  # Over a column, if the name will not do.
    alias: str = ""
    shown: Literal["always", "binary", "never"] = "never"  # Beside the verdict's metric.
    of_positive: bool = False  # Whether it is about the positive class, where there is one.
    of_top: bool = False  # Whether it is about the rows that a budget flags.
    squares_errors: bool = False
    median_baseline: bool = False  # Whether the best constant is the median, not the mean.
    fewest_rows: int = 1  # Smaller test parts are pooled.

    @property
    def rewards_flagging(self) -> bool:
        """Whether flagging every row may score well, as it has a good F1 and a perfect recall."""
        decides = takes_decisions(self.scorer) if self.scorer else self.needs == "classes"
        return self.of_positive and decides

    def __call__(self, task: Task, predictions: Predictions) -> float:
        """The score, or NaN where these rows or this kind of prediction leave it undefined."""
        rows, weights = predictions.rows, task.weights_of(predictions.rows)
        lacking = getattr(predictions, self.needs, 0) is None
        if lacking or (weights is not None and not weights.any()):
            return math.nan
        if self.of_rows:
            return float(np.average(self.per_row(task, predictions), weights=weights))
        if self.scorer:
            live = predictions.scored
            return replayed(self.scorer, task, predictions) if live is None else live
        truth = task.truth[rows if weights is None else rows[weights > 0]]
        if task.positive is not None and self.of_positive:
            truth = truth == task.positive_code
        varies = (truth != truth[0]).any()
        return self.overall(task, predictions) if self.overall and varies else math.nan

    def lead(self, a: Any, b: Any) -> Any:
        """How much better the score `a` is than `b`."""
        return a - b if self.higher_is_better else b - a

    def per_row(self, task: Task, predictions: Predictions) -> Array:
        """Each row's score, for a metric that is a mean over rows."""
        assert self.of_rows
        values: Any = getattr(predictions, self.needs, predictions.y_pred)
        prices = task.costs and task.costs.matrix_for(task.labels)
        return self.of_rows(values, task.truth[predictions.rows], prices)


METRICS: dict[str, Metric] = {}
_SHARE: dict[str, Any] = {"higher_is_better": True, "bounds": (0, 1)}


def register(label: str, needs: Needs, *, per_row: bool = False, **traits: Any) -> Any:
    """Make a metric of a function, by its name. Reports give its docstring as the meaning.

    With `per_row` the function is the `of_rows` of `Metric`, and otherwise its `overall`.
    """

    def add(function: Callable[..., Any]) -> None:
        name, meaning = function.__name__, inspect.getdoc(function) or ""
        traits["of_rows" if per_row else "overall"] = function
        METRICS[name] = Metric(name, label, needs, meaning=meaning, **traits)

    return add


_OF_TOP: dict[str, Any] = {"of_positive": True, "of_top": True, "shown": "always"}


@register("precision", "y_score", title="Precision at K", **_OF_TOP, **_SHARE)
def precision_at_k(task: Task, predictions: Predictions) -> float:
    """Of the rows that the budget flags, the share that truly have the class."""
    return _at_top(Ranking.precision_at, task, predictions)


@register("lift", "y_score", title="Lift at K", higher_is_better=True, **_OF_TOP)
def lift_at_k(task: Task, predictions: Predictions) -> float:
    """How many times as much of the class the budget catches as a random pick would."""
    return _at_top(Ranking.lift_at, task, predictions)


@register("recall", "y_score", title="Recall at K", **_OF_TOP, **_SHARE)
def recall_at_k(task: Task, predictions: Predictions) -> float:
    """Of the rows that truly have the class, the share that the budget flags."""
    return _at_top(Ranking.recall_at, task, predictions)


@register("cost per row", "y_score", title="Cost at K", **_OF_TOP)
def cost_at_k(task: Task, predictions: Predictions) -> float:
    """What the mistakes cost, on average over all rows, if the budget's rows are flagged."""
    assert task.costs
    assert task.top
    yes, flagged = task.positive_code or 0, task.top.share
    found, prices = ranking(task, predictions, yes), task.costs.matrix_for(task.labels)
    hits = flagged * found.precision_at(flagged)
    misses = found.prevalence - hits
    shares = np.array([[1 - flagged - misses, flagged - hits], [misses, hits]])
    return float((shares * (prices if yes else prices[::-1, ::-1])).sum())


@register("cost per row", "classes", per_row=True, shown="always")
def cost(y_pred: Array, truth: Array, prices: Array) -> Array:
    """What the mistakes cost, on average over all rows."""
    return prices[truth, y_pred]


@register("accuracy", "classes", per_row=True, shown="always", **_SHARE)
def accuracy(y_pred: Array, truth: Array, _: Any) -> Array:
    """The share of rows that are given the right class."""
    return y_pred == truth


@register("error rate", "classes", per_row=True, bounds=(0, 1), alias="error_rate")
def error(y_pred: Array, truth: Array, _: Any) -> Array:
    """The share of rows that are given a wrong class."""
    return y_pred != truth


@register("balanced accuracy", "classes", **_SHARE)
def balanced_accuracy(task: Task, predictions: Predictions) -> float:
    """The accuracy if all classes were equally common."""
    return float(_confusion(task, predictions, None).per_class["recall"].mean())


@register(
    "AUC", "y_score", title="AUC", alias="roc_auc", of_positive=True, shown="binary", **_SHARE
)
def auc(task: Task, predictions: Predictions) -> float:
    """How often a row of the class is ranked above one outside it. Guessing gets 0.5."""
    return _ranked("auc", task, predictions)


@register("average precision", "y_score", of_positive=True, **_SHARE)
def average_precision(task: Task, predictions: Predictions) -> float:
    """The precision, averaged over every level of recall. 1 is perfect."""
    return _ranked("average_precision", task, predictions)


@register("precision", "classes", of_positive=True, shown="binary", **_SHARE)
def precision(task: Task, predictions: Predictions) -> float:
    """Of the rows that are given a class, the share that truly have it."""
    return _rate("precision", task, predictions)


@register("recall", "classes", of_positive=True, shown="binary", **_SHARE)
def recall(task: Task, predictions: Predictions) -> float:
    """Of the rows that truly have a class, the share that are given it."""
    return _rate("recall", task, predictions)


@register("F1", "classes", of_positive=True, shown="always", **_SHARE)
def f1(task: Task, predictions: Predictions) -> float:
    """A mean of precision and recall, which is high only if both are. 1 is perfect."""
    return _rate("f1", task, predictions)


@register("Brier score", "probabilities", per_row=True, bounds=(0, 2), shown="always")
def brier(probabilities: Array, truth: Array, _: Any) -> Array:
    """The squared error of the predicted probabilities. 0 is perfect."""
    if probabilities.shape[1] == 2:  # As in scikit-learn, two classes count once.
        return np.square(probabilities[:, 1] - truth)
    of_truth = probabilities[np.arange(len(truth)), truth]
    others = np.einsum("rc,rc->r", probabilities, probabilities) - np.square(of_truth)
    return others + np.square(1 - of_truth)


@register("log loss", "probabilities", per_row=True, alias="logloss")
def log_loss(probabilities: Array, truth: Array, _: Any) -> Array:
    """An error of the predicted probabilities that punishes false certainty hardest."""
    return -np.log(probabilities[np.arange(len(truth)), truth].clip(np.finfo(float).eps))


@register("mean squared error", "numbers", per_row=True, title="MSE", squares_errors=True)
def mse(y_pred: Array, truth: Array, _: Any) -> Array:
    """The mean of the squared errors, in which large errors count most."""
    return np.square(y_pred - truth)


@register("root mean squared error", "numbers", title="RMSE", squares_errors=True, shown="always")
def rmse(task: Task, predictions: Predictions) -> float:
    """The root of the mean squared error, in the unit of what is predicted."""
    return math.sqrt(METRICS["mse"](task, predictions))


@register(
    "mean absolute error",
    "numbers",
    per_row=True,
    title="MAE",
    median_baseline=True,
    shown="always",
)
def mae(y_pred: Array, truth: Array, _: Any) -> Array:
    """The mean size of an error, in the unit of what is predicted."""
    return np.abs(y_pred - truth)


@register(
    "R²",
    "numbers",
    higher_is_better=True,
    bounds=(-math.inf, 1),
    title="R²",
    squares_errors=True,
    shown="always",
    fewest_rows=10,  # It divides by the test rows' variance, which among fewer may be near 0.
)
def r2(task: Task, predictions: Predictions) -> float:
    """The share of the variation that is explained. Predicting the mean gets about 0."""
    truth, weights = task.truth[predictions.rows], task.weights_of(predictions.rows)
    return float(r2_score(truth, predictions.y_pred, sample_weight=weights))


def ranking(task: Task, predictions: Predictions, code: int) -> Ranking:
    """How well the predictions put one class above the rest."""
    scores, weights = np.asarray(predictions.y_score)[:, code], task.weights_of(predictions.rows)
    return Ranking(task.truth[predictions.rows] == code, scores, True, weights)


def _ranked(name: str, task: Task, predictions: Predictions) -> float:
    """The positive class's measure, or the mean over the classes that are present."""
    present = np.bincount(task.truth[predictions.rows], task.weights_of(predictions.rows))
    codes: Any = np.flatnonzero(present) if task.positive is None else [task.positive_code]
    return float(np.mean([getattr(ranking(task, predictions, code), name) for code in codes]))


def _at_top(
    measure: Callable[[Ranking, float], float], task: Task, predictions: Predictions
) -> float:
    assert task.top
    return measure(ranking(task, predictions, task.positive_code or 0), task.top.share)


def _confusion(task: Task, predictions: Predictions, code: int | None) -> Confusion:
    rows = predictions.rows
    return Confusion(task.truth[rows], predictions.y_pred, code, task.weights_of(rows))


def _rate(name: str, task: Task, predictions: Predictions) -> float:
    """The positive class's rate, or the mean over classes. Flagging nothing has precision 0."""
    code = task.positive_code
    if code is not None and code not in predictions.y_pred:
        return 0.0
    return getattr(_confusion(task, predictions, code), f"macro_{name}" if code is None else name)


def metrics_for(classification: bool, costs: bool) -> dict[str, Metric]:
    """The metrics that suit a task, by name. The default comes first."""
    default = "mse" if not classification else "cost" if costs else "brier"
    return {default: METRICS[default]} | {
        name: metric
        for name, metric in METRICS.items()
        if (metric.needs != "numbers") == classification and name != "cost" and not metric.of_top
    }


def _suitable(task: Task) -> dict[str, Metric]:
    """`metrics_for` a task. Those of a budget come first, if it has one."""
    priced = task.costs and task.binary
    of_top = {n: m for n, m in METRICS.items() if m.of_top and (priced or n != "cost_at_k")}
    return (of_top if task.top else {}) | metrics_for(bool(task.labels), bool(task.costs))


def row_metrics(classification: bool, costs: bool) -> dict[str, Metric]:
    """Those of `metrics_for` that are means over rows."""
    return {name: m for name, m in metrics_for(classification, costs).items() if m.of_rows}


def usual_metrics(task: Task) -> list[Metric]:
    """What is shown beside the metric of the verdict."""
    suitable, shown = _suitable(task), ("always", "binary") if task.binary else ("always",)
    usual = [m for m in METRICS.values() if m.name in suitable and m.shown in shown]
    # Measures of the decisions at a threshold would pass for those of the budget.
    return [m for m in usual if not (task.top and m.needs == "classes")]


def choose_metric(metric: Any, task: Task, models: dict[str, Any]) -> Metric:
    """The metric that was asked for, or the default, once every model is known to support it."""
    suitable = _suitable(task)
    if metric is None:
        default = next(iter(suitable.values()))
        if task.top and (lack := _lack(default, models)):
            raise InputError(f"Ranking the rows for --top (top=) {lack}.")
        return METRICS["accuracy"] if _lack(default, models) else default
    if callable(metric):
        return _from_scorer(_name_of(metric), metric, task)
    name = str(metric).strip().lower().replace("-", "_")
    name = next((m.name for m in METRICS.values() if name and m.alias == name), name)
    if name not in METRICS and name in get_scorer_names():
        return _from_scorer(name, get_scorer(name), task)
    if name == "cost" and task.labels and not task.costs:
        raise InputError('The metric "cost" needs costs, such as fn=5 and fp=1.')
    if name in METRICS and METRICS[name].of_top and task.labels and name not in suitable:
        lacking = "costs for two classes" if task.top else "a budget, such as --top 200 (top=)"
        raise InputError(f"The metric {name!r} needs {lacking}.")
    if name not in suitable:
        close = difflib.get_close_matches(name, suitable, n=1) if name not in METRICS else []
        raise InputError(
            f"There is no metric {metric!r} for {task.kind}. "
            + (f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(suitable)}.")
        )
    if lack := _lack(suitable[name], models):
        raise InputError(f'The metric {name!r} {lack}. Use another metric, such as "accuracy".')
    return suitable[name]


def _lack(metric: Metric, models: dict[str, Any]) -> str | None:
    """What the metric needs and a model does not give, if anything."""
    methods = _METHODS.get(metric.needs, ["predict"])
    for name, model in models.items():
        if not any(will_have(model, method) for method in methods):
            return f"needs {' or '.join(methods)}, which the model {name!r} lacks"
    return None


def label_for(metric: Metric, task: Task) -> str:
    """The metric's name in a sentence, with the class that it is about."""
    if not metric.of_positive:
        return metric.label
    if metric.of_top and task.top:
        return f'{metric.label} at {task.top.budget} for "{task.positive}"'
    if task.positive is None:
        return f"{metric.label} averaged over the classes"
    return f'{metric.label} for "{task.positive}"'


def _name_of(scorer: Scorer) -> str:
    """The name of the function, also of one inside `make_scorer`."""
    found = re.match(r"(?:make_scorer\()?(\w+)", getattr(scorer, "__name__", repr(scorer)))
    return found[1] if found and found[1] not in METRICS else "score"


def _from_scorer(name: str, scorer: Scorer, task: Task) -> Metric:
    """By scikit-learn's rule, a higher score is always better."""
    if next(iter(inspect.signature(scorer).parameters), "") in ("y", "y1", "y_true", "labels_true"):
        raise InputTypeError(f"{name} takes predictions, not a model. Pass make_scorer({name}).")
    bounds, of_positive = (-math.inf, math.inf), is_of_positive_class(scorer, task)
    return Metric(name, name, "scorer", True, bounds, scorer=scorer, of_positive=of_positive)
