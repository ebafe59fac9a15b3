"""One row, in any of its forms, is encoded as it is in a batch."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import melonwood as mw
from melonwood.data.columns import FEW
from melonwood.data.schema import Schema

ROWS = 40


def table():
    random = np.random.default_rng(0)
    times = pd.Series(pd.to_datetime(random.integers(-(10**15), 2 * 10**15, ROWS), unit="us"))
    frame = pd.DataFrame(
        {
            "float": random.normal(size=ROWS),
            "single": random.normal(size=ROWS).astype(np.float32),
            "whole": random.integers(2**62, size=ROWS),
            "flag": random.random(ROWS) < 0.5,
            "nullable": pd.array(random.integers(9, size=ROWS), "Int64"),
            "text": random.choice(["rent", "own", "001"], ROWS),
            "objects": pd.Series(random.choice(["a", "b"], ROWS), dtype=object),
            "arrow": pd.array(random.choice(["a", "b"], ROWS), "string[pyarrow]"),
            "category": pd.Categorical(random.choice(["x", "y"], ROWS)),
            "grade": pd.Categorical(random.choice([3, 1, 2], ROWS), [3, 1, 2], ordered=True),
            "micro": times.dt.as_unit("us"),
            "nano": times.dt.as_unit("ns"),
            "zoned": times.dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
            "day": times.dt.date,
            "iso": times.dt.strftime("%Y-%m-%d"),
            "wait": (times - times[0]).dt.as_unit("us"),
        }
    )
    for row, name in enumerate(frame.columns.drop(["whole", "flag"])):
        frame.loc[row, name] = None
    return frame


def schema_of(frame):
    schema, matrix = Schema.learn_and_encode(frame)
    return schema.with_calendar(matrix)


FORMS = {
    "pandas": lambda row: row,
    "reversed, with a spare column": lambda row: row.assign(spare=1).iloc[:, ::-1],
    "polars": pl.from_pandas,
    "dict": lambda row: row.to_dict("records")[0],
    "list of dicts": lambda row: row.to_dict("records"),
    "dict of columns": lambda row: row.to_dict("list"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_row_is_encoded_as_in_a_batch(form):
    frame = table().drop(columns=["grade"] if form == "polars" else [])
    schema = schema_of(frame)
    assert len(schema.features) > len(schema.columns)
    frame.loc[14:15, "text"] = [" RENT", "unseen"]
    rows = [schema.encode(FORMS[form](frame[at : at + 1]))[0] for at in range(17)]
    assert_array_equal(rows, schema.encode(frame)[:17])


@pytest.mark.parametrize("form", ["pandas", "polars", "dict"])
@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("float", "many"),
        ("float", True),
        ("float", pd.Timestamp("2020-01-02").as_unit("us")),
        ("float", datetime.timedelta(days=1)),
        ("flag", 2),
        ("category", 1),
        ("micro", 5),
        ("micro", pd.Timestamp("2020-01-02 03:00", tz="UTC")),
        ("zoned", pd.Timestamp("2020-01-02 03:00").as_unit("us")),
    ],
)
def test_a_row_is_refused_as_a_batch_is(name, cell, form):
    frame = table()[[name, "text"]]
    schema, wrong = schema_of(frame), frame.assign(**{name: cell})
    with pytest.raises(ValueError, match=name) as batch:
        schema.encode(wrong)
    with pytest.raises(ValueError, match=name) as row:
        schema.encode(FORMS[form](wrong[-1:]))
    assert len(wrong) > FEW
    assert str(row.value) == str(batch.value)


def test_a_dict_needs_every_column_and_takes_any_whole_number():
    schema = schema_of(table()[["float", "text"]])
    assert schema.encode({"Text": "own", "float": 10**400}).tolist() == [[np.inf, 1]]
    with pytest.raises(ValueError, match="no column 'text'"):
        schema.encode({"float": 1.5})
    with pytest.raises(TypeError, match="'text' holds lists"):
        schema.encode({"float": 1.5, "text": ["own"]})
    with pytest.raises(ValueError, match="make no table"):
        schema.encode({"float": [1, 2], "text": ["own"]})


def test_a_model_predicts_and_explains_a_dict():
    X = table()[["float", "text"]]
    model = mw.RandomForestClassifier(5, random_state=0).fit(X, X["text"] == "own")
    row = X.iloc[20].to_dict()
    expected = model.predict_proba(X)[20:21]
    assert_array_equal(model.predict_proba(row), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(row), expected)
    assert_array_equal(
        mw.contributions(model, row).values, mw.contributions(model, X[20:21]).values
    )


@pytest.mark.parametrize("form", ["pandas", "polars", "dict"])
@pytest.mark.parametrize("name", ["whole", "text"])
@pytest.mark.parametrize("cell", [3, 0.5, True, "001", "own", "OWN", "new", 1, np.nan, None])
def test_a_row_of_numbers_and_labels_fares_as_a_batch_does(cell, name, form):
    frame = table()[["whole", "text", "float"]]
    schema, rows = schema_of(frame), frame[20:].assign(**{name: cell})

    def outcome(X):
        try:
            return str(schema.encode(X)[-1].tolist())
        except ValueError as error:
            return str(error)

    assert outcome(FORMS[form](rows[-1:])) == outcome(rows)


@pytest.mark.parametrize("width", [3, 40])
@pytest.mark.parametrize("odd", [np.int64, np.float32, "Int64", "category", str])
def test_a_row_of_numbers_is_read_from_any_blocks(odd, width):
    cells = np.arange(2.0 * width).reshape(2, width)
    frame = pd.DataFrame(cells).add_prefix("x")
    mixed = frame.assign(x1=frame["x1"].astype(odd)).copy()
    assert_array_equal(Schema.learn(frame).encode(mixed[1:]), cells[1:])
