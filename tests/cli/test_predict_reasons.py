import io
from pathlib import Path

import pandas as pd
import pytest

import melonwood as mw
from melonwood.insight.reasons import cell_text

SAVED = Path(__file__).parents[1] / "storage" / "saved"


def predict(run, model, table, *options):
    mw.save(model, "m.melon")
    table.to_csv("rows.csv", index=False)
    done = run("predict", "m.melon", "rows.csv", *options)
    assert done.code == 0, done.err
    return pd.read_csv(io.StringIO(done.out), keep_default_na=False) if done.out else None


def test_reasons_are_sentences_that_a_spreadsheet_will_not_run(run):
    X = pd.DataFrame({"=job": list("aabb"), "idle": 0, "age": [20, 60, 20, 60]})
    model = mw.DecisionTreeRegressor().fit(X, [0, 2, 10, 12])
    assert predict(run, model, X[1:2], "--reasons", 9).iloc[0].to_dict() == {
        "prediction": 2,
        "reason_1": "'=job = a lowers the prediction by 5.0",
        "reason_2": "age = 60 raises the prediction by 1.0",
        "reason_3": "",
    }


def test_many_classes_explain_the_predicted_one(run):
    X = pd.DataFrame({"size": [1, 2, 3, 4]})
    found = predict(run, mw.DecisionTreeClassifier().fit(X, list("aabc")), X, "--reasons", 1)
    assert found["reason_1"].tolist()[1:3] == [
        "size = 2 raises the probability of 'a' by 0.50",
        "size = 3 raises the probability of 'b' by 0.75",
    ]


def test_blocks_do_not_change_the_reasons(run, credit, monkeypatch):
    X, y = credit
    model = mw.RandomForestClassifier(5, random_state=0).fit(X, y)
    whole = predict(run, model, X[:90], "--reasons", 2)
    columns = mw.contributions(model, X[:90]).top(1)["column"]
    assert whole["reason_1"].str.split().str[0].tolist() == columns.tolist()
    assert whole["reason_2"].str.contains("the probability of 'bad' by 0.").all()
    monkeypatch.setattr("melonwood.workflows.prediction._RESULTS_IN_A_BLOCK", 1000)
    predict(run, model, X[:90], "--reasons", 2, "-o", "out.parquet")
    assert (pd.read_parquet("out.parquet").iloc[:, 3:] == whole.iloc[:, 3:]).all(axis=None)
    assert predict(run, model, X[:0], "--reasons", 2).columns.equals(whole.columns)


def test_a_forest_of_format_1_is_to_be_refitted(run):
    done = run("predict", SAVED / "format_1/forest.melon", SAVED / "table.csv", "--reasons", 1)
    assert (done.code, done.out) == (2, "")
    assert "Refit it" in done.err


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (80.0, "x = 80"),
        (0.1 + 0.2, "x = 0.3"),
        (123456789.0, "x = 123456789"),
        (None, "x (missing)"),
        (pd.NaT, "x (missing)"),
        (pd.Timestamp("2024-02-29"), "x = 2024-02-29"),
        (pd.Timestamp("2024-02-29 08:30"), "x = 2024-02-29 08:30:00"),
    ],
)
def test_a_cell_is_written_plainly(cell, text):
    assert cell_text("x", cell) == text


def test_a_percentage_stays_one_and_an_unseen_category_is_marked(run):
    X = mw.read_table(io.StringIO("job,rate\na,5%\na,9.5%\nb,5%\nb,9.5%\nb,9.5%\nb,5%\n"))
    model = mw.DecisionTreeRegressor().fit(X, [0, 2, 30, 32, 32, 30])
    later = pd.DataFrame({"job": ["c"], "rate": ["9.5%"]})
    assert predict(run, model, later, "--reasons", 2).iloc[0, 1:].tolist() == [
        "job = c (unseen) raises the prediction by 10",
        "rate = 9.5% raises the prediction by 1.0",
    ]
