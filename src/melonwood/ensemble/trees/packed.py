"""The fitted trees of a forest or a booster, laid end to end."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from melonwood._errors import InputError
from melonwood._kernels.predict.layout import ENTRY, NODE, Packed
from melonwood._kernels.predict.leaves import write_leaves
from melonwood._model.fitted import PickledWithoutCaches
from melonwood._threads import slices, thread_count, thread_map
from melonwood.data.schema import Matrix
from melonwood.ensemble.trees import walks
from melonwood.tree.structure import LEAF, Tree

NO_SKIP = np.empty((0, 0), np.bool_)
NO_LEAVES = np.empty((0, 0), np.int32)
NO_TOTALS = np.empty((0, 0))

_CHECKED_AT_ONCE = 1 << 16  # Nodes


@dataclass(frozen=True, eq=False)
class PackedTrees(PickledWithoutCaches):
    """Trees laid end to end. `_kernels/predict/layout.py` describes a node and an entry.

    A tree treats a category as a number of its own: `level_keys[tree, level_start[column] + i]`,
    where i is 0 for NaN and 1 + the code otherwise. Other columns have no keys. If there is
    only one row of keys, all the trees share it.
    """

    nodes: NDArray[np.void]
    node_start: NDArray[np.int64]  # Where each tree starts, and where the last one ends
    entries: NDArray[np.void]  # The class probabilities of mixed leaves
    entry_start: NDArray[np.int64]
    level_keys: NDArray[np.uint16]
    level_start: NDArray[np.int64]
    outputs: int  # The number of classes if leaves hold classes; 1 if they hold numbers
    node_weight: NDArray[np.float32] | None = None  # Of the training rows; format 1 lacks it.

    @staticmethod
    def level_layout(level_counts: NDArray[np.int64]) -> NDArray[np.int64]:
        """`level_start` for these columns: room for NaN, each level, and an unseen level."""
        return starts_of(np.where(level_counts > 0, level_counts + 2, 0))

    def __len__(self) -> int:
        return len(self.node_start) - 1

    def __getitem__(self, trees: slice) -> "PackedTrees":
        """A run of the trees, sharing their memory."""
        first, last, _ = trees.indices(len(self))
        nodes, entries = self.node_start[first : last + 1], self.entry_start[first : last + 1]
        weights = self.node_weight
        return replace(
            self,
            nodes=self.nodes[nodes[0] : nodes[-1]],
            node_start=nodes - nodes[0],
            entries=self.entries[entries[0] : entries[-1]],
            entry_start=entries - entries[0],
            level_keys=self.level_keys
            if len(self.level_keys) == 1
            else self.level_keys[first:last],
            node_weight=None if weights is None else weights[nodes[0] : nodes[-1]],
        )

    def __iter__(self) -> Iterator[Tree]:
        return (self[tree : tree + 1]._unpacked() for tree in range(len(self)))

    @property
    def weights(self) -> NDArray[np.float32]:
        """`node_weight`, for what cannot do without it."""
        if self.node_weight is None:
            raise InputError(
                "This forest was saved in format 1, which does not hold the weights of its nodes. "
                "Refit it with this release."
            )
        return self.node_weight

    @cached_property
    def arrays(self) -> Packed:
        """The fields as kernels take them: read-only, as they are after a memory-mapped load."""
        views = [getattr(self, name).view() for name in Packed._fields]
        for view in views:
            view.setflags(write=False)
        return Packed(*views)

    @cached_property
    def crown_weights(self) -> NDArray[np.float32]:
        """`node_weight`, read-only too. Without it, no tree has a crown."""
        weights = np.empty(0, np.float32) if self.node_weight is None else self.node_weight.view()
        weights.setflags(write=False)
        return weights

    def totals(self, matrix: Matrix, n_jobs: int | None) -> NDArray[np.float64]:
        """Rows by outputs: the sum over the trees of each row's leaf."""
        totals = np.zeros((len(matrix), self.outputs))
        self.walk(matrix, n_jobs, totals=totals)
        return totals

    def leaves(self, matrix: Matrix, n_jobs: int | None) -> NDArray[np.int32]:
        """Trees by rows: the number of each row's leaf within its tree."""
        leaves = np.empty((len(self), len(matrix)), np.int32)
        self.walk(matrix, n_jobs, leaves=leaves)
        return leaves

    def walk(
        self,
        matrix: Matrix,
        n_jobs: int | None,
        skip: NDArray[np.bool_] = NO_SKIP,
        leaves: NDArray[np.int32] = NO_LEAVES,
        totals: NDArray[np.float64] = NO_TOTALS,
    ) -> None:
        """Fill `leaves` and add to `totals`, except for the pairs marked in `skip[tree, row]`."""
        walks.walk_trees(self, matrix, n_jobs, skip, leaves, totals)

    def narrowed(self) -> "tuple[NDArray[np.integer], PackedTrees]":
        """The columns that the trees read, and the same trees for a table of only those numbers."""
        width = len(self.level_start) - 1
        is_read = np.bincount(self.nodes["slot"] >> 1, minlength=width + 1)[1:] > 0
        is_read[0] = True  # So that there is one
        return np.flatnonzero(is_read), self.on_columns(is_read.cumsum() - 1, is_read.sum())

    def on_columns(self, places: NDArray[np.integer], width: int) -> "PackedTrees":
        """The same trees for a table of numbers that holds each column at its one of `places`."""
        slots = np.zeros((len(places) + 1, 2), np.uint32)
        slots[1:] = 2 * places[:, None] + [2, 3]
        nodes = copy_records(self.nodes)
        nodes["slot"] = slots.take(nodes["slot"])
        return replace(self, nodes=nodes, level_start=np.zeros(width + 1, np.int64))

    def _unpacked(self) -> Tree:
        """The only tree, in the form of a single one."""
        nodes, count = self.nodes, len(self.nodes)
        slot, jump = nodes["slot"].astype(np.int32), nodes["jump"].astype(np.int32)
        starts, no_levels = self.level_start, np.empty(0, np.int32)
        tree = Tree(
            column=(slot >> 1) - 1,
            threshold=nodes["value"].copy(),
            missing_branch=slot & 1,
            first_child=np.arange(count, dtype=np.int32) + jump,
            child_count=2 * np.sign(jump),
            level_start=np.zeros(count + 1, np.int64),
            levels=no_levels,
            level_branch=no_levels,
            weight=self.weights.astype(np.float64),
            value=self._leaf_values(),
            impurity=np.full(count, np.nan),
            level_keys={
                int(column): self.level_keys[0, starts[column] : starts[column + 1]]
                for column in np.flatnonzero(np.diff(starts))
            },
        )
        weights = np.where(tree.column == LEAF, tree.weight, 0)[:, None]
        means = tree.over_subtrees(weights * tree.value) / tree.over_subtrees(weights)
        tree.value[tree.splits] = means[tree.splits]
        return tree

    def _leaf_values(self) -> NDArray[np.float64]:
        """Nodes by outputs, for the only tree. Splits have 0."""
        values = np.zeros((len(self.nodes), self.outputs))
        write_leaves(self.arrays, values)
        return values

    def check(self, level_counts: NDArray[np.int64]) -> None:
        """Raise ValueError unless every index that the kernels follow stays within bounds."""
        nodes, entries, trees = self.nodes, self.entries, len(self)
        _require(nodes.dtype == NODE and entries.dtype == ENTRY and nodes.ndim == entries.ndim == 1)
        _require(trees > 0 and self.outputs > 0 and len(nodes) < 2**32)
        for starts, total, least in (
            (self.node_start, len(nodes), 1),
            (self.entry_start, len(entries), 0),
        ):
            _require(starts.shape == (trees + 1,) and starts[0] == 0 and starts[-1] == total)
            _require(starts.min() >= 0 and np.diff(starts).min() >= least)
        _require(np.array_equal(self.level_start, self.level_layout(level_counts)))
        _require(self.level_keys.shape in [(rows, self.level_start[-1]) for rows in (1, trees)])
        _require((entries["label"] < self.outputs).all())
        _require(((entries["share"] >= 0) & (entries["share"] < 1.001)).all())
        _require(self.node_weight is None or self.node_weight.shape == nodes.shape)
        runs = slices(trees, max(1, _CHECKED_AT_ONCE * trees // len(nodes)))
        _require(all(thread_map(lambda run: self[run]._walks_end_well(), runs, thread_count(None))))

    def _walks_end_well(self) -> bool:
        """Whether every walk ends, in a leaf whose value can be added, without leaving its tree.

        This is no kernel, which a model's first load would have to wait for.
        """
        slots, jumps = self.nodes["slot"].copy(), self.nodes["jump"].copy()
        is_leaf, roots, entries = jumps == 0, self.node_start[:-1], np.diff(self.entry_start)
        last_children = np.arange(len(jumps))
        last_children += jumps
        last_children += ~is_leaf
        values = (self.nodes["value"].view(np.int64) * is_leaf).view(np.float64)  # 0 at splits
        least, most = np.minimum.reduceat(values, roots), values.max()
        largest = np.finfo(np.float64).max
        low, high = (-entries, self.outputs - 1) if self.outputs > 1 else (-largest, largest)
        return bool(
            (np.maximum.reduceat(last_children, roots) < self.node_start[1:]).all()
            and np.array_equal(slots == 0, is_leaf)
            and not (slots == 1).any()
            and slots.max() < 2 * len(self.level_start)
            and (least >= low).all()
            and most <= high
            and self.entries["last"][self.entry_start[1:][entries > 0] - 1].all()
        )


def _require(condition: Any) -> None:
    if not condition:
        raise InputError("The forest's trees are inconsistent.")


def starts_of(sizes: ArrayLike) -> NDArray[np.int64]:
    """Where each of some runs starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)])


def copy_records(*parts: NDArray[np.void]) -> NDArray[np.void]:
    """The parts in one new array. They go as bytes, since NumPy would copy field by field."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)
