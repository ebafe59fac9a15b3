"""`LinearClassifier` and `LinearRegressor`."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from melonwood._errors import InputError
from melonwood._model.classifier import ProbabilityMixin
from melonwood._model.estimator import Forecast, TableEstimator
from melonwood._model.intervals import IntervalMixin
from melonwood._model.links import Identity, Link, Logistic, Numbers, Softmax
from melonwood._model.monotone import directions
from melonwood._model.parameters import Count, NonNegative, Positive, check_parameters, parameters
from melonwood._model.summary import note_predictions
from melonwood._threads import slices
from melonwood.data.schema import Matrix
from melonwood.data.sparse import SparseMatrix, dense
from melonwood.data.targets import (
    class_weights,
    encode_classes,
    encode_numbers,
    encode_weights,
    in_rows,
)
from melonwood.linear.forecast import forecast
from melonwood.linear.signs import at_face_value, solve_with_signs
from melonwood.linear.solving import Design, Solution, logistic, ridge
from melonwood.linear.terms import Terms, count_levels

_CELLS_AT_ONCE = 1 << 18


@parameters
class _Parameters:
    _: KW_ONLY
    scaling: Literal["auto", "zscore", "minmax"] = "auto"
    monotonic_cst: Any = None
    categorical_features: Any = None


@parameters
class _ClassifierParameters(_Parameters):
    C: Positive | Literal["auto"] = "auto"
    _: KW_ONLY
    class_weight: Any = None
    max_iter: Count = 100


@parameters
class _RegressorParameters(_Parameters):
    alpha: NonNegative | Literal["auto"] = "auto"


class Linear(_Parameters, TableEstimator):
    """A model whose raw score is an intercept plus one number for each feature."""

    interpretable = True

    terms_: Terms
    coef_: NDArray[np.float64]
    offsets_: NDArray[np.float64]
    intercept_: NDArray[np.float64]
    mean_scores_: NDArray[np.float64]  # Of `feature_scores`, over the training rows

    def feature_scores(self, matrix: Matrix) -> Numbers:
        """What each cell of encoded rows adds.

        Parameters
        ----------
        matrix : ndarray of shape (n_rows, n_features)
            Rows from `encode`.

        Returns
        -------
        ndarray of shape (n_rows, n_features, n_outputs)
        """
        numbers, indicators = self.terms_.read(dense(matrix))
        return numbers[:, :, None] * np.atleast_2d(self.coef_).T + self.offsets_[indicators]

    def raw_score(self, matrix: Matrix) -> Numbers:
        """`intercept_` plus each encoded row's `feature_scores`.

        Parameters
        ----------
        matrix : ndarray of shape (n_rows, n_features)
            Rows from `encode`.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs)
        """
        if isinstance(matrix, SparseMatrix):
            read, (slopes, offsets) = self.terms_.departures(matrix), self._sparse_coefficients()
            base = self.intercept_ + read.zero_number @ slopes + read.zero_missing @ offsets
            return base + read.numbers @ slopes + read.missing @ offsets
        scores = np.tile(self.intercept_, (len(matrix), 1))
        for part in self._blocks(matrix):
            scores[part] += self.feature_scores(matrix[part]).sum(axis=1)
        return scores

    def coefficients(self) -> pd.DataFrame:
        """The slopes and the offsets, by name.

        Returns
        -------
        DataFrame
            Indexed by `column` and `term`: "per unit", "= LEVEL" or "missing". A missing number
            also counts as its column's mean. It has one column, `coefficient`, or one for each of
            three or more classes.

        Examples
        --------
        >>> import melonwood as mw
        >>> model = mw.LinearRegressor().fit([[1], [2], [3], [4]], [3, 5, 7, 9])
        >>> model.coefficients().round(2)["coefficient"].to_dict()
        {('x0', 'per unit'): 2.0}
        """
        self._require_fitted()
        slopes, rows = np.atleast_2d(self.coef_).T, dict[tuple[str, str], Numbers]()
        for at, column in enumerate(self.schema_.features):
            terms = ["per unit", *(f"= {level}" for level in column.levels), "", "missing"]
            values = [slopes[at], *self.offsets_[slice(*self.terms_.starts[at : at + 2])]]
            rows |= {(column.name, t): v for t, v in zip(terms, values, strict=True) if v.any()}
        index = pd.MultiIndex.from_tuples(rows, names=["column", "term"])
        outputs = self.classes_ if len(self.intercept_) > 1 else ["coefficient"]
        return pd.DataFrame(list(rows.values()), index, outputs, float)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "terms_")

    def _forecast(self) -> Forecast:
        return forecast

    def _sparse_coefficients(self) -> tuple[Numbers, Numbers]:
        """Features by outputs: the slopes, and what a missing value adds."""
        return np.atleast_2d(self.coef_).T, self.offsets_[1::2]

    def _mean_scores(self, matrix: Matrix, weights: Numbers) -> Numbers:
        if isinstance(matrix, SparseMatrix):
            read, (slopes, offsets) = self.terms_.departures(matrix), self._sparse_coefficients()
            numbers = read.zero_number + weights @ read.numbers / weights.sum()
            missing = read.zero_missing + weights @ read.missing / weights.sum()
            return numbers[:, None] * slopes + missing[:, None] * offsets
        totals = np.zeros(self.coef_.T.shape)
        for part in self._blocks(matrix):
            totals += np.tensordot(weights[part], self.feature_scores(matrix[part]), 1)
        return totals / weights.sum()

    def _blocks(self, matrix: Matrix) -> list[slice]:
        return slices(len(matrix), max(1, _CELLS_AT_ONCE // self.coef_.size))

    def _fit_encoded(
        self,
        matrix: Matrix,
        y: NDArray[Any],
        weights: Numbers,
        solve: Callable[[Design, NDArray[Any], Numbers], Solution],
    ) -> Solution:
        """Solve, and keep the coefficients in the features' own units."""
        kept = slice(None) if weights.all() else weights > 0
        matrix, weights = matrix[kept], weights[kept]
        terms = Terms.learn(self.schema_, matrix, weights, self.scaling)
        design, indicators = terms.design(matrix)
        limits = directions(self.monotonic_cst, self.schema_, len(getattr(self, "classes_", ())))
        solution = solve_with_signs(
            lambda some: solve(some, y[kept], weights), design, terms, indicators, limits
        )
        self.coef_, self.offsets_, self.intercept_ = terms.in_own_units(solution, indicators)
        self.terms_ = terms
        self.mean_scores_ = self._mean_scores(matrix, weights)
        note_predictions(self, matrix)
        self.terms_ = at_face_value(terms, limits)
        return solution

    def _check_state(self, outputs: int) -> None:
        terms = self.terms_
        shapes = np.atleast_2d(self.coef_).shape, self.offsets_.shape, self.intercept_.shape
        if not (
            np.array_equal(terms.levels, count_levels(self.schema_))
            and self.mean_scores_.shape == (len(terms.levels), outputs)
            and shapes == ((outputs, len(terms.levels)), (terms.starts[-1], outputs), (outputs,))
        ):
            raise InputError("The coefficients do not match the columns and the target.")


class LinearClassifier(ProbabilityMixin, _ClassifierParameters, Linear):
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
        rise, and 0 for no limit. Such a column takes even wild values at face value.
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

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> Numbers:
        """The probabilities, in the order of `classes_`.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        scores = self.raw_score(self.encode(X))
        return self.link.apply(scores)

    def decision_function(self, X: Any) -> Numbers:
        """The log-odds of `classes_[1]` or, for three classes and more, a score for each.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            With two classes, of shape (n_rows,).
        """
        scores = self.raw_score(self.encode(X))
        return scores if scores.shape[1] > 1 else scores[:, 0]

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
        rise, and 0 for no limit. Such a column takes even wild values at face value.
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
