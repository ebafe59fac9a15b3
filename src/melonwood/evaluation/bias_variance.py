"""Parting a model's loss into bias, variance and noise."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from melonwood._errors import InputError
from melonwood._model.parameters import Range, check
from melonwood._result import Result
from melonwood.data.copies import equal_rows
from melonwood.data.names import locate
from melonwood.data.targets import as_cells, encode_numbers
from melonwood.evaluation.running.folds import run
from melonwood.evaluation.scoring.predictions import Predictions
from melonwood.evaluation.setup.design import Split
from melonwood.evaluation.setup.models import as_seed
from melonwood.evaluation.setup.task import Task, build_task
from melonwood.splits import Bootstrap

_PARTS = ["loss", "bias", "variance", "noise", "net_variance", "net_noise"]


@dataclass(frozen=True, repr=False, eq=False)
class BiasVariance(Result):
    """The outcome of `bias_variance`. With a parameter, the figures are for its best value.

    Attributes
    ----------
    loss : float
        The mean squared error, or the error rate, on rows that the model has not seen.
    bias : float
        The loss of the model's typical prediction: for squared loss, the bias squared. It includes
        the noise if that is unknown.
    variance : float
        The loss of single predictions against the typical one.
    noise : float or None
        The loss that the best possible model would have, where it can be known.
    net_variance, net_noise : float
        What each adds to the loss. Under 0-1 loss that is less than all of it, since straying from
        a wrong class can land on the right one. Under squared loss it is all.
    kind : {"squared", "0-1"}
        The loss.
    parameter : str or None
        The parameter that was varied.
    best : object
        The value of the parameter with the least loss.
    curve : DataFrame or None
        The figures above for each value of the parameter.
    notes : list of str
        What was left out or assumed.

    Examples
    --------
    >>> import melonwood as mw
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(random_state=0)
    >>> result = mw.bias_variance(mw.DecisionTreeRegressor(max_depth=1), X, y, rounds=10)
    >>> result.kind, result.noise
    ('squared', None)
    """

    loss: float
    bias: float
    variance: float
    noise: float | None
    net_variance: float
    net_noise: float | None
    kind: str
    parameter: str | None
    best: Any
    curve: pd.DataFrame | None
    notes: list[str]

    @property
    def terms(self) -> dict[str, str]:
        """The attributes that hold the loss and then its parts, and the name of each in words."""
        squared = self.kind == "squared"
        loss, bias, net = (
            ("mean squared error", "bias²", "") if squared else ("error rate", "bias", "net ")
        )
        terms = {"loss": loss, "bias": bias, "net_variance": f"{net}variance"}
        unknown = self.noise is None
        return terms | ({"bias": f"{bias} and noise"} if unknown else {"net_noise": f"{net}noise"})

    def __str__(self) -> str:
        loss, *parts = (f"{words} {getattr(self, name):.4g}" for name, words in self.terms.items())
        lines = [f"{loss.capitalize()}: {' + '.join(parts)}.", *self.notes]
        if self.curve is not None:
            table = self.curve[_PARTS[:4]].dropna(axis=1).to_string(float_format="{:.4g}".format)
            lines[:0] = [table, "", f"The loss is least at {self.parameter}={self.best!r}."]
        return "\n".join(lines)


def bias_variance(
    model: Any,
    X: Any,
    y: Any,
    *,
    truth: Any = None,
    param_name: str | None = None,
    param_range: Iterable[Any] | None = None,
    rounds: int = 50,
    groups: Any = None,
    keep: Collection[str] = (),
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> BiasVariance:
    """Part a model's loss into bias, variance and noise, by refitting it on bootstrap draws.

    Each row is judged only by the fits that did not draw it. A regressor's loss is squared; a
    classifier's is 0-1, parted as Domingos proposes.

    Parameters
    ----------
    model : estimator
        A scikit-learn classifier or regressor. It is not changed.
    X : table of shape (n_rows, n_columns)
        A NumPy array, or a pandas, Polars or Arrow table.
    y : array-like of shape (n_rows,)
        The classes or numbers to predict.
    truth : array-like or callable, optional
        The best possible prediction for each row, or the function of `X` that gives it. Without it
        noise cannot be told from bias, unless a regression has rows with the same `X`.
    param_name, param_range : str and list, optional
        A parameter of `model` and the values to try, on the same draws.
    rounds : int, default=50
        The number of draws.
    groups : array-like of shape (n_rows,), optional
        Rows that share a value are drawn together.
    keep : list of str, optional
        Columns to use though they look like identifiers.
    n_jobs : int, optional
        The cores to use, by default all. The result does not depend on it.
    random_state : int, default=0
        Seeds the draws, and a model that has no seed of its own.

    Returns
    -------
    BiasVariance

    References
    ----------
    .. [1] Domingos (2000). A unified bias-variance decomposition and its applications. ICML.

    Examples
    --------
    >>> import melonwood as mw
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(random_state=0)
    >>> result = mw.bias_variance(mw.DecisionTreeRegressor(max_depth=1), X, y, rounds=10)
    >>> result.bias > result.variance
    True
    """
    check("rounds", rounds, Annotated[int, Range(10)])
    values = [] if param_range is None else list(param_range)
    if (param_name is None) != (not values):
        raise InputError("param_name and param_range go together: give a parameter and its values.")
    task = build_task([model], X, y, groups=groups, time=False, keep=keep)
    seed = as_seed(random_state)
    ideal = None if truth is None else _ideal(truth(X) if callable(truth) else truth, task)
    variants = [clone(model).set_params(**{str(param_name): value}) for value in values] or [model]
    units = task.groups_and_copies
    noise = None if ideal is not None or task.labels else _noise_among_repeats(task, model)
    draws = Bootstrap(rounds, seed).split(task.truth, None, units)
    splits = [Split(train, test, task.rows) for train, test in draws]
    table = pd.DataFrame(
        [
            _part(task, _predict(variant, task, splits, seed, n_jobs), ideal, noise)
            for variant in variants
        ],
        columns=_PARTS,
        dtype=float,
    )
    least = int(table["loss"].argmin())
    figures: Any = {name: None if v != v else v for name, v in table.iloc[least].to_dict().items()}
    notes = task.leaks.notes + task.notes
    if noise is not None:
        notes.append("The noise is estimated from rows that have the same X.")
    elif ideal is None:
        notes.append(
            "Without the true function, noise cannot be told from bias: the bias holds both."
        )
    return BiasVariance(
        **figures,
        kind="0-1" if task.labels else "squared",
        parameter=param_name,
        best=values[least] if values else None,
        curve=table.set_axis(_index(values, param_name)) if values else None,
        notes=notes,
    )


def _predict(
    model: Any, task: Task, splits: list[Split], seed: int, n_jobs: int | None
) -> Predictions:
    fits, pieces = [(split, [split.test]) for split in splits], []
    for outcome in run([model], task, fits, task.groups_and_copies, seed, n_jobs)[0]:
        if isinstance(outcome, str):
            raise InputError(f"{type(model).__name__} failed on a bootstrap draw: {outcome}.")
        pieces.append(Predictions(outcome[0].rows, outcome[0].y_pred))
    return Predictions.pool(pieces)


def _part(
    task: Task, predictions: Predictions, ideal: NDArray[Any] | None, noise: float | None
) -> list[float | None]:
    """The figures in `_PARTS`. Each row counts once, however often it was tested."""
    tests = np.bincount(predictions.rows, minlength=task.rows)
    observed, y_pred = task.truth[predictions.rows], predictions.y_pred

    def loss(a: NDArray[Any], b: NDArray[Any]) -> float:
        each = a != b if task.labels else np.square(a - b)
        return float(np.average(each, weights=1 / tests[predictions.rows]))

    if task.labels:
        votes = np.zeros((task.rows, len(task.labels)), np.int32)
        np.add.at(votes, (predictions.rows, y_pred), 1)
        typical = votes.argmax(axis=1)[predictions.rows]
    else:
        typical = np.bincount(predictions.rows, y_pred)[predictions.rows] / tests[predictions.rows]
    target = observed if ideal is None else ideal[predictions.rows]
    total, bias, variance = loss(y_pred, observed), loss(typical, target), loss(y_pred, typical)
    if ideal is not None:
        noise = loss(target, observed)
    elif noise is not None:
        noise = min(noise, bias)
        bias -= noise
    if not task.labels:
        return [total, bias, variance, noise, variance, noise]
    net_noise = None if ideal is None else total - loss(y_pred, target)
    return [total, bias, variance, noise, loss(y_pred, target) - bias, net_noise]


def _ideal(truth: Any, task: Task) -> NDArray[Any]:
    if not task.labels:
        return encode_numbers(truth, task.rows, "truth")
    codes, labels = as_cells(truth, task.rows, "truth").factorize()
    return np.array(locate(labels.tolist(), task.labels, "class"))[codes]


def _noise_among_repeats(task: Task, model: Any) -> float | None:
    """The variance of `y` among rows with the same `X`, if most rows have such a twin."""
    if not task.leaks.kept:
        return None
    same = equal_rows(task.seen_by(model).X)
    sizes = np.bincount(same)
    strays = task.truth - (np.bincount(same, task.truth) / sizes)[same]
    # Twins that agree in y as well are copies, not new measurements.
    if (sizes[same] > 1).mean() < 0.5 or strays.var() <= 1e-12 * task.truth.var():
        return None
    return float(strays @ strays / (task.rows - len(sizes)))


def _index(values: list[Any], name: str | None) -> pd.Index:
    # As objects, or pandas would turn a None among numbers into NaN.
    mixed = any(value is None for value in values)
    return pd.Index(values, object if mixed else None, name=name, tupleize_cols=False)
