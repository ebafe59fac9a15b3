import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from melonwood.boosting.binning import find_edges
from melonwood.boosting.categories import PRIOR_ROWS, Category


@given(st.lists(st.floats(), min_size=1, max_size=40), st.integers(2, 20))
def test_edges_part_as_many_values_as_the_bins_allow(cells, max_bins):
    column = np.array(cells)
    values, edges = np.unique(column[~np.isnan(column)]), find_edges(column, max_bins)
    assert len(edges) <= max_bins
    if len(values) > 1:
        assert len(set(np.searchsorted(edges, values))) == min(len(values), max_bins)


def test_a_long_tail_and_the_bulk_both_get_bins():
    column = np.random.default_rng(0).lognormal(sigma=2, size=100_000)
    counts = np.bincount(np.searchsorted(find_edges(column, 255), column))
    assert counts.max() < 1200
    assert counts[-10:].sum() < 40


@pytest.mark.parametrize("wild", [1e30, np.inf])
def test_one_wild_value_or_one_common_one_takes_just_one_bin(wild):
    column = np.r_[np.zeros(90_000), 1 + np.random.default_rng(0).random(10_000), wild]
    counts = np.bincount(np.searchsorted(find_edges(column, 255), column))
    assert (len(counts), counts[0], counts[-1]) == (255, 90_000, 1)


def test_a_row_of_a_large_category_is_binned_by_earlier_turns_alone():
    rng = np.random.default_rng(0)
    codes, turns, y = rng.integers(30, size=300), rng.integers(100, size=300), rng.normal(size=300)
    weights = rng.choice([0, 1, 2], 300).astype(np.float32)
    row_bins, level_bins = Category(codes.astype(float), 30, weights, turns).bins(y, 255)

    def lead(rows):
        excess = weights[rows] @ (y[rows] - np.average(y, weights=weights))
        return excess / (weights[rows].sum() + PRIOR_ROWS)

    leads = np.array([0, *(lead(codes == code) for code in range(30)), 0])
    np.testing.assert_allclose(level_bins, np.unique(leads, return_inverse=True)[1] + 1, rtol=0)
    for row, code in enumerate(codes):
        own = lead((codes == code) & ((turns < turns[row]) | (weights[row] == 0)))
        assert row_bins[row] == level_bins[np.abs(leads - own).argmin()]
