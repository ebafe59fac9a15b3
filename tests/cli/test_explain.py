import json
import sqlite3
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

import melonwood as mw


@pytest.fixture
def tree(run, credit):
    model = mw.DecisionTreeClassifier(ccp_alpha="cv", random_state=0).fit(*credit)
    mw.save(model, "tree.melon")
    return model


def test_text_rules_and_sql_are_the_librarys(run, tree):
    assert run("explain", "tree.melon").out == tree.to_text(node_numbers=True) + "\n"
    assert run("explain", "tree.melon", "--format", "rules").out == f"{tree.to_rules()}\n"
    assert run("explain", "tree.melon", "--format", "sql").out == tree.to_sql() + "\n"


def test_the_files_name_chooses_the_format(run, tree):
    assert run("explain", "tree.melon", "-o", "tree.svg").code == 0
    assert ElementTree.parse("tree.svg").getroot().tag.endswith("svg")


def test_rules_are_measured_on_a_file(run, tree, credit):
    result = run("explain", "tree.melon", "credit.csv", "--target", "status", "--json")
    rules = pd.DataFrame(json.loads(result.out)["rules"])
    assert rules["rows"].tolist() == rules["support"].tolist()
    assert rules["correct"].tolist() == pytest.approx(rules["confidence"].tolist())
    assert "Records" in run("explain", "tree.melon", "credit.csv").out


def test_the_working_at_a_node(run, tree):
    result = run("explain", "tree.melon", "credit.csv", "--target", "Status", "--node", 1, "--json")
    scores = pd.DataFrame(json.loads(result.out)["scores"])
    assert scores["chosen"].idxmax() == scores["decrease"].idxmax() == tree.nodes_.column[1]


@pytest.mark.parametrize("name", ["cart:ccp_alpha=0", "id3"])
def test_the_working_gives_a_cut_of_dates_as_a_date(run, name):
    days = pd.date_range("2026-01-01", periods=10, freq="2D").repeat(3)
    pd.DataFrame({"day": days, "late": days > "2026-01-10"}).to_csv("days.csv", index=False)
    run("fit", "days.csv", "--target", "late", "--model", name, "--keep", "day", "-o", "t.melon")
    shown = run("explain", "t.melon", "days.csv", "--target", "late", "--node", 0).out
    assert "2026-01-10" in shown
    assert "1,768" not in shown  # Its seconds since 1970


def test_the_working_of_a_resampled_tree_is_not_made_up_from_other_rows(run, credit):
    model = mw.Rebalanced(mw.DecisionTreeClassifier(max_depth=2), mw.RandomUnderSampler())
    mw.save(model.fit(*credit), "under.melon")
    result = run("explain", "under.melon", "credit.csv", "--target", "Status", "--node", 0)
    assert result.code == 2
    assert "were resampled" in result.err


@pytest.mark.parametrize("rebalanced", [False, True])
def test_a_wrapped_tree_is_exported_as_it_decides(run, credit, rebalanced):
    X, y = credit
    inner = mw.DecisionTreeClassifier(max_depth=4)
    inner = mw.Rebalanced(inner, mw.RandomUnderSampler(), random_state=0) if rebalanced else inner
    model = mw.CostSensitive(inner, mw.Costs(fn=5, fp=1, positive="bad")).fit(X, y)
    mw.save(model, "costs.melon")
    result, database = run("explain", "costs.melon", "--format", "sql"), sqlite3.connect(":memory:")
    X.to_sql("t", database)
    found = [label for (label,) in database.execute(f"SELECT {result.out} FROM t")]
    database.close()
    assert found == model.predict(X).tolist() != model.estimator_.predict(X).tolist()
    assert "least expected cost" in result.err
    assert "least expected cost" in run("explain", "costs.melon", "--format", "rules").out


def test_the_report_keeps_names_as_text(run, credit):
    X, y = credit
    model = mw.DecisionTreeClassifier(ccp_alpha="cv").fit(X.add_prefix("<b>&"), y)
    mw.save(model, "tree.melon")
    assert run("explain", "tree.melon", "--report", "tree.html").code == 0
    page = Path("tree.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;&amp;Records" in page
    assert "<b>&" not in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--node", "0"], "FILE and --target"),
        (["--target", "Status"], "no FILE"),
        (["credit.csv", "--target", "Home"], "none of the tree's classes"),
        (["-o", "tree.png"], "--format"),
        (["-o", "tree.melon", "--format", "sql"], "tree.melon"),
        (["--format", "sql", "--max-depth", "1"], "whole"),
        (["credit.csv", "--max-depth", "1"], "Leave out FILE"),
        (["--json", "--max-depth", "1"], "Leave out FILE"),
    ],
)
def test_wrong_requests_get_one_message(run, tree, arguments, message):
    result = run("explain", "tree.melon", *arguments)
    assert result.code == 2
    assert message in result.err
