"""Exports give the model's answers in ONNX Runtime, SQLite, DuckDB and PostgreSQL."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import melonwood as mw

COSTS = mw.Costs(fn=5, fp=1, positive="bad")
MATRIX = mw.Costs.from_matrix([[0, 1.1, 4.3], [2.3, 0, 1.3], [7.1, 2.9, 0]], classes=list("abc"))
SMALL = {"n_estimators": 4, "max_depth": 4, "random_state": 0}


def untidy(seed, rows):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": rng.lognormal(size=rows),
            "whole": rng.integers(0, 9, rows),
            "home": rng.choice(["rent", "Own", "it's other", "été"], rows),
            "grade": pd.Categorical.from_codes(rng.integers(0, 3, rows), ["lo", "mid", "hi"], True),
            "new": rng.random(rows) < 0.4,
        }
    )
    signal = np.log(X.income) + X.home.isin(["rent", "été"]) + X.grade.cat.codes / 2 - X.new
    signal += X.whole / 4 + rng.normal(size=rows) / 2
    for name in ("income", "home", "grade"):
        X[name] = X[name].mask(rng.random(rows) < 0.15)
    return X, signal


X, SIGNAL = untidy(0, 200)
TARGETS = {
    "two": np.where(SIGNAL > 2, "bad", "good"),
    "three": np.array(list("abc"))[np.digitize(SIGNAL, [1, 2.2])],
    "six": np.digitize(SIGNAL, [0.5, 1, 1.5, 2, 3]),
    "flag": SIGNAL > 2,
    "number": np.exp(SIGNAL / 2),
}
NEW = untidy(1, 120)[0].astype({"grade": str})
NEW["whole"] = NEW["whole"].mask(NEW.index % 7 == 0)  # Training had none missing.
NEW.loc[::9, "home"], NEW.loc[::11, "grade"], NEW.loc[1::13, "home"] = "boat", "top", "OWN"
NEW.loc[2, "income"], NEW.loc[3, "income"] = np.inf, -np.inf

MODELS = {
    "id3": lambda: (mw.ID3Classifier(max_depth=3), "three"),
    "id3 classes": lambda: (mw.ID3Classifier(max_depth=2), "six"),
    "c45": lambda: (mw.C45Classifier(), "two"),
    "c45 costs": lambda: (mw.CostSensitive(mw.C45Classifier(), COSTS), "two"),
    "c45 matrix": lambda: (mw.CostSensitive(mw.C45Classifier(), MATRIX), "three"),
    "c45 rebalanced": lambda: (rebalanced(mw.C45Classifier(min_cases=9)), "three"),
    "cart": lambda: (mw.DecisionTreeClassifier(max_depth=4, ccp_alpha=0), "flag"),
    "cart numbers": lambda: (mw.DecisionTreeRegressor(max_depth=4, ccp_alpha=0), "number"),
    "forest": lambda: (mw.RandomForestClassifier(**SMALL), "two"),
    "forest classes": lambda: (mw.RandomForestClassifier(**SMALL), "three"),
    "forest numbers": lambda: (mw.RandomForestRegressor(**SMALL), "number"),
    "forest wrapped": lambda: (
        mw.CostSensitive(rebalanced(mw.RandomForestClassifier(**SMALL)), COSTS),
        "two",
    ),
    "bagging": lambda: (bagged(mw.DecisionTreeClassifier(max_depth=3)), "three"),
    "bagging c45": lambda: (bagged(mw.C45Classifier(min_cases=15)), "two"),
    "boosting": lambda: (mw.GradientBoostingClassifier(**SMALL), "two"),
    "boosting classes": lambda: (mw.GradientBoostingClassifier(**SMALL), "three"),
    "poisson": lambda: (mw.GradientBoostingRegressor(loss="poisson", **SMALL), "number"),
    "linear": lambda: (mw.CostSensitive(mw.LinearClassifier(), MATRIX), "three"),
    "linear numbers": lambda: (mw.LinearRegressor(), "number"),
}


def rebalanced(model):
    return mw.Rebalanced(model, mw.RandomOverSampler(), random_state=0)


def bagged(member):
    return mw.BaggingClassifier(member, n_estimators=3, max_features=0.8, random_state=0)


@cache
def fitted(name):
    model, target = MODELS[name]()
    return model.fit(X, TARGETS[target])


@pytest.mark.parametrize("name", MODELS)
def test_every_model_on_untidy_rows(assert_agrees, name):
    assert_agrees(fitted(name), NEW)


@pytest.mark.parametrize("name", [name for name in MODELS if name.startswith(("id3", "c45"))])
def test_a_trees_own_expression_mixes_branches_as_the_model_does(database, name):
    (dialect, run), model = database, fitted(name)
    chance = model.to_sql(probability_of=model.classes_[0], dialect=dialect)
    rows = run(f"SELECT {model.to_sql()}, {chance} FROM t", NEW)
    assert [row[0] for row in rows] == model.predict(NEW).tolist()
    assert [float(row[1]) for row in rows] == pytest.approx(model.predict_proba(NEW)[:, 0].tolist())


def test_a_deep_tree_that_mixes(database):
    steps = np.arange(120.0)
    rows = pd.DataFrame({"x": np.r_[steps, steps], "z": np.repeat([0.0, 1.0], 120)})
    model = mw.ID3Classifier().fit(rows, np.r_[steps % 2, np.ones(120)].astype(int))
    assert model.get_depth() > 100
    rows.loc[::3, "z"], rows.loc[::10, "x"] = np.nan, np.nan
    found = database[1](f"SELECT {model.to_sql(probability_of=1)} FROM t", rows)
    assert [float(p) for (p,) in found] == pytest.approx(model.predict_proba(rows)[:, 1].tolist())


def one_column(cells):
    return pd.DataFrame({"x": cells})


def test_neighbours_that_a_float32_would_join(assert_agrees):
    rows = one_column([16777216, 16777217])
    model = mw.DecisionTreeClassifier().fit(rows, [0, 1])
    assert model.predict(rows).tolist() == [0, 1]
    assert_agrees(model, rows)


@pytest.mark.parametrize("kind", [mw.DecisionTreeClassifier, mw.RandomForestClassifier])
def test_a_set_of_levels_that_is_no_range(assert_agrees, kind):
    model = kind(max_depth=1, random_state=0).fit(one_column(list("abcd") * 20), [0, 1, 1, 0] * 20)
    rows = one_column([*"abcd", "e", None])
    assert model.predict(rows)[:4].tolist() == [0, 1, 1, 0]
    assert_agrees(model, rows)


def test_codes_as_categories(assert_agrees):
    model = mw.DecisionTreeRegressor(categorical_features=["x"])
    model.fit(one_column([10, 20, 30, np.nan] * 5), [1, 5, 2, 9] * 5)
    assert_agrees(model, one_column([10, 20, 30, 40, np.nan]))


def test_a_row_on_the_cost_threshold_is_not_flagged(assert_agrees):
    rows = one_column([0] * 6 + [1] * 6)
    for positive in ("bad", "worse"):
        costs = mw.Costs(fn=5, fp=1, positive=positive)
        model = mw.CostSensitive(mw.DecisionTreeClassifier(ccp_alpha=0), costs)
        model.fit(rows, ["good"] * 5 + [positive] * 7)
        assert model.predict(rows)[0] == "good"
        assert_agrees(model, rows)


@pytest.mark.parametrize("kind", [mw.DecisionTreeClassifier, mw.LinearClassifier])
def test_a_model_that_reads_no_column(assert_agrees, kind):
    assert_agrees(kind().fit(one_column([1.0] * 3), [0, 1, 1]), one_column([1.0, np.nan]))


def test_a_forest_of_one_class(assert_agrees):
    assert_agrees(mw.RandomForestClassifier(2).fit(X, ["a"] * len(X)), NEW)


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_dates_and_their_calendar(assert_agrees, zone):
    def dates(seed, rows):
        steps = np.random.default_rng(seed).integers(0, 900 * 86_400 * 10**6, rows)
        moments = pd.Series(pd.Timestamp("2023-06-01") + pd.to_timedelta(steps, "us"))
        moments = moments.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else moments
        return one_column(moments.mask(moments.index % 20 == 0))

    rows = dates(0, 400)
    parts = rows["x"].dt
    y = (
        parts.hour % 5 + parts.day_of_week + 9 * parts.is_month_end + parts.day_of_year % 7
    ).fillna(0)
    for model in (mw.LinearRegressor(), mw.RandomForestRegressor(**SMALL)):
        assert_agrees(model.fit(rows, y), dates(1, 300))


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_1500_trees_in_sqlite(database):
    rows = X[["income", "home"]]
    model = mw.RandomForestRegressor(n_estimators=1500, max_depth=1, random_state=0)
    found = database[1](mw.to_sql(model.fit(rows, SIGNAL)), rows)
    assert [value for (value,) in found] == pytest.approx(model.predict(rows).tolist(), rel=1e-12)
