"""The parts of a date: its hour, its weekday, and its place in the month and in the year."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood.data.columns import FEW, Column, Cycle
from melonwood.data.zones import zone_named

DAY = 86_400
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_ENDINGS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd"}
# Those of a leap year, so that a day has the same code in every year.
YEARDAYS = [datetime.date(2000, 1, 1) + datetime.timedelta(days) for days in range(366)]
_LEVELS: dict[Cycle, tuple[str, ...]] = {
    "hour": tuple(f"{hour:02}:00" for hour in range(24)),
    "weekday": _WEEKDAYS,
    # A month's last day has the last code, however long the month is.
    "day": (*(f"{day}{_ENDINGS.get(day, 'th')}" for day in range(1, 31)), "last day"),
    "month": _MONTHS,
    "yearday": tuple(f"{day.day} {_MONTHS[day.month - 1]}" for day in YEARDAYS),
}
# Within a shorter span a part would only be the running date under another name.
_LEAST_DAYS: dict[Cycle, int] = {"hour": 1, "weekday": 7, "day": 58, "month": 345, "yearday": 345}
_ERA = 146_097  # The days in 400 years, after which the calendar repeats
_ZONED_SECONDS = -(2**33), 2**33  # Any zone's offset can be looked up from 1698 to 2242.
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_ROWS_TO_JUDGE = 50_000


@dataclass(frozen=True)
class Part(Column):
    """One part of a date column, as a category that has the column's name, range and zone."""

    cycle: Cycle = "weekday"

    @classmethod
    def of(cls, date: Column, cycle: Cycle) -> "Part":
        return cls(
            date.name,
            "category",
            _LEVELS[cycle],
            date.missing,
            ordered=cycle != "weekday",
            range=date.range,
            zone=date.zone,
            cycle=cycle,
        )


def part_codes(seconds: NDArray[Any], zone: str, cycles: Sequence[Cycle]) -> NDArray[np.float32]:
    """Dates by cycles: the code of each part in the zone's local time; NaN for a missing date."""
    if len(seconds) == 1 and math.isfinite(moment := seconds.item()):
        return np.array([_parts_of_one(math.floor(moment), zone, cycles)], np.float32)
    missing = np.isnan(seconds)
    whole = np.floor(np.where(missing, 0, seconds)).astype(np.int64)
    days, clock = np.divmod(whole + _offsets(whole, zone) if zone else whole, DAY)
    days %= _ERA
    codes = np.empty((len(cycles), len(seconds)), np.float32)
    for row, cycle in enumerate(cycles):
        codes[row] = clock // 3600 if cycle == "hour" else codes_by_day()[cycle].take(days)
    codes[:, missing] = np.nan
    return codes.T


def _parts_of_one(second: int, zone: str, cycles: Sequence[Cycle]) -> list[int]:
    """Without NumPy, whose dozen calls would take longer than predicting the row."""
    days, clock = divmod(second + _offset(second, zone) if zone else second, DAY)
    codes = codes_by_day()
    return [clock // 3600 if c == "hour" else codes[c].item(days % _ERA) for c in cycles]


def cycles_shown(seconds: NDArray[Any], zone: str) -> tuple[Cycle, ...]:
    """The parts that vary among these dates, and that come round again within their span."""
    known = seconds[~np.isnan(seconds)]
    if not len(known):
        return ()
    if len(known) > _ROWS_TO_JUDGE:
        known = np.random.default_rng(0).choice(np.sort(known), _ROWS_TO_JUDGE)
    # A stray 1900-01-01 does not make a month of data span a year.
    first, last = np.quantile(known, [0.005, 0.995], method="nearest")
    codes = part_codes(known, zone, list(_LEVELS))
    varies = dict(zip(_LEVELS, np.ptp(codes, axis=0) > 0, strict=True))
    if not varies["day"]:  # Such dates stand for whole months.
        varies["weekday"] = varies["yearday"] = False
    return tuple(c for c in _LEVELS if varies[c] and last - first >= _LEAST_DAYS[c] * DAY)


def has_quiet_times(seconds: NDArray[Any], zone: str, cycle: Cycle) -> bool:
    """Whether some value of the part has next to none of its fair share of these dates."""
    codes = part_codes(seconds[~np.isnan(seconds)], zone, [cycle])[:, 0].astype(np.intp)
    counts = np.bincount(codes, minlength=len(_LEVELS[cycle]))
    return bool(10 * (counts.min() + 1) <= counts.mean())


@cache
def codes_by_day() -> dict[Cycle, NDArray[Any]]:
    """The codes of each day of the era that starts in 1970."""
    starts = np.arange(400 * 12 + 1).astype("datetime64[M]").astype("datetime64[D]").astype(int)
    lengths, days = np.diff(starts), np.arange(_ERA)
    month, day = (np.arange(400 * 12) % 12).repeat(lengths), days - starts[:-1].repeat(lengths)
    yearday = np.flatnonzero([date.day == 1 for date in YEARDAYS])[month] + day
    day[starts[1:] - 1] = 30
    return {
        "weekday": ((days + 3) % 7).astype(np.int8),
        "day": day.astype(np.int8),
        "month": month.astype(np.int8),
        "yearday": yearday.astype(np.int16),
    }


def offset_changes(part: Part) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """When the zone's clocks change, within ten years of the training dates, and their offsets.

    Both are in seconds. The first offset holds before the first change.
    """
    first, last = np.clip(part.range or (0, 0), *_ZONED_SECONDS).astype(np.int64) // DAY
    days = np.arange(first - 3653, last + 3653) * DAY
    offsets = _offsets(days, part.zone)
    changing = np.flatnonzero(np.diff(offsets))
    minutes = days[changing, None] + np.arange(0, DAY + 1, 60)
    before = _offsets(minutes.ravel(), part.zone).reshape(minutes.shape) == offsets[changing, None]
    return days[changing] + 60 * before.sum(axis=1), offsets[np.append(0, changing + 1)]


def _offset(second: int, zone: str) -> int:
    since = datetime.timedelta(0, min(max(second, _ZONED_SECONDS[0]), _ZONED_SECONDS[1]))
    offset = (_EPOCH + since).astimezone(zone_named(zone)).utcoffset()
    return int(offset.total_seconds()) if offset else 0


def _offsets(seconds: NDArray[np.int64], zone: str) -> NDArray[np.int64]:
    """How many seconds the zone's clocks were ahead of UTC at each moment."""
    if len(seconds) <= FEW:
        return np.array([_offset(second, zone) for second in seconds.tolist()], np.int64)
    seconds, tz = seconds.clip(*_ZONED_SECONDS), zone_named(zone)
    local = pd.DatetimeIndex(seconds.astype("datetime64[s]"), tz="UTC").tz_convert(tz)
    return local.tz_localize(None).to_numpy().astype(np.int64) - seconds
