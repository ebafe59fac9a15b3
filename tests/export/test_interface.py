"""What `to_sql`, `to_onnx` and the command accept, write and refuse."""

import contextlib
import datetime
import sqlite3

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import sqlglot
from sklearn.linear_model import LogisticRegression

import melonwood as mw
from melonwood._model.links import Link
from melonwood.cli import main

X = pd.DataFrame({"size": [1.0, 2, 3, 4] * 3, "kind": list("abba") * 3})
Y = ["no", "no", "it's", "it's"] * 3


@pytest.fixture(scope="module")
def tree():
    return mw.DecisionTreeClassifier().fit(X, Y)


def test_the_query_names_its_table_and_columns(tree):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        X.assign(prediction_id=range(12)).to_sql("my `loans", database)
        rows = database.execute(mw.to_sql(tree, "main.my `loans", keep=["prediction_id", "kind"]))
        names = [column[0] for column in rows.description]
        assert names == ["prediction_id", "kind", "prediction", "p_it's", "p_no"]
        assert rows.fetchall()[2] == (2, "b", "it's", 1, 0)


@pytest.mark.parametrize("dialect", ["mysql", "tsql"])
def test_other_dialects_parse(dialect):
    times = [datetime.time(hour) for hour in range(12)]
    rows = X.assign(day=pd.date_range("2026-01-01", periods=12), at=times)
    query = sqlglot.parse_one(mw.to_sql(mw.LinearClassifier().fit(rows, Y), "t", dialect), dialect)
    assert query.named_selects == ["prediction", "p_it's", "p_no"]


def test_onnx_has_an_input_for_each_column(tree, tmp_path):
    mw.to_onnx(tree, tmp_path / "tree.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "tree.onnx")
    inputs = {given.name: given.type for given in session.get_inputs()}
    assert inputs == {"size": "tensor(double)", "kind": "tensor(string)"}
    assert [output.name for output in session.get_outputs()] == ["prediction", "probabilities"]
    assert session.get_modelmeta().custom_metadata_map == {"classes": '["it\'s", "no"]'}


class Contrary(mw.DecisionTreeClassifier):
    def predict(self, X):
        return np.where(super().predict(X) == "no", "it's", "no")


class Unheard(mw.DecisionTreeClassifier):
    link = Link()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Contrary(), "differs from the model"),
        (Unheard(), "a step that no export knows"),
        (mw.IsolationForest(n_estimators=2), "IsolationForest cannot be exported"),
        (mw.CostSensitive(LogisticRegression(), mw.Costs(fn=1, fp=1)), "LogisticRegression cannot"),
        (mw.BaggingClassifier(LogisticRegression(), n_estimators=2), "not a sum of trees"),
    ],
)
def test_what_cannot_be_carried_is_refused(model, message, tmp_path):
    model.fit(X[["size"]], Y)
    with pytest.raises(mw.InputError, match=message):
        mw.to_sql(model)
    with pytest.raises(mw.InputError, match=message):
        mw.to_onnx(model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_model_too_large_is_refused_with_the_remedy(tree, monkeypatch, tmp_path):
    monkeypatch.setattr("melonwood.export.sql.MAX_SQL_SPLITS", 1)
    monkeypatch.setattr("melonwood.export.onnx_graph.MAX_ONNX_BYTES", 99)
    with pytest.raises(mw.InputError, match=r"2 splits in SQL .* export to ONNX"):
        mw.to_sql(tree)
    with pytest.raises(mw.InputError, match="fewer or smaller trees"):
        mw.to_onnx(tree, tmp_path / "tree.onnx")


def test_the_command(tree, tmp_path, monkeypatch, capsys):
    def status(*options):
        with pytest.raises(SystemExit) as ended:
            main(["export", "tree.melon", *options])
        return ended.value.code

    monkeypatch.chdir(tmp_path)
    mw.save(tree, "tree.melon")
    assert status() == 0
    assert capsys.readouterr().out == mw.to_sql(tree) + "\n"
    assert status("-o", "a.sql", "--dialect", "postgres", "--table", "loans", "--keep", "id") == 0
    assert (tmp_path / "a.sql").read_text() == mw.to_sql(
        tree, "loans", "postgres", keep="id"
    ) + "\n"
    assert status("-o", "a.onnx") == 0
    assert onnxruntime.InferenceSession("a.onnx").get_inputs()[0].name == "size"
    assert status("-o", "a.txt") == status("-o", "b.onnx", "--dialect", "sqlite") == 2


@pytest.mark.parametrize(
    "cells",
    [
        [f"{number / 7:.1f}%" for number in range(12)],
        pd.to_timedelta(np.arange(12) * 1.001, "s"),
        [datetime.time(hour, 5, 3, 250) for hour in range(12)],
        [f"2024-03-{day:02}T10:00+02:00" for day in range(1, 13)],
        ["001", "002", "010"] * 4,
        ["a", "A", "a ", "", "None", "nan"] * 2,
        pd.Categorical([True, False] * 6),
        [-np.inf, 0, np.inf, np.nan] * 3,
    ],
    ids=lambda cells: str(cells[1]),
)
def test_each_kind_of_column_passes_the_check(cells, tmp_path):
    rows = pd.DataFrame({"x": cells})
    model = mw.DecisionTreeRegressor(ccp_alpha=0).fit(rows, np.arange(12) ** 2)
    assert model.get_n_leaves() > 1
    mw.to_onnx(model, tmp_path / "tree.onnx")
    assert (tmp_path / "tree.onnx").exists()
    assert all('"x"' in mw.to_sql(model, "t", dialect) for dialect in ("duckdb", "postgres"))


@pytest.mark.parametrize("kind", [mw.DecisionTreeClassifier, mw.C45Classifier])
def test_sqlites_empty_text_is_a_missing_number(kind):
    model = kind().fit(pd.DataFrame({"x": [1, 2, 2, np.nan] * 4}), [0, 1, 1, 0] * 4)
    expected = model.predict_proba(pd.DataFrame({"x": [np.nan]}))[0, 1]
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t AS SELECT '' AS x")
        own = f"SELECT {model.to_sql(probability_of=1, dialect='sqlite')} FROM t"
        found = [database.execute(query).fetchone()[-1] for query in (own, mw.to_sql(model))]
    assert found == pytest.approx([expected] * 2)


def test_the_remedy_for_too_many_splits_works(monkeypatch):
    monkeypatch.setattr("melonwood.export.sql.MAX_SQL_SPLITS", 100)
    cells = np.random.default_rng(0).random((200, 2))
    forest = mw.RandomForestClassifier(4, random_state=0)
    with pytest.raises(mw.InputError, match="max_leaf_nodes=8,") as refusal:
        mw.to_sql(forest.fit(cells, np.arange(200) % 3))
    assert "ONNX" in str(refusal.value)
    assert mw.to_sql(forest.set_params(max_leaf_nodes=8).fit(cells, np.arange(200) % 3))


@pytest.mark.parametrize("keep", [["Prediction"], ["id", "id"]])
def test_a_kept_column_cannot_share_its_name(tree, keep):
    with pytest.raises(mw.InputError, match="Cannot keep"):
        mw.to_sql(tree, keep=keep)
