"""Sending a block of binned rows down a tree, in training and in prediction."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import Records, inline, u32, u64

_MOST_BYTE_NODES = 255


@inline
def goes_right(found: int, cut: int, missing_right: int) -> np.bool_:
    """Taking 1 from a byte turns the missing values' bin from the first into the last."""
    return np.uint8(found - missing_right) > np.uint8(cut - missing_right)


@inline
def next_node(nodes: Records, at: int, bins: NDArray[np.uint8], row: int) -> int:
    """A child, or the same leaf again."""
    node = nodes[at]
    right = goes_right(bins[node["feature"], u64(row)], node["cut"], node["missing_right"])
    return u32(at + node["jump"] + u32(right))


@inline
def find_leaves(
    nodes: Records,
    bins: NDArray[np.uint8],
    first: int,
    leaves: NDArray[np.uint32],
    spare: NDArray[np.uint8],
) -> None:
    """Fill `leaves` for the rows from `first` on. `bins` is features by rows."""
    count = len(leaves)
    if len(nodes) <= _MOST_BYTE_NODES:
        # Every row visits every split, but as bytes, of which one instruction takes 32 or more.
        for i in range(count):
            spare[i] = 0
        for index in range(len(nodes)):
            node = nodes[index]
            if node["jump"]:
                here, left = np.uint8(index), np.uint8(index + node["jump"])
                cut, missing_right = node["cut"], node["missing_right"]
                found = bins[node["feature"]][first:]
                for i in range(count):
                    below = np.uint8(left + goes_right(found[i], cut, missing_right))
                    spare[i] = np.uint8(spare[i] + (below - here) * (spare[i] == here))
        for i in range(count):
            leaves[i] = spare[i]
        return
    for i in range(count):
        leaves[i] = 0
    moved = u32(1)
    while moved:
        moved = u32(0)
        for i in range(count):
            leaves[i] = child = next_node(nodes, leaves[i], bins, first + i)
            moved |= nodes[child]["jump"]
