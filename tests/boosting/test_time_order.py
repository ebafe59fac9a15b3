"""The inner folds of a dated table, and what `compare` and `train` tell them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import melonwood as mw
from melonwood.boosting import base
from melonwood.boosting.folds import plan_folds

SEEDED = {"random_state": 0, "n_jobs": 1}
QUICK = {"max_depth": 2, "learning_rate": 0.5, **SEEDED}


def days(rng, count=800):
    dates = pd.date_range("2020-01-01", periods=count)
    return pd.DataFrame({"day": dates, "x": rng.normal(size=count)})


@pytest.fixture
def followed(monkeypatch):
    """The times by which each fit has planned its inner folds."""
    seen = []

    def spy(units, strata, times, random):
        seen.append(times)
        return plan_folds(units, strata, times, random)

    monkeypatch.setattr(base, "plan_folds", spy)
    return seen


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


def test_a_named_time_keeps_a_shuffled_random_walk_short():
    rng = np.random.default_rng(1)  # Shuffled folds give this walk nearly 3,000 trees.
    X = days(rng).sample(frac=1, random_state=0)
    y = (rng.normal(size=800).cumsum() + rng.normal(size=800))[X.index]
    model, _ = mw.train("boosting", X, y, time="day", n_jobs=1)
    held = ~np.isnan(model.held_out_.predictions)
    assert sorted(X.index[held]) == list(range(400, 800))
    assert model.n_estimators_ < 700


def test_no_time_shuffles_the_folds_of_sorted_days(followed):
    X = days(np.random.default_rng(0), 100)
    result = mw.compare({"b": mw.GradientBoostingRegressor(**QUICK)}, X, X.x > 0, time=False, cv=2)
    assert result.refit("b").held_out_.coverage == 1
    assert len(followed) == 3
    assert all(times is None for times in followed)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda m: m,
        lambda m: mw.CostSensitive(m, mw.Costs(fn=2, fp=1)),
        lambda m: mw.Rebalanced(m, mw.SMOTE(), cv=2),
        lambda m: mw.BaggingClassifier(m, n_estimators=2, oob_score=False),
        lambda m: make_pipeline(StandardScaler(), m),
        lambda m: GridSearchCV(m, {"max_depth": [1]}, cv=2),
        lambda m: VotingClassifier([("m", make_pipeline(StandardScaler(), m))], voting="soft"),
    ],
)
def test_the_times_reach_every_fit_through_wrappers(wrap, followed):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 2)), rng.random(120) < 0.4
    model = wrap(mw.GradientBoostingClassifier(**QUICK))
    mw.compare({"m": model}, X, y, time=rng.permutation(120), cv="holdout").refit("m")
    assert len(followed) >= 2
    assert all(times is not None for times in followed)


def test_the_models_own_setting_overrules_the_times():
    X = np.random.default_rng(0).normal(size=(80, 2))
    for time, times, coverage in [(False, np.arange(80), 1), (True, np.zeros(80), 0.5)]:
        model = mw.GradientBoostingRegressor(time=time, **QUICK).fit(X, X[:, 0], times=times)
        assert model.held_out_.coverage == coverage


def test_subjects_with_random_labels_stop_it_early_in_compare_and_train():
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(50), 4)
    X, y = rng.normal(size=(50, 5))[subjects], rng.integers(2, size=50)[subjects]
    X += rng.normal(size=X.shape) / 1000  # No longer copies, so only the groups can tell.
    trained, _ = mw.train("boosting", X, y, groups=subjects, n_jobs=1)
    refitted = mw.compare(["boosting"], X, y, groups=subjects, cv=2, n_jobs=1).refit("boosting")
    assert max(trained.n_estimators_, refitted.n_estimators_) <= 20
