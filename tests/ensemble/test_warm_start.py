"""Growing an ensemble in steps."""

import numpy as np
import pytest
from ensemble_support import forest_for, scores, table
from sklearn.base import clone
from sklearn.neighbors import KNeighborsRegressor

import melonwood as mw

MODELS = {
    "regression": (0, forest_for(0)),
    "two classes": (2, forest_for(2).set_params(calibration="auto")),
    "four classes": (4, forest_for(4, ccp_alpha=0.002)),
    "bagging": (4, mw.BaggingClassifier(bootstrap_features=True, random_state=0)),
    "isolation": (0, mw.IsolationForest(contamination=0.1, random_state=0)),
}


def results(model, X):
    return model.decision_function(X) if hasattr(model, "offset_") else scores(model, X)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("saved", [False, True])
def test_steps_give_the_model_of_one_fit(name, saved, tmp_path):
    classes, model = MODELS[name]
    X, y = table(classes)
    whole = clone(model).set_params(n_estimators=12).fit(X, y)
    model = clone(model).set_params(n_estimators=3, warm_start=True).fit(X, y)
    if saved:
        mw.save(model, tmp_path / "model.melon")
        model = mw.load(tmp_path / "model.melon")
    for count in (7, 12):
        model.set_params(n_estimators=count).fit(X[X.columns[::-1]], y)
    np.testing.assert_array_equal(results(model, X), results(whole, X))
    assert getattr(model, "oob_score_", None) == getattr(whole, "oob_score_", None)
    np.testing.assert_array_equal(model.estimators_samples_, whole.estimators_samples_)


@pytest.mark.parametrize("name", ["regression", "four classes", "bagging"])
def test_other_rows_leave_the_old_members_as_they_are(name, tmp_path):
    classes, model = MODELS[name]
    X, y = table(classes)
    model = clone(model).set_params(n_estimators=3, warm_start=True).fit(X[:150], y[:150])
    before = [member.to_text() for member in model]
    model.set_params(n_estimators=5).fit(X[150:], y[150:])
    assert [member.to_text() for member in model[:3]] == before
    assert len(model) == 5
    with pytest.raises(AttributeError, match="warm start"):
        _ = model.oob_score_
    mw.save(model, tmp_path / "model.melon")
    np.testing.assert_array_equal(scores(mw.load(tmp_path / "model.melon"), X), scores(model, X))


def test_members_of_another_library_are_scored_out_of_bag_only_on_the_same_rows():
    X, y = table(0)
    X = X[["x", "noise"]].fillna(0)
    model = mw.BaggingRegressor(KNeighborsRegressor(), 2, warm_start=True, random_state=0).fit(X, y)
    first = model[0]
    model.set_params(n_estimators=4).fit(X, y)
    assert model.oob_score_ == clone(model).fit(X, y).oob_score_
    model.set_params(n_estimators=5).fit(X[::-1], y[::-1])
    assert model[0] is first
    assert not hasattr(model, "oob_score_")


def test_only_the_new_trees_are_grown(monkeypatch):
    from melonwood.ensemble.forest import base as forest_base

    X, y = table(0)
    model, grow, grown = forest_for(0, warm_start=True).fit(X, y), forest_base.grow_forest, []

    def counted(data, growth, bags, *others):
        grown.append(len(bags.seeds))
        return grow(data, growth, bags, *others)

    monkeypatch.setattr(forest_base, "grow_forest", counted)
    model.set_params(n_estimators=8, max_depth=1).fit(X, y)
    assert grown == [2]
    assert [tree.get_depth() > 1 for tree in model] == [True] * 6 + [False] * 2


@pytest.mark.parametrize("name", [name for name in MODELS if MODELS[name][0] or "iso" in name])
def test_a_refused_or_empty_step_loses_nothing(name):
    classes, model = MODELS[name]
    X, y = table(classes)
    model = clone(model).set_params(n_estimators=4, warm_start=True).fit(X, y)
    before = results(model, X)
    with pytest.warns(UserWarning, match="adds no member"):
        model.fit(X[:280], y[:280])
    with pytest.raises(mw.InputError, match="keeps the 4"):
        model.set_params(n_estimators=3).fit(X, y)
    with pytest.raises(mw.InputError, match="'colour' has a category"):
        model.set_params(n_estimators=9).fit(X.replace({"colour": {"a": "new"}}), y)
    with pytest.raises(mw.InputError, match=r"the same (classes|max_samples_)"):
        model.fit(X[:99], np.where(y == "p", "new", y)[:99] if classes else None)
    np.testing.assert_array_equal(results(model, X), before)


@pytest.mark.parametrize("kept", [False, True])
def test_other_targets_for_the_same_rows_leave_the_old_trees_as_they_are(kept):
    X, y = table(0)
    model = forest_for(0, warm_start=kept).fit(X, y)
    before = [tree.predict(X) for tree in model]
    model.set_params(n_estimators=9, warm_start=True).fit(X, 100 - y)
    np.testing.assert_array_equal([tree.predict(X) for tree in model[:6]], before)
    assert not hasattr(model, "oob_score_")
