"""Wild targets, odd units and categories of very many levels must not cost a tree its use."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.metrics import r2_score

import melonwood as mw

CART = mw.DecisionTreeRegressor(ccp_alpha="cv", random_state=0)
BAGGING = mw.BaggingRegressor(n_estimators=5, random_state=0, oob_score=False)


def named(model):
    return type(model).__name__


def sample(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    return X, (10 + 3 * X["a"] + 2 * (X["b"] > 0) + rng.normal(size=rows)).to_numpy(copy=True)


def test_one_wild_target_in_a_thousand(tmp_path):
    X, y = sample(2000)
    y[::1000] *= 100
    mw.save(clone(CART).fit(X, y), tmp_path / "tree.melon")
    model = mw.load(tmp_path / "tree.melon")
    assert model.score(*sample(1000, seed=1)) > 0.8
    assert model.predict(X).mean() == pytest.approx(sample(2000)[1].mean(), abs=0.05)
    assert "capped" in str(model.to_rules())


def test_outliers_that_outweigh_the_signal_leave_the_tree_its_splits():
    X, y = sample(2000)
    clean, y = y + 100, y + 100
    y[::1000] *= 100
    assert clone(CART).fit(X, y).score(X, clean) > 0.8


def test_far_targets_that_a_column_predicts_are_not_capped():
    X, y = sample(2000)
    far = X["c"] > X["c"].nlargest(16).min()
    model = clone(CART).fit(X, y + 500 * far)
    assert model.predict(X[far]).min() > 490


@pytest.mark.parametrize("scale", [1e160, 1e-170])
@pytest.mark.parametrize("model", [CART, BAGGING], ids=named)
def test_the_targets_scale_changes_nothing(model, scale):
    X, y = sample(200)
    y[0] *= 100
    expected = clone(model).fit(X, y).predict(X)
    np.testing.assert_allclose(
        clone(model).fit(X, y * scale).predict(X) / scale, expected, equal_nan=False
    )


@pytest.mark.parametrize("scale", [1e160, 1e-170])
def test_importances_and_pruning_at_any_scale(scale):
    (X, y), (X_valid, y_valid) = sample(200), sample(200, seed=1)
    plain, scaled = (
        mw.DecisionTreeRegressor().fit(X, y * unit).prune_with(X_valid, y_valid * unit)
        for unit in (1, scale)
    )
    assert scaled.get_n_leaves() == plain.get_n_leaves() > 2
    np.testing.assert_allclose(
        scaled.feature_importances_, plain.feature_importances_, equal_nan=False
    )


@pytest.mark.parametrize(
    "model",
    [mw.ID3Classifier(), mw.C45Classifier(), mw.DecisionTreeClassifier(ccp_alpha=0.005)],
    ids=named,
)
def test_the_weights_unit_changes_nothing(model):
    X, y = sample(300)
    X, y = X.mask(X > 1.5), y > 11
    expected = clone(model).fit(X, y).to_text()
    for weight in 1 / 300, 0.3, 1000:
        assert clone(model).fit(X, y, np.full(300, weight)).to_text() == expected
    uneven = np.random.default_rng(0).uniform(0.5, 2, 300)
    small, large = (clone(model).fit(X, y, uneven * unit) for unit in (1e-3, 1e3))
    np.testing.assert_allclose(
        small.predict_proba(X), large.predict_proba(X), atol=1e-12, equal_nan=False
    )


def with_levels(seed, effect):
    X, y = sample(2000, seed)
    codes = np.random.default_rng(seed + 9).integers(500, size=2000)
    return X.assign(shop=pd.Categorical(codes)), y + effect * np.sin(codes)


def skill(model, columns, effect):
    (X, y), (X_new, y_new) = with_levels(0, effect), with_levels(1, effect)
    if not is_classifier(model):
        return clone(model).fit(X[columns], y).score(X_new[columns], y_new)
    fitted = clone(model).fit(X[columns], y > 14)
    return r2_score(y_new > 14, fitted.predict_proba(X_new[columns])[:, 1])


@pytest.mark.parametrize(
    "model",
    [
        CART,
        BAGGING,
        mw.C45Classifier(),
        mw.DecisionTreeClassifier(max_depth=3, class_weight={True: 5}),
        mw.DecisionTreeClassifier(criterion="entropy", max_depth=4),
    ],
    ids=named,
)
def test_many_levels_of_noise_do_no_harm(model):
    assert skill(model, [*"abc", "shop"], 0) > skill(model, [*"abc"], 0) - 0.02


@pytest.mark.parametrize("model", [CART, BAGGING], ids=named)
def test_many_levels_that_matter_are_still_used(model):
    assert skill(model, [*"abc", "shop"], 8) > skill(model, [*"abc"], 8) + 0.3
