"""ID3 and C4.5 on sparse tables, against the same tables made dense."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sparse_tables import classes_of, mostly_zeros

import melonwood as mw

MODELS = [mw.ID3Classifier(), mw.C45Classifier(), mw.C45Classifier(min_cases=1, prune=False)]


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize(("classes", "missing"), [(2, False), (2, True), (5, True)])
def test_the_tree_is_that_of_the_dense_table(model, classes, missing):
    cells, target = mostly_zeros(seed=classes, missing=missing)
    y, rows = classes_of(target, classes), sparse.csc_array(cells)
    weights = np.linspace(0.3, 2, 300) if classes > 2 else None
    own, twin = clone(model).fit(rows, y, weights), clone(model).fit(cells, y, weights)
    assert own.get_n_leaves() > 10
    assert own.to_text() == twin.to_text()
    np.testing.assert_allclose(own.predict_proba(rows), twin.predict_proba(cells))


def test_the_root_scores_its_columns_as_on_the_dense_table():
    cells, target = mostly_zeros()
    y, rows = classes_of(target), sparse.csr_array(cells)
    model = mw.C45Classifier().fit(rows, y)
    pd.testing.assert_frame_equal(model.split_scores(rows, y), model.split_scores(cells, y))


@pytest.mark.parametrize("value", [0, 2, np.nan])
def test_a_table_without_differences_gives_one_leaf(value):
    rows = sparse.csr_array(np.full((6, 2), value, float))
    assert mw.ID3Classifier().fit(rows, [0, 1] * 3).get_n_leaves() == 1
