"""Looking inside any scikit-learn estimator."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from melonwood._model.wrapper import Wrapper


def parts(model: Any) -> list[Any]:
    """`model` and every estimator inside it, transformers and samplers too."""
    inside = model.get_params(deep=True).values()
    return [model, *(part for part in inside if isinstance(part, BaseEstimator))]


def members(model: Any) -> list[Any]:
    """The classifiers and regressors that `model` itself fits, with those in a search's grid."""
    if isinstance(model, FrozenEstimator):
        return []
    if isinstance(model, Pipeline):
        return list(_predictors(model.steps[-1]))
    return list(_predictors(model.get_params(deep=False) | default_members(model)))


def unwrap(model: Any) -> list[Any]:
    """`model`, its only member, that one's only member, and so on.

    The member of a fitted `Wrapper` is its fitted copy.
    """
    if isinstance(model, Wrapper):
        return [model, *unwrap(vars(model).get("estimator_", model.estimator))]
    inside = members(model) if isinstance(model, BaseEstimator) else []
    return [model, *unwrap(inside[0])] if len(inside) == 1 else [model]


def learner_of(model: Any) -> Any:
    """The model that reads the table: `model`, or what `CostSensitive` and `Rebalanced` wrap."""
    return next(layer for layer in unwrap(model) if not isinstance(layer, Wrapper))


def will_have(model: Any, method: str) -> bool:
    """Whether `model` has this method once fitted. Stacking may not show it before."""
    if hasattr(model, method):
        return True
    model = clone(model)
    for part in parts(model):
        vars(part).update(default_members(part))
    return hasattr(model, method)


def default_members(model: Any) -> dict[str, Any]:
    """The members that stacking or a transformed target will use, if they were given none."""
    unset = [name for name in ("final_estimator", "regressor") if vars(model).get(name, "") is None]
    if not unset:
        return {}
    from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeCV  # Slow.

    final = LogisticRegression() if is_classifier(model) else RidgeCV()
    return {name: LinearRegression() if name == "regressor" else final for name in unset}


def is_predictor(value: Any) -> bool:
    if isinstance(value, type) or not hasattr(value, "__sklearn_tags__"):
        return False
    return value.__sklearn_tags__().estimator_type in ("classifier", "regressor")


def _predictors(value: Any) -> Iterator[Any]:
    if is_predictor(value):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _predictors(item)
