"""Passes over a single tree from its leaves to its root. A node's parent comes before it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import inline, kernel

_NONE = -1

# Pruning a node adds `risk` and removes `leaves`. The other fields make a skew heap of links.
LINK = np.dtype(
    [
        ("risk", np.float64),
        ("leaves", np.float64),
        ("heap", np.int64),
        ("left", np.int64),
        ("right", np.int64),
    ]
)


@kernel
def add_to_parents(parent: NDArray[np.int32], totals: NDArray[np.float64]) -> None:
    """Turn each node's own row of `totals` into the sum over its subtree."""
    for node in range(len(parent) - 1, 0, -1):
        for k in range(totals.shape[1]):
            totals[parent[node], k] += totals[node, k]


@kernel
def cap_by_children(
    parent: NDArray[np.int32], own: NDArray[np.float64], below: NDArray[np.float64]
) -> None:
    """Add to `below` the least error of each child: its `own` as a leaf, or that below it."""
    for node in range(len(parent) - 1, 0, -1):
        below[parent[node]] += min(own[node], below[node])


@kernel
def weakest_links(
    parent: NDArray[np.int32], links: NDArray[Any], alpha: NDArray[np.float64]
) -> None:
    """The price of a leaf at which each split is pruned, were nothing above it pruned first.

    A split's link starts as its own, and takes in the links below it that would outlast it. Those
    wait in heaps that merge on the way up, so even a chain takes n log n steps.
    """
    for node in range(len(parent) - 1, -1, -1):
        link = links[node]
        if link.leaves == 0:
            continue
        while link.heap != _NONE and alpha[link.heap] >= link.risk / link.leaves:
            strongest = links[link.heap]
            link.risk += strongest.risk
            link.leaves += strongest.leaves
            link.heap = _merge(links, alpha, strongest.left, strongest.right)
        alpha[node] = link.risk / link.leaves
        link.left = link.heap
        if node:
            above = links[parent[node]]
            above.heap = _merge(links, alpha, above.heap, node)


@inline
def _merge(links: NDArray[Any], alpha: NDArray[np.float64], first: int, second: int) -> int:
    if first == _NONE or second == _NONE:
        return max(first, second)
    if alpha[first] < alpha[second]:
        first, second = second, first
    top = first
    while second != _NONE:
        rest = links[first].right
        if rest == _NONE or alpha[rest] < alpha[second]:
            rest, second = second, rest
        links[first].right, links[first].left = links[first].left, rest
        first = rest
    return top
