"""Turning cells into bins."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.boosting.layout import MISSING
from melonwood._kernels.cells import Cells, cell
from melonwood._kernels.jit import Records, i64, inline, kernel, u64
from melonwood._kernels.lanes import WIDTH, convert, full, load, store, take, where

# Where a feature's bins come from.
SOURCE = np.dtype(
    [
        ("column", "i8"),
        ("start", "i8"),  # In the array of edges or, for a category, of its levels' bins
        ("count", "i8"),  # Of the edges, the last of which is inf; 0 for a category
    ],
    align=True,
)


@kernel
def bin_rows(
    cells: Cells,
    first: int,
    last: int,
    sources: Records,
    edges: NDArray[np.float64],
    level_bins: NDArray[np.uint16],
    values: NDArray[np.float64],
    bins: NDArray[np.uint8],
    offset: int,
) -> None:
    """Write the bins of the rows from `first` to `last` to `bins[feature, offset:]`.

    A number's bin is 1 more than the count of edges below it. `values` is scratch space.
    """
    for begin in range(first, last, len(values)):
        count = min(len(values), last - begin)
        for feature in range(len(sources)):
            source, found = sources[feature], bins[feature][offset + begin - first :]
            for i in range(count):
                values[i] = cell(cells, begin + i, source["column"])
            if source["count"]:
                _search(edges[source["start"] :], source["count"], values[:count])
                for i in range(count):
                    found[i] = np.int32(values[i])
            else:
                for i in range(count):
                    level = i64(-1.0 if np.isnan(values[i]) else values[i]) + 1
                    found[i] = level_bins[u64(source["start"] + level)]


@inline
def _search(edges: NDArray[np.float64], count: int, values: NDArray[np.float64]) -> None:
    """Replace each value by its bin. Sixteen binary searches take each step together."""
    whole = len(values) // WIDTH * WIDTH
    for i in range(0, whole, WIDTH):
        some, found, left = load(values, i), full(np.int32(0)), count
        while left > 1:
            half = left >> 1
            found += where(take(edges, found + (half - 1)) < some, full(np.int32(half)), 0)
            left -= half
        store(values, i, where(some == some, convert(found + 1, np.float64), MISSING))
    for i in range(whole, len(values)):
        below, left = i64(0), count
        while left > 1:
            half = left >> 1
            below += where(edges[u64(below + half - 1)] < values[i], half, 0)
            left -= half
        values[i] = MISSING if np.isnan(values[i]) else below + 1
