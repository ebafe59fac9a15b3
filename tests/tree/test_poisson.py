"""The Poisson criterion, against scikit-learn's."""

import numpy as np
import pytest
from sklearn import tree
from sklearn.metrics import mean_poisson_deviance

import melonwood as mw
from melonwood._errors import InputError

KINDS = [mw.DecisionTreeRegressor, mw.RandomForestRegressor, mw.ExtraTreesRegressor]


def counts(seed, rows=400):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=(rows, 2)), rng.integers(0, 6, rows)].astype(np.float32)
    return X, rng.poisson(np.exp(X[:, 0] + X[:, 2] / 3 - 1)) * 1.0


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rules", [{"max_depth": 3}, {"min_impurity_decrease": 0.02}])
def test_a_tree_is_scikit_learn_s(seed, rules):
    (X, y), weights = counts(seed), np.random.default_rng(seed).uniform(1, 3, 400)
    ours, theirs = (
        library.DecisionTreeRegressor(criterion="poisson", **rules).fit(X, y, weights)
        for library in (mw, tree)
    )
    assert ours.predict(X) == pytest.approx(theirs.predict(X))
    assert np.sort(ours.tree_.impurity) == pytest.approx(np.sort(theirs.tree_.impurity))


def test_a_forest_s_grid_finds_the_exact_tree_where_values_are_few():
    X, y = counts(0)
    rules = {"criterion": "poisson", "max_depth": 3, "max_features": None}
    forest = mw.RandomForestRegressor(1, bootstrap=False, **rules).fit(X.round(), y)
    expected = tree.DecisionTreeRegressor(**rules).fit(X.round(), y).predict(X.round())
    assert forest.predict(X.round()) == pytest.approx(expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scale", [1e-160, 1, 1e160])
def test_no_leaf_predicts_zero_at_any_scale(kind, scale):
    X, y = counts(0, 200)
    trees = kind(criterion="poisson", random_state=0).fit(X, y * scale).as_trees().trees
    first = next(iter(trees))
    assert len(first) > 50
    assert first.value.min() > 0


def test_pruning_goes_by_the_deviance():
    (X, y), (X_new, y_new) = counts(0), counts(1)
    full = mw.DecisionTreeRegressor(criterion="poisson").fit(X, y)
    pruned = full.prune_with(X_new, y_new)
    curve = pruned.pruning_
    for errors, rows, truth in (curve.errors, X_new, y_new), (curve.training_errors, X, y):
        deviance = mean_poisson_deviance(truth, pruned.predict(rows))
        assert errors[curve.chosen] == pytest.approx(deviance / 2)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("y", "message"), [([1, -2], "holds -2"), ([0, 0], "0 in every row")])
def test_a_target_without_a_deviance_is_refused(kind, y, message):
    with pytest.raises(InputError, match=message):
        kind(criterion="poisson").fit([[0], [1]], y)
