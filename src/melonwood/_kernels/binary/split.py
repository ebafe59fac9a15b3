"""Splitting one node: choosing a column and a cut, and dividing its rows."""

import numpy as np

from melonwood._kernels.binary.criteria import along
from melonwood._kernels.binary.grid import Cut, exact_cut
from melonwood._kernels.binary.keys import move_missing, neighbours, partition, position_of
from melonwood._kernels.binary.layout import (
    BEYOND,
    MISSING,
    MISSING_LEFT,
    MISSING_RIGHT,
    NO_COLUMN,
    NO_MISSING,
    Growth,
    Ranked,
    Summary,
    Work,
)
from melonwood._kernels.binary.splitter import Splitter, best_cut, fetch, margins, refine, shuffles
from melonwood._kernels.generic import generic
from melonwood._kernels.jit import Record, i64, inline, u32, u64
from melonwood._kernels.random import below


@generic
def choose_split(
    splitter: Splitter,
    table: Ranked,
    limits: Growth,
    work: Work,
    node: Record,
    summary: Summary,
) -> Cut:
    """Fill in the node's column, gain and direction for missing values, and return the cut."""
    columns, size = len(work.columns), summary.size
    best, best_column, best_missing = exact_cut(-np.inf, 0), NO_COLUMN, NO_MISSING
    margin, perfect = margins(splitter, limits, summary)
    best_score = -np.inf
    # As in scikit-learn, the search goes on past max_features until some column can split.
    for tried in range(columns):
        if best_column >= 0 and (tried >= limits.max_features or best.gain >= perfect):
            break
        if work.stop[0]:
            break
        column = draw_column(work, tried) if shuffles(splitter, limits, work) else tried
        low, high = fetch(splitter, table, limits, work, summary, column)
        if low == high:
            continue
        missing, trying = NO_MISSING, along(limits, summary, column)
        if low == MISSING:
            missing, low = MISSING_LEFT, neighbours(work.keys, size, MISSING)[1] - 1
        handicap = max(abs(trying.direction), 1)
        while True:
            to_beat = best_score * handicap
            cut = best_cut(splitter, table, limits, work, trying, column, low, high, to_beat)
            if cut.score > to_beat + margin:
                best, best_column, best_missing = cut, column, missing
                best_score = cut.score / handicap
            if missing != MISSING_LEFT:
                break
            missing, low, high = MISSING_RIGHT, low + 1, high + 1
            move_missing(work.keys, size, high)
    node["gain"], node["column"], node["missing"] = best.gain, best_column, best_missing
    return best


@inline
def draw_column(work: Work, tried: int) -> int:
    """A column other than the first `tried` of `work.columns`, which it then follows."""
    own, drawn = u64(tried), u64(tried) + below(work.random, len(work.columns) - tried)
    column = work.columns[drawn]
    work.columns[drawn], work.columns[own] = work.columns[own], column
    return i64(column)


@generic
def divide(
    splitter: Splitter,
    table: Ranked,
    limits: Growth,
    work: Work,
    node: Record,
    summary: Summary,
    chosen: Cut,
) -> None:
    """Carry out the split that `choose_split` chose, and note the values next to its cut."""
    start, size, column = i64(node["start"]), summary.size, i64(node["column"])
    fetch(splitter, table, limits, work, summary, column)
    if node["missing"] == MISSING_RIGHT:
        move_missing(work.keys, size, BEYOND)
    cut = refine(splitter, limits, work, node, along(limits, summary, column), chosen)
    if node["missing"] == MISSING_LEFT and neighbours(work.keys, size, cut)[0] == MISSING:
        # Missing values stand alone. That is always written as every value left and them right.
        node["missing"], cut = MISSING_RIGHT, BEYOND - 1
        move_missing(work.keys, size, BEYOND)

    below, above = neighbours(work.keys, size, cut)
    if work.key_slot[u32(column)] < 0:
        below = work.rows[u64(start + position_of(work.keys, below))]
        if above != BEYOND:
            above = work.rows[u64(start + position_of(work.keys, above))]
    node["below"], node["above"] = below, above
    node["middle"] = start + partition(
        work.rows,
        work.spare_rows,
        work.row_weights,
        work.values,  # No longer needed, so it serves as the spare weights.
        start,
        size,
        work.keys,
        MISSING,
        cut,
    )
