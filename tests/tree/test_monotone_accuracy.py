"""Limits that hold in the data should cost a forest little."""

import numpy as np

import melonwood as mw


def test_a_limited_column_with_free_rivals_costs_a_forest_nothing():
    rng = np.random.default_rng(0)
    grade = rng.normal(size=(3000, 1))
    X = grade + 0.2 * rng.normal(size=(3000, 10))
    y = np.exp(grade[:, 0] / 2) + X[:, 5] - X[:, 6]

    def error(limits):
        model = mw.RandomForestRegressor(20, monotonic_cst=limits, random_state=0)
        return 1 - model.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])

    assert error([1] * 3 + [0] * 7) < error(None)
