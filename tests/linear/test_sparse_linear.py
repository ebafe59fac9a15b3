"""The linear models on sparse tables, against the same tables made dense."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sparse_tables import classes_of, mostly_zeros

import melonwood as mw
from melonwood.linear import solving


def table(rows):
    cells, target = mostly_zeros(rows)
    cells[:, 30:] += 1  # Too few zeros for 0 to be the usual value
    cells[:, 0] += 2000  # Far from 0
    cells[:, 12] = np.where(cells[:, 12] != 0, 2000 + np.arange(rows) % 30, 0)  # Its 0 is wild.
    cells[3, 16] = 99_999_999
    return cells, target


@pytest.mark.parametrize("scaling", ["zscore", "minmax"])
@pytest.mark.parametrize(("rows", "classes"), [(300, 0), (300, 2), (300, 3), (25, 0), (25, 2)])
def test_the_model_is_that_of_the_dense_table(rows, classes, scaling):
    cells, target = table(rows)
    model = (mw.LinearClassifier if classes else mw.LinearRegressor)(scaling=scaling)
    y, weights = classes_of(target, classes) if classes else target, np.arange(rows) % 4
    twin = clone(model).fit(cells, y, weights)
    model.fit(sparse.csc_array(cells), y, weights)
    for name in "low", "high", "mean", "scale":
        np.testing.assert_allclose(getattr(model.terms_, name), getattr(twin.terms_, name), 1e-9)
    new = table(300)[0][::-1] * 1.001
    expected = twin.raw_score(new)
    found = model.raw_score(model.encode(sparse.csr_array(new)))
    np.testing.assert_allclose(found, model.raw_score(new), atol=1e-8)
    np.testing.assert_allclose(found, expected, atol=0.02 if classes else 1e-5, rtol=0.01)
    own = np.average(model.feature_scores(cells), axis=0, weights=weights)
    np.testing.assert_allclose(model.mean_scores_, own, atol=1e-8)


@pytest.mark.parametrize("classes", [0, 3])
def test_rare_words_are_shrunk_and_the_penalty_suits_held_out_rows(classes):
    words = sparse.random_array((500, 260), density=0.02, rng=0, format="lil")
    words[:, :3] = np.random.default_rng(0).random((500, 3)) < 0.3
    words = words.tocsr()
    target = words[:, :3] @ [1, 2, 4] + np.random.default_rng(1).normal(0, 0.5, 500)
    y = classes_of(target, classes) if classes else target
    y[0] = 3  # A class of one row
    kind = mw.LinearClassifier if classes else mw.LinearRegressor
    model, twin = kind().fit(words[:200], y[:200]), kind().fit(words[:200].toarray(), y[:200])
    np.testing.assert_allclose(model.coef_, twin.coef_, atol=0.05, rtol=0.05)
    assert (model.terms_.low <= 0).all()
    by_deviation = kind(scaling="zscore").fit(words[:200], y[:200])
    assert model.score(words[200:], y[200:]) > by_deviation.score(words[200:], y[200:]) + 0.1


@pytest.mark.parametrize("shape", [(30, 8), (8, 30)])
@pytest.mark.parametrize("most", [1, 100])
def test_a_shift_counts_as_added_to_every_row(monkeypatch, shape, most):
    monkeypatch.setattr(solving, "_MOST_FOR_EIGENVALUES", most)
    cells = sparse.random_array(shape, density=0.3, rng=0, format="csr")
    shift, roots = np.linspace(-1, 1, shape[1]), np.linspace(1, 2, shape[0])
    expected = solving._spectrum(solving.Design(cells.toarray() + shift), roots)
    np.testing.assert_allclose(solving._spectrum(solving.Design(cells, shift), roots), expected)


@pytest.mark.parametrize("value", [0, 2, np.nan])
def test_a_table_without_differences_gives_the_mean(value):
    rows = sparse.csr_array(np.full((4, 2), value, float))
    assert mw.LinearRegressor().fit(rows, [1, 2, 3, 6]).predict(rows).tolist() == [3] * 4
