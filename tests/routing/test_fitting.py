"""Weights and groups reach the innermost model, row for row, through any nesting."""

import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
)
from sklearn.feature_selection import RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import melonwood as mw
from melonwood._routing import fit_model

ROWS = np.arange(60)
GROUPS, WEIGHTS = ROWS // 4, 1.0 + ROWS % 3
Y = np.where(np.random.default_rng(0).random(60) < 0.4, "bad", "good")
X = np.c_[ROWS, np.random.default_rng(1).normal(size=60) + (Y == "bad")]
FITS = []


class Spy(GaussianNB):
    """Records each fit. The first column of X is the row's number."""

    def fit(self, X, y, sample_weight=None, groups=None):
        FITS.append((np.asarray(X)[:, 0].astype(int), sample_weight, groups))
        return super().fit(X, y, sample_weight)


def pipe(model):
    return make_pipeline(FunctionTransformer(), model)


def search(model, **settings):
    return GridSearchCV(model, {}, **{"cv": 2} | settings)


def vote(model):
    return VotingClassifier([("a", model), ("b", pipe(GaussianNB()))], voting="soft")


def stack(model):
    return StackingClassifier([("a", model)], cv=2)


NESTINGS = {
    "pipeline": pipe(pipe(Spy())),
    "voting": vote(pipe(Spy())),
    "stacking": stack(pipe(Spy())),
    "search": search(pipe(Spy()), scoring="neg_log_loss"),
    "search by groups": pipe(search(Spy(), cv=GroupKFold(2))),
    "grid of models": GridSearchCV(Pipeline([("m", GaussianNB())]), {"m": [Spy()]}, cv=2),
    "calibrator": CalibratedClassifierCV(pipe(Spy()), cv=2),
    "threshold": TunedThresholdClassifierCV(pipe(Spy()), cv=2, thresholds=3),
    "one against the rest": OneVsRestClassifier(Spy()),
    "deep": search(stack(vote(Spy()))),
    "costs": mw.CostSensitive(vote(Spy()), mw.Costs(5, 1)),
}
FITTERS = {
    "compare": lambda model: mw.evaluate(
        model, X, Y, sample_weight=WEIGHTS, groups=GROUPS, cv=2, keep=["x0"]
    ),
    "costs": lambda model: mw.CostSensitive(model, mw.Costs(5, 1)).fit(X, Y, WEIGHTS, GROUPS),
    "rebalanced": lambda model: mw.Rebalanced(model, mw.RandomOverSampler(), cv=2).fit(
        X, Y, WEIGHTS, GROUPS
    ),
    "bagging": lambda model: mw.BaggingClassifier(model, 2, bootstrap=False).fit(
        X, Y, WEIGHTS, GROUPS
    ),
}


@pytest.fixture(autouse=True)
def _forget_fits():
    FITS.clear()


def assert_delivered():
    assert FITS
    for rows, weights, groups in FITS:
        assert np.array_equal(weights, WEIGHTS[rows])
        assert np.array_equal(groups, GROUPS[rows])
        assert set(rows) == set(ROWS[np.isin(GROUPS, groups)])  # No inner fold parted a group.


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("name", NESTINGS)
def test_any_nesting(name, routing):
    model = clone(NESTINGS[name])
    with config_context(enable_metadata_routing=routing):
        fit_model(model, X, Y, WEIGHTS, GROUPS)
        assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    assert_delivered()
    assert repr(model) == repr(NESTINGS[name])
    assert b"_Relay" not in pickle.dumps(model)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("fitter", FITTERS)
def test_every_caller(fitter, routing):
    with config_context(enable_metadata_routing=routing):
        FITTERS[fitter](vote(pipe(Spy())))
    assert_delivered()


def test_bias_variance_gives_the_groups_or_else_keeps_repeats_together():
    mw.bias_variance(pipe(Spy()), X, Y, groups=GROUPS, rounds=10, keep=["x0"])
    assert all(np.array_equal(groups, GROUPS[rows]) for rows, _, groups in FITS)
    FITS.clear()
    mw.bias_variance(pipe(Spy()), X, Y, rounds=10, keep=["x0"])
    assert [np.array_equal(groups, rows) for rows, _, groups in FITS] == [True] * 10


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (VotingClassifier([("a", LogisticRegression()), ("b", GaussianNB())], voting="soft"), Y),
        (StackingClassifier([("a", GaussianNB())], cv=2), Y),
        (StackingRegressor([("a", Ridge())], cv=2), X[:, 1] ** 2),
        (CalibratedClassifierCV(GaussianNB(), cv=2), Y),
        (TransformedTargetRegressor(), X[:, 1] ** 2),
        (AdaBoostClassifier(n_estimators=3, random_state=0), Y),
        (BaggingClassifier(KNeighborsClassifier(), 3, random_state=0), Y),
    ],
)
def test_the_fit_is_scikit_learns_where_that_takes_weights(model, y):
    theirs = clone(model).fit(X, y, sample_weight=WEIGHTS)
    method = "predict_proba" if y is Y else "predict"
    with config_context(enable_metadata_routing=True):
        ours = fit_model(pipe(clone(model)), X, y, WEIGHTS)
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X))


