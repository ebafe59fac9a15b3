import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import ensemble
from sklearn.datasets import load_digits, make_friedman1
from sklearn.exceptions import NotFittedError
from sklearn.metrics import balanced_accuracy_score, r2_score, recall_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import melonwood as mw

PLAIN = {"smoothing": 0, "oob_score": False, "random_state": 0}
ONE_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": None}


def classifier(trees=50, **settings):
    return mw.RandomForestClassifier(**{"n_estimators": trees, "random_state": 0} | settings)


def regressor(trees=50, **settings):
    return mw.RandomForestRegressor(**{"n_estimators": trees, "random_state": 0} | settings)


@parametrize_with_checks(
    [classifier(10), regressor(10), mw.ExtraTreesClassifier(10), mw.ExtraTreesRegressor(10)],
    expected_failed_checks=lambda model: {
        f"check_sample_weight_equivalence_on_{kind}_data": "A repeated row is drawn more often."
        for kind in ("dense", "sparse")
        if model.bootstrap
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_text_columns_pass_through_scikit_learns_tools(credit):
    X, y = credit
    pipeline = make_pipeline(FunctionTransformer(), classifier(20))
    search = GridSearchCV(pipeline, {"randomforestclassifier__max_depth": [1, 8]}, cv=3).fit(X, y)
    assert search.best_params_ == {"randomforestclassifier__max_depth": 8}
    assert cross_val_score(classifier(20), X, y, cv=3, scoring="roc_auc").min() > 0.79


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("limits", [{}, {"max_depth": 4}, {"max_leaf_nodes": 20}])
def test_classes_are_learnt_as_well_as_scikit_learn_learns_them(criterion, limits):
    X, y = load_digits(return_X_y=True)
    settings = {"n_estimators": 100, "max_features": "sqrt", "criterion": criterion} | limits

    def brier(model):
        return np.mean(
            (model.fit(X[::2], y[::2]).predict_proba(X[1::2]) - np.eye(10)[y[1::2]]) ** 2
        )

    theirs = brier(ensemble.RandomForestClassifier(**settings, random_state=0))
    assert brier(mw.RandomForestClassifier(**settings, **PLAIN)) < theirs * 1.04


def test_numbers_are_learnt_as_well_as_scikit_learn_learns_them():
    X, y = make_friedman1(4000, noise=1, random_state=0)
    settings = {"n_estimators": 50, "max_features": 0.5, "min_samples_leaf": 5}
    theirs = ensemble.RandomForestRegressor(**settings, random_state=0).fit(X[::2], y[::2])
    ours = mw.RandomForestRegressor(**settings, **PLAIN).fit(X[::2], y[::2])
    assert ours.score(X[1::2], y[1::2]) > theirs.score(X[1::2], y[1::2]) - 0.005


def test_arrays_and_frames_of_any_kind_give_the_same_forest(credit):
    X, y = credit
    expected = classifier(5).fit(X, y).predict_proba(X)
    for table in pl.from_pandas(X), pa.Table.from_pandas(X), X.to_numpy(object):
        assert np.array_equal(classifier(5).fit(table, y).predict_proba(table), expected)
    numbers = X.select_dtypes("number").to_numpy()
    expected = classifier(5).fit(numbers, y).predict_proba(numbers)
    for array in np.ascontiguousarray(numbers), numbers.astype("f4"), numbers.repeat(2, 1)[:, ::2]:
        assert np.array_equal(classifier(5).fit(array, y).predict_proba(array), expected)


@pytest.mark.parametrize("target", ["Status", "Home", "Amount"])
def test_threads_batches_and_files_change_no_bit(credit, target, tmp_path):
    table = (
        credit[0]
        .assign(Status=credit[1], Price=credit[0]["Price"].astype("category"))
        .dropna(subset=target)
    )
    X, y = table.drop(columns=target), table[target]
    make, method = (regressor, "predict") if target == "Amount" else (classifier, "predict_proba")
    one, three = (make(25, n_jobs=jobs).fit(X, y) for jobs in (1, 3))
    expected = getattr(one, method)(X)
    mw.save(one, tmp_path / "forest.melon")
    for other in three, pickle.loads(pickle.dumps(one)), mw.load(tmp_path / "forest.melon"):
        assert np.array_equal(getattr(other, method)(X), expected)
        assert np.array_equal(getattr(other, method)(X[7:8]), expected[7:8])
        assert np.array_equal(other.out_of_bag_.predictions, one.out_of_bag_.predictions)
        assert np.array_equal(other.feature_importances_, one.feature_importances_)


@pytest.mark.parametrize(
    "pair",
    [
        [1700000000, 1700000001],
        [0, 1e-9],
        [1.0, np.nextafter(1, 2)],
        [-np.inf, np.inf],
        [-np.inf, -1e308],
        [1e308, np.inf],
        [1e308, 1.7e308],
        [np.inf, np.nan],
        [np.nan, -np.inf],
        pd.to_datetime(["2026-01-01 00:00:00", "2026-01-01 00:00:01"]),
    ],
)
def test_any_two_values_can_be_told_apart(pair):
    X = pd.DataFrame({"x": pair})
    assert list(classifier(**ONE_TREE).fit(X, [0, 1]).predict(X)) == [0, 1]


def test_cuts_lie_midway_between_real_neighbours():
    model = regressor(**ONE_TREE).fit([[0], [10], [30]], [0, 1, 2])
    assert list(model.predict([[5], [5.001], [20], [20.001], [np.inf]])) == [0, 1, 1, 2, 2]


@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-9), (0, 1e200), (0, 1e-200)])
def test_the_targets_origin_and_unit_do_not_matter(shift, factor):
    X, y = make_friedman1(1000, noise=2, random_state=0)
    plain, moved = (regressor(1000).fit(X[::2], t[::2]) for t in (y, y * factor + shift))
    held_out = r2_score(y[1::2], (moved.predict(X[1::2]) - shift) / factor)
    assert held_out == pytest.approx(plain.score(X[1::2], y[1::2]), abs=0.005)
    assert moved.oob_score_ == pytest.approx(plain.oob_score_, abs=0.005)
    np.testing.assert_allclose(
        moved.feature_importances_, plain.feature_importances_, atol=0.02, equal_nan=False
    )


