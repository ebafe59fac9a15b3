"""Each job gives from Python what it gives from the command."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli.conftest import run  # noqa: F401
from sklearn.linear_model import LinearRegression

import melonwood as mw

# ruff: noqa: F811

FOREST = "forest:n_estimators=20"


@pytest.fixture
def loans(run):
    pd.read_csv("credit.csv").head(300).to_csv("loans.csv", index=False)
    X = mw.read_table("loans.csv")
    return X, X.pop("Status")


def test_compare_takes_the_commands_names(run, loans):
    models = ["c45", f"under+{FOREST}"]
    options = ("--target", "Status", "--models", ",".join(models), "--cv", 2, "--json")
    expected = json.loads(run("compare", "loans.csv", *options).out)
    assert mw.compare(models, *loans, cv=2).to_dict()["summary"] == expected["summary"]


def test_a_name_takes_its_task_from_the_option_the_estimators_or_the_target():
    X, y = np.arange(60.0)[:, None] % 7, np.arange(60) % 3
    guessed = mw.evaluate("cart", X, y, cv=2)
    assert guessed.task == "classification"
    assert "3 different numbers" in guessed.notes[0]
    assert mw.evaluate("cart", X, y, cv=2, task="regression").task == "regression"
    assert mw.compare(["cart", LinearRegression()], X, y, cv=2).task == "regression"
    with pytest.raises(mw.InputError, match="estimators are for regression"):
        mw.evaluate(LinearRegression(), X, y, task="classification")
    with pytest.raises(mw.InputError, match="task must be"):
        mw.evaluate("cart", X, y, task="regress")


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (list("abcd"), "classification"),
        ([0.5, 1.5], "classification"),
        ([*range(10)] * 3, "classification"),
        ([*range(3)] * 9 + [3], "classification"),
        ([*range(69, 80)] * 9 + [89], "regression"),
        ([*range(21)] * 3, "regression"),
        ([0.5, 1.5, 2.5] * 9, "regression"),
    ],
)
def test_infer_task(y, task):
    assert mw.infer_task(y) == task


def test_train_and_predict_file(run, loans):
    options = ("--model", FOREST, "--cost", "fn=5", "--positive", "bad", "-o", "m", "--json")
    expected = json.loads(run("fit", "loans.csv", "--target", "Status", *options).out)
    model, result = mw.train(FOREST, *loans, costs=mw.Costs(5, 1, "bad"))
    assert result.to_dict()["summary"] == expected["summary"]
    assert model.target_name_ == mw.load("m").target_name_ == "Status"

    done = run("predict", "m", "loans.csv", "--keep", "Status", "-o", "a.csv")
    (doubt,) = mw.predict_file(model, "loans.csv", "b.csv", keep=["Status"])
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    assert "learnt in training" in doubt
    assert doubt in done.err

    loans[0].rename(columns={"Age": "years"}).to_csv("new.csv", index=False)
    mw.predict_file(model, "new.csv", "c.csv", rename={"Age": "years"})
    assert pd.read_csv("c.csv").equals(pd.read_csv("a.csv").drop(columns="Status"))
    with pytest.raises(mw.InputError, match="also an input"):
        mw.predict_file(model, "loans.csv", "loans.csv")


def test_train_takes_another_librarys_model_and_arrays():
    X = np.random.default_rng(0).normal(size=(40, 2))
    model, result = mw.train(LinearRegression(), X, X @ [2, 3] + np.sin(np.arange(40)) / 100)
    assert model.coef_ == pytest.approx([2, 3], abs=0.01)
    assert result.score < 0.001


def test_a_tables_own_index_changes_nothing(loans):
    X, y = loans
    labelled = X.set_axis([f"r{row % 7}" for row in X.index])
    assert (
        mw.inspect_table(labelled, y.tolist())
        .columns[:-1]
        .equals(mw.inspect_table(X, y).columns[:-1])
    )
    plain, found = (mw.find_outliers(table, n_estimators=20).top(3) for table in (X, labelled))
    assert found["row"].tolist() == plain["row"].tolist()
    assert found.index.tolist() == labelled.index[plain.index].tolist()
    with pytest.raises(mw.InputError, match="data row 2"):
        mw.score_predictions(pd.DataFrame({"s": [0.1, None, 0.7]}, list("abc")), [0, 1, 1])


def test_rank_models_reads_the_index_as_the_data_sets():
    scores = pd.DataFrame({"a": [1, 2, 3, 2], "b": [5, 6, 7, 6]}, ["x", "y", "z", "mean"])
    assert mw.rank_models(scores).scores.to_dict("list") == {"a": [1, 2, 3], "b": [5, 6, 7]}


def test_costs_name_the_class_that_scores_are_for():
    scores, y, costs = {"s": [0.1, 0.3, 0.3, 0.9]}, list("xxzz"), mw.Costs(5, 1, "z")
    result = mw.score_predictions(scores, y, costs=costs)
    assert (result.positive, result.score) == ("z", 0.25)
    with pytest.raises(mw.InputError, match="costs are for 'z'"):
        mw.score_predictions(scores, y, costs=costs, positive="x")
