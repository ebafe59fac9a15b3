"""From grown trees, which cut bins, to fitted ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.boosting.layout import GrownTrees
from melonwood._kernels.predict.layout import ENTRY, NODE
from melonwood.boosting.features import Features
from melonwood.boosting.trees import BoostedTrees
from melonwood.ensemble.trees.packed import PackedTrees, copy_records, starts_of


@dataclass(frozen=True, eq=False)
class Batch:
    """The trees of some rounds, laid end to end, those of one output after another's."""

    nodes: NDArray[np.void]
    weights: NDArray[np.float32]  # Of the training rows in each node
    sizes: NDArray[np.int64]  # Outputs by rounds
    columns: NDArray[np.intp]  # Of the splits
    gains: NDArray[np.float64]

    @classmethod
    def of(
        cls, trees: GrownTrees, features: Features, factor: float, weight_scale: float
    ) -> "Batch":
        """The leaves are multiplied by `factor`."""
        order = np.arange(len(trees.sizes)).reshape(-1, features.outputs).T
        sizes = trees.sizes[order]
        starts = starts_of(sizes)
        shifts = np.repeat(order.ravel() * trees.nodes.shape[1] - starts[:-1], sizes.ravel())
        grown = trees.nodes.take(np.arange(starts[-1]) + shifts)

        feature, is_split = grown["feature"].astype(np.intp), grown["jump"] > 0
        column, is_number = features.columns[feature], feature < len(features.sources)
        threshold = grown["cut"].astype(np.float64)  # A category's key is its bin.
        sources = features.sources.take(feature[is_number])
        last_left = np.minimum(grown["cut"][is_number], sources["count"]) - 1
        threshold[is_number] = features.edges[sources["start"] + last_left]
        # In a category, a missing value has a key as a level does.
        missing_right = grown["missing_right"] & is_number

        nodes = np.empty(len(grown), NODE)
        nodes["value"] = np.where(is_split, threshold, grown["value"] * factor)
        nodes["slot"], nodes["jump"] = (2 * (column + 1) + missing_right) * is_split, grown["jump"]
        weights = (grown["weight"] / weight_scale).astype(np.float32)
        return cls(nodes, weights, sizes, column[is_split], grown["gain"][is_split])


def pack(
    batches: Sequence[Batch], level_keys: NDArray[np.uint16], level_start: NDArray[np.int64]
) -> BoostedTrees:
    """All the trees, in order. `level_keys` has a row for each output."""
    starts = [starts_of(batch.sizes.sum(axis=1)) for batch in batches]

    def of_output(output: int) -> PackedTrees:
        parts = [(b, slice(s[output], s[output + 1])) for b, s in zip(batches, starts, strict=True)]
        sizes = np.concatenate([batch.sizes[output] for batch in batches])
        return PackedTrees(
            nodes=copy_records(*(batch.nodes[part] for batch, part in parts)),
            node_start=starts_of(sizes),
            entries=np.empty(0, ENTRY),
            entry_start=np.zeros(len(sizes) + 1, np.int64),
            level_keys=level_keys[[output]],
            level_start=level_start,
            outputs=1,
            node_weight=np.concatenate([batch.weights[part] for batch, part in parts]),
        )

    return BoostedTrees(tuple(map(of_output, range(len(level_keys)))))
