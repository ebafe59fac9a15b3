"""How the members of a bagging ensemble get their part of a table, and how they vote."""

import dataclasses
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._model.links import Numbers
from melonwood.data.schema import Matrix, Schema
from melonwood.data.tables import Table, as_table
from melonwood.ensemble.forest import RandomForestClassifier, RandomForestRegressor
from melonwood.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from melonwood.tree.multiway import C45Classifier, ID3Classifier
from melonwood.tree.structure import LEAF, Tree

_TREES_AND_FORESTS = (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    C45Classifier,
    RandomForestClassifier,
    RandomForestRegressor,
)


def take_columns(X: Any, positions: NDArray[np.int64]) -> Any:
    """Those columns of a table, in its own library and dtypes."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        X = np.asarray(X if isinstance(X, np.ndarray) else as_table(X))
    if np.array_equal(positions, np.arange(X.shape[1])):
        return X
    if isinstance(X, np.ndarray | pd.DataFrame):
        return X.take(positions, axis=1)
    return frame[:, positions.tolist()].to_native()


def names_only(table: Table) -> pd.DataFrame:
    """The table's columns without their cells, which other libraries read in their own way."""
    blank = np.zeros((min(1, len(table)), table.shape[1]))
    return pd.DataFrame(blank, columns=getattr(table, "columns", None))


def narrowed(schema: Schema, positions: NDArray[np.int64]) -> Schema:
    """The schema of just those columns."""
    if len(positions) == len(schema.columns):
        return schema
    return dataclasses.replace(schema, columns=tuple(schema.columns[p] for p in positions))


def on_columns(tree: Tree, positions: NDArray[np.int64]) -> Tree:
    """A tree that was grown on just those columns, as a tree of the whole table."""
    column = np.where(tree.column == LEAF, LEAF, positions[tree.column])
    return dataclasses.replace(tree, column=column.astype(np.int32))


def with_declared_levels(table: Table, schema: Schema, matrix: Matrix) -> Table:
    """`table` with each category column categorical, so that any bag of it has the same codes."""
    table = schema.without_free_text(table)
    if not schema.level_counts.any():
        return table
    frame = pd.DataFrame(table).copy(deep=False)
    for position in np.flatnonzero(schema.level_counts).tolist():
        codes = np.nan_to_num(matrix[:, position], nan=-1).astype(np.int32)
        levels = pd.Index(schema.columns[position].levels, object)
        frame.isetitem(position, pd.Categorical.from_codes(codes, levels))
    return frame


def takes_encoded_rows(member: Any) -> bool:
    """Whether `raw_score` and `link` settle its predictions. A subclass may have its own way."""
    return type(member) in _TREES_AND_FORESTS


def votes(member: Any, probabilities: Numbers) -> Numbers:
    """Rows by the member's classes: 1 for the class that it predicts from its `probabilities`."""
    if getattr(member, "costs_", None) is not None:
        predicted = member.costs_.decide(probabilities, member.classes_)
    elif hasattr(member, "tree_"):
        predicted = member.classes_[member.tree_.winners_among(probabilities)]
    else:
        predicted = member.classes_[probabilities.argmax(axis=1)]
    return (predicted[:, None] == member.classes_).astype(np.float64)
