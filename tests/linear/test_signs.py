"""A linear model under monotonic constraints, against SciPy's bounded least squares."""

import numpy as np
import pytest
from scipy import sparse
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


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_limited_column_levels_off_at_wild_values_and_a_code_is_missing(form):
    X = np.linspace(1, 2, 100)[:, None]
    y, asked = 2 * X[:, 0], np.array([[-1e12], [-1e9], [0], [3], [1e9], [1e12]])
    found = mw.LinearRegressor(monotonic_cst=[1]).fit(form(X), y).predict(form(asked))
    assert found == pytest.approx([-97.5, -97.5, 0, 6, 103.5, 103.5], abs=1)

    X[:5], y[:5] = 99999999, -1
    coded = mw.LinearRegressor(monotonic_cst=[1]).fit(form(X), y)
    assert coded.predict(form(X)) == pytest.approx(y, abs=0.01)
