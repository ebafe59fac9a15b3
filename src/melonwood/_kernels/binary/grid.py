"""A forest's search for a cut: fifteen candidates at once, with no sorting and no histogram.

Each row is compared with all the candidates in one instruction, and added to those that it falls
left of. A node of up to fifteen rows tries every cut. A larger one tries a grid over its own range
of keys, which is shifted at random and crowds toward both ends (`ranked_table.grids`). The column
that wins has its cut refined on finer grids.
"""

import math
from typing import NamedTuple

import numpy as np

from melonwood._kernels.binary.counts import coarsened
from melonwood._kernels.binary.criteria import is_allowed
from melonwood._kernels.binary.gains import score_cuts
from melonwood._kernels.binary.keys import Keys, count_up_to
from melonwood._kernels.binary.layout import BEYOND, Growth, Summary, Work
from melonwood._kernels.binary.sums import ALL, left_rows
from melonwood._kernels.jit import i64, inline
from melonwood._kernels.lanes import (
    WIDTH,
    Lanes,
    convert,
    largest,
    load,
    positions,
    smallest,
    split_exponent,
    where,
)
from melonwood._kernels.random import below

SHIFTS = 32  # Of each grid
# A cut near an end scores its gain, plus this many times what it gains beyond chance.
_END_FAVOUR = 2.0
_MANY_ROWS = 64
_FINE_ROWS = 1 << 17  # With more, a coarse cut could miss a small group at an end.


class Cut(NamedTuple):
    score: float  # What cuts are compared by; -inf if there is no cut.
    gain: float
    key: int
    # The candidates on either side, between which a better cut may lie.
    previous: int
    following: int
    near_enough: float  # Neighbours this close, in keys, leave too little to refine.


class Scored(NamedTuple):
    """The candidates of one column. Scores and gains are for each unit of the node's weight."""

    cuts: Lanes
    scores: Lanes
    gains: Lanes


@inline
def exact_cut(gain: float, key: int) -> Cut:
    """The best of all cuts, which leaves nothing to refine."""
    return Cut(gain, gain, i64(key), i64(key), i64(key), 0.0)


@inline
def tries_every_cut(size: int, low: int, high: int) -> bool:
    return (size <= ALL) | (high - low <= ALL)


@inline
def score_grid(
    limits: Growth,
    work: Work,
    node: Summary,
    keys: Keys,
    low: int,
    high: int,
    refining: bool,
    to_beat: float,
    margin: float,
) -> Scored:
    """Candidates from `low` to `high`. When `refining`, the grid is even, and scores are gains.

    If the best one scores more than `to_beat`, it is allowed, as are all within `margin` of it.
    """
    if node.size <= ALL:
        cuts = load(keys, 0)
    elif high - low <= ALL:
        cuts = where(positions() < high - low, positions() + low, BEYOND)
    else:
        power = 0 if refining else i64(split_exponent(np.float64(min(node.size, high - low)))[1])
        grid = (power * SHIFTS + i64(below(work.random, SHIFTS))) * WIDTH
        cuts = convert(load(work.grids, grid) * (high - low), np.int32) + low
        if node.size < _FINE_ROWS:
            cuts = coarsened(cuts, low, high)
    cuts = where(positions() == ALL, BEYOND, cuts)

    gains, left_weight = score_cuts(limits, work, node, keys, cuts)
    scores = gains
    if not (refining | tries_every_cut(node.size, low, high)):
        scores = gains + _end_bonus(node, gains, left_weight)
    scores = where(cuts < high, scores, -np.inf)
    is_limited = (limits.min_leaf_rows > 1) | (node.min_leaf_weight > 0)
    if is_limited and (margin > 0 or _needs_count(limits, node, keys, cuts, scores, to_beat)):
        rows = left_rows(keys, node.size, cuts)
        scores = where(is_allowed(limits, node, rows, left_weight), scores, -np.inf)
    return Scored(cuts, scores, gains)


@inline
def best_of(scored: Scored, node: Summary, low: int, high: int, margin: float) -> Cut:
    """Of the cuts within `margin` of the best, the lowest."""
    cuts, best = scored.cuts, largest(scored.scores)
    key = i64(smallest(where(scored.scores >= best - margin * (1 / node.weight), cuts, BEYOND)))
    if tries_every_cut(node.size, low, high):
        return exact_cut(best * node.weight, key)
    gain = largest(where(cuts == key, scored.gains, -np.inf))
    previous = i64(largest(where(cuts < key, cuts, low)))
    following = i64(smallest(where((cuts > key) & (cuts < high), cuts, high)))
    # A cut that sets n rows apart is worth placing to within about √n rows, and no less than 4.
    row = (high - low) / node.size
    near_enough = math.sqrt(2 * (min(key - low, high - key) + 8 * row) * row)
    return Cut(best * node.weight, gain * node.weight, key, previous, following, near_enough)


@inline
def _end_bonus(node: Summary, gains: Lanes, left_weight: Lanes) -> Lanes:
    """What is added to the gain of a cut that sets few rows apart; it may be negative.

    A real group is best split off early, before other splits scatter it and smoothing shrinks the
    pieces. But on noise, such cuts would peel off a few rows at a time, which is slow.
    """
    # (1 - 2p)^16 for a share p: 0.7 at 1%, 0.2 at 5%, and next to nothing from 15% on.
    nearness = left_weight * (2 * (1 / node.weight)) - 1
    nearness = nearness * nearness
    nearness = where(nearness > 0.1, nearness, 0.1)  # Never 0, for a refused cut gains -inf.
    for _ in range(3):
        nearness = nearness * nearness
    return nearness * _END_FAVOUR * (gains - node.chance_gain * (1 / node.weight))


@inline
def _needs_count(
    limits: Growth, node: Summary, keys: Keys, cuts: Lanes, scores: Lanes, to_beat: float
) -> bool:
    """A large node's rows need no count if its best cut loses anyway, or is sure to be allowed."""
    if node.size < _MANY_ROWS:
        return True
    if largest(scores) * node.weight <= to_beat:
        return False
    if node.min_leaf_weight > 0:
        return True
    rows = count_up_to(keys, node.size, smallest(where(scores >= largest(scores), cuts, BEYOND)))
    return min(rows, node.size - rows) < limits.min_leaf_rows
