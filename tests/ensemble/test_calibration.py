"""A forest's probabilities come true on new rows, and calibrating them harms nothing else."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss, recall_score

import melonwood as mw
from melonwood._model.calibration import Calibration, Sharpening


def blobs(rows, frequencies, seed=0, apart=2.0):
    """Normal clouds, one for each class, among as many columns of noise."""
    random, classes = np.random.default_rng(seed), len(frequencies)
    y = random.choice(classes, rows, p=frequencies)
    return random.normal(size=(rows, 2 * classes)) + apart * np.eye(classes, 2 * classes)[y], y


def fit(X, y, sample_weight=None, groups=None, **settings):
    settings = {"n_estimators": 50, "max_features": 1, "random_state": 0} | settings
    return mw.RandomForestClassifier(**settings).fit(X, y, sample_weight, groups)


@pytest.mark.parametrize("frequencies", [[0.5, 0.5], [0.95, 0.05], [0.125] * 8])
def test_the_likeliest_rows_are_predicted_nearer_their_true_rate(frequencies):
    (X, y), (new, truth) = blobs(3000, frequencies), blobs(10_000, frequencies, seed=1)
    ours, plain = (fit(X, y, calibration=c).predict_proba(new) for c in ("auto", None))
    assert log_loss(truth, ours) < log_loss(truth, plain)
    top = np.argsort(-ours[:, 1])[: (truth == 1).sum()]
    observed = np.mean(truth[top] == 1)
    # The rate that 150 training rows of a class show is itself off by about 0.04.
    assert abs(ours[top, 1].mean() - observed) < 0.6 * (observed - plain[top, 1].mean())
    assert ours.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("rows", [900, 50_000])
def test_a_known_timidity_is_undone(rows):
    random = np.random.default_rng(0)
    logs = 2 * random.normal(size=(rows, 3))
    codes = (logs + random.gumbel(size=logs.shape)).argmax(axis=1)
    timid = softmax(logs / 2, axis=1)
    found = Sharpening.find(timid, codes, np.ones(rows))
    assert np.abs(found.apply(timid) - softmax(logs, axis=1)).mean() < 0.02


def test_the_kernel_follows_the_formula():
    parts, given = (2.5, 0.01, np.array([0.3, -1, 0])), np.array([[0, 0, 1], [0.2, 0.5, 0.3]])
    assert Sharpening(*parts).apply(given) == pytest.approx(Calibration(*parts).apply(given))


def test_two_classes_keep_their_ranking_and_the_rest_of_the_fit_is_unchanged():
    X, y = blobs(1500, [0.7, 0.3])
    ours, plain = fit(X, y), fit(X, y, calibration=None)
    assert ours.calibration_.slope > 1
    order = np.argsort(plain.predict_proba(X)[:, 1])
    assert (np.diff(ours.predict_proba(X)[order, 1]) > -1e-15).all()
    assert ours.feature_importances_.tolist() == plain.feature_importances_.tolist()
    expected = ours.calibration_.apply(plain.oob_decision_function_)
    assert ours.oob_decision_function_ == pytest.approx(expected)
    assert ours.oob_score_ == pytest.approx(np.mean(expected.argmax(axis=1) == y))


@pytest.mark.parametrize(
    "settings",
    [{"calibration": None}, {"oob_score": False}, {"bootstrap": False}, {"voting": "hard"}],
)
def test_it_can_be_off(settings):
    X, y = blobs(600, [0.25] * 4)
    forest = fit(X, y)
    assert forest.calibration_ is not None
    assert forest.set_params(**settings).fit(X, y).calibration_ is None


@pytest.mark.parametrize(("rows", "apart"), [(2, 9), (8, 9), (1000, 0)])
def test_tiny_tables_and_noise_are_left_alone(rows, apart):
    for seed in range(5):
        assert fit(*blobs(rows, [0.5, 0.5], seed, apart)).calibration_ is None


def test_separable_classes_and_a_class_of_one_row():
    X, y = blobs(600, [0.5, 0.5], apart=20)
    y[0] = 2
    forest = fit(X, y)
    assert forest.calibration_ is not None
    assert (forest.predict(X) == y).all()
    assert np.isfinite(forest.predict_log_proba(X)).all()


def test_class_weights_move_the_decisions():
    (X, y), (new, truth) = blobs(2000, [0.95, 0.05], apart=1), blobs(4000, [0.95, 0.05], 1, 1)
    plain, balanced = (fit(X, y, class_weight=w).predict(new) for w in (None, "balanced"))
    assert recall_score(truth, plain) < 0.3 < 0.6 < recall_score(truth, balanced)


def test_the_unit_of_the_weights_does_not_matter():
    X, y = blobs(600, [0.25] * 4)
    small, large = (fit(X, y, (1 + y) * unit).calibration_ for unit in (2.0**-200, 2.0**200))
    assert small.slope == pytest.approx(large.slope)


def test_copies_in_the_bag_do_not_make_a_forest_sure():
    X, y = (np.concatenate([part] * 3) for part in blobs(600, [0.25] * 4))
    assert fit(X, y).calibration_ is None
    assert fit(X, y, groups=np.arange(1800) % 600).calibration_ is not None


def test_rebalanced_learns_the_only_correction():
    forest = mw.RandomForestClassifier(30, max_features=1)
    model = mw.Rebalanced(forest, mw.RandomUnderSampler(), random_state=0)
    model.fit(*blobs(1000, [0.4, 0.2, 0.2, 0.2]))
    assert model.estimator_.oob_score_ > 0.5
    assert model.estimator_.calibration_ is None


@pytest.mark.parametrize("classes", [2, 6, 70])
def test_no_small_change_makes_a_learnt_calibration_likelier(classes):
    random, codes = np.random.default_rng(0), np.arange(20 * classes, dtype=np.int32) % classes
    votes = random.poisson(0.5 + 3 * np.eye(classes)[codes]) + 1e-9
    given = votes / votes.sum(axis=1, keepdims=True)
    targets = np.where(np.eye(classes)[codes], 21 / 22, 1 / 22 / (classes - 1))  # Platt's
    found = Calibration.learn(given, codes, np.ones(len(codes)))
    best = (targets * np.log(found.apply(given))).sum()
    for change in random.normal(scale=0.01, size=(20, classes + 2)):
        slope, floor = np.exp(change[:2]) * [found.slope, found.floor]
        other = Calibration(slope, min(floor, 1), found.offsets + change[2:])
        assert (targets * np.log(other.apply(given))).sum() < best


def test_a_floor_that_no_row_needs_vanishes_and_the_slope_is_still_the_best():
    random = np.random.default_rng(0)
    given = random.dirichlet([2, 2], 400)
    codes = (random.random(400) < softmax(3 * np.log(given), axis=1)[:, 1]).astype(np.int32)
    given[:100], codes[:100] = (1, 0), 0  # Any floor would cost these rows something.
    found = Sharpening.find(given, codes, np.ones(400))

    def loss(slope):
        logs = np.log(Sharpening(slope, found.floor, found.offsets).apply(given))
        return np.log(slope) ** 2 - logs[np.arange(400), codes].sum()

    assert found.floor < 1e-9
    assert loss(found.slope) < min(loss(found.slope * 1.02), loss(found.slope / 1.02))
