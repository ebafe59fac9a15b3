"""The mean target of every node, recovered from a packed tree's leaves."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import inline, u64
from melonwood._kernels.predict.layout import Packed
from melonwood._kernels.predict.leaves import add_probabilities


@inline
def list_nodes(forest: Packed, tree: int, listed: NDArray[np.uint32]) -> tuple[int, int]:
    """Put the tree's splits in `listed[0]` and its leaves in `listed[1]`; count both.

    Loops over these lists are spared a branch that no processor could predict.
    """
    first = forest.node_start[tree]
    splits = leaves = 0
    for node in range(forest.node_start[tree + 1] - first):
        listed[0, u64(splits)] = listed[1, u64(leaves)] = node
        is_split = forest.nodes[u64(first + node)]["jump"] > 0
        splits, leaves = splits + is_split, leaves + (not is_split)
    return splits, leaves


@inline
def children(forest: Packed, tree: int, node: int) -> tuple[int, int]:
    left = node + forest.nodes[u64(forest.node_start[tree]) + node]["jump"]
    return left, left + u64(1)


@inline
def fill_means(
    forest: Packed,
    tree: int,
    weight: NDArray[np.float32],
    listed: NDArray[np.uint32],
    means: NDArray[np.float64],
) -> tuple[int, int]:
    """Fill `means[node, output]`, given this tree's node weights. Returns as `list_nodes` does."""
    first, outputs = forest.node_start[tree], means.shape[1]
    splits, leaves = list_nodes(forest, tree, listed)
    for i in range(leaves):
        leaf = listed[1, i]
        if outputs == 1:
            means[leaf, 0] = forest.nodes[u64(first + leaf)]["value"]
        else:
            for output in range(outputs):
                means[leaf, output] = 0
            add_probabilities(forest, tree, u64(first + leaf), means[leaf])
    for i in range(splits):
        node = listed[0, u64(splits - 1 - i)]
        left, right = children(forest, tree, node)
        share = np.float64(weight[right]) / max(np.float64(weight[left]) + weight[right], 1e-300)
        for output in range(outputs):
            means[node, output] = means[left, output] + share * (
                means[right, output] - means[left, output]
            )
    return splits, leaves
