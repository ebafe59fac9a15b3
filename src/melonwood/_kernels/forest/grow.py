"""Growing a forest's trees, each on its own bag, and packing them for prediction."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.grow import grow, open_node
from melonwood._kernels.binary.layout import Growth, Ranked, Work, scores_classes
from melonwood._kernels.binary.splitter import Splitter
from melonwood._kernels.binary.summary import summarize
from melonwood._kernels.binary.thresholds import missing_goes_right, prefetch_neighbours, threshold
from melonwood._kernels.cells import Cells
from melonwood._kernels.forest.bags import draw
from melonwood._kernels.forest.level_keys import FOLDS, LevelWork, order_category
from melonwood._kernels.generic import generic_kernel
from melonwood._kernels.jit import Record, Records, i64, inline, short_loops, u32, u64
from melonwood._kernels.lanes import WIDTH, load, positions, store, store_where
from melonwood._kernels.predict.layout import Packed
from melonwood._kernels.random import below

_AHEAD = 12  # A split's cells are asked for this many splits before they are read.


class Drawing(NamedTuple):
    """How bags are drawn. A unit is a row, or a group of rows."""

    unit: NDArray[np.int32]  # For each row of the ranked table
    draws: int
    replace: bool
    balance: bool  # Whether each bag gives every class the same weight


class ForestWork(NamedTuple):
    growing: Records
    unit_counts: NDArray[np.int32]
    class_weight: NDArray[np.float64]  # All zero between uses
    levels: LevelWork


@generic_kernel
@short_loops
def grow_trees(
    splitter: Splitter,
    table: Ranked,
    limits: Growth,
    drawing: Drawing,
    seeds: NDArray[np.int64],
    work: Work,
    scratch: ForestWork,
    cells: Cells,
    out: Packed,
    node_weight: NDArray[np.float32],
    gains: NDArray[np.float64],
) -> None:
    """Grow a tree for each seed into `out`, and sum its gains by column into a row of `gains`."""
    for tree in range(len(seeds)):
        size = _fill_bag(table, drawing, seeds[tree], work, scratch)
        if len(work.tree_keys):
            _order_categories(table, limits, drawing, work, scratch, size, out, tree)
        count = grow(splitter, table, limits, work, size, scratch.growing)
        if work.stop[0]:
            return

        _pack(table, limits, work, scratch, count, cells, out, tree, node_weight, gains[tree])


@inline
def _pack(
    table: Ranked,
    limits: Growth,
    work: Work,
    scratch: ForestWork,
    count: int,
    cells: Cells,
    out: Packed,
    tree: int,
    node_weight: NDArray[np.float32],
    gains: NDArray[np.float64],
) -> None:
    """Write the `count` grown nodes as the tree numbered `tree`."""
    first, entries = out.node_start[tree], out.entries[out.entry_start[tree] :]
    # Splits and mixed leaves are listed without a branch, which would fail every other time.
    splits, mixed = work.frontier, work.spare_rows
    split_count = mixed_count = used = i64(0)
    for index in range(count):
        grown, node = scratch.growing[index], out.nodes[u64(first + index)]
        node_weight[u64(first + index)], node["jump"] = grown["weight"], grown["jump"]
        node["value"], node["slot"] = grown["mean"] * table.target_unit, 0
        splits[u64(split_count)] = mixed[u64(mixed_count)] = index
        split_count += grown["jump"] > 0
        mixed_count += (grown["jump"] == 0) & scores_classes(limits) & (grown["mean"] < 0)
    for i in range(split_count):
        later = scratch.growing[u32(splits[u64(min(i + _AHEAD, split_count - 1))])]
        if work.key_slot[u32(later["column"])] < 0:
            prefetch_neighbours(cells, table.source_row, later)
        index = u32(splits[i])
        grown, node = scratch.growing[index], out.nodes[u64(first + index)]
        column = u32(grown["column"])
        gains[column] += grown["gain"]
        if work.key_slot[column] >= 0:
            node["value"], node["slot"] = (grown["below"] + grown["above"]) / 2, 2 * column + 2
        else:
            node["value"] = threshold(cells, table.source_row, grown)
            node["slot"] = 2 * column + 2 + missing_goes_right(scratch.growing, index)
    for i in range(mixed_count):
        out.nodes[u64(first + mixed[i])]["value"] = -1 - used
        leaf = scratch.growing[u32(mixed[i])]
        used = _list_classes(table, work, scratch.class_weight, leaf, entries, used)
    out.node_start[tree + 1] = first + count
    out.entry_start[tree + 1] = out.entry_start[tree] + used


@inline
def _fill_bag(table: Ranked, drawing: Drawing, seed: int, work: Work, scratch: ForestWork) -> int:
    """List the bag's distinct rows, weighted by how often they were drawn. Returns their number."""
    draw(work.random, seed, drawing.draws, drawing.replace, scratch.unit_counts)
    rows, size = len(table.weight), 0
    for row in range(rows):
        work.weights[row] = scratch.unit_counts[u32(drawing.unit[row])] * table.weight[row]
    store(work.weights, rows, 0)
    for row in range(0, rows, WIDTH):
        weights = load(work.weights, row)
        store_where(work.row_weights, size, weights, weights > 0)
        size += store_where(work.rows, size, positions() + row, weights > 0)
    if drawing.balance:
        totals = scratch.class_weight
        for i in range(size):
            totals[int(table.target[work.rows[i]])] += work.row_weights[i]
        for i in range(size):
            own_total = totals[int(table.target[work.rows[i]])]
            work.row_weights[i] *= drawing.draws / len(totals) / own_total
        for label in range(len(totals)):
            totals[label] = 0
    return size


@inline
def _order_categories(
    table: Ranked,
    limits: Growth,
    drawing: Drawing,
    work: Work,
    scratch: ForestWork,
    size: int,
    out: Packed,
    tree: int,
) -> None:
    # Folds hold whole units, since rows of one group would give away each other's targets.
    unit_fold = scratch.unit_counts
    for unit in range(len(unit_fold)):
        unit_fold[unit] = below(work.random, FOLDS)
    for i in range(size):
        scratch.levels.fold[i] = unit_fold[u32(drawing.unit[u32(work.rows[i])])]
    open_node(scratch.growing[0], 0, size, 0)
    root = summarize(table, limits, work, scratch.growing[0], 0.0)
    for column in range(len(work.key_slot)):
        if work.key_slot[column] >= 0:
            keys = out.level_keys[tree, out.level_start[column] : out.level_start[column + 1]]
            order_category(table, limits, work, scratch.levels, root, column, keys)


@inline
def _list_classes(
    table: Ranked,
    work: Work,
    totals: NDArray[np.float64],
    leaf: Record,
    entries: Records,
    used: int,
) -> int:
    """Append the probabilities of the classes that occur in a leaf."""
    for i in range(leaf["start"], leaf["end"]):
        totals[u32(table.target[u32(work.rows[i])])] += work.row_weights[i]
    for i in range(leaf["start"], leaf["end"]):
        label = u32(table.target[u32(work.rows[i])])
        if totals[label]:
            entry = entries[used]
            entry["share"], entry["label"], entry["last"] = totals[label] / leaf["weight"], label, 0
            totals[label] = 0
            used += 1
    entries[used - 1]["last"] = 1
    return used
