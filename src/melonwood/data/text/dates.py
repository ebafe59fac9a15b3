"""Dates and times as people write them: 2026-04-03, 3/4/26 2:05 PM, Apr 2026, 14:05."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from melonwood.data.text.numbers import is_among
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
# A month is read as its first day.
_MONTH_FORMS = {
    rf"^{_YEAR}(?:[-/](\d\d)|[年년] ?(\d\d?)[月월])$": r"\1-\2\3-01",
    rf"^(\d\d|{_MONTH})\.?[-/ ]{_YEAR}$": r"\2-\1-01",
}
# No month and no hour is this large: they are seasons such as 2012-13, or minutes and seconds.
_LOOKALIKES = {
    "date": r"^\d{4}[-/](00|1[3-9]|[2-9]\d)$|^(00|1[3-9]|[2-9]\d)[-/ ]\d{4}$",
    "time": r"^(24:(0[1-9]|[1-5])|(2[5-9]|[3-9]\d|\d{3,}):\d)",
}
_DAY, _YEAR_LONG = 86_400, 366 * 86_400  # In seconds.
SERIAL = r"^\d{5}([.,]\d+)?$"
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "us")
_POSITIONS = {"dmy": (2, 1, 0), "mdy": (2, 0, 1), "ymd": (0, 1, 2)}
_SECOND = np.timedelta64(1, "s")
_TIME = np.dtype("datetime64[us]")

Integers = NDArray[np.int64]
Readings = dict[str, NDArray[np.datetime64]]
Range = tuple[float, float] | None  # Of the dates that a model learnt, in seconds since 1970.


def read_iso(cells: pa.Array) -> pa.Array | None:
    """The quick way, for a column of ISO 8601 dates; or else None. Zones become UTC."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            cells[:200].cast(kind)  # Arrow is slow to fail on a whole column.
            return cells.cast(kind)
    return None


