"""A column at prediction means what it meant at the fit, in memory and in a file alike."""

import dataclasses
import datetime
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import melonwood as mw
from melonwood._errors import InputError
from melonwood.data.files.options import Options
from melonwood.data.files.table_file import open_table
from melonwood.data.schema import Schema

DAYS = list(pd.date_range("2024-01-01", "2024-12-01", freq="MS"))
ZONED = [day.tz_localize("Europe/Oslo") for day in DAYS]
HOURS = [pd.Timedelta(hours=1), pd.Timedelta(hours=2)]
HOMES = ["own", "rent", "other"]


def frame(cells):
    return pd.DataFrame({"x": cells})


def csv(cells):
    return io.StringIO(frame(cells).assign(n=1).to_csv(index=False))


def from_a_file(schema, cells):
    with open_table(csv(cells), Options(footer=0, units=0), schema) as file:
        return schema.encode(file.whole())


def ways(schema, cells):
    """Each way to encode the first cell, alone or among many."""
    for some in (cells[:1], cells * 20):
        yield lambda some=some: schema.encode(frame(some))
        yield lambda some=some: schema.encode(pl.from_pandas(frame(some)))
        yield lambda some=some: schema.encode(np.array(some, object)[:, None])
        yield lambda some=some: from_a_file(schema, some)


@pytest.mark.parametrize(
    ("learnt", "now"),
    [
        (HOMES, [0, 1, 2]),
        (HOMES, ["0", "1"]),
        (["yes", "no"], [True, False]),
        (["36 months", "60 months"], [0.0, 1.0]),
        (pd.Categorical(HOMES, ordered=True), [1, 2]),
        (pd.Categorical([0, 1, 2]), HOMES),
        ([0, 1, 2], HOMES),
        (DAYS, [1_700_000_000]),
        ([1.5, 2.5], DAYS),
        ([5.0, 25.0], [True, False]),
        (DAYS, ZONED),
        (ZONED, DAYS),
        (ZONED, ["2024-03-05 10:00"]),
        (DAYS, ["2024/03/05 10:00 +0100"]),
        (HOURS, [90]),
        ([60, 120], HOURS),
        (["14:05", "15:00"], [14]),
        ([13.5, 20.0], ["13.5%"]),
        (["13.5%", "20%"], ["13.5"]),
        (["13.5%", "20%"], [13.5]),
        (["$12", "$20"], ["€12"]),
        ([f"{n} kg" for n in range(20)], ["12 lb"]),
        (DAYS, ["24/03/25"]),
    ],
)
def test_another_meaning_is_refused(learnt, now):
    for encode in ways(Schema.learn(frame(learnt)), now):
        with pytest.raises(InputError, match="Column 'x'") as refusal:
            encode()
        assert "--kind" not in str(refusal.value)  # That would empty the column.


@pytest.mark.parametrize(
    ("learnt", "now", "number"),
    [
        (HOMES, ["boat"], 3),
        (["A320", "B737"], ["747"], 2),
        (pd.Categorical([10, 20]), [30], 2),
        (["001", "002"], ["A17"], 2),
        (["007", "010"], [10], 1),
        (["1", "2", "3A"], [2.0], 1),
        (["1.1", "2A"], ["1.10"], 2),
        (["7", "8A"], ["007"], 2),
        ([12.0, 20.0], ["$1,200.50"], 1200.5),
        (["$12", "$20"], [15], 15),
        (["13.5%", "20%"], ["15%"], 0.15),
        (HOURS, ["90 min"], 5400),
        (["14:05", "15:00"], [datetime.time(0, 1)], 60),
        (ZONED, ["1970-01-01T02:00+02:00"], 0),
        (DAYS, [20240305], pd.Timestamp("2024-03-05").timestamp()),
        (DAYS, ["24/03/05"], pd.Timestamp("2024-03-05").timestamp()),
        (DAYS, ["25/03/24 00:00", "13/03/24 00:00"], pd.Timestamp("2024-03-25").timestamp()),
        (["1940-01-01", "2000-01-01"], ["13/01/55"], pd.Timestamp("1955-01-13").timestamp()),
    ],
)
def test_a_plain_meaning_is_converted(learnt, now, number):
    calls = list(ways(Schema.learn(frame(learnt)), now))
    for encode in calls[4:] if now[1:] else calls:
        assert encode()[0, 0] == number


def test_codes_that_lost_their_zeros_and_fractions_for_percentages():
    assert Schema.learn(frame(["007", "010"])).encode(frame([10])) == 1
    assert Schema.learn(frame(["13.5%", "20%"])).encode(frame([0.15])) == 0.15


@pytest.mark.parametrize(
    ("one", "other"),
    [(["13.5", "20"], ["13.5%", "20%"]), (["2024-03-05 10:00"], ["2024-03-05 10:00+01:00"])],
)
def test_a_table_remembers_the_units_of_its_file(one, other):
    for learnt, now in ((one, other), (other, one)):
        table = mw.read_table(csv(learnt))[["x"]]
        schema, matrix = Schema.learn_and_encode(table)
        assert schema.encode(table).tolist() == matrix.tolist()
        assert from_a_file(schema, learnt).tolist() == matrix.tolist()
        with pytest.raises(InputError, match="Column 'x'"):
            schema.encode(mw.read_table(csv(now)))
        with pytest.raises(InputError, match="Column 'x'"):
            from_a_file(schema, now)


def test_many_rows_of_new_labels_are_pointed_out():
    with pytest.warns(UserWarning, match="'x'.*none of them"):
        Schema.learn(frame(["F", "M"])).encode(frame(["female", "male"] * 10))


@pytest.mark.parametrize(
    ("learnt", "now", "number"), [(HOMES, [0], 3), (HOURS, [90], 90), (ZONED, ["1970-01-01"], 0)]
)
def test_a_model_that_recorded_no_meaning_takes_what_it_took(learnt, now, number):
    (column,) = Schema.learn(frame(learnt)).columns
    old = dataclasses.replace(column, range=None, unit="", checked=False)
    for encode in ways(Schema((old,), named=True), now):
        assert encode()[0, 0] == number


def test_label_codes_are_refused_though_some_equal_a_label():
    schema = Schema.learn(frame(["1", "2", "3+"] * 10))
    with pytest.raises(InputError, match="codes 0 to 2"):
        schema.encode(frame([0, 1, 2] * 10))
    assert schema.encode(frame([1, 2] * 10))[:2, 0].tolist() == [0, 1]
