import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.metrics import brier_score_loss
from sklearn.neighbors import KNeighborsRegressor

import melonwood as mw


def final_error(model, y, weights=None):
    """From the model's own out-of-bag results."""
    if is_classifier(model):
        return 1 - model.oob_score_
    known = ~np.isnan(model.oob_prediction_)
    errors = (model.oob_prediction_ - y)[known] ** 2
    return np.average(errors, weights=None if weights is None else weights[known])


def test_each_point_is_the_result_of_a_smaller_forest(fitted):
    forest, X, y = fitted
    weights = np.arange(len(X)) % 3
    curve = mw.oob_curve(forest.fit(X, y, weights), X, y, weights)
    assert curve.loc[12, "error"] == pytest.approx(final_error(forest, y, weights))
    if is_classifier(forest):  # Each point would have the whole forest's calibration.
        forest.set_params(calibration=None)
    curve = mw.oob_curve(forest.fit(X, y, weights), X, y, weights)
    assert list(curve.index) == list(range(1, 13))
    for trees in 1, 5, 12:
        smaller = clone(forest).set_params(n_estimators=trees).fit(X, y, weights)
        assert curve.loc[trees, "error"] == pytest.approx(final_error(smaller, y, weights))
        assert curve.loc[trees, "coverage"] == smaller.oob_coverage_


def test_a_long_curve_has_few_points_and_follows_the_cost_rule(credit):
    X, y = credit
    costs = mw.Costs(fn=5, fp=1, positive="bad")
    model = mw.CostSensitive(mw.RandomForestClassifier(150, random_state=0), costs).fit(X, y)
    curve, bad = mw.oob_curve(model, X, y), model.estimator_.oob_decision_function_[:, 0]
    assert len(curve) <= 50
    assert curve.loc[150, "brier"] == pytest.approx(brier_score_loss(y == "bad", bad))
    cost = np.where(y == "bad", 5 * (bad <= 1 / 6), bad > 1 / 6).mean()
    assert curve.loc[150, "cost"] == pytest.approx(cost)
    with pytest.raises(ValueError, match="not out of bag"):
        mw.oob_curve(model, X[::-1], y[::-1])


@pytest.mark.parametrize(
    "bagging",
    [
        mw.BaggingRegressor(KNeighborsRegressor(), 6, random_state=0),
        mw.BaggingClassifier(mw.RandomForestClassifier(2), 6, max_features=1, random_state=0),
    ],
)
def test_bagging(flips, bagging):
    X, y = flips
    curve = mw.oob_curve(bagging.fit(X, y), X, y)
    assert curve.loc[6, "error"] == pytest.approx(final_error(bagging, y))
    assert curve.loc[1, "coverage"] == pytest.approx(0.368, abs=0.04)
    for rows in slice(None, None, -1), slice(100):
        with pytest.raises(ValueError, match="not out of bag"):
            mw.oob_curve(bagging, X[rows], y[rows])


@pytest.mark.parametrize("column", ["size", "colour", "gappy", "wild"])
def test_partial_dependence_is_the_mean_prediction(fitted, column):
    forest, X, _ = fitted
    table = mw.partial_dependence(forest, X, column)
    predict = getattr(forest, "predict_proba", forest.predict)
    assert 2 <= len(table) <= 30
    assert set(table.index) <= set(X[column].dropna())
    for value, means in table[::3].iterrows():
        np.testing.assert_allclose(
            means, predict(X.assign(**{column: value})).mean(axis=0), equal_nan=False
        )


def test_partial_dependence_on_dates_mostly_zeros_and_nothing():
    random = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=1000)
    X = pd.DataFrame({"day": days, "gain": random.random(1000) * (random.random(1000) < 0.05)})
    X["empty"] = np.nan
    forest = mw.RandomForestRegressor(10, random_state=0).fit(X, days.year == 2025)
    by_day = mw.partial_dependence(forest, X, "day")["prediction"]
    assert by_day["2025"].mean() > 0.8 > 0.2 > by_day["2024"].mean()
    assert len(mw.partial_dependence(forest, X, 1)) > 20
    assert mw.partial_dependence(forest, X, "empty").empty
    with pytest.raises(ValueError, match="Did you mean 'day'"):
        mw.partial_dependence(forest, X, "days")


def test_a_wrapper_without_a_curve_says_why(credit):
    forest = mw.RandomForestClassifier(3)
    with pytest.raises(ValueError, match="not fitted"):
        mw.oob_curve(mw.CostSensitive(forest, mw.Costs(5, 1)), *credit)
    with pytest.raises(ValueError, match=r"not out of bag.*resampled"):
        mw.oob_curve(mw.Rebalanced(forest, mw.RandomUnderSampler()).fit(*credit), *credit)
