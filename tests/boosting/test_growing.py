"""One booster with every setting given: its splits and leaves."""

from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_boosting import Settings, training_scores
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import melonwood as mw
from melonwood.boosting import workspace

Classifier, Regressor = mw.GradientBoostingClassifier, mw.GradientBoostingRegressor

SETTINGS = st.builds(
    Settings,
    n_estimators=st.integers(1, 3),
    learning_rate=st.sampled_from([0.1, 0.5]),
    max_depth=st.sampled_from([1, 2, 3]),
    max_leaf_nodes=st.sampled_from([None, 3, 5]),
    min_samples_leaf=st.sampled_from([1, 6]),
    l2_regularization=st.sampled_from([0.3, 3.0]),
)


def table(seed, rows=90, columns=None):
    """Tied cells, some missing. The weights are all different, so that no two gains tie."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 7, (rows, columns or rng.choice([1, 3, 10, 18]))).astype(float)
    y = np.sin(X[:, 0]) + X[:, -1] / 3 + rng.normal(size=rows)
    X[rng.random(X.shape) < rng.choice([0, 0.2])] = np.nan
    weights = rng.lognormal(size=rows)
    return X, y, weights / np.median(weights)


@settings(max_examples=25)
@given(st.integers(0, 10**6), SETTINGS, st.sampled_from(["squared_error", "poisson", "quantile"]))
def test_a_regressor_agrees_with_the_obvious_one(seed, chosen, loss):
    X, y, weights = table(seed)
    y = np.exp(y / 2) if loss == "poisson" else y
    model = Regressor(**asdict(chosen), loss=loss, alpha=0.7).fit(X, y, weights)
    expected = training_scores(X, y, weights, loss, chosen, alpha=0.7)[:, 0]
    expected = np.exp(expected) if loss == "poisson" else expected
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-5, rtol=1e-5)


@settings(max_examples=12)
@given(st.integers(0, 10**6), SETTINGS, st.sampled_from([2, 3]))
def test_a_classifier_agrees_with_the_obvious_one(seed, chosen, classes):
    X, y, weights = table(seed)
    y = y.argsort().argsort() * classes // len(y)
    model = Classifier(**asdict(chosen)).fit(X, y, weights)
    expected = training_scores(X, y, weights, "log_loss", chosen)
    np.testing.assert_allclose(model.decision_function(X), expected.squeeze(), atol=1e-5)


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("leaves", [None, 7])
def test_it_agrees_with_scikit_learn_where_every_value_has_a_bin(classes, leaves):
    X, y, _ = table(1, rows=1500, columns=5)
    y = y.argsort().argsort() * classes // len(y) if classes else y
    common = {"max_depth": 4, "max_leaf_nodes": leaves, "min_samples_leaf": 20}
    common |= {"l2_regularization": 1.0, "learning_rate": 0.1}
    ours = (Classifier if classes else Regressor)(5, **common).fit(X, y)
    kind = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    theirs = kind(max_iter=5, **common).fit(X, y)
    method = "predict_proba" if classes else "predict"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-5)


def test_a_tree_without_limits_fits_every_row():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(700, 4)), rng.normal(size=700)
    model = Regressor(1, max_depth=None, learning_rate=1, l2_regularization=0).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-4)


def test_histograms_that_find_no_room_are_built_again(monkeypatch):
    X, y, weights = table(2, rows=2000, columns=20)
    model = Regressor(3, max_leaf_nodes=40)
    expected = model.fit(X, y, weights).predict(X)
    monkeypatch.setattr(workspace, "_HISTOGRAM_BYTES", 0)
    np.testing.assert_allclose(model.fit(X, y, weights).predict(X), expected, rtol=0)


@pytest.mark.parametrize(
    ("model", "classes", "columns"),
    [
        (Classifier(4, subsample=0.7, max_features=0.5, min_samples_leaf=5), 2, 12),
        (Classifier(3, max_leaf_nodes=20), 3, 12),
        (Classifier(2), 7, 12),
        (Regressor(3, loss="absolute_error"), 0, 70),
    ],
)
def test_any_number_of_threads_gives_the_same_bits(model, classes, columns):
    X, y, weights = table(3, rows=30_000, columns=columns)
    y = y.argsort().argsort() * classes // len(y) if classes else y
    model.set_params(random_state=0, categorical_features=[0])
    one, *others = (
        [
            (trees.nodes.tobytes(), trees.node_weight.tobytes())
            for trees in model.set_params(n_jobs=n).fit(X, y, weights).trees_.by_output
        ]
        for n in (1, 2, 5)
    )
    assert others == [one, one]


def test_subsample_is_each_rows_chance():
    y = np.random.default_rng(0).normal(size=250)
    X = np.arange(250.0)[:, None]
    model = Regressor(1, max_depth=None, learning_rate=1, l2_regularization=0, subsample=0.4)
    fitted = [
        np.isclose(model.set_params(random_state=s).fit(X, y).predict(X), y, atol=1e-4)
        for s in range(20)
    ]
    assert np.mean(fitted) == pytest.approx(0.4, abs=0.02)
    assert np.mean(fitted, axis=0).std() < 0.14


def test_one_drawn_column_gives_each_an_equal_chance():
    X, y, _ = table(4, rows=500, columns=20)
    model = Regressor(2000, max_depth=1, max_features=1, learning_rate=1e-4, random_state=0)
    (trees,) = model.fit(X, y).trees_.by_output
    roots = trees.nodes["slot"][trees.node_start[:-1]] // 2 - 1
    assert np.bincount(roots, minlength=20).min() > 65


@pytest.mark.parametrize("like", [-1, 1])
def test_missing_values_learn_their_side(like):
    x = np.tile([-2, -1, 1, 2, np.nan], 20)
    y = np.where(np.isnan(x), like, np.sign(x))
    model = Regressor(1, max_depth=1, learning_rate=1, l2_regularization=0).fit(x[:, None], y)
    np.testing.assert_allclose(model.predict(x[:, None]), y, atol=1e-6)


def test_missing_values_can_stand_alone_beside_infinities():
    x = np.tile([-np.inf, 0, np.inf, np.nan], 20)[:, None]
    model = Classifier(10, max_depth=1).fit(x, np.isnan(x[:, 0]))
    assert model.predict([[-np.inf], [1e300], [np.inf], [np.nan]]).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("rare", [0, 9])
def test_a_missing_value_follows_most_rows_if_training_had_none(rare):
    x = np.arange(100.0)[:, None] % 10
    model = Regressor(5, max_depth=1).fit(x, x[:, 0] == rare)
    assert model.predict([[np.nan]]) == model.predict([[5]])
