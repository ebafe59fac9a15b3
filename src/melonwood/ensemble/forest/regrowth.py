"""A forest's warm start: adding trees to those that it has, as they were before smoothing."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib import hash as digest
from numpy.typing import NDArray

from melonwood.ensemble.common.bags import Bags
from melonwood.ensemble.common.warm_start import NothingToAdd, continued
from melonwood.ensemble.trees.grown import Grown, fractions
from melonwood.ensemble.trees.packed import copy_records
from melonwood.ensemble.trees.training import Training
from melonwood.ensemble.trees.vector_trees import VectorTrees

if TYPE_CHECKING:
    from melonwood.ensemble.forest.base import Forest


def keep_unsmoothed(forest: Any, grown: Grown, data: Training) -> None:
    forest._cache["unsmoothed"] = _copied(grown), digest(data.target)


def _copied(grown: Grown) -> Grown:
    """The trees in memory of their own, since smoothing writes into the nodes."""
    if isinstance(grown.trees, VectorTrees):
        return replace(grown, trees=replace(grown.trees, vectors=grown.trees.vectors.copy()))
    return replace(grown, trees=replace(grown.trees, nodes=copy_records(grown.trees.nodes)))


def add_trees(
    forest: "Forest",
    grow: Callable[[Bags], Grown],
    data: Training,
    planned: Bags,
    sample_weight: NDArray[np.float64],
) -> None:
    """On the same rows, end as one fit would. On others, put new trees beside the old ones."""
    forest._require_earlier_targets()
    earlier, total = forest._earlier, forest.n_estimators
    new = replace(planned, seeds=planned.seeds[len(earlier) :])
    bags = continued(earlier.bags_, planned) if forest._has_earlier_rows() else None
    if bags and (grown := _unsmoothed_trees(earlier, data, grow)):
        parts = [grown, grow(new)] if len(new.seeds) else [grown]
        forest._require_like_earlier("criterion", len({p.trees.outputs for p in parts}) == 1)
        forest._adopt_and_keep(Grown.join(parts, total), data, bags, sample_weight)
        return
    if not len(new.seeds):
        raise NothingToAdd
    forest._require_like_earlier("rows", not forest.target_names_)
    # Nothing is scored or calibrated: the old trees may have seen any of these rows.
    forest.trees_ = forest._finish(grow(new), data, new).trees
    forest._require_like_earlier("criterion", earlier.trees_.outputs == forest.trees_.outputs)
    forests = earlier, forest
    parts = [
        Grown(one.trees_, len(one.trees_) * one.impurity_importances_[None]) for one in forests
    ]
    joined = Grown.join(parts, total)
    forest.feature_importances_ = forest.impurity_importances_ = fractions(joined.gains.sum(axis=0))
    # The old trees may have had other limits.
    forest.trees_ = forest._within_limits(joined.trees)
    forest.bags_ = forest.out_of_bag_ = None


def _unsmoothed_trees(
    forest: "Forest", data: Training, grow: Callable[[Bags], Grown]
) -> Grown | None:
    """The trees of a forest that was fitted on these rows and targets, or else None.

    A fit with `warm_start` keeps them. Otherwise they are grown again from their seeds, which
    gives other trees if the target or a parameter has changed.
    """
    if kept := forest._cache.get("unsmoothed"):
        grown, target = kept
        return grown if target == digest(data.target) else None
    assert forest.bags_ is not None
    grown = grow(forest.bags_)
    again = forest._pruned(_copied(grown))
    if not forest.target_names_:  # Several keep their leaves apart from the nodes.
        again = forest._with_final_leaves(again, data)
    new, old = again.trees, forest.trees_
    is_same = np.array_equal(new.nodes, old.nodes) and np.array_equal(new.entries, old.entries)
    return grown if is_same else None
