import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.utils.estimator_checks import check_estimator

import melonwood as mw
from melonwood.ensemble.isolation.trees import expected_paths


def normal(rows=1000, columns=5):
    values = np.random.default_rng(0).normal(size=(rows, columns))
    return pd.DataFrame(values).add_prefix("c")


def forest(X, **settings):
    return mw.IsolationForest(random_state=0, **settings).fit(X)


@pytest.mark.filterwarnings("ignore")
def test_estimator_checks():
    check_estimator(mw.IsolationForest(n_estimators=20))


def test_expected_paths_use_exact_harmonic_numbers():
    np.testing.assert_allclose(expected_paths(4), [0, 0, 1, 5 / 3, 13 / 6], equal_nan=False)


def test_three_rows_score_as_worked_out_by_hand():
    # The first cut falls below 1 a quarter of the time, and the middle row always takes two.
    X = np.array([[0], [1], [4]])
    expected = 2 ** (-np.array([1.75, 2, 1.25]) / (5 / 3))
    np.testing.assert_allclose(
        forest(X, n_estimators=5000).anomaly_score(X), expected, atol=0.004, equal_nan=False
    )


@pytest.mark.parametrize("settings", [{}, {"max_features": 2, "max_samples": 0.1}])
def test_scores_agree_with_scikit_learn(settings):
    X = np.exp(normal().to_numpy())
    peer = sklearn.ensemble.IsolationForest(n_estimators=400, random_state=0, **settings).fit(X)
    found = forest(X, n_estimators=2000, **settings).score_samples(X)
    assert np.abs(found - peer.score_samples(X)).mean() < 0.006


cells = st.sampled_from([0, 1, 1 + 2**-52, -1e308, 1e308, 5e-324, np.inf, -np.inf, np.nan])


@settings(max_examples=60)
@given(arrays(float, st.tuples(st.integers(2, 30), st.integers(1, 3)), elements=cells))
def test_every_cut_parts_its_rows_and_reasons_add_up(X):
    model = forest(X, n_estimators=3)
    cuts, depth = model.trees_.cuts, model.trees_.depth

    def check(node, rows, level):
        cut = cuts[node]
        assert len(rows) > 0
        assert cut["path"] == pytest.approx(level + expected_paths(len(X))[len(rows)])
        if cut["child"] == node:
            assert level == depth or len(pd.DataFrame(rows).drop_duplicates()) == 1
        else:
            within = (cut["low"] <= rows[:, cut["column"]]) & (
                rows[:, cut["column"]] <= cut["high"]
            )
            check(cut["child"], rows[~within], level + 1)
            check(cut["child"] + 1, rows[within], level + 1)

    for root in model.trees_.roots:
        check(root, X, 0)
    new = np.r_[X, np.full_like(X[:1], np.nan), np.full_like(X[:1], np.inf)]
    np.testing.assert_allclose(
        2 ** (model.reasons(new).sum(axis=1) - 1), model.anomaly_score(new), equal_nan=False
    )


@pytest.mark.parametrize("column", ["c0", "c3"])
@pytest.mark.parametrize("extreme", [-12, 12, np.inf])
def test_a_row_extreme_in_one_of_five_columns_has_that_reason(column, extreme):
    X = normal().set_axis(np.arange(1000) + 50)
    X.loc[57, column] = extreme
    model = forest(X)
    assert model.reasons(X).loc[57].idxmax() == column
    assert model.predict(X)[7] == -1


@pytest.mark.parametrize("levels", [["a"], ["a", "b"], list("abcdefghij")])
@pytest.mark.parametrize("rows", [100, 5000])
def test_an_unseen_category_is_odd(levels, rows):
    X = normal(rows).assign(kind=np.resize(levels, rows))
    model, new = forest(X), (X.iloc[:1, :5] * 0).assign(kind="never seen")
    assert model.anomaly_score(new)[0] > np.quantile(model.anomaly_score(X), 0.97)
    assert model.reasons(new).iloc[0].idxmax() == "kind"


def test_a_category_is_odder_the_rarer_it_is():
    kinds = np.repeat(list("abcde"), [18_000, 1800, 179, 20, 1])
    model = forest(normal(20_000).assign(kind=kinds))
    scores = model.anomaly_score((normal(5) * 0).assign(kind=list("abcde")))
    assert (np.diff(scores) > 0).all()


@pytest.mark.parametrize("typo", [1e5, -1e5, np.inf])
def test_a_far_out_number_is_among_the_oddest_of_a_large_mixed_table(typo, credit):
    X = credit[0].copy()
    X.loc[0, "Income"] = typo
    model = forest(X, n_estimators=1000)
    assert (model.anomaly_score(X) > model.anomaly_score(X)[0]).sum() < 20
    assert model.reasons(X[:1]).iloc[0].idxmax() == "Income"


def test_a_first_missing_value_goes_with_the_fewer_rows():
    X = np.r_[np.zeros(99), 1][:, None]
    assert forest(X).anomaly_score([[np.nan]]) == forest(X).anomaly_score([[1]])
    assert forest(-X).anomaly_score([[np.nan]]) == forest(-X).anomaly_score([[-1]])


def test_a_new_identifier_is_not_odd():
    X = normal().assign(name=[f"n{row}" for row in range(1000)])
    model = forest(X)
    change = model.anomaly_score(X.assign(name="new")) - model.anomaly_score(X)
    assert np.abs(change).max() < 0.02


def test_a_rare_pair_of_common_categories_is_odd():
    X = pd.DataFrame({"city": ["Lyon", "Xi'an"] * 100, "country": ["France", "China"] * 100})
    X.loc[9, "country"] = "France"
    assert forest(X).anomaly_score(X).argmax() == 9


@pytest.mark.parametrize("rows", [1, 2, 300])
def test_identical_rows_are_not_outliers(rows):
    X = np.ones((rows, 2))
    assert forest(X).anomaly_score(X).tolist() == [0.5] * rows
    assert not forest(X).reasons(X).any(axis=None)


def test_contamination_sets_the_share_of_outliers():
    assert (forest(normal(), contamination=0.05).predict(normal()) == -1).sum() == 50


def test_threads_and_batches_change_no_bit(credit):
    X = credit[0]
    one, two = (forest(X, n_estimators=400, n_jobs=threads) for threads in (1, 2))
    assert np.array_equal(one.anomaly_score(X), two.anomaly_score(X))
    assert one.anomaly_score(X.iloc[[29], ::-1]) == one.anomaly_score(X)[29]
    assert one.reasons(X).equals(two.reasons(X))


@pytest.mark.parametrize(
    "setting",
    [{"max_samples": 0}, {"max_samples": 1.5}, {"max_features": 6}, {"contamination": 0.6}],
)
def test_wrong_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        forest(normal(), **setting)


@pytest.mark.parametrize("bootstrap", [False, True])
def test_every_row_is_as_likely_to_be_sampled(bootstrap):
    # A root is cut only if its two rows differ, so the cuts of a column count its row's samples.
    model = forest(np.eye(5), n_estimators=20_000, max_samples=2, bootstrap=bootstrap)
    roots = model.trees_.cuts[model.trees_.roots]
    columns = roots["column"][roots["child"] != model.trees_.roots]
    np.testing.assert_allclose(
        np.bincount(columns), 3200 if bootstrap else 4000, rtol=0.06, equal_nan=False
    )
