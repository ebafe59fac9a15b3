import doctest
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import melonwood as mw
from melonwood._errors import InputError
from melonwood.boosting import estimators

Classifier, Regressor = mw.GradientBoostingClassifier, mw.GradientBoostingRegressor


@parametrize_with_checks(
    [Classifier(max_depth=2, learning_rate=0.5), Regressor(max_depth=2, learning_rate=0.5)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "Repeated rows are drawn one by one."
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_docstrings_examples_run():
    failed, attempted = doctest.testmod(estimators)
    assert attempted > 0
    assert not failed


def test_a_whole_weight_repeats_a_row():
    rng = np.random.default_rng(0)
    X, y, counts = rng.integers(9, size=(200, 3)), rng.normal(size=200), rng.integers(4, size=200)
    weighted = Regressor(10, max_depth=3).fit(X, y, counts)
    repeated = Regressor(10, max_depth=3).fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(
        weighted.predict(X[counts > 0]), repeated.predict(X[counts > 0]), atol=1e-5
    )


def test_class_weights_are_row_weights(credit):
    X, y = credit
    by_class = Classifier(5, class_weight={"bad": 3}).fit(X, y)
    by_row = Classifier(5).fit(X, y, np.where(y == "bad", 3, 1))
    np.testing.assert_allclose(by_class.predict_proba(X), by_row.predict_proba(X), rtol=0)


@pytest.mark.parametrize("rows", [1, 2, 3, 5])
def test_a_handful_of_rows_can_be_fitted(rows):
    X, y = np.arange(rows)[:, None], np.arange(rows)
    assert Regressor(random_state=0).fit(X, y).predict(X).mean() == pytest.approx(y.mean(), abs=0.2)
    assert Classifier().fit(X, y).predict_proba(X).sum(axis=1) == pytest.approx(1)


def test_constant_columns_and_targets():
    X = np.column_stack([np.ones(50), np.full(50, np.nan)])
    np.testing.assert_allclose(Regressor().fit(X, np.arange(50)).predict(X), 24.5, atol=0.3)
    np.testing.assert_allclose(
        Regressor().fit(np.arange(50)[:, None], [7] * 50).predict([[3]]), 7, rtol=0
    )


def test_a_constant_column_changes_nothing(credit):
    X, y = (part[:500] for part in credit)
    more = X.assign(same=1.0, none=np.nan)
    expected = Classifier(random_state=0).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(
        Classifier(random_state=0).fit(more, y).predict_proba(more), expected, rtol=0
    )


def test_a_second_fit_and_a_pickle_forget_the_first_ones_cache(credit):
    X, y = credit
    model = Classifier(3).fit(X, y)
    size = len(pickle.dumps(model))
    first = model.predict_proba(X)
    assert len(pickle.dumps(model)) < 1.2 * size
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(X), first, rtol=0)
    np.testing.assert_allclose(model.fit(X, y == "bad").predict_proba(X), first[:, ::-1], atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_estimators": 0}, "n_estimators"),
        ({"n_estimators": "best"}, "n_estimators"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"learning_rate": 50, "n_estimators": 100}, "diverged"),
        ({"max_depth": 0}, "max_depth"),
        ({"max_leaf_nodes": 1}, "max_leaf_nodes"),
        ({"subsample": 1.5}, "subsample"),
        ({"max_features": "half"}, "max_features"),
        ({"l2_regularization": -1}, "l2_regularization"),
        ({"max_bins": 256}, "max_bins"),
        ({"loss": "huber"}, "loss must be one of"),
        ({"loss": "quantile", "alpha": 1}, "alpha"),
        ({"loss": "poisson"}, "y holds -1"),
        ({"monotonic_cst": [1]}, "each of the 2 columns"),
        ({"monotonic_cst": [2, 0]}, "monotonic_cst for 'size'"),
        ({"monotonic_cst": {"sise": 1}}, "Did you mean 'size'"),
        ({"monotonic_cst": {"colour": 1}}, "categories have no order"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    X = pd.DataFrame({"size": [1, 2, 3, 4], "colour": list("abab")})
    with pytest.raises(InputError, match=message):
        Regressor(**settings).fit(X, [-1, 0, 1, 2])


def test_many_classes_cannot_be_monotone():
    with pytest.raises(InputError, match="two classes"):
        Classifier(monotonic_cst=[1]).fit([[0], [1], [2]], [0, 1, 2])
