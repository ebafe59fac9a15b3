"""Leaves that hold vectors: working them out, adding them up, and taking one target's part."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.forest.node_means import children, fill_means
from melonwood._kernels.jit import Records, i64, inline, kernel, u32, u64
from melonwood._kernels.predict.layout import Packed
from melonwood._kernels.predict.leaves import add_probabilities

Numbers = NDArray[np.float64]


@kernel
def average_leaves(
    nodes: Records,
    rows: NDArray[np.int32],
    row_weight: NDArray[np.floating],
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
            share = row_weight[u32(rows[i])] / node["weight"]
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
        nodes, own = forest.nodes[forest.node_start[tree] :], vectors[_first_leaf(forest, tree) :]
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
        own, own_entries = vectors[_first_leaf(forest, tree) :], entries[entry_start[tree] :]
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


@kernel
def put_target(forest: Packed, target: Packed, first: int, outputs: int, vectors: Numbers) -> None:
    """The reverse of `take_target`: write the leaves of `target`, the same trees, to `vectors`."""
    for tree in range(len(forest.node_start) - 1):
        own = vectors[_first_leaf(forest, tree) :]
        for index in range(forest.node_start[tree], forest.node_start[tree + 1]):
            if forest.nodes[u64(index)]["jump"]:
                continue
            part = own[u64(forest.nodes[u64(index)]["value"]), first : first + outputs]
            if outputs == 1:
                part[0] = target.nodes[u64(index)]["value"]
            else:
                for output in range(outputs):
                    part[output] = 0
                add_probabilities(target, tree, u64(index), part)


@kernel
def add_gains(
    forest: Packed,
    node_weight: NDArray[np.float32],
    scale: float,
    listed: NDArray[np.uint32],
    means: Numbers,
    gains: Numbers,
) -> None:
    """Add what each split gains in the squared error of one target to its column's `gains`."""
    for tree in range(len(forest.node_start) - 1):
        weight = node_weight[forest.node_start[tree] :]
        splits, _ = fill_means(forest, tree, weight, listed, means)
        for i in range(splits):
            node, squares = listed[0, i], 0.0
            left, right = children(forest, tree, node)
            for output in range(means.shape[1]):
                squares += ((means[left, output] - means[right, output]) * scale) ** 2
            column = (forest.nodes[u64(forest.node_start[tree] + node)]["slot"] >> 1) - 1
            gains[u64(column)] += squares * weight[left] * weight[right] / weight[node]


@inline
def _first_leaf(forest: Packed, tree: int) -> int:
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
