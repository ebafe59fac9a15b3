"""Importance, partial dependence and `explain` read only the model protocol."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.base import RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import melonwood as mw
from melonwood._model.estimator import TableEstimator
from melonwood._model.links import Identity
from melonwood._routing import learner_of

COSTS = mw.Costs(fn=5, fp=1, positive="bad")
TREE = mw.DecisionTreeClassifier(max_depth=3, random_state=0)
UNDER = mw.Rebalanced(TREE, mw.RandomUnderSampler(), cv=2, random_state=0)
BAGGING = mw.BaggingClassifier(TREE, 8, random_state=0)
LINE = make_pipeline(
    make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough"),
    LogisticRegression(),
)
MODELS = {
    "cart": TREE,
    "c45": mw.C45Classifier(),
    "bagging": BAGGING,
    "bagged lines": mw.BaggingClassifier(LINE, 2, random_state=0),
    "rebalanced": UNDER,
    "both wrappers": mw.CostSensitive(UNDER, COSTS),
}


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"noise": random.random(600), "kind": random.choice([*"abc"], 600)})
    is_bad = random.random(600) < np.where(X["kind"] == "a", 0.85, 0.05)
    return X, pd.Series(np.where(is_bad, "bad", "good"), name="status")


@pytest.mark.parametrize("name", MODELS)
def test_measures_agree_with_the_models_own_probabilities(table, name):
    X, y = table
    model = clone(MODELS[name]).fit(X[:400], y[:400])
    assert model.target_name_ == "status"
    by_kind = mw.partial_dependence(model, X, "kind")
    for kind in "abc":
        expected = model.predict_proba(X.assign(kind=kind)).mean(axis=0)
        assert by_kind.loc[kind].tolist() == pytest.approx(expected)

    pair = X.iloc[[X["kind"].eq(kind).idxmax() for kind in "ab"]]  # Two rows can only swap.
    before, after = (
        np.mean((model.predict_proba(rows)[:, 0] - [1, 0]) ** 2)
        for rows in (pair, pair.assign(kind=["b", "a"]))
    )
    found = mw.importance(model, pair, ["bad", "good"], rows="held_out", metric="brier")
    assert found.loc["kind", "importance"] == pytest.approx(after - before)
    assert after > before


@pytest.mark.parametrize("name", ["cart", "c45", "rebalanced", "both wrappers"])
def test_a_trees_training_rows_never_pass_for_held_out(table, name):
    X, y = table
    model = clone(MODELS[name]).fit(X[:400], y[:400])
    for rows in slice(400), slice(399, None, -1), slice(100), slice(None):
        with pytest.raises(mw.InputError, match="not held out"):
            mw.importance(model, X[rows], y[rows])
    assert mw.explain(model, X[:400], y[:400]).leading == []
    assert mw.explain(model, X[400:], y[400:]).leading == ["kind"]


@pytest.mark.parametrize("name", ["bagging", "bagged lines"])
def test_bagging_is_scored_out_of_bag(table, name):
    X, y = table
    model = clone(MODELS[name]).fit(X, y)
    result = mw.explain(model, X, y)
    assert (result.importance.attrs["rows"], result.leading) == ("out_of_bag", ["kind"])
    assert result.oob_curve["error"].iloc[-1] == pytest.approx(1 - model.oob_score_)
    with pytest.raises(mw.InputError, match="training rows"):
        mw.importance(model, X[::-1], y[::-1])


def test_a_tree_grown_on_noise_names_no_leading_column(table, tmp_path):
    X, y = table[0][["noise"]], table[1]
    model = mw.DecisionTreeClassifier(max_depth=4, ccp_alpha=0).fit(X[:400], y[:400])
    assert model.get_n_leaves() > 2
    for rows in (), (X[:400], y[:400]), (X[400:], y[400:]):
        result = mw.explain(model, *rows)
        assert result.leading == []
        assert result.caution in str(result)
    mw.explain(model).to_html(tmp_path / "tree.html")
    assert "relies most" not in (tmp_path / "tree.html").read_text("utf-8")


def test_stored_measures_of_a_tree(table):
    model = clone(TREE).fit(*table)
    found = mw.importance(model, method="impurity")["importance"]
    assert found[["noise", "kind"]].tolist() == pytest.approx(model.feature_importances_)
    assert mw.importance(model, method="splits")["importance"].sum() == model.get_n_leaves() - 1


class Plane(RegressorMixin, TableEstimator):
    """A model that has the protocol and nothing else."""

    link = Identity()

    def fit(self, X, y):
        self.slopes_ = np.linalg.lstsq(self._learn_table(X), y)[0]
        return self

    def raw_score(self, matrix):
        return matrix @ self.slopes_[:, None]


def test_the_protocol_is_enough(tmp_path):
    X = np.random.default_rng(0).normal(size=(2000, 2))
    model, y = Plane().fit(X[:100], 3 * X[:100, 1]), 3 * X[:, 1]
    result = mw.explain(model, X[100:], y[100:])
    assert result.importance["importance"].tolist() == pytest.approx([18, 0], rel=0.1, abs=1e-9)
    assert json.loads(json.dumps(result.to_dict()))["rows"] == "held_out"
    untested = mw.explain(model, X[:100], y[:100])
    assert (untested.leading, len(untested.partial_dependence)) == ([], 2)
    assert "not been tested" in str(untested)
    mw.explain(model).to_html(tmp_path / "plane.html")


@pytest.mark.parametrize("inner", [TREE, UNDER])
@pytest.mark.parametrize("costly", [False, True])
def test_a_wrapped_tree_exports_its_own_decisions_and_probabilities(table, inner, costly):
    X, y = table
    model = clone(mw.CostSensitive(inner, COSTS) if costly else inner).fit(X, y)
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("t", database)
        query = f"SELECT {model.to_sql()}, {model.to_sql(probability_of='bad')} FROM t"
        labels, probabilities = zip(*database.execute(query), strict=True)
    assert list(labels) == model.predict(X).tolist()
    assert probabilities == pytest.approx(model.predict_proba(X)[:, 0], abs=1e-5)
    trees = model.as_trees()
    assert trees.link.apply(trees.raw_score(model.encode(X))) == pytest.approx(
        model.predict_proba(X)
    )
    assert learner_of(model).nodes_.weight[0] > 0


def test_a_wrapped_ensemble_has_no_rules(table):
    with pytest.raises(mw.InputError, match="BaggingClassifier is not one of"):
        mw.CostSensitive(BAGGING, COSTS).fit(*table).to_rules()
