"""scikit-learn's linear and boosted models, made able to take a table as it is.

Each is a pipeline, so whatever its first step learns comes from the training part alone.
"""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from melonwood._model.estimator import TableEstimator, check_choice
from melonwood.data.schema import Matrix

_SCALERS = {"zscore": StandardScaler, "minmax": MinMaxScaler}
_MOST_BOOSTED_LEVELS = 255  # scikit-learn's limit.


def linear_classifier() -> Pipeline:
    return make_pipeline(LinearEncoder(), LogisticRegression(max_iter=1000))


def linear_regressor() -> Pipeline:
    return make_pipeline(LinearEncoder(), Ridge())


def boosting_classifier() -> Pipeline:
    return make_pipeline(BoostingEncoder(), HistGradientBoostingClassifier())


def boosting_regressor() -> Pipeline:
    return make_pipeline(BoostingEncoder(), HistGradientBoostingRegressor())


class LinearEncoder(TransformerMixin, TableEstimator):
    """Scales numbers and dates, fills and marks their gaps, and gives each category a column."""

    def __init__(self, scaling: str = "zscore") -> None:
        self.scaling = scaling

    def fit(self, X: Any, y: Any = None) -> Self:
        check_choice("scaling", self.scaling, _SCALERS)
        numbers = self._numbers(self._learn_table(X))
        imputer = SimpleImputer(add_indicator=True, keep_empty_features=True)
        self.scaler_ = make_pipeline(imputer, _SCALERS[self.scaling]()).fit(numbers)
        return self

    def transform(self, X: Any) -> Any:
        matrix = self.encode(X)
        scaled = self.scaler_.transform(self._numbers(matrix))
        counts = self._level_counts()
        if not counts.any():
            return scaled
        # After a column's levels come one place for an unseen category and one for a gap.
        codes, widths = matrix[:, counts > 0], counts[counts > 0] + 2
        places = np.where(np.isnan(codes), widths - 1, codes) + widths.cumsum() - widths
        starts = np.arange(0, places.size + 1, len(widths), dtype=np.int32)
        one_hot = sparse.csr_array(
            (np.ones(places.size), places.astype(np.int32).ravel(), starts),
            shape=(len(matrix), widths.sum()),
        )
        return sparse.hstack([sparse.csr_array(scaled), one_hot], format="csr")

    def _level_counts(self) -> NDArray[np.int64]:
        """Ordered categories count too: their steps need not be even."""
        return np.array([len(column.levels) for column in self.schema_.columns])

    def _numbers(self, matrix: Matrix) -> NDArray[np.float64]:
        """The columns that are not categories. No line reaches infinity, so that is a gap."""
        numbers = matrix[:, self._level_counts() == 0].astype(np.float64)
        numbers[np.isinf(numbers)] = np.nan
        return numbers if numbers.shape[1] else np.zeros((len(matrix), 1))


class BoostingEncoder(TransformerMixin, TableEstimator):
    """Turns dates into numbers, and all but a column's commonest categories into gaps."""

    def fit(self, X: Any, y: Any = None) -> Self:
        matrix = self._learn_table(X)
        self.empty_ = np.isnan(matrix).all(axis=0)
        self.commonest_ = {
            position: pd.Series(matrix[:, position]).value_counts().index[:_MOST_BOOSTED_LEVELS]
            for position in np.flatnonzero(self.schema_.level_counts * ~self.empty_)
        }
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        table = pd.DataFrame(np.where(self.empty_, 0.0, self.encode(X)))
        for position, levels in self.commonest_.items():
            codes = levels.get_indexer(table[position])
            table[position] = pd.Categorical.from_codes(codes, range(len(levels)))
        return table