def test_a_middle_category_is_split_from_the_others():
    X = pd.DataFrame({"x": list("abc")})
    assert list(classifier(**ONE_TREE, max_depth=1).fit(X, [0, 1, 0]).predict(X)) == [0, 1, 0]


def test_categories_that_matter_only_together_are_learnt():
    X = pd.DataFrame({"a": list("ppqq") * 10, "b": list("rsrs") * 10})
    y = [0, 1, 1, 0] * 10
    assert classifier(**ONE_TREE).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("levels", [100, 1000, 4454])
def test_a_noise_category_is_harmless_and_unimportant(credit, levels):
    X, y = credit
    noisy = X.assign(noise=pd.Categorical(np.random.default_rng(0).permutation(len(X)) % levels))
    aucs = []
    for table in X, noisy:
        model = classifier(200).fit(table[::2], y[::2])
        aucs.append(roc_auc_score(y[1::2], model.predict_proba(table[1::2])[:, 1]))
    assert aucs[1] > aucs[0] - 0.01
    assert model.feature_importances_[-1] < 0.02


@pytest.mark.parametrize("classes", [2, 5])
def test_a_signal_spread_over_many_levels_is_found(classes):
    rng = np.random.default_rng(0)
    level = rng.integers(500, size=10_000)
    X = pd.DataFrame({"level": pd.Categorical(level), "noise": rng.random(10_000)})
    y = rng.integers(classes, size=500)[level]
    assert classifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.97


def test_many_levels_that_matter_only_beside_another_column_are_learnt():
    rng = np.random.default_rng(0)
    level, x = rng.integers(50, size=6000), rng.normal(size=6000)
    X, y = pd.DataFrame({"level": pd.Categorical(level), "x": x}), (level % 2 > 0) ^ (x > 0)
    assert classifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.95


