"""A forest's tree, which cuts a category by keys, in the terms of a single one."""

from dataclasses import replace

import numpy as np

from melonwood._model.links import Numbers
from melonwood.tree.structure import Tree, ranges


def key_bounds(tree: Tree, column: int) -> tuple[Numbers, Numbers]:
    """For each node: the keys of `column` that reach it are above one, and at most the other."""
    cut, is_bounded = tree.threshold[tree.parent], tree.column[tree.parent] == column
    branch = np.arange(len(tree)) - tree.first_child[tree.parent]  # The root's is negative.
    low = tree.along_paths(np.maximum, np.where(is_bounded & (branch == 1), cut, -np.inf))
    high = tree.along_paths(np.minimum, np.where(is_bounded & (branch == 0), cut, np.inf))
    return low, high


def with_listed_levels(tree: Tree) -> Tree:
    """`tree` with each split on a category listing the levels that can reach it.

    It is the same tree for every row but one with an unseen level, which now counts as missing.
    """
    if not tree.level_keys:
        return tree
    missing_branch, parts = tree.missing_branch.copy(), []
    for column, keys in tree.level_keys.items():
        nodes, order = np.flatnonzero(tree.column == column), np.argsort(keys[1:-1])
        low, high = key_bounds(tree, column)
        first, last = np.searchsorted(keys[1:-1][order], [low[nodes], high[nodes]], side="right")
        # A split that listed no level would pass for one on a number.
        first = np.minimum(first, len(order) - 1)
        counts = np.maximum(last - first, 1)
        owners, levels = np.repeat(nodes, counts), order[ranges(first, counts)]
        parts.append([owners, levels, keys[1 + levels] > tree.threshold[owners]])
        missing_branch[nodes] = keys[0] > tree.threshold[nodes]
    listed = np.hstack(parts).astype(np.int32)
    owners, levels, branches = listed[:, np.lexsort((listed[1], listed[0]))]
    return replace(
        tree,
        missing_branch=missing_branch,
        level_start=np.searchsorted(owners, np.arange(len(tree) + 1)),
        levels=levels.copy(),
        level_branch=branches.copy(),
        level_keys={},
    )
