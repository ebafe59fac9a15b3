"""What a comparison must know of any estimator, and readying it for a fit."""

import numbers
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from melonwood._errors import InputError, InputTypeError, check_random_state
from melonwood._model.estimator import TableEstimator
from melonwood._routing import parts, unwrap

_COLUMN_SETTINGS = ("categorical_features", "monotonic_cst", "transformers")


def task_type(models: Iterable[Any]) -> str:
    """Whether the models are for "classification" or "regression"."""
    kinds = set()
    for model in models:
        if isinstance(model, type) or not hasattr(model, "__sklearn_tags__"):
            raise InputTypeError(
                f"A model must be a scikit-learn estimator, such as RandomForestClassifier(), "
                f"not {model!r:.80}."
            )
        tags = get_tags(model)
        if tags.estimator_type not in ("classifier", "regressor"):
            raise InputTypeError(f"{type(model).__name__} is neither a classifier nor a regressor.")
        if tags.input_tags.pairwise:
            raise InputError("Precomputed kernels and distances are not supported. Pass the table.")
        kinds.add(tags.estimator_type)
    if len(kinds) > 1:
        raise InputError("The models mix classifiers and regressors, which no score can compare.")
    return "classification" if kinds == {"classifier"} else "regression"


def as_seed(random_state: Any) -> int:
    """`random_state` as a number that can be stated, so that the run can be repeated."""
    random = check_random_state(random_state)
    return int(
        random_state if isinstance(random_state, numbers.Integral) else random.randint(2**31)
    )


def seeds(random_state: int, count: int) -> list[int]:
    """A seed for each split. Models share it, so that equal models give equal results."""
    return (np.random.SeedSequence(random_state).generate_state(count) >> 1).tolist()


def prepared(model: Any, seed: int, threads: int) -> Any:
    """A fresh copy of `model` that is seeded and keeps to its share of the cores."""
    model = clone(model)
    for part in parts(model):
        if getattr(part, "random_state", seed) is None:
            part.random_state = seed
        # For scikit-learn None means one thread, but for our models it means all.
        default = threads if isinstance(part, TableEstimator) else None
        if hasattr(part, "n_jobs") and (part.n_jobs or default):
            part.n_jobs = threads
    return model


def refers_to_columns(model: Any, kept: Collection[Any] = ()) -> bool:
    """Whether a setting of `model` picks columns, other than as a dict of names that are `kept`."""
    settings = (getattr(part, name, None) for part in parts(model) for name in _COLUMN_SETTINGS)
    return any(
        not all(isinstance(key, str) and key in kept for key in value)
        if isinstance(value, Mapping)
        else value is not None and not isinstance(value, str)
        for value in settings
    )


def complexity(model: Any) -> tuple[bool, bool]:
    """An order of simplicity: interpretable models come first, and resampling last.

    The outermost layer that is known to be `interpretable`, or not to be, speaks for the model.
    """
    tags = (_interpretable(layer) for layer in unwrap(model))
    interpretable = next((tag for tag in tags if tag is not None), False)
    return not interpretable, any(hasattr(part, "fit_resample") for part in parts(model))


def _interpretable(model: Any) -> bool | None:
    """The tag that a model declares. scikit-learn's declare none, so their classes stand for it."""
    if hasattr(model, "interpretable"):
        return bool(model.interpretable)
    from sklearn import dummy, ensemble, linear_model, tree  # Slow, and needless for our models.

    if isinstance(model, ensemble.BaseEnsemble):
        return False
    lines = (kind for kind in vars(linear_model).values() if isinstance(kind, type))
    constants = (dummy.DummyClassifier, dummy.DummyRegressor)
    return isinstance(model, (tree.BaseDecisionTree, *constants, *lines)) or None
