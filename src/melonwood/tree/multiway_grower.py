"""The one multiway grower: a tree while the kernels of ID3 and C4.5 are still working on it."""

import dataclasses
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csc_array
from scipy.special import entr, ndtri, xlogy

from melonwood._kernels.multiway.grow import breadth_first, grow
from melonwood._kernels.multiway.prune import Pessimism, prune
from melonwood._kernels.multiway.rows import (
    FRAME,
    LINKED_NODE,
    NONE,
    OUT_OF_ROOM,
    RADIX_BITS,
    Buffers,
    CodedTable,
)
from melonwood._kernels.multiway.score import CANDIDATE, CELL, SIDES, Search, SplitRules
from melonwood._kernels.multiway.sparse import SparseCodes, SparseTable
from melonwood._model.links import Numbers
from melonwood._threads import run_stoppable, thread_map
from melonwood.data.schema import Matrix, Schema
from melonwood.data.sorted_columns import ZEROS, SortedColumns
from melonwood.data.sparse import SparseMatrix
from melonwood.tree.routing import LeafAssignment, branch_counts, decimal_columns
from melonwood.tree.structure import LEAF, MIXED, Tree

_MOST_LOGS = 1 << 18
# Copies of each row to make room for. Memory that is never touched costs nothing.
_FIRST_ROOM = 32


