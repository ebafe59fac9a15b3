import json
import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse, stats
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import accuracy_score, f1_score, make_scorer, r2_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import melonwood as mw

BAYES, TREE, NEAREST = GaussianNB(), DecisionTreeClassifier(), KNeighborsClassifier(1)
TWO = {"bayes": BAYES, "tree": TREE}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("accuracy", "accuracy"),
        ("balanced_accuracy", "balanced_accuracy"),
        ("auc", "roc_auc"),
        ("average_precision", "average_precision"),
        ("f1", "f1"),
        ("precision", "precision"),
        ("recall", "recall"),
        ("brier", "neg_brier_score"),
        ("log_loss", "neg_log_loss"),
        ("jaccard", "jaccard"),
    ],
)
def test_scores_equal_scikit_learns(signal, ours, theirs):
    X, y = signal[0], (signal[1] == "bad").astype(int)
    result = mw.evaluate(BAYES, X, y, metric=ours, cv=KFold(3))
    expected = cross_val_score(BAYES, X, y, scoring=theirs, cv=KFold(3))
    np.testing.assert_allclose(result.scores["GaussianNB"], abs(expected), equal_nan=False)
    assert result.higher_is_better == (not theirs.startswith("neg"))


@pytest.mark.parametrize(("ours", "theirs"), [("auc", "roc_auc_ovr"), ("f1", "f1_macro")])
def test_many_classes_are_averaged(ours, theirs):
    X, y = load_iris(return_X_y=True)
    result = mw.evaluate(BAYES, X[:, :2], y, metric=ours, cv=StratifiedKFold(3))
    assert result.score == pytest.approx(
        cross_val_score(BAYES, X[:, :2], y, scoring=theirs, cv=3).mean()
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (None, "neg_mean_squared_error"),
        ("rmse", "neg_root_mean_squared_error"),
        ("mae", "neg_mean_absolute_error"),
        ("r2", "r2"),
    ],
)
def test_regression_scores_equal_scikit_learns(line, ours, theirs):
    result = mw.evaluate(LinearRegression(), *line, metric=ours, cv=KFold(3))
    expected = cross_val_score(LinearRegression(), *line, scoring=theirs, cv=3)
    assert result.score == pytest.approx(abs(expected.mean()))


def test_the_default_is_the_corrected_t_test_on_repeated_stratified_folds(signal):
    result = mw.compare(TWO, *signal)
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=3, random_state=0)
    brier = -cross_val_score(
        BAYES, signal[0], signal[1] == "bad", scoring="neg_brier_score", cv=folds
    )
    np.testing.assert_allclose(result.scores["bayes"], brier, equal_nan=False)
    gaps = result.scores["bayes"] - result.scores["tree"]
    error = np.sqrt(gaps.var() * (1 / 10 + 1 / 9))  # The repeats count as one round.
    pair = result.pairs.iloc[0]
    assert pair.pvalue == pytest.approx(2 * stats.t.sf(abs(gaps.mean()) / error, 29))
    assert (pair.low, pair.high) == pytest.approx(stats.t.interval(0.95, 29, gaps.mean(), error))
    assert (pair.a, pair.b, result.winner, len(result.pairs)) == ("bayes", "tree", "bayes", 1)
    assert list(result.summary.index) == ["bayes", "tree", "baseline"]
    assert result.summary.loc["tree", "train"] == 0 < result.summary.loc["tree", "low"]


def test_a_splitter_gets_the_test_as_published(signal):
    result = mw.compare(TWO, *signal, cv=RepeatedStratifiedKFold(n_splits=4, n_repeats=2))
    expected = mw.stats.paired_t_test(result.scores["bayes"], result.scores["tree"], 1 / 3)
    assert result.pairs.pvalue[0] == pytest.approx(expected.pvalue)


