"""The linear models against scikit-learn's, and on tables as they come."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import melonwood as mw


def close(found, expected, tolerance=1e-6):
    np.testing.assert_allclose(found, expected, tolerance, tolerance, equal_nan=False)


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal([50, 0], [10, 1], (300, 2)), columns=["age", "noise"])
    X["shop"] = random.choice(list("abc"), 300)
    return X, X["age"] / 10 + 2 * (X["shop"] == "b") + random.normal(0, 0.5, 300)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [mw.LinearClassifier, mw.LinearRegressor])
def test_scikit_learns_checks(kind):
    check_estimator(kind())


@pytest.mark.parametrize(
    ("scaling", "scaler"), [("zscore", StandardScaler), ("minmax", MinMaxScaler)]
)
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_given_penalty_is_scikit_learns(table, scaling, scaler, classes):
    X, y = table
    X.loc[::7, "age"] = np.nan
    numbers = X[["age", "noise"]]
    scaled = scaler().fit_transform(numbers)
    scaled = np.where(np.isnan(scaled), np.nanmean(scaled, axis=0), scaled)
    design = np.c_[scaled, X["age"].isna(), pd.get_dummies(X["shop"])].astype(float)
    if classes:
        y = pd.qcut(y, classes, labels=False)
        expected = LogisticRegression(C=0.3, tol=1e-10).fit(design, y).predict_proba(design)
        close(mw.LinearClassifier(0.3, scaling=scaling).fit(X, y).predict_proba(X), expected, 1e-3)
    else:
        expected = Ridge(5).fit(design, y).predict(design)
        close(mw.LinearRegressor(5, scaling=scaling).fit(X, y).predict(X), expected)


@pytest.mark.parametrize("noise", [0.5, 3, 10])
def test_the_penalty_is_near_that_of_the_greatest_evidence(noise):
    random = np.random.default_rng(0)
    X = StandardScaler().fit_transform(random.normal(size=(120, 60)))
    y = X @ random.normal(size=60) + random.normal(0, noise, 120)
    best = BayesianRidge().fit(X, y)
    assert 0.5 < mw.LinearRegressor().fit(X, y).alpha_ / (best.lambda_ / best.alpha_) < 2


def test_many_useless_levels_are_shrunk_and_stay_sparse():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=8000), "zip": random.integers(2000, size=8000)})
    y = X["x"] + random.normal(size=8000)
    model = mw.LinearRegressor(categorical_features=["zip"]).fit(X[:6000], y[:6000])
    assert sparse.issparse(model.terms_.design(model.encode(X))[0].cells)
    alone = mw.LinearRegressor().fit(X[["x"]][:6000], y[:6000])
    assert model.score(X[6000:], y[6000:]) > alone.score(X[6000:], y[6000:]) - 0.01


@pytest.mark.parametrize("wild", [999, -1e9, 1e308, np.inf])
def test_a_wild_value_in_training_is_a_missing_one(table, wild):
    X, y = table
    dirty, blank = (X.assign(age=X["age"].mask(X.index < 20, value)) for value in (wild, np.nan))
    expected = mw.LinearRegressor().fit(blank, y).predict(blank)
    close(mw.LinearRegressor().fit(dirty, y).predict(dirty), expected)


def test_new_values_extend_the_line_unless_they_are_wild(table):
    X, y = table
    model = mw.LinearRegressor().fit(X, y)
    ages = [X["age"].mean(), np.nan, np.inf, 1e9, X["age"].mean() + 500]
    found = model.predict(pd.DataFrame({"age": ages, "noise": 0.0, "shop": "a"}))
    close(found - found[0], [0, 0, 0, 0, 500 * model.coef_[0]])
    assert model.coef_[0] == pytest.approx(0.1, abs=0.01)


def test_an_unseen_level_is_the_average_level(table):
    X, y = table
    rows = pd.DataFrame({"age": 50, "noise": 0, "shop": ["a", "b", "c", "new", None]})
    found = mw.LinearRegressor().fit(X, y).predict(rows)
    close(found[3:], [found[:3].mean()] * 2)


def test_an_ordered_category_has_uneven_steps_and_a_trend():
    grades = pd.Categorical(list("abde") * 30 + ["c"], list("abcde"), ordered=True)
    X, y = pd.DataFrame({"grade": grades}), np.array([0, 1, 10, 11] * 30 + [0.0])
    found = mw.LinearRegressor().fit(X[:-1], y[:-1]).predict(X[-5:])
    close(found, [0, 1, 10, 11, 5.5], 1e-3)


def test_weights_have_no_unit_and_classes_can_be_balanced(table):
    X, y = table
    y, weights = y > y.quantile(0.9), np.random.default_rng(0).uniform(size=300)
    small, large = (mw.LinearClassifier().fit(X, y, weights * unit) for unit in (1e-6, 1e6))
    close(small.predict_proba(X), large.predict_proba(X))
    p = mw.LinearClassifier(class_weight="balanced").fit(X, y).predict_proba(X)[:, 1]
    close(p[y].mean() + p[~y].mean(), 1, 1e-3)


def test_without_a_usable_column_it_predicts_the_priors():
    model = mw.LinearClassifier().fit([[1, np.nan]] * 4, list("aaab"))
    close(model.predict_proba([[5, 5]]), [[0.75, 0.25]])
    assert model.coefficients().empty


def test_the_named_coefficients_add_up_to_the_prediction(table):
    X, y = table
    model = mw.LinearRegressor().fit(X, y)
    named = model.coefficients()["coefficient"]
    total = model.intercept_[0] + 40 * named["age", "per unit"] + named["shop", "= b"]
    close(model.predict(pd.DataFrame({"age": [40], "noise": 0, "shop": "b"})), [total])


def test_it_can_be_explained(table, tmp_path):
    X, y = table
    model = mw.LinearClassifier().fit(X[:150], y[:150] > 5.5)
    explanation = mw.explain(model, X[150:], y[150:] > 5.5)
    assert set(explanation.importance.index[:2]) == {"age", "shop"}
    assert "adds to the log-odds of True" in str(mw.explain(model))
    explanation.to_html(tmp_path / "page.html")
    assert f"{model.coef_[0, 0]:.4g}" in (tmp_path / "page.html").read_text()
    assert explanation.to_dict()["coefficients"][0]["coefficient"] == model.coef_[0, 0]


def test_a_date_gives_a_trend_and_a_weekday():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=200)})
    y = 0.1 * np.arange(200) + 5 * (X["day"].dt.day_of_week == 5)
    y += np.random.default_rng(0).normal(0, 0.1, 200)
    assert np.abs(mw.LinearRegressor().fit(X[:170], y[:170]).predict(X[170:]) - y[170:]).max() < 0.5
