import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from melonwood.data import by_columns
from melonwood.data import schema as schema_module
from melonwood.data.columns import Column
from melonwood.data.notation import Notation
from melonwood.data.schema import Schema

NAN = np.nan
DAY = 86_400
# Each column's cells, Arrow type, kind and encoding.
CASES = {
    "unsigned": ([2**64 - 1, 0, 1], pa.uint64(), "number", [2.0**64, 0, 1]),
    "float": ([0.1, None, np.inf], pa.float64(), "number", [0.1, NAN, np.inf]),
    "integer": ([1_700_000_001, None, -1], pa.int64(), "number", [1_700_000_001, NAN, -1]),
    "decimal": ([Decimal("1.25"), None, 2], pa.decimal128(5, 2), "number", [1.25, NAN, 2]),
    "duration": ([1500, None, -1000 * DAY], pa.duration("ms"), "number", [1.5, NAN, -DAY]),
    "boolean": ([True, None, False], pa.bool_(), "boolean", [1, NAN, 0]),
    "text": (["b", None, "a"], pa.string(), "category", [1, NAN, 0]),
    "category": (["a", None, "b"], pa.dictionary(pa.int32(), pa.string()), "category", [0, NAN, 1]),
    "day": (
        [dt.date(1970, 1, 2), None, dt.date(1969, 12, 31)],
        pa.date32(),
        "date",
        [DAY, NAN, -DAY],
    ),
    "time": ([1_500_000_000, None, -1000], pa.timestamp("ns"), "date", [1.5, NAN, -1 + 0.999999]),
    "zoned": ([1000, None, 0], pa.timestamp("ms", "Asia/Shanghai"), "date", [1, NAN, 0]),
    "nothing": ([None] * 3, pa.null(), "number", [NAN] * 3),
}
ARROW = pa.table({name: pa.array(cells * 10, kind) for name, (cells, kind, *_) in CASES.items()})
ENCODED = np.array([encoded * 10 for *_, encoded in CASES.values()]).T
FORMS = {
    "arrow": ARROW,
    "polars": pl.from_arrow(ARROW),
    "pandas": ARROW.to_pandas(),
    "nullable": ARROW.to_pandas().convert_dtypes(),
    "arrow dtypes": ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    "objects": ARROW.to_pandas().astype(object),
}


@pytest.mark.parametrize("learnt", FORMS)
def test_every_form_of_a_table_is_encoded_alike_whole_or_in_a_few_rows(learnt):
    schema = Schema.learn(FORMS[learnt])
    assert [column.kind for column in schema.columns] == [case[2] for case in CASES.values()]
    assert [column.missing for column in schema.columns] == ["none", *["some"] * 10, "all"]
    for table in FORMS.values():
        for rows in (slice(None), slice(3), slice(1, 2), slice(0)):
            assert_array_equal(schema.encode(table[rows]), ENCODED[rows])


def test_decoding_gives_cells_that_encode_the_same():
    for column, numbers in zip(Schema.learn(ARROW).columns, ENCODED[:3].T, strict=True):
        assert_array_equal([column.encode_cell(column.decode(n)) for n in numbers], numbers)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("rows", [1, 30])
def test_columns_are_matched_by_name(frame, rows):
    schema = Schema.learn(pd.DataFrame({"age": [1, 2], "home": ["own", "rent"]}))
    table = frame({"extra": [[1]] * rows, " HOME": [" Rent"] * rows, "age": [7] * rows})
    assert_array_equal(schema.encode(table), [[7, 1]] * rows)
    with pytest.raises(ValueError, match=r"no column 'home'\. Did you mean 'homes'"):
        schema.encode(frame({"age": [1] * rows, "homes": ["own"] * rows}))
    with pytest.raises(ValueError, match=r"'age' held numbers.*'old'"):
        schema.encode(frame({"age": ["old"] * rows, "home": ["own"] * rows}))


def test_categories():
    declared = pd.Categorical(["low", "high"], ["low", "mid", "high"])
    table = pd.DataFrame({"level": declared, "code": [10.0, 2.0], "case": ["ab", "AB"]})
    schema = Schema.learn(table, ["code"])
    assert [c.levels for c in schema.columns] == [("low", "mid", "high"), (2, 10), ("AB", "ab")]
    rows = [["mid", "10.0", "ab"], ["new", 3, "Ab"]]
    assert_array_equal(schema.encode(rows), [[1, 1, 1], [3, 2, 2]])


