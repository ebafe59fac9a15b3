import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import melonwood as mw
from melonwood.evaluation.setup.catalogue import MODELS, SAMPLERS, model_names

CREDIT = ("small.csv", "--target", "Status")
COST = ("--positive", "bad", "--cost", "fn=5,fp=1")
FOREST = "forest:n_estimators=30"


@pytest.fixture(autouse=True)
def small(run):
    table = pd.read_csv("credit.csv").head(600)
    table.to_csv("small.csv", index=False)
    return table


def test_the_main_job(run):
    done = run("compare", *CREDIT, *COST, "--cv", 5, "--report", "r.html", "-o", "m")
    verdict = done.out.splitlines()[-1]
    assert verdict.startswith('Flag a row as "bad" when its probability is above 0.167. Cost per')
    assert all(f"{name} 0." in verdict for name in ("c45", "linear", "forest", "boosting"))
    assert verdict.count(". ") == 3
    assert verdict.rpartition(". ")[2] in Path("r.html").read_text()
    advised = re.search(r"Wrote m: (\w+), trained on all 600 rows", done.err)[1]
    assert re.search(f"Use (the )?{advised}", verdict)
    model = mw.load("m")
    assert type(model.estimator_) is type(mw.make_model(advised))
    assert model.threshold_ == pytest.approx(1 / 6)


def test_nothing_is_saved_without_advice(run, small):
    small.assign(Status=["good", "bad"] * 300).to_csv("small.csv", index=False)
    Path("m").write_text("old")
    done = run("compare", *CREDIT, "--models", "linear", "--cv", 3, "-o", "m")
    assert "Nothing was saved, as no model is shown to beat the baseline. The m that" in done.err
    assert (done.code, Path("m").read_text()) == (3, "old")
    done = run("compare", *CREDIT, "--models", "linear", "--cv", 3, "-o", "new")
    assert (done.code, Path("new").exists()) == (0, False)
    assert done.err.endswith("use melonwood fit --model linear.\n")


def test_the_stated_command_repeats_the_result(run):
    models = f"baseline,linear:scaling=minmax,{FOREST}"
    first = json.loads(run("compare", *CREDIT, "--models", models, "--cv", 3, "--json").out)
    again = json.loads(run(*shlex.split(first["repeat"])[1:], "--json", "--jobs", 1).out)
    assert first == again
    assert [(p["a"], p["b"]) for p in first["pairs"]] == [("linear:scaling=minmax", FOREST)]


def test_every_model_runs(run):
    models = ",".join([*MODELS, *(f"{sampler}+linear" for sampler in SAMPLERS)])
    models = models.replace("bagging", "bagging:n_estimators=5")
    models = models.replace("boosting", "boosting:n_estimators=5")
    result = json.loads(
        run("compare", *CREDIT, "--models", models, "--cv", "holdout", "--json").out
    )
    assert result["failures"] == {}
    assert len(result["summary"]) == len(MODELS) + len(SAMPLERS)


def test_regression_with_groups_and_weights(run):
    options = ("--target", "Price", "--group", "Age", "--weight", "Time", "--cv", 3, "--json")
    result = json.loads(run("compare", "small.csv", "--models", "cart,linear", *options).out)
    assert (result["metric"], result["failures"]) == ("mse", {})
    assert "groups whole" in result["design"]


def test_resampling_happens_inside_the_folds(run):
    random = np.random.default_rng(0)
    pd.DataFrame(random.normal(size=(600, 4)), columns=list("abcd")).assign(
        y=random.random(600) < 0.15
    ).to_csv("noise.csv", index=False)
    options = ("--models", f"smote+{FOREST}", "--metric", "auc", "--cv", 3, "--json")
    result = json.loads(run("compare", "noise.csv", "--target", "y", *options).out)
    assert result["summary"][0]["mean"] == pytest.approx(0.5, abs=0.1)


def test_settings_are_read_as_people_type_them():
    first, second = model_names(
        ["SMOTE+Forest:max_depth=None, class_weight={'a': 2, 'b': 1}, c4.5"]
    )
    forest = mw.make_model(first).estimator
    assert (forest.max_depth, forest.class_weight) == (None, {"a": 2, "b": 1})
    assert second == "c45"
    assert mw.make_model("cart", "regression").ccp_alpha == "cv"


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("compare", ["--models", "forrest"], "Did you mean 'forest'"),
        ("compare", ["--models", "forest:n_estimator=5"], "Did you mean 'n_estimators'"),
        ("compare", ["--models", "linear,forest:n_estimators=-1", "--cv", 2], "n_estimators"),
        ("compare", ["--models", "max_depth=3"], "after its model"),
        ("compare", ["--models", "c45", "--target", "Price"], "c45 is for classes"),
        ("compare", ["--cost", "5:1"], "fn=5"),
        ("compare", ["--cost", "fn=5,fp=0,5"], "fp=0.5"),
        ("compare", ["--cost", "fn=-1"], "not negative"),
        ("compare", ["--report", "small.csv"], "small.csv"),
        ("compare", ["-o", "small.csv"], "small.csv"),
        ("fit", ["--model", "cart,forest", "-o", "m"], "one model"),
        ("fit", ["--metric", "aucc", "-o", "m"], "Did you mean 'auc'"),
    ],
)
def test_wrong_input_exits_with_one_message(run, command, options, message):
    done = run(command, *CREDIT, *options)
    assert (done.code, done.out, done.err.count("Error:")) == (2, "", 1)
    assert message in done.err
    assert not Path("m").exists()


def test_fit_prints_the_out_of_bag_score(run):
    result = json.loads(run("fit", *CREDIT, "--metric", "accuracy", "-o", "m", "--json").out)
    assert result["design"] == "out-of-bag predictions"
    assert result["summary"][0]["mean"] == pytest.approx(mw.load("m").oob_score_)


def test_fit_cross_validates_in_time_order(run):
    done = run("fit", *CREDIT, "--model", FOREST, "--time", "Age", "-o", "m")
    assert "by time order" in done.out


@pytest.mark.parametrize("model", ["baseline", "c45", FOREST, "under+baseline", "smote+linear"])
def test_fit_stores_the_decision_rule(run, model):
    assert run("fit", *CREDIT, "--model", model, *COST, "-o", "m").code == 0
    run("predict", "m", "small.csv", "-o", "out.csv")
    out = pd.read_csv("out.csv")
    assert ((out.prediction == "bad") == (out.p_bad > 1 / 6)).all()


def test_fit_leaves_identifiers_out_of_the_model(run, small):
    small.sort_values("Status").assign(n=range(600)).to_csv("sorted.csv", index=False)
    done = run("fit", "sorted.csv", "--target", "Status", "--model", FOREST, "-o", "m")
    assert "Column 'n' is left out" in done.err
    assert "n" not in mw.load("m").schema_.names
    assert run("predict", "m", "small.csv").code == 0
