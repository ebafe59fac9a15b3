import numpy as np
import pytest
from scipy import sparse

from melonwood.data.histograms import Histograms

NONE = np.empty(0, np.intp)


@pytest.fixture(scope="module")
def cells():
    rng = np.random.default_rng(0)
    cells = rng.standard_normal((301, 8))
    cells[:, 1] = cells[:, 1].round()
    cells[:, 2] *= rng.random(301) < 0.2
    cells[rng.random(301) < 0.3, 3] = np.nan
    cells[:, 4], cells[:, 5], cells[:2, 6] = 0, np.nan, (np.inf, -np.inf)
    return cells


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("whole", [None, NONE])
def test_each_run_counts_its_cells_and_those_below(cells, form, whole):
    found = Histograms.of(form(cells), whole).filled(8)
    for at, value, below, count in zip(
        found.columns, found.values, found.below, found.counts, strict=True
    ):
        column = cells[:, at]
        if np.isnan(value):
            assert (below, count) == ((column == column).sum(), np.isnan(column).sum())
        else:
            assert (below, count) == ((column < value).sum(), (column == value).sum())
    np.testing.assert_array_equal(found.missing(8), np.isnan(cells).sum(axis=0))
    for at in [0, 1, 2, 3, 4, 7]:
        expected = np.nanquantile(cells[:, at], [0, 0.5, 1], method="lower")
        assert [found.quantiles(8, share)[at] for share in (0, 0.5, 1)] == expected.tolist()


@pytest.mark.parametrize(("side", "compare"), [("left", np.less), ("right", np.less_equal)])
def test_smaller_counts_as_a_comparison_does(cells, side, compare):
    found, columns = Histograms.of(cells), np.arange(8)
    for value in [-np.inf, -1.0, 0.0, 0.3, np.inf]:
        counts = found.smaller(columns, np.full(8, value), side)
        np.testing.assert_array_equal(counts, compare(cells, value).sum(axis=0))


def test_only_some_quantiles_are_kept_unless_a_column_is_to_be_whole(cells):
    runs = np.bincount(Histograms.of(cells, np.array([7])).columns)
    assert runs[:7].max() <= 22
    assert runs[7] == 301


def test_the_rows_cannot_be_put_together_again(cells):
    apart = np.random.default_rng(0).permuted(cells, axis=0)
    np.testing.assert_equal(vars(Histograms.of(apart, NONE)), vars(Histograms.of(cells, NONE)))


@pytest.mark.parametrize("rows", [5, 22, 40, 301])
def test_columns_without_ties_keep_the_same_runs_by_either_way(rows):
    cells = np.random.default_rng(0).standard_normal((rows, 3))
    dense, stored = (Histograms.of(form(cells), NONE) for form in (np.asarray, sparse.csr_array))
    np.testing.assert_equal(vars(dense), vars(stored))
    assert [part.dtype for part in list(vars(dense).values())[1:]] == ["i4", "f8", "u2", "u2"]


def test_many_runs_lose_digits_but_hardly_move(cells):
    scales = np.repeat([1e-300, 1, 1e6, 1e300], 32 * 8)
    exact = Histograms.of(np.tile(cells, 128) * scales + 1000 * (scales == 1), NONE, threads=2)
    short = exact.rounded()
    moved = np.flatnonzero((short.values != exact.values) & ~np.isnan(exact.values))
    before, own, after = (exact.values[moved + step] for step in (-1, 0, 1))
    assert (abs(short.values[moved] - own) <= np.minimum(own - before, after - own) / 64).all()
    assert (exact.columns[moved - 1] == exact.columns[moved + 1]).all()
    assert (exact.counts[moved] == 1).all()
    assert len(moved) > len(exact.values) / 2
    assert not (short.values[moved].view(np.uint64) % 2**24).any()
    few = Histograms.of(cells, NONE)
    assert few.rounded() is few
