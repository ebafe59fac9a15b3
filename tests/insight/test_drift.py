import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.base import clone, is_regressor
from sklearn.linear_model import LogisticRegression

import melonwood as mw
from melonwood.evaluation.baseline import BaselineClassifier
from melonwood.insight.drift.sample import Sample
from melonwood.insight.drift.shifts import Shares

NUMBERS = ["normal", "tailed", "zeros", "count", "flag"]


def table(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "normal": rng.normal(50, 10, rows),
            "tailed": rng.lognormal(0, 2, rows),
            "zeros": rng.exponential(9, rows) * (rng.random(rows) < 0.05),
            "count": rng.poisson(2, rows),
            "flag": (rng.random(rows) < 0.1) * 1.0,
            "holes": np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows).round(1)),
            "job": rng.choice(["fixed", "temp", "none"], rows, p=[0.7, 0.28, 0.02]),
            "town": pd.Series(rng.zipf(1.5, rows) % 500).map("town {}".format),
            "owner": rng.random(rows) < 0.4,
        }
    )
    return X, X["normal"] + rng.normal(0, 3, rows)


@pytest.fixture(scope="module")
def model():
    return mw.DecisionTreeRegressor(max_depth=3).fit(*table(3000, 0))


@pytest.fixture(scope="module")
def new():
    return table(1000, 1)[0]


@pytest.mark.parametrize(("old", "rows"), [(20, 1000), (1000, 10), (200, 200)])
def test_fresh_rows_seldom_raise_an_alarm(old, rows):
    X, y = table(5000, 2)
    alarms, rng = 0, np.random.default_rng(0)
    for _ in range(20):
        order = rng.permutation(len(X))
        fitted = mw.DecisionTreeRegressor().fit(X.iloc[order[:old]], y.iloc[order[:old]])
        found = mw.drift(fitted, X.iloc[order[-rows:]])
        alarms += bool(found.drifted) or found.predictions["drifted"].any()
    assert alarms <= 1


@pytest.mark.parametrize("name", NUMBERS)
@pytest.mark.parametrize("shift", [-0.5, 0.5])
def test_a_shift_by_half_a_deviation_is_named(model, new, name, shift):
    found = mw.drift(model, new.assign(**{name: new[name] + shift * new[name].std()}))
    assert found.drifted == [name] == found.table.index[:1].tolist()
    assert ("relies on" if name == "normal" else "hardly uses") in found.verdict
    assert found.predictions["drifted"].item() == (name == "normal")


def test_a_trivial_shift_in_many_rows_is_no_alarm():
    rng = np.random.default_rng(0)
    X, later = rng.standard_normal((2, 150_000, 1))
    found = mw.drift(mw.LinearRegressor().fit(X, X[:, 0]), later + 0.1)
    assert found.table["p_value"].item() < 1e-6
    assert found.drifted == []
    assert not found.predictions["drifted"].any()
    assert found.rows == 150_000


def test_rounding_to_single_precision_moves_nothing():
    X = pd.DataFrame({"constant": 0.1, "two": [0.1, 0.7] * 100})
    assert mw.drift(mw.LinearRegressor().fit(X, X["two"]), X.astype("float32")).drifted == []


def test_each_change_is_told_in_the_column_s_own_terms():
    X = pd.DataFrame(
        {
            "age": np.arange(101.0).repeat(4),
            "debt": [0, 0, 0, 5] * 101,
            "job": ["a", "a", "a", "b"] * 101,
            "town": ["x", "y"] * 202,
            "pay": 1.0,
            "owner": [True, False] * 202,
        }
    )
    later = X.assign(
        age=X["age"] + 20,
        debt=[0, 0, 0, 9] * 101,
        job=["a", "b", "b", "b"] * 101,
        town=["x", "y", "x", "z"] * 101,
        pay=[1, None] * 202,
        owner=True,
    )
    assert mw.drift(mw.LinearRegressor().fit(X, X["age"]), later).table["change"].to_dict() == {
        "age": "median 50 -> 70",
        "debt": "above 5 in 0% -> 25% of rows",
        "job": "'b' in 25% -> 75% of rows",
        "town": "unseen in 0% -> 25% of rows",
        "pay": "missing in 0% -> 50% of rows",
        "owner": "true in 50% -> 100% of rows",
    }


def test_a_wider_spread_and_a_longer_tail_are_found(model, new):
    wider = new.assign(normal=2 * new["normal"] - 50, zeros=new["zeros"] * 20)
    assert set(mw.drift(model, wider).drifted) == {"normal", "zeros"}


