"""`compare` and `score_predictions` under a budget."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.multiclass import OutputCodeClassifier
from sklearn.tree import DecisionTreeClassifier

import melonwood as mw

MODELS = ["linear", "cart:max_depth=1:ccp_alpha=0"]


def customers(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    return X, np.where(rng.random(rows) < expit(1.5 * X.sum(axis=1) - 2), "left", "stayed")


@pytest.fixture(scope="module")
def result():
    return mw.compare(MODELS, *customers(), top=60, cv=5, costs=mw.Costs(4, 1, "left"))


def test_each_fold_flags_the_same_share_of_its_rows(result):
    folds = result.predictions.query("model == 'linear'").groupby("split")
    flags = [fold.assign(top=fold["p_left"].rank(ascending=False) <= 12) for _, fold in folds]
    precisions = [(fold["truth"][fold["top"]] == "left").mean() for fold in flags]
    np.testing.assert_allclose(result.scores["linear"], precisions)
    fold = pd.concat(flags)
    cost = np.where(fold["truth"] == "left", 4 * ~fold["top"], fold["top"]).mean()
    assert result.measures.loc["linear", "cost_at_k"] == pytest.approx(cost)
    assert result.measures.loc["baseline", "lift_at_k"] == pytest.approx(1)


def test_the_verdict_is_about_the_budget_and_not_a_threshold(result):
    assert (result.metric, result.top, result.threshold) == ("precision_at_k", 0.1, None)
    assert result.verdict.startswith(
        'Flag the 10% of rows (60 of 600) that are likeliest to be "left". '
        'Precision at 60 for "left"'
    )
    assert (result.recommended, result.test) == ("linear", "corrected paired t test")
    assert "a larger budget would pay" in str(result)
    assert "accuracy" not in result.table()
    assert "top=60" in result.repeat


def test_the_report_has_the_gains_chart(result, tmp_path):
    result.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "top 10%" in page
    assert "If the threshold moved" not in page


def test_the_gains_chart_marks_what_the_budget_catches():
    ax = mw.plot.gains(mw.metrics.Ranking([1, 0, 1, 0, 0], [5, 4, 3, 2, 1]), top=1)
    assert [line.get_xydata().tolist() for line in ax.lines if line.get_marker() == "o"] == [
        [[0.2, 0.5]]
    ]
    assert ax.get_legend().get_texts()[0].get_text() == "lift 2.50"
    ax.figure.clear()


@pytest.mark.parametrize(
    "options", [{"cv": "holdout"}, {"time": np.arange(600)}, {"cv": 5, "metric": "lift_at_k"}]
)
def test_other_designs_and_metrics_have_a_test(options):
    found = mw.evaluate("linear", *customers(), top="10%", **options)
    assert found.recommended == "linear"
    assert found.summary["low"].iloc[0] < found.score < found.summary["high"].iloc[0]


@pytest.mark.parametrize("metric", ["precision_at_k", "recall_at_k"])
def test_five_hits_of_five_are_no_proof_of_a_perfect_list(metric):
    x = np.linspace(0, 1, 200)
    found = mw.evaluate("linear", x[:, None] ** 2, x > 0.5, top=5, cv=5, metric=metric, keep=["x0"])
    assert found.scores["linear"].nunique() == 1
    assert found.summary["low"].iloc[0] < 0.5 * found.score


def test_the_unit_of_equal_weights_does_not_change_the_budget():
    X, y = customers()
    scores = [
        mw.score_predictions({"risk": X[:, 0]}, y, top=30, sample_weight=weights).summary
        for weights in (None, np.full(600, 1000), np.full(600, 1 / 600))
    ]
    for weighted in scores[1:]:
        pd.testing.assert_frame_equal(weighted, scores[0])


def test_the_rows_test_has_the_variance_of_fresh_samples():
    leads = []
    for seed in range(40):
        X, y = customers(1000, seed)
        found = mw.score_predictions({"a": X[:, 0], "b": X[:, 1]}, y, top=100, positive="left")
        leads.append(found.pairs.iloc[0])
    leads = pd.DataFrame(leads)
    errors = (leads["high"] - leads["low"]) / (2 * 1.96)
    assert errors.mean() == pytest.approx(leads["difference"].std(), rel=0.25)


def test_a_short_list_and_copied_rows_prove_little():
    y, score = [1] * 3 + [0, 1] * 20, np.linspace(1, 0, 43)
    assert mw.score_predictions({"risk": score}, y, top=3).recommended is None
    X, y = customers(200)
    alone = mw.score_predictions({"risk": X[:, 0]}, y, top=0.2).summary
    copied = {"risk": X[:, 0].repeat(5)}, y.repeat(5)
    grouped = mw.score_predictions(*copied, top=0.2, groups=np.arange(200).repeat(5)).summary
    np.testing.assert_allclose(grouped.iloc[0, :3], alone.iloc[0, :3], atol=0.02)


@pytest.mark.parametrize(
    ("model", "y", "options", "message"),
    [
        ("linear", [0, 1] * 30, {"top": 60}, "would be all 60 rows"),
        ("linear", [0, 1, 2] * 20, {"top": 5}, "with --positive"),
        (mw.LinearRegressor(), np.arange(60.0), {"top": 5}, "is a quantity"),
        ("linear", [0, 1] * 30, {"metric": "lift_at_k"}, "needs a budget"),
        ("linear", [0, 1] * 30, {"top": 5, "metric": "cost_at_k"}, "needs costs"),
        (OutputCodeClassifier(DecisionTreeClassifier()), [0, 1] * 30, {"top": 5}, "predict_proba"),
    ],
)
def test_what_has_no_meaning_is_refused(model, y, options, message):
    with pytest.raises(ValueError, match=message):
        mw.evaluate(model, customers(60)[0], y, **options)


def test_a_budget_does_not_turn_prices_into_classes():
    X, _ = customers()
    with pytest.raises(mw.InputError, match="the target is a quantity"):
        mw.compare(["linear"], X, (20 * X[:, 0]).round() * 1000, top=10)
