"""The glance at drift that scoring a file takes on the way."""

from collections.abc import Collection
from typing import Any

from melonwood._routing import learner_of
from melonwood._wording import quoted
from melonwood.data.schema import Matrix
from melonwood.data.tables import Table
from melonwood.insight.drift.reliance import is_relied_on, reliance
from melonwood.insight.drift.result import compare_columns
from melonwood.insight.drift.sample import Sample
from melonwood.insight.drift.shifts import Shifts

_LARGE = 0.3  # A shift by half a standard deviation is nearly always further.
_LEAST_ROWS = 30  # A few odd rows are no drift.
_NAMED = 5


class Watch:
    """Speaks only of a large change, in a column that the model relies on."""

    def __init__(self, model: Any) -> None:
        self._model, self._sample = model, Sample(model, glance=True)
        self._summary = getattr(learner_of(model), "summary_", None)

    def add(self, table: Table, matrix: Matrix) -> None:
        if self._summary:
            self._sample.add(table, matrix)

    def doubts(self, besides: Collection[str]) -> list[str]:
        """One message or none. It leaves out the columns that others name."""
        if not self._summary or self._sample.rows < _LEAST_ROWS:
            return []
        shifts = Shifts(self._model.schema_, self._summary, self._sample.histograms())
        table = compare_columns(shifts, reliance(self._model, self._summary.histograms), others=0)
        is_large = table["drifted"] & (table["distance"] >= _LARGE) & ~table.index.isin(besides)
        moved = table["change"][is_large & is_relied_on(table["importance"])]
        lines = [f"{quoted(name)}: {change}." for name, change in moved[:_NAMED].items()]
        lines += [f"And {len(moved) - _NAMED:,} more."] * (len(moved) > _NAMED)
        title = "Columns that the model relies on have drifted (melonwood drift tells more):"
        return ["\n  ".join([title, *lines])] if lines else []
