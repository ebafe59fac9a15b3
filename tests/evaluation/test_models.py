"""What `compare` reads from a model's kind, and from the size of the table."""

import tracemalloc

import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier, VotingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import melonwood as mw
from melonwood import limits
from melonwood.evaluation.setup.models import complexity


class OwnTree(mw.DecisionTreeClassifier):
    pass


class OwnLine(LogisticRegression):
    pass


class Scorecard(SVC):
    interpretable = True


class Contrary(mw.DecisionTreeClassifier):
    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmin(axis=1)]


class Faulty(mw.DecisionTreeClassifier):
    def fit(self, X, y):
        raise IndexError("a bug")


@pytest.mark.parametrize(
    ("model", "simple"),
    [
        (OwnTree(), True),
        (Scorecard(), True),
        (GridSearchCV(make_pipeline(OwnLine()), {}), True),
        (mw.RandomForestClassifier(), False),
        (mw.BaggingClassifier(OwnTree()), False),
        (AdaBoostClassifier(OwnTree()), False),
        (VotingClassifier([("a", OwnTree()), ("b", OwnLine())]), False),
        (make_pipeline(SelectFromModel(OwnLine()), SVC()), False),
    ],
)
def test_simplicity_goes_by_the_kind_of_the_model_that_predicts(model, simple):
    assert complexity(model) == (not simple, False)


def test_a_subclass_is_scored_on_its_own_predictions(signal):
    models = [OwnTree(), Contrary()]
    assert mw.compare(models, *signal, cv=2, metric="accuracy").scores.sum(axis=1).eq(1).all()


def test_a_bug_in_a_model_of_ours_does_not_pass_for_a_poor_fit(signal):
    with pytest.raises(IndexError, match="a bug"):
        mw.compare([Faulty(), OwnTree()], *signal, cv=2)


@pytest.mark.parametrize(
    "start",
    [
        lambda X, y: mw.compare([LogisticRegression()], X, y),
        lambda X, y: mw.bias_variance(OwnTree(), X, y),
        mw.CostSensitive(OwnTree(), mw.Costs()).fit,
        mw.Rebalanced(OwnTree(), mw.SMOTE()).fit,
        mw.BaggingClassifier(LogisticRegression()).fit,
        mw.DecisionTreeClassifier().fit,
        mw.C45Classifier().fit,
    ],
)
def test_too_many_rows_are_refused_before_any_copy(monkeypatch, start):
    monkeypatch.setattr(limits, "MAX_ROWS", 10**7)
    X, y = np.broadcast_to(0.0, (10**7 + 1, 2)), np.broadcast_to(0, 10**7 + 1)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="rows are more than the limit"):
            start(X, y)
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


def test_too_many_columns_are_refused():
    with pytest.raises(ValueError, match="columns are more than the limit"):
        mw.evaluate(OwnLine(), np.broadcast_to(0.0, (4, limits.MAX_COLUMNS + 1)), [0, 1, 0, 1])
