"""A forest's search for a cut, against a single tree's, which is tested against brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import melonwood as mw
from melonwood.ensemble.trees import growing

ONE_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": None, "random_state": 0}


def stump_risks(X, y, weights, criterion, **limits):
    """The training risk of the forest's stump, and of the exact one."""
    task = "Regressor" if criterion == "squared_error" else "Classifier"
    settings = {"criterion": criterion, "max_depth": 1} | limits
    forest = getattr(mw, f"RandomForest{task}")(**ONE_TREE, **settings)
    tree = getattr(mw, f"DecisionTree{task}")(**settings)
    risks = []
    for model in forest.fit(X, y, weights), tree.fit(X, y, weights):
        if task == "Regressor":
            losses = (model.predict(X) - y) ** 2
        else:
            own = model.predict_proba(X)[y[:, None] == model.classes_]
            losses = -np.log2(own) if criterion == "entropy" else 1 - own
        risks.append(np.average(losses, weights=weights))
    return risks


tasks = [("squared_error", 1000), ("gini", 2), ("gini", 5), ("entropy", 2), ("entropy", 5)]


@given(
    seed=st.integers(0, 10**6),
    shape=st.sampled_from([(2, 99), (9, 99), (15, 99), (16, 14), (700, 14), (1500, 3)]),
    task=st.sampled_from(tasks),
    leaf=st.sampled_from([1, 4]),
)
def test_few_rows_or_few_values_get_the_best_cut(seed, shape, task, leaf):
    rng, (rows, distinct), (criterion, targets) = np.random.default_rng(seed), shape, task
    X = np.where(
        rng.random((rows, 3)) < [0, 0, 0.3], np.nan, rng.integers(distinct, size=(rows, 3))
    )
    y, weights = rng.integers(targets, size=rows), rng.lognormal(size=rows)
    ours, best = stump_risks(X, y, weights, criterion, min_samples_leaf=leaf)
    assert ours == pytest.approx(best, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("criterion", ["squared_error", "gini", "entropy"])
@pytest.mark.parametrize("step", [0.004, 0.37, 0.996])
def test_refining_finds_a_step_among_many_values(criterion, step):
    rng = np.random.default_rng(0)
    X = rng.random((50_000, 3))
    y = (X[:, 1] > step).astype(int)
    settings = {"criterion": criterion, "max_depth": 1} | ONE_TREE
    forest = mw.RandomForestRegressor if criterion == "squared_error" else mw.RandomForestClassifier
    guess = forest(**settings).fit(X, y, rng.uniform(0.5, 1, 50_000)).predict(X)
    assert np.mean((guess > 0.5) != y) < 0.001


@pytest.mark.parametrize("classes", [0, 2, 5])
def test_laying_like_rows_together_changes_no_tree(monkeypatch, classes):
    # Whole numbers add up exactly, so even the ties fall the same way.
    rng = np.random.default_rng(0)
    X = rng.integers([3, 200, 70_000], size=(3000, 3)) * [1, 0.5, 1]
    y = (X[:, 0] + X[:, 1] // 30 + (rng.random(3000) < 0.1)) % (classes or 9)
    forest = mw.RandomForestClassifier if classes else mw.RandomForestRegressor
    model = forest(5, smoothing=0, random_state=0, min_samples_leaf=1, max_features=2)
    as_given = model.fit(X, y).trees_
    monkeypatch.setattr(growing, "_MOST_CACHED_ROWS", 1)
    monkeypatch.setattr(growing, "_ALIKE_ROWS", 20)
    together = model.fit(X, y).trees_
    if classes:
        assert np.array_equal(together.nodes, as_given.nodes)
    else:  # Sums are taken about another row, so a tie may round another way.
        assert len(together.nodes) == pytest.approx(len(as_given.nodes), rel=0.05)
        assert model.oob_score_ > 0.9
        in_bag = model.bags_.counts(slice(1))[0] > 0
        assert np.array_equal(together[:1].totals(X, 1)[in_bag, 0], y[in_bag])


@pytest.mark.parametrize("wild", [3.4e38, 1e99, 1e150])
@pytest.mark.parametrize("kind", [mw.RandomForestRegressor, mw.DecisionTreeRegressor])
def test_a_wild_target_leaves_the_other_rows_their_splits(kind, wild):
    X, X_new = np.random.default_rng(0).normal(size=(2, 1000, 3))
    model = kind(random_state=0).fit(X, np.r_[wild, X[1:, 0]])
    assert np.median(np.abs(model.predict(X_new) - X_new[:, 0])) < 0.03


def test_a_light_row_gains_no_more_than_it_weighs():
    model = mw.RandomForestRegressor(min_impurity_decrease=1e-6, **ONE_TREE)
    model.fit([[0], [1], [2]], [0, 0, 1], sample_weight=[1, 1, 1e-8])
    assert len(model.trees_.nodes) == 1


@pytest.mark.parametrize("unit", [0.1, 0.3, 1 / 7])
def test_the_unit_of_the_weights_does_not_steer_the_missing_values(unit):
    X, y = np.arange(20.0)[:, None], [0] * 10 + [1] * 8 + [2, 1]
    tree = mw.DecisionTreeClassifier().fit(X, y, sample_weight=np.full(20, unit))
    assert tree.predict([[np.nan]]) == [0]


@pytest.mark.parametrize(("classes", "criterion"), [(2, "gini"), (2, "entropy"), (7, "gini")])
def test_counting_in_sixteen_bits_changes_no_tree(monkeypatch, classes, criterion):
    rng = np.random.default_rng(0)
    X = rng.integers([2, 5, 16, 300, 10**6], size=(75_001, 5)).astype(float)
    X[rng.random(len(X)) < 0.1, 3] = np.nan
    y = (np.nansum(X / np.nanmax(X, axis=0), axis=1) * 4 + rng.normal(size=len(X))).astype(int)
    settings = {"criterion": criterion, "min_samples_split": 30, "oob_score": False}
    model = mw.RandomForestClassifier(1, smoothing=0, random_state=0, **settings)
    counted = model.fit(X, y % classes).trees_
    monkeypatch.setattr(growing, "MOST_DRAWS", 0)
    assert np.array_equal(model.fit(X, y % classes).trees_.nodes, counted.nodes)


@pytest.mark.parametrize("edge", [3, 40])
def test_the_best_cut_of_a_large_node_must_leave_enough_rows(edge):
    X = np.repeat(np.arange(8.0), [edge, *[100] * 7])[:, None]
    y = 100 * (X[:, 0] == 0) + (X[:, 0] > 4)
    ours, best = stump_risks(X, y, None, "squared_error", min_samples_leaf=5)
    assert ours == pytest.approx(best)


def test_a_forbidden_cut_wins_no_tie():
    X = np.repeat([0.0, 1, 2], [1, 23, 46])[:, None]
    y = np.repeat([0, 1, 0, 1, 0], [1, 2, 21, 3, 43])
    leaves = mw.DecisionTreeClassifier(min_samples_leaf=5).fit(X, y).apply(X)
    assert np.unique(leaves, return_counts=True)[1].tolist() == [24, 46]


def test_columns_that_fill_a_batch_exactly():
    # With bounds checks: the last class's lanes overrun the last column.
    rng = np.random.default_rng(0)
    X, y = rng.integers(2, size=(2048, 4)), rng.integers(3, size=2048)
    ours, best = stump_risks(X, y, rng.uniform(1, 2, 2048), "gini")
    assert ours == pytest.approx(best)


def test_rows_of_almost_no_weight_are_still_told_apart():
    X = np.arange(100.0)[:, None]
    tree = mw.DecisionTreeRegressor().fit(X, X[:, 0], np.where(X[:, 0] < 50, 1, 1e-310))
    assert len(np.unique(tree.apply(X[51:]))) == 49
