import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from tree_support import REFERENCE, reference

import melonwood as mw
from melonwood.tree import vectors


@pytest.mark.parametrize("case", reference("cart/many_levels.json")["splits"])
def test_rparts_best_subsets(case):
    table = pd.read_csv(REFERENCE / "cart" / "many_levels.csv")
    X, y = table[["level"]], table[case["target"]]
    in_nats = "information" in case["options"]
    model = mw.DecisionTreeClassifier(criterion="entropy" if in_nats else "gini", max_depth=1)
    model = mw.DecisionTreeRegressor(max_depth=1) if case["target"] == "numeric" else model
    sides = X["level"].groupby(model.fit(X, y).apply(X)).unique()
    assert sorted(map(sorted, sides)) == sorted([case["left"], case["right"]])
    decrease = model.split_scores(X, y)["decrease"].item() * len(y) * (np.log(2) if in_nats else 1)
    assert decrease == pytest.approx(case["total_decrease"])


@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 3},
        {"max_depth": 3, "criterion": "log_loss"},
        {"max_leaf_nodes": 9, "class_weight": {0: 3}},
        {"min_samples_split": 0.2},
        {"min_samples_leaf": 40},
        {"min_weight_fraction_leaf": 0.1},
        {"min_impurity_decrease": 0.01},
        {"ccp_alpha": 0.01},
    ],
    ids=str,
)
def test_parameters_mean_what_they_do_in_scikit_learn(settings):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(600, 4)).astype(np.float32), rng.uniform(0.5, 2, 600)
    y = np.digitize(X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=600), [-1, 0.5])
    ours = mw.DecisionTreeClassifier(**settings).fit(X, y, weights)
    theirs = sklearn.tree.DecisionTreeClassifier(**settings, random_state=0).fit(X, y, weights)
    np.testing.assert_allclose(
        ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12, equal_nan=False
    )
    np.testing.assert_allclose(
        ours.feature_importances_, theirs.feature_importances_, atol=1e-9, equal_nan=False
    )
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())


def test_balanced_classes_weigh_the_same_with_row_weights_too():
    X, y = np.zeros((4, 1)), [0, 0, 0, 1]
    for weights in None, [1, 2, 3, 4]:
        model = mw.DecisionTreeClassifier(class_weight="balanced").fit(X, y, weights)
        np.testing.assert_allclose(model.predict_proba(X), 0.5, equal_nan=False)


def test_the_middle_category_is_set_apart():
    model = mw.DecisionTreeClassifier(max_depth=1).fit([["a"], ["b"], ["c"]], [0, 1, 0])
    assert {rule.premise for rule in model.to_rules()} == {"x0 = b", "x0 in {a, c}"}


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-9, 0)])
def test_the_targets_unit_does_not_matter(scale, offset):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 3))
    y = X[:, 0] * X[:, 1] + rng.normal(size=800) / 4

    def held_out(y):
        model = mw.DecisionTreeRegressor(min_samples_leaf=5).fit(X[:500], y[:500])
        return model.score(X[500:], y[500:])

    assert held_out(y * scale + offset) == pytest.approx(held_out(y), abs=1e-4)


def test_a_missing_value_first_seen_in_prediction_takes_the_heavier_branch():
    for y, expected in ([0, 1, 1], 1), ([0, 0, 1], 0):
        assert mw.DecisionTreeClassifier().fit([[0], [1], [2]], y).predict([[np.nan]]) == expected


@pytest.mark.parametrize(
    "setting",
    [
        {"ccp_alpha": "auto"},
        {"ccp_alpha": -1},
        {"criterion": "gini"},
        {"splitter": "worst"},
        {"monotonic_cst": [2]},
    ],
)
def test_what_is_not_supported_is_refused(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        mw.DecisionTreeRegressor(**setting).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_scikit_learns_parameters_carry_over(name):
    parameters = getattr(sklearn.tree, name)().get_params()
    assert getattr(mw, name)(**parameters).fit([[0], [1]], [0, 1]).get_n_leaves() == 2


@pytest.mark.parametrize("levels", [62, 63, 64, 65, 200])
def test_each_level_finds_its_side_and_a_new_one_follows_the_missing_values(levels):
    names = [f"{level:03}" for level in range(levels)]
    y = np.random.default_rng(levels).integers(0, 2, levels).tolist()
    for gap in 0, 1:
        X = pd.DataFrame({"x": [*names, None, "new"]})
        thrice = pd.concat([X[:-1]] * 3)  # Text that is all different would be left out.
        model = mw.DecisionTreeClassifier(max_depth=1).fit(thrice, [*y, gap] * 3)
        assert model.predict(X).tolist() == [*y, gap, gap]


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_sorting_keeps_within_n_jobs(credit, monkeypatch, n_jobs):
    threads, rank = [], vectors.rank_table
    monkeypatch.setattr(vectors, "rank_table", lambda *a: threads.append(a[-1]) or rank(*a))
    mw.DecisionTreeClassifier(max_depth=2, ccp_alpha="cv", n_jobs=n_jobs).fit(*credit)
    assert threads == [n_jobs] + [1] * 10  # The folds are side by side already.
