"""Time zones by names that a model file can hold: "Europe/Paris", "+02:00", or "" for UTC."""

import datetime
from collections.abc import Iterable
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa

from melonwood._errors import InputError


def zone_of(times: Iterable[Any]) -> str:
    """The zone of these times. Of several the furthest east, which keeps midnights in their day."""
    zoned = [time for time in times if getattr(time, "tzinfo", None)]
    if not zoned:
        return ""
    time = max(zoned, key=lambda time: time.utcoffset())
    try:
        name = pa.timestamp("s", time.tzinfo).tz
        zone_named(name)
    except (TypeError, ValueError):  # A zone without a name in the tz database
        name = pa.timestamp("s", datetime.timezone(time.utcoffset())).tz
    return "" if name in ("UTC", "+00:00") else name


@cache
def zone_named(name: str) -> datetime.tzinfo:
    try:
        if name[0] in "+-":
            return datetime.timezone(datetime.datetime.strptime(name, "%z").utcoffset())  # type: ignore[arg-type]
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(f"The time zone {name!r} is unknown here. Install tzdata.") from None
