"""Dates as people write them: 2026-04-03, 3/4/26 2:05 PM, 3 Apr 2026, 2026年4月3日."""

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
_PARTS = (
    rf"^(?:{WEEKDAY})?(?P<a>\d{{1,4}}|{_MONTH})(?:st|nd|rd|th|er)?(?P<mark>[-/. 年년]) ?(?:de )?"
    rf"(?P<b>\d\d?|{_MONTH})(?:st|nd|rd|th)?\.?[-/., 月월] ?(?:de )?(?P<c>\d{{1,4}})[日일.]?"
    rf"(?:(?:t|,? +)(?P<early>{_HALF})? ?(?P<hour>\d\d?)[:时時](?P<minute>\d\d)"
    r"(?:[:分](?P<second>\d\d)(?:[.,](?P<part>\d+))?)?[分秒]?"
    rf" ?(?P<late>{_HALF})? ?(?:z|utc|gmt)?"
    r"(?:(?P<east>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?$"
)
SERIAL = r"^\d{5}([.,]\d+)?$"
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "us")
_POSITIONS = {"dmy": (2, 1, 0), "mdy": (2, 0, 1), "ymd": (0, 1, 2)}
_TIME = np.dtype("datetime64[us]")

Integers = NDArray[np.int64]


def read_iso(cells: pa.Array) -> pa.Array | None:
    """The quick way, for a column of ISO 8601 dates; or else None. Zones become UTC."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            cells[:200].cast(kind)  # Arrow is slow to fail on a whole column.
            return cells.cast(kind).cast(pa.timestamp("us"))
    return None


def read_day_numbers(texts: pa.Array) -> NDArray[np.datetime64]:
    """Dates that only the user can tell from numbers: 20260403, or a spreadsheet's 46115."""
    serial = pc.if_else(pc.match_substring_regex(texts, SERIAL), texts, None)
    days = pc.replace_substring(serial, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
    times = _SPREADSHEET_EPOCH + np.round(days * 86_400).astype("timedelta64[s]")
    parted = pc.replace_substring_regex(texts, r"^(\d{4})(\d\d)(\d\d)$|.+", r"\1-\2-\3")
    return np.where(np.isnat(times), read_dates(parted, None)["dmy"], times)


def read_dates(texts: pa.Array, given: str | None) -> dict[str, NDArray[np.datetime64]]:
    """The time of each lower-case text (NaT if it has none), for each order that it may be in."""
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
    clock = np.where(possible, parts.clock(), np.timedelta64("NaT", "us"))
    days = {order: _days(numbers, digits, order) for order in _POSITIONS}
    settled = [evident == order for order in days]
    return {
        order: np.select(settled, list(days.values()), days[order]).astype(_TIME) + clock
        for order in dict.fromkeys(["dmy", "mdy", given or "dmy"])
    }


def has_short_years(dates: pa.Array) -> bool:
    """Whether the century of any of these dates has to be guessed."""
    return not pc.all(pc.match_substring_regex(dates, r"\d{4}"), min_count=0).as_py()


def _days(numbers: Integers, digits: Integers, order: str) -> NDArray[np.datetime64]:
    year, month, day = numbers[list(_POSITIONS[order])]
    year_digits, _, day_digits = digits[list(_POSITIONS[order])]
    year = np.where(year_digits == 2, 1969 + (year - 69) % 100, year)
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
        """The time since midnight in UTC."""
        hour, minute, second = map(self.number, ("hour", "minute", "second"))
        valid = (hour < 24) & (minute < 60) & (second < 61)
        half = pc.if_else(self.equal("early", ""), self.text("late"), self.text("early"))
        hour = np.where(is_among(half, [""]), hour, hour % 12 + 12 * is_among(half, AFTERNOON))
        zone = self.number("hours") * 60 + self.number("minutes")
        minutes = hour * 60 + minute - np.where(self.equal("east", "-"), -zone, zone)
        part = _integers(pc.utf8_slice_codeunits(pc.utf8_rpad(self.text("part"), 6, "0"), 0, 6))
        clock = ((minutes * 60 + second) * 10**6 + part).astype("timedelta64[us]")
        return np.where(valid, clock, np.timedelta64("NaT", "us"))


def _integers(texts: pa.Array) -> Integers:
    return pc.if_else(pc.ascii_is_decimal(texts), texts, "0").cast(pa.int64()).to_numpy()