def test_a_weak_signal_in_rare_levels_does_not_crowd_out_a_strong_one():
    rng = np.random.default_rng(0)
    level, x = rng.integers(1500, size=12_000), rng.normal(size=12_000)
    y = x + 0.6 * rng.normal(size=1500)[level] + rng.normal(size=12_000)
    X = pd.DataFrame({"x": x, "level": pd.Categorical(level)})
    without, both = (regressor().fit(T[::2], y[::2]).score(T[1::2], y[1::2]) for T in (X[["x"]], X))
    assert both > without + 0.03


def test_an_unseen_category_counts_as_an_average_one():
    X = pd.DataFrame({"x": list("abc") * 20})
    model = regressor(**ONE_TREE).fit(X, [0, 100, 50] * 20)
    assert list(model.predict(pd.DataFrame({"x": ["new", None]}))) == [50, 50]


@pytest.mark.parametrize("rows", [12, 400])
@pytest.mark.parametrize("like", ["low", "high", "neither"])
def test_missing_values_go_where_training_shows_they_belong(rows, like):
    x = np.tile([0.0, 1.0, np.nan], rows)[:, None]
    y = np.tile({"low": [0, 1, 0], "high": [0, 1, 1], "neither": [0, 0, 1]}[like], rows)
    x, y = np.c_[x, np.full_like(x, np.nan)][:rows], y[:rows]
    assert classifier(**ONE_TREE, max_depth=1).fit(x, y).score(x, y) == 1


@pytest.mark.parametrize("majority", [0, 1])
def test_missing_values_first_seen_at_prediction_follow_the_heavier_side(majority):
    x = np.array([0, 1, majority])
    assert classifier(**ONE_TREE).fit(x[:, None], x).predict([[np.nan]]) == majority


def test_columns_are_matched_by_name(credit):
    X, y = credit
    model = classifier(5).fit(X, y)
    shuffled = X[X.columns[::-1]].assign(extra=1)
    assert np.array_equal(model.predict_proba(shuffled), model.predict_proba(X))
    with pytest.raises(ValueError, match="'Income'"):
        model.predict(X.drop(columns="Income"))


def test_equal_columns_share_their_importance():
    x = np.random.default_rng(0).random(500)
    model = classifier(200, max_features=None).fit(np.c_[x, x], x > 0.5)
    assert model.feature_importances_ == pytest.approx([0.5, 0.5], abs=0.15)


def test_rows_of_weight_zero_are_as_if_absent(credit):
    X, y = credit
    kept = np.arange(len(X)) % 3 > 0
    weighted = classifier(10, smoothing=5).fit(X, y, sample_weight=kept * 7.0)
    dropped = classifier(10, smoothing=5).fit(X[kept], y[kept])
    np.testing.assert_allclose(weighted.predict_proba(X), dropped.predict_proba(X), equal_nan=False)
    assert weighted.oob_score_ == pytest.approx(dropped.oob_score_)


@pytest.mark.parametrize(
    ("y", "weights"),
    [
        ([0, 1, 0], [1, 1, -1]),
        ([0, 1, 0], [1, 1, np.nan]),
        ([0, 1, np.nan], None),
        (["a", "b", None], None),
    ],
)
def test_a_bad_weight_or_target_is_named_by_row(y, weights):
    with pytest.raises(ValueError, match="row 2"):
        classifier().fit([[0], [1], [2]], y, weights)


