"""What `predict` says about a file as a whole, and `--rename`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import melonwood as mw
from melonwood.data.files import delimited

LEARNT = "These rows were learnt"


def loans(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"rate": random.uniform(5, 25, 200).round(3)})
    table["debt"] = np.where(np.arange(200) % 10, random.uniform(1, 2, 200).round(3), np.nan)
    table["home"] = np.where(np.arange(200) % 9, random.choice(["own", "rent"], 200), None)
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(200) * 7 % 10, "D")
    return table.assign(bad=np.where(table["rate"] > 18, "yes", "no"))


@pytest.fixture
def fit(run):
    def fit(model="cart", *options, table=None):
        (loans(0) if table is None else table).to_csv("train.csv", index=False)
        done = run("fit", "train.csv", "--target", "bad", "--model", model, *options, "-o", "m")
        assert done.code == 0, done.err

    return fit


@pytest.fixture
def predict(run):
    def predict(table, *options):
        table.to_csv("new.csv", index=False)
        return run("predict", "m", "new.csv", *options)

    return predict


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"debt": np.nan}, "'debt' is empty in every row"),
        ({"home": None}, "'home' is empty in every row"),
        ({"rate": 0.135}, "'rate' is outside its training range in every row: 0.135 now, and 5."),
        ({"day": "1970-01-02"}, "1970-01-02 now, and 2024-01-01 to 2024-01-10 in training"),
    ],
)
def test_a_column_unlike_training_is_named_and_strictly_refused(fit, predict, change, said):
    fit()
    new = loans(1).assign(**change)
    done = predict(new)
    assert (done.code, len(done.out.splitlines())) == (0, 201)
    assert said in done.err
    for options in [], ["-o", "out.csv"]:
        refused = predict(new, "--strict", *options)
        assert (refused.code, refused.out) == (2, "")
        assert said in refused.err
    assert not list(Path().glob("*out.csv*"))


def test_a_column_is_judged_over_all_blocks(fit, predict, monkeypatch):
    fit()
    monkeypatch.setattr(delimited, "_CHUNK", 1000)
    new = loans(1)
    new.loc[:180, ["debt", "rate"]] = np.nan, 99
    done = predict(new, "--strict")
    assert (done.code, len(done.out.splitlines())) == (0, 201)
    assert "Check these columns" not in done.err


def test_a_number_far_outside_training_is_named(fit, predict):
    fit("linear")
    new = loans(1)
    new.loc[2:4, "rate"] = 40, -999, 250  # Training had 5 to 25.
    done = predict(new, "--strict")
    assert done.code == 0
    assert "'rate': 2 rows with a number far outside its training range; first '-999.0'" in done.err
    assert "far outside" not in predict(loans(1)).err + predict(new.assign(rate=99)).err


def test_dates_of_eight_digits_need_their_kind_only_once(run, fit, predict):
    training, new = (t.assign(day=t["day"].dt.strftime("%Y%m%d")) for t in (loans(0), loans(1)))
    fit("linear", "--kind", "day=date", table=training)
    assert "'day': read as numbers. If they are dates" in run("inspect", "train.csv").err
    assert predict(new).out == predict(loans(1)).out != ""


def test_every_missing_column_is_named(fit, predict):
    fit()
    assert "no column 'rate', nor 'debt' or 'day'." in predict(loans(1)[["home", "bad"]]).err


def test_one_row_may_lack_what_some_training_rows_lacked(fit, predict):
    fit()
    assert predict(loans(1)[:1], "--strict").code == 0


def test_an_unseen_grade_is_not_called_missing(run, predict):
    X = pd.DataFrame({"grade": pd.Categorical(list("ab") * 10, ordered=True)})
    mw.save(mw.DecisionTreeClassifier().fit(X, [0, 1] * 10), "m")
    said = predict(pd.DataFrame({"grade": ["a", "z"], "n": [1, 2]})).err
    assert "1 row with an unseen category; first 'z'" in said
    assert "training had none" not in said


@pytest.mark.parametrize(
    "model",
    [
        ["cart"],
        ["c45", "--cost", "fn=5,fp=1", "--positive", "yes"],
        ["forest:n_estimators=10"],
        ["bagging:n_estimators=3"],
        ["under+cart"],
    ],
    ids=lambda model: model[0],
)
def test_learnt_rows_are_named_as_such(fit, predict, model):
    fit(*model)
    training = loans(0)
    assert LEARNT in predict(training).err
    assert LEARNT in predict(training.sample(20, random_state=0).iloc[:, ::-1]).err
    assert "About 50% of these rows were learnt" in predict(pd.concat([training, loans(1)])).err
    assert "learnt" not in predict(loans(1)).err


@pytest.mark.parametrize(
    ("names", "options"),
    [
        ({"rate": "apr"}, ["rate=apr"]),
        ({"rate": "apr"}, ["apr=rate"]),
        ({"rate": "a=b", "home": "Tenure"}, ["RATE=a=b", "home=tenure"]),
        ({"rate": "debt", "debt": "rate"}, ["rate=debt", "debt=rate"]),
    ],
)
def test_a_renamed_column_is_read_as_in_training(fit, predict, names, options):
    training, new = (t.assign(rate=t["rate"].map("{}%".format)) for t in (loans(0), loans(1)))
    fit(table=training)
    expected = predict(new).out
    done = predict(new.rename(columns=names), *(f"--rename={option}" for option in options))
    assert (done.code, done.out) == (0, expected)


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("rate", "takes OLD=NEW"),
        ("rat=apr", "Did you mean 'rate'"),
        ("rate=apr", "no column 'apr'"),
        ("rate=debt", "one name of its own"),
    ],
)
def test_a_wrong_renaming_is_refused(fit, predict, option, said):
    fit()
    done = predict(loans(1), "--rename", option)
    assert (done.code, done.out) == (2, "")
    assert said in done.err
