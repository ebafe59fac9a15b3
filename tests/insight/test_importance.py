import contextlib

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance

import melonwood as mw
from melonwood._kernels.predict.permute import PermutedPaths, add_permuted_paths
from melonwood._progress import shown_by


def check_permuted_paths(trees, matrix, donors, skip):
    """The kernel against making each loan in a copy of the table, and walking all of it."""

    def totals(table):
        sums = np.zeros((len(table), trees.outputs))
        trees.walk(table, 1, skip=skip, totals=sums)
        return sums

    changes = np.zeros((*matrix.shape, donors, trees.outputs))
    leaves = np.where(skip, -1, trees.leaves(matrix, 1))
    add_permuted_paths(
        trees.arrays, leaves, PermutedPaths.of(matrix, donors, trees.outputs), changes
    )
    for column, donor in np.ndindex(changes.shape[1:3]):
        lent = matrix.copy()
        lent[:, column] = np.roll(matrix[:, column], -1 - donor)
        expected = totals(lent) - totals(matrix)
        np.testing.assert_allclose(changes[:, column, donor], expected, atol=1e-9, equal_nan=False)


@pytest.mark.parametrize("donors", [1, 8])
def test_permuted_paths_equal_walking_everything_again(fitted, donors):
    forest, X, _ = fitted
    X = X.assign(colour=X["colour"].replace("e", "never seen"), size=X["size"].mask(X.index < 9))
    skip = np.random.default_rng(0).random((12, len(X))) < 0.3
    check_permuted_paths(forest.trees_, forest.schema_.encode(X), donors, skip)


@settings(max_examples=25)
@given(st.integers(2, 60), st.integers(1, 4), st.integers(1, 8), st.integers(0, 99))
def test_permuted_paths_on_tables_of_any_shape(rows, columns, donors, seed):
    random = np.random.default_rng(seed)
    X = random.choice([0, 1, 2, 3, np.nan], (rows, columns)).astype(np.float32)
    forest = mw.RandomForestRegressor(3, random_state=seed).fit(X, random.random(rows))
    check_permuted_paths(forest.trees_, X, donors, np.zeros((3, rows), bool))


def test_few_rows_borrow_from_every_other(fitted):
    """With as many repeats as other rows, the answer is exact, and so can be worked out."""
    forest, X, y = fitted
    X, y = X[:9], y[:9]
    weights = np.arange(1.0, 10)

    def losses(table):
        if not hasattr(forest, "classes_"):
            return (forest.predict(table) - y.to_numpy()) ** 2
        misses = forest.predict_proba(table) - (y.to_numpy(object)[:, None] == forest.classes_)
        return (misses**2).sum(axis=1) / (2 if len(forest.classes_) == 2 else 1)

    plain = mw.importance(forest, X, y, rows="held_out", n_repeats=8)
    weighted = mw.importance(forest, X, y, rows="held_out", n_repeats=8, sample_weight=weights)
    for name in X:
        lent = [X.assign(**{name: np.roll(X[name], shift)}) for shift in range(1, 9)]
        rises = np.mean([losses(table) for table in lent], axis=0) - losses(X)
        expected = [rises.mean(), rises.std(ddof=1) / 3]
        np.testing.assert_allclose(plain.loc[name], expected, atol=1e-9, equal_nan=False)
        assert weighted.loc[name, "importance"] == pytest.approx(np.average(rises, weights=weights))


def test_held_out_rows_agree_with_scikit_learn(credit):
    X, y = credit
    forest = mw.RandomForestClassifier(30, random_state=0).fit(X[::2], y[::2])
    X, y = X[1::2], y[1::2]
    ours = mw.importance(forest, X, y, metric="accuracy", n_repeats=20)
    theirs = permutation_importance(forest, X, y, n_repeats=8, random_state=0).importances_mean
    assert ours.attrs["rows"] == "held_out"
    np.testing.assert_allclose(
        ours.loc[X.columns, "importance"], theirs, atol=0.005, equal_nan=False
    )


