"""The exact grower, against a search that tries every split of every node."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from melonwood.tree.binary import grow_binary_tree
from melonwood.tree.parameters import GrowthParameters

RULES = {
    "entropy": False,
    "max_features": 99,
    "max_depth": 99,
    "max_leaves": None,
    "min_split_rows": 2,
    "min_leaf_rows": 1,
    "min_leaf_share": 0.0,
    "min_gain_share": 0.0,
}


def risk(case, rows):
    """Weight times impurity, from the definitions."""
    y, w = case.y[rows], case.weights[rows]
    if not case.classes:
        return np.sum(w * (y - np.average(y, weights=w)) ** 2)
    shares = np.bincount(y, w) / w.sum()
    shares = shares[shares > 0]
    return w.sum() * (-shares @ np.log2(shares) if case.rules.entropy else 1 - shares @ shares)


def left_sides(cells, is_category):
    gaps, values = np.isnan(cells), np.unique(cells[~np.isnan(cells)])
    if is_category:
        subsets = [s for size in range(len(values) + 1) for s in combinations(values, size)]
        sides = [np.isin(cells, subset) for subset in subsets]
    else:
        sides = [cells <= value for value in values]
    return sides + [side | gaps for side in sides]


def best_gain(case, rows):
    least_weight = case.rules.min_leaf_share * case.weights.sum()
    gains = [
        risk(case, rows) - risk(case, rows[left]) - risk(case, rows[~left])
        for column, levels in enumerate(case.levels)
        for left in left_sides(case.X[rows, column], levels > 0)
        if min(left.sum(), (~left).sum()) >= case.rules.min_leaf_rows
        and min(case.weights[rows[left]].sum(), case.weights[rows[~left]].sum()) >= least_weight
    ]
    return max(gains, default=None)


def branches(tree, node, cells):
    listed = slice(*tree.level_start[node : node + 2])
    known = dict(zip(tree.levels[listed], tree.level_branch[listed], strict=True))
    taken = [known.get(c, -1) for c in cells] if known else cells > tree.threshold[node]
    return np.where(np.isnan(cells), tree.missing_branch[node], taken)


def make_case(seed, rows, classes, distinct, **rules):
    rng = np.random.default_rng(seed)
    levels = np.array([0, 0, rng.integers(1, 6)])
    X = np.c_[rng.integers(distinct, size=(rows, 2)) / [1, -7], rng.integers(levels[2], size=rows)]
    X[rng.random(X.shape) < rng.choice([0, 0.2], size=3)] = np.nan
    y = rng.integers(classes, size=rows).astype(np.int32) if classes else rng.normal(size=rows)
    weights = rng.choice([1.0, 0.3, 4.0][: rng.integers(1, 4)], size=rows)
    rules = GrowthParameters(**RULES | {"max_features": 3} | rules)
    return SimpleNamespace(X=X, y=y, weights=weights, levels=levels, classes=classes, rules=rules)


def grow(case):
    return grow_binary_tree(case.X, case.levels, case.y, case.weights, case.classes, case.rules, 0)


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    rows=st.sampled_from([2, 7, 17, 40, 90]),
    task=st.sampled_from([(0, False), (2, False), (2, True), (4, False), (4, True)]),
    distinct=st.sampled_from([2, 6, 10**6]),
    leaf_rows=st.sampled_from([1, 1, 3]),
    leaf_share=st.sampled_from([0, 0, 0.0713]),
)
def test_every_split_is_the_best_there_is(seed, rows, task, distinct, leaf_rows, leaf_share):
    classes, entropy = task
    limits = {"min_leaf_rows": leaf_rows, "min_leaf_share": leaf_share, "max_depth": 4}
    case = make_case(seed, rows, classes, distinct, entropy=entropy, **limits)
    tree, waiting = grow(case), [(0, np.arange(rows), 0)]
    while waiting:
        node, here, depth = waiting.pop()
        assert tree.weight[node] == pytest.approx(case.weights[here].sum())
        assert tree.impurity[node] * tree.weight[node] == pytest.approx(risk(case, here), abs=1e-9)
        targets = np.eye(classes)[case.y[here]] if classes else case.y[here, None]
        assert tree.value[node] == pytest.approx(np.average(targets, 0, case.weights[here]))
        if not tree.child_count[node]:
            assert depth == 4 or len(set(case.y[here])) == 1 or best_gain(case, here) is None
            continue
        taken = branches(tree, node, case.X[here, tree.column[node]])
        sides = [here[taken == 0], here[taken == 1]]
        gain = risk(case, here) - sum(risk(case, side) for side in sides)
        assert gain == pytest.approx(best_gain(case, here), abs=1e-9)
        waiting += [(tree.first_child[node] + i, side, depth + 1) for i, side in enumerate(sides)]


@pytest.mark.parametrize("rows", [3_000, 70_000])
@pytest.mark.parametrize(
    "limit", [{"max_depth": 6}, {"max_leaf_nodes": 37}, {"min_impurity_decrease": 1e-3}]
)
def test_large_nodes_and_size_limits_match_scikit_learn(rows, limit):
    from sklearn.tree import DecisionTreeRegressor

    rng = np.random.default_rng(0)
    X = np.c_[rng.permutation(rows), rng.permutation(rows) // 9, rng.integers(5, size=rows)] / 1.0
    y = np.sin(X[:, 0] / rows * 9) + X[:, 1] / rows * X[:, 2] + rng.normal(size=rows) / 9
    theirs = DecisionTreeRegressor(**limit).fit(X, y)
    rules = GrowthParameters.of(theirs, *X.shape)
    tree = grow_binary_tree(X, np.zeros(3, np.int64), y, np.ones(rows), 0, rules, 0)
    np.testing.assert_allclose(
        np.sort(tree.value.ravel()), np.sort(theirs.tree_.value.ravel()), equal_nan=False
    )


def test_many_levels_of_many_classes_are_ordered_along_their_main_difference():
    rng = np.random.default_rng(0)
    X = rng.integers(40, size=(4000, 1)) / 1.0
    y = (2 * (X[:, 0] % 2) + rng.integers(2, size=4000)).astype(np.int32)
    rules = GrowthParameters(**RULES | {"max_features": 1, "max_depth": 1})
    tree = grow_binary_tree(X, np.array([40]), y, np.ones(4000), 4, rules, 0)
    assert len(set(zip(tree.levels % 2, tree.level_branch, strict=True))) == 2
