"""How a model's prediction moves with one column."""

from typing import Any

import numpy as np
import pandas as pd

from melonwood._model.links import Numbers
from melonwood._model.wrapper import take_as_given
from melonwood.data.calendar import DAY
from melonwood.data.columns import Column
from melonwood.data.names import locate
from melonwood.data.schema import Schema
from melonwood.data.sparse import SparseMatrix, column_cells
from melonwood.insight.inspected import InspectedModel

_MOST_ROWS = 1_000
_MOST_VALUES = 30
_MOST_LEVELS = 50
_MOST_DATES = 366


def partial_dependence(forest: Any, X: Any, column: str | int) -> pd.DataFrame:
    """The mean prediction when every row is given the same value in one column.

    The column may hold text, dates and missing values. The mean is over a sample of up to 1,000
    rows.

    Parameters
    ----------
    forest : classifier or regressor
        Any of melonwood's, fitted, and alone or inside `CostSensitive` or `Rebalanced`.
    X : array or table of shape (n_rows, n_columns)
        Any rows like those that the model will meet.
    column : str or int
        A name or a position.

    Returns
    -------
    DataFrame
        Indexed by the column's values: up to 30 that leave out the extremes, or its categories.
        If the model uses a date's hour, weekday or day of the month, they are the latest 366 hours
        or days. It has each class's probability, or one column, `prediction`. Of more than 50
        categories the commonest are kept, and `attrs["left_out"]` counts the rest.

    References
    ----------
    J. H. Friedman, "Greedy function approximation: a gradient boosting machine", Annals of
    Statistics 29, 2001.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[x, x % 2] for x in range(40)], ["low"] * 20 + ["high"] * 20
    >>> model = mw.DecisionTreeClassifier().fit(X, y)
    >>> mw.partial_dependence(model, X, 0)["high"].iloc[[0, -1]].tolist()
    [0.0, 1.0]
    """
    inspected = InspectedModel(forest)
    matrix, schema = inspected.encode(X), forest.schema_
    if isinstance(column, int | np.integer) and 0 <= column < len(schema.columns):
        position = int(column)
    else:
        (position,) = locate([column], schema.names)
    if isinstance(matrix, SparseMatrix) or getattr(inspected.learner, "shares_encoding_", True):
        described, codes = schema.columns[position], column_cells(matrix, position)
    else:  # The members read the table themselves, so the schema holds only its names.
        learnt, encoded = Schema.learn_and_encode(pd.DataFrame(matrix).iloc[:, [position]], None, 1)
        described, codes = learnt.columns[0], encoded[:, 0]
    values, left_out = _grid(described, codes)
    names = (
        ["prediction"] if inspected.classes is None else pd.Index(inspected.classes, name="class")
    )
    most = _MOST_ROWS // 4 if len(values) > _MOST_LEVELS else _MOST_ROWS
    sample = take_as_given(matrix, np.random.default_rng(0).permutation(len(matrix))[:most])
    donors = (np.full(len(sample), np.argmax(codes == value)) for value in values)
    means = [
        inspected.predict(inspected.with_cells(sample, position, matrix, rows)).mean(axis=0)
        for rows in donors
    ]
    cells: Any = [described.decode(value) for value in values]
    if described.kind in ("category", "boolean"):
        cells = pd.Categorical(cells, cells if described.ordered else None, described.ordered)
    table = pd.DataFrame(means, pd.Index(cells, name=schema.columns[position].name), names, float)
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
    if {"hour", "weekday", "day"} & set(column.parts):
        # Dates that lie six days apart would show a weekly pattern as one of six weeks.
        steps = values // (3600 if "hour" in column.parts else DAY)
        return values[np.unique(steps, return_index=True)[1][-_MOST_DATES:]], 0
    levels = np.linspace(0.02, 0.98, _MOST_VALUES)
    # A value that most rows have, such as 0, is not to take most of the points.
    weights = np.minimum(counts, np.ceil(2 * len(values) / _MOST_VALUES * np.median(counts)))
    return np.unique(np.quantile(values, levels, method="inverted_cdf", weights=weights)), 0