@pytest.mark.parametrize(
    "setting",
    [
        {"n_estimators": 0},
        {"criterion": "squared_error"},
        {"max_features": 1.5},
        {"max_samples": 0},
        {"max_samples": 9, "bootstrap": False},
        {"min_samples_leaf": 0},
        {"smoothing": -1},
        {"smoothing": "some"},
        {"voting": "loud"},
        {"class_weight": "even"},
        {"oob_score": True, "bootstrap": False},
        {"n_jobs": 0},
        {"warm_start": "yes"},
        {"ccp_alpha": -0.1},
        {"monotonic_cst": [2]},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        classifier(**setting).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("name", ["RandomForestClassifier", "RandomForestRegressor"])
def test_scikit_learns_parameters_carry_over(name, capsys):
    settings = getattr(ensemble, name)(n_estimators=7, verbose=1).get_params()
    getattr(mw, name)(**settings).fit([[0], [1]], [0, 1])
    assert "Growing trees: 7 of 7" in capsys.readouterr().err


def test_a_failed_refit_leaves_the_forest_unfitted():
    model = classifier(2).fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="rows"):
        model.fit([[0, 0], [1, 1]], [0])
    with pytest.raises(NotFittedError):
        model.predict([[0, 0]])


def test_size_limits_hold_in_every_tree():
    X, y = make_friedman1(1000, random_state=0)

    def leaf_sizes(**limit):
        leaves = regressor(5, bootstrap=False, **limit).fit(X, y).apply(X)
        return [np.unique(tree, return_counts=True)[1] for tree in leaves.T]

    assert {sizes.min() for sizes in leaf_sizes(min_samples_leaf=7)} == {7}
    assert min(sizes.min() for sizes in leaf_sizes(min_weight_fraction_leaf=0.05)) >= 50
    assert {len(sizes) for sizes in leaf_sizes(max_leaf_nodes=11)} == {11}
    assert {len(sizes) for sizes in leaf_sizes(max_depth=2)} == {4}
    assert {len(sizes) for sizes in leaf_sizes(min_impurity_decrease=y.var())} == {1}
    assert {len(sizes) for sizes in leaf_sizes()} == {1000}


def test_a_pure_leaf_costs_no_more_with_fifty_classes():
    X = np.arange(500.0)[:, None]
    two, fifty = (classifier(**ONE_TREE).fit(X, np.arange(500) % k).trees_ for k in (2, 50))
    assert fifty.nodes.nbytes + fifty.entries.nbytes == two.nodes.nbytes


@pytest.mark.parametrize("classes", [2, 3])
def test_hard_voting_counts_whole_votes(classes):
    rng = np.random.default_rng(0)
    X, y = rng.random((300, 3)), rng.integers(classes, size=300)
    soft, hard = (
        classifier(1, max_depth=3, smoothing=0, voting=v).fit(X, y) for v in ("soft", "hard")
    )
    assert np.array_equal(hard.predict_proba(X), np.eye(classes)[soft.predict(X)])


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {"bad": 2.55}])
def test_class_weights_favour_the_rare_class(credit, class_weight):
    X, y = credit

    def rise(metric, **settings):
        plain, weighted = (
            classifier(class_weight=w, max_depth=4, oob_score=metric, **settings).fit(X, y)
            for w in (None, class_weight)
        )
        return weighted.oob_score_ - plain.oob_score_

    assert rise(partial(recall_score, pos_label="bad")) > 0.2
    # Calibration lifts the plain forest too, which hides some of the weights' effect.
    assert rise(balanced_accuracy_score, calibration=None) > 0.05


@pytest.mark.parametrize("power", [531, -565])  # Near 1e160 and 1e-170, with no rounding
def test_the_same_trees_grow_at_any_scale_of_the_target(credit, power):
    X, y = credit[0].drop(columns="Amount"), credit[0]["Amount"].astype(float)
    X = X.assign(Age=X["Age"].astype("category"))
    plain, scaled = (regressor(10).fit(X, t) for t in (y, y * 2.0**power))
    assert np.array_equal(scaled.apply(X), plain.apply(X))
    np.testing.assert_allclose(
        scaled.predict(X) / 2.0**power, plain.predict(X), rtol=1e-12, equal_nan=False
    )
    np.testing.assert_allclose(
        scaled.feature_importances_, plain.feature_importances_, equal_nan=False
    )
    assert scaled.oob_score_ == pytest.approx(plain.oob_score_)


def test_one_target_in_a_thousand_a_hundred_times_too_large_spoils_few_predictions():
    X, y = make_friedman1(5000, noise=1, random_state=0)
    spoilt = np.where(np.arange(4000) % 1000, y[:4000], 100 * y[:4000])
    clean, wild = (
        np.median(np.abs(regressor(30).fit(X[:4000], t).predict(X[4000:]) - y[4000:]))
        for t in (y[:4000], spoilt)
    )
    assert wild < 1.25 * clean
