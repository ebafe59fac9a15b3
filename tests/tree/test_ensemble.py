"""Every tree model's common form predicts what the model does, walked here the slow way."""

import numpy as np
import pytest
from saved_models import FOLDER, questions, training

import melonwood as mw
from melonwood._model.estimator import Model
from melonwood.tree.structure import LEAF, MIXED

MODELS = [
    (mw.DecisionTreeClassifier(), "grade"),
    (mw.DecisionTreeRegressor(), "amount"),
    (mw.C45Classifier(), "good"),
    (mw.RandomForestClassifier(4, random_state=0), "good"),
    (mw.RandomForestClassifier(4, max_depth=3, smoothing=2, random_state=0), "grade"),
    (mw.RandomForestRegressor(4, random_state=0), "amount"),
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
    np.testing.assert_array_equal(ensemble.raw_score(matrix), model.raw_score(matrix))


@pytest.mark.parametrize(("model", "target"), MODELS, ids=str)
def test_saved_nodes_weigh_what_their_children_do(model, target, tmp_path):
    X, targets = training()
    mw.save(model.fit(X, targets[target]), tmp_path / "model.melon")
    for tree in mw.load(tmp_path / "model.melon").as_trees():
        assert tree.weight[0] == pytest.approx(len(X))
        below = tree.over_children(tree.weight)
        np.testing.assert_allclose(below[tree.splits], tree.weight[tree.splits], 1e-6)


def test_a_forest_in_format_1_must_be_refitted_for_its_node_weights():
    forest = mw.load(FOLDER / "format_1" / "forest.melon")
    with pytest.raises(mw.InputError, match="Refit"):
        list(forest.as_trees())
