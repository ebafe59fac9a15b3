"""Forests and bagging for several targets."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone, is_classifier
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, r2_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import melonwood as mw
from melonwood._errors import InputError

MODELS = [
    mw.RandomForestRegressor(15, random_state=0),
    mw.RandomForestClassifier(15, random_state=0),
    mw.RandomForestClassifier(15, criterion="entropy", voting="hard", random_state=0),
    mw.ExtraTreesRegressor(15, bootstrap=True, random_state=0),
    mw.ExtraTreesClassifier(15, bootstrap=True, random_state=0),
    mw.BaggingRegressor(n_estimators=12, random_state=0),
    mw.BaggingClassifier(n_estimators=12, voting="hard", random_state=0),
    mw.BaggingClassifier(mw.DecisionTreeClassifier(ccp_alpha=0.002), 8, random_state=0),
]


def problem(classes, rows=400, seed=0):
    """Each of three targets follows one of the first three columns."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
    X["kind"], X["noise"] = rng.choice(list("pqrstu"), rows), rng.normal(size=rows)
    Y = np.c_[X["a"], X["b"], 2 * X["kind"].isin(["q", "t"])] + rng.normal(0, 0.2, (rows, 3))
    if not classes:
        return X, pd.DataFrame(Y, columns=["first", "second", "third"])
    grade = np.array(["low", "mid", "top"])[np.digitize(Y[:, 1], [-0.5, 0.5])]
    return X, pd.DataFrame({"first": Y[:, 0] > 0, "second": grade, "third": 5 * (Y[:, 2] > 1)})


def scores(model, X):
    if not is_classifier(model):
        return np.c_[model.predict(X)]
    found = model.predict_proba(X)
    return np.hstack(found) if isinstance(found, list) else found


@pytest.fixture(scope="module", params=MODELS, ids=lambda model: " ".join(repr(model).split()))
def fitted(request):
    X, Y = problem(is_classifier(request.param))
    return clone(request.param).fit(X, Y), X, Y


def test_every_target_is_learnt_and_scored_by_name(fitted):
    model, _, Y = fitted
    X_new, Y_new = problem(is_classifier(model), seed=1)
    assert (model.n_outputs_, model.target_names_) == (3, list(Y))
    for name in Y:
        assert model.select_target(name).score(X_new, Y_new[name]) > 0.75
    assert model.score(X_new, Y_new.iloc[:, ::-1]) == model.score(X_new, Y_new)
    assert model.oob_score_ == pytest.approx(model.score(X_new, Y_new), abs=0.12)


def test_selected_targets_make_up_the_model(fitted):
    model, X, Y = fitted
    parts = [model.select_target(name) for name in Y]
    assert_allclose(np.hstack([scores(one, X) for one in parts]), scores(model, X), atol=1e-6)
    if is_classifier(model):
        assert model.n_classes_ == [2, 3, 2]
        assert [type(label) for label in model.predict(X)[0]] == [bool, str, int]
        assert model.oob_decision_function_.shape == (400, 3, 3)
        assert_array_equal(parts[2].oob_decision_function_, model.oob_decision_function_[:, :2, 2])
    else:
        assert model.oob_score_ == pytest.approx(np.mean([one.oob_score_ for one in parts]))


def test_out_of_bag_rows_are_predicted_by_the_other_trees(fitted):
    model, X, Y = fitted
    again = model.link.apply(model.oob_raw_score(model.encode(X)))
    name = "oob_decision_function_" if is_classifier(model) else "oob_prediction_"
    kept = np.column_stack([getattr(model.select_target(target), name) for target in Y])
    assert_allclose(kept, again, atol=1e-6, equal_nan=True)


def test_a_selected_target_is_explained(fitted):
    model, X, _ = fitted
    with pytest.raises(InputError, match=r"select_target\('first'\)"):
        mw.contributions(model, X[:5])
    with pytest.raises(InputError, match="select_target"):
        mw.to_sql(model)
    found = mw.contributions(model.select_target("third"), X[:20])
    assert found.values.abs().mean().idxmax() == "kind"


