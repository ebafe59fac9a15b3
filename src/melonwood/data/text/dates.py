"""Dates and times as people write them: 2026-04-03, 3/4/26 2:05 PM, Apr 2026, 14:05."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from melonwood.data.text.numbers import is_among, matches
from melonwood.data.text.words import AFTERNOON, MONTHS, MORNING, WEEKDAY

_STEMS = {stem: number for number, stems in enumerate(MONTHS, 1) for stem in stems}
_MONTH = rf"(?:{'|'.join(_STEMS)})\pL{{0,7}}"
_HALF = "|".join(map(re.escape, MORNING + AFTERNOON))
_CLOCK = (
    rf"(?P<early>{_HALF})? ?(?P<hour>\d\d?)[:时時](?P<minute>\d\d)"
    rf"(?:[:分](?P<second>\d\d)(?:[.,](?P<part>\d+))?)?[分秒]? ?(?P<late>{_HALF})?"
)
_PARTS = (
    rf"^(?:{WEEKDAY})?(?P<a>\d{{1,4}}|{_MONTH})(?:st|nd|rd|th|er)?(?P<mark>[-/. 年년]) ?(?:de )?"
    rf"(?P<b>\d\d?|{_MONTH})(?:st|nd|rd|th)?\.?[-/., 月월] ?(?:de )?(?P<c>\d{{1,4}})[日일.]?"
    rf"(?:(?:t|,? +){_CLOCK} ?(?:z|utc|gmt)?"
    r"(?:(?P<east>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?$"
)
_YEAR = r"(1[6-9]\d\d|2[01]\d\d)"
# A month or a quarter is read as its first day.
_MONTH_FORMS = {
    rf"^{_YEAR}(?:[-/m](\d\d)|[年년] ?(\d\d?)[月월]|[- ]({_MONTH}))$": r"\1-\2\3\4-01",
    rf"^(\d\d|{_MONTH})\.?[-/ ]{_YEAR}$": r"\2-\1-01",
    **{rf"^{_YEAR}[- ]?q{n + 1}$": rf"\1-{3 * n + 1}-01" for n in range(4)},
}
_WEEK = r"^(?P<year>(?:19|20)\d\d)[- ]?w(?P<week>[0-4]\d|5[0-3])$"
# No month and no hour is this large: they are seasons such as 2012-13, or minutes and seconds.
_LOOKALIKES = {
    "date": r"^\d{4}[-/](00|1[3-9]|[2-9]\d)$|^(00|1[3-9]|[2-9]\d)[-/ ]\d{4}$",
    "time": r"^(24:(0[1-9]|[1-5])|(2[5-9]|[3-9]\d|\d{3,}):\d)",
}
_SEASON = re.compile(r"20(\d\d)[-/](\d\d)")
_OFFSET = r"\d:\d\d.*?(?P<offset>[-+][01]\d(?::?[0-5]\d)?)\s*$"
ZONE = r"\d[:时時]\d\d.*(z|utc|gmt|[-+]\d\d:?(\d\d)?)$"
_DAY, _YEAR_LONG = 86_400, 366 * 86_400  # In seconds.
ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
COMPACT_DAY = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")
SERIAL = r"^\d{5}([.,]\d+)?$"
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "us")
_POSITIONS = {"dmy": (2, 1, 0), "mdy": (2, 0, 1), "ymd": (0, 1, 2)}
_SECOND = np.timedelta64(1, "s")

Integers = NDArray[np.int64]
Readings = dict[str, NDArray[Any]]  # The values under each convention
DateRange = tuple[float, float] | None  # Of the dates that a model learnt, in seconds since 1970.


def read_iso(cells: pa.Array) -> pa.Array | None:
    """The quick way, for a column of ISO 8601 dates; or else None. Zones become UTC."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            cells[:200].cast(kind)  # Arrow is slow to fail on a whole column.
            return cells.cast(kind)
    return None


def zone_among(cells: pa.Array) -> str:
    """The greatest offset of these zoned times, which keeps midnights in their day; "" for UTC."""
    found = pc.extract_regex(cells, _OFFSET).drop_null()
    texts = pc.struct_field(found, "offset").unique().to_pylist()
    digits = max((int(text.replace(":", "").ljust(5, "0")) for text in texts), default=0)
    return f"{digits:+05}"[:3] + f":{abs(digits) % 100:02}" if digits else ""