def test_stacking_gives_probabilities_without_a_stated_final_estimator():
    model, costs = pipe(stack(GaussianNB())), mw.Costs(5, 1)
    assert mw.evaluate(model, X, Y, cv=2).metric == "brier"
    rows = mw.evaluate(model, X, Y, cv=2, costs=costs).predictions
    assert ((rows.prediction == "bad") == (rows.p_bad > 1 / 6)).all()


def weighted_accuracy(model, X, y, sample_weight=None):
    return accuracy_score(y, model.predict(X), sample_weight=sample_weight)


@pytest.mark.parametrize("scoring", [None, "accuracy", ["accuracy"], weighted_accuracy])
def test_a_search_scores_with_the_weights(scoring):
    model = search(GaussianNB(), scoring=scoring, refit=scoring != ["accuracy"] or "accuracy")
    expected = clone(model).fit(X, Y, sample_weight=WEIGHTS).best_score_
    assert expected != clone(model).fit(X, Y).best_score_
    assert fit_model(model, X, Y, WEIGHTS).best_score_ == expected
    assert type(model.best_estimator_) is GaussianNB


def test_a_search_inside_a_search_scores_with_the_weights():
    expected = search(GaussianNB()).fit(X, Y, sample_weight=WEIGHTS).best_score_
    assert fit_model(search(pipe(search(GaussianNB()))), X, Y, WEIGHTS).best_score_ == expected


def test_the_callers_own_requests_hold():
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        model = make_pipeline(scaler, vote(Spy().set_fit_request(sample_weight=False)))
        fit_model(model, X, Y, WEIGHTS)
    np.testing.assert_allclose(model[0].mean_, np.average(X, axis=0, weights=WEIGHTS))
    assert [weights for _, weights, _ in FITS] == [None]


def test_a_step_that_splits_by_groups_gets_them():
    model = make_pipeline(RFECV(LogisticRegression(), cv=GroupKFold(2)), GaussianNB())
    assert fit_model(model, X, Y, groups=GROUPS)[0].n_features_ >= 1


def test_a_frozen_model_is_calibrated_and_not_refitted():
    frozen = FrozenEstimator(Spy().fit(X, Y))
    fit_model(CalibratedClassifierCV(frozen, cv=2), X, Y, WEIGHTS, GROUPS)
    assert len(FITS) == 1


@pytest.mark.parametrize("fitter", ["costs", "rebalanced", "bagging"])
@pytest.mark.parametrize("nest", [pipe, vote, stack, search, CalibratedClassifierCV])
def test_weights_that_a_part_cannot_take_are_refused(fitter, nest):
    with pytest.raises(ValueError, match="KNeighborsClassifier takes no sample_weight"):
        FITTERS[fitter](nest(KNeighborsClassifier()))


def test_bagging_repeats_rows_for_a_wrapper_whose_model_takes_no_weights():
    member = mw.CostSensitive(KNeighborsClassifier(), mw.Costs(5, 1))
    assert mw.BaggingClassifier(member, 2).fit(X, Y).estimators_[0].estimator_.n_samples_fit_ == 60


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (AdaBoostClassifier(Spy(), n_estimators=2), "cannot hand the groups on to Spy"),
        (search(GaussianNB(), cv=KFold(2)), "ignored by KFold"),
    ],
)
def test_groups_that_cannot_arrive_are_named(model, message):
    assert any(message in note for note in FITTERS["compare"](model).notes)


MODELS = [
    mw.ID3Classifier(),
    mw.C45Classifier(),
    mw.DecisionTreeClassifier(ccp_alpha="cv", random_state=0),
    mw.RandomForestClassifier(5, random_state=0),
    mw.BaggingClassifier(mw.C45Classifier(), 3, random_state=0),
    mw.BaggingClassifier(LogisticRegression(), 3, random_state=0),
    mw.Rebalanced(LogisticRegression(), mw.RandomOverSampler(), cv=2, random_state=0),
    mw.CostSensitive(LogisticRegression(), mw.Costs(5, 1)),
    mw.DecisionTreeRegressor(ccp_alpha="cv", random_state=0),
    mw.RandomForestRegressor(5, random_state=0),
    mw.BaggingRegressor(n_estimators=3, random_state=0),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_equal_weights_of_any_size_give_one_fit(model):
    y, method = (Y, "predict_proba") if is_classifier(model) else (np.sin(X[:, 1]), "predict")
    plain = getattr(clone(model).fit(X, y), method)(X)
    for size in (1 / 60, 1000):
        weighted = clone(model).fit(X, y, sample_weight=np.full(60, size))
        np.testing.assert_allclose(getattr(weighted, method)(X), plain, atol=1e-6)


@pytest.mark.parametrize("weights", [np.ones(60), WEIGHTS, np.sqrt(WEIGHTS)])
def test_a_comparison_does_not_depend_on_the_unit_of_the_weights(weights):
    models = [mw.C45Classifier(), LogisticRegression()]
    one, *others = (
        mw.compare(models, X[:, 1:], Y, sample_weight=weights * size, cv=2).scores
        for size in (1, 1 / 60, 1000)
    )
    for other in others:
        np.testing.assert_allclose(other, one)
