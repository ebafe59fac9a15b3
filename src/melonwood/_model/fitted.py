"""What a fit sets: listing it, pickling it, and what a model says when it is not there yet."""

import dataclasses
import inspect
from typing import Any

from sklearn.exceptions import NotFittedError


def not_fitted(model: Any) -> NotFittedError:
    return NotFittedError(f"This {type(model).__name__} is not fitted yet. Call fit first.")


def fitted_attributes(model: Any) -> dict[str, Any]:
    """What a fit has set on `model`."""
    return {name: value for name, value in vars(model).items() if name.endswith("_")}


def forget_fit(model: Any) -> None:
    for name in fitted_attributes(model):
        delattr(model, name)


class PickledWithoutCaches:
    """For a dataclass whose cached properties would double its pickle."""

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


class Unset:
    """Stands in the class for a fitted attribute, until the model's own hides it.

    `__getattr__` could do the same, but would slow every other attribute.
    """

    def __get__(self, model: Any, kind: type) -> Any:
        if model is None:
            return self
        raise not_fitted(model)


class NeedsFit:
    """Makes each fitted attribute that is declared without a default raise `NotFittedError`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for base in cls.__mro__:
            for name in inspect.get_annotations(base):
                if name.endswith("_") and not name.startswith("_") and not hasattr(cls, name):
                    setattr(cls, name, Unset())
