"""A random forest's splitter: a grid of cuts for each column, and finer grids for the winner.

Each step for a column waits for the one before it, and in a small node that waiting is most of the
time. So columns go through each step in batches, whose work the processor overlaps.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.criteria import along
from melonwood._kernels.binary.grid import Cut, Scored, best_of, exact_cut, score_grid
from melonwood._kernels.binary.keys import Keys, gather, move_missing, neighbours
from melonwood._kernels.binary.layout import (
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
from melonwood._kernels.binary.split import choose_split, draw_column
from melonwood._kernels.binary.splitter import fetch, margins, refine
from melonwood._kernels.forest.level_keys import follows_folds, is_cross_fitted
from melonwood._kernels.generic import implements
from melonwood._kernels.jit import Record, Records, i64, inline, u64
from melonwood._kernels.lanes import WIDTH, largest, load, store, tail, where

_MOST_COLUMNS = 32  # In a batch
_BATCH_KEYS = 1 << 12  # So many stay in the nearest cache.

# A column that varies in the node, with its missing values on one side.
_TRIAL = np.dtype([(name, "i4") for name in ("column", "first_key", "low", "high", "missing")])


class GridSplitter(NamedTuple):
    """The current batch."""

    keys: Keys  # Column by column, each padded to whole lanes; and room for lanes to overrun
    trials: Records
    # For each trial, the lanes of its `Scored`:
    cuts: NDArray[np.int32]
    scores: NDArray[np.float32]
    gains: NDArray[np.float32]


def grid_splitter(work: Work) -> GridSplitter:
    lanes = 2 * _MOST_COLUMNS * WIDTH
    return GridSplitter(
        np.empty(max(_BATCH_KEYS + WIDTH, len(work.keys)), np.int32),
        np.empty(2 * _MOST_COLUMNS, _TRIAL),
        np.empty(lanes, np.int32),
        np.empty(lanes, np.float32),
        np.empty(lanes, np.float32),
    )


@implements(choose_split, GridSplitter)
def _choose_split(
    splitter: GridSplitter,
    table: Ranked,
    limits: Growth,
    work: Work,
    node: Record,
    summary: Summary,
) -> Cut:
    columns, perfect = len(work.columns), margins(splitter, limits, summary)[1]
    best, best_score, tried = exact_cut(-np.inf, 0), -np.inf, i64(0)
    node["column"] = NO_COLUMN
    while tried < columns and not work.stop[0]:
        # In a tiny node, one of the first columns is often perfect.
        wanted = min(max(limits.max_features - tried, 1), summary.size >> 1, _MOST_COLUMNS)
        tried, count = _fetch_batch(splitter, table, work, summary.size, tried, wanted)
        winner, best_score = _score_batch(splitter, table, limits, work, summary, count, best_score)
        if winner >= 0:
            best = _adopt(splitter, work, node, summary, winner)
        # As in scikit-learn, the search goes on past max_features until some column can split.
        if best_score > -np.inf and (tried >= limits.max_features or best.gain >= perfect):
            break
    node["gain"] = best.gain
    return best


@inline
def _fetch_batch(
    splitter: GridSplitter, table: Ranked, work: Work, size: int, tried: int, wanted: int
) -> tuple[int, int]:
    """Draw columns, as many as fit. Returns how many the node has tried, and the batch's trials."""
    room, first_key, count = (size + WIDTH - 1) & -WIDTH, i64(0), i64(0)
    end = min(tried + wanted, len(work.columns))
    while True:
        column = draw_column(work, tried)
        low, high = gather(table, work, column, size, tail(splitter.keys, first_key))
        trial = splitter.trials[u64(count)]
        trial["column"], trial["first_key"], trial["missing"] = column, first_key, NO_MISSING
        trial["low"], trial["high"] = low, high
        count, tried, first_key = count + (low < high), tried + 1, first_key + room
        if (tried == end) | (first_key + room > _BATCH_KEYS):
            return tried, count


