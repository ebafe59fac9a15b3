"""Class weights and costs mean the same in every fold, bag and wrapper."""

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import melonwood as mw
from melonwood.evaluation.running.folds import fit_on_all_rows
from melonwood.evaluation.setup.task import build_task
from melonwood.evaluation.training import assess

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(1500, 2))
BAD = RANDOM.random(1500) < np.where(X[:, 0] > 1, 0.28, 0.008)  # 5%, and never the likelier.
Y = np.where(BAD, "bad", "good")
COSTS = mw.Costs(10, 1, "bad")
TREES = [mw.C45Classifier(), mw.DecisionTreeClassifier(ccp_alpha="cv", random_state=0)]
WEIGHERS = [
    lambda weights: mw.DecisionTreeClassifier(max_depth=2, class_weight=weights),
    lambda weights: mw.RandomForestClassifier(3, class_weight=weights, random_state=0),
]


@pytest.mark.parametrize("make", WEIGHERS)
def test_the_keys_0_and_1_are_the_classes_false_and_true(make):
    expected = make({0: 1, 1: 5}).fit(X, BAD.astype(int)).predict_proba(X)
    assert np.array_equal(make({0: 1, 1: 5}).fit(X, BAD).predict_proba(X), expected)
    assert np.array_equal(make({True: 5}).fit(X, BAD.astype(int)).predict_proba(X), expected)


@pytest.mark.parametrize("make", WEIGHERS)
def test_a_class_that_a_fold_or_a_bag_lacks_may_have_a_weight(make):
    x, y = X[:100], np.r_[["odd"], Y[1:100]]
    assert not mw.evaluate(make({"odd": 5}), x, y, cv=KFold(2)).failures
    bagged = mw.BaggingClassifier(make({"odd": 5}), 8, random_state=0).fit(x, y)
    assert {len(member.classes_) for member in bagged.estimators_} == {2, 3}
    alone = make({"odd": 5, "bad": 2, "good": 1}).fit(X, Y)
    assert np.array_equal(alone.predict_proba(X), make({"bad": 2}).fit(X, Y).predict_proba(X))


@pytest.mark.parametrize("make", WEIGHERS)
def test_a_misspelt_class_is_caught(make):
    with pytest.raises(ValueError, match="Did you mean 'bad'"):
        make({"bda": 5, "good": 1}).fit(X, Y)
    with pytest.raises(ValueError, match="Did you mean 'bad'"):
        mw.evaluate(make({"bda": 5}), X, Y, cv=2)


def test_costs_keep_their_class_in_a_fold_where_it_is_the_commoner():
    y = np.r_[["bad"] * 30, ["good"] * 20, ["bad"] * 5, ["good"] * 45]
    models = [mw.CostSensitive(GaussianNB(), mw.Costs(10, 1, bad)) for bad in (None, "bad")]
    scores = mw.compare(models, X[:100], y, cv=KFold(2), metric="accuracy").scores
    assert scores.iloc[:, 0].equals(scores.iloc[:, 1])


@pytest.mark.parametrize("tree", TREES)
@pytest.mark.parametrize(
    "nest",
    [
        lambda tree: tree,
        lambda tree: make_pipeline(FunctionTransformer(), tree),
        lambda tree: GridSearchCV(tree, {}, cv=2),
        lambda tree: CalibratedClassifierCV(tree, cv=2),
        lambda tree: VotingClassifier([("tree", tree)], voting="soft"),
        lambda tree: mw.BaggingClassifier(tree, 3, random_state=0),
        lambda tree: mw.Rebalanced(tree, mw.RandomUnderSampler(), cv=2, random_state=0),
    ],
)
def test_a_tree_is_pruned_for_the_costs_wherever_it_is(tree, nest):
    flagged = mw.CostSensitive(nest(tree), COSTS).fit(X, Y).predict(X) == "bad"
    cost = 10 * (BAD & ~flagged).sum() + (flagged & ~BAD).sum()
    assert cost < 0.7 * 10 * BAD.sum()  # One leaf would miss them all.
    assert tree.costs is None


@pytest.mark.parametrize("tree", TREES)
def test_compare_and_fit_prune_for_the_costs(tree):
    task = build_task([tree], X, Y, costs=COSTS)
    fitted = fit_on_all_rows(tree, task, 0, 1)
    assert fitted.estimator_.get_n_leaves() > 1
    for result in (
        mw.evaluate(tree, X, Y, costs=COSTS, cv=2),
        assess("tree", fitted, task, None, 0, 1),
    ):
        assert result.score < 0.7 * result.summary["mean"]["flag none"]
        assert not any("do not set" in note for note in result.notes)


def test_a_tree_with_costs_decides_by_its_own_unless_only_its_probabilities_are_used():
    tree = mw.C45Classifier(costs=mw.Costs(1, 1))
    models = {"tree": make_pipeline(tree), "bag": mw.BaggingClassifier(tree, 2)}
    notes = mw.compare(models, X[:300], Y[:300], costs=COSTS, cv=2).notes
    assert any("do not set the decisions of tree:" in note for note in notes)


def test_resampling_does_not_count_the_costs_twice():
    model = mw.CostSensitive(mw.Rebalanced(mw.C45Classifier(), mw.RandomOverSampler(), cv=2), COSTS)
    prices = model.fit(X, Y).estimator_.estimator_.costs.matrix_for(["bad", "good"])
    assert prices[0, 1] / prices[1, 0] == pytest.approx(10 * BAD.sum() / (~BAD).sum())


def test_a_matrix_of_costs_reaches_a_tree_among_voters_in_its_terms():
    y, matrix = np.where(X[:, 1] > 1, "odd", Y), [[0, 10, 10], [1, 0, 1], [2, 2, 0]]
    voters = VotingClassifier([("tree", mw.C45Classifier())], voting="soft")
    model = mw.CostSensitive(voters, mw.Costs.from_matrix(matrix)).fit(X, y)
    assert model.estimator_.estimators_[0].costs.matrix_for([0, 1, 2]).tolist() == matrix
