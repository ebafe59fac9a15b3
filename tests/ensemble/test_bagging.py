import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.ensemble
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

import melonwood as mw


class Spy(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.seen_ = X
        return self

    def predict(self, X):
        assert (type(X), list(X.columns)) == (type(self.seen_), list(self.seen_.columns))
        return np.zeros(len(X))


def assert_same_out_of_bag(one, two):
    """Only a row that was in every bag may be NaN."""
    covered = (one.bags_.counts(slice(None)) == 0).any(axis=0)
    assert covered.any()
    assert np.array_equal(*(model.out_of_bag_.predictions[covered] for model in (one, two)))


def normal(rows, columns=3):
    return np.random.default_rng(0).normal(size=(rows, columns))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model", [mw.BaggingClassifier(None, 3), mw.BaggingRegressor(None, 3)], ids=repr
)
def test_estimator_checks(model):
    reason = "A bootstrap of weighted rows is not the same draw as one of repeated rows."
    exempt = {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}
    check_estimator(model, expected_failed_checks=exempt)


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize("max_features", [1.0, 5])
@pytest.mark.parametrize("member", [mw.DecisionTreeClassifier(max_depth=4), mw.C45Classifier()])
def test_results_are_those_of_asking_each_member(member, max_features, voting, credit):
    X, y = credit[0][:300], credit[1][:300]
    model = mw.BaggingClassifier(
        member, 4, max_features=max_features, voting=voting, random_state=0
    )
    model.fit(X, y)
    answers, unseen = [], []
    parts = model.estimators_, model.estimators_samples_, model.estimators_features_
    for fitted, rows, columns in zip(*parts, strict=True):
        assert fitted.feature_names_in_.tolist() == X.columns[columns].tolist()
        votes = fitted.predict(X)[:, None] == model.classes_
        answers.append(votes if voting == "hard" else fitted.predict_proba(X))
        unseen.append(~np.isin(np.arange(300), rows)[:, None])
    np.testing.assert_allclose(
        model.predict_proba(X.iloc[:, ::-1]), np.mean(answers, axis=0), equal_nan=False
    )
    with np.errstate(invalid="ignore"):
        expected = np.sum(np.multiply(answers, unseen), axis=0) / np.sum(unseen, axis=0)
    covered = np.any(unseen, axis=0).ravel()
    assert np.isnan(model.oob_decision_function_[~covered]).all()
    assert model.oob_decision_function_[covered] == pytest.approx(expected[covered])


@pytest.mark.parametrize("member", [LinearRegression(), mw.DecisionTreeRegressor(max_depth=3)])
def test_a_member_is_the_model_of_its_bag(member):
    X, weights = normal(200), np.resize([0, 1, 2.5], 200)
    y = np.sin(X).sum(axis=1)
    model = mw.BaggingRegressor(member, 1, random_state=0).fit(X, y, weights)
    (rows,) = model.estimators_samples_
    assert weights[rows].all()
    expected = clone(member).fit(X[rows], y[rows], weights[rows]).predict(X)
    np.testing.assert_allclose(model.predict(X), expected, equal_nan=False)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_a_table_reaches_another_estimator_intact(library, credit):
    X = library(credit[0].assign(tags=[["a", "b"]] * len(credit[0])))
    model = mw.BaggingRegressor(Spy(), 3, max_samples=0.25, max_features=10, random_state=0)
    model.fit(X, np.arange(len(X))).predict(X[list(X.columns)[::-1]])
    for member, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        assert member.seen_.shape == (len(X) // 4, 10)
        assert list(member.seen_.dtypes) == [list(X.dtypes)[column] for column in columns]


def test_a_pipeline_picks_its_columns_by_name_and_gets_weights(credit):
    X, y = credit
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["Records", "Job"]))
    model = mw.BaggingClassifier(make_pipeline(encoder, LogisticRegression()), 5, random_state=0)
    assert model.fit(X, y).oob_score_ > 0.73
    assert (model.fit(X, y, np.where(y == "bad", 50, 1)).predict(X) == "bad").all()


def test_rows_never_out_of_bag_are_nan_and_counted():
    model = mw.BaggingRegressor(n_estimators=2, random_state=0).fit(normal(10), range(100, 110))
    always = np.intersect1d(*model.estimators_samples_)
    assert np.flatnonzero(np.isnan(model.oob_prediction_)).tolist() == always.tolist()
    assert np.nanmin(model.oob_prediction_) >= 100
    assert 0 < model.oob_coverage_ == (10 - len(always)) / 10 < 1


