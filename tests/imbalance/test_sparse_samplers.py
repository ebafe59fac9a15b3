"""Samplers and wrappers on sparse tables, against the same tables made dense."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sparse_tables import mostly_zeros

import melonwood as mw
from melonwood.data.sparse import sparse_matrix
from melonwood.imbalance import sparse_rows
from melonwood.imbalance.neighbours import neighbours

CLASSES = np.digitize(np.arange(300), [180, 260])


@pytest.mark.parametrize("columns", [slice(None), slice(0, 3), slice(16, None)])
def test_neighbours_are_as_near_as_those_of_dense_rows(monkeypatch, columns):
    monkeypatch.setattr(sparse_rows, "_DISTANCES_AT_ONCE", 10_000)
    cells = mostly_zeros()[0]
    cells[:, 0], cells[5, 20] = cells[:, 0] + 1e9, np.inf
    cells = cells[:, columns]
    is_category = np.zeros(cells.shape[1], bool)
    points = sparse_rows.coordinates(cells, is_category)[0]
    found = sparse_rows.sparse_neighbours(sparse_matrix(sparse.csr_array(cells)), 4, 2)
    own, expected = (
        ((points[nearest] - points[:, None]) ** 2).sum(axis=2)
        for nearest in (found, neighbours(cells, is_category, 4, 1))
    )
    np.testing.assert_allclose(own, expected, rtol=1e-4, atol=1e-5)
    assert (found != np.arange(300)[:, None]).all()


@pytest.mark.parametrize("sampler", [mw.SMOTE, mw.RandomOverSampler, mw.RandomUnderSampler])
@pytest.mark.parametrize("form", [sparse.coo_matrix, sparse.csc_array])
def test_samples_are_those_of_the_dense_table(sampler, form):
    cells = mostly_zeros()[0]
    cells[:, 0] = np.random.default_rng(0).normal(size=300)  # So that no distances tie
    X, y = sampler(random_state=0).fit_resample(form(cells), CLASSES)
    expected, labels = sampler(random_state=0).fit_resample(cells, CLASSES)
    assert type(X) is type(form(cells).tocsr())
    np.testing.assert_allclose(X.toarray(), expected, equal_nan=True)
    np.testing.assert_array_equal(y, labels)


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4", "?"])
def test_smote_keeps_counts_whole_and_in_their_type(dtype):
    counts = np.random.default_rng(0).integers(-200, 200, (300, 12)).clip(0).astype(dtype)
    X = mw.SMOTE(random_state=0).fit_resample(sparse.csr_array(counts), CLASSES)[0]
    assert X.dtype == dtype
    if dtype == "?":
        assert {row.tobytes() for row in X.toarray()} == {row.tobytes() for row in counts}
    else:
        expected = mw.SMOTE(random_state=0).fit_resample(counts, CLASSES)[0]
        np.testing.assert_array_equal(X.toarray(), expected)


def test_smote_keeps_a_frame_of_sparse_columns():
    raw = pd.DataFrame({"age": np.arange(300) ** 1.5, "town": list("abc") * 100})
    frame = pd.get_dummies(raw, sparse=True)
    X = mw.SMOTE(random_state=0).fit_resample(frame, CLASSES)[0]
    assert X.dtypes.equals(frame.dtypes)
    assert X[:300].equals(frame)
    assert len(X) == 540
    assert (X.drop(columns="age").to_numpy(int).sum(axis=1) == 1).all()
    assert not X["age"][300:].isin(frame["age"]).any()


def test_the_wrappers_decide_as_on_dense_rows():
    cells, target = mostly_zeros()
    y, rows = target > np.quantile(target, 0.8), sparse.coo_array(cells)
    inner = mw.GradientBoostingClassifier(5)
    balanced = mw.Rebalanced(inner, mw.RandomOverSampler(), cv=2, random_state=0)
    model = mw.CostSensitive(balanced, mw.Costs(fn=5, fp=1))
    expected = model.fit(cells, y).predict_proba(cells)
    np.testing.assert_array_equal(model.fit(rows, y).predict_proba(rows), expected)
