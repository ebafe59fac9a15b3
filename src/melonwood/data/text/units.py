"""What a column's values are measured in, and whether new values can be in the same."""

import datetime

import numpy as np

from melonwood._errors import InputError
from melonwood.data.text.numbers import is_currency
from melonwood.data.text.words import MAGNITUDE

# The units of times that had a zone, and of durations. One that stood in a cell is in lower case.
ZONED, DURATION = "UTC", "DURATION"


def unit_of(value: object) -> str:
    """The unit that a value has by its type."""
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return DURATION
    return ZONED if getattr(value, "tzinfo", None) else ""


def multiplies(unit: str) -> bool:
    """Whether a number means something else without this unit, as with % and k but not kg."""
    return bool(MAGNITUDE.fullmatch(unit))


def require_unit(name: str, learnt: str, found: str, cell: str) -> None:
    """Refuse a column that is now in the `found` unit, as `cell` shows. "" is no unit."""
    if found == learnt or (is_currency(found) and not learnt):
        return
    if learnt == ZONED:
        held = "times with a zone"
        remedy = "Give the times their zone, as in 2026-04-03T14:05+02:00 or with tz_localize."
    elif found == ZONED:
        held = "times without a zone"
        remedy = "Convert the times to the training table's local time, and remove their zone."
    elif learnt == DURATION:
        held = "durations"
        remedy = "Give the durations their unit, as in '90 min' or with pandas.to_timedelta."
    elif not learnt:
        held = "numbers without a unit"
        remedy = "Write bare numbers on the training table's scale, or fit again."
    elif found or multiplies(learnt):
        held = f"numbers in {learnt!r}"
        remedy = f"Convert them to {learnt!r} if need be and write that sign on each, or fit again."
    else:
        return
    raise InputError(f"Column {name!r} held {held} in training, but now holds {cell}. {remedy}")
