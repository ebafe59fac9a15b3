"""`LinearClassifier` and `LinearRegressor`."""

from dataclasses import KW_ONLY
from functools import partial
from typing import Any, Literal, Self

from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from melonwood._model.classifier import LogOddsMixin
from melonwood._model.intervals import IntervalMixin
from melonwood._model.links import Identity, Link, Logistic, Numbers, Softmax
from melonwood._model.parameters import Count, NonNegative, Positive, check_parameters, parameters
from melonwood.data.targets import (
    class_weights,
    encode_classes,
    encode_numbers,
    encode_weights,
    in_rows,
)
from melonwood.linear.base import Linear, LinearParameters
from melonwood.linear.solving import logistic, ridge


@parameters
class _ClassifierParameters(LinearParameters):
    C: Positive | Literal["auto"] = "auto"
    _: KW_ONLY
    class_weight: Any = None
    max_iter: Count = 100


@parameters
class _RegressorParameters(LinearParameters):
    alpha: NonNegative | Literal["auto"] = "auto"


class LinearClassifier(LogOddsMixin, _ClassifierParameters, Linear):
    """Logistic regression, on a table that may hold text, dates and missing values.

    Each number has a slope, and each level of a category an offset. So has a missing value. A level
    that training did not show adds nothing. An infinity counts as missing, and so does a wild value
    such as 99999999 among incomes.

    Parameters
    ----------
    C : "auto" or float, default="auto"
        The inverse of the L2 penalty, as in scikit-learn's `LogisticRegression`. "auto" seeks the
        one under which the training rows are likeliest.
    scaling : {"auto", "zscore", "minmax"}, default="auto"
        Whether the penalty measures a number by its standard deviation or by its range. "auto"
        takes the range for the mostly-zero columns of a table of words or one-hot levels.
    monotonic_cst : list, dict by column name, or None, default=None
        1 if the probability of `classes_[1]` may never fall as the column rises, -1 if it may never
        rise, and 0 for no limit. Such a column levels off at wild values.
    categorical_features : names, positions, a mask, or None, default=None
        Columns whose numbers are codes. Text and categorical columns need no mention.
    class_weight : dict, "balanced" or None, default=None
        A factor for the weight of each class's rows.
    max_iter : int, default=100
        The most Newton steps in a solution.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    C_ : float
        The `C` that was used.
    n_iter_ : int
        The Newton steps of the last solution.
    coef_ : ndarray of shape (n_outputs, n_features)
        The slopes, for one unit of each feature. Two classes have one output: the log-odds of the
        second.
    intercept_ : ndarray of shape (n_outputs,)
    offsets_ : ndarray of shape (n_indicators, n_outputs)
        What each level, or missing value, adds. `coefficients` names them.
    terms_ : Terms
        Each feature's scaling, and the range outside which a value counts as missing.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if the table had any.

    References
    ----------
    D. J. C. MacKay (1992). Bayesian interpolation. *Neural Computation* 4(3).

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = mw.datasets.load_credit(return_X_y=True)
    >>> model = mw.LinearClassifier().fit(X[:3000], y[:3000])
    >>> model.score(X[3000:], y[3000:]) > 0.77
    True
    """

    classes_: NDArray[Any]
    C_: float
    n_iter_: int

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            The classes.
        sample_weight : array-like of shape (n_samples,), default=None
            A row of weight 0 is left out. The weights' unit does not matter.

        Returns
        -------
        self
        """
        check_parameters(self)
        matrix = self._learn_table(X, self.categorical_features, y, sample_weight)
        self.classes_, codes = encode_classes(y, len(matrix))
        weights = in_rows(encode_weights(sample_weight, len(matrix)))
        factors = class_weights(self.class_weight, self.classes_, codes, weights)
        penalty = None if self.C == "auto" else 1 / self.C
        solve = partial(logistic, classes=len(self.classes_), penalty=penalty, steps=self.max_iter)
        # The classes share the rows' weight anew. They add no evidence.
        weighted = weights * factors[codes] / factors.max()
        weighted *= weights[weighted > 0].sum() / weighted.sum()
        solution = self._fit_encoded(matrix, codes, weighted, solve)
        self.C_, self.n_iter_ = 1 / solution.penalty, solution.steps
        return self

    @property
    def link(self) -> Link:
        """The step from raw scores to class probabilities."""
        return Logistic() if len(self.classes_) == 2 else Softmax()

    def check_state(self) -> None:
        (classes,) = self.classes_.shape
        self._check_state(1 if classes == 2 else classes)


class LinearRegressor(RegressorMixin, IntervalMixin, _RegressorParameters, Linear):
    """Ridge regression, on a table that may hold text, dates and missing values.

    Each number has a slope, and each level of a category an offset. So has a missing value. A level
    that training did not show adds nothing. An infinity counts as missing, and so does a wild value
    such as 99999999 among incomes.

    Parameters
    ----------
    alpha : "auto" or float, default="auto"
        The L2 penalty, as in scikit-learn's `Ridge`. "auto" seeks the one under which the training
        rows are likeliest.
    scaling : {"auto", "zscore", "minmax"}, default="auto"
        Whether the penalty measures a number by its standard deviation or by its range. "auto"
        takes the range for the mostly-zero columns of a table of words or one-hot levels.
    monotonic_cst : list, dict by column name, or None, default=None
        1 if the prediction may never fall as the column rises, -1 if it may never
        rise, and 0 for no limit. Such a column levels off at wild values.
    categorical_features : names, positions, a mask, or None, default=None
        Columns whose numbers are codes. Text and categorical columns need no mention.

    Attributes
    ----------
    alpha_ : float
        The `alpha` that was used.
    coef_ : ndarray of shape (n_features,)
        The slopes, for one unit of each feature.
    intercept_ : ndarray of shape (1,)
    offsets_ : ndarray of shape (n_indicators, 1)
        What each level, or missing value, adds. `coefficients` names them.
    terms_ : Terms
        Each feature's scaling, and the range outside which a value counts as missing.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if the table had any.

    References
    ----------
    D. J. C. MacKay (1992). Bayesian interpolation. *Neural Computation* 4(3).

    Examples
    --------
    >>> import melonwood as mw
    >>> model = mw.LinearRegressor().fit([[1], [2], [3], [4]], [3, 5, 7, 9])
    >>> model.predict([[10]]).round(2).tolist()
    [21.0]
    """

    alpha_: float

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            The numbers to predict.
        sample_weight : array-like of shape (n_samples,), default=None
            A row of weight 0 is left out. The weights' unit does not matter.

        Returns
        -------
        self
        """
        check_parameters(self)
        matrix = self._learn_table(X, self.categorical_features, y, sample_weight)
        numbers = encode_numbers(y, len(matrix))
        weights = in_rows(encode_weights(sample_weight, len(matrix)))
        solve = partial(ridge, penalty=None if self.alpha == "auto" else float(self.alpha))
        self.alpha_ = self._fit_encoded(matrix, numbers, weights, solve).penalty
        self.coef_ = self.coef_[0]
        return self

    def predict(self, X: Any) -> Numbers:
        """The prediction for each row.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self.link.apply(self.raw_score(self.encode(X)))

    @property
    def link(self) -> Link:
        """The raw score is the prediction."""
        return Identity()

    def check_state(self) -> None:
        self._check_state(1)
