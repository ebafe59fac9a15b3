"""The base of estimators that wrap any other, and the calls that they make to what they wrap."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, get_tags

from melonwood._errors import InputError, InputTypeError
from melonwood.data.schema import Schema
from melonwood.data.tables import as_table


class MetaEstimator(MetaEstimatorMixin, BaseEstimator):
    """An estimator built from copies of its parameter `estimator`."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(self.estimator, BaseEstimator):
            tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        else:  # The default, which is one of ours.
            tags.input_tags.allow_nan = True
        return tags

    def _check_kind(self, inner: Any) -> None:
        """Refuse a regressor inside a classifier, the reverse, and what is neither."""
        fits = is_classifier if is_classifier(self) else is_regressor
        if isinstance(inner, type) or not hasattr(inner, "__sklearn_tags__") or not fits(inner):
            kind = get_tags(self).estimator_type
            raise InputTypeError(f"{type(self).__name__} needs a {kind} to wrap, not {inner!r}.")


class Wrapper(MetaEstimator):
    """An estimator that leaves reading the table to the model inside it."""

    @property
    def schema_(self) -> Schema:
        return self._fitted_inner().schema_

    @property
    def n_features_in_(self) -> int:
        return self._fitted_inner().n_features_in_

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        return self._fitted_inner().feature_names_in_

    def _fitted_inner(self) -> Any:
        if "estimator_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.estimator_


def configured(estimator: Any, **settings: Any) -> Any:
    """A fresh copy with each setting applied wherever it is a parameter, however deep."""
    names = {name: name.rpartition("__")[2] for name in estimator.get_params()}
    chosen = {name: settings[last] for name, last in names.items() if last in settings}
    return clone(estimator).set_params(**chosen)


def class_shares(model: Any, X: Any, classes: NDArray[Any], hard: bool = False) -> NDArray[Any]:
    """A model's probabilities, with a column for each of the sorted `classes`, seen by it or not.

    With `hard`, or if the model gives no probabilities, the predicted class gets 1.
    """
    if hard or not hasattr(model, "predict_proba"):
        return (np.asarray(model.predict(X)).reshape(-1, 1) == classes).astype(np.float64)
    return among_classes(np.asarray(model.predict_proba(X), np.float64), model.classes_, classes)


def among_classes(shares: NDArray[Any], known: NDArray[Any], classes: NDArray[Any]) -> NDArray[Any]:
    """`shares` of the `known` classes, with columns of 0 for the rest of the sorted `classes`."""
    if np.array_equal(known, classes):
        return shares
    widened = np.zeros((len(shares), len(classes)))
    widened[:, np.searchsorted(classes, known)] = shares
    return widened


def check_classes(classes: NDArray[Any], model: Any) -> None:
    """Refuse loaded `classes` that `class_shares` could not use with this model."""
    if classes.ndim != 1 or (classes[:-1] >= classes[1:]).any():
        raise InputError("the classes are not in order")
    if not np.array_equal(classes[np.searchsorted(classes, model.classes_)], model.classes_):
        raise InputError("a model has classes that its wrapper lacks")


def take_as_given(values: Any, rows: NDArray[np.integer]) -> Any:
    """Those rows of a table or a column, in its own library and dtypes. Lists become arrays."""
    if isinstance(values, pd.DataFrame | pd.Series | pd.Categorical):
        return values.take(rows)
    wrapped = nw.from_native(values, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame | nw.Series):
        return wrapped[rows].to_native()
    array = np.asarray(values)
    if array.ndim == 2 and array is not values:  # Such as lists that mix text and numbers.
        array = np.asarray(as_table(values))
    return array.take(rows, axis=0)
