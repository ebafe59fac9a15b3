"""The binned table that boosters learn from, and what its bins mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.boosting.bins import SOURCE
from melonwood._kernels.boosting.layout import BLOCK, GROUP, PANEL, BinnedTable
from melonwood._kernels.boosting.sparse import SparseTable
from melonwood._kernels.cells import cells_of
from melonwood._kernels.lanes import WIDTH
from melonwood._threads import slices, thread_map
from melonwood.boosting.binning import Edges, find_edges, write_bins
from melonwood.boosting.categories import FEW_LEVELS, Category
from melonwood.boosting.losses import Loss
from melonwood.data.schema import Matrix
from melonwood.ensemble.trees.packed import PackedTrees, starts_of

_CELLS_AT_ONCE = 1 << 20
_NO_LEVELS = np.empty(0, np.uint16)


@dataclass(frozen=True, eq=False)
class Binned:
    """A table for one set of training rows, whose targets order the categories."""

    table: BinnedTable | SparseTable
    level_keys: NDArray[np.uint16]  # Outputs by levels, as in `PackedTrees`


class Features:
    """The columns that can be split, as bins.

    Numbers come first, those with the most bins first, so that a group's features have about as
    many bins. The categories follow, once for each output.
    """

    def __init__(
        self,
        matrix: Matrix,
        level_counts: NDArray[np.int64],
        monotone: NDArray[np.int8],
        outputs: int,
        max_bins: int,
        threads: int,
    ) -> None:
        self._start(len(matrix), level_counts, outputs)
        self._matrix, self._max_bins = matrix, max_bins
        candidates = np.flatnonzero(level_counts == 0).tolist()
        threads = threads if matrix.size > _CELLS_AT_ONCE // 16 else 1
        found = thread_map(
            lambda column: find_edges(matrix[:, column], max_bins), candidates, threads
        )
        edges = {column: some for column, some in zip(candidates, found, strict=True) if len(some)}
        if not edges and not len(self._categories):
            edges = {0: np.array([np.inf])}
        numbers = sorted(edges, key=lambda column: -len(edges[column]))
        joined = np.concatenate([[], *(edges[column] for column in numbers)])
        self._describe(numbers, [len(edges[column]) for column in numbers], joined, monotone)

        self._bins = np.zeros((len(self.columns), self.padded_rows), np.uint8)
        cells = cells_of(matrix)
        thread_map(
            lambda rows: write_bins(
                cells, rows, self.sources, self.edges, _NO_LEVELS, self._bins, rows.start
            ),
            slices(len(matrix), max(BLOCK, _CELLS_AT_ONCE // matrix.shape[1]), threads),
            threads,
        )

    def _start(self, rows: int, level_counts: NDArray[np.int64], outputs: int) -> None:
        self.rows, self._level_counts, self.outputs = rows, level_counts, outputs
        # Rows are read four bytes at a time, hence some padding always.
        self.padded_rows = (rows + 3 + BLOCK) // BLOCK * BLOCK
        self.level_start = PackedTrees.level_layout(level_counts)
        by_levels = np.argsort(-level_counts, kind="stable")
        self._categories = by_levels[: np.count_nonzero(level_counts)]

    def _describe(
        self,
        numbers: Any,
        counts: Any,
        edges: Edges,
        monotone: NDArray[np.int8],
        starts: Any = None,
    ) -> None:
        """Note the columns of numbers, each with so many of the `edges`, by default in order."""
        self.sources, self.edges = np.zeros(len(numbers), SOURCE), edges
        self.sources["column"], self.sources["count"] = numbers, counts
        self.sources["start"] = starts_of(self.sources["count"])[:-1] if starts is None else starts
        self.columns = np.append(self.sources["column"], np.tile(self._categories, self.outputs))
        self._monotone = np.pad(monotone[self.columns], (0, WIDTH)).astype(np.float32)

    def __len__(self) -> int:
        """How many features a tree can choose from."""
        return len(self.sources) + len(self._categories)

    @property
    def has_categories(self) -> bool:
        return len(self._categories) > 0

    @property
    def has_many_levels(self) -> bool:
        """Whether a category may need each row's turn; see `Category`."""
        return self._level_counts.max() >= FEW_LEVELS

    def padded(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """A value for each row, and zeros up to the length that the kernels read."""
        return np.pad(values, (0, self.padded_rows - self.rows))

    def binned(
        self,
        loss: Loss,
        target: NDArray[np.float32],
        weights: NDArray[np.float32],
        turns: NDArray[np.int32],
        threads: int,
    ) -> Binned:
        """Add the categories, as the rows of positive weight order them."""
        target, weights = target[: self.rows], weights[: self.rows]
        bins = self._bins.copy() if self.has_categories else self._bins
        level_keys = np.zeros((self.outputs, self.level_start[-1]), np.uint16)
        signals = [loss.signal(target, k) for k in range(self.outputs * self.has_categories)]

        def add_category(position: int) -> None:
            column = self._categories[position]
            category = Category(self._matrix[:, column], self._level_counts[column], weights, turns)
            levels = slice(*self.level_start[column : column + 2])
            for output, signal in enumerate(signals):
                feature = len(self.sources) + output * len(self._categories) + position
                bins[feature, : len(target)], level_keys[output, levels] = category.bins(
                    signal, self._max_bins
                )

        thread_map(
            add_category, range(len(self._categories)), threads if len(target) > 10_000 else 1
        )
        return Binned(self._grouped(bins, level_keys), level_keys)

    def _grouped(self, bins: NDArray[np.uint8], level_keys: NDArray[np.uint16]) -> BinnedTable:
        shared = len(self) if self.outputs == 1 else len(self.sources)
        own = len(self) - shared
        by_row, padded = np.empty(bins.size, np.uint8), bins.shape[1]
        tops = self.sources["count"].tolist() + [
            keys[slice(*self.level_start[column : column + 2])].max()
            for keys in level_keys
            for column in self._categories
        ]
        tops = np.maximum(tops, bins.max(axis=1)).astype(np.int64)

        def groups_of(first: int, count: int) -> list[tuple[int, int, list[int]]]:
            groups = []
            for part in slices(count, WIDTH, 2 if count > WIDTH else 1):  # For two threads
                start, stop = first + part.start, first + part.stop
                by_row[start * padded : stop * padded].reshape(padded, -1)[:] = bins[start:stop].T
                panels = np.split(tops[start:stop], [PANEL])
                groups.append((start, stop - start, [max(some, default=-1) + 1 for some in panels]))
            return groups

        common = groups_of(0, shared)
        groups = [common + groups_of(shared + k * own, own) for k in range(self.outputs)]
        return BinnedTable(bins, by_row, np.array(groups, GROUP), self._monotone)