def test_saving_and_pickling_keep_every_target(fitted, tmp_path):
    model, X, _ = fitted
    mw.save(model, tmp_path / "model.melon")
    for copy in mw.load(tmp_path / "model.melon"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(scores(copy, X), scores(model, X))
        assert_array_equal(copy.predict(X), model.predict(X))
        assert copy.select_target(1).oob_score_ == model.select_target("second").oob_score_


def test_threads_change_nothing(fitted):
    model, X, Y = fitted
    alone = clone(model).set_params(n_jobs=1).fit(X, Y)
    assert_array_equal(scores(alone, X), scores(model, X))


def test_a_file_gets_a_column_for_each_target(fitted, tmp_path):
    model, X, Y = fitted
    X.to_csv(tmp_path / "rows.csv", index=False)
    mw.predict_file(model, tmp_path / "rows.csv", tmp_path / "out.parquet")
    table = pd.read_parquet(tmp_path / "out.parquet")
    predicted = table[[f"prediction_{name}" for name in Y]].to_numpy()
    assert (predicted == model.predict(X)).all()
    if is_classifier(model):
        assert_array_equal(table["p_second_mid"], model.predict_proba(X)[1][:, 1])


@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
def test_a_leaf_holds_the_weighted_means_of_its_bag(criterion):
    X, Y = problem(classes=False)
    Y, weights = Y.abs(), np.random.default_rng(0).uniform(1, 2, len(X))
    settings = {"criterion": criterion, "max_depth": 4, "smoothing": 0, "random_state": 0}
    forest = mw.RandomForestRegressor(3, **settings).fit(X, Y, weights)
    total = 0
    for leaves, bag in zip(forest.apply(X).T, forest.estimators_samples_, strict=True):
        drawn = np.bincount(bag, minlength=len(X)) * weights
        together = (leaves[:, None] == leaves) * drawn
        total += together @ Y.to_numpy() / together.sum(axis=1, keepdims=True)
    assert_allclose(forest.predict(X), total / 3, rtol=1e-5)


@pytest.mark.parametrize("kind", [mw.RandomForestRegressor, mw.RandomForestClassifier])
def test_two_copies_of_a_target_are_smoothed_and_scored_as_one_is(kind):
    X, Y = problem(is_classifier(kind()))
    X, y = X[["a", "b", "noise"]].round(), Y["second"]
    weights = np.random.default_rng(0).uniform(1, 2, len(X))
    forest = kind(8, max_depth=2, max_features=None, smoothing=20, random_state=0)
    one, two = (clone(forest).fit(X, targets, weights) for targets in (y, np.c_[y, y]))
    assert_allclose(scores(two.select_target(1), X), scores(one, X), atol=1e-4)
    assert_allclose(two.feature_importances_, one.feature_importances_, atol=1e-4)
    assert two.oob_score_ == pytest.approx(one.oob_score_)


def test_a_forests_stump_is_the_exact_one_on_few_values():
    X, Y = problem(classes=False)
    X, Y = X[["a", "b", "noise"]].round(), (Y - Y.mean()) / Y.std()
    forest = mw.RandomForestRegressor(1, max_depth=2, max_features=None, bootstrap=False).fit(X, Y)
    tree = mw.DecisionTreeRegressor(max_depth=2).fit(X, Y)
    assert_allclose(forest.predict(X), tree.predict(X), atol=1e-9)


def test_a_targets_unit_changes_nothing_in_a_forest():
    (X, Y), units = problem(classes=False), np.array([2.0**40, 1, 2.0**-40])
    forest = mw.RandomForestRegressor(10, max_depth=4, random_state=0)
    plain, scaled = (clone(forest).fit(X, Y * unit).predict(X) for unit in (1, units))
    assert_allclose(scaled / units, plain, atol=1e-4)


def test_each_target_has_its_own_smoothing_and_importances():
    X, Y = problem(classes=False, rows=800)
    Y["second"] = np.random.default_rng(5).normal(size=len(X))
    forest = mw.RandomForestRegressor(30, random_state=0).fit(X, Y)
    assert forest.smoothing_[0] < 10 < forest.smoothing_[1]
    assert forest.select_target("first").feature_importances_[0] > 0.9
    assert forest.select_target("third").feature_importances_[2] > 0.9
    assert_allclose(forest.feature_importances_, [0.5, 0, 0.5, 0], atol=0.05)


def test_a_category_of_many_levels_serves_the_one_target_that_it_moves():
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(0, 150, 2400), rng.normal(size=2400)]
    Y = X[:, 1:] + rng.normal(size=(2400, 4))
    Y[:, 2] = rng.normal(size=150)[X[:, 0].astype(int)] + rng.normal(0, 0.5, 2400)
    forest = mw.RandomForestRegressor(20, categorical_features=[0], random_state=0)
    predicted = forest.fit(X[:1600], Y[:1600]).predict(X[1600:])
    assert r2_score(Y[1600:, 2], predicted[:, 2]) > 0.65


