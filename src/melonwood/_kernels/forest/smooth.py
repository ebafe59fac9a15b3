"""Smoothing: each step down a tree counts for n / (n + m), n being the parent's weight."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.forest.node_means import (
    TreeWork,
    children,
    fill_means,
    is_listed,
    lay_out,
    open_tree,
)
from melonwood._kernels.jit import Records, i64, inline, kernel, shared, u64
from melonwood._kernels.predict.layout import Packed


@kernel
def smooth_numbers(
    forest: Packed,
    node_weight: NDArray[np.float32],
    strength: float,
    overall: float,
    hard: bool,
    work: TreeWork,
    smoothed: NDArray[np.float64],
    nodes: Records,
) -> None:
    """Write smoothed leaves into `nodes`, which are the forest's. With `hard`, leaves vote."""
    for tree in range(len(forest.node_start) - 1):
        first, (_, leaves) = forest.node_start[tree], open_tree(forest, tree, work)
        _smooth(forest, tree, node_weight[first:], strength, overall, i64(0), work, smoothed)
        for leaf in work.listed[1, :leaves]:
            value = np.float64(smoothed[leaf] > 0.5) if hard else smoothed[leaf]
            nodes[u64(first + leaf)]["value"] = value


@kernel
def smooth_classes(
    forest: Packed,
    node_weight: NDArray[np.float32],
    strength: float,
    overall: NDArray[np.float64],
    hard: bool,
    least_share: float,
    work: TreeWork,
    smoothed: NDArray[np.float64],
    runs: NDArray[np.uint32],
    found: Records,
    owner: NDArray[np.uint32],
    nodes: Records,
    entries: Records,
    entry_start: NDArray[np.int64],
) -> None:
    """The same for leaves of classes.

    A leaf lists the classes that it holds, and others whose share has grown past `least_share`.
    They are `found` by class, and then sorted into `entries` by the leaves that are their `owner`.
    """
    size, start, ordered, ends, ending = runs[0], runs[1], runs[2], runs[3], runs[4]
    for tree in range(len(forest.node_start) - 1):
        first, (splits, leaves) = forest.node_start[tree], open_tree(forest, tree, work)
        for leaf in work.listed[1, :leaves]:
            size[leaf], ends[leaf] = 1, 0
        lay_out(forest, tree, work.listed[0, :splits], size, start)
        for leaf in work.listed[1, :leaves]:
            ordered[start[leaf]] = leaf
            if hard:
                found[leaf]["share"], found[leaf]["label"] = 0, 0

        count, weight = i64(0), node_weight[first:]
        for label in range(len(overall)):
            held = _smooth(forest, tree, weight, strength, overall[label], label, work, smoothed)
            # The class takes no further step below these nodes, so all their leaves share a value.
            ending[0] = 0
            endings = i64(not splits and (work.means[0] > 0 or smoothed[0] > least_share))
            for node in work.held[:held]:
                for child in children(forest, tree, node):
                    ending[u64(endings)] = child
                    counts = (work.means[child] > 0) | (smoothed[child] > least_share)
                    endings += counts & (not is_listed(forest, tree, child, label, work))
            for node in ending[:endings]:
                share = np.float32(max(smoothed[node], 0))
                for leaf in ordered[start[node] : start[node] + size[node]]:
                    if not hard:
                        entry, owner[u64(count)] = found[u64(count)], leaf
                        entry["share"], entry["label"] = share, label
                        count, ends[leaf] = count + 1, ends[leaf] + 1
                    elif share > found[leaf]["share"]:
                        found[leaf]["share"], found[leaf]["label"] = share, label

        own, used = entries[entry_start[tree] :], i64(0)
        for leaf in work.listed[1, :leaves]:
            nodes[u64(first + leaf)]["value"] = i64(found[leaf]["label"]) if hard else -1 - used
            start[leaf], used = used, used + ends[leaf]
            ends[leaf] = used
        for i in range(count):
            leaf = owner[i]
            entry, start[leaf] = own[start[leaf]], start[leaf] + 1
            entry["share"], entry["label"] = found[i]["share"], found[i]["label"]
            entry["last"] = start[leaf] == ends[leaf]
        entry_start[tree + 1] = entry_start[tree] + used


@shared
def _smooth(
    forest: Packed,
    tree: int,
    weight: NDArray[np.float32],
    strength: float,
    overall: float,
    output: int,
    work: TreeWork,
    smoothed: NDArray[np.float64],
) -> int:
    """`fill_means`, with `smoothed` filled for the same nodes."""
    splits, means = fill_means(forest, tree, weight, output, work), work.means
    # A bag's own mean leans away from the rows that it left out. Were it kept whole while the
    # steps shrink, it would rank those rows backwards.
    smoothed[0] = means[0] - _doubt(strength, weight[0]) * (means[0] - overall)
    for node in work.held[:splits]:
        trust = 1 - _doubt(strength, weight[node])
        for child in children(forest, tree, node):
            smoothed[child] = smoothed[node] + trust * (means[child] - means[node])
    return splits


@inline
def _doubt(strength: float, weight: float) -> float:
    return strength / max(weight + strength, 1e-300)
