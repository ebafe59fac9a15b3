"""The base of estimators that wrap any other, and the calls that they make to what they wrap."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.utils import Tags, get_tags

from melonwood._errors import InputError, InputTypeError
from melonwood._model.estimator import TableEstimator
from melonwood._model.fitted import not_fitted
from melonwood._model.links import Link, Numbers, Probabilities
from melonwood._model.partitions import PredictsOnPartitions
from melonwood._model.requests import RequestsGroups
from melonwood.data.schema import Matrix, Schema
from melonwood.data.several_targets import one_hot, split_by_target
from melonwood.data.tables import as_table

if TYPE_CHECKING:
    from melonwood.tree.ensemble import TreeEnsemble
    from melonwood.tree.export.view import View

_RESAMPLED = "Rows are counted after resampling; probabilities are corrected to the true mix."


class MetaEstimator(MetaEstimatorMixin, RequestsGroups, PredictsOnPartitions, BaseEstimator):
    """An estimator built from copies of its parameter `estimator`."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(self.estimator, BaseEstimator):
            inner = get_tags(self.estimator).input_tags
            tags.target_tags.multi_output &= get_tags(self.estimator).target_tags.multi_output
            tags.input_tags.allow_nan, tags.input_tags.sparse = inner.allow_nan, inner.sparse
        else:  # The default, which is one of ours.
            tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _check_kind(self, inner: Any) -> None:
        """Refuse a regressor inside a classifier, the reverse, and what is neither."""
        fits = is_classifier if is_classifier(self) else is_regressor
        if isinstance(inner, type) or not hasattr(inner, "__sklearn_tags__") or not fits(inner):
            kind = get_tags(self).estimator_type
            raise InputTypeError(f"{type(self).__name__} needs a {kind} to wrap, not {inner!r}.")


def _forwarded(name: str) -> Any:
    """A record of the training table that our models keep. It is None for any other."""

    def keep(wrapper: "Wrapper", value: Any) -> None:
        if isinstance(wrapper.estimator_, TableEstimator | Wrapper):
            setattr(wrapper.estimator_, name, value)

    return property(lambda wrapper: getattr(wrapper._fitted_inner(), name, None), keep)


class Wrapper(MetaEstimator):
    """A classifier that corrects the probabilities of the one inside it, or decides by them.

    It follows the `Model` protocol if that one does. A subclass sets `estimator_`, and may set
    `calibration_`, which becomes the last step of the link, and `costs_`, by which it decides.
    """

    target_name_ = _forwarded("target_name_")
    learnt_rows_ = _forwarded("learnt_rows_")

    @property
    def schema_(self) -> Schema:
        """How the wrapped model encodes a table."""
        return self._fitted_inner().schema_

    @property
    def n_features_in_(self) -> int:
        """The number of columns in the training table."""
        return self._fitted_inner().n_features_in_

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of those columns, if they had any."""
        return self._fitted_inner().feature_names_in_

    def encode(self, X: Any) -> Matrix:
        """Encode `X` as the wrapped model does.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_features)
        """
        return self._fitted_inner().encode(X)

    def raw_score(self, matrix: Matrix) -> Numbers:
        """The wrapped model's scores, before this model's `link`.

        Parameters
        ----------
        matrix : ndarray of shape (n_rows, n_features)
            Rows from `encode`.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs)
        """
        return self._fitted_inner().raw_score(matrix)

    @property
    def link(self) -> Link:
        """The step from `raw_score` to this model's own probabilities."""
        return self._corrected(self._fitted_inner().link)

    def decide(self, probabilities: Numbers) -> NDArray[Any]:
        """The class that this model predicts for each row.

        Parameters
        ----------
        probabilities : ndarray of shape (n_rows, n_classes)
            This model's own, from `predict_proba`.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        if costs := vars(self).get("costs_"):
            return costs.decide(probabilities, self.classes_)
        return self.classes_[probabilities.argmax(axis=1)]

    def as_trees(self) -> "TreeEnsemble":
        """The wrapped model's trees, with this model's link."""
        trees = self._inner_method("as_trees", "made of melonwood's trees")()
        return replace(trees, link=self._corrected(trees.link))

    def view(self) -> "View":
        """The wrapped tree with this model's probabilities and decisions, for the exports."""
        view = self._inner_method("view", "one of melonwood's single trees")()
        values = self._corrected(Probabilities()).apply(view.tree.value)
        remarks = [_RESAMPLED] * hasattr(self, "calibration_")
        return replace(view, classes=self.classes_).deciding(values, self.decide(values), *remarks)

    def _corrected(self, link: Link) -> Link:
        if (calibration := vars(self).get("calibration_")) is None:
            return link
        return link.then(AmongClasses(self.estimator_.classes_, self.classes_), calibration)

    def _inner_method(self, name: str, needed: str) -> Any:
        if not hasattr(inner := self._fitted_inner(), name):
            raise InputError(f"The wrapped {type(inner).__name__} is not {needed}.")
        return getattr(inner, name)

    def _fitted_inner(self) -> Any:
        if "estimator_" not in vars(self):
            raise not_fitted(self)
        return self.estimator_


