import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import melonwood as mw


def noisy_classes(classes, rows=600, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 4))
    return X, np.where(
        rng.random(rows) < 0.5, rng.integers(classes, size=rows), X[:, 0] * classes // 1
    )


def leaf_by_leaf(model, X, y, strength):
    """Each tree's smoothed prediction for the training rows, from the definition."""
    targets, bags, predictions = (
        np.eye(len(model.classes_))[y.astype(int)],
        model.bags_.counts(slice(None)),
        [],
    )
    for tree, counts in enumerate(bags):
        nodes = model.trees_[tree : tree + 1].nodes
        smoothed = np.empty_like(targets)
        overall = targets.mean(axis=0)
        waiting = [(0, np.arange(len(X)), overall, overall, len(X) / (len(X) + strength))]
        while waiting:
            node, rows, value, parent_mean, trust = waiting.pop()
            mean = np.average(targets[rows], 0, counts[rows])
            smoothed[rows] = value = value + trust * (mean - parent_mean)
            threshold, slot, jump = nodes[node].tolist()
            if jump:
                left, weight = X[rows, slot // 2 - 1] <= threshold, counts[rows].sum()
                for child, side in enumerate([left, ~left], node + jump):
                    waiting.append((child, rows[side], value, mean, weight / (weight + strength)))
        predictions.append(smoothed)
    return np.array(predictions), bags == 0


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("strength", [0, 12])
def test_predictions_in_and_out_of_bag_follow_the_definitions(classes, strength):
    X, y = noisy_classes(classes, rows=200)
    model = mw.RandomForestClassifier(
        20, smoothing=strength, calibration=None, min_samples_leaf=2, random_state=0
    ).fit(X, y)
    predictions, unseen = leaf_by_leaf(model, X, y, strength)
    np.testing.assert_allclose(
        model.predict_proba(X), predictions.mean(axis=0), atol=1e-6, equal_nan=False
    )
    expected = (predictions * unseen[..., None]).sum(axis=0) / unseen.sum(axis=0)[:, None]
    np.testing.assert_allclose(model.oob_decision_function_, expected, atol=1e-6, equal_nan=False)
    assert model.oob_score_ == np.mean(model.oob_decision_function_.argmax(axis=1) == y)


@pytest.mark.parametrize("classes", [2, 4, 20])
def test_smoothing_is_chosen_strong_for_noise_and_pays_on_new_rows(classes):
    (X, y), (X_new, y_new) = noisy_classes(classes, 1500), noisy_classes(classes, 3000, seed=1)
    plain, auto = (
        mw.RandomForestClassifier(100, smoothing=s, random_state=0).fit(X, y) for s in (0, "auto")
    )
    errors = [
        np.mean((m.predict_proba(X_new) - np.eye(classes)[y_new.astype(int)]) ** 2)
        for m in (plain, auto)
    ]
    assert auto.smoothing_ >= 8
    assert errors[1] < errors[0] * 0.98
    np.testing.assert_allclose(auto.predict_proba(X_new).sum(axis=1), 1, equal_nan=False)


def test_strong_smoothing_does_not_rank_the_unseen_rows_backwards():
    areas = []
    for seed in range(20):
        X, y = np.random.default_rng(seed).random((60, 5)), np.arange(60) % 2
        model = mw.RandomForestClassifier(smoothing=1000, random_state=seed).fit(X, y)
        areas.append(roc_auc_score(y, model.oob_decision_function_[:, 1]))
    assert np.mean(areas) == pytest.approx(0.5, abs=0.08)


def test_smoothing_stays_off_where_there_is_no_noise():
    X = np.random.default_rng(0).random((2000, 2))
    assert mw.RandomForestRegressor(random_state=0).fit(X, X.sum(axis=1)).smoothing_ == 0


def test_one_wild_target_does_not_flatten_the_forest():
    X = np.random.default_rng(0).normal(size=(3000, 5))
    y = np.r_[1e12, X[1:, 0]]
    model = mw.RandomForestRegressor(random_state=0).fit(X, y)
    assert np.median(np.abs(model.predict(X) - y)) < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_a_long_tail_is_not_spread_over_the_small_values(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(6000, 6))
    mean = np.exp(1.5 * X[:, 0] + X[:, 1])
    y = mean * rng.lognormal(-0.72, 1.2, size=6000)
    ratio = (
        mw.RandomForestRegressor(random_state=0).fit(X[::2], y[::2]).predict(X[1::2]) / mean[1::2]
    )
    assert np.median(ratio[mean[1::2] < np.quantile(mean, 0.2)]) < 1.4


def test_a_tiny_table_is_not_smoothed():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert list(mw.RandomForestClassifier(random_state=0).fit(X, y).predict(X)) == y


def test_rows_in_every_bag_are_left_out_of_the_score():
    y = np.arange(100.0, 110)
    model = mw.RandomForestRegressor(2, random_state=0).fit(y[:, None], y)
    covered = (model.bags_.counts(slice(None)) == 0).any(axis=0)
    assert np.array_equal(~np.isnan(model.oob_prediction_), covered)
    assert 0 < model.oob_coverage_ == covered.mean() < 1
    assert model.oob_score_ == pytest.approx(r2_score(y[covered], model.oob_prediction_[covered]))


def test_without_a_bootstrap_there_are_no_results_and_no_smoothing():
    model = mw.RandomForestClassifier(5, bootstrap=False).fit(*noisy_classes(2))
    assert model.smoothing_ == 0
    assert not hasattr(model, "oob_score_")
    assert model.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize("replace", [True, False])
@pytest.mark.parametrize("max_samples", [0.25, 150])
def test_max_samples_sets_the_size_of_each_bag(replace, max_samples):
    model = mw.RandomForestClassifier(
        200, bootstrap=replace, max_samples=max_samples, random_state=0
    )
    counts = model.fit(*noisy_classes(2)).bags_.counts(slice(None))
    assert set(counts.sum(axis=1)) == {150}
    assert (counts.max() > 1) == replace
    assert np.abs(counts.mean(axis=0) - 0.25).max() < 0.15


def test_balanced_weights_leave_rare_rows_out_of_bag_too():
    rng = np.random.default_rng(0)
    differences = []
    for seed in range(5):
        y = np.arange(4400) % 20 == 0
        X = rng.normal(size=(4400, 4)) + y[:, None] * 0.8
        model = mw.RandomForestClassifier(class_weight="balanced", random_state=seed).fit(
            X[:400], y[:400]
        )
        assert list(model.oob_class_coverage_) == [1, 1]
        held_out = roc_auc_score(y[400:], model.predict_proba(X[400:])[:, 1])
        differences.append(roc_auc_score(y[:400], model.oob_decision_function_[:, 1]) - held_out)
    assert abs(np.mean(differences)) < 0.05


def test_copies_of_a_subject_are_drawn_together():
    rng = np.random.default_rng(0)
    subject = np.arange(50).repeat(4)
    X, y = rng.random((50, 5))[subject], rng.integers(2, size=50)[subject]
    model = mw.RandomForestClassifier(random_state=0)
    assert model.fit(X, y).oob_score_ > 0.95
    assert model.fit(X, y, groups=subject).oob_score_ < 0.65


def test_ordering_the_levels_leaks_nothing_into_the_score():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers([10, 60] * 15, size=(400, 30))).astype(str)
    assert mw.RandomForestClassifier(random_state=0).fit(X, np.arange(400) % 2).oob_score_ < 0.56


@pytest.mark.parametrize("model", [mw.RandomForestClassifier, mw.RandomForestRegressor])
def test_noise_is_unimportant_out_of_bag_though_not_within_it(model):
    rng = np.random.default_rng(0)
    signal = rng.integers(2, size=2000)
    fitted = model(random_state=0).fit(
        np.c_[signal, rng.random(2000)], signal ^ (rng.random(2000) < 0.25)
    )
    assert fitted.feature_importances_[1] < 0.1
    assert fitted.impurity_importances_[1] > 0.6
