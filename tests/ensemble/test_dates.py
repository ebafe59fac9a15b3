"""What models learn from dates, and how they credit it to the table's own columns."""

import numpy as np
import pandas as pd
import pytest

import melonwood as mw
from melonwood.data.novelty import Novelty

DAYS = pd.date_range("2022", periods=730)
IS_WEEKEND = DAYS.day_of_week > 4


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def shop(random):
    X = pd.DataFrame({"noise": random.normal(size=730), "day": DAYS, "till": ["a", "b"] * 365})
    return X, 100 + 50 * IS_WEEKEND + random.normal(size=730)


def forest():
    return mw.RandomForestRegressor(20, random_state=0)


@pytest.mark.parametrize(
    "model",
    [
        forest(),
        mw.DecisionTreeRegressor(),
        mw.BaggingRegressor(n_estimators=5),
        mw.GradientBoostingRegressor(random_state=0),
    ],
    ids=repr,
)
def test_weekends_are_learnt_and_credited_to_the_date(model, shop, tmp_path):
    X, y = shop
    model.fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.99
    assert (model.n_features_in_, model.feature_names_in_.tolist()) == (3, list(X))
    shuffled = mw.importance(model, X[600:], y[600:])["importance"]
    assert shuffled["day"] == pytest.approx(2 * y[600:].var(), rel=0.25)
    if hasattr(model, "feature_importances_"):
        assert model.feature_importances_.tolist() == pytest.approx([0, 1, 0], abs=0.05)
    assert mw.importance(model, method="splits").index.sort_values().tolist() == sorted(X)
    means = mw.partial_dependence(model, X, "day")["prediction"]
    assert ((means > 125) == (means.index.day_of_week > 4)).all()
    mw.save(model, tmp_path / "model")
    assert (mw.load(tmp_path / "model").predict(X) == model.predict(X)).all()


@pytest.mark.parametrize(
    "model",
    [
        mw.ID3Classifier(),
        mw.LinearClassifier(),
        mw.C45Classifier(),
        mw.RandomForestClassifier(10, random_state=0),
        mw.BaggingClassifier(mw.C45Classifier(), 5),
        mw.BaggingClassifier(mw.Rebalanced(mw.C45Classifier(), mw.RandomOverSampler()), 3),
    ],
    ids=repr,
)
def test_classifiers_learn_weekends(model, shop):
    X, _ = shop
    assert model.fit(X[:600], IS_WEEKEND[:600]).score(X[600:], IS_WEEKEND[600:]) == 1


@pytest.mark.parametrize("member", [mw.DecisionTreeClassifier(), mw.C45Classifier()], ids=repr)
def test_bagging_draws_a_date_with_all_its_parts(member, shop):
    X, _ = shop
    model = mw.BaggingClassifier(member, 6, max_features=2, random_state=0).fit(X, IS_WEEKEND)
    own = []
    for tree, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        own.append(tree.predict_proba(X.iloc[:, columns]))
        assert 1 not in columns or tree.score(X.iloc[:, columns], IS_WEEKEND) == 1
    assert np.abs(model.predict_proba(X) - np.mean(own, axis=0)).max() < 1e-12


def test_the_running_date_stays_with_a_trend(random):
    X, y = pd.DataFrame({"day": DAYS}), np.arange(730) + 50 * IS_WEEKEND + random.normal(size=730)
    predicted = forest().fit(X[:700], y[:700]).predict(X[700:])
    assert np.abs(predicted - y[700:]).mean() < 40


@pytest.mark.parametrize("shuffle", [False, True])
def test_the_running_date_goes_with_seasons_alone(shuffle, random):
    days = pd.date_range("2018", periods=1_800)
    X, y = pd.DataFrame({"day": days}), np.cos(days.day_of_year / 58.1).to_numpy()
    y = y + pd.Series(random.normal(size=1_800)).ewm(alpha=0.2).mean().to_numpy()
    rows = random.permutation(1_400) if shuffle else np.arange(1_400)
    model = forest().fit(X.iloc[rows], y[rows])
    assert not model.schema_.columns[0].running
    assert model.score(X[1_400:], y[1_400:]) > 0.7
    assert mw.importance(model, X[1_400:], y[1_400:]).attrs["rows"] == "held_out"


def test_a_weekday_that_matters_only_with_another_column(shop):
    X, _ = shop
    y = np.where(IS_WEEKEND, 1.0, -0.4) * np.where(X["till"] == "a", 1, -1)
    assert forest().fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.8


def test_dates_of_birth_and_times_between_dates_are_learnt_as_numbers(random):
    days = random.integers(20_000, size=(600, 2))
    X = pd.DataFrame(days.astype("datetime64[D]").astype("datetime64[s]"))
    for y in ((days[:, 0] - 10_000.0) ** 2, days[:, 1] - days[:, 0]):
        as_numbers = forest().fit(days * 86_400.0, y).predict(days * 86_400.0)
        assert (forest().fit(X, y).predict(X) == as_numbers).all()


def test_a_monotone_date_has_no_seasons(shop):
    X, y = shop
    model = mw.GradientBoostingRegressor(n_estimators=20, monotonic_cst=[0, 1, 0]).fit(X, y)
    assert (np.diff(model.predict(X.assign(noise=0.0, till="a"))) >= 0).all()


def test_split_scores_name_the_part(shop):
    X, _ = shop
    tree = mw.DecisionTreeClassifier().fit(X, IS_WEEKEND)
    for scores in (tree.split_scores(X, IS_WEEKEND), mw.info.split_scores(X, IS_WEEKEND)):
        assert scores["part"].to_dict() == {"noise": "", "day": "weekday", "till": ""}
    assert tree.split_scores(X, IS_WEEKEND)["chosen"].tolist() == [False, True, False]


def test_later_dates_are_no_novelty_but_earlier_ones_are(shop):
    X, y = shop
    schema = forest().fit(X[200:600], y[200:600]).schema_
    for rows, count in [(X[600:], 0), (X[:200], 1)]:
        novelty = Novelty(schema)
        novelty.add(rows, schema.encode(rows), str)
        assert len(novelty.column_faults()) == count


def test_isolation_blames_the_date_for_an_odd_hour_only(random):
    hours = pd.date_range("2022", periods=4_000, freq="h")
    times = hours[(hours.day_of_week < 5) & (hours.hour >= 8) & (hours.hour < 18)]
    X = pd.DataFrame({"amount": random.normal(size=len(times)), "at": times})
    model = mw.IsolationForest(random_state=0).fit(X)
    plain = mw.IsolationForest(random_state=0).fit_predict(X.assign(at=times.astype("int64")))
    assert (model.predict(X) == -1).sum() <= (plain == -1).sum()
    odd = pd.DataFrame({"amount": [0.0], "at": [pd.Timestamp("2022-03-06 03:00")]})
    assert model.predict(odd).tolist() == [-1]
    assert model.reasons(odd).idxmax(axis=1).tolist() == ["at"]
    assert 2 ** (model.reasons(odd).sum(axis=1)[0] - 1) == pytest.approx(
        model.anomaly_score(odd)[0]
    )


def test_smote_returns_real_dates(shop):
    X, _ = shop
    resampled, _ = mw.SMOTE(random_state=0).fit_resample(X, IS_WEEKEND)
    assert list(resampled) == list(X)
    assert resampled["day"].isin(DAYS).all()
