"""Monotonic constraints hold for what a model finally says, and cost it little."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import random_array
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.isotonic import IsotonicRegression

import melonwood as mw
from melonwood._errors import InputError

LIMITS = {"rate": 1, "income": -1, "grade": 1, "day": -1}
GRADES = pd.CategoricalDtype(list("edcba"), ordered=True)


def table(seed, rows=300, regions=5):
    """The target goes up and down along every limited column."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "rate": rng.normal(size=rows),
            "income": rng.integers(0, 8, rows).astype(float),
            "grade": pd.Categorical.from_codes(rng.integers(0, 5, rows), dtype=GRADES),
            "day": pd.Timestamp("2020-01-06") + pd.to_timedelta(rng.integers(0, 30, rows), "D"),
            "age": rng.normal(size=rows),
            "region": pd.Categorical(rng.integers(0, regions, rows)),
        }
    )
    y = X.rate + np.sin(4 * X.rate) - X.income / 3 + X.income % 2 + X.grade.cat.codes % 3
    y += 2 * (X.day.dt.day_of_week > 4) + X.age * (X.region.cat.codes % 3) + rng.normal(size=rows)
    for name in "rate", "age", "region":
        X[name] = X[name].mask(rng.random(rows) < 0.15)
    return X, y


def scores(model, X):
    return model.predict_proba(X)[:, 1] if is_classifier(model) else model.predict(X)


def worst_fall(model, seed=99, regions=5):
    """The largest step against a limit, along lines through new rows."""
    X, worst = table(seed, 40, regions + 1)[0], 0.0
    lines = {
        "rate": [-1e9, *np.linspace(-3, 3, 40), 1e9],
        "income": np.arange(-1, 9, 0.5),
        "grade": pd.Categorical(GRADES.categories, dtype=GRADES),
        "day": pd.date_range("2020-01-01", periods=40),
    }
    for name, line in lines.items():
        rows = X.loc[X.index.repeat(len(line))].reset_index(drop=True)
        rows[name] = pd.concat([pd.Series(line)] * len(X), ignore_index=True)
        steps = np.diff(scores(model, rows).reshape(len(X), -1)) * LIMITS[name]
        worst = max(worst, -steps.min())
    return worst


def fitted(model, X, y, **options):
    if getattr(model, "criterion", None) == "poisson":
        y = np.floor(np.exp(y / 3))
    return model.fit(X, y > y.quantile(0.7) if is_classifier(model) else y, **options)


def limited(model):
    names = [name for name in model.get_params() if name.endswith("monotonic_cst")]
    seeds = [name for name in model.get_params() if name.endswith("random_state")]
    return clone(model).set_params(**dict.fromkeys(names, LIMITS), **dict.fromkeys(seeds, 0))


MODELS = [
    mw.DecisionTreeClassifier(),
    mw.DecisionTreeClassifier(criterion="entropy", class_weight="balanced", ccp_alpha=0.004),
    mw.DecisionTreeRegressor(splitter="random"),
    mw.DecisionTreeRegressor(ccp_alpha="cv"),
    mw.DecisionTreeRegressor(criterion="poisson", max_leaf_nodes=30),
    mw.RandomForestClassifier(20),
    mw.RandomForestClassifier(5, criterion="entropy", class_weight="balanced_subsample"),
    mw.RandomForestClassifier(5, voting="hard", smoothing=3),
    mw.RandomForestRegressor(5, smoothing=10, ccp_alpha=0.01),
    mw.ExtraTreesClassifier(5),
    mw.ExtraTreesRegressor(5, bootstrap=True),
    mw.BaggingRegressor(mw.DecisionTreeRegressor(), 6, max_features=4),
    mw.LinearClassifier(),
    mw.LinearRegressor(),
    mw.Rebalanced(mw.RandomForestClassifier(5), mw.SMOTE()),
    mw.CostSensitive(mw.RandomForestClassifier(5), mw.Costs(5, 1, True)),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_nothing_falls_along_a_limited_column(model, tmp_path):
    X, y = table(0)
    mw.save(fitted(limited(model), X, y), tmp_path / "model.melon")
    loaded = mw.load(tmp_path / "model.melon")
    assert worst_fall(loaded) < 1e-12
    assert np.corrcoef(scores(loaded, X), y)[0, 1] > 0.3


def test_without_limits_these_rows_do_make_a_model_fall():
    assert worst_fall(fitted(mw.RandomForestRegressor(5, random_state=0), *table(0))) > 0.5


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([2, 20, 90]), st.booleans(), st.booleans())
def test_limits_hold_on_any_table(seed, regions, is_forest, is_weighted):
    X, y = table(seed, 400, regions)
    weights = np.random.default_rng(seed).lognormal(0, 2 * is_weighted, len(y))
    model = mw.RandomForestRegressor(2) if is_forest else mw.DecisionTreeRegressor()
    assert worst_fall(fitted(limited(model), X, y, sample_weight=weights), seed + 1, regions) <= 0


