"""How a forest's answer moves with one column."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import inspection
from sklearn.base import BaseEstimator, RegressorMixin

from melonwood.data.columns import Column
from melonwood.data.names import locate
from melonwood.insight.inspected import InspectedModel, Numbers

_MOST_ROWS = 1_000
_MOST_VALUES = 30
_MOST_LEVELS = 50


def partial_dependence(forest: Any, X: Any, column: str | int) -> pd.DataFrame:
    """The mean prediction when every row is given the same value in one column.

    This is scikit-learn's `partial_dependence`, for columns that may hold text, dates and gaps. It
    averages over a sample of up to 1,000 rows.

    Parameters
    ----------
    forest : RandomForestClassifier or RandomForestRegressor
        Fitted. It may be wrapped in `CostSensitive` or `Rebalanced`.
    X : array or table
        Any rows like those that the forest will meet.
    column : str or int
        A name or a position.

    Returns
    -------
    DataFrame
        Indexed by the column's values: up to 30 that leave out the extremes, or its
        categories. It has each class's probability, or one column, `prediction`. Of more than 50
        categories the commonest are kept, and `attrs["left_out"]` counts the rest.
    """
    subject = InspectedModel.of(forest)
    matrix, schema = subject.encode(X), subject.forest.schema_
    if isinstance(column, int | np.integer) and 0 <= column < len(schema.names):
        position = int(column)
    else:
        (position,) = locate([column], schema.names)
    described = schema.columns[position]
    values, left_out = _grid(described, matrix[:, position])
    names = ["prediction"] if subject.classes is None else pd.Index(subject.classes, name="class")
    if not len(values):  # Only gaps
        return pd.DataFrame(index=pd.Index([], name=described.name), columns=names, dtype=float)
    sample = np.random.default_rng(0).permutation(len(matrix))[:_MOST_ROWS]
    means = inspection.partial_dependence(
        _OnEncodedRows(subject),
        matrix[sample].astype(np.float64),
        [position],
        custom_values={position: values},
        method="brute",
    )["average"]
    cells: Any = [described.decode(value) for value in values]
    if described.kind in ("category", "boolean"):
        cells = pd.Categorical(cells, cells if described.ordered else None, described.ordered)
    table = pd.DataFrame(means.T, pd.Index(cells, name=described.name), names)
    table.attrs["left_out"] = left_out
    return table


def _grid(column: Column, cells: Any) -> tuple[Numbers, int]:
    """Values that occur in the column, closest where the rows are, and the categories left out."""
    known = cells[cells < len(column.levels) if column.kind == "category" else np.isfinite(cells)]
    values, counts = np.unique(known.astype(np.float64), return_counts=True)
    if column.kind == "category":
        commonest = np.sort(values[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
        return commonest, len(values) - len(commonest)
    if len(values) <= _MOST_VALUES:
        return values, 0
    shares = np.linspace(0.02, 0.98, _MOST_VALUES)
    # A value that most rows have, such as 0, is not to take most of the points.
    weights = np.minimum(counts, np.ceil(2 * len(values) / _MOST_VALUES * np.median(counts)))
    return np.unique(np.quantile(values, shares, method="inverted_cdf", weights=weights)), 0


class _OnEncodedRows(RegressorMixin, BaseEstimator):
    """A model as scikit-learn can vary it: numbers in, and an output for each class."""

    def __init__(self, subject: InspectedModel) -> None:
        self.subject = subject

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any) -> "_OnEncodedRows":
        return self

    def predict(self, X: Numbers) -> Numbers:
        trees = self.subject.forest.trees_
        return self.subject.answers(trees.totals(X, self.subject.threads), len(trees))
