"""What programs read from a fitted ensemble, under scikit-learn's names."""

import pickle

import numpy as np
import pytest
from ensemble_support import forest_for, scores, table
from sklearn import tree as theirs
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.svm import LinearSVC

import melonwood as mw


def walked_by_hand(model, X):
    tree, leaves = model.tree_, []
    for row in model.encode(X):
        node = 0
        while tree.children_left[node] != -1:
            cell = row[tree.feature[node]]
            if np.isnan(cell):
                left = tree.missing_go_to_left[node]
            elif node in tree.left_categories:
                levels = model.schema_.features[tree.feature[node]].levels
                left = levels[int(cell)] in tree.left_categories[node]
            else:
                left = cell <= tree.threshold[node]
            node = tree.children_left[node] if left else tree.children_right[node]
        leaves.append(node)
    return leaves


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("smoothing", [0, 5])
def test_the_trees_add_up_to_the_forest(classes, smoothing):
    X, y = table(classes)
    forest = forest_for(classes, smoothing=smoothing).fit(X, y)
    later = X.assign(colour=X.colour.replace("a", "unseen"))
    mean = np.mean([scores(tree, later) for tree in forest], axis=0)
    np.testing.assert_allclose(mean, scores(forest, later), atol=1e-5)
    importances = np.mean([tree.feature_importances_ for tree in forest.estimators_], axis=0)
    np.testing.assert_allclose(importances, forest.impurity_importances_, atol=1e-4)
    assert walked_by_hand(forest[-1], X) == forest.apply(X)[:, -1].tolist()


def test_a_single_tree_can_be_walked_by_hand():
    X, y = table(2)
    model = mw.DecisionTreeClassifier(ccp_alpha=0.003).fit(X, y)
    assert walked_by_hand(model, X) == model.apply(X).tolist()
    assert model.tree_.left_categories
    assert "day (weekday)" in model.tree_.feature_names
    np.testing.assert_array_equal(model.decision_path(X).sum(axis=0), model.tree_.n_node_samples)


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_the_arrays_are_scikit_learns(name):
    rng = np.random.default_rng(0)
    X, weights = rng.integers(0, 50, (400, 3)), rng.random(400)
    y = (X[:, 0] + X[:, 1] + rng.integers(0, 30, 400)) // 45
    ours, reference = (
        getattr(library, name)(max_depth=2).fit(X, y, weights).tree_ for library in (mw, theirs)
    )
    order = [0, 1, ours.children_left[1], ours.children_right[1]]
    order += [2, ours.children_left[2], ours.children_right[2]]
    arrays = "feature threshold value impurity n_node_samples weighted_n_node_samples"
    for array in arrays.split():
        np.testing.assert_allclose(
            getattr(ours, array)[order], getattr(reference, array), atol=1e-9
        )
    for size in ["node_count", "n_leaves", "max_depth", "n_features", "n_outputs", "max_n_classes"]:
        assert getattr(ours, size) == getattr(reference, size)
    with pytest.raises(ValueError, match="read-only"):
        ours.children_left[1] = -1


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_a_members_nodes_describe_its_bag(criterion):
    X, y = table(4)
    X = X[["x", "noise"]]
    forest = forest_for(4, smoothing=8, criterion=criterion, max_depth=3).fit(X, y)
    member, bag = forest[2], forest.estimators_samples_[2]
    counts = member.decision_path(X.iloc[bag]).T @ (y[bag, None] == forest.classes_)
    np.testing.assert_array_equal(counts.sum(axis=1), member.tree_.n_node_samples)
    p = counts / counts.sum(axis=1, keepdims=True)
    terms = p * (1 - p) if criterion == "gini" else -p * np.log2(np.maximum(p, 1e-99))
    np.testing.assert_allclose(member.tree_.impurity, terms.sum(axis=1), atol=1e-4)


def test_a_members_rules_are_its_predictions():
    X, y = table(0)
    X = X.drop(columns="day")
    member = forest_for(0, max_depth=4).fit(X, y)[0]
    assert "colour in {" in member.to_text()
    assert "sd" not in member.to_text()
    listed = member.view().tree
    leaves = member._assign_leaves(member.encode(X), listed).leaves()
    np.testing.assert_array_equal(leaves, member.apply(X))


