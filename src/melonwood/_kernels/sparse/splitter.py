"""The splitter for sparse columns, in single trees and forests. It tries every cut."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.exact import tolerance
from melonwood._kernels.binary.grid import Cut, exact_cut
from melonwood._kernels.binary.layout import BEYOND, NO_COLUMN, NO_MISSING, Growth, Summary, Work
from melonwood._kernels.binary.split import choose_split, divide
from melonwood._kernels.binary.splitter import fetch
from melonwood._kernels.generic import implements
from melonwood._kernels.jit import Record, i64, inline, u32, u64
from melonwood._kernels.lanes import WIDTH, store
from melonwood._kernels.random import below
from melonwood._kernels.sparse.layout import NodeCells
from melonwood._kernels.sparse.node_cells import (
    collect,
    expect,
    note_positions,
    start_node,
    start_tree,
)
from melonwood._kernels.sparse.sweep import all_terms, best_sparse_cut, column_of


class SparseSplitter(NamedTuple):
    found: NodeCells
    side: NDArray[np.float64]  # The totals of one side of a cut; see tally.py.
    shuffles: bool  # Whether ties go to a random column, and not to the first


class _Chosen(NamedTuple):
    """Stands in for the splitter once the winner's keys are in `Work.keys`."""


@implements(choose_split, SparseSplitter)
def _choose_split(
    splitter: SparseSplitter, table: Any, limits: Growth, work: Work, node: Record, summary: Summary
) -> Cut:
    stored, found, start = table.stored, splitter.found, i64(node["start"])
    if node["depth"] == 0:
        start_tree(stored, found, work, summary.size)
    start_node(table, found, work, summary.size)
    columns = found.shuffled if found.chained[0] < 0 else found.columns[: found.chained[0]]
    wanted = _drawn_among(work, len(columns), limits.max_features, len(work.columns))
    in_order = not splitter.shuffles and found.chained[0] < 0
    margin, terms = tolerance(limits, summary), all_terms(limits, work, summary)
    best, best_key, best_column, best_missing = -np.inf, i64(0), i64(NO_COLUMN), i64(NO_MISSING)
    drawn = 0 if splitter.shuffles else len(columns)
    for tried in range(len(columns)):
        is_perfect = best >= summary.impurity - margin and (splitter.shuffles or in_order)
        if work.stop[0] or (best_column >= 0 and (tried >= wanted or is_perfect)):
            break
        while drawn < max(wanted, tried + 1):  # All at once, so that `expect` can look ahead.
            other = u64(drawn) + below(work.random, len(columns) - drawn)
            columns[drawn], columns[other] = columns[other], columns[drawn]
            drawn += 1
        expect(stored, found, columns, tried)
        column = i64(columns[tried])
        count = collect(stored, found, start, summary.size, column)
        if count:
            cells = column_of(stored, found, column, count)
            gain, key, missing = best_sparse_cut(
                limits, work, summary, found, cells, splitter.side, terms, i64(-1), best
            )
            wins_tie = not splitter.shuffles and column < best_column
            if gain > best + (-margin if wins_tie else margin):
                best, best_key, best_column, best_missing = gain, key, column, missing
    node["gain"], node["column"], node["missing"] = best, best_column, best_missing
    return exact_cut(best, best_key)


@inline
def _drawn_among(work: Work, some: int, draws: int, columns: int) -> int:
    """How many of `draws` different columns out of all fall among `some` of them.

    The other draws find only zeros, and count toward `max_features` as they do in a dense table.
    """
    few, many = min(some, draws), max(some, draws)
    if many == columns:
        return few
    hits = 0
    for i in range(few):
        hits += i64(below(work.random, columns - i)) < many - hits
    return hits


@implements(divide, SparseSplitter)
def _divide(
    splitter: SparseSplitter,
    table: Any,
    limits: Growth,
    work: Work,
    node: Record,
    summary: Summary,
    chosen: Cut,
) -> None:
    found, start, size, column = splitter.found, i64(node["start"]), summary.size, node["column"]
    for i in range(0, size, WIDTH):
        store(work.keys, i, table.stored.zero_key[u32(column)])
    for i in range(collect(table.stored, found, start, size, i64(column))):
        work.keys[u32(found.places[i])] = found.keys[i]
    store(work.keys, size, work.keys[0])
    divide(_Chosen(), table, limits, work, node, summary, chosen)
    note_positions(found, work, start, start + size)


@implements(fetch, _Chosen)
def _fetch(
    splitter: _Chosen, table: Any, limits: Growth, work: Work, summary: Summary, column: int
) -> tuple[int, int]:
    return 0, BEYOND
