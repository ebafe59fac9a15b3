import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from sklearn.base import clone
from tree_support import REFERENCE, random_table, reference

import melonwood as mw
from melonwood.tree import cart
from melonwood.tree.pruning import WeakestLinks


@pytest.mark.parametrize("order", ["book_tie_order", "column_order"])
def test_the_books_hold_out_pruning(order):
    case = reference("watermelon/holdout_pruning.json")
    expected = case["computed"][order]
    X, y = mw.datasets.load_watermelon(return_X_y=True)
    X = X[expected["attribute_order_for_ties"]]
    training, held = ((X.loc[case[k]], y.loc[case[k]]) for k in ["training_ids", "validation_ids"])
    full = mw.ID3Classifier().fit(*training)
    models = {
        "unpruned": full,
        "pre_pruned": mw.ID3Classifier().fit(*training, validation=held),
        "post_pruned": full.prune_with(*held, method="reduced_error"),
    }
    for name, model in models.items():
        correct = held[1].index[model.predict(held[0]) == held[1]]
        assert correct.tolist() == expected[name]["validation_correct"]
        assert model.get_n_leaves() == expected[name]["leaves"]


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("wdbc", mw.DecisionTreeClassifier(criterion="gini", min_samples_leaf=10)),
        ("wdbc", mw.DecisionTreeClassifier(criterion="entropy", min_samples_leaf=10)),
        ("progression", mw.DecisionTreeRegressor(min_samples_leaf=15)),
    ],
)
def test_scikit_learns_pruning_paths(name, model):
    case = reference(f"cart/pruning_{name}.json")
    expected = case["criteria"][model.criterion]["sklearn"]
    X = pd.read_csv(REFERENCE / "cart" / case["data"])
    y = X.pop(case["target"])
    path = model.cost_complexity_pruning_path(X, y)
    for key in ["ccp_alphas", "impurities", "leaves"]:
        np.testing.assert_allclose(path[key], expected[key], rtol=1e-9, equal_nan=False)
    refits = [clone(model).set_params(ccp_alpha=a).fit(X, y) for a in expected["ccp_alphas"]]
    assert [tree.get_n_leaves() for tree in refits] == expected["leaves"]


def least_cost(tree, sizes, alpha, node=0):
    own = tree.weight[node] / tree.weight[0] * tree.impurity[node] + alpha * sizes[node]
    below = [least_cost(tree, sizes, alpha, child) for child in tree.children(node)]
    return min(own, sum(below)) if below else own


@settings(max_examples=12)
@given(st.integers(0, 10_000), st.sampled_from([mw.ID3Classifier, mw.DecisionTreeClassifier]))
def test_each_subtree_is_the_best_over_its_range_of_prices(seed, kind):
    model = kind().fit(*random_table(seed, rows=60))
    levels = model.schema_.level_counts
    links = WeakestLinks(model.nodes_, levels)
    for step, alpha in enumerate(links.alphas):
        for price in alpha, min(links.typical_alphas[step], 10):
            cost = links.impurities[step] + price * links.leaves[step]
            assert cost == pytest.approx(
                least_cost(model.nodes_, model.nodes_.as_leaves(levels), price)
            )
        subtree = links.subtree(step)
        assert subtree.as_leaves(levels)[subtree.child_count == 0].sum() == links.leaves[step]


@pytest.mark.parametrize("kind", [mw.C45Classifier, mw.DecisionTreeClassifier])
def test_the_smallest_subtree_of_least_validation_error_is_kept(kind):
    X, y = random_table(7, rows=500, gaps=0)
    full = kind().fit(X[:300], y[:300])
    before, links = full.to_text(), WeakestLinks(full.nodes_, full.schema_.level_counts)
    pruned = full.prune_with(X[300:], y[300:])
    assert full.to_text() == before
    errors = []
    for step in range(len(links.alphas)):
        full.nodes_ = links.subtree(step)
        errors.append(1 - full.score(X[300:], y[300:]))
    np.testing.assert_allclose(pruned.pruning_.errors, errors, equal_nan=False)
    assert pruned.get_n_leaves() == links.leaves[np.isclose(errors, min(errors))].min()


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_regression_is_pruned_by_squared_error(offset):
    rng = np.random.default_rng(0)
    X = rng.random((600, 2))
    y = 5 * (X[:, 0] > 0.5) + rng.normal(size=600) + offset
    pruned = mw.DecisionTreeRegressor().fit(X[:300], y[:300]).prune_with(X[300:], y[300:])
    assert pruned.get_n_leaves() < 6
    error = np.mean((pruned.predict(X[300:]) - y[300:]) ** 2)
    assert pruned.pruning_.errors[pruned.pruning_.chosen] == pytest.approx(error)
    assert mw.DecisionTreeRegressor(ccp_alpha="cv", random_state=0).fit(X, y).get_n_leaves() == 2


def test_cross_validation_grows_once_per_fold_and_keeps_one_standard_error(credit, monkeypatch):
    grown, grow = [], cart.grow_binary_tree
    monkeypatch.setattr(cart, "grow_binary_tree", lambda *a, **k: grown.append(1) or grow(*a, **k))
    model = mw.DecisionTreeClassifier(ccp_alpha="cv", random_state=0).fit(*credit)
    curve = model.pruning_.table
    best = curve.loc[curve["error"][::-1].idxmin()]
    assert len(grown) == 11
    assert model.get_n_leaves() == curve["leaves"][curve.error <= best.error + best.stderr].min()
    assert curve["error"].iloc[-1] == pytest.approx((credit[1] == "bad").mean())
    assert best["error"] < curve["error"].iloc[0] - 0.03


def test_groups_keep_copies_from_vouching_for_each_other():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(200), 4)
    X, y = rng.random((200, 3))[groups], rng.integers(0, 2, 200)[groups]
    model = mw.DecisionTreeClassifier(ccp_alpha="cv", random_state=0)
    assert model.fit(X, y).pruning_.errors[0] < 0.05
    assert model.fit(X, y, groups=groups).pruning_.errors[0] > 0.35


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_cross_validation_copes_with_few_rows(rows):
    model = mw.DecisionTreeClassifier(ccp_alpha="cv").fit(np.eye(rows), np.arange(rows))
    assert model.get_n_leaves() == 1


def test_validation_labels_must_be_the_trees():
    model = mw.ID3Classifier().fit([[0], [1]], ["a", "b"])
    assert model.prune_with([[0], [1], [1]], ["a", "b", "new"]).get_n_leaves() == 2
    with pytest.raises(ValueError, match="none of the tree's classes"):
        model.prune_with([[0], [1]], [0, 1])


def test_the_plot_shows_the_curve(credit):
    model = mw.DecisionTreeClassifier(ccp_alpha="cv", max_depth=5).fit(*credit)
    line = mw.plot.pruning(model, Figure().add_subplot()).lines[0]
    assert np.array_equal(line.get_data(), [model.pruning_.leaves, model.pruning_.errors])
    with pytest.raises(ValueError, match="no pruning sequence"):
        mw.plot.pruning(mw.C45Classifier().fit(*credit))
