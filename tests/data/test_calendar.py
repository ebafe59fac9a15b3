"""The parts of dates, against pandas' own calendar."""

import io
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import melonwood as mw
from melonwood.data.calendar import Part, offset_changes, part_codes
from melonwood.data.columns import Column
from melonwood.data.schema import Schema

CYCLES = ("hour", "weekday", "day", "month", "yearday")


def with_calendar(dates):
    schema, matrix = Schema.learn_and_encode(pd.DataFrame({"when": dates}))
    return schema.with_calendar(matrix)


def pandas_codes(times):
    skipped_leap_day = ~times.is_leap_year & (times.month > 2)
    day = np.where(times.is_month_end, 31, times.day)
    yearday = times.day_of_year + skipped_leap_day
    return np.column_stack([times.hour, times.day_of_week, day - 1, times.month - 1, yearday - 1])


@pytest.mark.parametrize("zone", ["", "America/New_York", "Australia/Lord_Howe", "-03:30"])
@pytest.mark.parametrize("rows", [5, 5_000])
def test_parts_are_those_of_pandas(zone, rows):
    seconds = np.random.default_rng(0).integers(-4e9, 8e9, rows)
    times = pd.to_datetime(seconds, unit="s", utc=True).tz_convert(
        ZoneInfo(zone) if "/" in zone else zone or "UTC"  # pandas 2's own zones end in 2037.
    )
    assert (part_codes(seconds + 0.5, zone, CYCLES) == pandas_codes(times)).all()


@pytest.mark.parametrize(
    ("periods", "step", "parts"),
    [
        (20, "h", ()),
        (100, "h", ("hour",)),
        (30, "D", ("weekday",)),
        (300, "D", ("weekday", "day")),
        (365, "D", CYCLES[1:]),
        (2_000, "5h", CYCLES),
        (150, "W", CYCLES[2:]),
        (36, "MS", ("month",)),
        (36, "ME", ("month",)),
        (36, "YS", ()),
    ],
)
def test_only_parts_that_the_dates_can_show(periods, step, parts):
    assert (
        with_calendar(pd.date_range("2021", periods=periods, freq=step)).columns[0].parts == parts
    )


def test_a_stray_date_does_not_make_a_year():
    dates = pd.date_range("2021", periods=200).insert(0, pd.Timestamp("1900"))
    assert with_calendar(dates).columns[0].parts == ("weekday", "day")


def test_every_way_of_encoding_gives_the_local_parts():
    times = pd.date_range("2021", periods=2_000, freq="5h", tz="Asia/Tokyo")
    schema, table = with_calendar(times), pd.DataFrame({"when": times.tz_convert("Europe/Paris")})
    for rows in (table, table[:1], table.astype(str), table[:3].astype(str)):
        assert (schema.encode(rows)[:, 1:] == pandas_codes(times[: len(rows)])).all()
    assert np.isnan(schema.encode(pd.DataFrame({"when": [pd.NaT]}))).all()
    assert schema.encode(table[:0]).shape == (0, 6)


def test_midnights_written_with_offsets_keep_their_day():
    times = pd.date_range("2021", periods=400, tz="Europe/Paris")
    texts = pd.DataFrame({"when": times.astype(str)})
    for table in (texts, mw.read_table(io.StringIO(texts.to_csv(index=False)))):
        schema, matrix = Schema.learn_and_encode(table)
        assert (
            schema.with_calendar(matrix).encode(table)[:, -4:] == pandas_codes(times)[:, 1:]
        ).all()


def test_the_clocks_change_when_they_did():
    start = pd.Timestamp("2021").timestamp()
    date = Column("when", "date", range=(start, start), zone="Europe/Paris")
    changes, offsets = offset_changes(Part.of(date, "hour"))
    at = changes.tolist().index(pd.Timestamp("2021-03-28 01:00").timestamp())
    assert offsets[at : at + 2].tolist() == [3600, 7200]


def test_features_lead_back_to_their_columns():
    days = pd.date_range("2021", periods=30)
    schema, matrix = Schema.learn_and_encode(pd.DataFrame({"a": days, "x": 1.0, "b": days}))
    schema = schema.with_calendar(matrix)
    assert schema.sources.tolist() == [0, 1, 2, 0, 2]
    assert schema.features_of([1, 2]).tolist() == [1, 2, 4]
    assert schema.by_column(np.array([[1, 2, 4, 8, 16]])).tolist() == [[9, 2, 20]]
