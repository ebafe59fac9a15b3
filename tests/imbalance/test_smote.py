import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import melonwood as mw
from melonwood.imbalance.neighbours import neighbours


def new_rows(X, y, **settings):
    return mw.SMOTE(random_state=0, **settings).fit_resample(X, y)[0][len(y) :]


def naive_distances(matrix, is_category):
    total = np.zeros((len(matrix), len(matrix)))
    for cells, categorical in zip(matrix.T, is_category, strict=True):
        missing = np.isnan(cells)
        if categorical:
            total += np.where(missing, -1, cells)[:, None] != np.where(missing, -1, cells)
        elif not missing.all():
            filled = np.where(missing, np.nanmean(cells), cells)
            total += ((filled[:, None] - filled) / (filled.std() or 1)) ** 2
            total += missing[:, None] != missing
    np.fill_diagonal(total, np.inf)
    return total


@settings(max_examples=40)
@given(
    rows=st.sampled_from([6, 127, 128, 129, 400, 700]),
    kinds=st.lists(st.sampled_from(["real", "tied", "category"]), min_size=1, max_size=5),
    missing=st.sampled_from([0, 0.2]),
    seed=st.integers(0, 99),
)
def test_neighbours_are_those_of_a_full_search(rows, kinds, missing, seed):
    random, kinds = np.random.default_rng(seed), np.array(kinds)
    shape = (rows, len(kinds))
    matrix = np.where(kinds == "real", random.normal(size=shape), random.integers(0, 9, shape))
    matrix[random.random(shape) < missing] = np.nan
    distances = naive_distances(matrix, kinds == "category")
    found = neighbours(matrix, kinds == "category", 5, threads=2)
    expected = np.sort(distances)[:, :5]
    np.testing.assert_allclose(
        np.take_along_axis(distances, found, 1), expected, 1e-4, 1e-5, equal_nan=False
    )
    assert (np.diff(np.sort(found)) > 0).all()


def test_new_rows_lie_evenly_on_the_line_between_neighbours():
    X = np.r_[np.zeros((4000, 2)), [[0.5, 10.5], [1.5, 12.5], [100.5, 0.5], [101.5, 0.5]]]
    new = new_rows(X, np.arange(len(X)) >= 4000, k_neighbors=1)
    first = new[new[:, 0] < 50]
    np.testing.assert_allclose(
        first[:, 1] - 10.5, 2 * (first[:, 0] - 0.5), atol=1e-12, equal_nan=False
    )
    np.testing.assert_allclose(
        np.quantile(first[:, 0], [0, 0.25, 1]), [0.5, 0.75, 1.5], atol=0.03, equal_nan=False
    )
    assert (new[new[:, 0] >= 50, 0] >= 100.5).all()


def test_three_rows_get_fewer_neighbours_and_a_notice():
    with pytest.warns(UserWarning, match="'rare' has only 3 rows, so SMOTE uses 2 neighbours"):
        new = new_rows(np.arange(23.0)[:, None], ["common"] * 20 + ["rare"] * 3)
    assert len(new) == 17


def test_one_row_is_an_error_that_names_the_class():
    with pytest.raises(ValueError, match="Class 'rare' has 1 sample"):
        new_rows(np.arange(21.0)[:, None], ["common"] * 20 + ["rare"])


def test_categories_and_missing_values_come_from_neighbours_of_the_same_class():
    place = np.r_[np.zeros(500), np.arange(10) / 10, 100 + np.arange(10) / 10]
    X = pd.DataFrame({"place": place, "kind": ["c"] * 500 + ["low"] * 10 + ["high"] * 10})
    X["code"] = np.r_[np.full(500, 5), np.tile([1, 9], 10)]
    X["extra"] = np.where(place >= 100, np.nan, place)
    new = new_rows(X, np.arange(520) >= 500, categorical_features=["code"])
    assert (new["kind"] == np.where(new["place"] < 50, "low", "high")).all()
    assert set(new["code"]) == {1, 9}
    assert (new["extra"].isna() == (new["kind"] == "high")).all()


@pytest.mark.parametrize("factor", [1e-200, 1 / 3, 1000, 1e200])
def test_a_change_of_unit_changes_no_neighbour(factor, credit):
    X, y = credit
    before = mw.SMOTE(random_state=0).fit_resample(X, y)[0]
    after = mw.SMOTE(random_state=0).fit_resample(X.assign(Amount=X["Amount"] * factor), y)[0]
    pd.testing.assert_frame_equal(before.drop(columns="Amount"), after.drop(columns="Amount"))


@pytest.mark.parametrize("dtype", ["int64", "uint8", "float64"])
def test_whole_numbers_stay_whole_without_bias(dtype):
    X = np.r_[np.zeros(20_000), [1, 4]].astype(dtype)[:, None]
    new = new_rows(X, X[:, 0] > 0, k_neighbors=1).ravel()
    assert set(new) == {1, 2, 3, 4}
    assert new.mean() == pytest.approx(2.5, abs=0.02)


def test_infinities_and_empty_columns_make_no_new_missing_values():
    X = np.random.default_rng(0).normal(size=(300, 3))
    X[:5, 0], X[5:9, 0], X[9, 0], X[:, 2] = np.inf, -np.inf, 1e308, np.nan
    new = new_rows(X, np.arange(300) < 30)
    assert not np.isnan(new[:, :2]).any()
    assert np.isinf(new[:, 0]).any()


def test_the_thread_count_changes_nothing(credit):
    pd.testing.assert_frame_equal(new_rows(*credit, n_jobs=1), new_rows(*credit, n_jobs=2))


@pytest.mark.parametrize("dtype", [None, "int64", "Int64", "int64[pyarrow]", object])
def test_integers_too_long_for_a_float_are_copied_whole(dtype):
    cells = np.c_[2**63 - 1 - np.arange(30), np.arange(30) * 100]
    X = cells if dtype is None else pd.DataFrame(cells).astype(dtype)
    new = np.asarray(mw.SMOTE(random_state=0).fit_resample(X, [0] * 8 + [1] * 22)[0])[30:]
    assert set(new[:, 0].tolist()) <= set(cells[:8, 0].tolist())
    assert (new[:, 1] % 100).any()


def test_a_balanced_table_stays_aligned_with_its_classes():
    y = pd.Series([0, 1] * 3, list("abcdef"))
    X, y = mw.SMOTE().fit_resample(y.to_frame("x"), y)
    assert X.index.tolist() == y.index.tolist() == list("abcdef")


def test_a_callable_strategy_gets_the_classes():
    smote = mw.SMOTE(lambda y: {1: 2 * sum(y)})
    assert smote.fit_resample(np.arange(30)[:, None], [1] * 8 + [0] * 22)[1].sum() == 16
