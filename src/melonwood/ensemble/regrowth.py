"""A forest's warm start: its trees as they were grown, before they were smoothed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import hash as digest

from melonwood.ensemble.bags import Bags
from melonwood.ensemble.growing import Grown, Training
from melonwood.ensemble.packed import copy_records
from melonwood.ensemble.vector_trees import VectorTrees


def keep_unsmoothed(forest: Any, grown: Grown, data: Training) -> None:
    forest._cache["unsmoothed"] = _copied(grown), digest(data.target)


def _copied(grown: Grown) -> Grown:
    """The trees in memory of their own, since smoothing writes into the nodes."""
    if isinstance(grown.trees, VectorTrees):
        return replace(grown, trees=replace(grown.trees, vectors=grown.trees.vectors.copy()))
    return replace(grown, trees=replace(grown.trees, nodes=copy_records(grown.trees.nodes)))


def unsmoothed_trees(forest: Any, data: Training, grow: Callable[[Bags], Grown]) -> Grown | None:
    """The trees of a forest that was fitted on these rows and targets, or else None.

    A fit with `warm_start` keeps them. Otherwise they are grown again from their seeds, which
    gives other trees if the target or a parameter has changed.
    """
    if kept := forest._cache.get("unsmoothed"):
        grown, target = kept
        return grown if target == digest(data.target) else None
    grown = grow(forest.bags_)
    again = forest._pruned(_copied(grown))
    if not forest.target_names_:  # Several keep their leaves apart from the nodes.
        again = forest._with_final_leaves(again, data)
    trees = again.trees, forest.trees_
    pairs = [one.nodes for one in trees], [one.entries for one in trees]
    return grown if all(np.array_equal(*pair) for pair in pairs) else None