def test_a_date_keeps_the_parts_that_any_target_needs():
    days = pd.date_range("2020-01-01", periods=400, freq="D")
    noise = np.random.default_rng(0).normal(0, 0.1, (400, 2))
    Y = noise + np.c_[np.zeros(400), days.day_of_week >= 5]
    X = pd.DataFrame({"day": days})
    forest = mw.RandomForestRegressor(10, random_state=0).fit(X[:350], Y[:350])
    assert r2_score(Y[350:, 1], forest.predict(X[350:])[:, 1]) > 0.8


@pytest.mark.parametrize("kind", [mw.RandomForestRegressor, mw.RandomForestClassifier])
def test_members_pruning_and_warm_starts(kind):
    X, Y = problem(is_classifier(kind()))
    settings = {"ccp_alpha": 0.004, "oob_score": False, "random_state": 0}
    forest = kind(6, **settings).fit(X, Y)
    assert_allclose(np.mean([scores(tree, X) for tree in forest], 0), scores(forest, X), atol=1e-6)
    assert 3 < forest[0].get_n_leaves() < kind(1, random_state=0).fit(X, Y)[0].get_n_leaves() / 2
    for at_first in True, False:
        grown = kind(3, warm_start=at_first, **settings).fit(X, Y)
        grown.set_params(n_estimators=6, warm_start=True).fit(X, Y)
        assert_array_equal(scores(grown, X), scores(forest, X))


def test_labels_are_scored_by_the_users_metric_on_sparse_rows():
    rng = np.random.default_rng(0)
    X = csr_array(rng.random((400, 300)) * (rng.random((400, 300)) < 0.05))
    Y = (X[:, :4].toarray() > 0).astype(int)

    def micro(y, predicted):
        return f1_score(y, predicted, average="micro")

    forest = mw.RandomForestClassifier(30, oob_score=micro, random_state=0).fit(X, Y)
    assert forest.oob_score_ == micro(Y, forest.oob_decision_function_.argmax(axis=1)) > 0.8


@pytest.mark.parametrize("member", [KNeighborsClassifier(), OneVsRestClassifier(GaussianNB())])
def test_bagging_averages_other_libraries_classifiers(member):
    X, Y = problem(classes=False)
    X, Y = X[["a", "b"]], (Y.to_numpy()[:, :2] > 0).astype(int)
    model = mw.BaggingClassifier(member, 4, random_state=0).fit(X, Y)
    assert [part.shape for part in model.predict_proba(X)] == [(400, 2)] * 2
    assert model.score(X, Y) > 0.8
    with pytest.raises(InputError, match="cannot be taken apart"):
        model.select_target(0)


def test_bagging_averages_other_libraries_regressors():
    X, Y = problem(classes=False)
    model = mw.BaggingRegressor(Ridge(), 4).fit(X[["a", "b"]], Y)
    members = [one.predict(X[["a", "b"]]) for one in model.estimators_]
    assert_allclose(model.predict(X[["a", "b"]]), np.mean(members, axis=0))


def test_a_bag_may_lack_a_weighted_class():
    X, Y = problem(classes=True, rows=60)
    Y.loc[0, "second"] = "alone"
    tree = mw.DecisionTreeClassifier(class_weight=[{}, {"alone": 5}, {}])
    model = mw.BaggingClassifier(tree, 8, random_state=0).fit(X, Y)
    assert {one.n_classes_[1] for one in model.estimators_} == {3, 4}
    assert 0 < model.predict_proba(X[:1])[1][0, 0] < 1


def test_a_leaf_out_of_range_does_not_load():
    forest = mw.RandomForestRegressor(2, random_state=0).fit(*problem(classes=False))
    sound, nodes = forest.trees_, forest.trees_.nodes.copy()
    nodes["value"][-1] += 1
    for damage in {"nodes": nodes}, {"vectors": sound.vectors[1:]}:
        forest.trees_ = replace(sound, **damage)
        with pytest.raises(InputError, match="inconsistent"):
            forest.check_state()