def test_a_column_that_was_empty_takes_anything():
    schema = Schema.learn(pd.DataFrame({"a": [NAN, NAN]}))
    assert np.isnan(schema.encode(pd.DataFrame({"a": ["text"]}))).all()


def test_integers_beyond_any_float_are_the_extremes():
    table = pd.DataFrame({"a": pd.Series([10**400, -(10**400), 10**30] * 10, dtype=object)})
    assert Schema.learn(table).encode(table)[:3, 0].tolist() == [np.inf, -np.inf, 1e30]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_are_neither_copied_nor_made_read_only(dtype):
    array = np.ones((20, 3), dtype)
    for table in (array, pd.DataFrame(array, copy=False)):
        matrix = Schema.learn(table).encode(table)
        assert np.shares_memory(matrix, array)
        assert (matrix.flags.writeable, array.flags.writeable) == (False, True)


@pytest.mark.parametrize(
    ("last", "dtype"),
    [(0.5, np.float32), (0.1, np.float64), (2**24 + 1, np.float64), (1e300, np.float64)],
)
def test_a_large_table_takes_float32_only_where_that_is_exact(last, dtype, monkeypatch):
    for module in schema_module, by_columns:
        monkeypatch.setattr(module, "FEW_CELLS", 10)
    table = pd.DataFrame({"a": range(20), "b": "x", "c": [NAN, 2] * 10, "d": last})
    matrix = Schema.learn(table).encode(table)
    assert matrix.dtype == dtype
    assert_array_equal(matrix, table.assign(b=0).to_numpy(float))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"a": [1, "x"]}), "mixes kinds"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "Two columns"),
        (pd.DataFrame({"a": [[1], [2]]}), "each cell"),
        (pl.LazyFrame({"a": [1]}), "lazy"),
        (np.ones(3), "Reshape"),
        (np.ones((0, 3)), "0 sample"),
    ],
)
def test_refusals(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Schema.learn(X)


@pytest.mark.parametrize(
    "build",
    [
        lambda: Column("a", "colour"),
        lambda: Column("a", "number", ("x",)),
        lambda: Column("a", "category", (1, "1")),
        lambda: Column("a", "category", (None,)),
        lambda: Schema((), named=True),
        lambda: Schema((Column("a", "number"),) * 2, named=True),
        lambda: Notation(decimal="x"),
    ],
)
def test_what_a_damaged_model_file_might_hold_is_refused(build):
    with pytest.raises(ValueError, match=r"cannot|needs|No file"):
        build()


@pytest.mark.parametrize("dtype", ["str", object, "string[python]", "string[pyarrow]"])
@pytest.mark.parametrize("levels", [1, 127, 128, 129, 40_000])
def test_learning_and_encoding_at_once(dtype, levels):
    numbers = np.random.default_rng(0).permutation(50_000) % (levels + 1) - 1
    texts = pd.Series([f"é{n:05}" if n >= 0 else None for n in numbers], dtype=dtype)
    pieces = pd.concat([texts[:100], texts[100:]])
    table = pd.DataFrame({"a": texts, "n": 0.1, "b": pieces})
    schema, matrix = Schema.learn_and_encode(table, n_jobs=2)
    codes = np.where(numbers < 0, np.nan, numbers)
    assert schema.columns[0].levels == tuple(f"é{n:05}" for n in range(levels))
    assert schema.columns[0].missing == "some"
    for found in (matrix, schema.encode(table)):
        np.testing.assert_array_equal(found, np.column_stack([codes, table["n"], codes]))


@pytest.mark.parametrize("repeats", [1, 20])
def test_a_missing_number_stays_missing_in_a_categorical(repeats):
    table = pd.DataFrame({"a": [7, None] * repeats, "b": [1, 2] * repeats})
    coded = table.assign(a=pd.Categorical([7, None] * repeats))
    assert_array_equal(Schema.learn(table).encode(coded), [[7, 1], [NAN, 2]] * repeats)


def test_what_a_database_driver_returns():
    keys = [uuid.UUID(int=2), None, uuid.UUID(int=1)]
    table = pd.DataFrame({"key": keys, "price": [Decimal("1.5"), 2.5, None]})
    schema, matrix = Schema.learn_and_encode(table)
    assert schema.columns[0].levels == (str(keys[2]), str(keys[0]))
    assert_array_equal(matrix, [[1, 1.5], [NAN, 2.5], [0, NAN]])
