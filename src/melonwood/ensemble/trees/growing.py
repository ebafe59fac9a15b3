"""Growing a forest's trees on threads, or on a cluster's workers."""

import math
import threading
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import joblib
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from melonwood._dask import active_client, spread_map
from melonwood._kernels.binary.counts import MOST_DRAWS
from melonwood._kernels.binary.layout import GROWING, SQUARED_ERROR, Growth, Work
from melonwood._kernels.binary.splitter import Splitter
from melonwood._kernels.binary.tally import FIELDS, LEAST_ROOM
from melonwood._kernels.forest.extra_splitter import ExtraSplitter
from melonwood._kernels.forest.grid_splitter import grid_splitter
from melonwood._kernels.forest.grow import Drawing, ForestWork, grow_trees
from melonwood._kernels.forest.level_keys import FOLDS, LevelWork
from melonwood._kernels.jit import Records
from melonwood._kernels.predict.layout import ENTRY, NODE, Packed
from melonwood._kernels.sparse.layout import SparseRanked
from melonwood._threads import run_stoppable, slices, stoppable_map
from melonwood.ensemble.common.bags import Bags
from melonwood.ensemble.trees.grown import Grown
from melonwood.ensemble.trees.packed import PackedTrees, copy_records
from melonwood.ensemble.trees.training import Training
from melonwood.ensemble.trees.vector_trees import VectorTrees
from melonwood.tree.parameters import GrowthParameters
from melonwood.tree.ranked_table import (
    make_work,
    reordered,
    training_cells,
)
from melonwood.tree.spacing import spaced_by_value
from melonwood.tree.sparse_table import sparse_splitter
from melonwood.tree.vectors import rank_targets

# One call grows √(this / rows) trees: enough to keep Python's share small, yet little to hold.
_BATCH_SCALE = 1 << 20
_LEAST_WEIGHT = 1e-30  # Less could vanish as a float32. A usual weight is near 1.
# Each task on a cluster ranks the table for itself, which costs as much as a few trees.
_TASK_TREES = 32
# Deep trees on more rows than this wait for memory, unless like rows lie together.
_MOST_CACHED_ROWS, _SHALLOW, _ALIKE_ROWS = 1 << 14, 8, 512


def grow_forest(
    data: Training, growth: GrowthParameters, bags: Bags, balance: bool, threads: int
) -> Grown:
    """A tree for each bag. With `balance`, each bag gives every class the same weight."""
    if not active_client():
        return grow_here(data, growth, bags, balance, threads)
    # A tree depends on its seed alone, so it is the same wherever it grows.
    runs = slices(len(bags.seeds), _TASK_TREES, joblib.effective_n_jobs(-1))
    return Grown.join(spread_map(_grow_trees, runs, (data, growth, bags, balance)), len(bags.seeds))


def grow_here(
    data: Training, growth: GrowthParameters, bags: Bags, balance: bool, threads: int
) -> Grown:
    """`grow_forest`, in this process."""
    grower = _Grower(data, growth, bags, balance, threads)
    seeds = [bags.seeds[batch] for batch in slices(len(bags.seeds), grower.batch_size, threads)]
    with closing(stoppable_map(grower.grow, seeds, threads)) as parts:
        return Grown.join(parts, len(bags.seeds))


def _grow_trees(trees: slice, job: tuple[Training, GrowthParameters, Bags, bool]) -> Grown:
    data, growth, bags, balance = job
    return grow_here(data, growth, replace(bags, seeds=bags.seeds[trees]), balance, threads=1)


class _Space(NamedTuple):
    """One thread's scratch space, and room for a batch of trees."""

    splitter: Splitter
    work: Work
    scratch: ForestWork
    nodes: Records
    entries: Records
    node_weight: NDArray[np.float32]