class MultiwayGrower:
    """A tree that is grown on construction, and can then be pruned in place."""

    def __init__(
        self,
        schema: Schema,
        matrix: Matrix,
        classes: NDArray[np.int32],
        weights: Numbers,
        rules: SplitRules,
        threads: int,
        costs: Numbers | None = None,
    ) -> None:
        self._schema, self._matrix, self._weights = schema, matrix, weights
        self._rules, self._threads = rules, threads
        prepare: Any = _prepare_sparse if isinstance(matrix, SparseMatrix) else _prepare
        self._data: CodedTable = prepare(matrix, schema, classes, costs, threads)
        self._nodes = np.full(1, NONE, LINKED_NODE)
        self._candidates = np.zeros(matrix.shape[1], CANDIDATE)
        self._candidates["gain"] = np.nan
        self._run(lambda buffers, *rest: grow(self._data, rules, buffers, self._search(), *rest))

    def prune(self, confidence: float, raising: bool) -> None:
        pessimism = Pessimism(float(confidence), float(-ndtri(confidence)), bool(raising))
        used = len(self._nodes)
        self._run(
            lambda buffers, frames, nodes, stop: prune(
                self._data, pessimism, buffers, frames, nodes, used, stop
            )
        )

    def keep(self, splits: NDArray[np.bool_]) -> None:
        """Make a leaf of each node of `tree` that is not marked in `splits`."""
        cut = self._breadth_first()[0][~splits]
        self._nodes["first_child"][cut[cut != NONE]] = NONE

    def tree(self, tie_order: NDArray[np.int64] | None) -> Tree:
        shape = self._shape()
        leaves = LeafAssignment(shape, self._schema.level_counts, self._matrix, self._threads)
        counts = leaves.tally(self._weights, self._data.classes, self._rules.class_count)
        empty = shape.weight == 0
        counts[empty] = counts[shape.parent[empty]]
        value = counts / counts.sum(axis=1, keepdims=True)
        impurity = entr(value).sum(axis=1) / math.log(2)
        return dataclasses.replace(shape, value=value, impurity=impurity, tie_order=tie_order)

    def root_candidates(self) -> pd.DataFrame:
        """Each column's best split, for a tree that was grown to depth 1."""
        listed = self._candidates[~np.isnan(self._candidates["gain"])]
        found, starts = np.zeros_like(self._candidates), self._data.value_start
        found["gain"], found[listed["column"]] = np.nan, listed
        scores = pd.DataFrame(found[["gain", "intrinsic_value"]]).assign(midpoint=np.nan)
        scores.loc[np.isnan(found["gain"]), "intrinsic_value"] = np.nan
        cut = ~np.isnan(found["gain"]) & (starts != NONE)
        sides = (self._data.values[(starts + found[side])[cut]] for side in ("low", "high"))
        scores.loc[cut, "midpoint"] = sum(side / 2 for side in sides)
        return scores

    def _shape(self) -> Tree:
        """The tree's splits and weights, without its probabilities."""
        order, child_count = self._breadth_first()
        nodes, is_split = self._nodes[order], child_count > 0
        is_cut = is_split & (nodes["cut"] != NONE)
        first_child = 1 + np.cumsum(child_count) - child_count
        parent = np.repeat(np.arange(len(order)), child_count)  # Of each node but the root.
        listed = np.flatnonzero(~is_cut[parent] & (order[1:] != NONE))
        level_counts = np.bincount(parent[listed], minlength=len(order))
        return Tree(
            column=np.where(is_split, nodes["column"], LEAF).astype(np.int32),
            threshold=np.where(is_cut, nodes["threshold"], np.nan),
            missing_branch=np.full(len(order), MIXED, np.int32),
            first_child=first_child.astype(np.int32),
            child_count=child_count,
            level_start=np.cumulative_sum(level_counts, include_initial=True),
            levels=nodes["code"][listed + 1].astype(np.int32),
            level_branch=(listed + 1 - first_child[parent[listed]]).astype(np.int32),
            weight=np.where(order != NONE, nodes["weight"], 0),
            value=np.ones((len(order), 1)),
            impurity=np.zeros(len(order)),
        )

    def _breadth_first(self) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        room = 2 * len(self._nodes)
        order, child_count = np.empty(room, np.int64), np.empty(room, np.int32)
        listed = breadth_first(self._nodes, self._data.sizes, order, child_count)
        return order[:listed], child_count[:listed].copy()

    def _run(self, walk: Callable[..., int]) -> None:
        """Run a kernel that walks the tree, again with more room for as long as it runs out."""
        rows = len(self._weights)
        room = _FIRST_ROOM * rows
        while True:
            nodes = np.empty(len(self._nodes) + room // 4 + 64, LINKED_NODE)
            nodes[: len(self._nodes)] = self._nodes
            frames = np.zeros(rows + 2, FRAME)
            frames[["end", "free"]][0] = rows
            frames[["cursor", "known_end", "child"]][0] = NONE
            used = run_stoppable(
                partial(walk, self._buffers(room), frames, nodes), self._matrix.size
            )
            if used != OUT_OF_ROOM:
                self._nodes = nodes[:used]
                return
            room *= 8

    def _buffers(self, room: int) -> Buffers:
        rows = len(self._weights)
        buffers = Buffers(
            rows=np.empty(room, np.uint32),
            weights=np.empty(room),
            keys=np.empty((2, rows), np.int64),
            spare_weights=np.empty(rows),
            bins=np.empty(1 << RADIX_BITS, np.int64),
            totals=np.zeros(self._rules.class_count),
        )
        buffers.rows[:rows], buffers.weights[:rows] = np.arange(rows), self._weights
        return buffers

    def _search(self) -> Search:
        rows = len(self._weights)
        whole = np.arange(min(int(self._weights.sum()), _MOST_LOGS) + 1)
        return Search(
            candidates=self._candidates,
            labels=np.empty(rows, np.uint32),
            label_of_class=np.full(self._rules.class_count, NONE, np.int64),
            table=np.zeros(4 * rows),
            cells=np.empty(rows + 1, CELL),
            sides=np.empty(self._rules.class_count, SIDES),
            logs=xlogy(whole, whole) / math.log(2),
        )


def _prepare(
    matrix: Matrix,
    schema: Schema,
    classes: NDArray[np.int32],
    costs: Numbers | None,
    threads: int,
) -> CodedTable:
    codes, branches = np.empty(matrix.shape[::-1], np.int32), branch_counts(schema)

    def encode(column: int) -> Numbers:
        cells = matrix[:, column]
        if branches[column]:
            codes[column] = np.fmin(cells, branches[column])
            return np.empty(0)
        ranks, distinct = pd.factorize(cells, sort=True)
        codes[column] = np.where(ranks < 0, len(distinct), ranks)
        return distinct

    values = thread_map(encode, range(len(codes)), threads if codes.size > 100_000 else 1)
    lengths = np.array([len(distinct) for distinct in values])
    starts = np.where(branches > 0, NONE, np.cumsum(lengths) - lengths)
    numbers, decimal = np.concatenate(values, dtype=float), decimal_columns(schema)
    return CodedTable(
        codes, branches + lengths, numbers, starts, decimal, classes, *_priced(costs, classes)
    )


def _prepare_sparse(
    matrix: SparseMatrix,
    schema: Schema,
    classes: NDArray[np.int32],
    costs: Numbers | None,
    threads: int,
) -> SparseTable:
    cells, width = SortedColumns.of(matrix, threads), matrix.shape[1]
    is_first, missing = cells.rises(), np.isnan(cells.values)
    is_first[cells.starts[:-1]] = ~missing[cells.starts[:-1]]
    sizes, zeros, stored = np.zeros((3, width), np.int64)
    sizes[cells.columns], stored[cells.columns] = cells.totals(is_first), len(matrix) - cells.zeros
    codes = np.where(missing, cells.spread(sizes[cells.columns]), cells.ranks(is_first))
    is_stored, column_start = cells.rows != ZEROS, np.cumulative_sum(stored, include_initial=True)
    zeros[cells.columns[cells.zeros > 0]] = codes[~is_stored]
    rows, codes = cells.rows[is_stored], codes[is_stored].astype(np.int32)
    by_row = csc_array(
        (np.arange(len(rows), dtype=np.int32), rows, column_start), matrix.shape
    ).tocsr()
    by_column = by_row.tocsc()
    found = SparseCodes(
        column=np.arange(width, dtype=np.int32).repeat(stored),
        code=codes,
        zero=zeros,
        row_start=matrix.indptr.astype(np.int64),
        row_cells=by_row.data,
        column_start=column_start,
        column_rows=by_column.indices.astype(np.int32, copy=False),
        column_codes=codes[by_column.data],
        keys=np.empty((2, len(codes)), np.int64),
        tallies=np.empty((2, 2, classes.max() + 1)),
    )
    values, decimal = cells.values[is_first].astype(np.float64), decimal_columns(schema)
    starts = sizes.cumsum() - sizes
    return SparseTable(found, sizes, values, starts, decimal, classes, *_priced(costs, classes))


def _priced(costs: Numbers | None, classes: NDArray[np.int32]) -> tuple[Numbers, Numbers]:
    """The table's `costs` and `prices`. The cheapest mistake is 1, as C4.5's margins assume."""
    if costs is None:
        return np.empty((0, 0)), np.empty(0)
    regrets = costs - costs.min(axis=1, keepdims=True)  # What no decision avoids does not count.
    regrets /= regrets[regrets > 0].min(initial=np.inf)
    mistaken = (np.bincount(classes, minlength=len(costs)) + 1)[:, None] * (1 - np.eye(len(costs)))
    return np.ascontiguousarray(regrets), np.average(regrets, axis=0, weights=mistaken)
