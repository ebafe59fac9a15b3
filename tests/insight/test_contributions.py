"""Contributions beside a brute-force Shapley sum, and beside the model's own predictions."""

import itertools
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from tree_support import random_table

import melonwood as mw
from melonwood.insight.shapley import TreeGame
from melonwood.tree.structure import LEAF, MIXED

SAVED = Path(__file__).parents[1] / "storage" / "saved"


def assert_close(found, expected, tolerance=1e-10):
    assert np.abs(np.asarray(found) - np.asarray(expected)).max() < tolerance


def total(c):
    return c.base + c.values.to_numpy().sum(axis=1)


def branch_of(tree, node, value, level_counts):
    column, listed = tree.column[node], slice(*tree.level_start[node : node + 2])
    if column in (tree.level_keys or {}):
        value = tree.level_keys[column][0 if math.isnan(value) else int(value) + 1]
    if math.isnan(value):
        return tree.missing_branch[node]
    if not (branches := dict(zip(tree.levels[listed], tree.level_branch[listed], strict=True))):
        return int(value > tree.threshold[node])
    is_empty = tree.weight[tree.children(node)[-1]] == 0 and value < level_counts[column]
    return branches.get(
        value, tree.child_count[node] - 1 if is_empty else tree.missing_branch[node]
    )


def expectation(tree, schema, row, known, node=0):
    if tree.column[node] == LEAF:
        return tree.value[node]
    children, column = tree.children(node), tree.column[node]
    if schema.sources[column] in known:
        branch = branch_of(tree, node, row[column], schema.level_counts)
        if branch != MIXED:
            return expectation(tree, schema, row, known, children[branch])
    below = [expectation(tree, schema, row, known, child) for child in children]
    return np.average(below, axis=0, weights=tree.weight[children])


def shapley(worth, players):
    """The definition: each player's mean gain over all the orders in which players may join."""
    sets = (itertools.combinations(range(players), size) for size in range(players + 1))
    worths = {frozenset(known): worth(known) for known in itertools.chain(*sets)}
    gains = [
        sum(
            (worths[known | {player}] - value) / (players * math.comb(players - 1, len(known)))
            for known, value in worths.items()
            if player not in known
        )
        for player in range(players)
    ]
    return np.array(gains)


def brute_force(model, row, score):
    ensemble, schema = model.as_trees(), model.schema_
    trees = list(ensemble)

    def worth(known):
        raw = sum(expectation(tree, schema, row, known) for tree in trees)
        return score((ensemble.base + ensemble.scale * raw)[None])

    return shapley(worth, len(schema.columns))


def untidy(seed, classes=2):
    """Training rows, and others with missing values everywhere and with unseen categories."""
    X, y = random_table(seed, classes=classes)
    X = X.iloc[:, :4]
    new = X[:40].mask(np.random.default_rng(seed).random((40, X.shape[1])) < 0.15)
    for name in new.select_dtypes("category"):
        new[name] = new[name].astype(object).mask(new.index % 5 == 1, "unseen")
    return X, y, new