@pytest.mark.parametrize("settings", [{}, {"smoothing": 0, "calibration": None}])
def test_noise_is_unimportant_by_default_but_not_within_the_bags(flips, settings):
    X, y = flips
    forest = mw.RandomForestClassifier(random_state=0, **settings).fit(X, y)
    table = mw.importance(forest, X, y)
    assert table.attrs["rows"] == "out_of_bag"
    assert list(table.index) == ["signal", "noise"]
    assert list(table) == ["importance", "stderr"]
    assert abs(table.loc["noise", "importance"]) < min(0.02, 3 * table.loc["noise", "stderr"])
    assert table.loc["signal", "importance"] == pytest.approx(0.125, abs=0.03)
    assert mw.importance(forest, method="gain").loc["noise", "importance"] < 0.05
    assert mw.importance(forest, X, y, "impurity").loc["noise", "importance"] > 0.7
    splits = mw.importance(forest, X, y, method="splits")["importance"]
    assert splits["noise"] > 10 * splits["signal"]
    assert 2 * splits.sum() + 100 == len(forest.trees_.nodes)


@pytest.mark.parametrize("levels", [100, 1000])
def test_a_noise_category_is_unimportant(credit, levels):
    X, y = credit
    X = X.assign(noise=np.random.default_rng(0).integers(0, levels, len(X)).astype(str))
    table = mw.importance(mw.RandomForestClassifier(random_state=0).fit(X, y), X, y)
    assert abs(table.loc["noise", "importance"]) < 0.05 * table["importance"].max()


def test_equal_columns_share_their_importance(flips):
    X, y = flips
    X = X.assign(twin=X["signal"])
    table = mw.importance(mw.RandomForestClassifier(300, random_state=0).fit(X, y), X, y)
    assert 0.5 < table.loc["twin", "importance"] / table.loc["signal", "importance"] < 2


def test_standard_errors_match_the_scatter_between_samples(flips):
    X, y = flips
    forest = mw.RandomForestClassifier(20, smoothing=0, random_state=0).fit(X[:200], y[:200])
    random, tables = np.random.default_rng(0), []
    for seed in range(60):
        new = pd.DataFrame({"noise": random.random(300), "signal": random.integers(0, 2, 300)})
        labels = new["signal"] ^ (random.random(300) < 0.25)
        tables.append(mw.importance(forest, new, labels, random_state=seed))
    by_column = pd.concat(tables).groupby("column")
    ratio = by_column["stderr"].mean() / by_column["importance"].std()
    assert ratio.between(0.7, 1.3).all()


def test_copies_in_groups_do_not_shrink_the_standard_error():
    random = np.random.default_rng(0)
    groups = np.arange(50).repeat(16)
    X, y = random.normal(size=(50, 3))[groups], random.integers(0, 2, 50)[groups]
    forest = mw.RandomForestClassifier(random_state=0).fit(X, y, groups=groups)
    table = mw.importance(forest, X, y)
    assert (table["importance"] < 2 * table["stderr"]).all()  # The labels are random.
    alone = mw.importance(forest, X, y, groups=np.arange(len(X)))
    assert (table["stderr"] > 2 * alone["stderr"]).all()


def test_rows_of_weight_zero_do_not_count(flips):
    X, y = flips
    weights = np.arange(len(X)) % 2
    forest = mw.RandomForestClassifier(20, random_state=0).fit(X, y, weights)
    tables = [mw.importance(forest, X, t, sample_weight=weights) for t in (y, y * weights)]
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize(
    "chosen",
    [np.arange(3000)[::-1], np.arange(30), np.arange(500), np.arange(1, 3000), np.arange(4454)],
)
def test_training_rows_out_of_place_are_refused(credit, chosen):
    X, y = credit
    forest = mw.RandomForestClassifier(5, random_state=0).fit(X[:3000], y[:3000])
    with pytest.raises(ValueError, match=r"not held out.*3,000 training rows"):
        mw.importance(forest, X.iloc[chosen], y.iloc[chosen])


def test_other_rows_are_never_called_out_of_bag(flips):
    X, y = flips
    forest = mw.RandomForestClassifier(20, random_state=0).fit(X[:1000], y[:1000])
    assert mw.importance(forest, X[1000:], y[1000:]).attrs["rows"] == "held_out"
    with pytest.raises(ValueError, match="not out of bag"):
        mw.importance(forest, X[1000:], y[1000:], rows="out_of_bag")
    with pytest.raises(ValueError, match="bootstrap=False"):
        mw.importance(forest.set_params(bootstrap=False).fit(X, y), X, y)


@pytest.mark.parametrize("values", [2, 6, 12, 30])
def test_held_out_rows_may_equal_training_rows_by_chance(values):
    X = np.random.default_rng(0).integers(0, values, (3000, 3))
    forest = mw.RandomForestRegressor(5, random_state=0).fit(X[:2500], X[:2500, 0])
    for end in 2520, 2600, 3000:
        assert mw.importance(forest, X[2500:end], X[2500:end, 0]).attrs["rows"] == "held_out"


