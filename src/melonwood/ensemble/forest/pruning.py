"""Cost-complexity pruning of a forest's trees."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from melonwood._kernels.predict.layout import ENTRY, NODE
from melonwood.ensemble.forest.impurity import with_impurity
from melonwood.ensemble.trees.grown import Grown
from melonwood.ensemble.trees.packed import PackedTrees, starts_of
from melonwood.ensemble.trees.vector_trees import VectorTrees
from melonwood.tree.pruning import WeakestLinks
from melonwood.tree.structure import LEAF, Tree


def pruned(grown: Grown, forest: Any) -> Grown:
    """Each unsmoothed tree's best subtree at the forest's `ccp_alpha`."""
    count = len(grown.trees)
    return Grown.join((_pruned(grown[n : n + 1], forest) for n in range(count)), count)


def _pruned(grown: Grown, forest: Any) -> Grown:
    (tree,) = grown.trees
    means = forest.link.steps[0].apply(tree.value).reshape(len(tree), -1)
    tree = with_impurity(tree, forest, means)
    links = WeakestLinks(tree, forest.schema_.level_counts)
    tree = links.subtree(int(links.step_at(forest.ccp_alpha / tree.unit / tree.unit)))
    gains: Any = np.bincount(tree.column[tree.splits], tree.falls, grown.gains.shape[1])
    gains = csr_array(gains[None]) if issparse(grown.gains) else gains[None]
    return Grown(_packed(tree, grown.trees), gains)


def _packed(tree: Tree, source: PackedTrees) -> PackedTrees:
    """A subtree of the one tree in `source`, in the same layout."""
    nodes, is_leaf = np.zeros(len(tree), NODE), tree.column == LEAF
    nodes["slot"] = np.where(is_leaf, 0, 2 * tree.column + 2 + tree.missing_branch)
    nodes["jump"] = np.where(is_leaf, 0, tree.first_child - np.arange(len(tree)))
    nodes["value"] = np.where(is_leaf, tree.value[:, 0], tree.threshold)
    entries = np.empty(0, ENTRY)
    if isinstance(source, VectorTrees):
        nodes["value"][is_leaf] = np.arange(is_leaf.sum())
        source = replace(source, vectors=tree.value[is_leaf])
    elif source.outputs > 1:
        leaf, label = np.nonzero(tree.value[is_leaf])
        entries, starts = np.zeros(len(leaf), ENTRY), starts_of(np.bincount(leaf))
        entries["share"], entries["label"] = tree.value[is_leaf][leaf, label], label
        entries["last"][starts[1:] - 1] = 1
        nodes["value"][is_leaf] = -1 - starts[:-1]
    return replace(
        source,
        nodes=nodes,
        node_start=starts_of([len(nodes)]),
        entries=entries,
        entry_start=starts_of([len(entries)]),
        node_weight=tree.weight.astype(np.float32),
    )