def read_day_numbers(texts: pa.Array, serials: bool) -> NDArray[np.datetime64]:
    """Numbers that are known to be dates: 20260403 and, with `serials`, a spreadsheet's 46115."""
    serial = pc.if_else(matches(texts, SERIAL) & serials, texts, None)
    days = pc.replace_substring(serial, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
    times = _SPREADSHEET_EPOCH + np.round(days * _DAY).astype("timedelta64[s]")
    parted = pc.replace_substring_regex(texts, r"^(\d{4})(\d\d)(\d\d)$|.+", r"\1-\2-\3")
    return np.where(np.isnat(times), read_dates(parted, None)["dmy"], times)


def read_times(texts: pa.Array) -> NDArray[np.float64]:
    """Each lower-case text's time of day, in microseconds; NaN if it is none."""
    texts = pc.replace_substring_regex(texts, "^24:00(:00)?$", "23:59:59.999999")
    parts = _parts(texts, f"^{_CLOCK}$")
    return np.where(_digits(parts["hour"]), _clock(parts) / np.timedelta64(1, "us"), np.nan)


def read_dates(texts: pa.Array, given: str | None, learnt: DateRange = None) -> Readings:
    """The time of each lower-case text (NaT if it has none), for each order that it may be in."""
    parts = _parts(_as_first_days(texts), _PARTS)
    numbers = np.array([_month_or_number(parts[name]) for name in "abc"])
    digits = np.array([_digits(parts[name]) for name in "abc"])
    named, dotted = (digits == 0).any(axis=0), is_among(parts["mark"], ["."])
    # A full year, a month's name or points leave no doubt about the order.
    day_first = named | dotted if given is None else named & (given != "ymd")
    evident = np.select([digits[0] == 4, digits[0] == 0, day_first], ["ymd", "mdy", "dmy"], "")
    # Neither versions such as 1.2.10, nor groups of digits such as 10 11 12.
    possible = named | ~(is_among(parts["mark"], [" "]) | (dotted & (digits.sum(axis=0) < 6)))
    clock = np.where(possible, _clock(parts) - _zone(parts), np.timedelta64("NaT", "us"))
    days = {order: _days(numbers, digits, order, first_year(learnt)) for order in _POSITIONS}
    settled = [evident == order for order in days]
    return {
        order: np.select(settled, list(days.values()), days[order]) + clock
        for order in dict.fromkeys(["dmy", "mdy", given or "dmy"])
    }


def with_the_year_first(readings: Readings, texts: pa.Array, learnt: DateRange) -> Readings:
    """`readings`, joined or replaced by that of 24/03/05 as 2024, where it is as likely or more."""
    short = matches(texts, r"^\d\d[-/.]\d\d?[-/.]\d\d?\b")
    if not short.any():
        return readings
    ymd = read_dates(texts, "ymd", learnt)["ymd"]
    seconds = [(at[short] - np.datetime64(0, "s")) / _SECOND for at in (ymd, *readings.values())]
    most = max(np.isfinite(times).sum() for times in seconds)
    first, *last = (times[np.isfinite(times)] for times in seconds)
    last = [times for times in last if len(times) == most]
    if len(first) < most or not most:
        return readings
    if learnt:  # New rows tend to lie a little beyond those that were learnt.
        margin = max(learnt[1] - learnt[0], _YEAR_LONG)
        low, high = learnt[0] - margin, learnt[1] + margin
        near, *rivals = (((times >= low) & (times <= high)).sum() for times in (first, *last))
        if near > max(rivals, default=0):
            return {"ymd": ymd}
        likely = near == max(rivals, default=0)
    else:  # Days taken for years scatter the dates over decades.
        likely = most > 3 and all(4 * np.ptp(first) < np.ptp(times) for times in last)
    return readings | {"ymd": ymd} if likely else readings


def first_year(learnt: DateRange) -> int:
    """The first of the hundred years that two digits can stand for."""
    if not learnt:
        return 1969
    ends = np.array(learnt).astype("datetime64[s]").astype("datetime64[Y]").astype(int) + 1970
    return int(ends.sum() + 1) // 2 - 50


def only_look_like(kind: str, texts: pa.Array) -> bool:
    """Whether the texts show that those that pass for months or times are none."""
    seasons = [_SEASON.fullmatch(text) for text in texts[:12].to_pylist()]
    if seasons[1:] and all(found and int(found[1]) + 1 == int(found[2]) for found in seasons):
        return True
    return kind in _LOOKALIKES and bool(matches(texts, _LOOKALIKES[kind]).any())


def _as_first_days(texts: pa.Array) -> pa.Array:
    """`texts`, with each month, quarter or ISO week written as its first day."""
    if not matches(texts, "^[^:]+$").any():  # Times are many, and none is a period.
        return texts
    for period, first_day in _MONTH_FORMS.items():
        texts = pc.replace_substring_regex(texts, period, first_day)
    year, week = map(_integers, _parts(texts, _WEEK).values())
    # The first week is the one that holds 4 January.
    fourth = (year - 1970).astype("datetime64[Y]").astype("datetime64[D]") + 3
    monday = np.busday_offset(fourth, week - 1, "backward", weekmask="Mon")
    # Weeks counted in other ways can have a 53rd where ISO has none. It must precede the next one.
    monday -= (monday + 3).astype("datetime64[Y]") > fourth.astype("datetime64[Y]")
    return pc.if_else(week > 0, pa.array(monday).cast(texts.type), texts)


def _days(numbers: Integers, digits: Integers, order: str, earliest: int) -> NDArray[np.datetime64]:
    year, month, day = numbers[list(_POSITIONS[order])]
    year_digits, _, day_digits = digits[list(_POSITIONS[order])]
    year = np.where(year_digits == 2, earliest + (year - earliest) % 100, year)
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    valid = np.isin(year_digits, (2, 4)) & np.isin(day_digits, (1, 2)) & (year > 0)
    valid &= (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return np.where(valid, days, np.datetime64("NaT", "D"))


def _parts(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """The pieces of each text, by their names in the pattern; "" where it does not match."""
    found = pc.extract_regex(texts, pattern)
    return {field.name: pc.struct_field(found, field.name).fill_null("") for field in found.type}


def _clock(parts: dict[str, pa.Array]) -> NDArray[np.timedelta64]:
    """The time since midnight."""
    hour, minute, second = (_integers(parts[name]) for name in ("hour", "minute", "second"))
    valid = (hour < 24) & (minute < 60) & (second < 61)
    half = pc.if_else(is_among(parts["early"], [""]), parts["late"], parts["early"])
    hour = np.where(is_among(half, [""]), hour, hour % 12 + 12 * is_among(half, AFTERNOON))
    part = _integers(pc.utf8_slice_codeunits(pc.utf8_rpad(parts["part"], 6, "0"), 0, 6))
    clock = (((hour * 60 + minute) * 60 + second) * 10**6 + part).astype("timedelta64[us]")
    return np.where(valid, clock, np.timedelta64("NaT", "us"))


def _zone(parts: dict[str, pa.Array]) -> NDArray[np.timedelta64]:
    """How far the clock is ahead of UTC."""
    minutes = _integers(parts["hours"]) * 60 + _integers(parts["minutes"])
    return np.where(is_among(parts["east"], ["-"]), -minutes, minutes).astype("timedelta64[m]")


def _month_or_number(texts: pa.Array) -> Integers:
    stems, months = pa.array(list(_STEMS)), pa.array(list(_STEMS.values()))
    stem = pc.coalesce(*(pc.index_in(pc.utf8_slice_codeunits(texts, 0, n), stems) for n in (3, 4)))
    return _integers(texts) + months.take(stem).fill_null(0).to_numpy()


def _digits(texts: pa.Array) -> Integers:
    return pc.if_else(pc.ascii_is_decimal(texts), pc.binary_length(texts), 0).to_numpy()


def _integers(texts: pa.Array) -> Integers:
    return pc.if_else(pc.ascii_is_decimal(texts), texts, "0").cast(pa.int64()).to_numpy()
