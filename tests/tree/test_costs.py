"""Every kind of pruning serves the costs, and leaves the probabilities true."""

import numpy as np
import pytest
from tree_support import random_table

import melonwood as mw

COSTS = mw.Costs(fn=10, fp=1)


def rare(seed):
    """5% are positive: 25% of the top 15% of column 0, so never most rows of any region."""
    rng = np.random.default_rng(seed)
    X = rng.random((2000, 3)).round(2)
    return X, (rng.random(2000) < np.where(X[:, 0] > 0.85, 0.25, 0.015)).astype(int)


PRUNINGS = {
    "cv": lambda c: mw.DecisionTreeClassifier(ccp_alpha="cv", random_state=0, costs=c).fit(
        *rare(0)
    ),
    "pessimistic": lambda c: mw.C45Classifier(costs=c).fit(*rare(0)),
    "collapsing": lambda c: mw.C45Classifier(prune=False, costs=c).fit(*rare(0)),
    "validation": lambda c: mw.ID3Classifier(costs=c).fit(*rare(0), validation=rare(1)),
    "weakest_link": lambda c: mw.ID3Classifier(costs=c).fit(*rare(0)).prune_with(*rare(1)),
    "reduced_error": lambda c: (
        mw.DecisionTreeClassifier(max_depth=3, costs=c)
        .fit(*rare(0))
        .prune_with(*rare(1), "reduced_error")
    ),
}


@pytest.mark.parametrize("pruning", PRUNINGS)
def test_the_dear_class_is_flagged_where_that_pays(pruning):
    X = rare(2)[0]
    assert PRUNINGS[pruning](None).predict(X).mean() < 0.03
    model = PRUNINGS[pruning](COSTS)
    assert np.mean(model.predict(X) == (X[:, 0] > 0.85)) > 0.97
    assert model.predict_proba(rare(0)[0])[:, 1].mean() == pytest.approx(rare(0)[1].mean())
    assert model.to_rules().predict(X).tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("seed", range(4))
def test_even_costs_give_the_plain_c45_tree(seed):
    X, y = random_table(seed)
    even = mw.C45Classifier(costs=mw.Costs.from_matrix(7 - 7 * np.eye(3) + [[0], [2], [5]]))
    np.testing.assert_allclose(
        even.fit(X, y).predict_proba(X),
        mw.C45Classifier().fit(X, y).predict_proba(X),
        equal_nan=False,
    )


def test_the_pruning_curve_is_of_the_mean_cost():
    model, (X, y) = PRUNINGS["weakest_link"](COSTS), rare(1)
    assert "mean cost" in str(model.pruning_)
    cost = COSTS.matrix_for([0, 1])[y, model.predict(X)].mean()
    assert model.pruning_.errors[model.pruning_.chosen] == pytest.approx(cost)


def test_costs_are_saved(tmp_path):
    model, X = PRUNINGS["pessimistic"](COSTS), rare(2)[0]
    mw.save(model, tmp_path / "tree.melon")
    assert mw.load(tmp_path / "tree.melon").predict(X).tolist() == model.predict(X).tolist()


def test_the_cost_rule_hands_its_costs_to_the_tree():
    X, y = rare(0)
    assert mw.CostSensitive(mw.C45Classifier(), COSTS).fit(X, y).predict(X).mean() > 0.1
