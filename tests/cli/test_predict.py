import io
import json
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import melonwood as mw
from melonwood.data.files import delimited

# A forest that learns its rows by heart.
EXACT = {"n_estimators": 1, "bootstrap": False, "max_features": None, "min_samples_leaf": 1}
PREDICT = [sys.executable, "-m", "melonwood", "predict", "m.melon"]


@pytest.fixture
def model(run, credit):
    model = mw.RandomForestClassifier(10, random_state=0).fit(*credit)
    mw.save(model, "m.melon")
    return model


def learn(text, **options):
    """Save a model that has learnt the last column of this file."""
    table = mw.read_table(io.StringIO(text), **options)
    mw.save(
        mw.RandomForestClassifier(**EXACT).fit(table.iloc[:, :-1], table.iloc[:, -1]), "m.melon"
    )


def predictions(run, text, *options, encoding="utf-8"):
    Path("new.csv").write_bytes(text.encode(encoding))
    ended = run("predict", "m.melon", "new.csv", *options)
    assert ended.code == 0, ended.err
    return [line.split(",")[0] for line in ended.out.splitlines()[1:]]


@pytest.mark.parametrize("output", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet"])
def test_every_row_in_order_across_blocks(run, model, credit, output, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK", 30_000)
    assert run("predict", "m.melon", "credit.csv", "-o", output, "--keep", "age").code == 0
    found, X = mw.read_table(output, kinds={"Age": "number"}), credit[0]
    assert found.columns.tolist() == ["Age", "prediction", "p_bad", "p_good"]
    assert_array_equal(found["Age"], X["Age"])
    assert_array_equal(found["prediction"], model.predict(X))
    assert_allclose(found[["p_bad", "p_good"]], model.predict_proba(X), rtol=0)


def test_the_same_rows_in_any_form(run, model, credit):
    X, expected = credit[0], run("predict", "m.melon", "credit.csv").out
    loud = X.assign(Home=" " + X["Home"].str.upper()).rename(columns=str.upper).iloc[:, ::-1]
    loud.astype("string").to_parquet("a.parquet")
    loud.to_csv("a.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    loud.to_excel("a.xlsx", startrow=2)
    for name in ("a.parquet", "a.csv", "a.xlsx"):
        assert run("predict", "m.melon", name, "--strict").out == expected
    as_json = pd.DataFrame(json.loads(run("predict", "m.melon", "credit.csv", "--json").out))
    assert_frame_equal(as_json, pd.read_csv(io.StringIO(expected)))


def test_a_text_column_that_now_holds_only_digits_or_missing_values(run):
    learn("code,n,y\n001,0,a\n1,0,b\nx,0,c\n,0,d\n")
    assert predictions(run, "code,n\n001,0\n1,0\n") == ["a", "b"]
    assert predictions(run, "code,n\n,0\n") == ["d"]


def test_a_learnt_category_is_never_taken_for_a_row_of_totals(run):
    learn("quality,n,y\naverage,1,a\ngood,1,b\n")
    assert predictions(run, "quality,n\ngood,1\naverage,1\nTotal,2\n") == ["b", "a"]


def test_a_short_file_is_read_as_the_training_file_was(run):
    learn("x;y\n0,5;small\n2,5;small\n900,5;large\n")
    assert predictions(run, "x;id\n1,234;1\n") == ["small"]
    assert predictions(run, "x;id\n1.234;1\n") == ["large"]
    assert predictions(run, "x,id\n1.234,1\n") == ["small"]
    learn("day,y\n20/03/2026,early\n21/03/2026,late\n")
    assert predictions(run, "day\n03/04/2026\n") == ["late"]
    assert predictions(run, "day\n03/04/2026\n", "--dates", "mdy") == ["early"]
    learn("x,y\n1,low\n5,high\n-999,gap\n", gaps=["-999"])
    assert predictions(run, "x\n-999\n1\n") == ["gap", "low"]


def test_one_file_cannot_change_its_order_of_dates_between_blocks(run, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK", 400)
    learn("day,y\n20/03/2026,early\n21/03/2026,late\n")
    Path("new.csv").write_text("day\n" + "03/04/2026\n" * 200 + "03/25/2026\n")
    ended = run("predict", "m.melon", "new.csv", "-o", "out.csv")
    assert (ended.code, "--dates" in ended.err, Path("out.csv").exists()) == (2, True, False)


def test_what_is_new_is_counted_or_refused(run, model, credit):
    X = credit[0][:5].copy()
    X.loc[[1, 3], "Home"], X.loc[3, "Age"] = "boat", np.nan
    X.to_csv("new.csv", index=False)
    ended = run("predict", "m.melon", "new.csv")
    assert (ended.code, len(ended.out.splitlines())) == (0, 6)
    assert "'Home': 2 rows with an unseen category; first 'boat' in data row 2" in ended.err
    assert "'Age': 1 row with a missing value" in ended.err
    Path("out.csv").write_text("old")
    assert run("predict", "m.melon", "new.csv", "--strict", "-o", "out.csv").code == 2
    assert Path("out.csv").read_text() == "old"


@pytest.mark.parametrize(
    "output", ["credit.csv", "./credit.csv", "m.melon", "no/out.csv", "a.xlsx"]
)
def test_outputs_that_are_refused(run, model, output):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run("predict", "m.melon", "credit.csv", "-o", output).code == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_spreadsheet_opens_the_output_safely(run):
    learn("x,y\n1,是\n2,=否\n")
    Path("new.csv").write_text('x,id\n1,=1+1\n2,-5\n1,007\n1,"a,""b"""\n')
    run("predict", "m.melon", "new.csv", "--keep", "id", "-o", "out.csv")
    assert Path("out.csv").read_text("utf-8").splitlines() == [
        "\ufeffid,prediction,p_=否,p_是",
        "'=1+1,是,0,1",
        "-5,'=否,1,0",
        "007,是,0,1",
        '"a,""b""",是,0,1',
    ]


def test_a_regressor_without_names_and_a_file_without_rows(run):
    mw.save(mw.RandomForestRegressor(**EXACT).fit([[0, 0], [0, 1]], [1.5, 2.5]), "m.melon")
    assert predictions(run, "a,b\n0,1\n0,0\n") == ["2.5", "1.5"]
    assert predictions(run, "a,b\n") == []


def test_ctrl_c_ends_cleanly(run, model, monkeypatch):
    monkeypatch.setattr(
        "melonwood.workflows.prediction._results", lambda *_: signal.raise_signal(signal.SIGINT)
    )
    ended = run("predict", "m.melon", "credit.csv", "-o", "out.csv")
    assert (ended.code, ended.err, sorted(map(str, Path().iterdir()))) == (
        130,
        "",
        ["credit.csv", "m.melon"],
    )


def test_a_closed_pipe_ends_quietly(model):
    subprocess.run([*PREDICT, "credit.csv"], capture_output=True, check=True)  # May compile.
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*PREDICT, "-"], **pipes) as process:
        process.stdin.write(Path("credit.csv").read_bytes())
        process.stdin.close()
        assert process.stdout.readline() == b"prediction,p_bad,p_good\n"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_coded_categories_are_read_as_the_numbers_that_they_were(run):
    Path("new.csv").write_text("zone;y\n1,5;a\nNA;b\n2;c\n")
    table = mw.read_table("new.csv")
    model = mw.DecisionTreeClassifier(categorical_features=["zone"])
    mw.save(model.fit(table[["zone"]], table["y"]), "m.melon")
    done = run("predict", "m.melon", "new.csv", "--strict", "--json")
    assert [row["prediction"] for row in json.loads(done.out)] == ["a", "b", "c"]


def test_kept_columns_are_written_as_values_not_as_they_are_stored(run, model, credit):
    kept = {"id": uuid.UUID(int=255), "wait": pd.Timedelta(days=2), "month": pd.Period("2026-04")}
    table = pa.table(credit[0][:1].assign(**kept).drop(columns="id"))
    ids = pa.ExtensionArray.from_storage(pa.uuid(), pa.array([kept["id"].bytes], pa.binary(16)))
    pq.write_table(table.append_column("id", ids), "new.parquet")
    done = run("predict", "m.melon", "new.parquet", "--keep", "id,wait,month")
    assert done.out.splitlines()[1].split(",")[:3] == list(map(str, kept.values()))