@pytest.mark.parametrize("method", ["weakest_link", "reduced_error"])
def test_limits_outlast_pruning_on_other_rows(method):
    tree = fitted(limited(mw.DecisionTreeRegressor()), *table(0))
    pruned = tree.prune_with(*table(1), method)
    assert 1 < pruned.get_n_leaves() < tree.get_n_leaves()
    assert worst_fall(pruned) <= 0


def test_limits_outlast_the_capping_of_wild_targets():
    X, y = table(0, 600)
    y[:2] = 1e5
    tree = fitted(limited(mw.DecisionTreeRegressor(ccp_alpha="cv")), X, y)
    assert tree.capping_
    assert tree.get_n_leaves() > 1
    assert worst_fall(tree) <= 0


def test_a_warm_start_puts_the_old_trees_under_new_limits():
    X, y = table(0)
    X = X.drop(columns="day")
    forest = mw.RandomForestRegressor(3, warm_start=True, random_state=0).fit(X[:200], y[:200])
    forest.set_params(n_estimators=5, monotonic_cst={"rate": 1}).fit(X[100:], y[100:])
    rows = X.iloc[np.zeros(50, int)].assign(rate=np.linspace(-3, 3, 50))
    assert np.diff(forest.predict(rows)).min() >= 0


def test_sparse_columns_keep_limits():
    X = random_array((600, 300), density=0.02, rng=0, format="csr")
    y = np.sin(9 * X[:, [0]].toarray()[:, 0]) + X[:, 1:20].sum(axis=1)
    forest = mw.RandomForestRegressor(3, monotonic_cst=[1] + [0] * 299, random_state=0).fit(X, y)
    rows = np.repeat(X[:20].toarray(), 30, axis=0)
    rows[:, 0] = np.tile(np.linspace(0, 1, 30), 20)
    assert np.diff(forest.predict(rows).reshape(20, 30)).min() >= 0


@pytest.mark.parametrize("sign", [1, -1])
def test_a_tree_of_one_column_is_its_isotonic_regression(sign):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    y = sign * x + np.sin(5 * x) + rng.normal(size=300)
    tree = mw.DecisionTreeRegressor(monotonic_cst=[sign]).fit(x[:, None], y)
    expected = IsotonicRegression(increasing=sign > 0).fit_transform(x, y)
    assert tree.predict(x[:, None]) == pytest.approx(expected)
    assert tree.get_n_leaves() == len(np.unique(expected))


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("model", [mw.DecisionTreeClassifier(), mw.RandomForestClassifier(1)])
def test_a_stump_takes_the_best_cut_in_the_right_direction(model, criterion):
    x = np.arange(600.0)[:, None]
    y = (x[:, 0] < 200) | (x[:, 0] >= 520)
    stump = clone(model).set_params(criterion=criterion, max_depth=1, monotonic_cst=[1])
    ((tree),) = stump.set_params(random_state=0).fit(x, y).as_trees().trees
    assert tree.threshold[0] == pytest.approx(520, abs=15)


def test_true_limits_cost_less_than_in_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 5))
    y = X[:, :3].sum(axis=1) + np.sin(2 * X[:, 3]) + rng.normal(size=1500) / 2
    ours, theirs = (
        library.RandomForestRegressor(10, monotonic_cst=[1, 1, 1, 0, 0], random_state=0)
        .fit(X[:1000], y[:1000])
        .score(X[1000:], y[1000:])
        for library in (mw, ensemble)
    )
    assert 1 - ours < 0.8 * (1 - theirs)


@pytest.mark.parametrize("kind", [mw.DecisionTreeClassifier, mw.RandomForestClassifier])
def test_limits_that_mean_nothing_are_refused(kind):
    X, y = table(0, 50)
    for limits, target, message in [
        ({"region": 1}, y > 0, "categories have no order"),
        ({"rate": 1}, pd.qcut(y, 3, labels=False), "two classes"),
        ({"rate": 1}, np.c_[y > 0, y > 1], "one target"),
        ({"rat": 1}, y > 0, "Did you mean 'rate'"),
        ([1, 0], y > 0, "each of the 6 columns"),
    ]:
        with pytest.raises(InputError, match=message):
            kind(monotonic_cst=limits).fit(X, target)
