"""What must hold for every kind of single tree."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from tree_support import random_table

import melonwood as mw

FULL_TREES = [mw.ID3Classifier(), mw.DecisionTreeClassifier()]
CLASSIFIERS = [*FULL_TREES, mw.C45Classifier()]
TREES = [*CLASSIFIERS, mw.DecisionTreeRegressor()]


def each(models):
    return pytest.mark.parametrize("model", models, ids=lambda model: type(model).__name__)


def numbered_table(seed, **options):
    X, y = random_table(seed, **options)
    return X, y.cat.codes.to_numpy()


@parametrize_with_checks(TREES)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@each(TREES)
@pytest.mark.parametrize(
    "pair",
    [
        [1700000000, 1700000001],
        [0, 1e-9],
        [1.0, np.nextafter(1, 2)],
        [np.nextafter(1, 0), 1.0],
        [-np.inf, 0],
        [0, np.inf],
        [-np.inf, np.inf],
        [1.7e308, 1.79e308],
        pd.to_datetime(["2026-01-01 00:00:00", "2026-01-01 00:00:01"]),
    ],
    ids=str,
)
def test_any_two_distinct_values_are_split(model, pair):
    X, y = pd.DataFrame({"x": pd.Index(pair).repeat(4)}), np.repeat([0, 1], 4)
    assert clone(model).fit(X, y).predict(X).tolist() == y.tolist()


@each(TREES)
def test_weights_are_repeated_and_dropped_rows(model):
    X, y = numbered_table(5)
    X = X.assign(text=np.arange(len(X)) % 40).astype({"text": str})
    weights = np.random.default_rng(0).integers(0, 3, len(y))
    rows = np.repeat(np.arange(len(y)), weights)
    weighted, repeated = clone(model).fit(X, y, weights), clone(model).fit(X.iloc[rows], y[rows])
    assert weighted.to_text() == repeated.to_text()


@each(TREES)
def test_the_first_of_equal_columns_wins(model):
    x = np.arange(40.0)
    assert clone(model).fit(np.c_[x, x], x > 20).feature_importances_.tolist() == [1, 0]


@each(TREES)
def test_columns_are_matched_by_name(model):
    X, y = numbered_table(2)
    model = clone(model).fit(X, y)
    assert np.array_equal(model.predict(X.iloc[:, ::-1].assign(more=1)), model.predict(X))
    with pytest.raises(ValueError, match="c1"):
        model.predict(X.drop(columns="c1"))


@each(TREES)
def test_a_column_of_missing_values_is_harmless_and_a_new_category_goes_as_a_missing_value(model):
    X = pd.DataFrame({"none": np.nan, "kind": list("aaaaabbbccc")})
    model = clone(model).fit(X, (X["kind"] != "a") * 1)
    found = model.predict(pd.DataFrame({"none": 1.0, "kind": ["a", "b", "new", None]}))
    assert found.tolist() == [0, 1, found[3], found[3]]


@each(TREES)
@pytest.mark.parametrize("weight", [-1, np.nan])
def test_a_wrong_weight_names_its_row(model, weight):
    with pytest.raises(ValueError, match="row 1"):
        clone(model).fit([[0], [1]], [0, 1], [1, weight])


@each(TREES)
def test_an_identifier_costs_at_most_two_nodes_a_row(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": np.arange(20_000).astype(str), "x": rng.random(20_000)})
    assert len(clone(model).fit(X, rng.integers(0, 3, len(X))).nodes_) < 2 * len(X)


@each(FULL_TREES)
def test_a_chain_5000_deep(model, tmp_path):
    X, y = np.arange(5001.0)[:, None], np.arange(5001) % 2
    model = clone(model).fit(X, y)
    assert model.get_depth() == 5000
    assert len(model.to_text()) < 2_000_000
    assert len(model.to_rules()) == 5001
    # A tree that mixes branches at a missing value tests each split once more, for its weights.
    assert model.to_sql().count("WHEN") == 5000 * (1 + model.nodes_.mixes)
    assert "leaves" in model.to_svg()
    assert model.prune_with(X, y).get_n_leaves() == 5001
    mw.save(model, tmp_path / "chain.melon")
    assert (mw.load(tmp_path / "chain.melon").predict(X) == y).all()


@each(TREES)
def test_threads_layout_and_batch_size_change_nothing(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 3)).astype(np.float32)
    y = (X.sum(axis=1) + rng.normal(size=len(X)) > 0) * 1
    X[rng.random(X.shape) < 0.2] = np.nan
    model = clone(model).set_params(n_jobs=1).fit(X[:500], y[:500])
    predict = getattr(model, "predict_proba", model.predict)
    expected = predict(X)
    model.set_params(n_jobs=2)
    assert np.array_equal(predict(np.asfortranarray(X, np.float64)), expected)
    assert np.array_equal(predict(X[-1:]), expected[-1:])


@each(TREES)
def test_a_pruned_tree_is_saved_and_pickled(model, tmp_path):
    X, y = numbered_table(4, rows=300)
    model = clone(model).fit(X[:200], y[:200]).prune_with(X[200:], y[200:])
    mw.save(model, tmp_path / "tree.melon")
    for again in mw.load(tmp_path / "tree.melon"), pickle.loads(pickle.dumps(model)):
        assert again.to_sql() == model.to_sql()
        assert again.pruning_.to_dict() == model.pruning_.to_dict()


@each(TREES)
def test_a_pickle_does_not_grow_with_use(model):
    X, y = numbered_table(4)
    model = clone(model).fit(X, y)
    before = pickle.dumps(model.nodes_)
    model.predict(X)
    assert pickle.dumps(model.nodes_) == before


@each(TREES)
def test_the_path_ends_in_the_leaf(model):
    X, y = numbered_table(6)
    model = clone(model).fit(X, y)
    for path, leaf in zip(model.decision_path(X).tolil().rows, model.apply(X), strict=True):
        assert path[-1] == leaf
        assert model.nodes_.child_count[leaf] == 0
        assert model.nodes_.parent[path].tolist() == [0, *path[:-1]]


@each(CLASSIFIERS)
def test_a_search_over_a_pipeline_takes_text(model, credit):
    X, y = credit
    grid = {f"{type(model).__name__.lower()}__n_jobs": [1]}
    assert GridSearchCV(make_pipeline(model), grid, cv=2).fit(X[:600], y[:600]).best_score_ > 0.6


@each(TREES)
@pytest.mark.parametrize("method", ["to_text", "to_rules", "to_sql", "to_svg", "get_n_leaves"])
def test_an_unfitted_tree_says_so(model, method):
    with pytest.raises(NotFittedError):
        getattr(model, method)()
