"""What new rows hold that a model never met, in single cells or in whole columns."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from melonwood._wording import counted, quoted
from melonwood.data.columns import Column
from melonwood.data.names import spelling
from melonwood.data.schema import Matrix, Schema

_UNSEEN, _MISSING = "an unseen category", "a missing value, though training had none"
_FAR = "a number far outside its training range"
# Training had missing values, so a few rows can all lack a cell without anything being amiss.
_LEAST_ROWS_TO_CALL_EMPTY = 10


class Novelty:
    """Counts such cells block by block, and judges whole columns at the end."""

    def __init__(self, schema: Schema) -> None:
        self._columns = schema.columns
        self.rows = 0
        """How many rows hold a new cell."""
        self._counts: Counter[tuple[str, str]] = Counter()
        self._first: dict[tuple[str, str], str] = {}
        self._total = 0
        self._is_filled = np.zeros(len(schema.columns), bool)
        self._is_within = np.zeros(len(schema.columns), bool)
        self._ends = np.full((2, len(schema.columns)), np.nan)

    def add(self, table: pd.DataFrame, matrix: Matrix, place: Callable[[int], str]) -> None:
        """Count in a table of the schema's columns, given also encoded. `place` names a row."""
        any_new = np.zeros(len(table), bool)
        for position, column in enumerate(self._columns):
            if column.kind == "text":  # The model does not use it.
                continue
            values = matrix[:, position]
            missing, found = np.isnan(values), {}
            if column.kind == "category":
                # An ordered column encodes an unseen category as missing.
                blank = table.iloc[:, position].isna().to_numpy() if column.ordered else missing
                found[_UNSEEN], missing = (values == len(column.levels)) | missing & ~blank, blank
            if column.missing == "none":
                found[_MISSING] = missing
            if column.kind == "number" and column.range:
                least, most = column.range
                found[_FAR] = (values < 2 * least - most) | (values > 2 * most - least)
            for what, new in found.items():
                if new.any():
                    row = int(new.argmax())
                    cell = f"{quoted(str(table.iloc[row, position]))} " * (what != _MISSING)
                    self._first.setdefault((column.name, what), f"{cell}in {place(row)}")
                    self._counts[column.name, what] += int(new.sum())
                    any_new |= new & (what != _FAR)
            self._is_filled[position] |= not missing.all()
            if column.range and not (self._is_within[position] or missing.all()):
                self._add_values(position, values[~missing].astype(np.float64), *column.range)
        self.rows += int(any_new.sum())
        self._total += len(table)

    def _add_values(self, position: int, values: Matrix, least: float, most: float) -> None:
        # A trip through float32 can move a value just past an end.
        slack = 2**-23 * (self._columns[position].kind == "number")
        within = (values >= least - abs(least) * slack) & (values <= most + abs(most) * slack)
        if self._columns[position].chronological:  # Later dates are what the model is for.
            within = values >= least
        self._is_within[position] = within.any()
        ends = self._ends[:, position]
        ends[:] = np.fmin(ends[0], values.min()), np.fmax(ends[1], values.max())

    def cell_lines(self) -> list[str]:
        return [self._line(name, what) for name, what in self._counts if what != _FAR]

    def far_lines(self) -> list[str]:
        """Numbers beyond the training range by more than its width, in otherwise sound columns."""
        named = self.column_faults()
        return [self._line(n, what) for n, what in self._counts if what == _FAR and n not in named]

    def _line(self, name: str, what: str) -> str:
        rows = counted(self._counts[name, what], "row")
        return f"{name!r}: {rows} with {what}; first {self._first[name, what]}."

    def column_faults(self) -> dict[str, str]:
        """The columns that were wholly empty, or wholly outside their training range."""
        faults = {}
        for position, column in enumerate(self._columns):
            if column.kind == "text" or column.missing == "all":
                continue
            if not self._is_filled[position]:
                if self._total >= _LEAST_ROWS_TO_CALL_EMPTY:
                    faults[column.name] = "is empty in every row, but was not in training"
            elif column.range and not self._is_within[position]:
                faults[column.name] = (
                    "is outside its training range in every row: "
                    f"{_span(column, *self._ends[:, position])} now, and "
                    f"{_span(column, *column.range)} in training"
                )
        return {name: f"{name!r} {fault}." for name, fault in faults.items()}


def _span(column: Column, *ends: float) -> str:
    cells = (e if column.kind == "number" or np.isinf(e) else column.decode(e) for e in ends)
    texts = (f"{cell:.10g}" if isinstance(cell, float) else spelling(cell) for cell in cells)
    return " to ".join(dict.fromkeys(texts))
