"""A forest's categories: each tree orders the levels by their mean target in its own bag."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import i64, inline, u32, u64
from melonwood._kernels.keys import gather_ranks
from melonwood._kernels.layout import Limits, Ranked, Summary, Work
from melonwood._kernels.random import fraction
from melonwood._kernels.tally import FIELDS, ROWS, SCORES, TOTAL, VALUES, WEIGHT, tally, tally_means

FOLDS = 5
# Past this many levels, a row's own target shows in its level's mean, and noise looks like signal.
MOST_PLAIN_LEVELS = 16
# A level's mean is drawn toward the overall mean, as if by this many more rows.
_PRIOR_ROWS = 5.0
_TOP_KEY = 2**16 - 1


class LevelWork(NamedTuple):
    fold: NDArray[np.uint8]  # For each row of the bag
    totals: NDArray[np.float64]  # For each level; see tally.py.
    fold_totals: NDArray[np.float64]  # For each level and fold


@inline
def order_category(
    table: Ranked,
    limits: Limits,
    work: Work,
    scratch: LevelWork,
    root: Summary,
    column: int,
    level_keys: NDArray[np.uint16],
) -> None:
    """Fill the column's `work.tree_keys` for growing, and its `level_keys` for predicting."""
    levels, totals = len(level_keys), scratch.totals
    gather_ranks(table, column, work.rows, i64(0), root.size, work.keys)
    # For classes, one step from a random direction: telling, yet different in every tree.
    for run in range(root.runs):
        work.scores[run] = fraction(work.random)
    tally_means(work, root, limits.by_class, i64(limits.by_class), levels, totals)

    prior = 0.0
    for level in range(levels):
        prior += totals[level * FIELDS + TOTAL] / root.weight
    low = high = prior
    for level in range(levels):
        mean = _shrunk_mean(totals, level, prior)
        low, high = min(low, mean), max(high, mean)
    scale = _TOP_KEY / max(high - low, 1e-300)
    plain = table.level_count[column] <= MOST_PLAIN_LEVELS
    for level in range(levels):
        key = _key(_shrunk_mean(totals, level, prior), low, scale)
        # Levels with equal means may still differ further down, so the last bits keep them apart.
        apart = level if totals[level * FIELDS + ROWS] else 0
        level_keys[level] = max(key & ~31 | apart, 1) if plain else key

    tree_keys = work.tree_keys[work.key_slot[column]]
    if plain:
        for i in range(root.size):
            tree_keys[u32(work.rows[i])] = level_keys[u32(work.keys[i])]
        return
    # Each row gets the mean that its level has without the row's own fold.
    for i in range(root.size):
        work.keys[i] = work.keys[i] * FOLDS + scratch.fold[i]
    others = scratch.fold_totals
    tally(work, root, SCORES if limits.by_class else VALUES, i64(0), levels * FOLDS, others)
    for cell in range(levels * FOLDS):
        for field in WEIGHT, TOTAL:
            place = cell * FIELDS + field
            others[place] = totals[cell // FOLDS * FIELDS + field] - others[place]
    for i in range(root.size):
        tree_keys[u32(work.rows[i])] = _key(
            _shrunk_mean(others, i64(work.keys[i]), prior), low, scale
        )


@inline
def _shrunk_mean(totals: NDArray[np.float64], key: int, prior: float) -> float:
    weight, total = totals[u64(key * FIELDS + WEIGHT)], totals[u64(key * FIELDS + TOTAL)]
    return prior + (total - weight * prior) / (weight + _PRIOR_ROWS)


@inline
def _key(mean: float, low: float, scale: float) -> int:
    return i64(min(max((mean - low) * scale, 1.0), _TOP_KEY))
