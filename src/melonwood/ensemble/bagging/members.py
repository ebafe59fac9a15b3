"""How the members of a bagging ensemble get their part of a table, and vote."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse

from melonwood._model.links import Numbers
from melonwood.data.schema import Matrix, Schema
from melonwood.data.several_targets import one_hot
from melonwood.data.sparse import SparseMatrix
from melonwood.data.tables import Table, as_table
from melonwood.ensemble.forest.estimators import RandomForestClassifier, RandomForestRegressor
from melonwood.ensemble.forest.extra_trees import ExtraTreesClassifier, ExtraTreesRegressor
from melonwood.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from melonwood.tree.multiway import C45Classifier, ID3Classifier

Positions = NDArray[np.int64]

_TREES_AND_FORESTS = (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    C45Classifier,
    RandomForestClassifier,
    RandomForestRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
)


def draw_columns(seed: int, count: int, total: int, replace: bool) -> Positions:
    """A member's columns, in order. One that is drawn twice is given once: names must differ."""
    random = np.random.default_rng(seed)
    return np.unique(
        random.integers(total, size=count) if replace else random.permutation(total)[:count]
    )


def take_columns(X: Any, positions: Positions) -> Any:
    """Those columns of a table, in its own library and dtypes."""
    if issparse(X):
        matrix = X if X.format == "csc" else X.tocsr()
        return matrix if len(positions) == X.shape[1] else matrix[:, positions].sorted_indices()
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        X = np.asarray(X if isinstance(X, np.ndarray) else as_table(X))
    if np.array_equal(positions, np.arange(X.shape[1])):
        return X
    if isinstance(X, np.ndarray | pd.DataFrame):
        return X.take(positions, axis=1)
    return frame[:, positions.tolist()].to_native()


def names_only(table: Table) -> Table:
    """The table's columns without their cells, which other libraries read in their own way."""
    if isinstance(table, SparseMatrix):
        return table[:1]
    blank = np.zeros((min(1, len(table)), table.shape[1]))
    return pd.DataFrame(blank, columns=getattr(table, "columns", None))


def with_declared_levels(table: Table, schema: Schema, matrix: Matrix) -> Table:
    """`table` with each category column categorical, so that any bag of it has the same codes."""
    table = schema.without_free_text(table)
    counts = schema.level_counts[: table.shape[1]]
    if not counts.any():
        return table
    frame = pd.DataFrame(table).copy(deep=False)
    for position in np.flatnonzero(counts).tolist():
        codes = np.nan_to_num(matrix[:, position], nan=-1).astype(np.int32)
        levels = pd.Index(schema.features[position].levels, object)
        frame.isetitem(position, pd.Categorical.from_codes(codes, levels))
    return frame


def with_encoded_dates(table: Table, schema: Schema, matrix: Matrix) -> Table:
    """`table` with a column of numbers for each feature of a date, so that no bag picks its own."""
    if not schema.dates:
        return table
    frame = pd.DataFrame(table).set_axis(schema.names, axis=1)
    for feature in schema.features_of(schema.dates).tolist():
        name = schema.features[feature].name
        name = name if feature in schema.dates else f"{name}, feature {feature}"
        frame[name] = matrix[:, feature]
    return frame


def takes_encoded_rows(member: Any) -> bool:
    """Whether `raw_score` and `link` settle its predictions. A subclass may have its own way."""
    return type(member) in _TREES_AND_FORESTS


def votes(member: Any, probabilities: Numbers) -> Numbers:
    """Rows by the member's classes: 1 for the class that it predicts from its `probabilities`."""
    if getattr(member, "costs_", None) is not None:
        predicted = member.costs_.decide(probabilities, member.classes_)
    elif member.target_names_:
        predicted = member._likeliest(probabilities)
    elif hasattr(member, "nodes_"):
        predicted = member.classes_[member.nodes_.winners_among(probabilities)]
    else:
        predicted = member.classes_[probabilities.argmax(axis=1)]
    return one_hot(predicted, member.classes_)
