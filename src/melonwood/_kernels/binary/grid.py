"""A forest's search for a cut: fifteen candidates at once, with no sorting and no histogram.

Each row is compared with all the candidates in one instruction, and added to those that it falls
left of. A node of up to fifteen rows tries every cut. A larger one tries a grid over its own range
of keys, which is shifted at random and crowds toward both ends (`ranked_table.grids`). The column
that wins has its cut refined on finer grids.
"""

import math
from typing import NamedTuple

import numpy as np

from melonwood._kernels.binary.counts import can_count, left_counts, narrow_keys
from melonwood._kernels.binary.criteria import directed, is_allowed, split_purity, term
from melonwood._kernels.binary.layout import (
    BEYOND,
    SQUARED_ERROR,
    Growth,
    Summary,
    Work,
    scores_classes,
)
from melonwood._kernels.binary.sums import left_rows, left_sums
from melonwood._kernels.generic import generic
from melonwood._kernels.jit import i64, inline
from melonwood._kernels.lanes import (
    WIDTH,
    Lanes,
    convert,
    full,
    lane,
    largest,
    load,
    positions,
    smallest,
    split_exponent,
    where,
)
from melonwood._kernels.random import below

# The last lane takes every row. Totals that come from the same additions as the left sums leave
# no rounding error behind when a cut has only a few rows on its right.
_ALL = WIDTH - 1
SHIFTS = 32  # Of each grid
# A cut near an end scores its gain, plus this many times what it gains beyond ...
_END_FAVOUR = 2.0
_END_CHANCE = 10.0  # ... this many times what a cut gains on noise.


class Cut(NamedTuple):
    score: float  # What cuts are compared by; -inf if there is no cut.
    gain: float
    key: int
    # The candidates on either side, between which a better cut may lie.
    previous: int
    following: int
    near_enough: float  # Neighbours this close, in keys, leave too little to refine.


@inline
def exact_cut(gain: float, key: int) -> Cut:
    """The best of all cuts, which leaves nothing to refine."""
    return Cut(gain, gain, i64(key), i64(key), i64(key), 0.0)


@inline
def tries_every_cut(size: int, low: int, high: int) -> bool:
    return (size <= _ALL) | (high - low <= _ALL)


@inline
def best_grid_cut(
    limits: Growth,
    work: Work,
    node: Summary,
    low: int,
    high: int,
    refining: bool,
    margin: float,
    to_beat: float,
) -> Cut:
    """The best cut from `low` to `high`, if one is allowed and scores more than `to_beat`.

    Of cuts within `margin` of the best, the lowest wins. When `refining`, the grid is even, and a
    cut's score is its gain.
    """
    if node.size <= _ALL:
        cuts = load(work.keys, 0)
    elif high - low <= _ALL:
        cuts = where(positions() < high - low, positions() + low, BEYOND)
    else:
        power = 0 if refining else i64(split_exponent(np.float64(min(node.size, high - low)))[1])
        grid = (power * SHIFTS + i64(below(work.random, SHIFTS))) * WIDTH
        cuts = convert(load(work.grids, grid) * (high - low), np.int32) + low
    cuts = where(positions() == _ALL, BEYOND, cuts)

    purities, left_weight = score_cuts(limits, work, node, cuts)
    scores = purities
    if not (refining | tries_every_cut(node.size, low, high)):
        scores = purities + _end_bonus(node, purities, left_weight)
    if largest(scores) - node.purity <= to_beat:
        return exact_cut(-np.inf, 0)

    # Where one row makes a leaf, it is enough to know that a cut leaves some on its right.
    rows = where(cuts < high, full(np.int32(limits.min_leaf_rows)), node.size)
    if limits.min_leaf_rows > 1 and not _leaves_enough(limits, work, node, cuts, scores, margin):
        rows = left_rows(work, node.size, cuts)
    scores = where(is_allowed(limits, node, rows, left_weight), scores, -np.inf)
    best = largest(scores)
    key = i64(smallest(where(scores >= best - margin, cuts, BEYOND)))
    if tries_every_cut(node.size, low, high):
        return exact_cut(best - node.purity, key)
    gain = largest(where(cuts == key, purities, -np.inf)) - node.purity
    previous = i64(largest(where(cuts < key, cuts, low)))
    following = i64(smallest(where((cuts > key) & (cuts < high), cuts, high)))
    # A cut that sets n rows apart is worth placing to within about √n rows, and no less than 4.
    row = (high - low) / node.size
    near_enough = math.sqrt(2 * (min(key - low, high - key) + 8 * row) * row)
    return Cut(best - node.purity, gain, key, previous, following, near_enough)


