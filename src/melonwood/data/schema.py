"""The columns that a model was fitted on, and the one encoder from tables to numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood import limits
from melonwood.data.columns import Column
from melonwood.data.names import locate
from melonwood.data.tables import Table, as_table

# Rows by columns, in any memory order; float32 only where that loses nothing. It may share
# memory with the user's table, so it is read-only.
Matrix: TypeAlias = NDArray[np.float32] | NDArray[np.float64]

# Up to this many rows, going cell by cell beats pandas's fixed cost for each column.
_FEW_ROWS = 16


@dataclass(frozen=True)
class Schema:
    """The columns of a training table. Later tables are matched by name if it had names."""

    columns: tuple[Column, ...]
    named: bool

    @classmethod
    def learn(cls, X: Any, categorical_features: Any = None) -> "Schema":
        """Describe `X`. `categorical_features` gives coded columns by name, position or mask."""
        table = as_table(X)
        _check_size(table)
        labels = _names(table)
        names = labels or [f"x{position}" for position in range(table.shape[1])]
        coded = _positions(categorical_features, names)
        frame = pd.DataFrame(table, copy=False) if coded else table
        columns = (
            Column(name, "number")
            if position not in coded and dtype.kind in "iuf"
            else Column(name, "boolean")
            if isinstance(frame, np.ndarray)
            else Column.learn(name, frame.iloc[:, position], position in coded)
            for position, (name, dtype) in enumerate(zip(names, _dtypes(table), strict=True))
        )
        return cls(tuple(columns), named=labels is not None)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def level_counts(self) -> NDArray[np.int64]:
        """Each column's number of categories; 0 for the other kinds."""
        return np.array([len(column.levels) for column in self.columns], np.int64)

    def encode(self, X: Any, model: str = "the model") -> Matrix:
        """`X` as numbers, in this schema's column order. `Column` says how cells are encoded."""
        table = self.select(as_table(X), model)
        if self._all_numbers and isinstance(table, np.ndarray):
            matrix = _as_floats(table)
        elif self._all_numbers and all(_is_plain_number(dtype) for dtype in set(_dtypes(table))):
            matrix = _as_floats(np.asarray(table))
        elif len(table) <= _FEW_ROWS:
            matrix = self._encode_cells(table)
        else:
            matrix = self._encode_columns(pd.DataFrame(table, copy=False))
        matrix = matrix.view()
        matrix.setflags(write=False)
        return matrix

    def select(self, table: Table, model: str = "the model") -> Table:
        """This schema's columns of `table`, in order, with their cells untouched."""
        labels = _names(table) if self.named else None
        if labels is None and table.shape[1] != len(self.columns):
            raise ValueError(
                f"X has {table.shape[1]} features, but {model} is expecting "
                f"{len(self.columns)} features as input."
            )
        if labels is None or labels == self.names:
            return table
        positions = locate(self.names, labels)
        if len(set(positions)) < len(positions):
            absent = [name for name in self.names if name not in labels]
            raise ValueError(f"The table lacks one of the columns {absent}, spelt exactly so.")
        return table.take(positions, axis=1)

    @cached_property
    def _all_numbers(self) -> bool:
        return all(column.kind == "number" for column in self.columns)

    def _encode_cells(self, table: Table) -> Matrix:
        rows = table.tolist() if isinstance(table, np.ndarray) else table.to_numpy(object).tolist()
        numbers = [list(map(Column.encode_cell, self.columns, row)) for row in rows]
        return np.array(numbers, np.float64).reshape(table.shape)

    def _encode_columns(self, table: pd.DataFrame) -> Matrix:
        matrix = np.empty(table.shape, order="F")
        for position, (_, cells) in enumerate(table.items()):
            matrix[:, position] = self.columns[position].encode(cells)
        return matrix


def _check_size(table: Table) -> None:
    for count, what in zip(table.shape, ["sample", "feature"], strict=True):
        if count == 0:
            raise ValueError(
                f"X has 0 {what}(s) (shape={table.shape}) while a minimum of 1 is required."
            )
    limits.require_within(len(table), limits.MAX_ROWS, "rows", "Fit on a sample, or on a cluster.")
    limits.require_within(table.shape[1], limits.MAX_COLUMNS, "columns", "Choose fewer.")


def _names(table: Table) -> list[str] | None:
    """The column names, or None where there are only positions."""
    if isinstance(table, np.ndarray) or table.columns.dtype.kind in "iu":
        return None
    names = [str(label) for label in table.columns.tolist()]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"Two columns are named {twice!r}. Rename or drop one of them.")
    return names


def _dtypes(table: Table) -> list[Any]:
    return [table.dtype] * table.shape[1] if isinstance(table, np.ndarray) else list(table.dtypes)


def _is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"


def _as_floats(numbers: NDArray[Any]) -> Matrix:
    exact_in_float32 = np.can_cast(numbers.dtype, np.float32)
    return np.require(numbers, np.float32 if exact_in_float32 else np.float64, "A")


def _positions(chosen: Iterable[Any] | None, names: list[str]) -> set[int]:
    if chosen is None:
        return set()
    items: Any = (
        [chosen] if isinstance(chosen, str) else np.asarray(chosen, object).ravel().tolist()
    )
    if all(isinstance(item, str) for item in items):
        return set(locate(items, names))
    try:
        return set(np.arange(len(names))[items].tolist())
    except IndexError:
        raise ValueError(
            "categorical_features must list names, positions or one boolean for each of the "
            f"{len(names)} columns, not {chosen!r}."
        ) from None
