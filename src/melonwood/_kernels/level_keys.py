"""A forest's categories: each tree orders the levels by their mean target in its own bag.

With many levels, a row's own target shows in its level's mean, and noise looks like signal. So the
bag is dealt into folds, to see how much of the means' fit holds without each row's own fold:

    nearly all   the means are used as they are
    some         each row gets the mean that its level has without the row's fold
    none         the order is random, so that levels can still matter beside other columns
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import i64, inline, u32, u64
from melonwood._kernels.keys import gather_from, ranks_of
from melonwood._kernels.layout import Limits, Ranked, Summary, Work
from melonwood._kernels.random import below, fraction
from melonwood._kernels.tally import FIELDS, ROWS, SCORES, TOTAL, VALUES, WEIGHT, tally, tally_means

FOLDS = 5
_FEW_LEVELS = 16
_NEARLY_ALL, _NONE = 0.8, 0.1
# A level's mean is drawn toward the overall mean, as if by this many more rows.
_PRIOR_ROWS = 5.0
_TOP_KEY = 2**16 - 1


class LevelWork(NamedTuple):
    fold: NDArray[np.uint8]  # For each row of the bag
    totals: NDArray[np.float64]  # For each level; see tally.py.
    fold_totals: NDArray[np.float64]  # For each level and fold


class _Scale(NamedTuple):
    """From means to keys."""

    prior: float
    low: float
    factor: float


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
    source, shift = ranks_of(table, column)
    gather_from(source, shift, work.node_rows, root.size, work.keys)
    # For classes, one step from a random direction: telling, yet different in every tree.
    for run in range(root.runs):
        work.scores[run] = fraction(work.random)
    tally_means(work, root, limits.by_class, i64(limits.by_class), levels, totals)
    scale = _scale_of(totals, levels, root.weight)

    few = table.level_count[column] <= _FEW_LEVELS
    held = 1.0 if few else _cross_fit(work, scratch, root, limits.by_class, levels, scale.prior)
    for level in range(levels):
        rows, key = totals[level * FIELDS + ROWS], _key(totals, level, scale)
        if few:  # Levels with equal means may differ further down, so the last bits part them.
            key = max(key & ~31 | (level if rows else 0), 1)
        elif held < _NONE:
            key = 1 + i64(below(work.random, _TOP_KEY)) if rows >= _PRIOR_ROWS else _TOP_KEY // 2
        level_keys[level] = key

    tree_keys = work.tree_keys[work.key_slot[column]]
    for i in range(root.size):
        level = work.keys[i] if few else u32(work.keys[i]) // u32(FOLDS)
        if _NONE <= held < _NEARLY_ALL:
            tree_keys[u32(work.rows[i])] = _key(scratch.fold_totals, i64(work.keys[i]), scale)
        else:
            tree_keys[u32(work.rows[i])] = level_keys[u32(level)]


@inline
def _cross_fit(
    work: Work, scratch: LevelWork, root: Summary, by_class: bool, levels: int, prior: float
) -> float:
    """The share of the means' covariance with the target that holds out of fold.

    Leaves each row's level and fold in `work.keys`, and the other folds' totals in `fold_totals`.
    """
    totals, folds = scratch.totals, scratch.fold_totals
    for i in range(root.size):
        work.keys[i] = work.keys[i] * FOLDS + scratch.fold[i]
    tally(work, root, SCORES if by_class else VALUES, i64(0), levels * FOLDS, folds)
    within = without = 0.0
    for cell in range(levels * FOLDS):
        level, place = cell // FOLDS, cell * FIELDS
        excess = folds[place + TOTAL] - folds[place + WEIGHT] * prior
        for field in WEIGHT, TOTAL:
            folds[place + field] = totals[level * FIELDS + field] - folds[place + field]
        within += excess * _lead(totals, level, prior)
        without += excess * _lead(folds, cell, prior)
    return without / max(within, 1e-300)


@inline
def _scale_of(totals: NDArray[np.float64], levels: int, weight: float) -> _Scale:
    prior = low = high = 0.0
    for level in range(levels):
        prior += totals[level * FIELDS + TOTAL] / weight
    for level in range(levels):
        lead = _lead(totals, level, prior)
        low, high = min(low, lead), max(high, lead)
    return _Scale(prior, low, _TOP_KEY / max(high - low, 1e-300))


@inline
def _lead(totals: NDArray[np.float64], level: int, prior: float) -> float:
    """How far the level's shrunk mean lies above the overall mean."""
    weight, total = totals[u64(level * FIELDS + WEIGHT)], totals[u64(level * FIELDS + TOTAL)]
    return (total - weight * prior) / (weight + _PRIOR_ROWS)


@inline
def _key(totals: NDArray[np.float64], level: int, scale: _Scale) -> int:
    key = (_lead(totals, level, scale.prior) - scale.low) * scale.factor
    return i64(min(max(key, 1.0), _TOP_KEY))