@inline
def _score_batch(
    splitter: GridSplitter,
    table: Ranked,
    limits: Growth,
    work: Work,
    summary: Summary,
    count: int,
    best_score: float,
) -> tuple[int, float]:
    """The trial that scores most, and that score; or -1 if none beats `best_score`.

    Missing values and handicaps are as in split.py. A column with missing values is tried with them
    on the left, and joins the batch's end to be tried with them on the right, which moves its keys.
    """
    winner, index = i64(-1), i64(0)
    while index < count:
        trial = splitter.trials[u64(index)]
        column, keys = i64(trial["column"]), tail(splitter.keys, trial["first_key"])
        if trial["missing"] == MISSING_RIGHT:
            move_missing(keys, summary.size, trial["high"])
        elif trial["low"] == MISSING:
            _part_missing(trial, splitter.trials[u64(count)], keys, summary.size)
            count += 1
        low, high, trying = i64(trial["low"]), i64(trial["high"]), along(limits, summary, column)
        handicap = max(abs(trying.direction), 1)
        to_beat = best_score * handicap
        scored = score_grid(limits, work, trying, keys, low, high, False, to_beat, 0.0)
        store(splitter.cuts, index * WIDTH, scored.cuts)
        store(splitter.scores, index * WIDTH, scored.scores)
        store(splitter.gains, index * WIDTH, scored.gains)
        score = largest(scored.scores) * summary.weight
        if trying.direction:
            score /= handicap
        if is_cross_fitted(work, column) and score > best_score:
            cut = best_of(scored, summary, low, high, 0.0)
            if follows_folds(table, limits, work, summary, keys, column, cut):
                score = -np.inf
        winner, best_score = where(score > best_score, index, winner), max(best_score, score)
        index += 1
    return winner, best_score


@inline
def _part_missing(left: Record, right: Record, keys: Keys, size: int) -> None:
    """Make two trials of one, for the missing values on each side."""
    least = neighbours(keys, size, MISSING)[1]
    left["missing"], left["low"] = MISSING_LEFT, least - 1
    right["column"], right["first_key"] = left["column"], left["first_key"]
    right["missing"], right["low"], right["high"] = MISSING_RIGHT, least, left["high"] + 1


@inline
def _adopt(splitter: GridSplitter, work: Work, node: Record, summary: Summary, index: int) -> Cut:
    """Make a trial the node's split so far, with its keys in `work.keys`."""
    trial, lanes = splitter.trials[u64(index)], index * WIDTH
    node["column"], node["missing"] = trial["column"], trial["missing"]
    low, high = i64(trial["low"]), i64(trial["high"])
    highest = high - (trial["missing"] == MISSING_RIGHT)  # Missing values were moved above it.
    for i in range(0, summary.size, WIDTH):
        keys = load(splitter.keys, trial["first_key"] + i)
        store(work.keys, i, where(keys > highest, MISSING, keys))
    scored = Scored(
        load(splitter.cuts, lanes), load(splitter.scores, lanes), load(splitter.gains, lanes)
    )
    return best_of(scored, summary, low, high, 0.0)


@implements(fetch, GridSplitter)
def _fetch(
    splitter: GridSplitter, table: Ranked, limits: Growth, work: Work, summary: Summary, column: int
) -> tuple[int, int]:
    return 0, 0  # The winner's keys are in place.


@implements(refine, GridSplitter)
def _refine(
    splitter: GridSplitter, limits: Growth, work: Work, node: Record, summary: Summary, cut: Cut
) -> int:
    """Search again between the cut's neighbours, on finer grids."""
    key, near_enough = cut.key, max(cut.near_enough, 2)
    while cut.following - cut.previous > near_enough:
        low, high = cut.previous, cut.following
        scored = score_grid(limits, work, summary, work.keys, low, high, True, -np.inf, 0.0)
        cut = best_of(scored, summary, low, high, 0.0)
        if cut.score > node["gain"]:
            node["gain"], key = cut.gain, cut.key
    return key
