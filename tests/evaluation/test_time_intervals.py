"""The interval of one model's score in time order."""

import numpy as np
import pandas as pd
import pytest

import melonwood as mw


def test_one_bad_stretch_does_not_bring_a_perfect_score_into_the_interval():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"t": np.arange(240), "x": random.normal(size=240)})
    y = X["x"] + random.normal(size=240) * np.where(X["t"] >= 230, 20, 1)
    mean, low, high = mw.compare(["linear"], X, y, time="t").summary.loc["linear"].iloc[:3]
    assert 0 < low < mean < 2 * mean < high
    assert low * high == pytest.approx(mean**2)


def test_the_headline_names_the_baseline_that_was_not_beaten():
    days = pd.date_range("2024-01-01", periods=140)
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=140)})
    result = mw.evaluate("linear", X, 10.5 * (days.day_of_week > 4), time=days, task="regression")
    assert result.headline == "The linear model is not shown to beat the same-weekday baseline"