def test_decision_paths_lie_side_by_side():
    X, y = table(2)
    forest = forest_for(2).fit(X, y)
    paths, starts = forest.decision_path(X)
    for tree, start, end in zip(forest, starts[:-1], starts[1:], strict=True):
        assert (paths[:, start:end] != tree.decision_path(X)).nnz == 0


def test_views_are_made_once_are_not_pickled_and_outlive_a_refit():
    X, y = table(0)
    forest = forest_for(0).fit(X, y)
    size, views, mean = len(pickle.dumps(forest)), forest.estimators_, forest.predict(X)
    assert forest[1] is forest.estimators_[1:3][0] is forest[-5]
    assert len(pickle.dumps(forest)) < 1.05 * size
    forest.fit(X, -y)
    np.testing.assert_allclose(np.mean([tree.predict(X) for tree in views], axis=0), mean)
    assert forest[1] is not views[1]


def test_bagging_averages_the_margins_of_members_that_saw_every_class():
    X = np.random.default_rng(0).normal(size=(60, 5))
    y = np.r_[2, (X[1:, 0] > 0)]
    model = mw.BaggingClassifier(LinearSVC(), 8, bootstrap_features=True, random_state=0).fit(X, y)
    drawn = zip(model, model.estimators_samples_, model.estimators_features_, strict=True)
    margins = [one.decision_function(X[:, columns]) for one, rows, columns in drawn if 0 in rows]
    assert 0 < len(margins) < 8
    np.testing.assert_allclose(model.decision_function(X), np.mean(margins, axis=0))
    assert min(map(len, model.estimators_features_)) < 5
    assert not hasattr(mw.BaggingClassifier(), "decision_function")


def test_bagging_takes_an_estimator_that_declares_no_kind():
    class Mean(BaseEstimator):
        def fit(self, X, y):
            self.mean_ = y.mean()
            return self

        def predict(self, X):
            return np.full(len(X), self.mean_)

    y = np.arange(20.0)
    model = mw.BaggingRegressor(Mean(), 3).fit(y[:, None], y)
    means = [y[rows].mean() for rows in model.estimators_samples_]
    assert model.predict([[0]]) == pytest.approx(np.mean(means))


def test_isolation_trees_know_their_rows_and_columns():
    X = np.random.default_rng(0).normal(size=(500, 6))
    forest = mw.IsolationForest(n_estimators=5, max_features=3, random_state=0).fit(X)
    lengths = []
    drawn = forest.estimators_samples_, forest.estimators_features_
    for tree, rows, columns in zip(forest, *drawn, strict=True):
        passed = tree.decision_path(X[rows][:, columns]).sum(axis=0)
        np.testing.assert_array_equal(passed, tree.tree_.n_node_samples)
        lengths.append(tree.predict(X[:, columns]))
    np.testing.assert_allclose(np.mean(lengths, axis=0), forest.as_trees().raw_score(X).ravel())


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_forest_prunes_as_a_single_tree_does(classes):
    X, y = table(classes)
    X = X[["x", "noise"]].fillna(0).rank(pct=True).mul(6).round()  # The grid tries every cut.
    settings = {"ccp_alpha": 0.004, "max_features": None}
    forest = forest_for(classes, bootstrap=False, **settings).fit(X, y)
    tree = forest.estimator_.fit(X, y)
    assert 2 < forest[0].get_n_leaves() == tree.get_n_leaves() < 25
    np.testing.assert_allclose(scores(forest, X), scores(tree, X), atol=1e-6)


@pytest.mark.parametrize(
    "kind", [mw.RandomForestRegressor, mw.BaggingRegressor, mw.IsolationForest]
)
def test_an_unfitted_ensemble_says_so_and_is_true(kind):
    model = kind()
    assert model
    for name in ["estimators_", "estimator_", "estimators_samples_", "n_features_in_"]:
        with pytest.raises(NotFittedError):
            getattr(model, name)
    for read in (len, list, lambda model: model[0]):
        with pytest.raises(NotFittedError):
            read(model)
