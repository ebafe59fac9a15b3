"""Measuring how soon isolation trees set a row apart, and how rare its cells are."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import inline, kernel

Array = NDArray[Any]

# A row goes to `child`, or to the node after it if its cell is within [low, high]. That one test
# cuts a number, singles out a category and sets missing values apart. A leaf is its own child,
# with nothing within, so every row can take the same number of steps.
CUT = np.dtype(
    [("low", "f8"), ("high", "f8"), ("column", "u4"), ("child", "u4"), ("path", "f8")], align=True
)


@inline
def _next_node(cut: Any, matrix: Array, row: np.uint64) -> np.uint32:
    value = matrix[row, cut.column]
    return cut.child + ((cut.low <= value) & (value <= cut.high))


@kernel
def add_paths(
    matrix: Array, first: int, cuts: Array, roots: Array, depth: int, nodes: Array, paths: Array
) -> None:
    """Add up, over the trees, the paths of the rows from `first` on. `nodes` is scratch space.

    A block of rows takes each step together, so that no step waits for the one before.
    """
    for block in range(0, len(paths), len(nodes)):
        size, offset = np.uint64(min(len(nodes), len(paths) - block)), np.uint64(first + block)
        totals = paths[block:]
        for root in roots:
            for row in range(size):
                nodes[row] = _next_node(cuts[root], matrix, offset + row)
            for _ in range(depth - 1):
                for row in range(size):
                    nodes[row] = _next_node(cuts[nodes[row]], matrix, offset + row)
            for row in range(size):
                totals[row] += cuts[nodes[row]].path


@kernel
def add_savings(
    matrix: Array, first: int, cuts: Array, roots: Array, depth: int, nodes: Array, saved: Array
) -> None:
    """As `add_paths`, but credit each column with how much its cuts shorten the expected path."""
    for block in range(0, len(saved), len(nodes)):
        size, offset = np.uint64(min(len(nodes), len(saved) - block)), np.uint64(first + block)
        totals = saved[block:]
        for root in roots:
            nodes[:] = root
            for _ in range(depth):
                for row in range(size):
                    cut = cuts[nodes[row]]
                    nodes[row] = _next_node(cut, matrix, offset + row)
                    totals[row, cut.column] += cut.path - cuts[nodes[row]].path


@kernel
def lower_to_rarity(
    matrix: Array,
    first: int,
    low: Array,
    high: Array,
    starts: Array,
    level_factors: Array,
    margin: float,
    out: Array,
) -> None:
    """Lower `out` to each cell's factor from row `first` on; with one column, to a row's least."""
    for row in range(len(out)):
        # Most rows have no cell to look at, which vector instructions can tell.
        unusual = 0
        for column in range(len(low)):
            value = matrix[np.uint64(first + row), column]
            unusual += (value < low[column]) | (value > high[column])
        for column in range(len(low) if unusual else 0):
            value = matrix[first + row, column]
            if not (value < low[column] or value > high[column]):
                continue
            if starts[column + 1] > starts[column]:
                factor = level_factors[starts[column] + int(value)]
            else:
                span = margin * (high[column] - low[column])
                beyond = max(low[column] - value, value - high[column])
                factor = 0.5 + span / (beyond + span) if beyond > span else 1.0
            place = min(column, out.shape[1] - 1)
            out[row, place] = min(out[row, place], factor)


@kernel
def widen_ranges(matrix: Array, first: int, part_of_row: Array, low: Array, high: Array) -> None:
    """Make `low` and `high`, which are parts by columns, cover the rows from `first` on."""
    for row in range(len(part_of_row)):
        least, most = low[part_of_row[row]], high[part_of_row[row]]
        for column in range(len(least)):
            value = matrix[np.uint64(first + row), column]
            # Adding 0 keeps these from becoming masked stores, which take twice as long.
            least[column] = (value if value < least[column] else least[column]) + 0.0
            most[column] = (value if value > most[column] else most[column]) + 0.0
