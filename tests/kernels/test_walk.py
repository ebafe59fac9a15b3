"""Both walks down packed trees, against one that takes a row and a node at a time."""

from dataclasses import replace

import numpy as np
import pytest

import melonwood as mw


def naive_leaf(trees, tree, row):
    nodes, at = trees.nodes[trees.node_start[tree] :], 0
    while nodes[at]["jump"]:
        column, missing_right = divmod(int(nodes[at]["slot"]) - 2, 2)
        value, (start, end) = float(row[column]), trees.level_start[column : column + 2]
        if end > start:
            value = trees.level_keys[tree, start + (0 if np.isnan(value) else int(value) + 1)]
        right = missing_right if np.isnan(value) else value > nodes[at]["value"]
        at += int(nodes[at]["jump"]) + right
    return at


def forest_and_rows(kind, dtype):
    """A forest grown on float64, and rows that lie on its thresholds or next to them."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4)) * [1, 1e-50, 1e30, 1]
    X[:, 3] = rng.integers(6, size=len(X))
    y = (X / X.std(axis=0)).sum(axis=1) + rng.normal(size=len(X))
    if kind != "numbers":
        X[rng.random(X.shape) < 0.1] = np.nan
    categories = [3] if kind == "categories" else None
    model = mw.RandomForestRegressor(3, categorical_features=categories, random_state=0).fit(X, y)
    trees, rows = model.trees_, model.encode(X)[:300].astype(dtype)
    for column in range(3):
        cuts = trees.nodes["value"][trees.nodes["slot"] >> 1 == column + 1]
        cuts = rng.choice(cuts[np.isfinite(cuts)], len(rows)).astype(dtype)
        near = np.nextafter(cuts, cuts + rng.integers(-1, 2, len(rows)).astype(dtype) * 1e30)
        rows[:, column] = np.where(np.isnan(rows[:, column]), np.nan, near)
    return trees, rows


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["numbers", "missing", "categories"])
def test_rows_reach_their_leaves_however_many_they_are(kind, dtype):
    trees, rows = forest_and_rows(kind, dtype)
    expected = np.array([[naive_leaf(trees, tree, row) for row in rows] for tree in range(3)])
    values = trees.nodes["value"][expected + trees.node_start[:-1, None]]
    for walked in trees, replace(trees, node_weight=None):
        for count in 1, 63, 64, 81, 257, 300:
            for some in rows[:count], np.asfortranarray(rows[:count]):
                assert walked.leaves(some, 1).tolist() == expected[:, :count].tolist()
                assert walked.totals(some, 1)[:, 0].tolist() == sum(values)[:count].tolist()


@pytest.mark.parametrize("count", [10, 300])
def test_skipped_pairs_are_left_alone(count):
    trees, rows = forest_and_rows("categories", np.float32)
    skip = np.random.default_rng(1).random((3, count)) < 0.6
    leaves, totals = np.full(skip.shape, -1, np.int32), np.zeros((count, 1))
    trees.walk(rows[:count], 1, skip, leaves, totals)
    reached = trees.leaves(rows[:count], 1)
    values = trees.nodes["value"][reached + trees.node_start[:-1, None]]
    assert leaves.tolist() == np.where(skip, -1, reached).tolist()
    assert totals[:, 0].tolist() == sum(values * ~skip).tolist()
