"""A condition on one column, and how to say it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood.data.calendar import Part
from melonwood.data.columns import Column
from melonwood.tree.export.parts import part_words


@dataclass(frozen=True, slots=True)
class Condition:
    """`low < value <= high` for a number; for a category, being in `levels` or, `negated`, not."""

    position: int
    column: Column
    missing: bool  # Whether a missing value meets it.
    says_missing: bool  # Whether that is worth a reader's attention.
    low: float | None = None
    high: float | None = None
    levels: frozenset[int] | None = None
    negated: bool = False

    def __and__(self, other: "Condition") -> "Condition":
        missing = self.missing and other.missing
        says_missing = self.says_missing or other.says_missing
        both = partial(Condition, self.position, self.column, missing, says_missing)
        if self.levels is None or other.levels is None:
            lows = [low for low in (self.low, other.low) if low is not None]
            highs = [high for high in (self.high, other.high) if high is not None]
            return both(low=max(lows, default=None), high=min(highs, default=None))
        if self.negated and other.negated:
            return both(levels=self.levels | other.levels, negated=True)
        if self.negated:
            return both(levels=other.levels - self.levels)
        if other.negated:
            return both(levels=self.levels - other.levels)
        return both(levels=self.levels & other.levels)

    def __or__(self, other: "Condition") -> "Condition":
        """For two conditions on the levels of a category."""
        return ~(~self & ~other)

    def __invert__(self) -> "Condition":
        assert self.levels is not None
        return replace(self, missing=not self.missing, negated=not self.negated)

    def as_levels(self) -> "Condition":
        """A cut of an ordered category as a set. An unknown level is missing, and goes so."""
        met = self.holds(np.arange(len(self.column.levels)))
        levels = frozenset(np.flatnonzero(met != self.missing).tolist())
        return replace(self, low=None, high=None, levels=levels, negated=self.missing)

    def holds(self, cells: NDArray[Any]) -> NDArray[np.bool_]:
        """Which encoded cells meet it."""
        cells = cells.astype(np.float64, copy=False)
        if self.levels is not None:
            met = np.isin(cells, list(self.levels), invert=self.negated)
        else:
            met = cells <= (math.inf if self.high is None else self.high)
            met &= self.low is None or cells > self.low
        return np.where(np.isnan(cells), self.missing, met)

    def wording(self, exact: bool = True, most_levels: int | None = None) -> str:
        """In words. Unless `exact`, a threshold loses the digits that are rounding noise."""
        name = printable(self.column.name)
        if self.only_missing:
            return f"{name} is missing"
        if self.negated and len(self.levels or ()) == self._known_levels:
            return f"{name} is {'missing' if self.missing else 'a new value'}"
        if self.any_value:
            return f"{name} is anything" if self.missing else f"{name} is not missing"
        if isinstance(self.column, Part):
            test = f"{name} is {part_words(self.column, self.holds(np.arange(self._known_levels)))}"
        elif self.levels is None:
            test = self._bounds(name, exact)
        else:
            test = self._set(name, most_levels)
        return f"{test} or missing" if self.missing and self.says_missing else test

    @property
    def only_missing(self) -> bool:
        if self.levels is not None:
            return not self.levels and not self.negated
        return self.low is not None and self.low >= (math.inf if self.high is None else self.high)

    @property
    def any_value(self) -> bool:
        if self.levels is not None:
            return not self.levels and self.negated
        return self.low is None and self.high in (None, math.inf)

    @property
    def _known_levels(self) -> int:
        return 2 if self.column.kind == "boolean" else len(self.column.levels)

    def __str__(self) -> str:
        return self.wording()

    def _bounds(self, name: str, exact: bool) -> str:
        text = partial(cut_text, self.column, exact=exact)
        if self.column.ordered:
            levels = np.flatnonzero(self.holds(np.arange(len(self.column.levels))))
            if len(levels) == 1:
                return f"{name} = {text(levels[0])}"
        if self.low is None:
            return f"{name} <= {text(self.high)}"
        if self.high in (None, math.inf):
            return f"{name} > {text(self.low)}"
        return f"{text(self.low)} < {name} <= {text(self.high)}"

    def _set(self, name: str, most: int | None) -> str:
        assert self.levels is not None
        levels, negated, known = self.levels, self.negated, self._known_levels
        if negated and known - len(levels) <= max(len(levels), 4):
            levels, negated = frozenset(range(known)) - levels, False
        shown = sorted(levels)[:most]
        words = ", ".join(_level_words(self.column.decode(level) for level in shown))
        if len(levels) == 1:
            return f"{name} {'!=' if negated else '='} {words}"
        rest = f", and {len(levels) - len(shown):,} more" if len(shown) < len(levels) else ""
        return f"{name} {'not in' if negated else 'in'} {{{words}{rest}}}"


def cut_text(column: Column, number: Any, exact: bool) -> str:
    """A threshold on `column`, as a date, a time or the last level below it if it holds those."""
    if column.ordered and math.isfinite(number):
        return next(iter(_level_words([column.decode(number)])))
    if column.kind in ("date", "time") and math.isfinite(number):
        return str(column.decode(number)).removesuffix(" 00:00:00")
    return repr(number).removesuffix(".0") if exact else f"{number:.14g}"


def printable(value: Any) -> str:
    """`value` on one line, with no character that a terminal or an XML parser would act on."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _level_words(levels: Iterable[Any]) -> Iterable[str]:
    for text in map(printable, levels):
        ambiguous = not text or text != text.strip() or "," in text
        yield f'"{text}"' if ambiguous else text
