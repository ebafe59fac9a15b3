"""Giving the same monotonic constraints to every model of a comparison."""

from collections.abc import Collection, Mapping
from typing import Any

from sklearn.base import clone

from melonwood._errors import InputError, InputTypeError
from melonwood._model.estimator import TableEstimator
from melonwood._model.wrapper import MetaEstimator
from melonwood._wording import listed, quoted
from melonwood.data.names import locate
from melonwood.data.schema import Schema
from melonwood.ensemble.bagging.base import Bagging
from melonwood.evaluation.baseline import BaselineClassifier, BaselineRegressor
from melonwood.evaluation.setup.roles import as_frame
from melonwood.evaluation.setup.task import Task, is_table

Limits = dict[str, int]

_SIGNS: dict[Any, int] = {"+": 1, 1: 1, "-": -1, -1: -1}


def read_limits(monotone: Any, X: Any) -> Limits:
    """1 or -1 for each limited column, under its name in `X`."""
    if monotone is None:
        return {}
    if not (isinstance(monotone, Mapping) and is_table(X)):
        raise InputTypeError(
            'monotone must be a dict by the columns of a table, such as {"rate": "+", "age": "-"}.'
        )
    table, limits = as_frame(X), {}
    names = [str(name) for name in table.columns]
    for position, sign in zip(locate(monotone, names), monotone.values(), strict=True):
        name = names[position]
        if sign not in list(_SIGNS):
            raise InputError(f'The constraint on {name!r} must be "+" or "-", not {sign!r}.')
        if Schema.learn(table.iloc[:, [position]]).level_counts[0]:
            raise InputError(
                f"Column {name!r} holds categories, which have no order for a monotonic "
                "constraint. Give them as numbers or, in Python, as an ordered Categorical."
            )
        limits[name] = _SIGNS[sign]
    return limits


def kept_with(keep: Collection[str], limits: Limits) -> list[str]:
    """A column with a limit is a feature, even if it looks like an identifier."""
    return [*([keep] if isinstance(keep, str) else keep), *limits]


def with_limits(
    models: dict[str, Any], limits: Limits, task: Task
) -> tuple[dict[str, Any], list[str]]:
    """Copies of the models that keep the limits, and a note that says what they promise.

    For classes, the limits are on the positive one, where `monotonic_cst` is on the second.
    """
    if not limits:
        return models, []
    if task.classes is not None and not task.binary:
        raise InputError(
            f"Monotonic constraints need a number or two classes to predict, but the target has "
            f"{len(task.labels)} classes, which have no order."
        )
    flip = -1 if task.positive_code == 0 else 1
    signs = {column: flip * sign for column, sign in limits.items()}
    limited = {name: clone(model) for name, model in models.items()}
    for name, model in limited.items():
        if not _set_limits(model, signs):
            raise InputError(
                f"{name} cannot keep monotonic constraints. Those that can are cart, linear, "
                "forest, extra_trees, bagging and boosting, also with resampling or costs."
            )
    subject = f"probability of {task.positive!r}" if task.binary else "prediction"
    promises = [
        f"never {moves} as {listed(map(quoted, columns))} {'rise' if columns[1:] else 'rises'}"
        for sign, moves in ((1, "falls"), (-1, "rises"))
        if (columns := [column for column in limits if limits[column] == sign])
    ]
    return limited, [f"Other columns being equal, the {subject} {', and '.join(promises)}."]


def _set_limits(model: Any, signs: Limits) -> bool:
    """Give them to the model or to the one inside it. Returns whether it will keep them."""
    if isinstance(model, Bagging):
        model.estimator = model._template()
    if isinstance(model, MetaEstimator):
        return _set_limits(model.estimator, signs)
    if not (isinstance(model, TableEstimator) and hasattr(model, "monotonic_cst")):
        return isinstance(model, BaselineClassifier | BaselineRegressor)
    if model.monotonic_cst is not None:
        raise InputError("A model has its own monotonic_cst. Give the constraints in one place.")
    model.monotonic_cst = signs
    return True
