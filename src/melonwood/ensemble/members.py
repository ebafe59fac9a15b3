"""How the members of a bagging ensemble get their share of a table."""

import copy
import dataclasses
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood.data.schema import Matrix, Schema
from melonwood.data.tables import Table, as_table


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


def names_only(table: Table) -> Schema:
    """A schema that matches columns and knows nothing of cells, which others may read their way."""
    blank = np.zeros((min(1, len(table)), table.shape[1]))
    return Schema.learn(pd.DataFrame(blank, columns=getattr(table, "columns", None)))


def narrowed(schema: Schema, positions: NDArray[np.int64]) -> Schema:
    """The schema of just those columns."""
    if len(positions) == len(schema.columns):
        return schema
    return dataclasses.replace(schema, columns=tuple(schema.columns[p] for p in positions))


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


def reading_encoded(member: Any) -> Any:
    """A twin of one of our models that takes encoded rows, so that one encoding serves them all."""
    twin = copy.copy(member)
    twin.schema_ = _AlreadyEncoded(member.schema_)
    return twin


class _AlreadyEncoded:
    """Stands in for a schema, except that it leaves rows as they are."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    def __getattr__(self, name: str) -> Any:
        return getattr(self._schema, name)

    def encode(self, X: Matrix, *_: Any) -> Matrix:
        matrix = X.view()
        matrix.setflags(write=False)
        return matrix
