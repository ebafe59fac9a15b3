"""A linear model carries a real trend on, and no other."""

import numpy as np
import pandas as pd
import pytest

import melonwood as mw


def sales(days, slope):
    X, day = pd.DataFrame({"day": pd.date_range("2020", periods=days)}), np.arange(days)
    seasons = 20 * np.sin(2 * np.pi * day / 365.25) + 10 * (X["day"].dt.day_of_week > 4)
    return X, 100 + slope * day + seasons + np.random.default_rng(0).normal(0, 2, days)


@pytest.mark.parametrize(("days", "slope"), [(1300, 0.005), (700, 0.02), (1300, 0), (700, 0)])
def test_a_trend_beside_seasons_is_kept_only_if_it_is_real(days, slope):
    X, y = sales(days, slope)
    model = mw.LinearRegressor().fit(X[:-120], y[:-120])
    assert model.schema_.columns[0].running == bool(slope)
    assert abs(np.mean(y[-120:] - model.predict(X[-120:]))) < 1


@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifier_keeps_a_trend_beside_seasons(classes):
    X, y = sales(1300, 0.01)
    model = mw.LinearClassifier().fit(X, pd.qcut(y, classes, labels=False))
    assert model.schema_.columns[0].running
