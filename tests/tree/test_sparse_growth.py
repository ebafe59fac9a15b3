"""The search on sparse columns, against the dense search on the same cells."""

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.base import clone

import melonwood as mw
from melonwood.ensemble.trees import walks
from melonwood.tree import ranked_table


@pytest.fixture
def search(monkeypatch):
    """Small tables too go through the sparse search."""
    monkeypatch.setattr(ranked_table, "_MOST_CELLS_PER_STORED", 0)
    monkeypatch.setattr(ranked_table, "_FEW_CELLS", 0)


def table(seed, classes, rows=300):
    """Columns that are rare, full, whole, signed, infinite, missing, equal and empty."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 24)) * (random.random((rows, 24)) < np.geomspace(0.01, 1, 24))
    X[:, ::2], X[:, ::3] = X[:, ::2].round(), np.abs(X[:, ::3])
    score = X @ random.normal(size=24) + random.normal(size=rows)
    X[:, 1::4][random.random((rows, 6)) < 0.1] = np.nan
    X[:, 2], X[:, 7], X[:3, 10], X[3:5, 10], X[5:9] = X[:, 20], 0, np.inf, -np.inf, 0
    edges = np.quantile(score, np.arange(1, classes) / max(classes, 1))
    return X, np.digitize(score, edges) if classes else score, random.integers(0, 4, rows) / 3


def assert_same_tree(found, expected):
    for name in "column", "threshold", "missing_branch", "first_child":
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))
    np.testing.assert_allclose(found.value, expected.value)


@pytest.mark.usefixtures("search")
@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (0, {}),
        (0, {"min_samples_leaf": 7}),
        (0, {"max_leaf_nodes": 12}),
        (0, {"monotonic_cst": [1, -1, 0] * 8}),
        (0, {"criterion": "poisson"}),
        (2, {}),
        (2, {"monotonic_cst": [1, -1, 0] * 8, "criterion": "entropy"}),
        (2, {"criterion": "entropy", "min_weight_fraction_leaf": 0.03}),
        (3, {"min_impurity_decrease": 0.004}),
        (9, {}),
        (9, {"criterion": "entropy", "min_samples_leaf": 2}),
    ],
)
def test_cart_grows_the_dense_tree(classes, settings):
    model = (mw.DecisionTreeClassifier if classes else mw.DecisionTreeRegressor)(**settings)
    for seed in range(4):
        X, y, weights = table(seed, classes)
        y = np.maximum(y, 0) if settings.get("criterion") == "poisson" else y
        X, weights = (X.astype(np.float32), None) if seed % 2 else (X, weights)
        found = clone(model).fit(sparse.csc_array(X), y, weights)
        assert_same_tree(found.nodes_, model.fit(X, y, weights).nodes_)


@pytest.mark.usefixtures("search")
def test_several_targets_grow_the_dense_tree():
    X, y, weights = table(0, 0)
    Y, model = np.column_stack([y > 0, np.abs(y) > 2, y > 3]), mw.DecisionTreeClassifier()
    found = clone(model).fit(sparse.csr_array(X), Y, weights)
    assert_same_tree(found.nodes_, model.fit(X, Y, weights).nodes_)


@pytest.mark.usefixtures("search")
@pytest.mark.parametrize(
    "cells",
    [[-3, -1, 0, 0, 0.5, 6], [0, 0, 1, 2, 9], [-8, -2, 0], [-2, 3], [1, 2, 7], [-7, -6, -1]],
)
def test_random_cuts_fall_evenly_between_the_ends(cells):
    forest = mw.ExtraTreesRegressor(600, max_depth=1, bootstrap=False, random_state=0)
    forest.fit(sparse.csr_array(np.c_[np.zeros(len(cells)), cells]), np.arange(len(cells)))
    cuts = forest.trees_.nodes["value"][::3]
    assert stats.kstest(cuts, "uniform", (cells[0], cells[-1] - cells[0])).pvalue > 0.001


@pytest.mark.usefixtures("search")
def test_pruning_by_folds_keeps_the_dense_subtree():
    X, y, _ = table(0, 2)
    model = mw.DecisionTreeClassifier(ccp_alpha="cv", random_state=0)
    assert_same_tree(clone(model).fit(sparse.csr_array(X), y).nodes_, model.fit(X, y).nodes_)


@pytest.mark.usefixtures("search")
def test_columns_are_drawn_as_in_a_dense_table():
    """A stump takes the best of 3 columns out of 12 or, if all 3 are empty, any other."""
    y = np.arange(40) < 20
    X = np.zeros((40, 12))
    for merit, column in enumerate([9, 0, 4, 6]):
        X[: 16 - 4 * merit, column] = 1
    forest = mw.RandomForestClassifier(2000, max_features=3, max_depth=1, bootstrap=False)
    trees = forest.set_params(random_state=0).fit(sparse.csr_array(X), y).trees_
    roots = np.bincount(trees.nodes["slot"][::3] // 2 - 1, minlength=12)[[9, 0, 4, 6]]
    none_of_the_best = stats.hypergeom.pmf(0, 12, np.arange(5), 3)
    expected = -np.diff(none_of_the_best) + none_of_the_best[-1] / 4
    assert stats.chisquare(roots, 2000 * expected).pvalue > 0.001


@pytest.mark.usefixtures("search")
@pytest.mark.parametrize("classes", [0, 2, 9])
def test_a_forest_fits_its_rows_whatever_the_threads(classes):
    X, y, _ = table(1, classes)
    X, y, rows = X[8:], y[8:], sparse.csr_array(X[8:])
    kind = mw.RandomForestClassifier if classes else mw.RandomForestRegressor
    whole = kind(3, bootstrap=False, max_features=2, random_state=0).fit(rows, y)
    np.testing.assert_allclose(whole.predict(X), y)
    extra = (mw.ExtraTreesClassifier if classes else mw.ExtraTreesRegressor)(3, bootstrap=False)
    np.testing.assert_allclose(
        extra.set_params(random_state=0, smoothing=0).fit(rows, y).predict(X), y
    )
    one, two = (kind(30, n_jobs=jobs, random_state=0).fit(rows, y) for jobs in (1, 2))
    np.testing.assert_array_equal(one.predict(rows), two.predict(X))
    np.testing.assert_array_equal(one.feature_importances_, two.feature_importances_)
    twin = kind(30, random_state=0).fit(X, y)
    assert one.oob_score_ == pytest.approx(twin.oob_score_, abs=0.1)
    assert one.impurity_importances_ == pytest.approx(twin.impurity_importances_, abs=0.05)
    assert one.feature_importances_ == pytest.approx(twin.feature_importances_, abs=0.12)


def test_wide_rows_are_walked_as_their_dense_twins(monkeypatch):
    monkeypatch.setattr(walks, "_CACHED_BYTES", 0)
    X, y, _ = table(3, 3)
    X = np.pad(X, [(0, 0), (200, 200)])
    rows, forest = sparse.csr_array(X), mw.RandomForestClassifier(40, random_state=0)
    np.testing.assert_array_equal(forest.fit(X, y).apply(rows), forest.apply(X))
    np.testing.assert_array_equal(
        forest.oob_raw_score(forest.encode(rows)), forest.oob_raw_score(X)
    )


def test_a_well_filled_matrix_gives_the_dense_forest():
    X, y, weights = table(2, 3)
    forest = mw.RandomForestClassifier(10, random_state=0)
    found = clone(forest).fit(sparse.coo_array(X), y, weights)
    np.testing.assert_array_equal(found.trees_.nodes, forest.fit(X, y, weights).trees_.nodes)
    np.testing.assert_array_equal(found.feature_importances_, forest.feature_importances_)


@pytest.mark.usefixtures("search")
def test_a_matrix_that_stores_nothing_gives_one_leaf():
    model = mw.RandomForestRegressor(2, bootstrap=False).fit(sparse.csr_array((4, 3)), [1, 2, 3, 6])
    np.testing.assert_allclose(model.predict(sparse.eye_array(3)), 3)


@pytest.mark.usefixtures("search")
def test_a_pruned_forest_credits_only_the_columns_that_it_keeps():
    X, y, _ = table(0, 2)
    forest = mw.RandomForestClassifier(3, ccp_alpha=0.02, smoothing=0, random_state=0)
    forest.fit(sparse.csr_array(X), y)
    kept = {column for tree in forest for column in tree.tree_.feature if column >= 0}
    assert 0 < len(kept) < 20
    assert set(np.flatnonzero(forest.impurity_importances_)) == kept
