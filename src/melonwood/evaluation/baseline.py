"""Models that ignore the table: what any other model has to beat."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from melonwood._errors import InputError
from melonwood._model.estimator import TableEstimator
from melonwood.data.targets import encode_classes, encode_numbers, encode_weights


class BaselineClassifier(ClassifierMixin, TableEstimator):
    """Gives every row the class priors of the training rows.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    class_prior_ : ndarray of shape (n_classes,)
        The prior of each.

    Examples
    --------
    >>> import melonwood as mw
    >>> from melonwood.evaluation.baseline import BaselineClassifier
    >>> model = BaselineClassifier().fit([[0]] * 4, ["a", "a", "a", "b"])
    >>> model.predict_proba([[7]]).tolist()
    [[0.75, 0.25]]
    """

    interpretable = True
    classes_: NDArray[Any]
    class_prior_: NDArray[np.float64]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the class priors.

        Parameters
        ----------
        X : table or array-like of shape (n_rows, n_columns)
            Only its columns' names and kinds are kept.
        y : array-like of shape (n_rows,)
            The target.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts.

        Returns
        -------
        self
        """
        rows = len(self._learn_table(X))
        self.classes_, codes = encode_classes(y, rows)
        totals = np.bincount(codes, encode_weights(sample_weight, rows))
        self.class_prior_ = totals / totals.sum()
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The class priors, for every row.

        Parameters
        ----------
        X : table or array-like of shape (n_rows, n_columns)
            Rows with the columns of the training table.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        rows = len(self.encode(X))
        return np.tile(self.class_prior_, (rows, 1))

    def predict(self, X: Any) -> NDArray[Any]:
        """The commonest class, for every row.

        Parameters
        ----------
        X : table or array-like of shape (n_rows, n_columns)
            Rows with the columns of the training table.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags

    def check_state(self) -> None:
        if self.classes_.ndim != 1 or self.class_prior_.shape != self.classes_.shape:
            raise InputError("there must be one prior for each class")
        if not (self.class_prior_.min() >= 0 and np.isclose(self.class_prior_.sum(), 1)):
            raise InputError("the class priors must add up to 1")


class BaselineRegressor(RegressorMixin, TableEstimator):
    """Gives every row the mean of the training rows or, to suit absolute errors, their median.

    Parameters
    ----------
    median : bool, default=False
        Predict the median, not the mean.

    Attributes
    ----------
    value_ : float
        What is predicted.

    Examples
    --------
    >>> import melonwood as mw
    >>> from melonwood.evaluation.baseline import BaselineRegressor
    >>> BaselineRegressor(median=True).fit([[0]] * 3, [1, 2, 9]).predict([[7]]).tolist()
    [2.0]
    """

    interpretable = True
    value_: float

    def __init__(self, median: bool = False) -> None:
        self.median = median

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the mean or the median.

        Parameters
        ----------
        X : table or array-like of shape (n_rows, n_columns)
            Only its columns' names and kinds are kept.
        y : array-like of shape (n_rows,)
            The target.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts.

        Returns
        -------
        self
        """
        rows = len(self._learn_table(X))
        target, weights = encode_numbers(y, rows), encode_weights(sample_weight, rows)
        self.value_ = centre(target, weights, self.median)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """`value_`, for every row.

        Parameters
        ----------
        X : table or array-like of shape (n_rows, n_columns)
            Rows with the columns of the training table.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return np.full(len(self.encode(X)), self.value_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags

    def check_state(self) -> None:
        if not np.isfinite(self.value_):
            raise InputError("the value must be finite")


def centre(target: NDArray[Any], weights: NDArray[Any] | None, median: bool) -> float:
    """The weighted mean or median."""
    if median:
        return float(np.quantile(target, 0.5, weights=weights, method="inverted_cdf"))
    return float(np.average(target, weights=weights))
