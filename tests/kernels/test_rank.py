import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.stats import rankdata

from melonwood._kernels.cells import cells_of
from melonwood.tree.ranked_table import rank_table


def keys_of(matrix):
    rows, columns = matrix.shape
    table = rank_table(cells_of(matrix), np.zeros(columns, int), np.zeros(rows), np.ones(rows), 2)
    by_column = table.keys.reshape(columns, -1)
    widths = [f"u{1 << shift}" for shift in table.key_shift]
    return np.transpose([k.view(width)[:rows] for k, width in zip(by_column, widths, strict=True)])


def dense_ranks(matrix):
    return np.nan_to_num(rankdata(matrix, "dense", axis=0, nan_policy="omit"))


cells = st.sampled_from([st.floats(), st.integers(-5, 300).map(float) | st.just(np.nan)])


@given(cells.flatmap(lambda c: arrays(float, array_shapes(min_dims=2, max_dims=2), elements=c)))
def test_keys_are_dense_ranks_with_zero_for_missing_values(matrix):
    np.testing.assert_array_equal(keys_of(matrix), dense_ranks(matrix))


@pytest.mark.parametrize("distinct", [255, 256, 65_535, 65_536])
def test_keys_widen_when_they_must(distinct):
    whole = np.random.default_rng(0).permutation(distinct) * 1.0
    matrix = np.c_[whole, whole / 7, whole % 3]
    np.testing.assert_array_equal(keys_of(matrix), dense_ranks(matrix))
