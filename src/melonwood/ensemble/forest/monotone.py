"""Making a forest's trees keep monotonic constraints."""

from dataclasses import replace

import numpy as np

from melonwood._kernels.predict.leaves import write_leaves
from melonwood._model.monotone import Directions
from melonwood._progress import track
from melonwood._threads import thread_map
from melonwood.ensemble.trees.packed import PackedTrees
from melonwood.tree.monotone import boxed, ordered_values

# A deep tree's leaves are noisy. With these rounds, pools fit about as well as the best ones do.
_LEVELLING_ROUNDS = 2


def made_monotone(
    trees: PackedTrees, directions: Directions, hard: bool, threads: int
) -> PackedTrees:
    """The trees, in the same memory, with leaves that keep the limits. With `hard`, leaves vote.

    Each leaf then holds one number: for two classes, the probability of the second.
    """

    def order(index: int) -> None:
        tree = trees[index : index + 1]
        nodes, leaves = tree.nodes, np.zeros((len(tree.nodes), tree.outputs))
        write_leaves(tree.arrays, leaves)
        slot, is_leaf = nodes["slot"].astype(np.int32), nodes["jump"] == 0
        left = (np.arange(len(nodes)) + nodes["jump"]) * ~is_leaf
        found = boxed((slot >> 1) - 1, nodes["value"], left, slot & 1, leaves[:, -1], tree.weights)
        values = ordered_values(found, directions, _LEVELLING_ROUNDS)[is_leaf]
        nodes["value"][is_leaf] = values > 0.5 if hard else values
        advance(1)

    with track("Enforcing the constraints", len(trees)) as advance:
        thread_map(order, range(len(trees)), threads)
    entries, starts = trees.entries[:0].copy(), np.zeros_like(trees.entry_start)
    return replace(trees, outputs=1, entries=entries, entry_start=starts)
