"""The mean target of every node, recovered from a packed tree's leaves.

Classes are taken one at a time, each through only the splits that hold it. A deep node holds few,
so nothing takes time or room for nodes by classes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import Records, i64, inline, shared, u32, u64
from melonwood._kernels.predict.layout import Packed

# With so few outputs, passing through every split is quicker than finding those that matter.
FEW_OUTPUTS = 8
_HOLDING = np.dtype([("leaf", "<u4"), ("share", "<f4"), ("next", "<u4")], align=True)


class TreeWork(NamedTuple):
    """Scratch space for one tree at a time."""

    listed: NDArray[np.uint32]  # See `list_nodes`.
    means: NDArray[np.float64]  # By node, of the present output
    held: NDArray[np.uint32]  # The splits that may hold the present class, parents first
    parent: NDArray[np.uint32]
    mark: NDArray[np.uint32]  # By node, 1 + the latest class that `held` listed it for
    holdings: Records  # A linked list of leaves for each class. Place 0 ends them all.
    first_holding: NDArray[np.uint32]


def make_tree_work(forest: Packed, outputs: int) -> TreeWork:
    nodes, entries = np.diff(forest.node_start).max(), np.diff(forest.entry_start).max()
    listed, (parent, mark) = np.empty((2, 2, nodes), np.uint32)
    held = listed[0] if outputs <= FEW_OUTPUTS else np.empty_like(mark)
    holdings, first = np.empty(1 + nodes + entries, _HOLDING), np.empty(outputs, np.uint32)
    return TreeWork(listed, np.empty(nodes), held, parent, mark, holdings, first)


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


@shared
def open_tree(forest: Packed, tree: int, work: TreeWork) -> tuple[int, int]:
    """Prepare for `fill_means`. Returns as `list_nodes` does."""
    splits, leaves = list_nodes(forest, tree, work.listed)
    first, outputs = forest.node_start[tree], len(work.first_holding)
    if outputs == 1:
        return splits, leaves
    for i in range(splits):
        node = work.listed[0, i]
        left, right = children(forest, tree, node)
        work.parent[left] = work.parent[right] = node
        work.mark[node] = 0
    for label in range(outputs):
        work.first_holding[label] = 0
    used = i64(0)
    for i in range(leaves):
        leaf = work.listed[1, i]
        value = i64(forest.nodes[u64(first + leaf)]["value"])
        label, share, is_last = value, np.float32(1), True
        while True:
            if value < 0:
                entry = forest.entries[u64(forest.entry_start[tree] - 1 - value)]
                label, share, is_last = i64(entry["label"]), entry["share"], entry["last"] > 0
            used, value = used + 1, value - 1
            holding = work.holdings[u64(used)]
            holding["leaf"], holding["share"] = leaf, share
            holding["next"], work.first_holding[u64(label)] = work.first_holding[u64(label)], used
            if is_last:
                break
    return splits, leaves


@shared
def fill_means(
    forest: Packed, tree: int, weight: NDArray[np.float32], output: int, work: TreeWork
) -> int:
    """Fill `work.means` for the root and the children of the splits in `work.held`; count those.

    Below any other split, the output is 0 throughout. `weight` starts at the tree's root.
    """
    first, outputs, means = forest.node_start[tree], len(work.first_holding), work.means
    nodes = forest.node_start[tree + 1] - first
    splits = work.held[: nodes // 2]
    if outputs == 1:
        for node in range(nodes):
            means[node] = forest.nodes[u64(first + node)]["value"]
    else:
        if outputs > FEW_OUTPUTS and nodes > 1:
            splits = work.held[: _list_held(output, work)]
        means[0] = 0
        for node in splits:
            left, right = children(forest, tree, node)
            means[left] = means[right] = 0
        place = work.first_holding[output]
        while place:
            holding = work.holdings[place]
            means[holding["leaf"]], place = holding["share"], holding["next"]
    for i in range(len(splits)):
        node = splits[u64(len(splits) - 1 - i)]
        left, right = children(forest, tree, node)
        share = np.float64(weight[right]) / max(np.float64(weight[left]) + weight[right], 1e-300)
        means[node] = means[left] + share * (means[right] - means[left])
    return len(splits)


@inline
def is_listed(forest: Packed, tree: int, node: int, output: int, work: TreeWork) -> bool:
    """Whether `node` is among the splits that `fill_means` listed for `output`."""
    is_split = forest.nodes[u64(forest.node_start[tree]) + node]["jump"] > 0
    return is_split & ((len(work.first_holding) <= FEW_OUTPUTS) | (work.mark[node] == output + 1))


@inline
def _list_held(label: int, work: TreeWork) -> int:
    """List the root, and the splits above the leaves of one class. Returns their number."""
    held, count, place = work.held, 1, work.first_holding[label]
    held[0], work.mark[0] = 0, label + 1
    while place:
        holding, low = work.holdings[place], count
        node, place = work.parent[holding["leaf"]], holding["next"]
        while work.mark[node] != label + 1:
            held[u64(count)], work.mark[node] = node, label + 1
            node, count = work.parent[node], count + 1
        high = count - 1
        while low < high:  # They were met from below.
            held[u64(low)], held[u64(high)] = held[u64(high)], held[u64(low)]
            low, high = low + 1, high - 1
    return count


@inline
def lay_out(
    forest: Packed,
    tree: int,
    splits: NDArray[np.uint32],
    size: NDArray[np.uint32],
    start: NDArray[np.uint32],
) -> None:
    """Given each leaf's `size`, give every node a run of places: those of its leaves, in order."""
    for i in range(len(splits)):
        node = splits[u64(len(splits) - 1 - i)]
        left, right = children(forest, tree, node)
        size[node] = size[left] + size[right]
    start[0] = u32(0)
    for node in splits:
        left, right = children(forest, tree, node)
        start[left], start[right] = start[node], start[node] + size[left]
