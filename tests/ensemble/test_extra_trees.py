"""Extra trees and the random splitter."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest
from sklearn import ensemble
from sklearn.datasets import load_digits, make_friedman1

import melonwood as mw

RNG = np.random.default_rng(0)
COLUMNS = {
    "skewed": RNG.lognormal(size=200),
    "whole numbers with holes": RNG.choice([3.0, 4, 5, 20, 21, 90], 200),
    "many whole numbers": RNG.integers(0, 50, 200) ** 2 * 1.0,
    "hundredths in float32": np.float32(RNG.exponential(size=200).round(2)),
    "two values": RNG.choice([-1e300, 1e300], 200),
}


@pytest.mark.parametrize("x", COLUMNS.values(), ids=COLUMNS)
def test_thresholds_are_uniform_between_the_least_and_the_greatest_value(x):
    forest = mw.ExtraTreesRegressor(1000, max_depth=1, smoothing=0, random_state=0)
    trees = forest.fit(x[:, None], np.arange(200)).trees_
    shares = (trees.nodes["value"][trees.node_start[:-1]] - x.min()) / np.ptp(x)
    assert kstest(shares, "uniform").pvalue > 0.001


def test_a_single_tree_draws_its_thresholds_too():
    x, stump = COLUMNS["skewed"], mw.DecisionTreeRegressor(splitter="random", max_depth=1)
    stumps = mw.BaggingRegressor(stump, 150, bootstrap=False, random_state=0).fit(x[:, None], x)
    thresholds = np.array([one.tree_.threshold[0] for one in stumps.estimators_])
    assert kstest((thresholds - x.min()) / np.ptp(x), "uniform").pvalue > 0.001


def awkward_table(rows=300):
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "wild": np.append(rng.normal(size=rows - 3), [np.inf, -np.inf, 1e300]),
            "close": 1 + rng.integers(0, 4, rows) * np.finfo(float).eps,
            "holed": np.where(rng.random(rows) < 0.3, np.nan, rng.integers(0, 3, rows)),
            "empty": np.nan,
            "colour": rng.choice(["red", "green", "blue", None], rows),
        }
    )


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(
    "model",
    [
        mw.DecisionTreeClassifier(splitter="random", random_state=0),
        mw.ExtraTreesClassifier(3, criterion="entropy", smoothing=0, random_state=0),
        mw.ExtraTreesRegressor(3, smoothing=0, random_state=0),
    ],
)
def test_full_trees_send_each_training_row_to_its_own_target(model, classes):
    X, y = awkward_table(), np.random.default_rng(2).integers(0, classes, 300)
    assert model.fit(X, y).predict(X) == pytest.approx(y)


def test_leaves_keep_their_least_size():
    X, y = make_friedman1(400, random_state=0)
    leaves = mw.ExtraTreesRegressor(5, min_samples_leaf=7, random_state=0).fit(X, y).apply(X)
    assert min(np.unique(own, return_counts=True)[1].min() for own in leaves.T) == 7


@pytest.mark.parametrize("kind", ["ExtraTreesClassifier", "ExtraTreesRegressor"])
def test_trees_are_as_large_and_as_accurate_as_scikit_learn_s(kind):
    is_digits = kind == "ExtraTreesClassifier"
    X, y = load_digits(return_X_y=True) if is_digits else make_friedman1(1500, random_state=0)
    ours, theirs = (
        getattr(library, kind)(30, random_state=0).fit(X[::2], y[::2]) for library in (mw, ensemble)
    )
    assert ours.score(X[1::2], y[1::2]) > theirs.score(X[1::2], y[1::2]) - 0.015
    nodes = sum(tree.tree_.node_count for tree in theirs.estimators_)
    assert len(ours.trees_.nodes) == pytest.approx(nodes, rel=0.1)


def test_noisy_classes_are_smoothed_without_a_bootstrap():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 4))
    chance = 1 / (1 + np.exp(-X[:, 0]))
    y, new = rng.random(1000) < chance, X + [0, 1, 1, 1] * rng.normal(size=X.shape)
    smoothed, plain = (
        mw.ExtraTreesClassifier(40, smoothing=smoothing, random_state=0).fit(X, y)
        for smoothing in ("auto", 0)
    )
    errors = [np.mean((one.predict_proba(new)[:, 1] - chance) ** 2) for one in (smoothed, plain)]
    assert errors[0] < 0.7 * errors[1]
    assert not hasattr(smoothed, "oob_score_")


def test_threads_change_nothing():
    X, y = awkward_table(), np.arange(300) % 3
    one, two = (mw.ExtraTreesClassifier(8, n_jobs=n, random_state=0).fit(X, y) for n in (1, 2))
    assert (one.predict_proba(X) == two.predict_proba(X)).all()


def test_the_command_s_extra_trees_have_out_of_bag_rows():
    X, y = mw.datasets.load_credit(return_X_y=True)
    model, result = mw.train("extra_trees:n_estimators=20", X[:600], y[:600])
    assert isinstance(model, mw.ExtraTreesClassifier)
    assert result.design == "out-of-bag predictions"


@pytest.mark.parametrize("model", [mw.ExtraTreesRegressor, mw.DecisionTreeRegressor])
def test_absolute_error_is_refused_with_its_remedy(model):
    with pytest.raises(mw.InputError, match="GradientBoostingRegressor"):
        model(criterion="absolute_error").fit([[0], [1]], [0, 1])
    with pytest.raises(mw.InputError, match=r"or 'poisson', not 'gini'\.$"):
        model(criterion="gini").fit([[0], [1]], [0, 1])


def test_several_targets_are_learnt_without_a_bootstrap():
    X = np.random.default_rng(0).normal(size=(400, 3))
    numbers = X[:, :2] * [1, 1000]
    for model, y in (mw.ExtraTreesRegressor, numbers), (mw.ExtraTreesClassifier, numbers > 0):
        forest = model(15, random_state=0).fit(X[:300], y[:300])
        assert not hasattr(forest, "oob_score_")
        for target in range(2):
            one = forest.select_target(target)
            assert one.score(X[300:], y[300:, target]) > 0.85
            assert one.feature_importances_.argmax() == target
            assert np.allclose(one.predict(X), forest.predict(X)[:, target])
        pure = model(3, smoothing=0, random_state=0).fit(X, y)
        assert np.allclose(pure.predict(X), y)
