"""CART for several targets, against scikit-learn's trees and a slow, obvious search."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import entr, kl_div
from sklearn import tree as theirs

import melonwood as mw
from melonwood._errors import InputError

CRITERIA = ["squared_error", "poisson", "gini", "entropy"]


def problem(criterion, rows=300, seed=0):
    """Cells that float32 holds exactly, three targets, and weights under which no splits tie."""
    rng = np.random.default_rng(seed)
    X = np.c_[rng.integers(0, 1000, (rows, 3)), rng.integers(0, 6, rows)].astype(float)
    Y = X[:, [0, 1, 3]] / [300, 200, 2] + rng.normal(size=(rows, 3))
    if criterion == "poisson":
        Y = rng.poisson(np.exp(Y / 2 - 1)).astype(float)
    elif criterion != "squared_error":
        Y = np.c_[Y[:, 0] > 2, np.digitize(Y[:, 1], [1, 2, 4]), Y[:, 2] > 1].astype(int)
    return X, Y, rng.uniform(0.5, 2, rows)


def tree_of(library, criterion, **settings):
    is_class = criterion in ("gini", "entropy")
    kind = library.DecisionTreeClassifier if is_class else library.DecisionTreeRegressor
    return kind(criterion=criterion, random_state=0, **settings)


def scores(model, X):
    return np.hstack(model.predict_proba(X)) if hasattr(model, "classes_") else model.predict(X)


def naive_risk(criterion, Y, weights):
    """The weight of some rows, times the mean of their targets' impurities."""
    risks = []
    for y in Y.T:
        mean = np.average(y, weights=weights)
        shares = np.array([weights[y == label].sum() for label in set(y)]) / weights.sum()
        if criterion == "squared_error":
            risks.append(weights @ (y - mean) ** 2)
        elif criterion == "poisson":
            risks.append(weights @ kl_div(y, mean) if mean else np.inf)
        else:
            terms = shares * (1 - shares) if criterion == "gini" else entr(shares) / np.log(2)
            risks.append(weights.sum() * terms.sum())
    return np.mean(risks)


def naive_best(criterion, sides, Y, weights):
    return min(
        sum(naive_risk(criterion, Y[rows], weights[rows]) for rows in (left, ~left))
        for left in sides
    )


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 3},
        {"min_samples_leaf": 15},
        {"max_leaf_nodes": 9},
        {"min_impurity_decrease": 0.012},
        {"min_samples_leaf": 10, "ccp_alpha": 0.01},
    ],
    ids=str,
)
def test_the_tree_is_scikit_learns(criterion, settings):
    X, Y, weights = problem(criterion)
    ours, other = (tree_of(one, criterion, **settings).fit(X, Y, weights) for one in (mw, theirs))
    assert ours.get_n_leaves() == other.get_n_leaves() > 2
    assert_allclose(scores(ours, X), scores(other, X), atol=1e-12)
    assert_allclose(ours.predict(X), other.predict(X), atol=1e-12)
    assert_allclose(np.sort(ours.tree_.impurity), np.sort(other.tree_.impurity), atol=1e-9)
    assert_allclose(ours.feature_importances_, other.feature_importances_, atol=1e-9)
    assert ours.tree_.value.shape == other.tree_.value.shape


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("rows", [12, 40, 200])
def test_no_cut_beats_the_root_whichever_way_missing_values_go(criterion, rows):
    X, Y, weights = problem(criterion, rows, seed=rows)
    X[::5, :2] = np.nan
    sides = [
        (x <= cut) | (np.isnan(x) & missing)
        for x in X.T
        for cut in np.unique(x[~np.isnan(x)])
        for missing in (False, True)
    ]
    best = naive_best(criterion, [left for left in sides if not left.all()], Y, weights)
    nodes = tree_of(mw, criterion, max_depth=1).fit(X, Y, weights).nodes_
    assert nodes.weight[1:] @ nodes.impurity[1:] == pytest.approx(best)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_no_subset_of_a_category_beats_the_root(criterion):
    X, Y, weights = problem(criterion, 80, seed=1)
    levels = X[:, :1] % 7
    subsets = (one for size in (1, 2, 3) for one in itertools.combinations(range(7), size))
    best = naive_best(criterion, [np.isin(levels[:, 0], one) for one in subsets], Y, weights)
    tree = tree_of(mw, criterion, max_depth=1, categorical_features=[0]).fit(levels, Y, weights)
    assert tree.nodes_.weight[1:] @ tree.nodes_.impurity[1:] == pytest.approx(best)


