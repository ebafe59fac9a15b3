"""A few rows, taken and encoded cell by cell: one call to pandas takes longer than all of this."""

import operator
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood.data.columns import FEW, Column
from melonwood.data.frames import labels_of, rows_of
from melonwood.data.meaning import check_values, needs_check
from melonwood.data.records import is_record
from melonwood.data.tables import foreign_frame

Rows = Sequence[Sequence[Any]]

_PLAIN = frozenset([float, int, str])
_THEIR_OWN_NUMBER = {"number": (float, int), "boolean": (bool,)}


def few_rows(X: Any, expected: list[str]) -> tuple[list[str], Rows] | None:
    """The names and the rows of a dict of cells, or of a short frame, if its labels are text."""
    if isinstance(X, pd.DataFrame):
        names = _as_names(labels_of(X), expected) if len(X.index) <= FEW else None
        return (names, rows_of(X)) if names else None
    if is_record(X):
        return (names, [list(X.values())]) if (names := _as_names(list(X), expected)) else None
    # Narwhals would take a fifth of the time.
    is_polars = type(X) is getattr(sys.modules.get("polars"), "DataFrame", None)
    frame = X if is_polars else foreign_frame(X)
    return None if frame is None or len(frame) > FEW else (frame.columns, frame.rows())


def _as_names(labels: list[Any], expected: list[str]) -> list[str] | None:
    if labels == expected:
        return expected  # The very strings, which are compared again in no time.
    return labels if set(map(type, labels)) == {str} and len({*labels}) == len(labels) else None


class RowEncoder:
    """Gives what `Column.encode_cell` does, but spares numbers and known categories the call."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._codes = [column.text_codes for column in columns]
        self._own = [_THEIR_OWN_NUMBER.get(column.kind, ()) for column in columns]
        self._all_own = frozenset.intersection(*map(frozenset, self._own))
        # Each of these raises for a cell that is not its column's own number or known category.
        self._readers = [codes.__getitem__ if codes else operator.pos for codes in self._codes]
        self._is_plain = any(self._codes) and all(
            column.text_codes or (column.kind == "number" and not needs_check(column))
            for column in columns
        )

    def encode(self, rows: Rows, watched: Sequence[int]) -> NDArray[np.float64]:
        """The rows as numbers. The `watched` columns are checked for a change of meaning."""
        if self._is_plain and len(rows) == 1 and _PLAIN.issuperset(map(type, rows[0])):
            try:
                return np.fromiter(map(operator.call, self._readers, rows[0]), np.float64)[None]
            except (KeyError, TypeError, OverflowError):
                pass
        unusual: set[int] = set()
        try:
            numbers = [self._encode_row(row, unusual) for row in rows]
            matrix = np.array(numbers, np.float64)
        except (InputError, OverflowError):  # Text such as 03/04/2026 is read with its column.
            columns = map(Column.encode_values, self._columns, zip(*rows, strict=True))
            numbers, unusual = list(zip(*columns, strict=True)), set(watched)
            matrix = np.array(numbers, np.float64)
        if not rows:
            return matrix.reshape(0, len(self._columns))
        for at in watched:
            if at in unusual or not self._codes[at]:
                cells = [row[at] for row in rows]
                check_values(self._columns[at], cells, [row[at] for row in numbers])
        return matrix

    def _encode_row(self, row: Sequence[Any], unusual: set[int]) -> Sequence[Any]:
        if self._all_own and self._all_own.issuperset(map(type, row)):
            return row
        numbers = [
            codes.get(cell) if (kind := type(cell)) is str else cell if kind in own else None
            for cell, own, codes in zip(row, self._own, self._codes, strict=True)
        ]
        at = -1
        for _ in range(numbers.count(None)):
            at = numbers.index(None, at + 1)
            numbers[at] = self._columns[at].encode_cell(row[at])
            unusual.add(at)
        return numbers
