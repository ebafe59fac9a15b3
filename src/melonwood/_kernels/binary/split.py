"""Splitting one node: choosing a column and a cut, and dividing its rows."""

import numpy as np

from melonwood._kernels.binary.exact import ExactWork, best_exact_cut, tolerance
from melonwood._kernels.binary.grid import Cut, best_grid_cut, exact_cut, tries_every_cut
from melonwood._kernels.binary.keys import gather, move_missing, neighbours, partition, position_of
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
from melonwood._kernels.binary.subsets import chance_gain, order_levels
from melonwood._kernels.forest.level_keys import follows_folds
from melonwood._kernels.jit import Record, i64, inline, u32, u64
from melonwood._kernels.random import below

# A single tree sums in float64, where a tally of more rows than this is quicker than lanes.
_MOST_EXACT_IN_LANES = 128


@inline
def choose_split(
    table: Ranked,
    limits: Growth,
    work: Work,
    exact: ExactWork | None,
    node: Record,
    summary: Summary,
) -> Cut:
    """Fill in the node's column, gain and direction for missing values, and return the cut."""
    columns, size = len(work.columns), summary.size
    best, best_column, best_missing = exact_cut(-np.inf, 0), NO_COLUMN, NO_MISSING
    margin = 0.0 if exact is None else tolerance(limits, summary)
    perfect = summary.impurity * (1 - 1e-6) if exact is None else summary.impurity - margin
    # As in scikit-learn, the search goes on past max_features until some column can split.
    for tried in range(columns):
        if best_column >= 0 and (tried >= limits.max_features or best.gain >= perfect):
            break
        if work.stop[0]:
            break
        if exact is None or limits.max_features < columns:
            drawn = u64(tried) + below(work.random, columns - tried)
            work.columns[tried], work.columns[drawn] = work.columns[drawn], work.columns[tried]
        column = i64(work.columns[tried])
        low, high = _fetch(table, limits, work, exact, column, summary)
        if low == high:
            continue
        missing = NO_MISSING
        if low == MISSING:
            missing, low = MISSING_LEFT, neighbours(work.keys, size, MISSING)[1] - 1
        while True:
            if exact is None or (size <= _MOST_EXACT_IN_LANES and tries_every_cut(size, low, high)):
                cut = best_grid_cut(limits, work, summary, low, high, False, margin, best.score)
            else:
                gain, key = best_exact_cut(limits, work, exact, summary, low, high)
                cut = exact_cut(gain, key)
            if exact is not None:
                cut = exact_cut(cut.gain - chance_gain(exact, summary, column, high), cut.key)
            if cut.score > best.score + margin and not (
                exact is None and follows_folds(table, limits, work, summary, column, cut)
            ):
                best, best_column, best_missing = cut, column, missing
            if missing != MISSING_LEFT:
                break
            missing, low, high = MISSING_RIGHT, low + 1, high + 1
            move_missing(work.keys, size, high)
    node["gain"], node["column"], node["missing"] = best.gain, best_column, best_missing
    return best


@inline
def divide(
    table: Ranked,
    limits: Growth,
    work: Work,
    exact: ExactWork | None,
    node: Record,
    summary: Summary,
    chosen: Cut,
) -> None:
    """Carry out the split that `choose_split` chose, and note the values next to its cut."""
    start, size, column = i64(node["start"]), summary.size, i64(node["column"])
    cut = chosen.key
    _fetch(table, limits, work, exact, column, summary)
    if node["missing"] == MISSING_RIGHT:
        move_missing(work.keys, size, BEYOND)
    if exact is None:
        cut = _refine(limits, work, node, summary, chosen)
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
        work.rows, work.spare_rows, start, size, work.keys, MISSING, cut
    )


@inline
def _fetch(
    table: Ranked,
    limits: Growth,
    work: Work,
    exact: ExactWork | None,
    column: int,
    summary: Summary,
) -> tuple[int, int]:
    """Fill `work.keys`, and return the least and the greatest."""
    low, high = gather(table, work, column, summary.size)
    if exact is not None and table.level_count[u32(column)] and low < high:
        return 1, order_levels(limits, work, exact, summary, high + 1)
    return low, high


@inline
def _refine(limits: Growth, work: Work, node: Record, summary: Summary, cut: Cut) -> int:
    """Search again between the cut's neighbours, on finer grids."""
    key, near_enough = cut.key, max(cut.near_enough, 2)
    while cut.following - cut.previous > near_enough:
        cut = best_grid_cut(limits, work, summary, cut.previous, cut.following, True, 0.0, -np.inf)
        if cut.score > node["gain"]:
            node["gain"], key = cut.gain, cut.key
    return key