def test_pairs_are_corrected_together_and_intervals_agree(signal):
    models = {k: KNeighborsClassifier(k) for k in (1, 3, 5, 9, 15)}
    result = mw.compare(models, *signal, cv=10)
    scores, pairs = result.scores, result.pairs
    raw = [
        mw.stats.paired_t_test(scores[p.a], scores[p.b], 1 / 9).pvalue for p in pairs.itertuples()
    ]
    np.testing.assert_allclose(pairs.pvalue, mw.stats.holm(raw), equal_nan=False)
    assert 0 < (pairs.pvalue < 0.05).sum() < len(pairs)
    assert ((pairs.pvalue < 0.05) == (pairs.low * pairs.high > 0)).all()


def textbook_pvalue(result):
    """The p-value of "bayes" against "tree", by the formula of the test that the result names."""
    by_split = (result.scores["bayes"] - result.scores["tree"]).to_numpy()
    a, b = (result.predictions[result.predictions.model == name] for name in TWO)
    bad = (a.truth == "bad").to_numpy()
    if result.test == "5×2cv F test":
        variances = by_split.reshape(5, 2).var(axis=1, ddof=1)
        return stats.f.sf(np.square(by_split).sum() / (2 * variances.sum()), 10, 5)
    if result.test == "corrected paired t test":
        error = np.sqrt(by_split.var(ddof=1) * (1 / 5 + 1 / 9))
        return 2 * stats.t.sf(abs(by_split.mean()) / error, 4)
    if result.test == "McNemar's exact test":
        right_a, right_b = ((one.prediction == one.truth).to_numpy() for one in (a, b))
        return stats.binomtest((right_a > right_b).sum(), (right_a != right_b).sum()).pvalue
    p_a, p_b = a.p_bad.to_numpy(), b.p_bad.to_numpy()
    if result.test == "DeLong's test":
        lead = (np.sign(p_a[bad, None] - p_a[~bad]) - np.sign(p_b[bad, None] - p_b[~bad])) / 2
        error = np.hypot(stats.sem(lead.mean(axis=0)), stats.sem(lead.mean(axis=1)))
        return 2 * stats.norm.sf(abs(lead.mean()) / error)
    return stats.ttest_rel((p_a - bad) ** 2, (p_b - bad) ** 2).pvalue


@pytest.mark.parametrize(
    ("cv", "metric", "test"),
    [
        ("5x2", None, "5×2cv F test"),
        (mw.splits.FiveByTwo(), None, "5×2cv F test"),
        (ShuffleSplit(5), None, "corrected paired t test"),
        ("holdout", "error", "McNemar's exact test"),
        (ShuffleSplit(1, test_size=0.3), "auc", "DeLong's test"),
        ("holdout", None, "paired t test on the test rows"),
        ("holdout", "f1", None),
        (mw.splits.Bootstrap(3), "accuracy", None),
    ],
)
def test_the_test_fits_the_design(signal, cv, metric, test):
    result = mw.compare(TWO, *signal, cv=cv, metric=metric)
    pair = result.pairs.iloc[0]
    assert result.test == test
    assert np.isnan(pair.pvalue) == (test is None) == ("no p-value" in result.verdict)
    assert pair.difference == pytest.approx(result.summary["mean"].loc[[*TWO]] @ [1, -1])
    if test:
        assert pair.pvalue == pytest.approx(textbook_pvalue(result), rel=1e-6, abs=0)
    if test in (None, "5×2cv F test"):
        assert np.isnan([pair.low, pair.high]).all()
    else:
        assert pair.low < pair.difference < pair.high
    assert test or result.winner is None
    twins = mw.compare({"a": TREE, "b": TREE}, *signal, cv=cv, metric=metric)
    assert twins.pairs.difference[0] == 0
    assert not test or twins.pairs.pvalue[0] == 1


def test_a_hold_out_pairs_the_losses_of_rows(line):
    models = {"line": LinearRegression(), "tree": DecisionTreeRegressor()}
    result = mw.compare(models, *line, cv="holdout")
    rows = result.predictions.assign(loss=lambda t: (t.truth - t.prediction) ** 2)
    expected = stats.ttest_rel(*(rows.loss[rows.model == name] for name in models))
    assert result.pairs.pvalue[0] == pytest.approx(expected.pvalue)