@generic
def score_cuts(limits: Growth, work: Work, node: Summary, cuts: Lanes) -> tuple[Lanes, Lanes]:
    """The purity of each cut's split, and the weight on its left. The last cut takes every row."""
    counting = can_count(work, node.size, cuts)
    if counting:
        cuts = narrow_keys(work, node.size, cuts)
    if scores_classes(limits):
        return _score_classes(work, node, cuts, limits.criterion, counting)
    if counting:  # Two classes, as 0 and 1, of which one is the centre
        first = left_counts(work, i64(0), work.run_end[0], cuts)
        second = left_counts(work, work.run_end[0], node.size, cuts)
        left_weight, left = first + second, second if node.total > 0 else 0 - first
    else:
        left_weight, left = left_sums(work, i64(0), node.size, cuts)
    right, right_weight = rest(left), rest(left_weight)
    purities = split_purity(
        node, left * left, right * right, left_weight, right_weight, SQUARED_ERROR
    )
    return directed(node, purities, left, left_weight, node.total), left_weight


@inline
def _end_bonus(node: Summary, purities: Lanes, left_weight: Lanes) -> Lanes:
    """What is added to the gain of a cut that sets few rows apart; it may be negative.

    A real group is best split off early, before other splits scatter it and smoothing shrinks the
    pieces. But on noise, such cuts would peel off a few rows at a time, which is slow.
    """
    # (1 - 2p)^16 for a share p: 0.7 at 1%, 0.2 at 5%, and next to nothing from 15% on.
    nearness = left_weight * (2 / node.weight) - 1
    for _ in range(4):
        nearness = nearness * nearness
    favour = nearness * _END_FAVOUR + 1e-300  # Never 0, for a refused cut has a purity of -inf.
    return favour * (purities - (node.purity + _END_CHANCE * node.noise_gain))


@inline
def _score_classes(
    work: Work, node: Summary, cuts: Lanes, criterion: int, counting: bool
) -> tuple[Lanes, Lanes]:
    left = left_weight = left_terms = right_terms = full(0.0)
    start = i64(0)
    for run in range(node.runs):
        end = work.run_end[run]
        if counting:
            left = left_counts(work, start, end, cuts)
        else:
            left, _ = left_sums(work, start, end, cuts)
        left_weight += left
        left_terms += term(left, criterion)
        right_terms += term(rest(left), criterion)
        start = end
    purities = split_purity(
        node, left_terms, right_terms, left_weight, rest(left_weight), criterion
    )
    # With a direction there are two classes, and `left` is the second's.
    return directed(node, purities, left, left_weight, lane(left, _ALL)), left_weight


@inline
def rest(left: Lanes) -> Lanes:
    """The sums right of each cut."""
    return lane(left, _ALL) - left


@inline
def _leaves_enough(
    limits: Growth, work: Work, node: Summary, cuts: Lanes, scores: Lanes, margin: float
) -> bool:
    """Whether the best cut is sure to win, which spares counting the rows for all the others."""
    if (node.size < 4 * WIDTH) | (margin > 0) | (node.min_leaf_weight > 0):
        return False
    cut, rows = smallest(where(scores >= largest(scores), cuts, BEYOND)), 0
    for i in range(node.size):
        rows += work.keys[i] <= cut
    return min(rows, node.size - rows) >= limits.min_leaf_rows
