"""The check that a column still means what it meant at the fit.

Text among numbers and dates is checked as it is read, by the same `require_unit`.
"""

import datetime
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from melonwood._errors import InputError
from melonwood._wording import listed, quoted
from melonwood.data.columns import FEW, Coded, Column, ColumnCells, as_number
from melonwood.data.text import words
from melonwood.data.text.units import DURATION, multiplies, require_unit, unit_of

_SAMPLE = 100
_TRUTHS = {"false": False, "true": True}


def needs_check(column: Column) -> bool:
    """Whether cells that the column can encode may yet mean something else."""
    scaled = column.unit != "" and (column.unit == DURATION or multiplies(column.unit))
    return column.checked and (scaled or column.kind in ("category", "date"))


def check_cells(column: Column, cells: ColumnCells, numbers: Any) -> None:
    """`check_values` for a whole column."""
    if column.kind == "category":
        if not (numbers < len(column.levels)).any():
            values = (cells if isinstance(cells, Coded) else Coded.of(cells)).values
            _check_unseen(column, values, many=len(numbers) > FEW)
        elif isinstance(cells, pd.Series) and cells.dtype.kind in "iu" and cells.min() == 0:
            _check_codes(column, Coded.of(cells).values)
    elif not isinstance(cells, Coded):
        known = np.flatnonzero(~np.isnan(numbers))
        some = known[:: 1 + len(known) // _SAMPLE]
        check_values(column, cells.iloc[some].tolist(), numbers[some].tolist())


def check_values(column: Column, values: Sequence[Any], numbers: Sequence[float]) -> None:
    """Refuse `values` that were encoded as these `numbers`, if they have changed their meaning."""
    if column.kind == "category":
        if not any(code < len(column.levels) for code in numbers):
            _check_unseen(column, [v for v in values if pd.isna(v) is not True], many=False)
        return
    if column.kind == "date" and len(values) == 1 and unit_of(values[0]) == column.unit:
        return  # One row, as usual: what follows would say so too, but later.
    known = [(v, n) for v, n in zip(values, numbers, strict=True) if n == n and type(v) is not str]
    if not known:
        return
    if not multiplies(column.unit):
        # A column may have mixed zoned times with others, and then counts as zoned.
        value = max((value for value, _ in known), key=unit_of)
        require_unit(column.name, column.unit, unit_of(value), str(value))
    elif column.range:
        # Numbers may have been converted already, as 13.5% to 0.135. Only their size can tell.
        beyond = [n for _, n in known if abs(n) > 2 * max(map(abs, column.range))]
        if 2 * len(beyond) > len(known):
            low, high = column.range
            raise InputError(
                f"Column {column.name!r} held numbers in {column.unit!r} in training, read as "
                f"{low:g} to {high:g}, but now holds {beyond[0]:g}. Give them on that scale, or "
                f"as text with {column.unit!r}."
            )


def _check_codes(column: Column, values: list[int]) -> None:
    """Label codes pass in part for labels such as 1, 2 and "3+", but they start at 0."""
    are_codes = sorted(values) == list(range(len(column.levels)))
    if are_codes and isinstance(column.levels[-1], str) and 0 not in column.numeric_levels:
        raise InputError(
            f"Column {column.name!r} held categories such as {quoted(column.levels[-1])} in "
            f"training, but now holds the codes 0 to {len(values) - 1}. Give the labels instead."
        )


def _check_unseen(column: Column, values: Sequence[Any], many: bool) -> None:
    """For categories of which none is known. That is no fault if they are like the known ones."""
    values = [v for v in values if not (isinstance(v, str) and v.strip().lower() in words.MISSING)]
    if not values or not column.levels:
        return
    numbers = [as_number(_TRUTHS.get(str(v).lower(), v)) for v in values]  # A file spells them.
    several = any(v != values[0] for v in values)
    were_text = isinstance(column.levels[-1], str)
    # One new value says little, unless its type has changed or it is small enough to be a code.
    evident = several or isinstance(values[0], str) != were_text
    if None not in numbers:
        is_code = 0 <= (numbers[0] or 0) <= len(column.levels)
        changed = (evident or is_code) and not column.numeric_levels
    elif isinstance(values[0], datetime.date):
        changed = not words.is_figure(str(column.levels[0]))
    else:
        were_numbers = all(as_number(level) is not None for level in column.levels)
        changed = evident and were_numbers and all(number is None for number in numbers)
    if changed or (many and several):
        held, found = (listed(map(quoted, some[:3])) for some in (column.levels, values))
        fault = (
            f"Column {column.name!r} held categories such as {held} in training, but now holds "
            f"none of them, only values such as {found}."
        )
        if changed:
            raise InputError(f"{fault} Give the training table's labels, or fit again.")
        warnings.warn(f"{fault} All are taken for unseen categories.", stacklevel=2)
