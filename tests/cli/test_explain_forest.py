import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import melonwood as mw


@pytest.fixture
def fit(run):
    def fit(file="credit.csv", target="Status", *options, model="forest:n_estimators=20"):
        done = run("fit", file, "--target", target, "--model", model, *options, "-o", "m.melon")
        assert done.code == 0, done.err

    return fit


def explained(run, *args):
    done = run("explain", "m.melon", *args, "--json")
    assert done.code == 0, done.err
    return json.loads(done.out)


def test_without_a_file_the_stored_importances_are_shown(run, fit):
    fit()
    done, forest = run("explain", "m.melon", "--report", "m.html"), mw.load("m.melon")
    assert f"accuracy is {forest.oob_score_:.3f}" in done.out
    assert "With the training file" in done.err
    assert Path("m.html").read_text("utf-8").count("<svg") == 1
    shares = {row["column"]: row["importance"] for row in explained(run)["importance"]}
    assert [shares[name] for name in forest.feature_names_in_] == list(forest.feature_importances_)


def test_the_training_file_gives_everything_out_of_bag(run, fit):
    table = pd.read_csv("credit.csv")
    table.loc[:9, "Status"] = None
    table.assign(id=range(len(table))).to_csv("gaps.csv", index=False)
    fit("gaps.csv")
    result, forest = explained(run, "gaps.csv", "--report", "m.html"), mw.load("m.melon")
    expected = mw.importance(forest, table[10:], table["Status"][10:])
    assert result["rows"] == "out_of_bag"
    assert [row["importance"] for row in result["importance"]] == list(expected["importance"])
    assert result["oob_curve"][-1]["error"] == pytest.approx(1 - forest.oob_score_)
    assert list(result["partial_dependence"]) == list(expected.index[:6])
    worst = mw.suspect_labels(forest, table[10:], table["Status"][10:]).index[0]
    assert result["suspect_labels"][0]["row"] == worst + 11
    page = Path("m.html").read_text("utf-8")
    assert page.count("<svg") == 11  # With the two of contributions
    assert "Mean probability of bad" in page
    text = run("explain", "m.melon", "gaps.csv")
    assert "Took 'Status' for the target" in text.err
    assert "rise in Brier score on out-of-bag rows" in text.out


def test_other_files_are_never_called_out_of_bag(run, fit):
    table = pd.read_csv("credit.csv")
    table[:2000].to_csv("train.csv", index=False)
    table[2000:].to_csv("test.csv", index=False)
    table[2000:].drop(columns="Income").assign(id=range(2454)).to_csv("new.csv", index=False)
    fit("train.csv", "Income")
    held = explained(run, "test.csv")
    assert (held["rows"], held["oob_curve"]) == ("held_out", None)
    for file in "credit.csv", "new.csv":
        result = explained(run, file)
        assert (result["method"], result["suspect_labels"]) == ("gain", None)
        assert result["partial_dependence"]
    assert "Importance was not measured" in run("explain", "m.melon", "credit.csv").err
    assert "Found no target" in run("explain", "m.melon", "new.csv").err


def test_a_model_without_its_targets_name_asks_for_it(run, credit):
    mw.save(mw.BaggingClassifier(n_estimators=3).fit(credit[0], credit[1].to_numpy()), "m.melon")
    assert "Give --target" in run("explain", "m.melon", "credit.csv").err
    assert explained(run, "credit.csv", "--target", "Status")["rows"] == "out_of_bag"


def test_wrapped_forests(run, fit):
    fit("credit.csv", "Status", "--cost", "fn=5,fp=1", "--positive", "good")
    result = explained(run, "credit.csv")
    assert (result["measure"], result["positive"]) == ("rise in cost per row", "good")
    fit(model="under+forest:n_estimators=5")
    result = explained(run, "credit.csv")
    assert (result["method"], result["oob_score"], result["positive"]) == ("gain", None, "bad")
    assert run("similar", "m.melon", "credit.csv", "--row", 1).code == 0


def test_markup_in_names_stays_text(run, fit):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"<b>&$x$": random.choice(["<i>", "青绿"], 99), "色泽": random.random(99)})
    table["好瓜"] = np.where((table["色泽"] > 0.5) & (table["<b>&$x$"] == "<i>"), "<u>", "否")
    table.to_csv("melons.csv", index=False)
    fit("melons.csv", "好瓜")
    assert "色泽" in run("explain", "m.melon", "melons.csv", "--report", "m.html").out
    page = Path("m.html").read_text("utf-8")
    assert "&lt;b&gt;&amp;$x$" in page
    assert not any(tag in page for tag in ("<b>", "<i>", "<u>"))


def test_similar_counts_rows_from_one(run, fit):
    fit()
    table, forest = mw.read_table("credit.csv"), mw.load("m.melon")
    expected = mw.similar(forest, table, 0, k=3)
    found = json.loads(run("similar", "m.melon", "credit.csv", "--row", 1, "-k", 3, "--json").out)
    assert [pair["neighbour"] - 1 for pair in found] == list(expected["neighbour"])
    assert found[0]["cells"]["Amount"] == table["Amount"][expected["neighbour"][0]]
    lines = run("similar", "m.melon", "credit.csv", "--row", 1, "--show", "age").out.splitlines()
    assert lines[2].split() == ["row", "proximity", "Age"]
    assert lines[3].split() == ["1", "1.000", str(table["Age"][0])]
    assert lines[4].split()[0] == str(found[0]["neighbour"])


def test_refusals(run, fit):
    fit()
    for message, *args in [
        ("rows 1 to 4,454", "similar", "m.melon", "credit.csv", "--row", 0),
        ("for a single tree", "explain", "m.melon", "--format", "sql"),
        ("no class", "explain", "m.melon", "credit.csv", "--target", "Job"),
    ]:
        done = run(*args)
        assert (done.code, done.out) == (2, "")
        assert message in done.err
    fit(model="baseline")
    assert "needs a forest" in run("similar", "m.melon", "credit.csv", "--row", 1).err
