"""Smoothing a forest's vectors, and scoring its columns: `forest/smooth.py` and `oob_gains.py`.

Each output is a target of its own, but all share one pass over a tree.
"""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.forest.node_means import children, list_nodes
from melonwood._kernels.jit import inline, kernel, u32, u64
from melonwood._kernels.predict.layout import Packed
from melonwood._kernels.vectors.leaves import first_leaf

Numbers = NDArray[np.float64]


@kernel
def smooth_vectors(
    forest: Packed,
    node_weight: NDArray[np.float32],
    vectors: Numbers,
    strengths: Numbers,
    overall: Numbers,
    scales: Numbers,
    listed: NDArray[np.uint32],
    means: Numbers,
    shifts: Numbers,
    gains: Numbers,
) -> None:
    """Smooth `vectors` in place, each output with its own strength.

    What the splits gained in the bags' squared error is added to `gains[column, output]`.
    """
    for tree in range(len(forest.node_start) - 1):
        weight, own = node_weight[forest.node_start[tree] :], vectors[first_leaf(forest, tree) :]
        splits, leaves = _fill_means(forest, tree, weight, own, listed, means)
        for output in range(len(strengths)):
            doubt = strengths[output] / max(weight[0] + strengths[output], 1e-300)
            shifts[0, output] = doubt * (overall[output] - means[0, output])
        for i in range(splits):
            node = listed[0, i]
            left, right = children(forest, tree, node)
            column, whole = _column(forest, tree, node), max(np.float64(weight[node]), 1e-300)
            balance = np.float64(weight[left]) * weight[right] / whole
            for output in range(len(strengths)):
                doubt = strengths[output] / (whole + strengths[output])
                mean, shift = means[node, output], shifts[node, output]
                low, high = means[left, output], means[right, output]
                shifts[left, output] = shift - doubt * (low - mean)
                shifts[right, output] = shift - doubt * (high - mean)
                gains[column, output] += balance * ((high - low) * scales[output]) ** 2
        for leaf in range(leaves):
            for output in range(len(strengths)):
                own[leaf, output] += shifts[listed[1, leaf], output]


@kernel
def add_oob_gains_by_output(
    forest: Packed,
    node_weight: NDArray[np.float32],
    vectors: Numbers,
    leaves: NDArray[np.int32],
    truth: Numbers,
    weights: Numbers,
    scales: Numbers,
    listed: NDArray[np.uint32],
    means: Numbers,
    oob: Numbers,
    gains: Numbers,
) -> None:
    """Add to `gains[column, output]`, from the pairs with `leaves[tree, row] >= 0`."""
    outputs = len(scales)
    for tree in range(len(leaves)):
        weight, own = node_weight[forest.node_start[tree] :], vectors[first_leaf(forest, tree) :]
        splits, leaf_count = _fill_means(forest, tree, weight, own, listed, means)
        for i in range(leaf_count):
            for output in range(outputs + 1):
                oob[listed[1, i], output] = 0
        for row in range(len(truth)):
            if leaves[tree, row] >= 0:
                leaf = u32(leaves[tree, row])
                oob[leaf, outputs] += weights[row]
                for output in range(outputs):
                    deviation = (truth[row, output] - means[0, output]) * scales[output]
                    oob[leaf, output] += weights[row] * deviation
        for i in range(splits):
            node = listed[0, u64(splits - 1 - i)]
            left, right = children(forest, tree, node)
            left_weight, right_weight = oob[left, outputs], oob[right, outputs]
            column, balance = _column(forest, tree, node), np.float64(weight[left]) * weight[right]
            if left_weight > 0 and right_weight > 0:
                balance /= max(weight[node] * left_weight * right_weight, 1e-300)
                for output in range(outputs):
                    difference = oob[left, output] * right_weight - oob[right, output] * left_weight
                    step = (means[left, output] - means[right, output]) * scales[output]
                    gains[column, output] += balance * step * difference
            for output in range(outputs + 1):
                oob[node, output] = oob[left, output] + oob[right, output]


@inline
def _fill_means(
    forest: Packed,
    tree: int,
    weight: NDArray[np.float32],
    vectors: Numbers,
    listed: NDArray[np.uint32],
    means: Numbers,
) -> tuple[int, int]:
    """`fill_means`, from this tree's `vectors`."""
    splits, leaves = list_nodes(forest, tree, listed)
    for leaf in range(leaves):
        for output in range(means.shape[1]):
            means[listed[1, leaf], output] = vectors[leaf, output]
    for i in range(splits):
        node = listed[0, u64(splits - 1 - i)]
        left, right = children(forest, tree, node)
        share = np.float64(weight[right]) / max(np.float64(weight[left]) + weight[right], 1e-300)
        for output in range(means.shape[1]):
            low = means[left, output]
            means[node, output] = low + share * (means[right, output] - low)
    return splits, leaves


@inline
def _column(forest: Packed, tree: int, node: int) -> int:
    return u64((forest.nodes[u64(forest.node_start[tree] + node)]["slot"] >> 1) - 1)
