"""The best cut of one sparse column, from the node's stored cells alone.

Each cut has all the zeros on one side. So the negative cells are summed from the lowest up, the
positive ones from the highest down, and the side with the zeros comes by subtraction.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.criteria import split_purity, term
from melonwood._kernels.binary.exact import add_row, score_side, tolerance
from melonwood._kernels.binary.layout import (
    MISSING,
    MISSING_LEFT,
    MISSING_RIGHT,
    NO_MISSING,
    Growth,
    Summary,
    Work,
    scores_classes,
)
from melonwood._kernels.binary.tally import TOTAL, WEIGHT
from melonwood._kernels.jit import i64, inline, u32, u64
from melonwood._kernels.sparse.layout import NodeCells, Stored

_FEW_CLASSES = 4


class Column(NamedTuple):
    """How the cells in `NodeCells.keys` divide. Missing values come first."""

    known: int  # Where the numbers start
    positive: int  # Where the positive ones do
    count: int
    zero_key: int


@inline
def column_of(stored: Stored, found: NodeCells, column: int, count: int) -> Column:
    zero_key, known = i64(stored.zero_key[u64(column)]), i64(0)
    while known < count and found.keys[u64(known)] == MISSING:
        known += 1
    positive = known
    while positive < count and found.keys[u64(positive)] < zero_key:
        positive += 1
    return Column(known, positive, count, zero_key)


@inline
def all_terms(limits: Growth, work: Work, node: Summary) -> float:
    """The sum of the classes' terms, if they are so many that a sweep keeps it up; else NaN."""
    if not scores_classes(limits) or node.runs <= _FEW_CLASSES:
        return np.nan
    terms = 0.0
    for run in range(node.runs):
        terms += term(work.run_weight[run], limits.criterion)
    return terms


@inline
def best_sparse_cut(
    limits: Growth,
    work: Work,
    node: Summary,
    found: NodeCells,
    cells: Column,
    side: NDArray[np.float64],
    terms: float,
    only: int,
    to_beat: float,
) -> tuple[float, int, int]:
    """The gain, key and way for missing values of the best cut, or of the cut at the key `only`.

    Ties go as in a dense column. Cuts that gain less than `to_beat` may be passed over.
    """
    best, best_key, best_missing, margin = -np.inf, i64(0), NO_MISSING, tolerance(limits, node)
    least = to_beat + node.purity - margin
    for turn in range(4 if cells.known else 2):
        upward, missing_left = turn % 2 == 0, turn < 2
        first, end = (cells.known, cells.positive) if upward else (cells.positive, cells.count)
        if upward and missing_left:  # They may then stand alone, below the lowest number.
            first = i64(0)
        if first == end:
            continue
        for field in range(TOTAL + max(node.runs, 1)):
            side[field] = 0
        if not (upward or missing_left):
            for i in range(cells.known):
                add_row(limits, work, node, i64(found.places[i]), side)
        kept_up = terms if cells.known == 0 else np.nan
        score, key = _sweep(
            limits, work, node, found, side, first, end, upward, kept_up, only, least
        )
        if score > best + margin:
            best, best_key = score, key
            if cells.known:
                best_missing = MISSING_LEFT if missing_left else MISSING_RIGHT
    return best - node.purity, best_key, best_missing


@inline
def _sweep(
    limits: Growth,
    work: Work,
    node: Summary,
    found: NodeCells,
    side: NDArray[np.float64],
    first: int,
    end: int,
    upward: bool,
    other_terms: float,
    only: int,
    least: float,
) -> tuple[float, int]:
    """Move the cells from `first` to `end` to `side`, one by one, trying a cut after each key."""
    best, best_key, margin, terms = -np.inf, i64(0), tolerance(limits, node), 0.0
    at, step, stop = (first, 1, end) if upward else (end - 1, -1, first - 1)
    while at != stop:
        place, key = i64(found.places[u64(at)]), i64(found.keys[u64(at)])
        at += step
        following = key + step if at == stop else i64(found.keys[u64(at)])
        if not math.isnan(other_terms):  # Only this row's class changes its terms.
            run = u32(work.values[u64(place)])
            before, whole = side[u64(TOTAL + run)], work.run_weight[run]
            after, criterion = before + work.weights[u64(place)], limits.criterion
            terms += term(after, criterion) - term(before, criterion)
            other_terms += term(whole - after, criterion) - term(whole - before, criterion)
        add_row(limits, work, node, place, side)
        if following == key:
            continue
        if only >= 0 and not min(key, following) <= only < max(key, following):
            continue
        # Such sums lose their digits as the other side empties, so they only rule cuts out.
        if not math.isnan(other_terms) and 2 * side[WEIGHT] < node.weight:
            other = node.weight - side[WEIGHT]
            rough = split_purity(node, terms, other_terms, side[WEIGHT], other, limits.criterion)
            if rough < max(best, least) - 1e3 * margin:
                continue
        score = score_side(limits, work, node, side)
        if score > best + margin or (not upward and score >= best - margin):
            best, best_key = max(best, score), key if upward else key - 1
    return best, best_key
