"""A forest's order of a category's many levels says what the levels say, and nothing else."""

import numpy as np
import pandas as pd
import pytest

import melonwood as mw


@pytest.mark.parametrize("seed", range(5))
def test_a_good_grade_is_no_riskier_beside_a_rate_that_gives_it_away(seed):
    rng = np.random.default_rng(seed)
    grade = np.minimum(rng.gamma(2.5, 4, 8000).astype(int), 34)
    X = pd.DataFrame(rng.normal(size=(8000, 8))).add_prefix("noise")
    X = X.assign(grade=[f"g{g}" for g in grade], rate=5 + 0.6 * grade)
    bad = rng.random(8000) < 0.005 + 0.25 * (grade / 34) ** 1.3
    forest = mw.RandomForestClassifier(oob_score=False, random_state=seed).fit(X, bad)
    good, middling = (forest.predict_proba(X[:500].assign(grade=g))[:, 1] for g in ("g1", "g8"))
    assert good.mean() <= middling.mean()


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_order_of_hundreds_of_levels_does_not_run_backwards(classes):
    rng = np.random.default_rng(0)
    level = rng.integers(200, size=4000)
    X = pd.DataFrame({"level": [f"g{g}" for g in level], "twin": level})
    y = level / 200 + rng.normal(size=4000)
    kind = mw.RandomForestClassifier if classes else mw.RandomForestRegressor
    forest = kind(20, smoothing=0, oob_score=False, random_state=0)
    forest.fit(X, np.digitize(y, [0.8, 0.2][: classes - 1][::-1]) if classes else y)

    def mean_for(levels):
        rows = X.assign(level=[f"g{g}" for g in rng.choice(levels, len(X))])
        return (forest.predict_proba(rows)[:, -1] if classes else forest.predict(rows)).mean()

    assert mean_for(range(40)) < mean_for(range(160, 200))


@pytest.mark.parametrize("levels", [10, 500])
@pytest.mark.parametrize("classes", [0, 3])
def test_one_rare_level_that_matters_is_found_among_noise(classes, levels):
    rng = np.random.default_rng(0)
    member = np.arange(6000) < 25
    X = pd.DataFrame(rng.normal(size=(6000, 4))).add_prefix("x")
    X["level"] = np.where(member, "rare", [f"g{g}" for g in rng.integers(levels, size=6000)])
    signal, new = X["x0"] + rng.normal(size=6000), X[-200:].assign(level="rare")
    if classes:
        forest = mw.RandomForestClassifier(20, random_state=0)
        assert np.mean(forest.fit(X, np.where(member, 2, signal > 0)).predict(new) == 2) > 0.95
    else:
        forest = mw.RandomForestRegressor(20, random_state=0)
        assert forest.fit(X, np.where(member, 5, signal)).predict(new).mean() > 4


def test_levels_that_are_nearly_all_different_cost_nothing():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(4000, 4))).add_prefix("x")
    y = X["x0"] + X["x1"] ** 2 + rng.normal(size=4000)
    with_codes = X.assign(code=rng.integers(20_000, size=4000))
    without, both = (
        mw.RandomForestRegressor(40, categorical_features=codes, random_state=0)
        .fit(table[::2], y[::2])
        .score(table[1::2], y[1::2])
        for table, codes in [(X, None), (with_codes, ["code"])]
    )
    assert both > without - 0.01
