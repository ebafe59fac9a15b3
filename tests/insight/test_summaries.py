"""What explanations, reasons and drift say must be what the table's owner would conclude."""

import numpy as np
import pandas as pd
import pytest

import melonwood as mw
from melonwood.insight.reasons import reasons_in_words


@pytest.mark.parametrize(("unit", "rows"), [("D", 180), ("D", 900), ("h", 900)])
def test_dependence_on_a_date_skips_no_step_of_its_cycles(unit, rows):
    X = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=rows, freq=unit)})
    is_high = X["when"].dt.day_of_week > 4 if unit == "D" else X["when"].dt.hour > 17
    tree = mw.DecisionTreeRegressor().fit(X, 10.0 * is_high)
    means = mw.partial_dependence(tree, X, "when")["prediction"]
    assert means.index.tolist() == X["when"][-366:].tolist()
    assert means.tolist() == pytest.approx((10.0 * is_high)[-366:].tolist())


def test_a_reason_names_the_weekday_that_the_model_uses():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=70)})
    tree = mw.DecisionTreeRegressor().fit(X, 7.0 * (X["day"].dt.day_of_week > 4))
    new = pd.DataFrame({"day": pd.to_datetime(["2024-03-16", None])})
    saturday, missing = reasons_in_words(tree, new, None, 1)[0]
    assert saturday == "day = 2024-03-16 (Saturday) raises the prediction by 5.0"
    assert missing.startswith("day (missing) lowers")


@pytest.mark.parametrize("signal", [0, 1])
def test_held_out_rows_show_whether_any_model_beats_chance(signal):
    random = np.random.default_rng(0)
    X = random.normal(size=(800, 5))
    y = signal * X[:, 2] + random.normal(size=800) > 0.8
    model = mw.CostSensitive(mw.LinearClassifier(), mw.Costs(fn=5, fp=1)).fit(X[:700], y[:700])
    result = mw.explain(model, X[700:], y[700:], with_map=False)
    assert result.beats_chance is bool(signal)
    assert result.leading == ["x2"] * signal


def test_drift_does_not_describe_a_change_by_a_median_that_hides_it():
    values = np.linspace(0, 1, 1000)
    old = pd.DataFrame({"flag": np.arange(1000) % 100 < 49, "level": values}, dtype=float)
    capped = np.minimum(values - 0.01, 0.85)
    new = pd.DataFrame({"flag": np.arange(1000) % 100 < 51, "level": capped}, dtype=float)
    change = mw.drift(mw.LinearRegressor().fit(old, values), new).table["change"]
    assert change["flag"] == "equal to 1 in 49% -> 51% of rows"
    assert change["level"].startswith("below 0.")


def test_a_booster_without_rows_is_explained_by_its_gains_and_not_its_count_of_splits():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"flag": random.integers(2, size=300), "noise": random.normal(size=300)})
    model = mw.GradientBoostingRegressor(30).fit(X, 10 * X["flag"] + random.normal(size=300))
    assert mw.importance(model, method="splits").index[0] == "noise"
    assert mw.explain(model).importance["importance"]["flag"] > 0.9


def test_held_out_rows_of_a_new_class_are_left_out():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = np.where(X[:, 0] > 0, "up", "down")
    model = mw.LinearClassifier().fit(X[:100], y[:100])
    found = mw.explain(model, X[100:], ["new"] * 3 + [*y[103:]], with_map=False)
    assert "Left out 3 rows of a class that the model lacks." in found.notes
    assert found.importance.equals(mw.importance(model, X[103:], y[103:], random_state=0))
