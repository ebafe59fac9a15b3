"""What the linear classifier and regressor share: fitting and scoring encoded rows."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._model.estimator import Forecast, TableEstimator
from melonwood._model.links import Numbers
from melonwood._model.monotone import directions
from melonwood._model.parameters import parameters
from melonwood._model.summary import note_predictions
from melonwood._threads import slices
from melonwood.data.schema import Matrix
from melonwood.data.sparse import SparseMatrix, dense
from melonwood.linear.forecast import forecast
from melonwood.linear.signs import levelling_off, solve_with_signs
from melonwood.linear.solving import Design, Solution
from melonwood.linear.terms import Terms, count_levels

_CELLS_AT_ONCE = 1 << 18


@parameters
class LinearParameters:
    """The parameters of both linear models."""

    _: KW_ONLY
    scaling: Literal["auto", "zscore", "minmax"] = "auto"
    monotonic_cst: Any = None
    categorical_features: Any = None


class Linear(LinearParameters, TableEstimator):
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
        self.terms_ = levelling_off(terms, limits, matrix)
        self.mean_scores_ = self._mean_scores(matrix, weights)
        note_predictions(self, matrix)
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