@pytest.mark.parametrize("metric", ["f1", "auc", "roc_auc_ovr", make_scorer(f1_score)])
def test_leave_one_out_pools_its_predictions(metric):
    X, y = np.r_[np.linspace(0, 1, 8), np.linspace(5, 6, 8)][:, None], np.repeat([0, 1], 8)
    result = mw.evaluate(BAYES, X, y, cv=LeaveOneOut(), metric=metric)
    assert (result.score, result.test) == (1, None)


def test_the_majority_learner_errs_half_in_folds_and_always_when_one_is_left_out(noise):
    X, y = noise[0][:100], np.repeat([0, 1], 50)
    assert mw.evaluate(DummyClassifier(), X, y, cv=10, metric="error").score == 0.5
    result = mw.evaluate(DummyClassifier(), X, y, cv="loo", metric="error")
    assert result.summary["mean"].tolist() == [1, 0.5]


def test_the_bootstrap_is_not_fooled_by_a_model_that_memorises(noise):
    # Efron and Tibshirani's example: the plain .632 estimate would be 0.316.
    result = mw.evaluate(NEAREST, *noise, cv=mw.splits.Bootstrap(20), metric="error")
    assert result.summary["train"].iloc[0] == 0
    assert result.score == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("cv", [None, "5x2", "holdout", "loo"])
def test_groups_are_never_parted(cv):
    random, groups = np.random.default_rng(0), np.repeat(np.arange(50), 4)
    X = random.normal(size=(50, 3))[groups] + random.normal(0, 1e-3, (200, 3))
    y = random.integers(2, size=50)[groups]
    result = mw.evaluate(NEAREST, X, y, groups=groups, metric="accuracy", cv=cv)
    assert result.score < 0.75
    with pytest.raises(ValueError, match="rows of one group"):
        mw.evaluate(NEAREST, X, y, groups=groups, cv=KFold(shuffle=True))


class Historian(LinearRegression):
    def fit(self, X, y):
        self.latest_ = X[:, 0].max()
        return super().fit(X, y)

    def predict(self, X):
        return X[:, 0] - self.latest_


@pytest.mark.parametrize("cv", [None, 3, "holdout", TimeSeriesSplit(3)])
def test_time_order_never_trains_on_the_future(line, cv):
    X, y = line
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(X[:, 0] * 99, "D")
    assert (mw.evaluate(Historian(), X, y, time=days, cv=cv).predictions.prediction > 0).all()


def test_equal_times_stay_together(line):
    X = line[0].round()
    assert (mw.evaluate(Historian(), X, line[1], time=X[:, 0]).predictions.prediction > 0).all()


def test_weights_reach_the_fit_and_the_score(signal):
    X, y = signal
    weights, split = np.where(y == "bad", 4.0, 1.0), (np.arange(0, 300, 2), np.arange(1, 300, 2))
    model, (train, test) = make_pipeline(StandardScaler(), LogisticRegression()), split
    models = {"line": model, "nearest": NEAREST}
    result = mw.compare(models, X, y, sample_weight=weights, cv=[split], metric="accuracy")
    model.fit(X[train], y[train], logisticregression__sample_weight=weights[train])
    assert result.scores["line"][0] == pytest.approx(model.score(X[test], y[test], weights[test]))
    assert any("nearest cannot train with them" in note for note in result.notes)


def test_a_class_with_one_member_is_named(signal):
    X, y = signal[0], np.r_[signal[1][:-1], ["odd"]]
    result = mw.compare(TWO, X, y, cv=5, metric="log_loss")
    assert any("'odd' has only one row" in note for note in result.notes)
    assert np.isfinite(result.scores.to_numpy()).all()


def test_few_positives_get_as_few_folds(noise):
    result = mw.evaluate(BAYES, noise[0], np.arange(200) < 4, metric="auc")
    assert "4-fold" in result.design
    assert result.test