def test_many_levels_that_each_move_a_little_are_found():
    rng, levels = np.random.default_rng(0), [f"state {k}" for k in range(40)]
    X = pd.DataFrame({"state": rng.choice(levels, 5000)})
    later = pd.DataFrame({"state": rng.choice(levels, 5000, p=np.tile([1, 3], 20) / 80)})
    assert mw.drift(BaselineClassifier().fit(X, np.arange(5000) % 2), later).drifted == ["state"]


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_date_that_runs_on_is_no_alarm_but_one_from_before_is(shuffled):
    X = pd.DataFrame({"day": pd.date_range("2020", periods=800), "x": np.arange(800) % 5})
    X = X.sample(frac=1, random_state=0) if shuffled else X
    fitted = mw.DecisionTreeRegressor().fit(X, X["x"])
    for days in (100, 800):
        found = mw.drift(fitted, X.assign(day=X["day"] + pd.Timedelta(days=days)))
        assert found.drifted == []
        assert found.table.loc["day", "change"].startswith("runs on")
    assert mw.drift(fitted, X.assign(day=X["day"] - pd.Timedelta(days=400))).drifted == ["day"]


def test_a_table_with_a_period_is_sampled_fairly():
    X = (np.arange(8192 * 16) % 16)[:, None]
    assert mw.drift(BaselineClassifier().fit(X, X[:, 0] % 2), X[:1600]).drifted == []


FOREST = mw.RandomForestClassifier(10, random_state=0)
MODELS = [
    FOREST,
    mw.RandomForestRegressor(5, oob_score=False, random_state=0),
    mw.DecisionTreeClassifier(),
    mw.C45Classifier(),
    mw.BaggingClassifier(n_estimators=5, random_state=0),
    mw.BaggingRegressor(mw.GradientBoostingRegressor(5), 2, random_state=0),
    mw.GradientBoostingClassifier(max_depth=2, learning_rate=0.5, random_state=0),
    mw.GradientBoostingRegressor(10, loss="quantile", alpha=0.9, random_state=0),
    mw.LinearClassifier(class_weight="balanced"),
    mw.CostSensitive(FOREST, mw.Costs(5, 1)),
    mw.Rebalanced(FOREST, mw.SMOTE(), random_state=0),
    mw.Rebalanced(mw.LinearClassifier(), mw.RandomUnderSampler(), random_state=0),
]


@pytest.mark.parametrize("estimator", MODELS, ids=lambda model: type(model).__name__)
def test_every_model_tells_its_drift_also_once_saved(estimator, new, tmp_path):
    X, y = table(600, 3)
    mw.save(clone(estimator).fit(X, y if is_regressor(estimator) else y > 58), tmp_path / "m")
    fitted = mw.load(tmp_path / "m")
    calm, moved = (mw.drift(fitted, new.assign(normal=new["normal"] + by)) for by in (0, 10))
    assert calm.drifted == []
    assert not calm.predictions["drifted"].any()
    assert moved.drifted == ["normal"] == [moved.table["importance"].idxmax()]
    assert moved.predictions["drifted"].all()
    assert " rose from " in moved.verdict
    json.dumps(moved.to_dict(), allow_nan=False)


@pytest.mark.parametrize("scaling", ["zscore", "minmax"])
def test_a_linear_model_relies_on_a_column_as_its_contributions_vary(scaling):
    X, y = mw.datasets.load_credit(return_X_y=True)
    fitted = mw.LinearClassifier(C=10.0, scaling=scaling).fit(X, y)
    variances = mw.contributions(fitted, X).values.var()
    found = mw.drift(fitted, X[:50]).table["importance"]
    assert (found - variances / variances.sum()).abs().max() < 0.08


@pytest.mark.parametrize(
    "estimator", [FOREST, mw.DecisionTreeClassifier(), mw.RandomForestRegressor(5, oob_score=False)]
)
def test_each_of_several_targets_has_its_predictions(estimator, new):
    X, y = table(600, 3)
    Y = pd.DataFrame({"high": y > 55, "many": X["count"] > 2}).astype(int)
    found = mw.drift(clone(estimator).fit(X, Y), new.assign(normal=new["normal"] + 10))
    moved = found.predictions["drifted"]
    assert moved.tolist() == moved.index.str.endswith("'high'").tolist()
    assert moved.any()


