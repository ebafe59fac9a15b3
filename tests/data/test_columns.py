import datetime
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import melonwood as mw
from melonwood._errors import InputError
from melonwood.data.schema import Schema

GRADES = ["low", "mid", "high"]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"a": pd.Categorical(["high", "low"], GRADES, ordered=True)}),
        pl.DataFrame({"a": pl.Series(["high", "low"], dtype=pl.Enum(GRADES))}),
        pa.table({"a": pa.DictionaryArray.from_arrays([2, 0], GRADES, ordered=True)}),
    ],
)
def test_a_declared_order_is_cut_like_a_number(table):
    schema = Schema.learn(table)
    assert (schema.columns[0].levels, schema.level_counts[0]) == (tuple(GRADES), 0)
    assert_array_equal(schema.encode([["mid"], ["high"], ["new"]]), [[1], [2], [np.nan]])


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("rows", [5, 1000])
def test_the_range_is_that_of_the_finite_values(order, rows):
    X = np.random.default_rng(0).normal(size=(rows, 4)).copy(order)
    X[0, 0], X[1, 1], X[2, 1], X[:, 3] = 9, np.inf, np.nan, np.nan
    finite = [cells[np.isfinite(cells)] for cells in X.T[:3]]
    expected = [*((cells.min(), cells.max()) for cells in finite), None]
    assert [column.range for column in Schema.learn(X).columns] == expected


def frame(cells, **options):
    return pd.DataFrame({"x": pd.Series(cells, **options)})


def in_a_file(cells):
    return mw.read_table(io.StringIO(frame(cells).assign(n=1).to_csv(index=False)))[["x"]]


def seconds(text):
    return pd.Timestamp(text).timestamp()


@pytest.mark.parametrize(
    ("cells", "kind", "first"),
    [
        (["1.5", "2", "NA"], "number", 1.5),
        (["$1,200.50", "$3"], "number", 1200.5),
        (["1.234,5", "2,5"], "number", 1234.5),
        (["13.5%", "2%"], "number", 0.135),
        (["TRUE", "false"], "boolean", 1),
        (["2026-04-03T14:05:00", "2026-04-04"], "date", seconds("2026-04-03 14:05")),
        (["2026-04-03T02:00+02:00", "2026-04-04T00:00Z"], "date", seconds("2026-04-03")),
        (["03/04/2026", "31/01/2026"], "date", seconds("2026-04-03")),
        (["1964-01", "1964-12"], "date", seconds("1964-01-01")),
        (["1964 Feb", "1964 Dec"], "date", seconds("1964-02-01")),
        (["2020-W53", "2021 W01"], "date", seconds("2020-12-28")),
        (["2021-W53", "2022-W01"], "date", seconds("2022-01-02")),
        (["2019W01", "2019W02"], "date", seconds("2018-12-31")),
        (["1964M02", "1964M12"], "date", seconds("1964-02-01")),
        (["1964 Q4", "1965Q1", "1965-Q2"], "date", seconds("1964-10-01")),
        (["Feb 1964", "03/1964"], "date", seconds("1964-02-01")),
        (["14:05", "9:30:15", "24:00"], "time", 50_700),
        (["2:05 PM", "12:00 AM"], "time", 50_700),
        (["001", "1", "20"], "category", 0),
        (["0", "1", "2", "3+", "3+", "3+", "0"], "category", 0),
        (["2010-11", "2011-12", "2012-13"], "category", 0),
        (["2001-02", "2002-03", "2003-04"], "category", 0),
        ([*map(str, range(1, 23)), "X", "Y"] * 3, "category", 0),
        ([*map(str, range(401, 440)), "V45"] * 3, "category", 0),
        ([*map(str, range(1, 30)), "136A"] * 3, "category", 0),
        (["19:58", "21:10", "26:40"], "category", 0),
        (["1st", "2nd"], "category", 0),
    ],
)
def test_text_gets_one_kind_wherever_it_stands(cells, kind, first):
    tables = [frame(cells), pl.DataFrame({"x": cells}), np.array(cells, object)[:, None]]
    for table in [*tables, np.array(cells)[:, None], in_a_file(cells)]:
        schema, matrix = Schema.learn_and_encode(table)
        assert (schema.columns[0].kind, matrix[0, 0]) == (kind, first)
        assert np.isnan(matrix[:, 0]).tolist() == [cell == "NA" for cell in cells]
        assert_array_equal(schema.encode(table), matrix)
        assert_array_equal(schema.encode(frame(cells[:1])), matrix[:1])
        assert_array_equal(schema.encode(frame(cells * 10)), np.tile(matrix, (10, 1)))


def test_what_is_declared_stays_a_category():
    cells = ["10", "20", "10"]
    as_text = mw.read_table(io.StringIO("x\n10\n20\n10\n"), kinds={"x": "text"})
    for schema in (
        Schema.learn(frame(cells, dtype="category")),
        Schema.learn(frame(cells), ["x"]),
        Schema.learn(as_text[:2]),
    ):
        assert schema.columns[0].levels == ("10", "20")