def test_groups_keep_copies_from_inflating_the_score():
    X, y = np.repeat(normal(100), 4, axis=0), np.repeat(np.arange(100) % 2, 4)
    model = mw.BaggingClassifier(n_estimators=20, random_state=0)
    assert model.fit(X, y).oob_score_ > 0.95
    assert model.fit(X, y, groups=np.arange(400) // 4).oob_score_ < 0.62


@pytest.mark.parametrize("member", [None, LogisticRegression(), RidgeClassifier()])
@pytest.mark.parametrize("rare", [["a"], ["a", "c"]])
def test_a_bag_may_miss_a_class(member, rare):
    X, y = normal(40), np.array(rare + ["b"] * (40 - len(rare)))
    shares = mw.BaggingClassifier(member, 10, random_state=0).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(shares.sum(axis=1), 1, equal_nan=False)
    assert shares[:, 1].mean() > 0.85


def test_coded_columns_survive_drawing_columns():
    X = np.c_[normal(90), np.resize([10, 50, 90], 90)]
    tree = mw.DecisionTreeClassifier(max_depth=1, categorical_features=[3])
    model = mw.BaggingClassifier(tree, 10, max_features=2, random_state=0).fit(X, X[:, 3] == 50)
    for member, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        assert (member.score(X[:, columns], X[:, 3] == 50) == 1) == (3 in columns)


def test_bags_of_rebalanced_trees(credit):
    X, y = credit[0][:600], credit[1][:600]
    member = mw.Rebalanced(mw.DecisionTreeClassifier(), mw.RandomUnderSampler(), cv=2)
    model = mw.BaggingClassifier(member, 3, random_state=0).fit(X, y)
    shares = model.predict_proba(credit[0][600:].assign(Home="unseen"))
    assert shares[:, 0].mean() == pytest.approx((y == "bad").mean(), abs=0.06)


def test_threads_change_no_bit(credit):
    X = pd.concat([credit[0]] * 2)
    one, two = (
        mw.BaggingClassifier(None, 9, n_jobs=threads, random_state=0).fit(*credit)
        for threads in (1, 2)
    )
    assert np.array_equal(one.predict_proba(X), two.predict_proba(X))
    assert_same_out_of_bag(one, two)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"estimator": LinearRegression()}, TypeError, "needs a classifier"),
        ({"estimator": KNeighborsClassifier()}, ValueError, "takes no sample_weight"),
        ({"voting": "loud"}, ValueError, "voting"),
        ({"max_features": 4}, ValueError, "max_features"),
        ({"bootstrap": False, "oob_score": True}, ValueError, "No row is out of bag"),
    ],
)
def test_wrong_settings_are_named(settings, error, message):
    with pytest.raises(error, match=message):
        mw.BaggingClassifier(**settings).fit(normal(20), np.arange(20) % 2, np.ones(20))


def test_another_librarys_member_cannot_be_saved(tmp_path):
    model = mw.BaggingRegressor(LinearRegression(), 2).fit(normal(20), range(20))
    with pytest.raises(TypeError, match="LinearRegression from sklearn"):
        mw.save(model, tmp_path / "model.melon")


class PlainTree(mw.DecisionTreeClassifier):
    """A subclass gets none of the short cuts for CART members."""


class PlainRegressionTree(mw.DecisionTreeRegressor):
    pass


@pytest.mark.parametrize("max_features", [1.0, 4])
@pytest.mark.parametrize("settings", [{}, {"min_samples_leaf": 0.02}])
@pytest.mark.parametrize("target", ["Job", "Amount"])
def test_short_cuts_for_cart_change_no_result(target, settings, max_features, credit):
    table = credit[0].dropna(subset="Job").assign(code=lambda t: (t.index % 300).astype(str))
    X, y = table.drop(columns=target), table[target]
    new = X[1500:].assign(
        Home=np.resize(["unseen", None, "rent"], len(X) - 1500),
        Age=np.resize([np.nan, np.inf, 30, -np.inf], len(X) - 1500),
    )
    bagging, *trees = {
        "Job": (mw.BaggingClassifier, mw.DecisionTreeClassifier, PlainTree),
        "Amount": (mw.BaggingRegressor, mw.DecisionTreeRegressor, PlainRegressionTree),
    }[target]
    fast, plain = (
        bagging(tree(**settings), 3, max_features=max_features, random_state=0).fit(
            X[:1500], y[:1500], np.resize([0, 1, 2.5], 1500)
        )
        for tree in trees
    )
    assert fast.shares_encoding_
    assert not plain.shares_encoding_
    method = "predict_proba" if target == "Job" else "predict"
    assert np.array_equal(getattr(fast, method)(new), getattr(plain, method)(new))
    assert_same_out_of_bag(fast, plain)


def test_a_change_of_voting_takes_effect_without_a_new_fit(credit):
    model = mw.BaggingClassifier(mw.DecisionTreeClassifier(max_depth=2), 1).fit(*credit)
    assert model.predict_proba(credit[0]).max() < 1
    model.voting = "hard"
    assert set(model.predict_proba(credit[0]).ravel()) == {0, 1}


def test_members_may_split_a_column_of_very_many_levels():
    X = pd.DataFrame({"id": np.arange(4_000).astype(str)}).radd("k")
    model = mw.BaggingRegressor(None, 3, max_samples=20, oob_score=False, random_state=0)
    model.fit(X, np.arange(len(X)))
    each = [member.predict(X[:50]) for member in model.estimators_]
    np.testing.assert_allclose(model.predict(X[:50]), np.mean(each, axis=0), equal_nan=False)


@pytest.mark.parametrize("name", ["BaggingClassifier", "BaggingRegressor", "IsolationForest"])
def test_scikit_learns_parameters_are_taken_or_refused_by_name(name, capsys):
    model = getattr(mw, name)(**getattr(sklearn.ensemble, name)(verbose=1).get_params())
    X, y = normal(20), np.arange(20) % 2
    assert len(model.fit(X, y).predict(X)) == 20
    assert " of " in capsys.readouterr().err
    with pytest.raises(ValueError, match="warm_start"):
        model.set_params(warm_start="yes").fit(X, y)
