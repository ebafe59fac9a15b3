"""Isotonic regression of a tree's leaves, by pooling adjacent violators.

A leaf is a box. Along a monotone column, the tree never falls if no leaf is exceeded by one that
touches its low face. Leaves that do not touch are free of each other, so this moves them far less
than would one bound for each side of a split.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import Record, Records, inline, kernel, u32, u64

NO_NODE = -1

# What a box holds of one column: the numbers from `low` to `high` (none if they are NaN), and the
# values whose `bits` are set, which are levels of a category or the missing value.
_RANGE = [
    ("low", "f8"),
    ("high", "f8"),
    ("bits", "u8"),
    ("beyond", "f8"),  # In a monotone column: the nearest number past the low face, ...
    ("neighbours", "i8"),  # ... and the node under which it lies, or NO_NODE
]
RANGE = np.dtype(_RANGE, align=True)

BOXED = np.dtype(
    [
        ("threshold", "f8"),  # NaN for a category
        ("left_bits", "u8"),
        ("right_bits", "u8"),
        ("top", "f8"),  # The greatest value under the node
        ("value", "f8"),  # This and the next are kept by the leaf that stands for a pool.
        ("weight", "f8"),
        ("column", "i4"),
        ("left", "i4"),  # The right child follows it. 0: a leaf.
        ("pool", "i4"),  # Another leaf of the same pool, or itself if it stands for it
        ("visits", "i4"),
    ],
    align=True,
)


class Search(NamedTuple):
    """The limits, and scratch space for one tree."""

    directions: NDArray[np.int8]
    limited: NDArray[np.intp]  # The columns that have one
    box: Records  # A RANGE for each column
    outer: Records  # For each step of the path: the RANGE that it narrows
    path: NDArray[np.uint32]
    waiting: NDArray[np.uint32]


@kernel
def order_leaves(nodes: Records, search: Search, rounds: int) -> None:
    """Give the leaves values that keep the limits, and the same weighted mean.

    A pool never parts again. So that wild leaves do not join too much, the first `rounds` passes
    only level each with its highest neighbour.
    """
    for index in range(len(nodes)):
        nodes[index]["pool"] = index
    for column in range(len(search.box)):
        whole = search.box[column]
        whole["low"], whole["high"], whole["bits"] = -np.inf, np.inf, ~u64(0)
        whole["neighbours"] = NO_NODE
    while _sweep(nodes, search, rounds <= 0):
        rounds -= 1
    for index in range(len(nodes)):
        nodes[index]["value"] = nodes[_pool_of(nodes, u32(index))]["value"]


@inline
def _sweep(nodes: Records, search: Search, pooling: bool) -> bool:
    """Visit each leaf after those that may not exceed it. Returns whether any did."""
    depth, changed = 0, False
    search.path[0] = nodes[0]["visits"] = 0
    while depth >= 0:
        index = search.path[u64(depth)]
        node = nodes[index]
        if not node["left"]:
            changed |= _settle(nodes, search, index, pooling)
            node["top"] = nodes[_pool_of(nodes, index)]["value"]
            depth -= 1
            continue
        own, outer = search.box[u32(node["column"])], search.outer[u64(depth)]
        if node["visits"]:
            _copy(outer, own)
        else:
            _copy(own, outer)
        if node["visits"] == 2:
            node["top"] = max(nodes[u32(node["left"])]["top"], nodes[u32(node["left"] + 1)]["top"])
            depth -= 1
            continue
        direction = search.directions[u32(node["column"])]
        branch = node["visits"] ^ (direction < 0)
        _narrow(own, node, branch, direction * node["visits"])
        node["visits"] += 1
        depth += 1
        search.path[u64(depth)] = node["left"] + branch
        nodes[u32(node["left"] + branch)]["visits"] = 0
    return changed


@inline
def _narrow(own: Record, node: Record, branch: int, direction: int) -> None:
    """Go down a branch. `direction` is 0 unless it is the high side of a monotone split."""
    threshold = node["threshold"]
    own["bits"] &= node["right_bits"] if branch else node["left_bits"]
    if own["low"] <= threshold < own["high"]:
        above = np.nextafter(threshold, np.inf)
        if branch:
            own["low"] = above
        else:
            own["high"] = threshold
        if direction:
            own["beyond"] = threshold if branch else above
            own["neighbours"] = node["left"] + 1 - branch
    elif not (own["high"] > threshold if branch else own["low"] <= threshold):
        own["low"] = own["high"] = np.nan
        own["neighbours"] = NO_NODE


@inline
def _settle(nodes: Records, search: Search, leaf: int, pooling: bool) -> bool:
    """Pool the leaf with the neighbours that exceed it, highest first; or level it with that."""
    changed = False
    while True:
        own = highest = _pool_of(nodes, leaf)
        for column in search.limited:
            if search.box[u64(column)]["neighbours"] != NO_NODE:
                highest = _highest_neighbour(nodes, search, column, highest)
        if highest == own:
            return changed
        low, high, changed = nodes[own], nodes[highest], True
        weight = low["weight"] + high["weight"]
        high["value"] += (low["value"] - high["value"]) * (low["weight"] / weight)
        if not pooling:
            low["value"] = high["value"]
            return True
        low["pool"], high["weight"] = highest, weight


@inline
def _highest_neighbour(nodes: Records, search: Search, column: int, highest: int) -> int:
    """The highest pool that touches the box's low face in `column`, if it exceeds `highest`."""
    face, waiting = search.box[u64(column)], search.waiting
    low, high, bits = face["low"], face["high"], face["bits"]
    face["low"], face["high"], face["bits"] = face["beyond"], face["beyond"], 0
    waiting[0], count, value = face["neighbours"], 1, nodes[highest]["value"]
    while count:
        count -= 1
        index = waiting[u64(count)]
        node = nodes[index]
        if node["top"] <= value:
            continue
        if not node["left"]:
            pool = _pool_of(nodes, index)
            node["top"] = nodes[pool]["value"]
            if node["top"] > value:
                highest, value = pool, node["top"]
            continue
        own, left = search.box[u32(node["column"])], u32(node["left"])
        tops = nodes[left]["top"], nodes[left + u32(1)]["top"]
        node["top"] = max(tops[0], tops[1])
        on_left = (own["low"] <= node["threshold"]) | (own["bits"] & node["left_bits"] != 0)
        on_right = (own["high"] > node["threshold"]) | (own["bits"] & node["right_bits"] != 0)
        on_left, on_right = on_left & (tops[0] > value), on_right & (tops[1] > value)
        # The higher child is tried first, for it may rule out the other.
        left_first = tops[0] > tops[1]
        waiting[u64(count)] = left + left_first
        count += on_right if left_first else on_left
        waiting[u64(count)] = left + (not left_first)
        count += on_left if left_first else on_right
    face["low"], face["high"], face["bits"] = low, high, bits
    return highest


@inline
def _pool_of(nodes: Records, leaf: int) -> int:
    while nodes[leaf]["pool"] != leaf:
        node = nodes[leaf]
        node["pool"] = nodes[u32(node["pool"])]["pool"]
        leaf = u32(node["pool"])
    return leaf


@inline
def _copy(source: Record, target: Record) -> None:
    target["low"], target["high"], target["bits"] = source["low"], source["high"], source["bits"]
    target["beyond"], target["neighbours"] = source["beyond"], source["neighbours"]
