"""A booster's trees in the form that is fastest to predict from: over bins, as they were grown."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._kernels.boosting.bins import SOURCE
from melonwood._kernels.boosting.layout import LAST_BIN, ROUTING
from melonwood._kernels.boosting.predict import JUMP_BIT, add_trees, add_trees_by_row
from melonwood._kernels.cells import Cells, cells_of
from melonwood._kernels.jit import Records
from melonwood._threads import slices, thread_count, thread_map
from melonwood.boosting.binning import write_bins
from melonwood.data.schema import Matrix
from melonwood.data.sparse import SparseMatrix, map_blocks, renumbered
from melonwood.ensemble.trees.packed import PackedTrees, copy_records, starts_of

_STEP = 128  # Rows. Vector loops would take a remainder one row at a time.
_FEW_ROWS = 32  # These go one at a time.
_MOST_STEPS = 16  # At once, so that their bins stay in the cache


class BinnedPredictor:
    """Derived from the fitted trees alone, and never saved. Its sums equal theirs bit for bit."""

    def __init__(self, by_output: Sequence[PackedTrees]) -> None:
        fitted = copy_records(*(trees.nodes for trees in by_output))
        starts = starts_of([len(trees.nodes) for trees in by_output])
        self._node_start = np.array([trees.node_start for trees in by_output]) + starts[:-1, None]
        self._level_bins = np.concatenate([trees.level_keys[0] for trees in by_output])

        splits = np.flatnonzero(fitted["jump"])
        slots, outputs = fitted["slot"][splits], np.searchsorted(starts, splits, "right") - 1
        features = self._find_features(slots // 2 - 1, outputs, by_output[0].level_start)
        nodes = self._nodes = np.zeros(len(fitted), np.dtype(ROUTING, align=True))
        self._values, nodes["jump"], nodes["cut"] = fitted["value"].copy(), fitted["jump"], LAST_BIN
        nodes["feature"][splits], nodes["missing_right"][splits] = features, slots & 1
        nodes["cut"][splits] = self._find_edges(features, fitted["value"][splits])

    def _find_features(
        self, columns: NDArray[np.uint32], outputs: NDArray[np.intp], level_start: NDArray[np.int64]
    ) -> NDArray[np.intp]:
        """Each split's feature. A category is a feature of its own for each output."""
        is_category = np.diff(level_start) > 0
        names = outputs * is_category[columns] * len(is_category) + columns
        used = np.bincount(names) > 0
        output, column = np.divmod(np.flatnonzero(used), len(is_category))
        self._sources = np.zeros(len(column), SOURCE)
        self._sources["column"], self._sources["count"] = column, ~is_category[column]
        self._sources["start"] = output * level_start[-1] + level_start[column]
        return (np.cumsum(used) - 1)[names]

    def _find_edges(
        self, features: NDArray[np.intp], thresholds: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Make a number's thresholds its edges. Returns each split's cut."""
        order = np.argsort(features.astype(np.min_scalar_type(len(self._sources))), kind="stable")
        starts, cuts = starts_of(np.bincount(features)), thresholds.copy()
        edges, total = [np.empty(0)], 0
        for feature in np.flatnonzero(self._sources["count"]):
            own = order[starts[feature] : starts[feature + 1]]
            found = np.unique(np.append(thresholds[own], np.inf))
            cuts[own] = np.searchsorted(found, thresholds[own]) + 1
            self._sources["start"][feature], self._sources["count"][feature] = total, len(found)
            edges.append(found)
            total += len(found)
        if not ((cuts >= 0) & (cuts <= LAST_BIN)).all():
            raise InputError("The booster's trees are inconsistent.")
        self._edges = np.concatenate(edges)
        return cuts

    def totals(self, matrix: Matrix, n_jobs: int | None) -> NDArray[np.float64]:
        """Rows by outputs: the sum of each row's leaves."""
        if isinstance(matrix, SparseMatrix):
            return self._of_sparse(matrix, n_jobs)
        return self._of_table(matrix, self._sources, n_jobs)

    def _of_sparse(self, matrix: SparseMatrix, n_jobs: int | None) -> NDArray[np.float64]:
        totals, sources = np.empty((len(matrix), len(self._node_start))), self._sources.copy()
        columns, sources["column"] = renumbered(sources["column"])

        def fill(rows: slice, block: Matrix) -> None:
            totals[rows] = self._of_table(block, sources, 1)

        map_blocks(fill, matrix, columns, thread_count(n_jobs))
        return totals

    def _of_table(
        self, matrix: Matrix, sources: Records, n_jobs: int | None
    ) -> NDArray[np.float64]:
        cells, rows = cells_of(matrix), len(matrix)
        if rows <= _STEP:
            return self._of_rows(cells, sources, slice(0, rows))
        totals, threads = np.empty((rows, len(self._node_start))), thread_count(n_jobs)

        def fill(steps: slice) -> None:
            some = slice(steps.start * _STEP, min(steps.stop * _STEP, rows))
            totals[some] = self._of_rows(cells, sources, some)

        thread_map(fill, slices(-(-rows // _STEP), _MOST_STEPS, threads), threads)
        return totals

    def _of_rows(self, cells: Cells, sources: Records, rows: slice) -> NDArray[np.float64]:
        count = rows.stop - rows.start
        padded = count if count <= _FEW_ROWS else -(-count // _STEP) * _STEP
        bins = np.zeros((max(len(self._sources), 1), padded), np.uint8)
        write_bins(cells, rows, sources, self._edges, self._level_bins, bins, 0)
        if count <= _FEW_ROWS:
            outputs, ends = self._node_start.shape
            sums, slots = np.empty((count, outputs)), np.empty(2 * len(bins), np.uint8)
            add_trees_by_row(*self._by_depth, bins, slots, np.empty(ends - 1, np.uint32), sums)
            return sums
        leaves, spare = np.empty(padded, np.uint32), np.empty(padded, np.uint8)
        sums = np.zeros((len(self._node_start), count))
        add_trees(self._nodes, self._values, self._node_start, bins, leaves, spare, sums)
        return np.ascontiguousarray(sums.T)

    @cached_property
    def _by_depth(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The nodes and values for `add_trees_by_row`: all roots, their children, and so on."""
        nodes, layers = self._nodes, [self._node_start[:, :-1].ravel()]
        jumps, sides = nodes["jump"].astype(np.int64), nodes["missing_right"]
        while len(splits := layers[-1][jumps[layers[-1]] > 0]):
            layers.append(np.add.outer(splits + jumps[splits], (0, 1)).ravel())
            if sum(map(len, layers)) > len(nodes):  # Shared children could double forever.
                raise InputError("The booster's trees are inconsistent.")
        order = np.concatenate(layers)
        words = ((2 * nodes["feature"].astype(np.int64) + sides) << 8 | nodes["cut"] - sides)[order]
        # Children come in pairs after the roots, in the order of their parents.
        splits = np.flatnonzero(jumps[order])
        words[splits] |= (len(layers[0]) + 2 * np.arange(len(splits)) - splits) << JUMP_BIT
        return words, self._values[order]