def forest(trees=3, **settings):
    return mw.RandomForestClassifier(trees, random_state=0, calibration=None, **settings)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "model",
    [
        mw.ID3Classifier(),
        mw.C45Classifier(),
        mw.DecisionTreeClassifier(max_depth=5),
        forest(max_depth=4, smoothing=3),
        mw.BaggingClassifier(mw.C45Classifier(), 3, max_features=0.7, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_probabilities_equal_the_brute_force_sum(model, seed):
    X, y, new = untidy(seed, classes=2 + seed % 2)
    c = mw.contributions(model.fit(X, y), new, of="b")
    assert (c.unit, c.of, c.rescaled) == ("probability", "b", False)
    assert_close(total(c), model.predict_proba(new)[:, 1])
    for found, row in zip(c.values.to_numpy(), model.encode(new)[:7], strict=False):
        # A forest keeps the probabilities of many classes in single precision.
        tolerance = 1e-6 if isinstance(model, mw.RandomForestClassifier) and seed % 2 else 1e-10
        assert_close(found, brute_force(model, row, lambda s: model.link.apply(s)[0, 1]), tolerance)


@pytest.mark.parametrize(
    ("model", "unit"),
    [
        (mw.DecisionTreeRegressor(max_depth=5), "target"),
        (mw.RandomForestRegressor(3, max_depth=4, random_state=0), "target"),
        (mw.GradientBoostingRegressor(4, max_depth=3, min_samples_leaf=3), "target"),
        (mw.GradientBoostingRegressor(4, max_depth=3, loss="poisson"), "log"),
    ],
)
def test_numbers_equal_the_brute_force_sum(model, unit):
    X, y, new = untidy(4, classes=6)
    c = mw.contributions(model.fit(X, y.cat.codes + 1.0), new)
    assert (c.unit, c.of) == (unit, None)
    assert_close(np.exp(total(c)) if unit == "log" else total(c), model.predict(new))
    for found, row in zip(c.values.to_numpy(), model.encode(new)[:5], strict=False):
        assert_close(found, brute_force(model, row, lambda scores: scores[0, 0]))


@pytest.mark.parametrize(
    "model", [mw.GradientBoostingClassifier(4, max_depth=3), mw.LinearClassifier()]
)
def test_log_odds_give_the_probabilities(model):
    X, y, new = untidy(1)
    model.fit(X, y)
    for position, label in enumerate("ab"):
        c = mw.contributions(model, new, of=label)
        assert c.unit == "log-odds"
        assert_close(expit(total(c)), model.predict_proba(new)[:, position])
    X, y, new = untidy(1, classes=3)
    scores = [total(mw.contributions(model.fit(X, y), new, of=label)) for label in "abc"]
    assert_close(softmax(scores, axis=0).T, model.predict_proba(new))


def test_a_linear_model_equals_the_brute_force_sum_over_its_training_rows():
    X, y, _ = untidy(4, classes=6)
    weights = np.random.default_rng(0).integers(1, 4, len(X))
    model = mw.LinearRegressor().fit(X, y.cat.codes * 1.0, weights)

    def worth(known):
        rows = X.assign(**{X.columns[at]: X.iloc[3, at] for at in known})
        return np.average(model.predict(rows), weights=weights)

    c = mw.contributions(model, X[3:4])
    assert_close(c.base, worth(()))
    assert_close(c.values.iloc[0], shapley(worth, X.shape[1]))


def test_the_parts_of_a_date_are_one_player():
    days = pd.date_range("2020-01-01", periods=400)
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": days, "a": rng.normal(size=400), "b": rng.normal(size=400)})
    y = 50 * (days.day_of_week > 4) * (1 + (X["a"] > 0)) + np.arange(400) / 4 * (X["b"] > 0)
    model = mw.DecisionTreeRegressor(max_depth=5).fit(X, y)
    used = np.unique(model.nodes_.column[model.nodes_.splits])
    assert (model.schema_.sources[used] == 0).sum() > 1
    c = mw.contributions(model, X[::60])
    assert c.values.columns.tolist() == ["day", "a", "b"]
    for found, row in zip(c.values.to_numpy(), model.encode(X[::60]), strict=True):
        assert_close(found, brute_force(model, row, lambda scores: scores[0, 0]))


def test_a_chain_of_over_a_hundred_splits_adds_up():
    X, y = np.vstack([np.eye(130), np.zeros(130)]), np.r_[np.arange(1.0, 131), 0]
    model = mw.DecisionTreeRegressor().fit(X, y)
    assert model.get_depth() == 130
    rows = np.vstack([X, np.random.default_rng(0).random((20, 130)) < 0.3])
    assert_close(total(mw.contributions(model, rows)), model.predict(rows), 1e-10)


def test_shap_agrees_on_the_same_trees():
    shap = pytest.importorskip("shap")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 9)).astype(np.float32)
    model = mw.RandomForestRegressor(4, random_state=0).fit(X, X[:, 0] * X[:, 1] + X.sum(axis=1))
    trees = [
        {
            "children_left": (left := np.where(tree.column == LEAF, -1, tree.first_child)),
            "children_right": np.where(left < 0, -1, left + 1),
            "children_default": left,
            "features": tree.column,
            "thresholds": tree.threshold,
            "values": tree.value / 4,
            "node_sample_weight": tree.weight,
        }
        for tree in model.as_trees()
    ]
    peer, c = shap.TreeExplainer({"trees": trees}), mw.contributions(model, X[:30])
    assert_close(c.values, peer.shap_values(X[:30]))
    assert_close(c.base, peer.expected_value)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "model",
    [
        mw.RandomForestClassifier(20, random_state=0),
        mw.Rebalanced(mw.DecisionTreeClassifier(), mw.RandomOverSampler(random_state=0)),
        mw.Rebalanced(
            mw.GradientBoostingClassifier(5, max_depth=2), mw.RandomOverSampler(random_state=0)
        ),
        mw.Rebalanced(mw.LinearClassifier(), mw.RandomOverSampler(random_state=0)),
    ],
)
def test_values_add_up_through_a_calibration(model, classes):
    X, y, new = untidy(2, classes)
    model.fit(X, y)
    found = [mw.contributions(model, new, of=label) for label in model.classes_]
    assert {c.unit for c in found} == {"probability"}
    assert_close(np.transpose([total(c) for c in found]), model.predict_proba(new), 1e-9)
    assert_close(sum(c.values for c in found), 0, 1e-6)


