"""What a grown split means for real cells."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.layout import BEYOND, MISSING_RIGHT, NO_MISSING
from melonwood._kernels.cells import Cells, cell, prefetch_cell
from melonwood._kernels.generic import generic
from melonwood._kernels.jit import Record, Records, inline, u32, u64


@generic
def value_of(cells: Cells, row: int, column: int) -> float:
    return cell(cells, row, column)


@inline
def threshold(cells: Cells, source_row: NDArray[np.int64], node: Record) -> float:
    """The node's place between the values next to its cut. Values at or below it go left."""
    if node["above"] == BEYOND:
        return np.inf
    below = value_of(cells, source_row[u32(node["below"])], node["column"])
    above = value_of(cells, source_row[u32(node["above"])], node["column"])
    middle = below * (1 - np.float64(node["place"])) + above * node["place"]
    # Adjacent doubles, and infinities, have nothing between them.
    if below < middle < above:
        return middle
    return np.nextafter(above, below) if below == -np.inf and above < np.inf else below


@generic
def prefetch_neighbours(cells: Cells, source_row: NDArray[np.int64], node: Record) -> None:
    """Ask for the cells that `threshold` will read, which lie anywhere in a large table."""
    for row in node["below"], node["below"] if node["above"] == BEYOND else node["above"]:
        prefetch_cell(cells, source_row[u32(row)], node["column"])


@inline
def missing_goes_right(nodes: Records, index: int) -> bool:
    """As learnt or, where no value was missing, toward the heavier child."""
    node = nodes[index]
    left = u64(index + node["jump"])
    # By more than rounding, so that the unit of the weights decides nothing.
    heavier = nodes[left + u64(1)]["weight"] > nodes[left]["weight"] * (1 + 1e-12)
    return (node["missing"] == MISSING_RIGHT) | ((node["missing"] == NO_MISSING) & heavier)