@dataclass(frozen=True, eq=False)
class AmongClasses(Link):
    """Makes room for the classes that a sampler left no row of."""

    known: NDArray[Any]
    classes: NDArray[Any]

    def apply(self, scores: Numbers) -> Numbers:
        return among_classes(scores, self.known, self.classes)


def configured(estimator: Any, **settings: Any) -> Any:
    """A fresh copy with each setting applied wherever it is a parameter, however deep."""
    names = {name: name.rpartition("__")[2] for name in estimator.get_params()}
    chosen = {name: settings[last] for name, last in names.items() if last in settings}
    return clone(estimator).set_params(**chosen)


def class_probabilities(
    model: Any, X: Any, classes: NDArray[Any], hard: bool = False
) -> NDArray[Any]:
    """A model's probabilities, with a column for each of the sorted `classes`, seen by it or not.

    With `hard`, or if the model gives no probabilities, the predicted class gets 1. The classes of
    several targets lie side by side.
    """
    if hard or not hasattr(model, "predict_proba"):
        return one_hot(np.asarray(model.predict(X)), classes)
    found = model.predict_proba(X)
    if not isinstance(classes, list):
        return among_classes(np.asarray(found, np.float64), model.classes_, classes)
    if isinstance(found, list):
        return among_classes(np.hstack(found), model.classes_, classes)
    # As a neural network or a chain of classifiers gives labels: only the chance of each.
    both = np.stack([1 - found, found], axis=2).reshape(len(found), -1)
    kept = [np.isin([0, 1], known) for known in classes]
    return both[:, np.concatenate(kept)]


def among_classes(values: Numbers, known: NDArray[Any], classes: NDArray[Any]) -> Numbers:
    """Probabilities of the `known` classes, with 0 for the rest of the sorted `classes`."""
    if isinstance(classes, list):
        parts = map(among_classes, split_by_target(values, known), known, classes)
        return values if values.shape[1] == sum(map(len, classes)) else np.hstack(list(parts))
    if np.array_equal(known, classes):
        return values
    widened = np.zeros((len(values), len(classes)))
    widened[:, np.searchsorted(classes, known)] = values
    return widened


def check_classes(classes: NDArray[Any], model: Any) -> None:
    """Refuse loaded `classes` that `class_probabilities` could not use with this model."""
    if classes.ndim != 1 or (classes[:-1] >= classes[1:]).any():
        raise InputError("the classes are not in order")
    if not np.array_equal(classes[np.searchsorted(classes, model.classes_)], model.classes_):
        raise InputError("a model has classes that its wrapper lacks")


def take_as_given(values: Any, rows: NDArray[np.integer]) -> Any:
    """Those rows of a table or a column, in its own library and dtypes. Lists become arrays."""
    if isinstance(values, pd.DataFrame | pd.Series | pd.Categorical):
        return values.take(rows)
    if issparse(values):
        return (values if values.format == "csc" else values.tocsr())[rows]
    wrapped = nw.from_native(values, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame | nw.Series):
        return wrapped[rows].to_native()
    array = np.asarray(values)
    if array.ndim == 2 and array is not values:  # Such as lists that mix text and numbers.
        array = np.asarray(as_table(values))
    return array.take(rows, axis=0)
