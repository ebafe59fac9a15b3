"""Which rows `IsolationForest.predict` calls outliers by default."""

import numpy as np
import pandas as pd
import pytest

import melonwood as mw


def flagged(training, rows=None):
    model = mw.IsolationForest(random_state=0).fit(training)
    return model.predict(training if rows is None else rows) == -1


def categories(random, odds, columns):
    cells = random.choice(list("abcdefghij")[: len(odds)], (2000, columns), p=odds)
    return pd.DataFrame(cells).add_prefix("c").assign(x=random.random(2000))


@pytest.mark.parametrize("columns", [1, 2, 5, 30])
@pytest.mark.parametrize("draw", ["uniform", "normal"])
def test_plain_numbers_have_hardly_any(draw, columns):
    X = getattr(np.random.default_rng(0), draw)(size=(3000, columns))
    assert flagged(X).mean() < 0.02


@pytest.mark.parametrize("odds", [[0.5, 0.5], [0.1] * 10, [0.7, 0.2, 0.1]])
@pytest.mark.parametrize("columns", [3, 10])
def test_categories_have_hardly_any(odds, columns):
    assert flagged(categories(np.random.default_rng(0), odds, columns)).mean() < 0.02


def test_a_real_table_has_few(credit):
    assert 0 < flagged(credit[0]).mean() < 0.04


@pytest.mark.parametrize("planted", [1, 20, 200])
@pytest.mark.parametrize("draw", ["uniform", "normal"])
def test_planted_rows_are_flagged_however_many(draw, planted):
    X = getattr(np.random.default_rng(0), draw)(size=(3000, 5))
    X[:planted] += 6 * X.std() * np.random.default_rng(1).choice([-1, 1], (planted, 5))
    found = flagged(X)
    assert found[:planted].all()
    assert found[planted:].mean() < 0.02


@pytest.mark.parametrize("draw", ["uniform", "normal"])
def test_a_new_row_far_out_in_one_column_is_flagged(draw):
    X = getattr(np.random.default_rng(0), draw)(size=(3000, 5))
    new = X[:50].copy()
    new[:, 2] = X.mean() + 10 * X.std()
    assert flagged(X, new).all()


@pytest.mark.parametrize(("fitted", "scored"), [("f8", "f4"), ("f4", "f8")])
@pytest.mark.parametrize("constant", [0.1, -0.7, 1e9 + 1])
def test_rounding_to_float32_makes_no_row_odd(fitted, scored, constant):
    X = np.c_[np.random.default_rng(0).normal(size=(500, 3)), np.full(500, constant)]
    model = mw.IsolationForest(random_state=0).fit(X.astype(fitted))
    expected = model.anomaly_score(X.astype(fitted))
    np.testing.assert_allclose(
        model.anomaly_score(X.astype(scored)), expected, atol=0.002, equal_nan=False
    )
    assert (model.predict(X * [1, 1, 1, 1.001]) == -1).mean() > 0.9
