import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import parametrize_with_checks

import melonwood as mw
from melonwood.evaluation.baseline import BaselineClassifier, BaselineRegressor
from melonwood.evaluation.conclusion.cost_ranges import in_words

COSTS = mw.Costs(fn=5, fp=1, positive="bad")


def test_decisions_are_at_the_threshold_and_stand_beside_flagging_all_and_none(signal):
    X, y = signal
    at_half = mw.CostSensitive(GaussianNB(), mw.Costs(1, 1))
    result = mw.compare({"bayes": GaussianNB(), "half": at_half}, X, y, costs=COSTS, cv=10)
    for name, threshold in [("bayes", 1 / 6), ("half", 1 / 2)]:
        rows = result.predictions.query("model == @name")
        flagged, bad = rows.p_bad > threshold, rows.truth == "bad"
        assert ((rows.prediction == "bad") == flagged).all()
        cost = (5 * (bad & ~flagged) + (flagged & ~bad)).mean()
        assert result.summary["mean"][name] == pytest.approx(cost)
        assert result.cost_by_ratio.loc[5, name] == pytest.approx(cost)
    assert result.summary["mean"]["flag all"] == pytest.approx((y == "good").mean())
    assert result.summary["mean"]["flag none"] == pytest.approx(5 * (y == "bad").mean())
    assert result.verdict.startswith('Flag a row as "bad" when its probability is above 0.167.')
    assert "Use bayes, the only one that is shown to beat flagging every row." in result.verdict


def test_each_ratio_has_the_cost_of_its_own_threshold(signal):
    result = mw.compare({"bayes": GaussianNB()}, *signal, cv=5)
    rows, bad = result.predictions, result.predictions.truth == "bad"
    for ratio, cost in result.cost_by_ratio["bayes"].items():
        flagged = rows.p_bad > 1 / (1 + ratio)
        assert cost == pytest.approx((ratio * (bad & ~flagged) + (flagged & ~bad)).mean())
    ranges = result.cost_ranges
    assert (ranges.low.iloc[0], ranges.high.iloc[-1]) == (0.01, 100)
    assert ranges.query("low <= 1 <= high").model.tolist() == ["bayes"]


def test_a_rising_cost_of_a_miss_never_lowers_recall(signal):
    X, y = signal
    models = (mw.CostSensitive(GaussianNB(), mw.Costs(fn, 1, "bad")) for fn in (0.2, 1, 5, 50))
    recalls = [(model.fit(X, y).predict(X)[y == "bad"] == "bad").mean() for model in models]
    assert (np.diff(recalls) > 0).all()


def test_a_cost_matrix_decides_among_many_classes():
    X, y = load_iris(return_X_y=True)
    matrix = np.array([[0, 1, 1], [1, 0, 1], [1, 30, 0]])
    costs = mw.Costs.from_matrix(matrix)
    model = mw.CostSensitive(GaussianNB(), costs).fit(X, y)
    assert (model.predict(X) == (model.predict_proba(X) @ matrix).argmin(axis=1)).all()
    result = mw.compare({"plain": GaussianNB(), "wrapped": model}, X, y, costs=costs, cv=3)
    assert result.scores["plain"].equals(result.scores["wrapped"])
    with pytest.raises(ValueError, match="from_matrix"):
        mw.evaluate(GaussianNB(), X, y, costs=mw.Costs(5, 1))


def test_a_model_without_probabilities_is_refused(signal):
    with pytest.raises(ValueError, match="no predict_proba"):
        mw.CostSensitive(RidgeClassifier(), COSTS).fit(*signal)


def test_the_rule_is_saved_with_the_model(credit, tmp_path):
    X, y = credit
    mw.save(mw.CostSensitive(BaselineClassifier(), COSTS).fit(X, y), tmp_path / "m.melon")
    loaded = mw.load(tmp_path / "m.melon")
    assert set(loaded.predict(X)) == {"bad"}
    assert (loaded.threshold_, loaded.schema_.names) == (1 / 6, list(X))


@parametrize_with_checks(
    [mw.CostSensitive(LogisticRegression(), mw.Costs()), BaselineClassifier(), BaselineRegressor()]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_ends_of_the_grid_of_ratios_are_no_findings():
    ranges = pd.DataFrame([("flag none", 0.01, 0.05), ("c45", 1 / 15, 2), ("forest", 3, 100)])
    assert in_words(ranges.set_axis(["model", "low", "high"], axis=1)).endswith(
        "be flagging none up to 1:20, then c45 from 1:15 to 2:1, then the forest from 3:1 on. "
        "These ranges have no significance test."
    )


def test_a_trivial_rule_that_comes_back_takes_turns():
    names = ["flag none", "forest", "flag none", "forest", "flag all", "forest", "flag all"]
    ranges = pd.DataFrame({"model": names, "low": range(1, 8), "high": range(1, 8)})
    assert (
        "be flagging none at 1:1, then the forest or flagging none by turns from 2:1 to 3:1, then "
        "the forest at 4:1, then flagging every row or the forest by turns from 5:1 to 6:1, then "
        "flagging every row at 7:1."
    ) in in_words(ranges)


def test_models_that_take_turns_share_one_range():
    names = ["flag none", "linear", "forest", "linear", "boosting", "flag all"]
    ranges = pd.DataFrame({"model": names, "low": range(1, 7), "high": range(1, 7)})
    assert (
        "be flagging none at 1:1, then the linear model, the forest or boosting by turns from 2:1 "
        "to 5:1, then flagging every row at 6:1."
    ) in in_words(ranges)
