import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy.stats import ttest_rel
from sklearn import metrics

import melonwood as mw
from melonwood import stats

CURVES = Path(__file__).parents[1] / "reference" / "curves"
RANDOM = np.random.default_rng(0)
P = RANDOM.beta(1, 2, 300)
Y = np.where(RANDOM.random(300) < P, "bad", "good")
ROUGH = (P + RANDOM.normal(0, 0.3, 300)).clip(0.01, 0.99)


def flags(p, threshold=0.5):
    return np.where(p > threshold, "bad", "good")


@pytest.fixture
def score(run):
    """Scores a table whose truth is in the column y, and gives the JSON."""

    def score(columns, *options):
        pd.DataFrame({"y": Y} | columns).to_csv("in.csv", index=False)
        done = run("score", "in.csv", "--truth", "y", "--json", *options)
        if done.code:
            return done.err
        result = json.loads(done.out)
        return result | {"mean": {row["model"]: row["mean"] for row in result["summary"]}}

    return score


def test_two_scores_get_delongs_test(run):
    expected = json.loads((CURVES / "ties_60.json").read_text())
    done = run("score", CURVES / "ties_60.csv", "--truth", "label", "--json")
    result = json.loads(done.out)
    assert result["pairs"][0]["pvalue"] == approx(expected["delong_paired"]["p"], abs=1e-9)
    for name in ["score_a", "score_b"]:
        for measure in ["auc", "average_precision", "break_even"]:
            assert result["rankings"][name][measure] == approx(expected[name][measure], abs=1e-9)
    text = run("score", CURVES / "ties_60.csv", "--truth", "label").out
    assert 'positive class is "1"' in text
    assert "cannot separate score_a from score_b" in text


def test_two_columns_of_classes_get_mcnemars_test(score):
    result = score({"a": flags(P), "b": np.char.upper(flags(ROUGH))})
    assert result["mean"]["b"] == approx(metrics.accuracy_score(Y, flags(ROUGH)))
    assert result["pairs"][0]["pvalue"] == approx(
        stats.mcnemar_test(Y, flags(P), flags(ROUGH)).pvalue
    )


@pytest.mark.parametrize(
    "columns",
    [
        {"prediction": flags(P), "p_bad": P, "p_good": 1 - P},
        {"prediction": flags(P), "p_good": 1 - P},
        {".pred_class": flags(P), ".pred_bad": P, ".pred_good": 1 - P},
        {"good": 1 - P, "bad": P},
        {"forest_prob_good": 1 - P},
        {"P(good)": 1 - P},
        {"id": range(300), "age": RANDOM.integers(18, 80, 300), "home": ["rent"] * 300, "risk": P},
        {"points": 300 + 550 * P},
    ],
)
def test_each_layout_is_one_model(score, columns):
    result = score(columns)
    assert result["positive"] == "bad"
    assert list(result["mean"].values()) == approx([metrics.roc_auc_score(Y == "bad", P), 0.5])


def test_costs_decide_at_a_sixth_beside_the_trivial_rules(score):
    result = score({"prediction": flags(P), "p_bad": P}, "--cost", "fn=5,fp=1", "--positive", "bad")
    (_, misses), (alarms, _) = metrics.confusion_matrix(Y, flags(P, 1 / 6))
    assert result["mean"]["prediction"] == approx((5 * misses + alarms) / 300)
    assert result["mean"]["flag all"] == approx(np.mean(Y == "good"))
    assert result["mean"]["flag none"] == approx(5 * np.mean(Y == "bad"))


def test_a_score_is_never_flipped_nor_its_class_guessed_against_the_evidence(score):
    assert "--positive" in score({"s": 1 - P})
    assert score({"s": 1 - P}, "--positive", "bad")["mean"]["s"] < 0.3
    assert score({"s": 1 - P}, "--positive", "good")["mean"]["s"] > 0.7


@pytest.mark.parametrize("word", ["wkt_", "概率 ", "Pr("])
def test_any_word_may_stand_before_the_class(score, word):
    result = score({f"a_{word}good": 1 - P, f"a_{word}bad": P, f"b_{word}good": 1 - ROUGH})
    expected = [metrics.roc_auc_score(Y == "bad", p) for p in (P, ROUGH)]
    assert list(result["mean"].values()) == approx([*expected, 0.5])
    assert "a" in result["mean"]


