"""A forest's warm start: its trees as they were grown, before they were smoothed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from melonwood._threads import thread_count
from melonwood.ensemble.bags import Bags
from melonwood.ensemble.growing import Grown, Training
from melonwood.ensemble.packed import copy_records
from melonwood.ensemble.smoothing import smooth


def copied(grown: Grown) -> Grown:
    """The trees in memory of their own, since smoothing writes into the nodes."""
    return replace(grown, trees=replace(grown.trees, nodes=copy_records(grown.trees.nodes)))


def unsmoothed_trees(forest: Any, data: Training, grow: Callable[[Bags], Grown]) -> Grown | None:
    """The trees of a forest that was fitted on these rows. None if they cannot be had.

    A fit with `warm_start` keeps them. Otherwise they are grown again from their seeds, which
    gives other trees if the target or a parameter has changed.
    """
    if kept := forest._cache.get("unsmoothed"):
        return kept
    grown, hard = grow(forest.bags_), getattr(forest, "voting", None) == "hard"
    threads = thread_count(forest.n_jobs)
    again = smooth(forest._pruned(copied(grown)), data, forest.smoothing_, hard, threads).trees
    pairs = ((again.nodes, forest.trees_.nodes), (again.entries, forest.trees_.entries))
    return grown if all(np.array_equal(*pair) for pair in pairs) else None
