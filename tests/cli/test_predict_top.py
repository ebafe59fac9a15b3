"""`predict --top` and `predict --interval`."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import melonwood as mw
from melonwood.metrics.budget import Budget
from melonwood.workflows.flagging import Flagging


def predicted(run, *options):
    ran = run("predict", "m.melon", "credit.csv", *options)
    assert ran.code == 0, ran.err
    return pd.read_csv(io.StringIO(ran.out)), ran.err


@pytest.mark.parametrize("k", [1, 7, 40, 99, 100, 500, 0.29, 0.001])
def test_exactly_the_highest_rows_of_all_blocks_are_flagged(k):
    rng = np.random.default_rng(0)
    scores = rng.choice([-np.inf, -2.5, -0.0, 0.0, 1e-300, 1, np.nextafter(1, 2), 7], 100)
    blocks = [pa.table({"prediction": part}) for part in np.split(scores, [10, 10, 64])]
    flagged = pa.concat_tables(Flagging(Budget.read(k), "prediction", None).apply(blocks))
    count = {0.29: 29, 0.001: 0}.get(k, k)
    expected = np.sort(np.argsort(-scores, kind="stable")[:count])
    assert np.flatnonzero(flagged["flagged"]).tolist() == expected.tolist()
    assert flagged["prediction"].to_pylist() == scores.tolist()


def test_from_the_verdict_to_the_list_and_its_score(run):
    options = ["--target", "Status", "--models", "linear", "--cv", "3", "--positive", "good"]
    assert (
        "Precision at 500"
        in run("compare", "credit.csv", *options, "--top", 500, "-o", "m.melon").out
    )
    table, notes = predicted(run, "--top", 200, "--reasons", 1, "--keep", "Status")
    assert table.columns[:4].tolist() == ["Status", "prediction", "flagged", "p_bad"]
    assert set(table.index[table["flagged"]]) == set(table["p_good"].nlargest(200).index)
    assert table["prediction"].equals(predicted(run)[0]["prediction"])
    assert table["reason_1"].str.contains("good").all()
    assert "Flagged 200 of 4,454 rows: p_good is at least" in notes

    table, _ = predicted(
        run, "--top", "5%", "--positive", "bad", "--reasons", 1, "--keep", "Status"
    )
    assert set(table.index[table["flagged"]]) == set(table["p_bad"].nlargest(222).index)
    assert table["reason_1"].str.contains("bad").all()
    table.to_csv("scored.csv", index=False)
    precision = (table["Status"][table["flagged"]] == "bad").mean()
    assert f"{precision:.3f}" in run("score", "scored.csv", "--truth", "Status", "--top", 222).out


@pytest.mark.parametrize("name", ["linear", "under+linear", "bagging:n_estimators=4", "c45"])
@pytest.mark.parametrize("costs", [None, mw.Costs(fn=5, fp=1)])
def test_the_prediction_is_the_model_s_own(run, name, costs):
    X, y = mw.datasets.load_credit(return_X_y=True)
    model = mw.CostSensitive(mw.make_model(name), costs) if costs else mw.make_model(name)
    mw.save(model.fit(X[:300], y[:300]), "m.melon")
    assert predicted(run, "--top", 5)[0]["prediction"].tolist() == model.predict(X).tolist()


def test_a_tie_at_the_cut_is_named(run):
    mw.save(
        mw.DecisionTreeClassifier(max_depth=1).fit(*mw.datasets.load_credit(return_X_y=True)),
        "m.melon",
    )
    table, notes = predicted(run, "--top", 10)
    assert table["p_bad"][table["flagged"]].tolist() == [table["p_bad"].max()] * 10
    assert "only the first 10 of them" in notes


def test_intervals_and_the_top_of_a_quantity(run):
    assert (
        run("fit", "credit.csv", "--target", "Price", "--model", "linear", "-o", "m.melon").code
        == 0
    )
    table, _ = predicted(run, "--interval", 0.8, "--top", 3)
    bounds = mw.load("m.melon").predict_interval(mw.read_table("credit.csv"), 0.8)
    np.testing.assert_allclose(table[["lower", "upper"]], bounds)
    assert set(table.index[table["flagged"]]) == set(table["prediction"].nlargest(3).index)
    assert predicted(run, "--interval", "80%", "--top", 3)[0].equals(table)
    for wrong in "80", "most":
        ran = run("predict", "m.melon", "credit.csv", "--interval", wrong)
        assert (ran.code, "between 0% and 100%" in ran.err) == (2, True)


def test_a_file_without_rows_gets_the_names(run, tmp_path):
    X, y = mw.datasets.load_credit(return_X_y=True)
    mw.save(mw.DecisionTreeClassifier(max_depth=1).fit(X, y), "m.melon")
    X[:0].to_csv("credit.csv", index=False)
    assert predicted(run, "--top", 3)[0].columns[:2].tolist() == ["prediction", "flagged"]


@pytest.mark.parametrize(
    ("model", "target", "options", "message"),
    [
        (
            mw.DecisionTreeClassifier(max_depth=1),
            "Status",
            ["--interval", 0.9],
            "predicts a number",
        ),
        (mw.DecisionTreeClassifier(max_depth=1), "Status", ["--positive", "bad"], "needs --top"),
        (mw.DecisionTreeClassifier(max_depth=1), "Status", ["--top", "0"], "a number of rows"),
        (mw.DecisionTreeClassifier(max_depth=1), "Job", ["--top", 5], "with --positive"),
        (mw.IsolationForest(n_estimators=3), "Status", ["--top", 5], "melonwood outliers"),
        (mw.LinearRegressor(), "Price", ["--interval", 0.9], "melonwood fit"),
        (mw.RandomForestRegressor(5), "Price", ["--interval", 90], "between 0 and 1"),
    ],
)
def test_refusals_come_before_any_row(run, model, target, options, message):
    table = mw.datasets.load_credit().dropna()[:200]
    mw.save(model.fit(table[["Age", "Amount"]], table[target]), "m.melon")
    ran = run("predict", "m.melon", "credit.csv", *options)
    assert (ran.code, ran.out) == (2, "")
    assert message in " ".join(ran.err.split())
