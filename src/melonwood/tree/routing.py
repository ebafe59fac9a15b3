"""Where encoded rows end up in a tree, and what the tree says about them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from melonwood._kernels.cells import Cells, cells_of
from melonwood._kernels.predict.route import WALKERS, Routes, descend, spread
from melonwood._threads import slices, thread_count, thread_map
from melonwood.data.schema import Matrix, Schema
from melonwood.data.sparse import SparseMatrix, dense_blocks, map_blocks
from melonwood.tree.structure import LEAF, Tree

_ROWS_WORTH_THREADS = 30_000
_ROWS_PER_TASK = 100_000
_FRACTIONS_PER_BATCH = 1 << 19


def branch_counts(schema: Schema) -> NDArray[np.int64]:
    """Each column's number of categories, a boolean's two included; 0 for numbers and dates."""
    return np.where(schema.is_kind("boolean"), 2, schema.level_counts)


def decimal_columns(schema: Schema) -> NDArray[np.bool_]:
    """The columns whose thresholds are read as decimals, which those of dates are not."""
    return schema.is_kind("number")


@dataclass(frozen=True)
class LeafAssignment:
    """The leaves that some rows reach in a tree. Most reach one; a mixed row reaches several."""

    tree: Tree
    level_counts: NDArray[np.int64]
    matrix: Matrix
    n_jobs: int | None

    def leaves(self) -> NDArray[np.int32]:
        """One leaf for each row. A row that would be mixed takes the heaviest branch."""
        return self._descend(lambda tree: tree.single_routes)

    def blend(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """For each row, its leaves' entries of `values`, weighted by its fraction in each."""
        blended = values.take(self.stops, axis=0)
        for rows, fractions in self.mixed():
            blended[rows] = fractions @ values
        return blended

    def tally(self, weights: NDArray[Any], labels: NDArray[Any], width: int) -> NDArray[np.float64]:
        """Nodes by labels: the weight of the rows with that label that pass through that node."""
        cells = self.stops.astype(np.int64) * width + labels
        totals = np.bincount(cells, weights, len(self.tree) * width).reshape(-1, width)
        totals[self.tree.splits] = 0
        for rows, fractions in self.mixed():
            counts = np.diff(fractions.indptr)
            cells = fractions.indices.astype(np.int64) * width + np.repeat(labels[rows], counts)
            np.add.at(totals.reshape(-1), cells, fractions.data * np.repeat(weights[rows], counts))
        return self.tree.over_subtrees(totals)

    def mixed(self) -> Iterator[tuple[NDArray[np.intp], Any]]:
        """Batches of the mixed rows, each with a sparse matrix of their fractions by node."""
        if not self.tree.mixes:
            return
        rows = np.flatnonzero(self.tree.column[self.stops] != LEAF)
        if isinstance(self.matrix, SparseMatrix):
            for part, block in dense_blocks(self.matrix[rows], self.tree.narrowed[0]):
                for some, fractions in self._narrowed(block).mixed():
                    yield rows[part][some], fractions
            return
        cells = self._cells
        room = len(self.tree) + min(_FRACTIONS_PER_BATCH, len(rows) * len(self.tree))
        while len(rows):
            nodes, fractions = np.empty(room, np.int32), np.empty(room)
            ends = np.empty(min(len(rows), room) + 1, np.int32)
            done = spread(
                self.tree.routes, self.level_counts, cells, rows[:room], nodes, fractions, ends
            )
            filled = slice(ends[done])
            parts = fractions[filled], nodes[filled], ends[: done + 1]
            yield rows[:done], csr_array(parts, (done, len(self.tree)))
            rows = rows[done:]

    @cached_property
    def stops(self) -> NDArray[np.int32]:
        """Each row's leaf or, for a mixed row, the node at which it is first divided."""
        return self._descend(lambda tree: tree.routes)

    @property
    def _cells(self) -> Cells:
        """The rows as the tree's splits read them."""
        matrix = self.matrix.copy() if self.tree.level_keys else self.matrix
        for column, keys in (self.tree.level_keys or {}).items():
            matrix[:, column] = keys[np.nan_to_num(matrix[:, column] + 1).astype(np.intp)]
        return cells_of(matrix)

    def _narrowed(self, block: Matrix) -> "LeafAssignment":
        """The same for one of the `dense_blocks` of sparse rows."""
        columns, tree = self.tree.narrowed
        return LeafAssignment(tree, self.level_counts[columns], block, 1)

    def _descend(self, routes_of: Callable[[Tree], Routes]) -> NDArray[np.int32]:
        reached = np.empty(len(self.matrix), np.int32)
        if isinstance(self.matrix, SparseMatrix):

            def fill(rows: slice, block: Matrix) -> None:
                reached[rows] = self._narrowed(block)._descend(routes_of)

            map_blocks(fill, self.matrix, self.tree.narrowed[0], thread_count(self.n_jobs))
            return reached
        cells, routes = self._cells, routes_of(self.tree)

        def work(rows: slice) -> None:
            walkers = np.empty((2, WALKERS), np.uint32)
            descend(routes, self.level_counts, cells, rows.start, walkers, reached[rows])

        if len(reached) < _ROWS_WORTH_THREADS:
            work(slice(0, len(reached)))
        else:
            threads = thread_count(self.n_jobs)
            thread_map(work, slices(len(reached), _ROWS_PER_TASK, threads), threads)
        return reached
