"""Growing one exact CART tree."""

from concurrent.futures import CancelledError
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.exact import DIGIT_BITS, ExactWork
from melonwood._kernels.binary.exact_splitter import ExactSplitter
from melonwood._kernels.binary.grow_tree import grow_tree, read_splits, sum_classes
from melonwood._kernels.binary.layout import GROWING, Ranked, Work
from melonwood._kernels.binary.random_splitter import RandomSplitter
from melonwood._kernels.binary.subsets import MOST_DIRECT
from melonwood._kernels.binary.tally import FIELDS, LEAST_ROOM
from melonwood._kernels.cells import Cells
from melonwood._kernels.jit import Records
from melonwood._kernels.sparse.cells import SparseCells
from melonwood._threads import Flag, run_stoppable
from melonwood.data.schema import Matrix
from melonwood.data.several_targets import ByTarget
from melonwood.tree.levels import chance_penalties
from melonwood.tree.parameters import GrowthParameters
from melonwood.tree.ranked_table import make_work, power_of_two, training_cells
from melonwood.tree.spacing import spaced_by_value
from melonwood.tree.sparse_table import sparse_splitter
from melonwood.tree.structure import LEAF, Tree
from melonwood.tree.vectors import TargetVectors, rank_targets

# Cross-validation squares squared errors, so a target's fourth power must stay in range.
_LARGEST_PLAIN = 1e50


def grow_binary_tree(
    matrix: Matrix,
    level_counts: NDArray[np.int64],
    target: NDArray[Any],
    weights: NDArray[np.float64],
    n_classes: ByTarget[int],
    rules: GrowthParameters,
    seed: int,
    threads: int = 1,
    decimal: NDArray[np.bool_] | None = None,
) -> Tree:
    """The full tree for class codes or, with `n_classes` 0, numbers. Rows of weight 0 are left out.

    Of equally good splits, the first column wins, and within it the lowest cut. Thresholds are
    midpoints, shortened in the columns that `decimal` marks.
    """
    cells, weight_unit = training_cells(matrix), power_of_two(weights.max())
    weights = weights / weight_unit
    table, vectors = rank_targets(cells, level_counts, target, weights, n_classes, rules, threads)
    decimal = np.zeros(len(level_counts), np.bool_) if decimal is None else decimal
    grow = partial(grow_ranked, table, cells, decimal, weight_unit, n_classes, rules, seed)
    return run_stoppable(partial(grow, vectors=vectors), matrix.size)


def grow_ranked(
    table: Ranked,
    cells: Cells | SparseCells,
    decimal: NDArray[np.bool_],
    weight_unit: float,
    n_classes: ByTarget[int],
    rules: GrowthParameters,
    seed: int,
    stop: Flag,
    vectors: TargetVectors | None = None,
) -> Tree:
    """The same from a ranked table, in this thread. It gives up when `stop` is raised."""
    table = spaced_by_value(table, cells, threads=1) if rules.random else table
    if vectors:
        rules, n_classes = vectors.plain(rules), 0
    limits = rules.limits(n_classes, table.target_unit)
    runs = vectors.runs if vectors else n_classes
    work = make_work(table, runs, np.float64, np.zeros(len(table.level_count), bool), stop)
    doubts = chance_penalties(table, n_classes, rules.entropy, vectors.scaled if vectors else None)
    dense = RandomSplitter if rules.random else ExactSplitter
    splitter = sparse_splitter(table, limits, work, shuffles=False) or dense(
        _make_exact_work(table, runs, doubts)
    )
    nodes = np.empty(2 * len(table.weight), GROWING)
    its_work = vectors.work(work) if vectors else work
    nodes = nodes[: grow_tree(splitter, table, limits, int(seed), its_work, nodes)]
    if stop[0]:
        raise CancelledError

    thresholds, missing_branch, levels = _read_splits(table, cells, decimal, work, nodes)
    if n_classes:
        value = np.zeros((len(nodes), n_classes))
        sum_classes(table, work.rows, nodes, value)
        value /= value.sum(axis=1, keepdims=True)
    else:
        value = nodes["mean"][:, None] * table.target_unit
    impurity = np.maximum(nodes["impurity"], 0) / nodes["weight"] * rules.impurity_unit(n_classes)
    unit = 1.0 if 1 / _LARGEST_PLAIN < table.target_unit < _LARGEST_PLAIN else table.target_unit
    if rules.poisson:  # A deviance is in the target's own unit, not in its square.
        impurity, unit = impurity * table.target_unit, 1.0
    else:
        impurity *= (table.target_unit / unit) ** 2
    is_split = nodes["jump"] > 0
    tree = Tree(
        column=np.where(is_split, nodes["column"], LEAF),
        threshold=thresholds,
        missing_branch=missing_branch,
        first_child=np.where(is_split, np.arange(len(nodes), dtype=np.int32) + nodes["jump"], 0),
        child_count=is_split * np.int32(2),
        level_start=np.searchsorted(levels[:, 0], np.arange(len(nodes) + 1)),
        levels=levels[:, 1].copy(),
        level_branch=levels[:, 2].copy(),
        weight=nodes["weight"] * weight_unit,
        value=value,
        impurity=impurity,
        unit=unit,
        rows=nodes["end"] - nodes["start"],
    )
    return vectors.filled(tree, table, work, nodes) if vectors else tree


def _make_exact_work(table: Ranked, runs: int, doubts: NDArray[np.float64]) -> ExactWork:
    levels = table.level_count.max() + 2
    keys = max(len(table.weight), MOST_DIRECT) + 1
    return ExactWork(
        order=np.empty(keys, np.uint32),
        spare_order=np.empty(keys, np.uint32),
        counts=np.empty(1 << DIGIT_BITS, np.int32),
        totals=np.empty(LEAST_ROOM + levels * FIELDS + MOST_DIRECT * runs),
        side=np.empty(FIELDS + runs),
        doubts=doubts,
        new_code=np.full(levels, -1, np.int32),
        means=np.empty(levels),
    )


def _read_splits(
    table: Ranked, cells: Any, decimal: NDArray[np.bool_], work: Work, nodes: Records
) -> tuple[NDArray[np.float64], NDArray[np.int32], NDArray[np.int32]]:
    """Thresholds, branches for missing values, and sorted rows of (node, level, branch)."""
    thresholds, missing_branch = np.full(len(nodes), np.nan), np.zeros(len(nodes), np.int32)
    levels = np.empty((0, 3), np.int32)
    while True:  # The first round finds how many levels there are to list.
        listed_in = np.full(table.level_count.max() + 1, -1, np.int32)
        count = read_splits(
            table, cells, work, nodes, decimal, listed_in, thresholds, missing_branch, levels
        )
        if count == len(levels):
            return thresholds, missing_branch, levels[np.lexsort((levels[:, 1], levels[:, 0]))]
        levels = np.empty((count, 3), np.int32)