class _Grower:
    """The ranked table, shared by the threads, and scratch space for each of them."""

    def __init__(
        self, data: Training, growth: GrowthParameters, bags: Bags, balance: bool, threads: int
    ):
        self.cells = training_cells(data.matrix)
        self.n_classes = data.n_classes
        self.units = bags.units
        self.table, self.vectors = rank_targets(
            self.cells,
            data.level_counts,
            data.target,
            data.weights,
            data.class_counts,
            growth,
            threads,
            equalise=True,
        )
        np.maximum(self.table.weight, _LEAST_WEIGHT, out=self.table.weight)
        growth = self.vectors.plain(growth) if self.vectors else growth
        self.is_random = growth.random
        if growth.random:
            self.table = spaced_by_value(self.table, self.cells, threads)
        self.limits = growth.limits(data.n_classes, self.table.target_unit)
        self.level_start = PackedTrees.level_layout(data.level_counts)
        batch_size = math.isqrt(_BATCH_SCALE // len(self.table.weight))
        # A tree's vectors are averaged from the scratch space, before the next tree takes that.
        self.batch_size = 1 if self.vectors else min(max(1, batch_size), len(bags.seeds))
        self._local = threading.local()
        is_whole = (self.table.weight == 1).all() and not balance and not growth.random
        self.is_counted = data.n_classes > 0 and is_whole and bags.draws <= MOST_DRAWS * bags.units
        drawn_rows = len(self.table.weight) * bags.draws / bags.units
        is_deep = drawn_rows >= _MOST_CACHED_ROWS and self.limits.max_depth > _SHALLOW
        if is_deep and not isinstance(self.table, SparseRanked):
            order = run_stoppable(partial(self._alike_together, bags), data.matrix.size)
            self.table = reordered(self.table, order, threads)
        unit = bags.unit_of(self.table.source_row)
        self.drawing = Drawing(unit, bags.draws, bags.replace, balance)

    def grow(self, seeds: NDArray[np.int64], stop: NDArray[np.bool_]) -> Grown:
        if not hasattr(self._local, "space"):
            self._local.space = self._make_space(stop)
        return self._grow(self.limits, self.drawing, seeds, self._local.space)

    def _alike_together(self, bags: Bags, stop: NDArray[np.bool_]) -> NDArray[np.integer]:
        """The rows in the order of one tree's leaves, within each class.

        Rows that share a leaf mostly share nodes in other trees too. Side by side, they come from
        memory together, which saves a third or more of the time on millions of rows.
        """
        rows, space = len(self.table.weight), self._make_space(stop)
        limits = self.limits._replace(min_split_rows=max(self.limits.min_split_rows, _ALIKE_ROWS))
        every_row = Drawing(
            bags.unit_of(self.table.source_row), bags.units, replace=False, balance=False
        )
        self._grow(limits, every_row, np.zeros(1, np.int64), space)
        order = space.work.rows[:rows].astype(np.intp)
        if not self.n_classes:
            return order
        return order[np.argsort(self.table.target[order].astype(np.uint16), kind="stable")]

    def _grow(
        self, limits: Growth, drawing: Drawing, seeds: NDArray[np.int64], space: _Space
    ) -> Grown:
        splitter, work, scratch, nodes, entries, node_weight = space
        node_start, entry_start = np.zeros((2, len(seeds) + 1), np.int64)
        level_keys = np.empty((len(seeds), self.level_start[-1]), np.uint16)
        gains = np.zeros((len(seeds), len(work.columns)))
        out = Packed(nodes, node_start, entries, entry_start, level_keys, self.level_start)
        grow_trees(
            splitter,
            self.table,
            limits,
            drawing,
            seeds,
            work,
            scratch,
            self.cells,
            out,
            node_weight,
            gains,
        )
        outputs = 1 if self.limits.criterion == SQUARED_ERROR else self.n_classes
        out = out._replace(
            nodes=copy_records(nodes[: node_start[-1]]),
            entries=copy_records(entries[: entry_start[-1]]),
        )
        trees = PackedTrees(*out, outputs, node_weight[: node_start[-1]].copy())
        if self.vectors:
            growing = scratch.growing[: len(trees.nodes)]
            trees = VectorTrees.grown(trees, self.vectors.leaf_means(self.table, work, growing))
        is_wide = isinstance(self.table, SparseRanked) or len(work.columns) > len(work.rows)
        return Grown(trees, csr_array(gains) if is_wide else gains)

    def _make_space(self, stop: NDArray[np.bool_]) -> _Space:
        # Sized for the largest trees possible; the part that is never touched costs no memory.
        rows, levels = len(self.table.weight), self.table.level_count.max() + 2
        runs = self.vectors.runs if self.vectors else self.n_classes
        own_keys = self.table.level_count > 0
        work = make_work(self.table, runs, np.float32, own_keys, stop, self.is_counted)
        work = self.vectors.work(work) if self.vectors else work
        scratch = ForestWork(
            growing=np.empty(2 * rows, GROWING),
            unit_counts=np.empty(self.units, np.int32),
            class_weight=np.zeros(self.n_classes),
            levels=LevelWork(
                fold=np.empty(rows, np.uint8),
                totals=np.empty(LEAST_ROOM + levels * FIELDS),
                fold_totals=np.empty(LEAST_ROOM + levels * FOLDS * FIELDS),
                held=np.empty(levels),
            ),
        )
        leaves = self.batch_size * rows
        dense = (
            ExtraSplitter(np.empty(FIELDS + len(work.scores)))
            if self.is_random
            else grid_splitter(work)
        )
        return _Space(
            sparse_splitter(self.table, self.limits, work, shuffles=True) or dense,
            work,
            scratch,
            np.empty(2 * leaves, NODE),
            np.empty(leaves, ENTRY),
            np.empty(2 * leaves, np.float32),
        )
