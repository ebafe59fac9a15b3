"""Trees between their growth and their smoothing, joined batch by batch."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import issparse, vstack

from melonwood._kernels.predict.layout import ENTRY, NODE
from melonwood._progress import track
from melonwood._threads import slices
from melonwood.ensemble.trees.packed import PackedTrees, starts_of
from melonwood.ensemble.trees.vector_trees import VectorTrees

_USUAL_CLASSES = 16  # Few nodes hold more, however many there are.


@dataclass(frozen=True, eq=False)
class Grown:
    """Trees as grown, with what smoothing and importance need to know of them."""

    trees: PackedTrees
    gains: Any  # Trees by columns: the fall in impurity within the bag. Sparse if most are 0.

    @classmethod
    def join(cls, parts: Iterable["Grown"], trees: int) -> "Grown":
        """The parts, which hold `trees` trees in all, as one. Each is let go once it is copied."""
        nodes, entries = _GrowableArray(NODE), _GrowableArray(ENTRY)
        keys, weights = _GrowableArray(np.uint16), _GrowableArray(np.float32)
        vectors = _GrowableArray(np.float64)
        node_counts: list[int] = []
        entry_counts: list[int] = []
        gains = []
        with track("Growing trees", trees) as advance:
            for part in parts:
                node_counts += np.diff(part.trees.node_start).tolist()
                entry_counts += np.diff(part.trees.entry_start).tolist()
                done = len(node_counts) / trees
                nodes.add(part.trees.nodes, done)
                entries.add(part.trees.entries, done)
                keys.add(part.trees.level_keys, done)
                weights.add(part.trees.weights, done)
                if isinstance(part.trees, VectorTrees):
                    vectors.add(part.trees.vectors, done)
                gains.append(part.gains)
                advance(len(part.trees))
        packed = replace(
            part.trees,
            nodes=nodes.whole(),
            node_start=starts_of(node_counts),
            entries=entries.whole(),
            entry_start=starts_of(entry_counts),
            level_keys=keys.whole().reshape(trees, part.trees.level_start[-1]),
            node_weight=weights.whole(),
        )
        if isinstance(packed, VectorTrees):
            packed = replace(packed, vectors=vectors.whole().reshape(-1, packed.outputs))
        is_sparse = any(map(issparse, gains))
        return cls(packed, vstack(gains, format="csr") if is_sparse else np.concatenate(gains))

    def __getitem__(self, trees: slice) -> "Grown":
        return Grown(self.trees[trees], self.gains[trees])

    def gain_shares(self) -> NDArray[np.float64]:
        """Each column's share of a tree's gains, summed over the trees. Losses count as 0."""
        gains = self.gains.maximum(0) if issparse(self.gains) else np.maximum(self.gains, 0)
        return (gains / np.maximum(gains.sum(axis=1), 1e-300)[:, None]).sum(axis=0)

    def batches(self, threads: int) -> list[slice]:
        """Runs of trees that take a kernel some milliseconds each."""
        cells = len(self.trees.nodes) * min(self.trees.outputs, _USUAL_CLASSES)
        return slices(len(self.trees), max(1, (len(self.trees) << 20) // cells), threads)


def fractions(gains: NDArray[np.float64]) -> NDArray[np.float64]:
    """Gains as fractions of their total along the last axis. Losses count as nothing."""
    gains = np.maximum(gains, 0)
    return gains / np.maximum(gains.sum(axis=-1, keepdims=True), 1e-300)


class _GrowableArray:
    """Flat arrays of one dtype, joined as they arrive, so that no forest is in memory twice."""

    def __init__(self, dtype: DTypeLike) -> None:
        # Held as bytes, since NumPy would copy records field by field.
        self._dtype, self._bytes, self._used = dtype, np.empty(0, np.uint8), 0

    def add(self, part: NDArray[Any], done: float) -> None:
        """Append `part`, after which about the share `done` of the whole is here."""
        end = self._used + part.nbytes
        if end > len(self._bytes):
            # Room that is never written to costs no memory, so the guess can be generous.
            room = np.empty(end + int(1.25 * (end / done - end)), np.uint8)
            room[: self._used] = self._bytes[: self._used]
            self._bytes = room
        self._bytes[self._used : end] = part.ravel().view(np.uint8)
        self._used = end

    def whole(self) -> NDArray[Any]:
        return self._bytes[: self._used].view(self._dtype)
