"""The fitted trees: their walkers agree, and their nodes hold the training weight."""

import numpy as np
import pytest

import melonwood as mw


def table(seed, rows):
    """Numbers with infinities, and categories of few and of many levels, with missing values."""
    rng = np.random.default_rng(seed)
    X = np.column_stack(
        [rng.normal(size=(rows, 3)), rng.integers([4 + seed, 40 + seed], size=(rows, 2))]
    )
    y = X[:, 0] + X[:, 3] % 2 + X[:, 4] % 3 + rng.normal(size=rows)
    X[:, 1] = np.where(np.abs(X[:, 1]) > 1.5, X[:, 1] * np.inf, X[:, 1])
    X[:, 1 - seed :][rng.random((rows, 4 + seed)) < 0.1] = np.nan
    return X, y


def path_of(tree, row):
    """The nodes that an encoded row passes."""
    path = [0]
    while tree.child_count[node := path[-1]]:
        value = row[tree.column[node]]
        if (keys := tree.level_keys.get(tree.column[node])) is not None:
            value = keys[0 if np.isnan(value) else int(value) + 1]
        branch = tree.missing_branch[node] if np.isnan(value) else value > tree.threshold[node]
        path.append(tree.first_child[node] + branch)
    return path


@pytest.fixture(params=[(0, 3), (2, 4), (3, 4), (0, 12)], ids=str)
def fitted(request):
    (classes, depth), (X, y) = request.param, table(0, 1500)
    kind = mw.GradientBoostingClassifier if classes else mw.GradientBoostingRegressor
    model = kind(4, max_depth=depth, subsample=0.8, categorical_features=[3, 4], random_state=0)
    weights = 1 + np.arange(len(y)) % 3
    return model.fit(X, y.astype(int) % classes if classes else y, weights), X, weights


def test_many_rows_score_as_they_do_one_by_one_and_in_the_common_form(fitted):
    model, _, _ = fitted
    matrix, ensemble = model.encode(table(1, 150)[0]), model.as_trees()
    scores = model.raw_score(matrix)
    assert (scores == np.vstack([model.raw_score(matrix[[i]]) for i in range(150)])).all()
    assert (
        [trees.totals(matrix, 1)[:, 0] for trees in model.trees_.by_output]
        + model.base_score_[:, None]
        == scores.T
    ).all()
    plain = sum(tree.value[[path_of(tree, row)[-1] for row in matrix]] for tree in ensemble)
    assert ensemble.base + ensemble.scale * plain == pytest.approx(scores, abs=1e-12)


def test_nodes_hold_the_weight_of_the_training_rows():
    X, y = table(0, 1500)
    X, weights = X[:, :4], 1 + np.arange(len(y)) % 3
    model = mw.GradientBoostingRegressor(3, max_depth=9, subsample=0.5, categorical_features=[3])
    for tree in model.fit(X, y, weights).as_trees():
        reached = np.zeros(len(tree.weight))
        for row, weight in zip(model.encode(X), weights, strict=True):
            reached[path_of(tree, row)] += weight
        assert tree.weight == pytest.approx(reached)


def test_a_saved_model_predicts_the_same(fitted, tmp_path):
    model, X, _ = fitted
    mw.save(model, tmp_path / "model.melon")
    loaded = mw.load(tmp_path / "model.melon")
    assert (loaded.raw_score(loaded.encode(X)) == model.raw_score(model.encode(X))).all()
    assert (loaded.predict(X[:2]) == model.predict(X[:2])).all()


def test_splits_that_share_their_children_are_refused():
    X = np.arange(64.0)[:, None]
    model = mw.GradientBoostingRegressor(1, max_depth=4).fit(X, X[:, 0])
    nodes = model.trees_.by_output[0].nodes
    nodes[:-2], nodes["jump"][:-2] = nodes[0], 1
    vars(model.trees_).pop("_predictor", None)
    with pytest.raises(ValueError, match="inconsistent"):
        model.predict(X[:1])
