"""A linear model under monotone limits, against SciPy's bounded least squares."""

import numpy as np
import pytest
from scipy.optimize import lsq_linear

import melonwood as mw


@pytest.mark.parametrize("seed", range(8))
def test_slopes_are_the_best_of_their_signs(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(100, 6)) @ rng.normal(size=(6, 6))
    y, signs = X @ rng.normal(size=6) + rng.normal(size=100), np.array([1, -1, 1, -1, 1, 0])
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    expected = lsq_linear(X - X.mean(axis=0), y - y.mean(), bounds, method="bvls").x
    model = mw.LinearRegressor(alpha=0, monotonic_cst=signs.tolist()).fit(X, y)
    assert model.coef_ == pytest.approx(expected, abs=1e-6)


def test_a_lone_column_that_goes_the_other_way_leaves_the_prior():
    model = mw.LinearClassifier(monotonic_cst=[1]).fit([[0], [1], [2], [3]], [1, 0, 0, 0])
    assert model.predict_proba([[0], [9]])[:, 1] == pytest.approx([0.25, 0.25])
