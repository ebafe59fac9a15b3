"""What the defaults do: the inner folds, the number of rounds, and rare rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss

import melonwood as mw
from melonwood.boosting.folds import plan_folds


def classifier(**settings):
    return mw.GradientBoostingClassifier(**{"random_state": 0} | settings)


def regressor(**settings):
    return mw.GradientBoostingRegressor(**{"random_state": 0} | settings)


def test_the_default_beats_the_forest_and_knows_its_own_score(credit):
    X, y = credit
    test = np.arange(len(y)) % 3 == 0
    boosted = classifier().fit(X[~test], y[~test])
    forest = mw.RandomForestClassifier(random_state=0).fit(X[~test], y[~test])
    ours, theirs = (
        brier_score_loss(y[test] == "good", model.predict_proba(X[test])[:, 1])
        for model in (boosted, forest)
    )
    assert ours < theirs
    assert boosted.held_out_.coverage == 1
    assert boosted.held_out_.score == pytest.approx(boosted.score(X[test], y[test]), abs=0.025)


def test_the_default_is_the_same_on_any_number_of_threads(credit):
    X, y = (part[:1000] for part in credit)
    one, many = (classifier(n_jobs=n).fit(X, y) for n in (1, 9))
    np.testing.assert_allclose(one.predict_proba(X), many.predict_proba(X), rtol=0)
    np.testing.assert_allclose(one.held_out_.predictions, many.held_out_.predictions, rtol=0)


@pytest.mark.parametrize("told", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_subjects_with_random_labels_stop_it_within_a_few_rounds(told, seed):
    rng = np.random.default_rng(seed)
    subjects = np.repeat(np.arange(50), 4)
    X, y = rng.normal(size=(50, 5))[subjects], rng.integers(2, size=50)[subjects]
    if told:  # No longer copies, so only the groups can tell.
        X = X + rng.normal(size=X.shape) / 1000
    model = classifier().fit(X, y, groups=subjects if told else None)
    assert model.n_estimators_ <= 20
    assert model.held_out_.score < 0.75


def test_rows_that_agree_by_chance_are_no_copies():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(1000, 2))
    model = classifier().fit(X, X[:, 0] ^ X[:, 1])
    assert model.held_out_.score == 1


@pytest.mark.parametrize("units", [np.arange(1000), np.arange(1000) // 7, np.arange(1000) % 20])
def test_in_time_order_a_fold_learns_from_the_past_of_other_units(units):
    times = np.arange(1000)[::-1] // 30
    folds = plan_folds(units, np.zeros(1000, int), times, np.random.RandomState(0))
    assert len(folds) == 4
    for fold in folds:
        assert times[fold.train].max() < times[fold.test].min()
        assert not set(units[fold.train]) & set(units[fold.test])
        assert len(fold.train) > 350


@pytest.mark.parametrize(("rare", "count"), [(20_000, 1), (1_000, 2), (100, 4)])
def test_a_large_table_needs_one_fold_unless_its_class_is_rare(rare, count):
    rows = np.arange(40_000)
    assert len(plan_folds(rows, 1 * (rows < rare), None, np.random.RandomState(0))) == count


def test_a_random_walk_is_not_predictable_in_time_order():
    y = np.random.default_rng(0).normal(size=1000).cumsum()
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1000)})
    quick = {"max_depth": 3, "learning_rate": 0.5}
    assert regressor(time=False, **quick).fit(X, y).held_out_.score > 0.95
    assert regressor(**quick).fit(X, y).held_out_.score < 0.7
    assert regressor(time=True, **quick).fit(np.arange(1000)[:, None], y).held_out_.score < 0.7


@pytest.mark.parametrize("sizes", [(500, 500, 2), (500, 500, 1), (500, 1)])
@pytest.mark.parametrize("settings", [{}, {"n_estimators": 100, "learning_rate": 1}])
def test_tiny_classes_without_a_penalty_give_finite_leaves(sizes, settings):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(len(y), 3)) + 3 * y[:, None]
    model = classifier(l2_regularization=0, **settings).fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()
    assert model.score(X, y) > 0.99


@pytest.mark.parametrize(("rows", "recall"), [(20, 0.95), (8, 0.7)])
def test_a_small_class_in_a_columns_tail_is_found(rows, recall):
    def draw(seed, far):
        X = np.random.default_rng(seed).normal(size=(10_000, 10))
        X[:far, 1] += 8
        return X, np.where(np.arange(len(X)) < far, 2, X[:, 0] > 0)

    model = classifier().fit(*draw(0, rows))
    assert np.mean(model.predict(draw(1, 500)[0][:500]) == 2) > recall


@pytest.mark.parametrize("seed", range(3))
def test_a_grade_beside_its_rate_keeps_its_order(seed):
    rng = np.random.default_rng(seed)
    grade = np.minimum(rng.gamma(2.5, 4, 8000).astype(int), 34)
    X = pd.DataFrame(rng.normal(size=(8000, 8))).add_prefix("noise")
    X = X.assign(grade=[f"g{g}" for g in grade], rate=5 + 0.6 * grade)
    model = classifier().fit(X, rng.random(8000) < 0.005 + 0.25 * (grade / 34) ** 1.3)
    best, worse = (model.predict_proba(X.assign(grade=g))[:, 1].mean() for g in ("g1", "g8"))
    assert best <= worse


@pytest.mark.parametrize("levels", [100, 1000])
def test_many_levels_of_noise_cost_little_and_of_signal_are_learnt(levels):
    rng = np.random.default_rng(0)
    codes, x = rng.integers(levels, size=(2, 8000)), rng.normal(size=8000)
    X = pd.DataFrame({"noise": codes[0], "shop": codes[1], "x": x})
    truth = x + rng.normal(size=levels)[codes[1]]
    y = truth + rng.normal(size=8000)

    def error(columns, **settings):
        model = regressor(categorical_features=columns[:-1], **settings).fit(
            X[columns][:6000], y[:6000]
        )
        return np.mean((model.predict(X[columns][6000:]) - y[6000:]) ** 2)

    for settings in {}, {"n_estimators": 60, "max_depth": 3}:
        assert (
            error(["noise", "shop", "x"], **settings)
            < 1.03 * error(["shop", "x"], **settings)
            < 1.35
        )


def test_each_class_orders_the_levels_for_itself():
    levels = np.tile(np.arange(12), 30)
    model = classifier(n_estimators=3, max_depth=1, categorical_features=[0])
    assert model.fit(levels[:, None], levels % 4).score(levels[:, None], levels % 4) == 1


def test_an_unseen_level_counts_as_an_average_one_and_missing_as_a_level():
    X = pd.DataFrame({"a": ["low", "middle", "high", None] * 50})
    model = regressor().fit(X, [0, 5, 12, 2] * 50)
    found = model.predict(pd.DataFrame({"a": ["new", None]}))
    np.testing.assert_allclose(found, [5, 2], atol=0.1)


def test_rows_of_weight_zero_are_as_if_absent(credit):
    X, y = (part[:1000] for part in credit)
    kept = np.arange(1000) % 2 == 0
    weighted, halved = classifier().fit(X, y, kept), classifier().fit(X[kept], y[kept])
    np.testing.assert_allclose(
        weighted.predict_proba(X[kept]), halved.predict_proba(X[kept]), rtol=0
    )
    np.testing.assert_allclose(
        weighted.held_out_.predictions[kept], halved.held_out_.predictions, rtol=0
    )


@pytest.mark.parametrize("settings", [{}, {"n_estimators": 50, "max_depth": 1}])
@pytest.mark.parametrize("rest", [0, 0.5])
def test_one_very_heavy_row_does_not_hide_a_plain_split(settings, rest):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    weights = 1 + rest * rng.random(1000)
    weights[0] = 1e6
    model = classifier(**settings).fit(X, X[:, 0] > 0, weights)
    assert model.score(X, X[:, 0] > 0) > 0.98


@pytest.mark.parametrize("unit", [2.0**-600, 2.0**530])
def test_the_units_of_the_target_and_the_weights_do_not_matter(unit):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 3)), rng.random(300)
    y = X[:, 0] + rng.normal(size=300)
    expected = regressor().fit(X, y, weights).predict(X)
    np.testing.assert_allclose(
        regressor().fit(X, y * unit, weights * unit).predict(X) / unit, expected
    )


@pytest.mark.parametrize("alpha", [0.1, 0.5, 0.9])
def test_a_quantile_has_its_share_of_new_rows_below_it(alpha):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(6000, 2))
    y = X[:, 0] * (1 + rng.exponential(size=6000))
    model = regressor(loss="quantile", alpha=alpha).fit(X[:3000], y[:3000])
    below = y[3000:] < model.predict(X[3000:])
    for half in X[3000:, 0] < 0.5, X[3000:, 0] >= 0.5:
        assert below[half].mean() == pytest.approx(alpha, abs=0.05)


def test_the_median_ignores_wild_targets():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(2000, 2))
    y = np.where(rng.random(2000) < 0.02, 1e9, X[:, 0])
    assert np.median(np.abs(regressor(loss="absolute_error").fit(X, y).predict(X) - X[:, 0])) < 0.02


@pytest.mark.parametrize(
    "model",
    [
        classifier(),
        regressor(),
        regressor(n_estimators=30, max_depth=12, max_features=2, subsample=0.5, learning_rate=0.5),
        regressor(n_estimators=30, loss="absolute_error", max_leaf_nodes=50, learning_rate=0.5),
        regressor(n_estimators=30, loss="poisson"),
    ],
)
def test_nothing_falls_along_a_monotone_column(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 4)), columns=list("abcd"))
    y = np.exp((X.a + np.sin(4 * X.a) - X.b + X.c * X.d + rng.normal(size=1500)) / 4)
    X = X.mask(rng.random(X.shape) < 0.1)
    is_classifier = hasattr(model, "predict_proba")
    model.set_params(monotonic_cst={"a": 1, "b": -1, "c": 1}).fit(X, y > 1 if is_classifier else y)
    for name, sign in model.monotonic_cst.items():
        grid = X.loc[np.repeat(np.arange(40), 100)].assign(
            **{name: np.tile(np.linspace(-4, 4, 100), 40)}
        )
        scores = (model.decision_function if is_classifier else model.predict)(grid)
        steps = sign * np.diff(scores.reshape(40, 100))
        assert steps.min() >= 0
        assert name == "c" or steps.sum(axis=1).min() > 0.3


def test_rounds_are_not_chosen_for_hundreds_of_classes():
    X, y = np.arange(402.0)[:, None], np.arange(402) // 2
    with pytest.raises(ValueError, match=r"201 classes .* limit of 200.* set n_estimators"):
        classifier().fit(X, y)
    assert classifier(n_estimators=1).fit(X, y).predict_proba(X).shape == (402, 201)