def test_some_rows_of_a_file_keep_the_kind_that_all_had():
    assert Schema.learn(in_a_file(["1", "2", "001"])[:2]).columns[0].kind == "category"


def test_numbers_mixed_with_their_spellings_and_periods():
    assert_array_equal(Schema.learn_and_encode(frame([1, "2.5", "n/a"]))[1], [[1], [2.5], [np.nan]])
    months = frame(pd.period_range("1970-01", periods=2, freq="M"))
    assert_array_equal(Schema.learn_and_encode(months)[1], [[0], [31 * 86_400]])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (
            ["1", "2", "tbd", *map(str, range(3, 20))],
            "'x' holds numbers, but also 'tbd' in row 2.*categorical_features",
        ),
        (["03/04/2026", "05/06/2026"], "'x'.*order of day, month and year"),
        ([f"24/03/{day:02}" for day in range(1, 29)], "'x'.*order of day, month and year"),
    ],
)
def test_doubtful_text_is_refused_in_a_frame_as_in_a_file(cells, message):
    with pytest.raises(InputError, match=message):
        Schema.learn(frame(cells))
    with pytest.raises(InputError, match="'x'"):
        in_a_file(cells)


def test_another_column_settles_the_order_of_dates():
    schema, matrix = Schema.learn_and_encode(frame(["03/04/2026"]).assign(y="01/31/2026"))
    assert matrix[0, 0] == seconds("2026-03-04")
    assert schema.encode([["05/06/2026", None]])[0, 0] == seconds("2026-05-06")


def test_asking_for_dates_never_empties_a_column():
    def read(text):
        return mw.read_table(io.StringIO(text), kinds={"x": "date"})["x"].tolist()

    assert read("x\n14:05\n") == [datetime.time(14, 5)]
    assert read("x\n1964-01\n") == [pd.Timestamp("1964-01-01")]
    with pytest.raises(InputError, match="'x' holds no dates"):
        read("x\nQ1\nQ2\nQ3\nQ4\n")


def test_integer_labels_are_matched_as_labels():
    years = pd.DataFrame([[1, 2, 3]], columns=[2021, 2022, 2023])
    plain = pd.DataFrame([[1, 2, 3]])
    for table in (years, plain, plain[[2, 0, 1]]):
        assert_array_equal(Schema.learn(table).encode(table.iloc[:, ::-1]), table)
    assert_array_equal(Schema.learn(years).encode(plain), [[1, 2, 3]])
    assert_array_equal(Schema.learn(plain.to_numpy()).encode(plain[[2, 0, 1]]), [[3, 1, 2]])
    with pytest.raises(InputError, match="no column '2021'"):
        Schema.learn(years).encode(years.set_axis([2022, 2023, 2024], axis=1))


ADDRESSES = [f"{n * 7 % 180} {['Oak', 'Elm', 'Mill'][n % 3]} Road {n // 2}" for n in range(200)]


@pytest.mark.parametrize(
    ("table", "kind"),
    [
        (frame(ADDRESSES), "text"),
        (frame(ADDRESSES, dtype="category"), "text"),
        (frame(ADDRESSES + ["none"] * 200), "text"),
        (frame(ADDRESSES + ADDRESSES[:20]), "text"),
        (frame(ADDRESSES * 2), "category"),
        (frame(ADDRESSES[:17]), "category"),
    ],
)
def test_text_that_is_nearly_all_different_is_left_out(table, kind):
    table = table.assign(n=1)
    schema, matrix = Schema.learn_and_encode(table)
    assert schema.columns[0].kind == kind
    for found in (matrix, schema.encode(table), schema.encode(table[:1])):
        assert np.isnan(found[:, 0]).all() == (kind == "text")
    assert Schema.learn(table, ["x"]).columns[0].kind == "category"


def test_a_table_of_nothing_but_such_text_keeps_it():
    with pytest.warns(UserWarning, match=r"only text \('x'\).*vectorizer"):
        assert Schema.learn(frame(ADDRESSES)).columns[0].kind == "category"


@pytest.mark.parametrize("rows", [1, 20])
@pytest.mark.parametrize("learnt", [GRADES, [1.5, 2.5], ["2026-04-03"], [True, False]])
def test_lists_are_wrong_input(learnt, rows):
    cells = {"x": [[1, 2]] * rows}
    for table in (pd.DataFrame(cells), pl.DataFrame(cells), pa.table(cells)):
        with pytest.raises(InputError, match="'x' holds lists"):
            Schema.learn(frame(learnt)).encode(table)


@pytest.mark.parametrize("chosen", [[[1], 2], [[0, 1], [2]], [np.eye(2), np.ones((2, 3))], [0.5]])
def test_ragged_categorical_features_are_wrong_input(chosen):
    with pytest.raises(InputError, match="categorical_features must"):
        Schema.learn(np.eye(3), chosen)


def test_ragged_rows_are_wrong_input():
    with pytest.raises(InputError, match="differ in length"):
        Schema.learn(np.eye(2)).encode([[1, 2], [3]])
