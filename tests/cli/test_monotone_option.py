"""`--monotone`, and `monotone=` behind it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import melonwood as mw
from melonwood._errors import InputError


@pytest.fixture
def loans(run):
    table = mw.datasets.load_credit()[:500]
    table = table.assign(id=[f"L{number:04}" for number in range(len(table))])
    table.to_csv("loans.csv", index=False)
    return table


def steps(model, loans, column, label):
    """How the probability of `label` moves as the column rises, in each of some rows."""
    rows = loans.loc[loans.index[:15].repeat(30)].drop(columns=["Status", "id"])
    rows[column] = np.tile(np.linspace(loans[column].min(), loans[column].max(), 30), 15)
    found = model.predict_proba(rows)[:, model.classes_.tolist().index(label)]
    return np.diff(found.reshape(15, 30))


@pytest.mark.parametrize("model", ["forest:n_estimators=10", "bagging:n_estimators=3", "linear"])
def test_limits_are_on_the_positive_class(run, loans, model):
    options = "--target", "Status", "--model", model, "--cost", "fn=4", "-o", "m.melon"
    ran = run("fit", "loans.csv", *options, "--monotone", "Amount=+, income=-")
    assert ran.code == 0
    assert "'bad' never falls as 'Amount' rises, and never rises as 'Income' rises" in ran.err
    saved = mw.load("m.melon")
    assert steps(saved, loans, "Amount", "bad").min() >= -1e-12
    assert steps(saved, loans, "Amount", "bad").max() > 0
    assert steps(saved, loans, "Income", "bad").max() <= 1e-12


def test_another_positive_class_turns_the_limits_round(loans):
    X, y = loans.drop(columns="Status"), loans["Status"]
    model, _ = mw.train("linear", X, y, positive="good", monotone={"Amount": "-"})
    assert steps(model, loans, "Amount", "good").max() < 0


def test_compare_tries_and_saves_only_models_that_keep_the_limits(run, loans):
    options = "--target", "Status", "--cv", "10", "-o", "m.melon"
    ran = run("compare", "loans.csv", *options, "--monotone", "Age=+")
    assert ran.code == 0
    assert "cart" in ran.out
    assert "c45" not in ran.out
    assert steps(mw.load("m.melon"), loans, "Age", "bad").min() >= -1e-12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--monotone", "Age"], "as in --monotone rate=+,income=-"),
        (["--monotone", "Age=up,Debt=+"], "Age=up"),
        (["--monotone", "Age=+,Age=-"], "both directions"),
        (["--monotone", "Agee=+"], "Did you mean 'Age'"),
        (["--monotone", "Job=+"], "'Job' holds categories"),
        (
            ["--monotone", "Age=+", "--models", "c45,forest"],
            "c45 cannot keep monotonic constraints",
        ),
    ],
)
def test_limits_that_cannot_be_kept_are_refused(run, loans, options, message):
    ran = run("compare", "loans.csv", "--target", "Status", *options)
    assert ran.code == 2
    assert message in ran.err


def test_other_libraries_models_and_many_classes_are_refused():
    X = pd.DataFrame({"x": np.arange(30) % 7})
    with pytest.raises(InputError, match="RandomForestClassifier cannot keep"):
        mw.compare([RandomForestClassifier()], X, np.arange(30) % 2, monotone={"x": "+"})
    with pytest.raises(InputError, match="has 3 classes"):
        mw.compare(["forest"], X, ["a", "b", "c"] * 10, monotone={"x": "+"})