@pytest.mark.parametrize(
    ("positives", "options", "df"),
    [
        (3, {}, 2),
        (100, {"groups": np.arange(200) % 3, "cv": "10x3"}, 2),
        (100, {"groups": np.arange(200) % 4, "cv": "5x2"}, 3),
        (100, {"groups": np.arange(200) % 12}, 11),
    ],
)
def test_repeats_add_no_evidence_beyond_the_groups_or_the_rare_rows(noise, positives, options, df):
    result = mw.compare(TWO, noise[0], np.arange(200) < positives, **options)
    gaps, pair = result.scores["bayes"] - result.scores["tree"], result.pairs.iloc[0]
    error = (pair.high - pair.low) / 2 / stats.t.ppf(0.975, df)
    assert result.test == "corrected paired t test"
    assert pair.pvalue == pytest.approx(2 * stats.t.sf(abs(gaps.mean()) / error, df))


def test_a_search_that_splits_by_groups_gets_them(signal):
    search = GridSearchCV(TREE, {"max_depth": [2]}, cv=GroupKFold(2))
    models = {"search": search, "tree": DecisionTreeClassifier(max_depth=2)}
    scores = mw.compare(models, *signal, groups=np.arange(300) // 10, cv=3).scores
    assert scores["search"].equals(scores["tree"])


def test_the_baseline_ranks_nothing_when_splits_are_pooled(signal):
    result = mw.evaluate(BAYES, *signal, groups=np.arange(300) // 5, cv="loo", metric="auc")
    assert result.summary["mean"]["baseline"] == 0.5
    result = mw.evaluate(BAYES, *signal, cv=KFold(60), metric="auc")
    assert result.summary["mean"]["baseline"] == 0.5


def test_in_time_order_following_a_drift_does_not_beat_the_baseline(noise):
    result = mw.evaluate(
        DummyClassifier(), noise[0], np.sort(noise[1]), time=range(200), metric="auc"
    )
    assert result.score == result.summary["mean"]["baseline"] > 0.9


def test_r2_is_pooled_over_tiny_test_parts(line):
    result = mw.evaluate(LinearRegression(), line[0][:20], line[1][:20], cv=10)
    rows = result.predictions
    assert result.measures["r2"].iloc[0] == pytest.approx(r2_score(rows.truth, rows.prediction))


def test_the_result_does_not_depend_on_the_cores_or_the_backend(signal):
    models = {"trees": ExtraTreesClassifier(5, n_jobs=-1), "line": LogisticRegression()}
    one, two = (mw.compare(models, *signal, cv=4, n_jobs=n).to_dict() for n in (1, 2))
    with joblib.parallel_config("loky"):
        assert one == two == mw.compare(models, *signal, cv=4, n_jobs=2).to_dict()
    assert one != mw.compare(models, *signal, cv=4, random_state=1).to_dict()
    assert models["trees"].random_state is None


@pytest.mark.parametrize("make", [mw.C45Classifier, mw.RandomForestClassifier])
def test_our_models_score_as_they_do_alone(credit, make):
    X, y = credit[0][:600], credit[1][:600]
    model = make(random_state=0) if make is mw.RandomForestClassifier else make()
    one, two = (mw.evaluate(model, X, y, cv=KFold(3), metric="accuracy", n_jobs=n) for n in (1, 2))
    assert one.predictions.equals(two.predictions)
    np.testing.assert_allclose(
        one.scores.iloc[:, 0], cross_val_score(model, X, y, cv=KFold(3)), equal_nan=False
    )


def test_any_kind_of_input(signal):
    X, y = signal
    frame = pd.DataFrame(X, np.arange(300)[::-1], list("abcd")).assign(id=np.arange(300))
    forms = [X.tolist(), frame, pl.from_pandas(frame), pa.table(frame.reset_index(drop=True))]
    expected = mw.evaluate(BAYES, X, y, cv=3).score
    for form in forms:
        assert mw.evaluate(BAYES, form, pl.Series(y), cv=3).score == pytest.approx(expected)
    assert mw.evaluate(LogisticRegression(), sparse.coo_array(X), list(y), cv=3).score < 0.2
    reader = make_pipeline(CountVectorizer(), MultinomialNB())
    assert mw.evaluate(reader, [f"very {c}" for c in y], y, cv=3, metric="accuracy").score == 1


def test_without_probabilities_the_default_is_accuracy(signal):
    assert mw.compare([BAYES, RidgeClassifier()], *signal, cv=3).metric == "accuracy"
    assert mw.evaluate(RidgeClassifier(), *signal, cv=3, metric="auc").score > 0.8


def test_the_result_keeps_what_a_report_needs(signal):
    result = pickle.loads(pickle.dumps(mw.compare(TWO, *signal, cv="2x3")))
    assert result.predictions.groupby(["model", "row"]).size().eq(2).all()
    assert (result.predictions.truth == signal[1][result.predictions.row]).all()
    assert result.confusions["tree"].matrix.to_numpy().sum() == 300
    assert result.rankings["bayes"].auc == pytest.approx(result.measures.auc["bayes"], abs=0.02)
    assert result.calibration.groupby("model").rows.sum().eq(300).all()
    assert json.loads(json.dumps(result.to_dict()))["summary"][0]["model"] == "bayes"
    assert result.verdict in str(result)


@pytest.mark.parametrize("name", ["linear", "boosting:n_estimators=20"])
def test_named_models_take_text_dates_missing_values_and_many_levels(credit, name):
    X, y = credit[0][:700], credit[1][:700]
    X = X.assign(
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(X.Price, "D"),
        town=[f"t{n % 400}" for n in range(700)],
        empty=np.nan,
        Debt=X.Debt.replace(0, np.inf),
    )
    assert mw.evaluate(name, X, y, cv="holdout", metric="auc").score > 0.7


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ({}, {}, "no models"),
        ([BAYES, LinearRegression()], {}, "mix classifiers and regressors"),
        ([GaussianNB], {}, "must be a scikit-learn estimator"),
        (TWO, {"metric": "acuracy"}, "Did you mean 'accuracy'"),
        (TWO, {"metric": "mse"}, "no metric 'mse' for classification"),
        (TWO, {"metric": "cost"}, "needs costs"),
        (TWO, {"metric": accuracy_score}, "make_scorer"),
        ([RidgeClassifier()], {"metric": "brier"}, "'RidgeClassifier' lacks"),
        (TWO, {"cv": 1}, "from 2 folds"),
        (TWO, {"cv": "often"}, "cv must be"),
        (TWO, {"cv": [([0, 1], [1, 2])]}, "also trains on"),
        (TWO, {"cv": KFold(), "time": range(300)}, "later than"),
        (TWO, {"cv": "5x2", "time": range(300)}, "future"),
        (TWO, {"time": ["3/4/2026"] * 300}, "order is unclear"),
        (TWO, {"groups": [1] * 300}, "at least 2 groups"),
        (TWO, {"positive": "bda"}, "Did you mean 'bad'"),
        (TWO, {"positive": "good", "costs": mw.Costs(5, 1, "bad")}, "the costs are for 'bad'"),
        (TWO, {"alpha": 5}, "alpha"),
    ],
)
def test_wrong_arguments_are_explained(signal, models, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mw.compare(models, *signal, **options)


def test_a_pipeline_that_resamples_is_scored_with_weights_and_trained_without(signal):
    pipeline = pytest.importorskip("imblearn.pipeline", exc_type=ImportError).make_pipeline
    model = pipeline(mw.RandomOverSampler(), LogisticRegression())
    result = mw.evaluate(model, *signal, cv=3, sample_weight=np.arange(300) % 3)
    assert "cannot train with them" in result.notes[-1]


def test_a_scorer_may_call_score(signal):
    own = mw.evaluate(LogisticRegression(), *signal, cv=3, metric=lambda m, X, y: m.score(X, y))
    usual = mw.evaluate(LogisticRegression(), *signal, cv=3, metric="accuracy")
    assert own.summary["mean"].tolist() == pytest.approx(usual.summary["mean"].tolist())
    assert own.verdict.startswith("Mean score (higher is better)")
