"""A forest's categories: each tree orders the levels by their mean target in its own bag."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.class_scores import improve_scores, row_value, sum_levels
from melonwood._kernels.jit import i64, inline, shared, u32, u64
from melonwood._kernels.keys import gather_ranks
from melonwood._kernels.layout import Limits, Ranked, Summary, Work
from melonwood._kernels.random import fraction

FOLDS = 5
# Past this many levels, a row's own target shows in its level's mean, and noise looks like signal.
MOST_PLAIN_LEVELS = 16
# A level's mean is drawn toward the overall mean, as if by this many more rows.
_PRIOR_ROWS = 5.0
_TOP_KEY = 2**16 - 1


class LevelWork(NamedTuple):
    fold: NDArray[np.uint8]  # For each row of the bag
    sums: NDArray[np.float64]  # For each level: its weight, then its weighted target or its mean
    fold_sums: NDArray[np.float64]  # The same for each level and fold
    scores: NDArray[np.float64]  # For each class


@shared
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
    levels, sums, scores = len(level_keys), scratch.sums, scratch.scores
    gather_ranks(table, column, work.rows, 0, root.size, work.keys)
    # One step from a random direction: telling, yet different in every tree.
    for run in range(root.runs):
        scores[run] = fraction(work.random)
    for step in range(1 + limits.by_class):
        if step:
            improve_scores(work, root, scores, sums)
        sum_levels(work, root, limits.by_class, scores, levels, sums)

    prior = 0.0
    for level in range(levels):
        prior += sums[level, 1] / root.weight
    low = high = prior
    for level in range(levels):
        mean = _shrunk_mean(sums[level, 0], sums[level, 1], prior)
        low, high = min(low, mean), max(high, mean)
    scale = _TOP_KEY / max(high - low, 1e-300)
    plain = table.level_count[column] <= MOST_PLAIN_LEVELS
    for level in range(levels):
        key = _key(_shrunk_mean(sums[level, 0], sums[level, 1], prior), low, scale)
        # Levels with equal means may still differ further down, so they are kept apart.
        apart = level if plain and sums[level, 0] > 0 else 0
        level_keys[level] = max(key & ~31 | apart, 1) if plain else key

    tree_keys = work.tree_keys[work.key_slot[column]]
    if plain:
        for i in range(root.size):
            tree_keys[u32(work.rows[i])] = level_keys[u32(work.keys[i])]
        return
    # Each row gets the mean that its level has without the row's own fold.
    own = scratch.fold_sums
    for place in range(levels * FOLDS):
        own[place, 0] = own[place, 1] = 0
    for i in range(root.size):
        place = u64(work.keys[i] * FOLDS + scratch.fold[i])
        own[place, 0] += work.weights[i]
        own[place, 1] += row_value(work, limits.by_class, scores, i)
    for i in range(root.size):
        level, place = u32(work.keys[i]), u64(work.keys[i] * FOLDS + scratch.fold[i])
        mean = _shrunk_mean(sums[level, 0] - own[place, 0], sums[level, 1] - own[place, 1], prior)
        tree_keys[u32(work.rows[i])] = _key(mean, low, scale)


@inline
def _shrunk_mean(weight: float, total: float, prior: float) -> float:
    return prior + (total - weight * prior) / (weight + _PRIOR_ROWS)


@inline
def _key(mean: float, low: float, scale: float) -> int:
    return i64(min(max((mean - low) * scale, 1.0), _TOP_KEY))
