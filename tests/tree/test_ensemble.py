"""Every tree model's common form predicts what the model does, walked here the slow way."""

import numpy as np
import pandas as pd
import pytest
from saved_models import FOLDER, questions, training

import melonwood as mw
from melonwood._model.estimator import Model
from melonwood.tree.ensemble import TreeList
from melonwood.tree.structure import LEAF, MIXED

MODELS = [
    (mw.DecisionTreeClassifier(), "grade"),
    (mw.DecisionTreeRegressor(), "amount"),
    (mw.C45Classifier(), "good"),
    (mw.RandomForestClassifier(4, random_state=0), "good"),
    (mw.RandomForestClassifier(4, max_depth=3, smoothing=2, random_state=0), "grade"),
    (mw.RandomForestRegressor(4, random_state=0), "amount"),
    (mw.BaggingRegressor(None, 3, max_features=3, random_state=0), "amount"),
    (mw.BaggingClassifier(mw.C45Classifier(), 3, max_features=3, random_state=0), "grade"),
    (mw.BaggingClassifier(mw.DecisionTreeClassifier(max_depth=2), 3, voting="hard"), "grade"),
]


def leaf_value(tree, row, node=0):
    column = tree.column[node]
    if column == LEAF:
        return tree.value[node]
    cell, listed = row[column], slice(*tree.level_start[node : node + 2])
    if column in (tree.level_keys or {}):
        cell = tree.level_keys[column][0 if np.isnan(cell) else 1 + int(cell)]
    branch = tree.missing_branch[node]
    if listed.stop > listed.start:
        branches = dict(zip(tree.levels[listed], tree.level_branch[listed], strict=True))
        branch = branches.get(cell, branch)
    elif not np.isnan(cell):
        branch = int(cell > tree.threshold[node])
    if branch != MIXED:
        return leaf_value(tree, row, tree.first_child[node] + branch)
    parts = (tree.weight[child] * leaf_value(tree, row, child) for child in tree.children(node))
    return sum(parts) / tree.weight[node]


@pytest.mark.parametrize(("model", "target"), MODELS, ids=str)
def test_the_trees_add_up_to_the_model(model, target):
    X, targets = training()
    assert isinstance(model.fit(X, targets[target]), Model)
    ensemble, matrix = model.as_trees(), model.encode(questions())
    totals = sum(np.array([leaf_value(tree, row) for row in matrix]) for tree in ensemble)
    scores = ensemble.base + ensemble.scale * totals
    expected = getattr(model, "predict_proba", model.predict)(questions())
    np.testing.assert_allclose(ensemble.link.apply(scores), expected, 1e-9, 1e-12, equal_nan=False)
    assert np.array_equal(ensemble.raw_score(matrix), model.raw_score(matrix))


@pytest.mark.parametrize(("model", "target"), MODELS, ids=str)
def test_saved_nodes_weigh_what_their_children_do(model, target, tmp_path):
    X, targets = training()
    mw.save(model.fit(X, targets[target]), tmp_path / "model.melon")
    for tree in mw.load(tmp_path / "model.melon").as_trees():
        assert tree.weight[0] == pytest.approx(len(X))
        below = tree.over_children(tree.weight)
        np.testing.assert_allclose(
            below[tree.splits], tree.weight[tree.splits], 1e-6, equal_nan=False
        )


def test_a_forest_in_format_1_must_be_refitted_for_its_node_weights():
    forest = mw.load(FOLDER / "format_1" / "forest.melon")
    with pytest.raises(mw.InputError, match="Refit"):
        list(forest.as_trees())


def test_a_list_of_trees_honours_their_level_keys():
    X, targets = training()
    forest = mw.RandomForestRegressor(3, random_state=0).fit(X, targets["amount"])
    trees, matrix = tuple(forest.as_trees()), forest.encode(questions())
    assert trees[0].level_keys
    totals = TreeList(trees, forest.schema_.level_counts).totals(matrix, 1)
    np.testing.assert_allclose(totals / 3, forest.raw_score(matrix), equal_nan=False)


def test_a_bagged_tree_has_the_classes_that_its_bag_missed():
    X, y = np.arange(12.0)[:, None], np.array(["a"] + ["b"] * 5 + ["c"] * 6)
    member = mw.DecisionTreeClassifier(class_weight="balanced")
    model = mw.BaggingClassifier(member, 8, random_state=0).fit(X, y)
    assert min(len(member.classes_) for member in model.estimators_) == 2
    each = [model.member_score(number, X) for number in range(8)]
    assert model.as_trees().raw_score(X) == pytest.approx(np.mean(each, axis=0))


@pytest.mark.parametrize("member", [mw.RandomForestClassifier(2), mw.C45Classifier()], ids=str)
def test_bagging_that_is_no_sum_of_trees_says_so(member):
    X, targets = training()
    model = mw.BaggingClassifier(member, 2, voting="hard", random_state=0).fit(X, targets["good"])
    with pytest.raises(mw.InputError, match="not a sum of trees"):
        model.as_trees()
    votes = [one.predict(questions())[:, None] == model.classes_ for one in model.estimators_]
    assert model.predict_proba(questions()) == pytest.approx(np.mean(votes, axis=0))


def test_isolation_trees_give_the_mean_path_length():
    X = training()[0]
    X = X.assign(wild=np.resize([0, 1, np.inf, 2, -np.inf, np.nan, 3], len(X)))
    forest = mw.IsolationForest(n_estimators=6, max_samples=40, random_state=0).fit(X)
    ensemble, matrix = forest.as_trees(), forest.encode(X)
    expected = forest.trees_.paths(matrix, slice(0, len(X)))
    walked = np.mean([[leaf_value(tree, row)[0] for row in matrix] for tree in ensemble], axis=0)
    assert walked == pytest.approx(expected)
    assert ensemble.link.apply(ensemble.raw_score(matrix)) == pytest.approx(expected)
    for tree in ensemble:
        assert tree.weight[0] == 40
        assert (tree.over_children(tree.weight) == tree.weight)[tree.splits].all()


@pytest.mark.parametrize("kind", [mw.RandomForestRegressor, mw.BaggingRegressor])
def test_out_of_bag_scores_skip_the_trees_that_saw_a_row(kind):
    X, targets = training()
    model = kind(n_estimators=20, random_state=0).fit(X, pd.Series(targets["amount"], name="paid"))
    matrix, outside = model.encode(X)[::-1], model.bags_.counts(slice(None)) == 0
    leaves = np.array([[leaf_value(tree, row)[0] for row in matrix] for tree in model.as_trees()])
    expected = (leaves * outside).sum(axis=0) / outside.sum(axis=0)
    assert model.oob_raw_score(matrix)[:, 0] == pytest.approx(expected)
    assert model.target_name_ == "paid"
    with pytest.raises(mw.InputError, match="training rows"):
        model.oob_raw_score(matrix[1:])
