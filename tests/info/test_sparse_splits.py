"""Split scores of a sparse table, against the same table made dense."""

import numpy as np
import pandas as pd
from scipy import sparse
from sparse_tables import classes_of, mostly_zeros

import melonwood as mw


def test_the_scores_are_those_of_the_dense_table():
    cells, target = mostly_zeros()
    y, weights = classes_of(target, 3), np.arange(300) % 4
    own, twin = (
        mw.info.split_scores(X, y, sample_weight=weights) for X in (sparse.csr_array(cells), cells)
    )
    pd.testing.assert_frame_equal(own, twin)