def test_many_levels_are_ordered_by_the_target_that_they_move():
    rng = np.random.default_rng(0)
    levels = rng.integers(0, 40, 2000)
    Y = rng.normal(size=(2000, 5))
    Y[:, 3] += 4 * (levels % 2)
    tree = mw.DecisionTreeRegressor(max_depth=1, categorical_features=[0]).fit(levels[:, None], Y)
    assert pd.crosstab(tree.apply(levels[:, None]), levels % 2).min().sum() == 0


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_selected_target_has_its_own_predictions_and_impurities(criterion):
    X, Y, weights = problem(criterion)
    tree = tree_of(mw, criterion, max_depth=3).fit(X, Y, weights)
    one, passes = tree.select_target(1), tree.decision_path(X).toarray().T > 0
    assert_array_equal(one.predict(X), tree.predict(X)[:, 1])
    risks = [naive_risk(criterion, Y[rows, 1:2], weights[rows]) for rows in passes]
    assert_allclose(one.nodes_.weight * one.nodes_.impurity, risks, atol=1e-9)
    assert (one.n_outputs_, one.target_name_, tree.n_outputs_) == (1, "y1", 3)
    assert one.to_text()


@pytest.mark.parametrize("unit", [1e-170, 1e160])
def test_a_full_tree_gives_back_its_targets_at_any_scale(unit):
    X, Y, _ = problem("squared_error", 100)
    Y = np.c_[Y * unit, np.zeros(100)]
    assert_array_equal(mw.DecisionTreeRegressor().fit(X, Y).predict(X), Y)


def test_a_target_without_a_say_is_named():
    X, Y, _ = problem("squared_error")
    with pytest.warns(UserWarning, match="'price' varies .* as much as 'stars'"):
        mw.DecisionTreeRegressor().fit(X, pd.DataFrame({"stars": Y[:, 0], "price": 1e4 * Y[:, 1]}))


@pytest.mark.parametrize("class_weight", ["balanced", [{1: 3}, {0: 2, 3: 5}, {0: 1, 1: 1}]])
def test_class_weights_are_multiplied_over_the_targets(class_weight):
    X, Y, _ = problem("gini")
    settings = {"max_depth": 3, "class_weight": class_weight}
    ours = tree_of(mw, "gini", **settings).fit(X, Y)
    if isinstance(class_weight, list):  # scikit-learn wants every class named.
        pairs = zip(class_weight, ours.classes_, strict=True)
        settings["class_weight"] = [dict.fromkeys(known, 1) | own for own, known in pairs]
    assert_allclose(scores(ours, X), scores(tree_of(theirs, "gini", **settings).fit(X, Y), X))


@pytest.mark.parametrize("criterion", ["squared_error", "gini"])
def test_pruning_counts_the_mean_error_of_the_targets(criterion):
    X, Y, _ = problem(criterion, 400)
    full = tree_of(mw, criterion).fit(X[:200], Y[:200])
    pruned = full.prune_with(X[200:], Y[200:])
    misses = pruned.predict(X[200:]) - Y[200:]
    error = np.mean(misses != 0 if criterion == "gini" else misses**2)
    assert pruned.pruning_.errors[pruned.pruning_.chosen] == pytest.approx(error)
    assert 1 < pruned.get_n_leaves() < full.get_n_leaves()
    assert 1 < tree_of(mw, criterion, ccp_alpha="cv").fit(X[:200], Y[:200]).get_n_leaves() < 40


def test_the_working_shows_the_mean_decrease():
    X, Y, _ = problem("squared_error")
    tree = mw.DecisionTreeRegressor(max_depth=1).fit(X, Y)
    working, nodes = tree.split_scores(X, Y), tree.nodes_
    assert working["decrease"][working["chosen"]].item() == pytest.approx(nodes.falls[0] / len(X))


@pytest.mark.parametrize("criterion", ["squared_error", "entropy"])
def test_sparse_rows_give_the_dense_tree(criterion):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 400)) * (rng.random((300, 400)) < 0.04)
    Y = np.c_[X[:, :20].sum(axis=1), X[:, 20:40].sum(axis=1)]
    Y, weights = Y if criterion == "squared_error" else np.sign(Y), rng.uniform(1, 2, 300)
    dense, sparse = (
        tree_of(mw, criterion, max_depth=4).fit(rows, Y, weights) for rows in (X, csr_array(X))
    )
    assert_allclose(scores(sparse, csr_array(X)), scores(dense, X), atol=1e-12)


def test_what_is_about_one_target_is_refused():
    X, Y, _ = problem("gini", 50)
    with pytest.raises(InputError, match="costs is about one target"):
        mw.DecisionTreeClassifier(costs=mw.Costs(5, 1)).fit(X, Y)
    with pytest.raises(InputError, match="a list of 3 dicts"):
        mw.DecisionTreeClassifier(class_weight={1: 2}).fit(X, Y)
    tree = mw.DecisionTreeClassifier().fit(X, Y)
    for export in tree.to_text, tree.to_rules, tree.to_svg:
        with pytest.raises(InputError, match=r"select_target\('y0'\)"):
            export()
    with pytest.raises(InputError, match="has 3 targets, but y has 2 columns"):
        tree.prune_with(X, Y[:, :2])
