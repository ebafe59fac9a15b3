"""What new rows hold that a model never met: unseen categories, and gaps where there were none."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from melonwood._wording import counted, quoted
from melonwood.data.schema import Schema

_UNSEEN, _GAP = "an unseen category", "a gap, though training had none"


class Novelty:
    """Counts such cells, block by block."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self.rows = 0
        self._counts: Counter[tuple[str, str]] = Counter()
        self._first: dict[tuple[str, str], str] = {}

    def add(self, table: pd.DataFrame, place: Callable[[int], str]) -> None:
        """Count in a table that holds the schema's columns in order. `place` names a row."""
        matrix, any_new = self._schema.encode(table), np.zeros(len(table), bool)
        for position, column in enumerate(self._schema.columns):
            found = {}
            if column.kind == "category":
                found[_UNSEEN] = matrix[:, position] == len(column.levels)
            if column.gaps == "none":
                found[_GAP] = np.isnan(matrix[:, position])
            for what, new in found.items():
                if new.any():
                    row = int(new.argmax())
                    cell = f"{quoted(str(table.iloc[row, position]))} " if what == _UNSEEN else ""
                    self._first.setdefault((column.name, what), f"{cell}in {place(row)}")
                    self._counts[column.name, what] += int(new.sum())
                    any_new |= new
        self.rows += int(any_new.sum())

    def lines(self) -> list[str]:
        return [
            f"{name!r}: {counted(count, 'row')} with {what}; first {self._first[name, what]}."
            for (name, what), count in self._counts.items()
        ]
