"""Scores of tables with dates hold for later rows."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import KFold, TimeSeriesSplit

import melonwood as mw

FOREST = mw.RandomForestRegressor(n_estimators=10)
MEAN = DummyRegressor()


class Reads(RegressorMixin, BaseEstimator):
    """Predicts what a column holds."""

    def __init__(self, column):
        self.column = column

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[self.column].to_numpy()


def days(count, freq="D"):
    return pd.DataFrame({"date": pd.date_range("2020-01-06", periods=count, freq=freq)})


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


@pytest.fixture(scope="module")
def walk():
    return days(1000), noise(1000).cumsum() + noise(1000, 1)


@pytest.fixture(scope="module")
def shuffled(walk):
    order = np.random.default_rng(0).permutation(1000)
    return walk[0].iloc[order], walk[1][order]


def test_no_model_beats_the_last_value_of_a_random_walk(walk):
    result = mw.evaluate(FOREST, *walk)
    assert result.design.startswith("time order of 'date'")
    assert any("--time none" in note for note in result.notes)
    assert result.recommended is None
    assert "the last known value" in result.verdict
    assert "Warning" not in result.verdict
    assert json.loads(json.dumps(result.to_dict()))["periods"][0]["rows"] == 167


@pytest.mark.parametrize(
    "changed",
    [
        lambda X: X.astype(str),
        lambda X: X.assign(date=X["date"].dt.strftime("%d/%m/%Y")),
        lambda X: X.assign(date=X["date"].dt.date),
        lambda X: X.set_index("date").assign(x=noise(len(X))),
    ],
    ids=["text", "day first", "objects", "index"],
)
def test_dates_are_found_however_they_are_held(changed):
    X, y = days(120), noise(120)
    assert mw.evaluate(MEAN, changed(X), y).periods.equals(mw.evaluate(MEAN, X, y).periods)


def test_a_table_that_runs_backwards_scores_alike():
    X, y = days(120), noise(120)
    assert mw.evaluate(MEAN, X[::-1], y[::-1]).score == pytest.approx(mw.evaluate(MEAN, X, y).score)


def test_time_false_shuffles(walk):
    result = mw.evaluate(FOREST, *walk, time=False, cv=3)
    assert (result.design, result.periods) == ("3-fold cross-validation", None)
    assert result.later_score is None
    assert "time=False" in result.repeat


@pytest.mark.parametrize("cv", ["2x2", KFold(3, shuffle=True)])
def test_shuffled_folds_that_are_asked_for_are_followed_with_a_warning(walk, cv):
    result = mw.evaluate(FOREST, *walk, cv=cv)
    assert result.periods is None
    assert "does not hold for later dates" in result.verdict


def test_a_splitter_in_time_order_gets_the_test_and_the_baselines(walk):
    result = mw.evaluate(MEAN, *walk, cv=TimeSeriesSplit(3))
    assert (result.test, len(result.periods)) == ("Diebold-Mariano test", 3)
    assert "same weekday" in result.references


def test_overlapping_periods_get_no_test(walk):
    splits = [(np.arange(start), np.arange(start, 1000)) for start in (400, 600)]
    assert "the tested periods overlap" in mw.evaluate(MEAN, *walk, cv=splits).verdict


def test_a_shuffled_series_is_told_the_score_that_holds(walk, shuffled):
    result = mw.evaluate(FOREST, *shuffled, cv=3, metric="r2")
    assert result.design == "3-fold cross-validation"
    assert result.headline == "The scores do not hold for later dates"
    assert result.score > 0.9
    last_fifth = [(np.arange(800), np.arange(800, 1000))]
    expected = mw.evaluate(FOREST, *walk, cv=last_fifth, metric="r2").score
    assert result.later_score == pytest.approx(expected)
    assert expected < 0.2


def test_training_scores_later_rows_too(walk, shuffled):
    assert mw.train(FOREST, *walk)[1].design.startswith("time order")
    result = mw.train(FOREST, *shuffled)[1]
    assert result.design == "out-of-bag predictions"
    assert "does not hold for later dates" in result.verdict


@pytest.mark.parametrize(("name", "effect"), [("date_of_birth", 1), ("joined", 0)])
def test_unordered_customers_keep_their_shuffled_folds(name, effect):
    age = np.random.default_rng(0).uniform(18, 80, 400)
    X = pd.DataFrame({name: pd.to_datetime((55 - age) * 365 // 1, unit="D"), "x": noise(400, 1)})
    y = effect * age + 10 * X["x"] + 5 * noise(400, 2)
    result = mw.evaluate(FOREST, X, y, cv=3)
    assert result.verdict == mw.evaluate(FOREST, X, y, cv=3, time=False).verdict
    assert result.recommended


@pytest.mark.parametrize("spread", [0, 1])
@pytest.mark.parametrize("metric", ["mse", "mae", "rmse", "r2", "neg_median_absolute_error"])
def test_a_steady_lead_wins(metric, spread):
    y = 100 * noise(300)
    sizes = [np.abs(noise(300, seed)) ** spread for seed in (1, 2)]
    X = days(300).assign(a=y + 10 * sizes[0], b=y + 45 * sizes[1])
    result = mw.compare({"a": Reads("a"), "b": Reads("b")}, X, y, metric=metric)
    assert result.winner == "a"
    assert result.periods["a"].tolist() == pytest.approx(result.scores["a"].tolist())
    pair = result.pairs.iloc[0]
    assert (pair.low + pair.high) / 2 == pytest.approx(pair.difference)


def test_the_p_value_is_that_of_twenty_blocks_and_the_inflated_variance():
    y = noise(600)
    X = days(600).assign(a=y + noise(600, 1), b=y + 1.1 * noise(600, 2))
    a, b = (np.square(X[name] - y)[100:].to_numpy().reshape(20, 25).mean(axis=1) for name in "ab")
    expected = mw.stats.diebold_mariano_test(a, b, df=10, inflation=1 + 5 * 500 / 1500)
    result = mw.compare({"a": Reads("a"), "b": Reads("b")}, X, y)
    assert result.pairs["pvalue"][0] == pytest.approx(expected.pvalue)


@pytest.mark.parametrize("metric", ["mse", "neg_mean_squared_error"])
def test_a_steady_lead_wins_though_the_errors_swell(metric):
    y, size = noise(600), np.geomspace(1, 30, 600)
    X = days(600).assign(a=y + size * noise(600, 1), b=y + 4.5 * size * noise(600, 2))
    assert mw.compare({"a": Reads("a"), "b": Reads("b")}, X, y, metric=metric).winner == "a"


def test_a_lead_in_one_stretch_of_time_does_not_win():
    y = noise(600)
    X = days(600).assign(a=y + 1, b=y + 1 + 5 * (np.arange(600) // 100 == 3))
    assert mw.compare({"a": Reads("a"), "b": Reads("b")}, X, y).winner is None


@pytest.mark.parametrize(
    ("freq", "rule", "cycle"),
    [
        ("D", "last value", 1),
        ("h", "same hour", 24),
        ("D", "same weekday", 7),
        ("MS", "same season", 12),
    ],
)
def test_a_baseline_repeats_the_last_cycle_of_the_training_rows(freq, rule, cycle):
    y = noise(180)
    result = mw.evaluate(MEAN, days(180, freq), y, cv="holdout", metric="mae")
    expected = np.abs(np.resize(y[120 - cycle : 120], 60) - y[120:]).mean()
    assert result.summary.at[rule, "mean"] == pytest.approx(expected)


def test_the_best_baseline_is_the_one_to_beat():
    X = days(140)
    result = mw.evaluate(MEAN, X, 50.0 * (X["date"].dt.day_of_week > 4) + noise(140))
    assert result.against_baseline["b"].tolist() == ["same weekday"]


def test_a_perfect_score_is_no_sign_of_a_leak_where_the_past_repeats():
    X = days(140)
    y = 50.0 * (X["date"].dt.day_of_week > 4) + noise(140)
    result = mw.evaluate(mw.DecisionTreeRegressor(max_depth=1), X, y, metric="r2")
    assert result.score > 0.99
    assert "Warning" not in result.verdict


def test_the_last_class_is_a_baseline():
    y = np.where(np.arange(180) < 100, "old", "new")
    result = mw.evaluate(DummyClassifier(), days(180), y, cv="holdout", metric="accuracy")
    assert result.summary["mean"][["baseline", "last value"]].tolist() == [0, 1]


@pytest.mark.parametrize("keys", [["shop"], ["town", "size"]])
def test_each_series_of_a_table_sorted_by_entity_has_its_own_last_value(keys):
    shop = np.arange(6).repeat(30)
    names = pd.DataFrame({"shop": shop, "town": shop // 2, "size": shop % 2})
    X = pd.concat([days(30)] * 6, ignore_index=True).join(names[keys])
    y = (100.0 * shop + noise(180)).reshape(6, 30)
    result = mw.evaluate(MEAN, X, y.ravel(), cv="holdout", metric="mae")
    assert sorted(set(result.predictions["row"] % 30)) == list(range(20, 30))
    expected = np.abs(y[:, 20:] - y[:, [19]]).mean()
    assert result.summary.at["last value", "mean"] == pytest.approx(expected)


def test_groups_that_span_all_dates_are_kept_whole_in_folds():
    X = pd.concat([days(30)] * 6, ignore_index=True)
    result = mw.evaluate(MEAN, X, noise(180), groups=np.arange(6).repeat(30))
    assert result.design == "6-fold cross-validation, keeping each of 6 groups whole"


def test_periods_before_a_second_class_are_not_tested():
    y = np.where((np.arange(180) > 70) & (noise(180) > 0), "new", "old")
    assert len(mw.evaluate(DummyClassifier(), days(180), y).periods) == 3


def test_the_report_shows_each_period(walk, tmp_path):
    result = mw.evaluate(MEAN, *walk)
    result.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Error over time" in page
    assert "2020-06-20 to 2020-12-03" in page
    errors = result.errors_over_time()["DummyRegressor"]
    assert errors.iloc[0] == pytest.approx(
        np.mean((walk[1][166:187] - walk[1][:166].mean()) ** 2) ** 0.5
    )


def test_a_trend_beside_a_smooth_series_is_no_leak_but_a_function_of_the_target_is():
    y = noise(600).cumsum().cumsum() / 100
    X = days(600).assign(people=np.linspace(1, 2, 600))
    assert "Warning" not in mw.evaluate(MEAN, X, y).verdict
    y = np.sin(np.arange(600) / 20)
    assert "Column 'echo' alone predicts" in mw.evaluate(MEAN, X.assign(echo=y**3), y).verdict


@pytest.mark.parametrize("form", ["%Y", "%Y%m", "%Y%m%d"])
def test_dates_written_as_numbers_are_tried_on_the_latest_rows(form):
    X = pd.DataFrame({"when": days(300, "MS")["date"].dt.strftime(form).astype(int)})
    y = np.arange(300) + 30 * noise(300)
    result = mw.evaluate(FOREST, X, y, cv=3, keep=["when"])
    assert "does not hold for later dates" in result.verdict
    assert mw.evaluate(FOREST, X * 3, y, cv=3, keep=["when"]).later_score is None


@pytest.mark.parametrize(("bad_periods", "advised"), [([], "model"), ([1, 2, 3], None)])
def test_a_large_and_usual_lead_on_a_seasonal_rule_needs_no_proof(bad_periods, advised):
    X, period = days(420), np.arange(420) // 70
    # The rule repeats the last training week, so one odd week spoils its last period.
    y = 50.0 * (X["date"].dt.day_of_week > 4) + noise(420)
    y[343:350] += 8
    X["guess"] = y + noise(420, 1) * np.where(np.isin(period, bad_periods), 2, 1.3)
    X["guess"] += 20 * (period == 0) * noise(420, 2)  # Or it would be taken for a leak.
    result = mw.compare({"model": Reads("guess")}, X, y)
    assert result.against_baseline["pvalue"].item() > 0.05
    assert result.recommended == advised
    assert ("Still, use model: it is ahead of that rule in" in result.verdict) == bool(advised)
    assert "does not clearly beat the same-weekday baseline" in result.verdict


def test_train_scores_as_evaluate_does():
    X = pd.DataFrame({"day": pd.date_range("2024", periods=120)})
    y = np.random.default_rng(0).normal(size=120).cumsum()
    model = "forest:n_estimators=5"
    assert mw.train(model, X, y, random_state=3)[1].score == (
        mw.evaluate(model, X, y, random_state=3).score
    )
