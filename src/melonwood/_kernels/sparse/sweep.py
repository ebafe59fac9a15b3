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
from melonwood._kernels.random import fraction
from melonwood._kernels.sparse.layout import Indexes, Stored

ANY_KEY = -1
_FEW_CLASSES = 4


class Column(NamedTuple):
    """How the cells in `Indexes.keys` divide. Missing values come first."""

    known: int  # Where the numbers start
    positive: int  # Where the positive ones do
    end: int
    zero_key: int


@inline
def column_of(stored: Stored, index: Indexes, column: int, count: int) -> Column:
    zero_key, known = i64(stored.zero_key[u64(column)]), i64(0)
    while known < count and index.keys[u64(known)] == MISSING:
        known += 1
    positive = known
    while positive < count and index.keys[u64(positive)] < zero_key:
        positive += 1
    return Column(known, positive, count, zero_key)


@inline
def drawn_key(
    stored: Stored, index: Indexes, work: Work, cells: Column, column: int, size: int
) -> int:
    """The key of a cut drawn evenly between the least and the greatest value in the node."""
    keys, values, first, end = index.keys, stored.value[column:], cells.known, cells.end
    if first == end:
        return ANY_KEY  # Only missing values can be set apart.
    low = high = 0.0
    if end == size or cells.positive > first:
        low = values[u32(keys[u64(first)])]
    if end == size or cells.positive < end:
        high = values[u32(keys[u64(end - 1)])]
    if low == high:
        return ANY_KEY
    share = fraction(work.random)
    cut = low * (1 - share) + high * share
    cut = cut if cut < high else low
    key = cells.zero_key if cut >= 0 else MISSING
    while first < end:
        middle = (first + end) >> 1
        if values[u32(keys[u64(middle)])] <= cut:
            first, key = middle + 1, max(key, keys[u64(middle)])
        else:
            end = middle
    return key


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
    index: Indexes,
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
    # Missing values stand alone in turn -1, go left in the next two, and right in the last two.
    for turn in range(-1 if cells.known and only == ANY_KEY else 0, 4 if cells.known else 2):
        upward, missing_left = turn < 0 or turn % 2 == 0, turn < 2
        first, end = (cells.known, cells.positive) if upward else (cells.positive, cells.end)
        # A downward sweep sums the right side, and missing values alone may lie on either.
        direction = node.direction if upward else -node.direction
        if turn < 0:
            first, end, direction = i64(0), cells.known, i64(0)
        if first == end or (only != ANY_KEY and upward != (only < cells.zero_key)):
            continue
        for field in range(TOTAL + max(node.runs, 1)):
            side[field] = 0
        if turn >= 0 and upward == missing_left:
            for i in range(cells.known):
                add_row(limits, work, node, i64(index.places[i]), side)
        kept_up = terms if cells.known == 0 else np.nan
        seen = Summary(*node[:-1], direction)
        score, key = _sweep(
            limits,
            work,
            seen,
            index,
            side,
            first,
            end,
            upward,
            kept_up,
            only,
            least,
            cells.zero_key,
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
    index: Indexes,
    side: NDArray[np.float64],
    first: int,
    end: int,
    upward: bool,
    other_terms: float,
    only: int,
    least: float,
    zero_key: int,
) -> tuple[float, int]:
    """Move the cells from `first` to `end` to `side`, one by one, trying a cut after each key."""
    best, best_key, margin, terms = -np.inf, i64(0), tolerance(limits, node), 0.0
    at, step, stop = (first, 1, end) if upward else (end - 1, -1, first - 1)
    while at != stop:
        place, key = i64(index.places[u64(at)]), i64(index.keys[u64(at)])
        at += step
        following = zero_key if at == stop else i64(index.keys[u64(at)])
        if not math.isnan(other_terms):  # Only this row's class changes its terms.
            run = u32(work.values[u64(place)])
            before, whole = side[u64(TOTAL + run)], work.run_weight[run]
            after, criterion = before + work.weights[u64(place)], limits.criterion
            terms += term(after, criterion) - term(before, criterion)
            other_terms += term(whole - after, criterion) - term(whole - before, criterion)
        add_row(limits, work, node, place, side)
        if following == key:
            continue
        if only != ANY_KEY and not min(key, following) <= only < max(key, following):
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
