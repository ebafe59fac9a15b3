"""Groups under scikit-learn's metadata routing."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import melonwood as mw

RNG = np.random.default_rng(0)
GROUPS = np.arange(60).repeat(4)
X, Y = RNG.normal(size=(60, 4))[GROUPS], RNG.integers(0, 2, 60)[GROUPS]  # Copies; random labels


@pytest.fixture(autouse=True)
def routing():
    with config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize(
    "model",
    [
        mw.DecisionTreeClassifier(ccp_alpha="cv"),
        mw.BaggingClassifier(n_estimators=3),
        mw.GradientBoostingClassifier(n_estimators=3, max_depth=2),
        mw.LinearClassifier(),
        mw.C45Classifier(),
        mw.Rebalanced(mw.DecisionTreeClassifier(), mw.RandomUnderSampler()),
        mw.CostSensitive(mw.DecisionTreeClassifier(), mw.Costs(fn=2, fp=1)),
        make_pipeline(StandardScaler(), mw.RandomForestClassifier(3)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_groups_for_a_splitter_do_not_stop_a_validation(model):
    found = cross_validate(model, X, Y, cv=GroupKFold(2), params={"groups": GROUPS})
    assert np.isfinite(found["test_score"]).all()


def test_a_search_hands_its_groups_to_the_bags_unless_they_are_declined():
    def out_of_bag(forest):
        search = GridSearchCV(forest, {"max_depth": [None]}, cv=GroupKFold(2))
        return search.fit(X, Y, groups=GROUPS).best_estimator_.oob_score_

    forest = mw.RandomForestClassifier(30, random_state=0)
    assert out_of_bag(forest) < 0.7
    assert out_of_bag(forest.set_fit_request(groups=False)) > 0.9
