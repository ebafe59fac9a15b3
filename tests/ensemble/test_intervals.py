"""Prediction intervals, against the known quantiles of generated noise."""

import copy
import dataclasses
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KNeighborsRegressor

import melonwood as mw


def forest(**settings):
    return mw.RandomForestRegressor(**{"n_estimators": 40, "random_state": 0} | settings)


def booster():
    return mw.GradientBoostingRegressor(max_depth=2, learning_rate=0.3, random_state=0)


MODELS = pytest.mark.parametrize("make", [forest, booster])


def widening(rows, seed=0, noise=stats.norm):
    """The mean follows column 0, and the noise grows tenfold along column 1."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows, 3))
    return X, 5 * X[:, 0] + (0.2 + 1.8 * X[:, 1]) * noise.rvs(size=rows, random_state=rng)


def covered(bounds, y):
    return (bounds[:, 0] <= y) & (y <= bounds[:, 1])


@MODELS
def test_widths_follow_the_noise_and_any_coverage_holds(make):
    model, (X, y) = make().fit(*widening(3000)), widening(6000, seed=1)
    inner = model.predict_interval(X, 0.01)
    for coverage in (0.2, 0.5, 0.8, 0.9, 0.99):
        bounds = model.predict_interval(X, coverage)
        assert covered(bounds, y).mean() == pytest.approx(coverage, abs=0.025)
        assert (bounds[:, 0] <= inner[:, 0]).all()
        assert (inner[:, 1] <= bounds[:, 1]).all()
        inner = bounds
    bounds = model.predict_interval(X)
    for end in (X[:, 1] < 0.2, X[:, 1] > 0.8):
        assert covered(bounds, y)[end].mean() == pytest.approx(0.9, abs=0.04)
        exact = 2 * stats.norm.ppf(0.95) * (0.2 + 1.8 * X[end, 1])
        assert np.diff(bounds[end]).mean() == pytest.approx(exact.mean(), rel=0.3)


@MODELS
def test_a_skewed_target_is_missed_as_often_above_as_below(make):
    model = make().fit(*widening(3000, noise=stats.lognorm(1)))
    X, y = widening(6000, 1, stats.lognorm(1))
    lower, upper = model.predict_interval(X).T
    assert [(y < lower).mean(), (y > upper).mean()] == pytest.approx([0.05, 0.05], abs=0.015)
    assert np.mean(upper - model.predict(X)) > 2 * np.mean(model.predict(X) - lower)


@pytest.mark.parametrize("sign", [1, -1])
def test_bounds_stay_on_the_targets_side_of_zero(sign):
    X, y = widening(300)
    assert (sign * forest().fit(X, sign * abs(y)).predict_interval(X, 0.99) >= 0).all()
    assert forest().fit(X, y).predict_interval(X, 0.99).min() < 0


def test_bounds_stay_within_a_scale():
    X, y = widening(300)
    bounds = forest().fit(X, y.round().clip(1, 5)).predict_interval(X)
    assert (bounds.min(), bounds.max()) == (1, 5)


@MODELS
def test_too_few_rows_for_the_coverage_are_refused(make):
    X, y = widening(8)
    model = make().fit(X, y)
    with pytest.raises(ValueError, match=r"too few rows .* 90% .* at most 0.888"):
        model.predict_interval(X)
    assert np.isfinite(model.predict_interval(X, 0.888)).all()


def test_a_dozen_rows_give_honest_intervals_on_average():
    X, y = widening(200, seed=99)
    models = (forest().fit(*widening(12, seed)) for seed in range(30))
    assert np.mean([covered(model.predict_interval(X), y) for model in models]) > 0.86


def subjects(count, seed):
    """Ten rows of each subject, which its columns betray. Nothing else tells its target."""
    rng, groups = np.random.default_rng(seed), np.arange(count).repeat(10)
    X = rng.normal(size=(count, 3))[groups] + 0.01 * rng.normal(size=(10 * count, 3))
    return X, rng.normal(size=count)[groups] + 0.05 * rng.normal(size=10 * count), groups


@MODELS
def test_groups_are_held_out_whole_and_count_as_one(make):
    (X, y, groups), (new, truth, _) = subjects(150, 0), subjects(300, 1)
    bounds = make().fit(X, y, groups=groups).predict_interval(new)
    assert covered(bounds, truth).mean() == pytest.approx(0.9, abs=0.06)
    with pytest.raises(ValueError, match="too few rows or groups"):
        make().fit(X[:50], y[:50], groups=groups[:50]).predict_interval(new, 0.95)


@MODELS
def test_copies_of_rows_do_not_narrow_the_intervals(make):
    (X, y), (new, truth) = widening(400), widening(2000, seed=1)
    bounds = make().fit(X.repeat(4, axis=0), y.repeat(4)).predict_interval(new)
    assert covered(bounds, truth).mean() == pytest.approx(0.9, abs=0.04)


@MODELS
def test_rows_in_time_order_give_intervals_for_later_rows(make):
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=440), "shop": ["a", "b"] * 220})
    walks = np.random.default_rng(0).normal(size=(8, 440)).cumsum(axis=1)
    bounds = (make().fit(X[:400], y[:400]).predict_interval(X[400:]) for y in walks)
    assert np.mean([covered(one, y[400:]) for one, y in zip(bounds, walks, strict=True)]) > 0.8


DAYS = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=450)})


def test_a_random_walk_is_covered_far_ahead_whatever_the_order_of_the_rows():
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(16, 450)).cumsum(axis=1)
    for rows in np.arange(300), rng.permutation(300):
        models = [forest(n_estimators=10).fit(DAYS.iloc[rows], y[rows]) for y in walks]
        bounds = np.vstack([model.predict_interval(DAYS[375:]) for model in models])
        assert 0.8 < covered(bounds, walks[:, 375:].ravel()).mean() < 0.99


@MODELS
def test_a_trend_moves_the_bound_on_its_own_side(make, tmp_path):
    y = np.arange(450) / 10 + np.random.default_rng(0).normal(size=450)
    mw.save(make().fit(DAYS[:300], y[:300]), tmp_path / "model.melon")
    model = mw.load(tmp_path / "model.melon")
    bounds = model.predict_interval(DAYS[300:])
    assert covered(bounds, y[300:]).mean() > 0.88
    assert bounds[-1, 1] - bounds[0, 1] > 2 * (bounds[0, 0] - bounds[-1, 0])
    assert np.isfinite(model.predict_interval(pd.DataFrame({"day": [pd.NaT]}))).all()


@pytest.mark.parametrize(
    "model", [forest(), booster().set_params(loss="quantile", alpha=0.9)], ids=["mean", "quantile"]
)
def test_a_steady_series_is_hardly_wider_far_ahead(model):
    y = np.random.default_rng(0).normal(size=300)
    widths = np.diff(model.fit(DAYS[:300], y).predict_interval(DAYS[300:]))
    assert widths[-50:].mean() < 1.25 * widths[:50].mean()


def test_threads_and_copies_agree_on_first_use():
    X, y = widening(300)
    expected, model = forest().fit(X, y).predict_interval(X), forest().fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(model.predict_interval, [X] * 4))
    found.append(copy.deepcopy(forest().fit(X, y)).predict_interval(X))
    assert all(np.array_equal(bounds, expected) for bounds in found)
    assert clone(model).intervals_ is None


@MODELS
def test_weights_choose_whose_coverage_holds(make):
    rng = np.random.default_rng(0)
    X, noisy = rng.uniform(size=(2000, 2)), rng.random(2000) < 0.5
    y = rng.normal(size=2000) * np.where(noisy, 10, 1)
    for weights, spread in [(~noisy, 1), (noisy + 0.01, 10)]:
        bounds = make().fit(X, y, 1.0 * weights).predict_interval(X)
        assert np.diff(bounds).mean() == pytest.approx(3.29 * spread, rel=0.15)


@pytest.mark.parametrize("unit", [2.0**-500, 2.0**500])
def test_the_targets_unit_does_not_matter(unit):
    X, y = widening(200)
    scaled = forest().fit(X, y * unit).predict_interval(X) / unit
    np.testing.assert_allclose(scaled, forest().fit(X, y).predict_interval(X), atol=1e-6)


def test_one_wild_target_or_none_that_varies():
    X, y = widening(1000)
    y[0] = 1e4
    assert np.median(np.diff(forest().fit(X, y).predict_interval(X))) < 5
    np.testing.assert_allclose(forest().fit(X, 0 * y + 3).predict_interval(X), 3)


def test_a_wide_table_and_a_few_rows_at_a_time():
    X, y = widening(300)
    X = np.c_[np.random.default_rng(1).normal(size=(300, 120)), X]
    model = forest(n_estimators=10).fit(X, y)
    assert np.array_equal(model.predict_interval(X)[7:8], model.predict_interval(X[7:8]))
    assert model.predict_interval(X[:0]).shape == (0, 2)
    assert 120 in model.intervals_.features


@pytest.mark.parametrize("member", [None, KNeighborsRegressor(20)])
def test_bagging_has_them_whatever_its_members(member):
    model = mw.BaggingRegressor(member, 20, random_state=0).fit(*widening(600))
    X, y = widening(1500, seed=1)
    assert covered(model.predict_interval(X), y).mean() == pytest.approx(0.9, abs=0.04)


@MODELS
def test_files_and_pickles_keep_the_intervals_and_no_training_row(make, tmp_path):
    X, y = widening(500)
    X = pd.DataFrame(X).assign(kind=np.where(X[:, 1] > 0.5, "wide", None)).rename(columns=str)
    model = make().fit(X, y)
    pickled = pickle.dumps(model)
    assert y[0].tobytes() not in pickled
    mw.save(model, tmp_path / "model.melon")
    for again in (pickle.loads(pickled), mw.load(tmp_path / "model.melon")):
        assert np.array_equal(again.predict_interval(X, 0.8), model.predict_interval(X, 0.8))
    with pytest.raises(ValueError, match="do not match"):
        dataclasses.replace(model.intervals_, moments=model.intervals_.moments[1:])


@pytest.mark.parametrize(
    "model",
    [
        forest(oob_score=False),
        forest(bootstrap=False),
        mw.GradientBoostingRegressor(5),
        mw.LinearRegressor(),
        mw.DecisionTreeRegressor(min_samples_leaf=30),
    ],
)
def test_a_model_that_held_out_nothing_gets_them_from_cross_validation(model):
    (X, y), (new, truth) = widening(600), widening(2000, seed=1)
    with pytest.raises(NotFittedError):
        model.predict_interval(X)
    with pytest.raises(ValueError, match=r"melonwood.train or compare"):
        model.fit(X, y).predict_interval(X)
    bounds = mw.compare({"it": model}, X, y, cv=4).refit("it").predict_interval(new)
    assert covered(bounds, truth).mean() == pytest.approx(0.9, abs=0.04)


def test_train_follows_a_time_that_the_model_cannot_see():
    days = np.arange(400.0)
    y = days / 10 + np.random.default_rng(0).normal(size=400)
    model, _ = mw.train(forest(n_estimators=10), days[:, None], y, time=days, keep=["x0"])
    assert covered(model.predict_interval(400 + days[:30, None]), 40 + days[:30] / 10).all()


@pytest.mark.parametrize("coverage", [0, 1, 90, np.nan, "0.9"])
def test_a_wrong_coverage_is_refused(coverage):
    X, y = widening(30)
    with pytest.raises((ValueError, TypeError), match="coverage"):
        forest().fit(X, y).predict_interval(X, coverage)


@pytest.mark.parametrize("make", [forest, booster])
def test_a_dask_table_is_learnt_and_answered_by_partitions(make):
    dd = pytest.importorskip("dask.dataframe")
    (X, y), (new, truth) = widening(1000), widening(2000, seed=1)
    table = dd.from_pandas(pd.DataFrame(X, columns=[*"abc"]).assign(y=y), 2)
    model, new = make().fit(table[[*"abc"]], table["y"]), pd.DataFrame(new, columns=[*"abc"])
    bounds = model.predict_interval(dd.from_pandas(new, 3), coverage=0.8).compute()
    assert bounds.columns.tolist() == ["lower", "upper"]
    assert np.array_equal(bounds, model.predict_interval(new, 0.8))
    assert covered(bounds.to_numpy(), truth).mean() == pytest.approx(0.8, abs=0.04)
