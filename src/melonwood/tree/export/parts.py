"""Conditions on the parts of a date, in words and in SQL."""

import math

import numpy as np
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood.data.calendar import YEARDAYS, Part, offset_changes
from melonwood.data.columns import Column
from melonwood.tree.export.dialects import Dialect

_PHRASES = {"hour": "at {}", "day": "the {} of the month", "month": "in {}"}


def part_words(part: Part, met: NDArray[np.bool_]) -> str:
    """The part's values that are `met`, such as "Saturday or Sunday" or "in June to August"."""
    words, levels = [], list(map(str, part.levels))
    for start, stop in np.flatnonzero(np.diff(met, prepend=False, append=False)).reshape(-1, 2):
        if part.cycle == "hour":
            words.append(f"{levels[start]} to {stop - 1:02}:59")
        elif stop - start > 2:
            words.append(f"{levels[start]} to {levels[stop - 1]}")
        else:
            words += levels[start:stop]
    return _PHRASES.get(part.cycle, "{}").format(" or ".join(words))


def part_sql(part: Part, name: str, dialect: Dialect) -> str:
    """The part of the column of this quoted name, as the numbers that `part_number` gives."""
    moment, fields = _local_time(part, name, dialect), dialect.calendar
    month, day = fields.month.format(moment), fields.day.format(moment)
    return {
        "hour": fields.hour.format(moment),
        "weekday": fields.weekday.format(moment),
        "day": f"CASE WHEN {fields.is_last_day.format(moment)} THEN 31 ELSE {day} END",
        "month": month,
        "yearday": f"100 * {month} + {day}",
    }[part.cycle]


def part_code_sql(part: Part, name: str, dialect: Dialect) -> str:
    """The same part as the model encodes it, from 0."""
    if part.cycle != "yearday":
        return f"({part_sql(part, name, dialect)}) - {part_number(part, 0)}"
    moment, fields = _local_time(part, name, dialect), dialect.calendar
    starts = (f"WHEN {day.month} THEN {code}" for code, day in enumerate(YEARDAYS) if day.day == 1)
    start = f"CASE {fields.month.format(moment)} {' '.join(starts)} END"
    return f"{start} + {fields.day.format(moment)} - 1"


def part_number(part: Part, code: float) -> int:
    """What SQL calls a level: Monday is 1, and 24 December is 1224."""
    level = min(math.floor(code), len(part.levels) - 1)
    if part.cycle == "yearday":
        return 100 * YEARDAYS[level].month + YEARDAYS[level].day
    return level + (part.cycle != "hour")


def _local_time(part: Part, name: str, dialect: Dialect) -> str:
    """The zone's offsets are spelt out, since databases differ in the zones that they know."""
    moment = dialect.date.format(name)
    if not part.zone:
        return moment
    if dialect.calendar.later is None:
        raise InputError(
            f"The model reads {part.name!r} in the local time of {part.zone}, which each database "
            'works out in its own way. Name the dialect, such as "postgres".'
        )
    changes, offsets = offset_changes(part)
    ends = (dialect.literal(str(Column("", "date").decode(at))) for at in changes.tolist())
    cases = "".join(
        f"WHEN {moment} < {dialect.date.format(end)} THEN {offset} "
        for end, offset in zip(ends, offsets, strict=False)
    )
    ahead = f"CASE {cases}ELSE {offsets[-1]} END" if cases else offsets[-1]
    return dialect.calendar.later.format(moment, ahead)
