import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import melonwood as mw

SAMPLERS = [mw.RandomUnderSampler, mw.RandomOverSampler, mw.SMOTE]
each_sampler = pytest.mark.parametrize("sampler", SAMPLERS)


def adasyn():
    return pytest.importorskip("imblearn", exc_type=ImportError).over_sampling.ADASYN()


def noise(rows, shares=(0.95, 0.05), seed=0):
    X = np.random.default_rng(seed).normal(size=(rows, 4))
    return X, np.repeat(np.arange(len(shares)), np.round(np.multiply(shares, rows)).astype(int))


@pytest.mark.filterwarnings("ignore")
def test_estimator_checks():
    model = mw.Rebalanced(LogisticRegression(), mw.RandomOverSampler(), cv=2)
    failed = {r["check_name"] for r in check_estimator(model, on_fail=None) if r["exception"]}
    # A random sample of weighted rows is not the same draw as one of repeated rows.
    expected = {f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")}
    assert failed - {"check_array_api_input"} == expected


@pytest.mark.parametrize("sampler", [*SAMPLERS, adasyn])
@pytest.mark.parametrize("learner", [DecisionTreeClassifier, LogisticRegression, RidgeClassifier])
def test_on_noise_the_probability_is_the_class_share(sampler, learner):
    model = mw.Rebalanced(learner(), sampler(), random_state=0).fit(*noise(2000))
    probability = model.predict_proba(noise(2000, seed=1)[0])[:, 1]
    assert probability.mean() == pytest.approx(0.05, abs=0.005)
    assert probability.std() < 0.025


@each_sampler
def test_many_classes_get_their_shares(sampler):
    shares = [0.7, 0.03, 0.27]
    model = mw.Rebalanced(DecisionTreeClassifier(), sampler(), random_state=0)
    found = model.fit(*noise(2000, shares)).predict_proba(noise(2000, seed=1)[0])
    np.testing.assert_allclose(found.mean(axis=0), shares, atol=0.01, equal_nan=False)


@each_sampler
def test_known_probabilities_are_recovered_and_the_ranking_is_kept(sampler):
    X, _ = noise(20_000)
    truth = expit(1.5 * X[:, 0] - 3.5)
    y = np.random.default_rng(1).random(len(X)) < truth
    model = mw.Rebalanced(LogisticRegression(), sampler(), random_state=0).fit(X, y)
    found, uncorrected = model.predict_proba(X)[:, 1], model.estimator_.predict_proba(X)[:, 1]
    assert np.abs(found - truth).mean() < 0.008 < 0.2 < np.abs(uncorrected - truth).mean()
    assert roc_auc_score(y, found) == pytest.approx(roc_auc_score(y, uncorrected), abs=1e-9)


@each_sampler
def test_weights_set_the_true_shares(sampler):
    X, y = noise(2000)
    model = mw.Rebalanced(LogisticRegression(), sampler(), random_state=0)
    model.fit(X, y, sample_weight=np.where(y, 19 / 4, 1))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.2, abs=0.01)


def test_a_row_of_weight_zero_is_a_dropped_row():
    X, y = noise(400)
    kept = np.arange(400) % 3 > 0
    model = mw.Rebalanced(LogisticRegression(), mw.SMOTE(), random_state=0)
    expected = model.fit(X[kept], y[kept]).predict_proba(X)
    np.testing.assert_allclose(
        model.fit(X, y, kept * 1.0).predict_proba(X), expected, equal_nan=False
    )


def test_groups_keep_copies_from_making_it_confident():
    X, y = (np.repeat(part, 4, axis=0) for part in noise(200, (0.8, 0.2)))
    model = mw.Rebalanced(DecisionTreeClassifier(), mw.RandomOverSampler(), random_state=0)
    assert model.fit(X, y).predict_proba(X)[:, 1].max() > 0.9
    assert model.fit(X, y, groups=np.arange(800) // 4).predict_proba(X)[:, 1].max() < 0.4


def test_a_class_too_small_to_hold_out_is_named():
    X, _ = noise(40)
    model = mw.Rebalanced(LogisticRegression(), mw.SMOTE(k_neighbors=1))
    with pytest.warns(UserWarning, match="Class 'b' has too few rows"):
        model.fit(X, ["a"] * 38 + ["b"] * 2)
    assert model.predict_proba(X)[:, 1].mean() < 0.15


def test_the_table_reaches_the_estimator_in_its_own_library(credit):
    class Picky(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.seen_, self.classes_ = X.schema, np.unique(y)
            return self

        def predict(self, X):
            return np.where(X["Records"] == "yes", "bad", "good")

    X, y = pl.from_pandas(credit[0][:1500]), credit[1][:1500]
    model = mw.Rebalanced(Picky(), mw.SMOTE(), random_state=0).fit(X, y)
    assert model.estimator_.seen_ == X.schema
    flagged = (X["Records"] == "yes").to_numpy()
    observed = (y[flagged] == "bad").mean()
    assert model.predict_proba(X)[flagged, 0] == pytest.approx(observed, abs=0.005)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ((LinearRegression(), mw.SMOTE()), "needs a classifier"),
        ((mw.SMOTE(), LogisticRegression()), "needs a classifier"),
        ((LogisticRegression(), "smote"), "sampler must be"),
    ],
)
def test_wrong_parts_are_refused(parts, message):
    with pytest.raises(TypeError, match=message):
        mw.Rebalanced(*parts).fit(*noise(100))


@each_sampler
def test_a_forest_on_noise_is_neither_alarmed_nor_flattered(sampler):
    forest = mw.RandomForestClassifier(30, smoothing=0, oob_score=True)
    model = mw.Rebalanced(forest, sampler(), random_state=0).fit(*noise(1000))
    probability = model.predict_proba(noise(1000, seed=1)[0])[:, 1]
    assert probability.mean() == pytest.approx(0.05, abs=0.01)
    if sampler is mw.SMOTE:
        assert not hasattr(model.estimator_, "oob_score_")
    else:
        assert model.estimator_.oob_score_ < 0.6


def test_smote_then_a_forest_finds_nothing_in_noise():
    forest = mw.RandomForestClassifier(20)
    models = {"smote": mw.Rebalanced(forest, mw.SMOTE(), cv=2), "plain": forest}
    result = mw.compare(models, *noise(1500, (0.9, 0.1)), metric="auc", cv=3)
    assert result.scores["smote"].mean() == pytest.approx(0.5, abs=0.06)


def test_recall_never_falls_as_a_miss_costs_more(credit):
    X, y = credit
    inner = mw.Rebalanced(mw.RandomForestClassifier(10), mw.SMOTE(), cv=2, random_state=0)
    recalls = []
    for miss in 0.2, 1, 2, 5, 50:
        model = mw.CostSensitive(inner, mw.Costs(fn=miss, fp=1, positive="bad"))
        predicted = model.fit(X[:1000], y[:1000]).predict(X[1000:])
        recalls.append((predicted[y[1000:] == "bad"] == "bad").mean())
    assert recalls == sorted(recalls)
    assert recalls[0] < 0.2 < 0.95 < recalls[-1]


def test_smote_respects_the_coded_columns_of_the_model():
    X, y = noise(300)
    X[:, 0] = np.resize([10, 50, 90], 300)
    forest = mw.RandomForestClassifier(2, categorical_features=[0])
    assert mw.Rebalanced(forest, mw.SMOTE()).fit(X, y).schema_.columns[0].levels == (10, 50, 90)
