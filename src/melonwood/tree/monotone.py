"""Making a finished tree keep monotonic constraints."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.monotone import BOXED, RANGE, Search, order_leaves
from melonwood._kernels.predict.route import LAST_BIT
from melonwood._model.monotone import Directions
from melonwood.tree.structure import LEAF, Tree

_ALL = ~np.uint64(0)


def ordered_values(nodes: Any, directions: Directions, rounds: int) -> NDArray[np.float64]:
    """For a tree of `BOXED` nodes: values near those of its leaves that keep the limits."""
    search = Search(
        directions=np.array(directions),
        limited=np.flatnonzero(directions),
        box=np.empty(len(directions), RANGE),
        outer=np.empty(len(nodes), RANGE),
        path=np.empty(len(nodes), np.uint32),
        waiting=np.empty(len(nodes) + 1, np.uint32),
    )
    order_leaves(nodes, search, rounds)
    return nodes["value"]


def boxed(
    column: Any, threshold: Any, left: Any, missing_right: Any, value: Any, weight: Any
) -> Any:
    """`BOXED` nodes for splits on numbers. `left` is each node's first child, or 0."""
    nodes = np.empty(len(column), BOXED)
    nodes["column"], nodes["threshold"], nodes["left"] = column, threshold, left
    nodes["left_bits"], nodes["right_bits"] = 1 - missing_right, missing_right
    nodes["value"], nodes["weight"] = value, weight
    return nodes


def made_monotone(tree: Tree, directions: Directions | None) -> Tree:
    """The binary tree with the leaves that break a limit pooled, and no split that parts nothing.

    A pool predicts the mean of its training rows: the number, or the second class's probability.
    """
    if directions is None or len(tree) == 1:
        return tree
    is_leaf, own = tree.column == LEAF, tree.value[:, -1]
    nodes = boxed(
        tree.column,
        tree.threshold,
        tree.first_child * ~is_leaf,
        tree.missing_branch,
        own,
        tree.weight,
    )
    _mark_levels(tree, nodes)
    values = ordered_values(nodes, directions, rounds=0)
    moved = tree.over_subtrees(is_leaf & (values != own)) > 0
    means = tree.over_subtrees(is_leaf * tree.weight * values) / tree.weight
    # Beside its mean, each node learns whether its leaves are all one pool.
    low, high = _range_of_leaves(tree, values)
    means = np.where(low == high, low, means.clip(low, high))
    value = np.column_stack([1 - means, means][-tree.value.shape[1] :])
    pooled = replace(tree, value=np.where(moved[:, None], value, tree.value))
    return pooled.keeping(~moved | (low < high))


def _mark_levels(tree: Tree, nodes: Any) -> None:
    """A bit for each level. Later levels share them, which can only make more leaves neighbours."""
    listed = tree.listed_levels
    owner, is_category = np.repeat(np.arange(len(tree)), listed), listed > 0
    bits = np.uint64(1) << (tree.levels % LAST_BIT).astype(np.uint64)
    # Missing values take with them all the levels that are not listed as going the other way.
    apart = tree.level_branch != tree.missing_branch[owner]
    bits_apart = np.zeros(len(tree), np.uint64)
    np.bitwise_or.at(bits_apart, owner[apart], bits[apart])
    is_shared = np.isin(tree.column, tree.column[owner[tree.levels >= LAST_BIT]])
    with_missing = np.where(is_shared, _ALL, ~bits_apart)
    for side, branch in ("left_bits", 0), ("right_bits", 1):
        taken = np.where(tree.missing_branch == branch, with_missing, bits_apart)
        nodes[side][is_category] = taken[is_category]
    nodes["threshold"][is_category] = np.nan


def _range_of_leaves(
    tree: Tree, values: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The least and the greatest value under each node."""
    low, high = values.copy(), values.copy()
    splits = tree.splits[np.argsort(-tree.depth[tree.splits], kind="stable")]
    for level in np.split(splits, np.flatnonzero(np.diff(tree.depth[splits])) + 1):
        left = tree.first_child[level]
        low[level] = np.minimum(low[left], low[left + 1])
        high[level] = np.maximum(high[left], high[left + 1])
    return low, high