def test_a_calibration_of_two_classes_keeps_signs_and_proportions():
    X, y, new = untidy(2)
    kept = (y == "b") | (np.arange(len(y)) % 3 == 0)  # So that there is much to correct
    model = mw.Rebalanced(forest(5), mw.RandomOverSampler(random_state=0)).fit(X[kept], y[kept])
    final, plain = (mw.contributions(m, new, of="a") for m in (model, model.estimator_))
    factors = (total(final) - final.base) / (total(plain) - plain.base)
    assert final.rescaled
    assert (factors > 0).all()
    assert np.ptp(factors) > 0.01
    assert_close(final.values, plain.values * factors[:, None])


def test_the_positive_class_is_explained_whatever_the_rows():
    X, y = mw.datasets.load_credit(return_X_y=True)
    model = mw.DecisionTreeClassifier(max_depth=3).fit(X, y)
    assert mw.contributions(model, X[y == "bad"]).of == "bad"
    assert mw.contributions(model.fit(X, y == "good"), X[:2]).of is True
    costly = mw.CostSensitive(model, mw.Costs(fn=5, fp=1, positive="good")).fit(X, y)
    c = mw.contributions(costly, X[:20])
    assert c.of == "good"
    assert_close(total(c), costly.predict_proba(X[:20])[:, 1])


def test_neither_threads_nor_batches_nor_other_rows_change_a_value(monkeypatch):
    X, y = mw.datasets.load_credit(return_X_y=True)
    model = mw.RandomForestRegressor(4, random_state=0, n_jobs=1).fit(X, (y == "bad") * 1.0)
    alone = mw.contributions(model, X[:100]).values
    assert (mw.contributions(model.set_params(n_jobs=3), X[:100]).values == alone).all(axis=None)
    assert (mw.contributions(model, X[37:38]).values == alone[37:38]).all(axis=None)
    monkeypatch.setattr("melonwood.insight.shapley._BATCH_NODES", 1)
    ensemble = replace(model.as_trees(), trees=model.trees_[:])
    game = TreeGame(ensemble, model.schema_, 1)
    assert_close(game.shapley_values(model.encode(X[:100]), np.ones((100, 1))), alone)


def test_top_gives_the_largest_with_their_cells():
    X = pd.DataFrame({"job": list("aabb"), "idle": 0, "age": [20, 60, 20, 60]}, index=list("wxyz"))
    model = mw.DecisionTreeRegressor().fit(X, [0, 2, 10, 12])
    c = mw.contributions(model, X.iloc[1:3, ::-1].assign(other=1))
    assert c.values.index.tolist() == ["x", "y"]
    assert c.top(3).round(9).to_numpy().tolist() == [
        [0, 1, "job", "a", -5],
        [0, 2, "age", 60, 1],
        [1, 1, "job", "b", 5],
        [1, 2, "age", 20, -1],
    ]
    assert c.top(3, "up")["column"].tolist() == ["age", "job"]
    assert c.top(1, "down")["column"].tolist() == ["job", "age"]
    assert "from a base of 6.00. The largest on average: job (5.00) and age (1.00)." in str(c)


def test_a_tree_of_one_leaf_has_no_reasons_and_no_rows_have_no_values():
    model = mw.DecisionTreeRegressor().fit([[1], [2]], [7, 7])
    c = mw.contributions(model, [[3]])
    assert (c.base, c.values.iloc[0, 0], len(c.top())) == (7, 0, 0)
    assert mw.contributions(model, pd.DataFrame({"x0": []})).values.shape == (0, 1)


def test_what_cannot_be_explained_is_refused():
    X, y, _ = untidy(0, classes=3)
    model = mw.DecisionTreeClassifier().fit(X, y)
    with pytest.raises(mw.InputError, match="pass of='a', 'b' or 'c'"):
        mw.contributions(model, X)
    with pytest.raises(mw.InputError, match="no class 'z'"):
        mw.contributions(model, X, of="z")
    with pytest.raises(mw.InputError, match="predicts a number"):
        mw.contributions(mw.DecisionTreeRegressor().fit(X, y.cat.codes), X, of=1)
    with pytest.raises(mw.InputError, match="Refit it"):
        mw.contributions(mw.load(SAVED / "format_1" / "forest.melon"), X)
