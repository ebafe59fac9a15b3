import json

import numpy as np
import pandas as pd
import pytest

import melonwood as mw


@pytest.fixture
def orders(run):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(50, 5, (400, 2)).round(1), columns=["重量", "price"])
    table.insert(0, "order_id", np.arange(400) + 7001)
    table["score"] = random.choice(["low", "high"], 400)
    table.loc[41, "重量"] = 5000
    table.to_csv("orders.csv", index=False)


@pytest.mark.usefixtures("orders")
def test_the_oddest_row_comes_first_with_its_identifier_and_reason(run):
    result = run("outliers", "orders.csv", "--top", 3)
    header, first, *rest = result.out.splitlines()
    assert header.split() == ["row", "order_id", "score", "why"]
    assert first.split()[:2] == ["42", "7042"]
    assert first.endswith("  重量 = 5000")
    assert len(rest) == 2
    assert "'order_id' is left out" in result.err
    assert run("outliers", "orders.csv", "--top", 3, "--jobs", 1).out == result.out


@pytest.mark.usefixtures("orders")
def test_json_and_a_file_of_every_row_agree(run):
    first = json.loads(
        run("outliers", "orders.csv", "--json", "--keep", "score", "-o", "o.csv").out
    )[0]
    written = pd.read_csv("o.csv")
    assert list(written) == ["row", "score (input)", "score", "reason_1", "reason_2", "reason_3"]
    assert written["row"].tolist() == list(range(1, 401))
    assert (first["row"], first["reasons"]) == (42, {"重量": 5000})
    assert first["score"] == pytest.approx(written["score"].max())
    assert written.loc[41, "reason_1"] == "重量"


@pytest.mark.usefixtures("orders")
def test_an_ignored_column_is_no_reason(run):
    result = run("outliers", "orders.csv", "--ignore", "重量")
    assert result.code == 0
    assert "重量" not in result.out


@pytest.mark.usefixtures("orders")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "orders.csv"], "also an input"),
        (["--ignore", "order_id,重量,price,score"], "one column"),
        (["--keep", "prise"], "Did you mean 'price'"),
    ],
)
def test_wrong_options_get_one_message(run, options, message):
    result = run("outliers", "orders.csv", *options)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


@pytest.mark.usefixtures("orders")
def test_the_count_of_outliers_is_the_library_s(run):
    X = mw.read_table("orders.csv").drop(columns="order_id")
    found = mw.IsolationForest(n_estimators=300, random_state=0).fit_predict(X) == -1
    assert found[41]
    assert f"is an outlier: {found.sum()} row" in run("outliers", "orders.csv").err
