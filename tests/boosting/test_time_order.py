"""The inner folds of a dated table, and what `compare` and `train` tell them."""

import numpy as np
import pandas as pd
import pytest

import melonwood as mw
from melonwood.boosting.folds import plan_folds

SEEDED = {"random_state": 0, "n_jobs": 1}


def days(rng, count=800):
    dates = pd.date_range("2020-01-01", periods=count)
    return pd.DataFrame({"day": dates, "x": rng.normal(size=count)})


@pytest.mark.parametrize("seed", range(6))
def test_a_promotion_that_starts_in_the_last_eighth_is_learnt(seed):
    rng = np.random.default_rng(seed)
    X = days(rng).assign(promo=np.r_[np.zeros(730), rng.integers(2, size=70)])
    model = mw.GradientBoostingRegressor(**SEEDED).fit(X, 50 * X.promo + rng.normal(size=800))
    assert model.predict(X.tail(2).assign(promo=[0, 1])) == pytest.approx([0, 50], abs=4)


def test_a_late_level_and_a_late_class_are_learnt():
    rng = np.random.default_rng(0)
    X, late = days(rng), np.arange(800) >= 720
    level = mw.GradientBoostingRegressor(**SEEDED).fit(X, 100 + 50 * late + rng.normal(size=800))
    assert level.predict(X[late]).mean() == pytest.approx(150, abs=2)
    y = rng.random(800) < np.where(late, 0.9, 0.05)
    model = mw.GradientBoostingClassifier(**SEEDED).fit(X, y)
    assert model.predict_proba(X[late])[:, 1].mean() > 0.75


def test_the_latest_folds_keep_units_whole():
    times, units = np.arange(800), np.arange(800) % 20
    folds = plan_folds(units, np.zeros(800, int), times, np.random.RandomState(0))[0].shuffled
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(700, 800))
    assert not any(set(units[fold.train]) & set(units[fold.test]) for fold in folds)


def test_subjects_with_random_labels_stop_it_early_in_compare_and_train():
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(50), 4)
    X, y = rng.normal(size=(50, 5))[subjects], rng.integers(2, size=50)[subjects]
    X += rng.normal(size=X.shape) / 1000  # No longer copies, so only the groups can tell.
    trained, _ = mw.train("boosting", X, y, groups=subjects, n_jobs=1)
    refitted = mw.compare(["boosting"], X, y, groups=subjects, cv=2, n_jobs=1).refit("boosting")
    assert max(trained.n_estimators_, refitted.n_estimators_) <= 20
