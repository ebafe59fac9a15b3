"""The splitter for sparse columns, in single trees and forests: every cut, or a random one."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.criteria import along
from melonwood._kernels.binary.exact import tolerance
from melonwood._kernels.binary.grid import Cut, exact_cut
from melonwood._kernels.binary.keys import pad
from melonwood._kernels.binary.layout import BEYOND, NO_COLUMN, NO_MISSING, Growth, Summary, Work
from melonwood._kernels.binary.split import choose_split, divide
from melonwood._kernels.binary.splitter import fetch
from melonwood._kernels.generic import implements
from melonwood._kernels.jit import Record, i64, inline, u32, u64
from melonwood._kernels.lanes import WIDTH, store
from melonwood._kernels.random import below, fraction
from melonwood._kernels.sparse.index import collect, cover, expect, note_split, start_tree
from melonwood._kernels.sparse.layout import COLUMN, END, FIRST, Indexes
from melonwood._kernels.sparse.sweep import (
    ANY_KEY,
    all_terms,
    best_sparse_cut,
    column_of,
    drawn_key,
)


class SparseSplitter(NamedTuple):
    indexes: Indexes
    side: NDArray[np.float64]  # The totals of one side of a cut; see tally.py.
    shuffles: bool  # Whether ties go to a random column, and not to the first


class _Fetched(NamedTuple):
    """Stands in for the splitter once the winner's keys are in `Work.keys`."""


@implements(choose_split, SparseSplitter)
def _choose_split(
    splitter: SparseSplitter, table: Any, limits: Growth, work: Work, node: Record, summary: Summary
) -> Cut:
    stored, index, start, size = table.stored, splitter.indexes, i64(node["start"]), summary.size
    if node["depth"]:
        cover(table, limits, index, work, node)
    else:
        start_tree(stored, index, work, size)
    level, is_lowest = index.levels[index.top[0]], index.top[0] == 0
    rows, keys = (stored.row, stored.key) if is_lowest else (index.row, index.key)
    slots = index.slots[level["first_slot"] : level["end_slot"]]
    wanted = _drawn_among(work, len(slots), limits.max_features, len(work.columns))
    margin, terms = tolerance(limits, summary), all_terms(limits, work, summary)
    # Only the lowest index has its columns in order, so that the first perfect one is the first.
    perfect = summary.impurity - margin if splitter.shuffles or is_lowest else np.inf
    best, best_key, best_slot, best_missing = -np.inf, i64(0), i64(-1), i64(NO_MISSING)
    drawn = 0 if splitter.shuffles else len(slots)
    for tried in range(len(slots)):
        if work.stop[0] or (best_slot >= 0 and (tried >= wanted or best >= perfect)):
            break
        if drawn <= tried:  # All at once, so that `expect` can look ahead.
            drawn = _shuffle(work, slots, drawn, max(wanted, tried + 1))
        expect(rows, keys, slots, tried)
        count = collect(
            rows, keys, i64(slots[tried, FIRST]), i64(slots[tried, END]), index, start, size
        )
        if count == 0:
            continue
        column = i64(slots[tried, COLUMN])
        cells = column_of(stored, index, column, count)
        only = drawn_key(stored, index, work, cells, column, size) if len(stored.value) else ANY_KEY
        gain, key, missing = best_sparse_cut(
            limits,
            work,
            along(limits, summary, column),
            index,
            cells,
            splitter.side,
            terms,
            only,
            best,
        )
        wins_tie = not splitter.shuffles and column < slots[u64(max(best_slot, 0)), COLUMN]
        if gain > best + (-margin if wins_tie else margin):
            best, best_key, best_slot, best_missing = gain, key, tried, missing
    node["gain"], node["column"], node["missing"] = best, NO_COLUMN, best_missing
    if best_slot >= 0:
        node["column"], first, end = (
            slots[best_slot, COLUMN],
            slots[best_slot, FIRST],
            slots[best_slot, END],
        )
        count = collect(rows, keys, i64(first), i64(end), index, start, size)
        _spread_keys(index, work, count, size, stored.zero_key[u32(node["column"])])
        if len(stored.value):
            node["place"] = fraction(work.random)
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


@inline
def _shuffle(work: Work, slots: NDArray[np.int32], first: int, end: int) -> int:
    """Draw the slots from `first` to `end` from those that are left, and return `end`."""
    for i in range(first, end):
        own, other = u64(i), u64(i) + below(work.random, len(slots) - i)
        for field in range(END + 1):
            slots[own, field], slots[other, field] = slots[other, field], slots[own, field]
    return end


@inline
def _spread_keys(index: Indexes, work: Work, count: int, size: int, zero_key: int) -> None:
    """Fill `work.keys` for all the node's rows, from the cells just collected."""
    for i in range(0, size, WIDTH):
        store(work.keys, i, zero_key)
    for i in range(count):
        work.keys[u32(index.places[i])] = index.keys[i]
    pad(work.keys, size)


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
    divide(_Fetched(), table, limits, work, node, summary, chosen)
    note_split(splitter.indexes, work, node)


@implements(fetch, _Fetched)
def _fetch(
    splitter: _Fetched, table: Any, limits: Growth, work: Work, summary: Summary, column: int
) -> tuple[int, int]:
    return 0, BEYOND