def test_the_same_bits_for_any_threads_table_or_saved_copy(credit, tmp_path):
    X, y = credit
    forest = mw.RandomForestClassifier(20, n_jobs=1, random_state=0).fit(X, y)
    expected = mw.importance(forest, X, y, n_repeats=9)
    mw.save(forest.set_params(n_jobs=3), tmp_path / "forest.melon")
    again = pl.from_pandas(X[X.columns[::-1]].assign(extra=0)), y.str.upper().tolist()
    found = mw.importance(mw.load(tmp_path / "forest.melon"), *again, n_repeats=9)
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_a_cost_rule_is_judged_by_its_cost(flips):
    X, y = flips
    forest = mw.RandomForestClassifier(smoothing=200, random_state=0)
    # A miss costs so much that every row is flagged, whatever its columns hold.
    model = mw.CostSensitive(forest, mw.Costs(fn=100, fp=1)).fit(X, y)
    assert (mw.importance(model, X, y)["importance"] == 0).all()
    inner = mw.importance(model.estimator_, X, y)
    pd.testing.assert_frame_equal(mw.importance(model, X, y, metric="brier"), inner)
    model.set_params(costs=mw.Costs(fn=3, fp=3)).fit(X, y)
    errors = mw.importance(model.estimator_, X, y, metric="error")
    pd.testing.assert_frame_equal(mw.importance(model, X, y), 3 * errors)


@pytest.mark.parametrize("sampler", [mw.SMOTE, mw.RandomOverSampler, mw.RandomUnderSampler])
def test_a_rebalanced_forest_needs_held_out_rows(credit, sampler):
    X, y = credit
    model = mw.Rebalanced(mw.RandomForestClassifier(10), sampler(), random_state=0)
    model.fit(X[9:1500], y[9:1500])
    with pytest.raises(ValueError, match="resampled"):
        mw.importance(model, X[9:1500], y[9:1500])
    X, y = X[:2], y[:2]  # Two rows can only swap their cells.

    def brier(table):
        return np.mean((model.predict_proba(table)[:, 1] - (y == "good")) ** 2)

    rise = brier(X.assign(Seniority=X["Seniority"].to_numpy()[::-1])) - brier(X)
    assert mw.importance(model, X, y).loc["Seniority", "importance"] == pytest.approx(rise)


def test_rows_in_every_bag_are_left_out():
    X, y = np.arange(10.0)[:, None], np.arange(100, 110)
    table = mw.importance(mw.RandomForestRegressor(2, random_state=0).fit(X, y), X, y)
    assert table.loc["x0", "importance"] > 0


def test_an_interruption_stops_the_work_early(flips):
    X, y = flips
    forest, steps = mw.RandomForestClassifier(10, n_jobs=2).fit(X, y), []

    @contextlib.contextmanager
    def display(label, total):
        def advance(done):
            steps.append(done / total)
            raise KeyboardInterrupt

        yield advance

    with shown_by(display), pytest.raises(KeyboardInterrupt):
        mw.importance(forest, X, y, n_repeats=400)
    assert 0 < sum(steps) < 0.1


def test_wrong_input_is_named(flips):
    X, y = flips
    forest = mw.RandomForestClassifier(5).fit(X, y)
    for message, arguments, options in [
        ("needs X and y", (X,), {}),
        ("method must be one of", (X, y, "shap"), {}),
        ("metric must be one of None, 'brier'", (X, y), {"metric": "cost"}),
        ("no class 2", (X, y + 1), {}),
        ("n_repeats", (X, y), {"n_repeats": 0}),
        ("2 rows or more", (X[:1], y[:1]), {}),
        ("2 rows or more", (X[:0], y[:0]), {}),
    ]:
        with pytest.raises(ValueError, match=message):
            mw.importance(forest, *arguments, **options)
    with pytest.raises(TypeError, match="RandomForestClassifier from sklearn"):
        mw.importance(RandomForestClassifier(2).fit(X, y), X, y)
    with pytest.raises(NotFittedError):
        mw.importance(mw.RandomForestClassifier(), X, y)


def test_a_forest_without_bags_takes_only_the_users_word(flips):
    X, y = flips
    forest = mw.RandomForestClassifier(5).fit(X[:1000], y[:1000])
    forest.bags_ = forest.fingerprint_ = None  # As after a fit on partitions
    with pytest.raises(ValueError, match='rows="held_out"'):
        mw.importance(forest, X[1000:], y[1000:])
    assert mw.importance(forest, X[1000:], y[1000:], rows="held_out").index[0] == "signal"