def test_a_number_in_a_models_name_is_no_class(score):
    y = (Y == "bad").astype(int)
    auc = metrics.roc_auc_score(y, P)
    assert score({"y": y, "model_0": P, "model_1": ROUGH})["mean"]["model_0"] == approx(auc)
    assert "Which class are the scores in 'model_0' for?" in score({"y": y, "model_0": P})
    assert score({"y": y, "p_0": P})["mean"]["p_0"] == approx(1 - auc)


def test_many_classes_with_one_that_the_rows_lack(score):
    shares, y = RANDOM.dirichlet([1] * 4, 300), RANDOM.integers(0, 3, 300)
    columns = {f"p_{label}": shares[:, label] for label in range(4)}
    result = score({"y": y, "prediction": shares.argmax(axis=1)} | columns, "--metric", "log_loss")
    assert result["mean"]["prediction"] == approx(metrics.log_loss(y, shares, labels=range(4)))


def test_regression_gets_a_paired_test_of_the_rows(score):
    y = P + RANDOM.normal(0, 0.1, 300)
    result = score({"row": range(300), "y": y, "a": P, "b": ROUGH})
    assert list(result["mean"]) == ["a", "b", "baseline"]
    assert result["pairs"][0]["pvalue"] == approx(ttest_rel((y - P) ** 2, (y - ROUGH) ** 2).pvalue)


def test_fractions_that_predict_stars_are_regression(score):
    stars = np.ceil(5 * P)
    assert score({"y": stars, "a": 5 * P})["mean"]["a"] == approx(np.mean((stars - 5 * P) ** 2))


def test_weights_and_chosen_columns(score):
    result = score({"a": P, "b": ROUGH, "w": 1 + P}, "--weight", "w", "--models", "B")
    expected = metrics.roc_auc_score(Y == "bad", ROUGH, sample_weight=1 + P)
    assert result["mean"] == approx({"b": expected, "baseline": 0.5})


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (
            {"a": np.where(np.arange(300) == 6, np.nan, P)},
            [],
            "'a' has no usable prediction in data row 7",
        ),
        ({"home": ["rent"] * 300}, [], "Found no predictions in 'home'"),
        ({"a": P, "home": ["rent"] * 300}, ["--models", "a,home"], "no predictions in 'home'"),
        ({"a": flags(P)}, ["--metric", "auc"], "needs scores"),
        ({"a": 100 * P}, ["--cost", "fn=5"], "Costs need probabilities"),
    ],
)
def test_wrong_input_is_named(score, columns, options, message):
    assert message in score(columns, *options)


def test_the_report_holds_a_command_that_repeats_the_run(run, score):
    result = score({"a": P, "b": ROUGH}, "--cost", "fn=5", "--report", "out.html")
    assert result["repeat"] in Path("out.html").read_text(encoding="utf-8")
    assert result["verdict"] in run(*shlex.split(result["repeat"])[1:]).out
    assert "would be lost" in score({"a": P}, "--report", "in.csv")


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("bad", "good")])
def test_a_truth_of_one_class_is_scored_without_an_auc(run, tmp_path, yes, no):
    path = tmp_path / "one.csv"
    path.write_text(f"y,a,b\n{yes},0.9,{yes}\n{yes},0.8,{no}\n{yes},0.3,{no}\n{yes},0.7,{yes}\n")
    command = ["score", str(path), "--truth", "y", "--positive", yes]
    result = json.loads(run(*command, "--json").out)
    means = {row["model"]: row["mean"] for row in result["summary"]}
    assert (result["metric"], means["a"], means["b"]) == ("accuracy", 0.75, 0.5)
    assert "AUC and R² are undefined" in result["verdict"]
    assert "only one class" in run(*command, "--metric", "auc").err


def test_the_bounds_of_an_interval_are_not_scored_as_models():
    truth = np.linspace(0.5, 9.5, 20)
    table = {"prediction": truth + 0.1, "lower": truth - 1.1, "upper": truth + 1.1}
    assert mw.score_predictions(table, truth).ranked == ["prediction"]
    assert mw.score_predictions(table, truth, models=["lower"]).ranked == ["lower"]
