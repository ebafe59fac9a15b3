"""What a model says when asked, before a fit, for something that a fit sets."""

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