def test_an_isolation_forest_tells_its_mean_score(new):
    forest = mw.IsolationForest(n_estimators=20, random_state=0).fit(table(600, 3)[0])
    found = mw.drift(forest, new.assign(normal=new["normal"] + 40))
    assert found.drifted == ["normal"]
    assert "mean anomaly score rose" in found.verdict


def test_predictions_are_compared_with_those_out_of_bag(new):
    X, y = table(600, 3)
    fitted = mw.CostSensitive(FOREST, mw.Costs(5, 1)).fit(X, y > 58)
    usual = pd.DataFrame(fitted.estimator_.oob_decision_function_).dropna()[1]
    found = mw.drift(fitted, new).predictions[["training", "now"]]
    means = [usual.mean(), fitted.predict_proba(new)[:, 1].mean()]
    np.testing.assert_allclose(found.loc["mean probability of True"], means)
    flagged = [(usual > 1 / 6).mean(), fitted.predict(new).mean()]
    np.testing.assert_allclose(found.loc["share predicted True"], flagged)


def test_rows_of_weight_zero_are_not_summarized(new):
    X, y = table(1000, 3)
    X.loc[500:, "normal"] += 30
    forest = mw.RandomForestRegressor(10, random_state=0).fit(X, y, X.index < 500)
    found = mw.drift(forest, new)
    assert found.drifted == []
    assert not found.predictions["drifted"].any()


def test_sparse_rows_give_what_dense_ones_do(model, new):
    X = table(1000, 3)[0][NUMBERS].assign(unused=0.0).to_numpy()
    fitted, later = (
        mw.DecisionTreeRegressor(max_depth=2).fit(X, X[:, 0]),
        X[::2] * [1, 1, 0, 1, 1, 1],
    )
    dense, thin = (mw.drift(fitted, form(later)) for form in (np.asarray, sparse.csr_array))
    assert dense.drifted == ["x2"]
    pd.testing.assert_frame_equal(dense.table, thin.table)


def test_a_sample_does_not_depend_on_the_blocks(model):
    X = table(9000, 4)[0]
    whole, parts = Sample(model, glance=True), Sample(model, glance=True)
    whole.add(X)
    for start in range(0, len(X), 700):
        parts.add(X[start : start + 700])
    assert whole.histograms().rows == 2000
    np.testing.assert_equal(vars(whole.histograms()), vars(parts.histograms()))


@pytest.mark.parametrize(
    ("a", "n", "b", "m"), [(5, 100, 20, 100), (0, 1000, 4, 50), (9, 20, 2, 90)]
)
def test_two_shares_get_about_fisher_s_p_value(a, n, b, m):
    side = "less" if a / n < b / m else "greater"
    exact = stats.fisher_exact([[a, n - a], [b, m - b]], side).pvalue
    assert exact / 2 < Shares.compare(0, 0, a, n, b, m).p_value < exact * 3


def test_few_rows_are_said_to_show_little(model, new):
    assert "only a large change" in mw.drift(model, new[:10]).verdict
    assert "only a large change" not in mw.drift(model, new).verdict


def test_scoring_a_file_mentions_a_large_drift_that_matters(model, new):
    def doubts(**changes):
        file = io.StringIO(new.assign(town="town 1", **changes).to_csv(index=False))
        return mw.predict_file(model, file, list)

    assert doubts() == doubts(count=new["count"] + 2) == []
    (doubt,) = doubts(normal=new["normal"] + 5)
    assert "have drifted" in doubt
    assert "'normal': median" in doubt


def test_what_cannot_be_compared_is_refused(model, new):
    old = mw.load(Path(__file__).parents[1] / "storage/saved/format_1/forest.melon")
    with pytest.raises(mw.InputError, match=r"saved before.*Fit it again"):
        mw.drift(old, new)
    with pytest.raises(mw.InputError, match="no rows"):
        mw.drift(model, new[:0])
    with pytest.raises(TypeError, match="not a LogisticRegression"):
        mw.drift(LogisticRegression(), new)


def test_the_charts_legend_fits_beside_long_names(model, new):
    found = mw.drift(model, new.assign(normal=new["normal"] + 5, count=new["count"] + 20))
    found.table.index = found.table.index.str.ljust(22, "_")
    ax = mw.plot.drift(found)
    ax.figure.draw_without_rendering()
    legend = ax.get_legend().get_window_extent()
    assert len(ax.get_legend().get_texts()) == 3
    assert 0 <= legend.x0 < legend.x1 <= ax.figure.bbox.x1
