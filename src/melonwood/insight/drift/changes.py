"""How a column changed, in its own terms."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from melonwood._model.links import Numbers
from melonwood._wording import decimals_for, figure, quoted
from melonwood.data.columns import Column
from melonwood.data.text.units import DURATION
from melonwood.insight.drift.shifts import Shares, Shifts


class Changes:
    """Puts a column's comparisons into words."""

    def __init__(self, shifts: Shifts) -> None:
        self._shifts = shifts

    def of_values(self, at: int, found: Shares) -> str:
        shifts, column = self._shifts, self._shifts.schema.columns[at]
        value, old, new = found.value[at], found.old[at], found.new[at]
        if shifts.schema.level_counts[at]:
            is_known = value < len(column.levels)
            return _shares(quoted(column.decode(value)) if is_known else "unseen", old, new)
        was, now = self._medians[:, at]
        if shifts.running_on[at] and not found.is_large[at]:
            return f"runs on, to {_cell(column, self._latest[at])}"
        if column.kind == "boolean":
            return _shares("true", *self._shares_beyond(at, 0, "right"))
        if self._is_indicator(at):
            return _shares("equal to 1", *self._shares_beyond(at, 0, "right"))
        before, after = _cell(column, was), _cell(column, now)
        # The median speaks for the change, unless that lies mostly in a tail.
        if not found.is_large[at] or (before != after and self._is_central(at, found)):
            return f"median {before} -> {after}"
        cell, is_time = _cell(column, value), column.kind in ("date", "time")
        if new > old:
            return _shares(f"{'after' if is_time else 'above'} {cell}", old, new)
        return _shares(f"{'before' if is_time else 'below'} {cell}", 1 - old, 1 - new)

    def of_missing(self, at: int) -> str:
        found = self._shifts.missing
        # An ordered category encodes a level that it does not know as missing.
        what = "missing or unseen" if self._shifts.schema.columns[at].ordered else "missing"
        return _shares(what, found.old[at], found.new[at])

    def _is_indicator(self, at: int) -> bool:
        """Whether a column of numbers holds only 0 and 1, so that its median says little."""
        shifts = self._shifts
        values = np.concatenate([side.values[side.run(at)] for side in (shifts.old, shifts.new)])
        is_number = shifts.schema.columns[at].kind == "number"
        return is_number and set(values[~np.isnan(values)].tolist()) == {0, 1}

    def _is_central(self, at: int, found: Shares) -> bool:
        """Whether half as many rows crossed the median as crossed the most telling value."""
        was, now = self._medians[:, at]
        old, new = self._shares_beyond(at, was, "right" if now > was else "left")
        return bool(2 * abs(new - old) >= abs(found.new[at] - found.old[at]))

    def _shares_beyond(self, at: int, value: float, side: str) -> list[float]:
        """In training and now: the share above `value` or, on the "left" side, not below it."""
        shifts, shares = self._shifts, []
        for part, known in zip((shifts.old, shifts.new), shifts.known, strict=True):
            # Training keeps only some runs, so count from the one at `value`, not the one before.
            runs, through = part.run(at), part.smaller(np.array([at]), np.array([value]), "right")
            ties = part.counts[runs][part.values[runs] == value].sum() if side == "left" else 0
            shares.append(1 - (through[0] - int(ties)) / known[at])
        return shares

    @cached_property
    def _medians(self) -> Numbers:
        shifts = self._shifts
        return np.array([side.quantiles(shifts.width, 0.5) for side in (shifts.old, shifts.new)])

    @cached_property
    def _latest(self) -> Numbers:
        return self._shifts.new.quantiles(self._shifts.width, 1)


def percent(share: float) -> str:
    """Whole percents, unless that would round a few rows away."""
    return f"{share:.{int(0 < min(share, 1 - share) < 0.095)}%}"


def _shares(what: str, old: float, new: float) -> str:
    return f"{what} in {percent(old)} -> {percent(new)} of rows"


def _cell(column: Column, number: float) -> str:
    if not np.isfinite(number):
        return str(number)
    if column.unit == DURATION:
        return str(pd.Timedelta(seconds=round(number, 3)).to_pytimedelta())
    if column.kind == "number":
        spread = column.range[1] - column.range[0] if column.range else 0
        number, sign = (100 * number, "%") if column.unit == "%" else (number, "")
        # A latitude needs more digits than a price.
        text = figure(number, max(decimals_for(number, 4), decimals_for(spread or number, 3)))
        return (text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text) + sign
    cell: Any = column.decode(number if column.kind == "category" else round(number))
    return quoted(cell) if column.kind == "category" else str(cell).removesuffix(" 00:00:00")
