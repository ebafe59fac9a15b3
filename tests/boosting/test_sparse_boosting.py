"""Boosting on sparse tables, against the same tables made dense."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sparse_tables import classes_of, mostly_zeros

import melonwood as mw
from melonwood.boosting import base, booster, sparse_features, workspace
from melonwood.data.sparse import sparse_matrix

SETTINGS = [
    {},
    {"max_bins": 7},
    {"min_samples_leaf": 9},
    {"min_samples_leaf": 5, "subsample": 0.6, "max_features": 0.3},
    {"max_leaf_nodes": 12},
    {"max_depth": None},
    {"n_estimators": "auto", "learning_rate": 0.5},
]


def assert_same_trees(model, cells, y, **options):
    rows = sparse.csr_array(cells)
    twin = type(model)(**model.get_params()).fit(cells, y, **options)
    model.fit(rows, y, **options)
    expected = twin.raw_score(twin.encode(cells))
    np.testing.assert_array_equal(model.raw_score(model.encode(rows)), expected)
    np.testing.assert_array_equal(model.feature_importances_, twin.feature_importances_)
    for own, other in zip(model.trees_.by_output, twin.trees_.by_output, strict=True):
        np.testing.assert_array_equal(own.nodes, other.nodes)
        np.testing.assert_array_equal(own.node_weight, other.node_weight)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_trees_are_those_of_the_dense_table(classes, settings):
    cells, target = mostly_zeros()
    kind = mw.GradientBoostingClassifier if classes else mw.GradientBoostingRegressor
    model = kind(**{"n_estimators": 8, "random_state": 0} | settings)
    assert_same_trees(model, cells, classes_of(target, classes) if classes else target)


@pytest.mark.parametrize(
    "settings", [{"loss": "absolute_error"}, {"monotonic_cst": [1, 0, -1, 0] * 10}], ids=str
)
def test_weights_medians_and_monotone_limits(settings):
    cells, target = mostly_zeros(seed=1)
    model = mw.GradientBoostingRegressor(8, random_state=0, **settings)
    assert_same_trees(model, cells, target, sample_weight=np.arange(300) % 4)


@pytest.mark.parametrize("strip", [500, 10_000])
def test_threads_strips_and_rebuilt_histograms_change_nothing(monkeypatch, strip):
    monkeypatch.setattr(sparse_features, "_STRIP_CELLS", strip)
    monkeypatch.setattr(sparse_features, "_CELLS_FOR_SHARDS", 0)
    monkeypatch.setattr(booster, "_CELLS_PER_THREAD", 1)
    monkeypatch.setattr(workspace, "_HISTOGRAM_BYTES", 1)
    cells, target = mostly_zeros(5000, 90)
    model = mw.GradientBoostingClassifier(4, max_leaf_nodes=20, min_samples_leaf=3, n_jobs=3)
    assert_same_trees(model.set_params(random_state=0), cells, classes_of(target))


@pytest.mark.parametrize("value", [0, 2, np.nan])
def test_a_table_that_cannot_be_split(value):
    model = mw.GradientBoostingRegressor(3, random_state=0)
    assert_same_trees(model, np.full((9, 2), value, float), np.arange(9.0))


def test_a_large_dense_table_of_zeros_goes_the_sparse_way_to_the_same_trees(monkeypatch):
    cells, target = mostly_zeros()
    X = pd.get_dummies(np.arange(300) * 7 % 150, prefix="is").assign(a=cells[:, 0], b=target)
    X["grade"] = pd.Categorical.from_codes(np.arange(300) % 4 - 1, list("abc"), ordered=True)
    model, y = mw.GradientBoostingRegressor(8, random_state=0), target + 3 * X["is_7"]
    expected = model.fit(X, y).trees_.by_output[0].nodes
    monkeypatch.setattr(sparse_features, "_CELLS_WORTH_CONVERTING", range(10**6))
    monkeypatch.setattr(sparse_features, "_MANY_BINS", 10)
    assert not sparse_features.is_mostly_one_hot(cells * (abs(cells) > 1))
    monkeypatch.delattr(base, "Features")
    np.testing.assert_array_equal(model.fit(X, y).trees_.by_output[0].nodes, expected)


def test_a_table_of_many_bins_gives_rare_columns_fewer(monkeypatch):
    monkeypatch.setattr(sparse_features, "_MANY_BINS", 0)
    cells = np.zeros((6000, 4))
    cells[:64, 0], cells[:4, 1] = np.arange(1, 65), [-2, -1, 3, 4]
    cells[:5000, 2], cells[:2, 3] = np.arange(1, 5001), [np.nan, -1]
    matrix = sparse_matrix(sparse.csr_array(cells))
    features = sparse_features.SparseFeatures(matrix, np.zeros(4, np.int8), 1, 255, 1)
    edges = {c: features.edges[s : s + n - 1].tolist() for c, s, n in features.sources.tolist()}
    assert edges[0] == [0.5, 15.5, 31.5, 47.5, 63.5]
    assert edges[1] == [-1.5, -0.5, 1.5]
    assert len(edges[2]) == 254
    assert edges[2][0] == 0.5
    assert edges[3] == [-0.5]


def test_features_past_those_that_are_drawn_are_still_used(monkeypatch):
    monkeypatch.setattr(sparse_features, "_MOST_DRAWN", 16)
    flags = sparse.random_array((400, 70), density=0.2, rng=0, format="csr").sign()
    model = mw.GradientBoostingRegressor(20, max_features=0.25, max_depth=1, random_state=0)
    importances = model.fit(flags, flags.toarray()[:, 66]).feature_importances_
    assert importances.argmax() == 66
    assert np.count_nonzero(importances) > 1