def read_day_numbers(texts: pa.Array) -> NDArray[np.datetime64]:
    """Dates that only the user can tell from numbers: 20260403, or a spreadsheet's 46115."""
    serial = pc.if_else(pc.match_substring_regex(texts, SERIAL), texts, None)
    days = pc.replace_substring(serial, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
    times = _SPREADSHEET_EPOCH + np.round(days * _DAY).astype("timedelta64[s]")
    parted = pc.replace_substring_regex(texts, r"^(\d{4})(\d\d)(\d\d)$|.+", r"\1-\2-\3")
    return np.where(np.isnat(times), read_dates(parted, None)["dmy"], times)


def read_times(texts: pa.Array) -> NDArray[np.float64]:
    """Each lower-case text's time of day, in microseconds; NaN if it is none."""
    texts = pc.replace_substring_regex(texts, "^24:00(:00)?$", "23:59:59.999999")
    parts = _Parts(pc.extract_regex(texts, f"^{_CLOCK}$"))
    return np.where(parts.equal("hour", ""), np.nan, parts.clock() / np.timedelta64(1, "us"))


def read_dates(texts: pa.Array, given: str | None, learnt: Range = None) -> Readings:
    """The time of each lower-case text (NaT if it has none), for each order that it may be in."""
    for month, first_day in _MONTH_FORMS.items():
        texts = pc.replace_substring_regex(texts, month, first_day)
    parts = _Parts(pc.extract_regex(texts, _PARTS))
    numbers = np.array([parts.month_or_number(name) for name in "abc"])
    digits = np.array([parts.digits(name) for name in "abc"])
    named, dotted = (digits == 0).any(axis=0), parts.equal("mark", ".")
    # A full year, a month's name or points leave no doubt about the order.
    evident = np.select(
        [
            digits[0] == 4,
            digits[0] == 0,
            (named | dotted) & (given is None),
            named & (given != "ymd"),
        ],
        ["ymd", "mdy", "dmy", "dmy"],
        "",
    )
    # Neither versions such as 1.2.10, nor groups of digits such as 10 11 12.
    possible = named | ~(parts.equal("mark", " ") | (dotted & (digits.sum(axis=0) < 6)))
    clock = np.where(possible, parts.clock() - parts.zone(), np.timedelta64("NaT", "us"))
    days = {order: _days(numbers, digits, order, first_year(learnt)) for order in _POSITIONS}
    settled = [evident == order for order in days]
    return {
        order: np.select(settled, list(days.values()), days[order]).astype(_TIME) + clock
        for order in dict.fromkeys(["dmy", "mdy", given or "dmy"])
    }


def with_the_year_first(readings: Readings, texts: pa.Array, learnt: Range) -> Readings:
    """`readings`, joined or replaced by that of 24/03/05 as 2024, where it is as likely or more."""
    short = _matching(texts, r"^\d\d[-/.]\d\d?[-/.]\d\d?\b")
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


def first_year(learnt: Range) -> int:
    """The first of the hundred years that two digits can stand for."""
    if not learnt:
        return 1969
    ends = np.array(learnt).astype("datetime64[s]").astype("datetime64[Y]").astype(int) + 1970
    return int(ends.sum() + 1) // 2 - 50


def have_zones(texts: pa.Array) -> NDArray[np.bool_]:
    return _matching(texts, r"\d[:时時]\d\d.*(z|utc|gmt|[-+]\d\d:?(\d\d)?)$")


def only_look_like(kind: str, texts: pa.Array) -> bool:
    """Whether some of the texts show that those that pass for months or times are none."""
    return kind in _LOOKALIKES and bool(_matching(texts, _LOOKALIKES[kind]).any())


def has_short_years(dates: pa.Array) -> bool:
    """Whether the century of any of these dates has to be guessed."""
    return not pc.all(pc.match_substring_regex(dates, r"\d{4}"), min_count=0).as_py()


def _days(numbers: Integers, digits: Integers, order: str, earliest: int) -> NDArray[np.datetime64]:
    year, month, day = numbers[list(_POSITIONS[order])]
    year_digits, _, day_digits = digits[list(_POSITIONS[order])]
    year = np.where(year_digits == 2, earliest + (year - earliest) % 100, year)
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    valid = np.isin(year_digits, (2, 4)) & np.isin(day_digits, (1, 2)) & (year > 0)
    valid &= (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return np.where(valid, days, np.datetime64("NaT", "D"))


class _Parts:
    """The pieces of each text, by their names in the pattern."""

    def __init__(self, matches: pa.StructArray) -> None:
        self._matches = matches

    def text(self, name: str) -> pa.Array:
        return pc.struct_field(self._matches, name).fill_null("")

    def equal(self, name: str, text: str) -> NDArray[np.bool_]:
        return pc.equal(self.text(name), text).to_numpy(zero_copy_only=False)

    def digits(self, name: str) -> Integers:
        text = self.text(name)
        return pc.if_else(pc.ascii_is_decimal(text), pc.binary_length(text), 0).to_numpy()

    def number(self, name: str) -> Integers:
        return _integers(self.text(name))

    def month_or_number(self, name: str) -> Integers:
        text, stems = self.text(name), pa.array(list(_STEMS))
        stem = pc.coalesce(
            *(pc.index_in(pc.utf8_slice_codeunits(text, 0, n), stems) for n in (3, 4))
        )
        month = pa.array(list(_STEMS.values())).take(stem)
        return self.number(name) + month.fill_null(0).to_numpy()

    def clock(self) -> NDArray[np.timedelta64]:
        """The time since midnight."""
        hour, minute, second = map(self.number, ("hour", "minute", "second"))
        valid = (hour < 24) & (minute < 60) & (second < 61)
        half = pc.if_else(self.equal("early", ""), self.text("late"), self.text("early"))
        hour = np.where(is_among(half, [""]), hour, hour % 12 + 12 * is_among(half, AFTERNOON))
        minutes = hour * 60 + minute
        part = _integers(pc.utf8_slice_codeunits(pc.utf8_rpad(self.text("part"), 6, "0"), 0, 6))
        clock = ((minutes * 60 + second) * 10**6 + part).astype("timedelta64[us]")
        return np.where(valid, clock, np.timedelta64("NaT", "us"))

    def zone(self) -> NDArray[np.timedelta64]:
        """How far the clock is ahead of UTC."""
        minutes = self.number("hours") * 60 + self.number("minutes")
        return np.where(self.equal("east", "-"), -minutes, minutes).astype("timedelta64[m]")


def _matching(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def _integers(texts: pa.Array) -> Integers:
    return pc.if_else(pc.ascii_is_decimal(texts), texts, "0").cast(pa.int64()).to_numpy()
