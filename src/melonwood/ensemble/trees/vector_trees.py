"""A forest's trees for several targets: one set of splits, and a vector in each leaf."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._kernels.predict.layout import ENTRY
from melonwood._kernels.vectors.leaves import add_vectors, take_target
from melonwood._threads import slices, thread_map
from melonwood.data.schema import Matrix
from melonwood.ensemble.trees.packed import NO_LEAVES, NO_SKIP, NO_TOTALS, PackedTrees, copy_records
from melonwood.ensemble.trees.walks import threads_for

# Rows are walked in blocks of about this many pairs of tree and row, which bounds the memory.
_BLOCK_PAIRS = 1 << 20


@dataclass(frozen=True, eq=False)
class VectorTrees(PackedTrees):
    """Packed trees in which a leaf's value is its number among its tree's leaves."""

    vectors: NDArray[np.float64] = field(kw_only=True)  # The leaves of all the trees, by outputs

    @classmethod
    def of(cls, trees: PackedTrees, vectors: NDArray[np.float64]) -> Self:
        parts = {part.name: getattr(trees, part.name) for part in fields(PackedTrees)}
        return cls(**parts | {"outputs": vectors.shape[1]}, vectors=vectors)

    @classmethod
    def grown(cls, tree: PackedTrees, vectors: NDArray[np.float64]) -> Self:
        """One tree, whose nodes are taken over, with these as its leaves."""
        tree.nodes["value"][tree.nodes["jump"] == 0] = np.arange(len(vectors))
        return cls.of(tree, vectors)

    def __getitem__(self, trees: slice) -> "VectorTrees":
        first, last, _ = trees.indices(len(self))
        start, end = ((self.node_start[tree] + tree) // 2 for tree in (first, last))
        return self.of(super().__getitem__(trees), self.vectors[start:end])

    def walk(
        self,
        matrix: Matrix,
        n_jobs: int | None,
        skip: NDArray[np.bool_] = NO_SKIP,
        leaves: NDArray[np.int32] = NO_LEAVES,
        totals: NDArray[np.float64] = NO_TOTALS,
    ) -> None:
        """Fill `leaves` and add to `totals`, except for the pairs marked in `skip[tree, row]`."""

        def walk_rows(rows: slice) -> None:
            reached = np.full((len(self), rows.stop - rows.start), -1, np.int32)
            self._numbered.walk(matrix[rows], 1, skip=skip[:, rows].copy(), leaves=reached)
            if leaves.size:
                np.copyto(leaves[:, rows], reached, where=reached >= 0)
            if totals.size:
                add_vectors(self.arrays, self._read_only, reached, totals[rows])

        threads = threads_for(len(matrix) * len(self), n_jobs)
        blocks = slices(len(matrix), max(1, _BLOCK_PAIRS // len(self)), threads)
        thread_map(walk_rows, blocks, threads)

    def of_target(self, outputs: slice) -> PackedTrees:
        """The same trees, in nodes of their own, with only one target's `outputs` as leaves."""
        nodes, width = copy_records(self.nodes), outputs.stop - outputs.start
        entries = np.empty(len(self.vectors) * width + 1 if width > 1 else 0, ENTRY)
        starts = np.zeros(len(self) + 1, np.int64)
        take_target(self.arrays, self._read_only, outputs.start, width, nodes, entries, starts)
        entries = copy_records(entries[: starts[-1]])
        return replace(
            self._numbered, nodes=nodes, entries=entries, entry_start=starts, outputs=width
        )

    def check(self, level_counts: NDArray[np.int64]) -> None:
        """Raise ValueError unless every index that the kernels follow stays within bounds."""
        self._numbered.check(level_counts)
        sizes, is_leaf = np.diff(self.node_start), self.nodes["jump"] == 0
        leaves, numbers = (sizes + 1) // 2, self.nodes["value"][is_leaf]
        is_sound = (
            (sizes % 2).all()
            and self.vectors.shape == (leaves.sum(), self.outputs)
            and np.array_equal(numbers, np.concatenate([np.arange(count) for count in leaves]))
            and np.array_equal(np.add.reduceat(is_leaf, self.node_start[:-1], dtype=int), leaves)
            and np.isfinite(self.vectors).all()
        )
        if not is_sound:
            raise InputError("The forest's leaves are inconsistent.")

    @cached_property
    def _numbered(self) -> PackedTrees:
        """The trees without their vectors."""
        parts = {part.name: getattr(self, part.name) for part in fields(PackedTrees)}
        parts["outputs"] = 1
        return PackedTrees(**parts)

    @cached_property
    def _read_only(self) -> NDArray[np.float64]:
        """`vectors` as kernels take them, which is as they are after a memory-mapped load."""
        view = np.ascontiguousarray(self.vectors).view()
        view.setflags(write=False)
        return view

    def _leaf_values(self) -> NDArray[np.float64]:
        values = np.zeros((len(self.nodes), self.outputs))
        values[self.nodes["jump"] == 0] = self.vectors
        return values
