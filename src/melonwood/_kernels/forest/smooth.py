"""Smoothing: each step down a tree counts for n / (n + m), n being the parent's weight."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.forest.node_means import children, fill_means
from melonwood._kernels.jit import Records, i64, inline, kernel, u32, u64
from melonwood._kernels.lanes import WIDTH, load, store
from melonwood._kernels.predict.layout import Packed


@kernel
def try_strengths(
    forest: Packed,
    node_weight: NDArray[np.float32],
    leaves: NDArray[np.int32],
    strengths: NDArray[np.float64],
    centre: NDArray[np.float64],
    scale: float,
    listed: NDArray[np.uint32],
    means: NDArray[np.float64],
    parent: NDArray[np.uint32],
    path: NDArray[np.float64],
    sums: NDArray[np.float64],
    squares: NDArray[np.float64],
) -> None:
    """Add up the trees' predictions under sixteen strengths at once, one in each lane.

    For each pair with `leaves[tree, row] >= 0`, the prediction less `centre`, times `scale`,
    is added to `sums[row]` (by output, then strength), and its square to `squares[row]`. Roots
    stay as they are: the table's mean has seen the rows, and would favour the greatest strength.
    """
    outputs, strength = means.shape[1], load(strengths, 0)
    for tree in range(len(leaves)):
        weight = node_weight[forest.node_start[tree] :]
        splits, _ = fill_means(forest, tree, weight, listed, means)
        for i in range(splits):
            left, right = children(forest, tree, listed[0, i])
            parent[left] = parent[right] = listed[0, i]
        for row in range(leaves.shape[1]):
            if leaves[tree, row] < 0:
                continue
            for output in range(outputs):
                store(path, output * WIDTH, (means[0, output] - centre[output]) * scale)
            node = u32(leaves[tree, row])
            while node:
                above = parent[node]
                trust = (scale * weight[above]) / (strength + weight[above])
                for output in range(outputs):
                    step = means[node, output] - means[above, output]
                    store(path, output * WIDTH, load(path, output * WIDTH) + trust * step)
                node = above
            for place in range(0, outputs * WIDTH, WIDTH):
                moved = load(path, place)
                store(sums[row], place, load(sums[row], place) + moved)
                store(squares[row], 0, load(squares[row], 0) + moved * moved)


@kernel
def smooth_leaves(
    forest: Packed,
    node_weight: NDArray[np.float32],
    strength: float,
    overall: NDArray[np.float64],
    hard: bool,
    least_share: float,
    listed: NDArray[np.uint32],
    means: NDArray[np.float64],
    smoothed: NDArray[np.float64],
    nodes: Records,
    entries: Records,
    entry_start: NDArray[np.int64],
) -> None:
    """Write smoothed leaves into `nodes`, which are the forest's. With `hard`, leaves vote.

    A leaf lists the classes that it holds, and others whose share has grown past `least_share`.
    """
    outputs = means.shape[1]
    for tree in range(len(forest.node_start) - 1):
        first = forest.node_start[tree]
        splits, leaves = fill_means(forest, tree, node_weight[first:], listed, means)
        # A bag's own mean leans away from the rows that it left out. Were it kept whole while the
        # steps shrink, it would rank those rows backwards.
        doubt = _doubt(strength, node_weight[u64(first)])
        for output in range(outputs):
            smoothed[0, output] = means[0, output] - doubt * (means[0, output] - overall[output])
        for i in range(splits):
            node = listed[0, i]
            trust = 1 - _doubt(strength, node_weight[u64(first + node)])
            for child in children(forest, tree, node):
                for output in range(outputs):
                    step = means[child, output] - means[node, output]
                    smoothed[child, output] = smoothed[node, output] + trust * step

        own_entries, used = entries[entry_start[tree] :], i64(0)
        for i in range(leaves):
            leaf = listed[1, i]
            if outputs == 1:
                value = np.float64(smoothed[leaf, 0] > 0.5) if hard else smoothed[leaf, 0]
            elif hard:
                value = _first_largest(smoothed[leaf])
            else:
                value = -1 - used
                used = _list_classes(means[leaf], smoothed[leaf], least_share, own_entries, used)
            nodes[u64(first + leaf)]["value"] = value
        entry_start[tree + 1] = entry_start[tree] + used


@inline
def _doubt(strength: float, weight: float) -> float:
    return strength / max(weight + strength, 1e-300)


@inline
def _first_largest(values: NDArray[np.float64]) -> int:
    best = 0
    for label in range(len(values)):
        if values[label] > values[best]:
            best = label
    return best


@inline
def _list_classes(
    own: NDArray[np.float64], values: NDArray[np.float64], least: float, entries: Records, used: int
) -> int:
    for label in range(len(values)):
        entry = entries[u64(used)]
        entry["share"], entry["label"], entry["last"] = max(values[label], 0), label, 0
        used += (own[label] > 0) | (values[label] > least)
    entries[used - 1]["last"] = 1
    return used
