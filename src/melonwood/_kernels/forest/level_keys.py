"""A forest's categories: each tree orders the levels by their mean target in its own bag.

With many levels, a row's own target shows in its level's mean, and noise looks like signal. So the
bag is dealt into folds, to see how much of the means' fit holds without each row's own fold:

    nearly all   the means are used as they are
    some         each row gets the mean that its level has without the row's fold
    none         the order is random, so that levels can still matter beside other columns;
                 only levels that stand out by themselves go to the ends

Means without a fold have a fault of their own. Within a level, the fold with the highest targets
has the lowest key, so where other columns single a level out, a tree learns that the order runs
backwards. `follows_folds` refuses such cuts. Cuts on those other columns can still learn a little
of it, so some trees take the means as they are, which lean the other way.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.grid import Cut
from melonwood._kernels.binary.keys import Keys, gather_from, ranks_of
from melonwood._kernels.binary.layout import Growth, Ranked, Summary, Work, scores_classes
from melonwood._kernels.binary.tally import (
    FIELDS,
    ROWS,
    SCORES,
    TOTAL,
    VALUES,
    WEIGHT,
    tally,
    tally_means,
)
from melonwood._kernels.generic import generic
from melonwood._kernels.jit import i64, inline, u32, u64
from melonwood._kernels.random import below, fraction

FOLDS = 5
_FEW_LEVELS = 16
_NEARLY_ALL, _NONE = 0.8, 0.1
# With more levels than this, ever fewer trees take the means as they are: they fit too much noise.
_SOME_LEVELS = 256
# A level's mean is drawn toward the overall mean, as if by this many more rows.
_PRIOR_ROWS = 5.0
_TOP_KEY = 2**16 - 1
# Times what a cut gains on noise: more than parting the folds of a level gains.
_BEYOND_FOLDS = 25.0
# Times the logarithm of the number of levels: more than the luckiest of them holds out of fold.
_BEYOND_LUCK = 2.5


class LevelWork(NamedTuple):
    fold: NDArray[np.uint8]  # For each row of the bag
    totals: NDArray[np.float64]  # For each level; see tally.py.
    fold_totals: NDArray[np.float64]  # For each level and fold
    held: NDArray[np.float64]  # For each level: its covariance with the target out of fold


class _Scale(NamedTuple):
    """From means to keys."""

    prior: float
    low: float
    factor: float


@inline
def order_category(
    table: Ranked,
    limits: Growth,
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
    by_class = scores_classes(limits)
    tally_means(work, root, by_class, i64(root.runs > 0), levels, totals)
    scale = _scale_of(totals, levels, root.weight)

    few = table.level_count[column] <= _FEW_LEVELS
    held = 1.0 if few else _cross_fit(work, scratch, root, by_class, levels, scale.prior)
    is_noise = held < max(_NONE, 2 / math.sqrt(levels))  # Chance alone holds about 1 / √levels.
    luck = _BEYOND_LUCK * math.log(levels) * _spread(work, root, by_class, scale.prior)
    for level in range(levels):
        rows, key = totals[level * FIELDS + ROWS], _key(totals, level, scale)
        if few:  # Levels with equal means may differ further down, so the last bits part them.
            key = max(key & ~31 | (level if rows else 0), 1)
        elif is_noise and rows < _PRIOR_ROWS:
            key = _TOP_KEY // 2
        elif is_noise and scratch.held[level] > luck:
            key = _TOP_KEY if _lead(totals, level, scale.prior) > 0 else 1
        elif is_noise:
            key = _TOP_KEY // 4 + i64(below(work.random, _TOP_KEY // 2))
        level_keys[level] = key

    slot, cross_fitted = work.key_slot[column], not (is_noise or held >= _NEARLY_ALL)
    if cross_fitted:
        cross_fitted = fraction(work.random) >= held * min(1.0, _SOME_LEVELS / levels)
    tree_keys, work.cross_fitted[slot] = work.tree_keys[slot], cross_fitted
    keep_scores(table, work, root, slot)
    for i in range(root.size):
        level = work.keys[i] if few else u32(work.keys[i]) // u32(FOLDS)
        if cross_fitted:
            tree_keys[u32(work.rows[i])] = _key(scratch.fold_totals, i64(work.keys[i]), scale)
        else:
            tree_keys[u32(work.rows[i])] = level_keys[u32(level)]


@inline
def is_cross_fitted(work: Work, column: int) -> bool:
    slot = work.key_slot[u32(column)]
    return slot >= 0 and work.cross_fitted[u32(slot)]


@inline
def follows_folds(
    table: Ranked, limits: Growth, work: Work, node: Summary, keys: Keys, column: int, cut: Cut
) -> bool:
    """Whether a cut of a cross-fitted column may have found the folds, and not the levels.

    That is one that puts the higher targets on its left, and gains no more than folds could.
    """
    slot = work.key_slot[u32(column)]
    if cut.gain > _BEYOND_FOLDS * node.impurity / node.size:
        return False
    left_weight = left = total = 0.0
    for i in range(node.size):
        weight, value = np.float64(work.weights[i]), row_score(table, limits, work, node, slot, i)
        goes_left = keys[i] <= cut.key
        left_weight += goes_left * weight
        left += goes_left * value
        total += value
    return left * node.weight > total * left_weight


@generic
def keep_scores(table: Ranked, work: Work, root: Summary, slot: int) -> None:
    """Note the scores that ordered the levels in `slot`, for `row_score`."""
    for run in range(root.runs):
        work.class_scores[slot, _class_of(table, work, work.run_end[run] - 1)] = work.scores[run]


@generic
def row_score(table: Ranked, limits: Growth, work: Work, node: Summary, slot: int, i: int) -> float:
    """A row's weight times the number whose means ordered the levels in `slot`."""
    if scores_classes(limits):
        return work.weights[i] * work.class_scores[u32(slot), _class_of(table, work, i)]
    return np.float64(work.values[i])


@inline
def _class_of(table: Ranked, work: Work, i: int) -> int:
    return u32(table.target[u32(work.node_rows[u64(i)])])


@inline
def _spread(work: Work, root: Summary, by_class: bool, prior: float) -> float:
    """A row's weighted squared deviation from the mean target (or score), on average."""
    squares = 0.0 if by_class else root.impurity
    for run in range(root.runs):
        squares += work.run_weight[run] * (work.scores[run] - prior) ** 2
    return squares / root.size


@inline
def _cross_fit(
    work: Work, scratch: LevelWork, root: Summary, by_class: bool, levels: int, prior: float
) -> float:
    """The share of the means' covariance with the target that holds out of fold.

    Leaves each row's level and fold in `work.keys`, and the other folds' totals in `scratch`.
    """
    totals, folds = scratch.totals, scratch.fold_totals
    for i in range(root.size):
        work.keys[i] = work.keys[i] * FOLDS + scratch.fold[i]
    tally(work, root, SCORES if by_class else VALUES, i64(0), levels * FOLDS, folds)
    within = without = 0.0
    for level in range(levels):
        scratch.held[level] = 0
    for cell in range(levels * FOLDS):
        level, place = cell // FOLDS, cell * FIELDS
        excess = folds[place + TOTAL] - folds[place + WEIGHT] * prior
        for field in WEIGHT, TOTAL:
            folds[place + field] = totals[level * FIELDS + field] - folds[place + field]
        within += excess * _lead(totals, level, prior)
        held = excess * _lead(folds, cell, prior)
        scratch.held[level] += held
        without += held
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
