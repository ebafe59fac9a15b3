"""Leaves that hold vectors: working them out, adding them up, and taking one target's part."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import Records, i64, inline, kernel, u32, u64
from melonwood._kernels.predict.layout import Packed

Numbers = NDArray[np.float64]


@kernel
def average_leaves(
    nodes: Records,
    rows: NDArray[np.int32],
    row_weights: NDArray[np.floating],
    number: Numbers,
    distinct: Numbers,
    means: Numbers,
) -> None:
    """Add the mean vector of each leaf of a tree just grown to a row of `means`, which are 0."""
    leaf = 0
    for node in nodes:
        if node["jump"]:
            continue
        # Measured from one row, so that rows that agree give their own value exactly.
        first, mean = distinct[u32(number[u32(rows[node["start"]])])], means[u64(leaf)]
        for i in range(node["start"] + 1, node["end"]):
            vector = distinct[u32(number[u32(rows[i])])]
            share = row_weights[i] / node["weight"]
            for output in range(len(mean)):
                mean[output] += share * (vector[output] - first[output])
        for output in range(len(mean)):
            mean[output] += first[output]
        leaf += 1


@kernel
def add_vectors(
    forest: Packed, vectors: Numbers, leaves: NDArray[np.int32], totals: Numbers
) -> None:
    """Add the vector of each leaf with `leaves[tree, row] >= 0` to `totals[row]`."""
    for tree in range(len(leaves)):
        nodes, own = forest.nodes[forest.node_start[tree] :], vectors[first_leaf(forest, tree) :]
        for row in range(len(totals)):
            if leaves[tree, row] >= 0:
                place = u64(nodes[u32(leaves[tree, row])]["value"])
                for output in range(totals.shape[1]):
                    totals[row, output] += own[place, output]


@kernel
def take_target(
    forest: Packed,
    vectors: Numbers,
    first: int,
    outputs: int,
    nodes: Records,
    entries: Records,
    entry_start: NDArray[np.int64],
) -> None:
    """Put `outputs` outputs from `first` on into `nodes`, a copy of the forest's, as its leaves."""
    for tree in range(len(forest.node_start) - 1):
        own, own_entries = vectors[first_leaf(forest, tree) :], entries[entry_start[tree] :]
        used = i64(0)
        for index in range(forest.node_start[tree], forest.node_start[tree + 1]):
            node = nodes[u64(index)]
            is_leaf = node["jump"] == 0  # Not a branch, which no processor could predict.
            place = u64(node["value"] if is_leaf else 0.0)
            if outputs == 1:
                value = own[place, u64(first)]
                node["value"] = value if is_leaf else node["value"]
            elif is_leaf:
                node["value"] = -1 - used
                used = _list_classes(own[place, first : first + outputs], own_entries, used)
        entry_start[tree + 1] = entry_start[tree] + used


@inline
def first_leaf(forest: Packed, tree: int) -> int:
    """A binary tree has one more leaf than it has splits."""
    return (forest.node_start[tree] + tree) >> 1


@inline
def _list_classes(probabilities: Numbers, entries: Records, used: int) -> int:
    start = used
    for label in range(len(probabilities)):
        entry = entries[u64(used)]
        entry["share"], entry["label"], entry["last"] = max(probabilities[label], 0), label, 0
        used += probabilities[label] > 0
    used = max(used, start + 1)
    entries[used - 1]["last"] = 1
    return used
