import numpy as np
import pytest

from melonwood.data.extents import extents


def slowly(column):
    finite = column[np.isfinite(column)]
    return (column == column).sum(), (finite.min(), finite.max()) if len(finite) else None


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1, 6), (100, 6), (1001, 6), (50_001, 6), (500, 1100)])
def test_missing_and_infinite_cells_are_no_ends(shape, order):
    cells = np.random.default_rng(0).normal(size=shape).copy(order)
    cells[:, 0], cells[:, 1], cells[-1, 2], cells[0, 3] = np.nan, np.inf, np.nan, -np.inf
    cells[:-1, 4] = np.nan  # Whole blocks have no number.
    assert extents(cells, threads=2) == list(map(slowly, cells.T))


def test_whole_numbers():
    assert extents(np.array([[3, 0], [-2, 0]], np.int8)) == [(2, (-2, 3)), (2, (0, 0))]
