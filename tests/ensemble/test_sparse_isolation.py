"""The isolation forest on sparse tables, against the same tables made dense."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sparse_tables import mostly_zeros

import melonwood as mw


@pytest.mark.parametrize(
    "settings",
    [{}, {"max_samples": 20, "contamination": 0.1}, {"max_features": 0.2, "bootstrap": True}],
    ids=str,
)
def test_the_forest_is_that_of_the_dense_table(settings):
    cells, new = mostly_zeros()[0], mostly_zeros(seed=1)[0]
    new[:5, 10], new[5] = 0, 0  # Training had no 0 in column 10.
    own, twin = (
        mw.IsolationForest(n_estimators=20, n_jobs=2, random_state=0, **settings).fit(X)
        for X in (sparse.coo_array(cells), cells)
    )
    rows = sparse.csr_array(new)
    assert own.offset_ == twin.offset_
    np.testing.assert_array_equal(own.anomaly_score(rows), twin.anomaly_score(new))
    pd.testing.assert_frame_equal(own.reasons(rows), twin.reasons(new))


def test_a_table_of_zeros_has_no_outliers():
    rows = sparse.csr_array((30, 1000))
    assert (mw.IsolationForest(n_estimators=3).fit_predict(rows) == 1).all()


def test_rare_one_hot_levels_do_not_hide_a_far_out_number():
    random, odds = np.random.default_rng(0), 1 / np.arange(1, 601)
    levels = np.eye(600)[random.choice(600, 1800, p=odds / odds.sum())]
    X = np.c_[random.normal(size=1800), levels]
    X[0, 0] = 30
    forest = mw.IsolationForest(n_estimators=20, random_state=0)
    scores = forest.fit(sparse.csr_array(X)).anomaly_score(X)
    assert scores[0] > 1.3 * scores[1:].max()
    np.testing.assert_array_equal(forest.fit(X).anomaly_score(X), scores)
