"""Growing a single tree, and reading off what its nodes hold."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.decimals import LEEWAY, shortest
from melonwood._kernels.binary.grow import grow
from melonwood._kernels.binary.keys import gather_from, ranks_of
from melonwood._kernels.binary.layout import (
    BEYOND,
    MISSING,
    MISSING_LEFT,
    MISSING_RIGHT,
    NO_MISSING,
    Growth,
    Ranked,
    Work,
)
from melonwood._kernels.binary.splitter import Splitter
from melonwood._kernels.binary.thresholds import missing_goes_right, threshold, value_of
from melonwood._kernels.cells import Cells
from melonwood._kernels.generic import generic_kernel
from melonwood._kernels.jit import Records, i64, inline, kernel, u32
from melonwood._kernels.random import start

_LEAST_WEIGHT = 1e-300  # Gains divide by a node's weight, which must not overflow.


@generic_kernel
def grow_tree(
    splitter: Splitter, table: Ranked, limits: Growth, seed: int, work: Work, nodes: Records
) -> int:
    """Grow a tree on every row, and return its number of nodes."""
    start(work.random, seed)
    for row in range(len(table.weight)):
        work.rows[row], work.row_weights[row] = row, max(table.weight[row], _LEAST_WEIGHT)
    return grow(splitter, table, limits, work, len(table.weight), nodes)


@generic_kernel
def read_splits(
    table: Ranked,
    cells: Cells,
    work: Work,
    nodes: Records,
    decimal: NDArray[np.bool_],
    listed_in: NDArray[np.int32],
    thresholds: NDArray[np.float64],
    missing_branch: NDArray[np.int32],
    levels: NDArray[np.int32],
) -> int:
    """Fill in each split's threshold and `missing_branch`, and list its levels if it has any.

    Rows of `levels` are (node, level, branch). Returns how many there are, even if they do not
    all fit. `listed_in` starts at -1 for each level. Thresholds are shortened in the columns that
    `decimal` marks.
    """
    count = 0
    for index in range(len(nodes)):
        node = nodes[index]
        if not node["jump"]:
            continue
        if table.level_count[node["column"]]:
            count = _list_levels(table, work, nodes, index, listed_in, levels, count)
        else:
            thresholds[index] = threshold(cells, table.source_row, node)
            if decimal[node["column"]] and node["above"] != BEYOND:
                below = value_of(cells, table.source_row[u32(node["below"])], node["column"])
                leeway = 2 * LEEWAY * (thresholds[index] - below)
                leeway *= min(1, (1 - node["place"]) / node["place"])  # The nearer value counts.
                thresholds[index] = shortest(thresholds[index], leeway, leeway)
        missing_branch[index] = missing_goes_right(nodes, index)
    return count


@inline
def _list_levels(
    table: Ranked,
    work: Work,
    nodes: Records,
    index: int,
    listed_in: NDArray[np.int32],
    levels: NDArray[np.int32],
    count: int,
) -> int:
    node = nodes[index]
    first, size = i64(node["start"]), node["end"] - node["start"]
    source, shift = ranks_of(table, i64(node["column"]))
    gather_from(source, shift, work.rows[first:], i64(size), work.keys)
    node["missing"] = NO_MISSING
    for i in range(size):
        key, branch = work.keys[i], first + i >= node["middle"]
        if key == MISSING:
            node["missing"] = MISSING_RIGHT if branch else MISSING_LEFT
        elif listed_in[key] != index:
            listed_in[key] = index
            if count < len(levels):
                levels[count, 0], levels[count, 1], levels[count, 2] = index, key - 1, branch
            count += 1
    return count


@kernel
def sum_classes(
    table: Ranked, rows: NDArray[np.int32], nodes: Records, totals: NDArray[np.float64]
) -> None:
    """Add the weight of each class in each node to `totals`."""
    for index in range(len(nodes) - 1, -1, -1):
        left = index + nodes[index]["jump"]
        if left > index:
            for label in range(totals.shape[1]):
                totals[index, label] = totals[left, label] + totals[left + 1, label]
        else:
            for i in range(nodes[index]["start"], nodes[index]["end"]):
                totals[index, int(table.target[rows[i]])] += table.weight[rows[i]]
