"""Finding the best split among a panel's features, for two nodes at once.

With a = H_left + λ and c = H_right + λ, the children score G_left² / a + G_right² / c. That is
G² / (a + c) + (a + c) · d² / (a · c), where d = G_left − a · G / (a + c). Only the last fraction
depends on the cut, it loses nothing to cancellation, and the sign of d tells which child has the
higher value.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.boosting.layout import BINS, LAST_BIN, MISSING, PANEL
from melonwood._kernels.boosting.pairs import PLACES, gradient_of, hessian_of, load_bin
from melonwood._kernels.jit import Record, Records, i64, inline, shared, u64
from melonwood._kernels.lanes import (
    WIDTH,
    Lanes,
    as_bits,
    convert,
    first_true,
    full,
    lane,
    largest,
    load,
    multiply_add,
    positions,
    take,
    where,
)

# A gain under this share of the node's own score is rounding error.
_LEAST_GAIN_SHARE = 1e-10
# A cut that was not drawn still wins if it is a hundred times as good, as one in a tail may be.
_OFF_MARK = 0.01


class Searched(NamedTuple):
    """A node, as far as one panel shows it."""

    pairs: NDArray[np.int64]
    counts: NDArray[np.int64]  # Of rows, if leaves need more than one
    total: int


class SplitRules(NamedTuple):
    """The first two are in the units of a pair's hessian."""

    l2: int
    min_leaf_hessian: int
    min_leaf_rows: int
    random_cuts: int


@shared
def find_splits(
    first: Searched,
    second: Searched,
    bins: int,
    rules: SplitRules,
    first_feature: int,
    monotone: NDArray[np.float32],
    drawn: NDArray[np.float32],
    splits: Records,
) -> None:
    """Replace each node's split in `splits`, if the panel has a better one.

    A split's "value" is its gain times its factor in `drawn`, and 0 if there is no split.
    """
    gradient = convert(sides(gradient_of(first.total), gradient_of(second.total)), np.float32)
    both = sides(hessian_of(first.total), hessian_of(second.total)) + 2 * rules.l2
    slope, least = (0 - gradient) / convert(both, np.float32), rules.l2 + rules.min_leaf_hessian
    directions = take(monotone[first_feature:], positions() & PANEL - 1)
    counted = rules.min_leaf_rows > 1
    limited = rules.random_cuts > 0 or counted or as_bits(directions == 0) != (1 << WIDTH) - 1
    pace, rows = rules.random_cuts / convert(both - 2 * rules.l2, np.float32), full(np.int32(0))
    for cut in range(bins * counted):
        rows += load_bin(first.counts, second.counts, cut * PANEL)[1]

    best, best_cut = full(np.float32(0)), full(np.int32(0))
    any_missing = as_bits(load_bin(first.pairs, second.pairs, MISSING)[1] > 0)
    for missing_right in range(2 if any_missing else 1):
        left_gradient = left_rows = full(np.int32(0))
        a = full(np.int32(rules.l2))
        passed = full(np.int32(0))
        for cut in range(missing_right, bins):
            gradients, hessians = load_bin(first.pairs, second.pairs, cut * PANEL)
            left_gradient, a = left_gradient + gradients, a + hessians
            c, float_a = both - a, convert(a, np.float32)
            d = multiply_add(float_a, slope, convert(left_gradient, np.float32))
            score = d * d / (float_a * convert(c, np.float32))
            score = where(_lesser(a, c) >= least, score, 0)
            if limited:
                score = where(d * directions >= 0, score, 0)
                if rules.random_cuts:
                    # Marks lie evenly along the hessian. A cut counts if its bin holds one.
                    marks = multiply_add(float_a - rules.l2, pace, load(drawn[1], 0))
                    score = where(convert(marks, np.int32) > passed, score, score * _OFF_MARK)
                    passed = convert(marks, np.int32)
                if counted:
                    left_rows += load_bin(first.counts, second.counts, cut * PANEL)[1]
                    fewest = _lesser(left_rows, rows - left_rows)
                    score = where(fewest >= rules.min_leaf_rows, score, 0)
            best_cut = where(score > best, cut + BINS * missing_right, best_cut)
            best = where(score > best, score, best)

    own_score = gradient * gradient / convert(both - rules.l2, np.float32)
    gains = best * convert(both, np.float32) - own_score * rules.l2 / convert(both, np.float32)
    merits = where(gains > own_score * _LEAST_GAIN_SHARE, gains * load(drawn[0], 0), 0)
    for side in range(2):
        own, split = where(sides(0, 1) == side, merits, 0), splits[side]
        merit = largest(own)
        if merit > split["value"]:
            winner, node = first_true(own == merit), second if side else first
            split["feature"], split["gain"] = first_feature + winner % PANEL, lane(gains, winner)
            split["value"] = merit
            found = i64(lane(best_cut, winner))
            cells = node.pairs[PLACES[winner % PANEL] :]
            _describe(cells, bins, node.total, found % BINS, found // BINS, split)


@inline
def sides(first: int, second: int) -> Lanes:
    """A number for each of the two nodes, in its eight lanes."""
    return where(positions() < PANEL, full(np.int32(first)), full(np.int32(second)))


@inline
def _lesser(a: Lanes, b: Lanes) -> Lanes:
    return where(a < b, a, b)


@inline
def _describe(
    cells: NDArray[np.int64], bins: int, total: int, cut: int, missing_right: int, split: Record
) -> None:
    """Settle a cut. Its feature's bins are every eighth of `cells`."""
    left, next_filled = 0, cut + 1
    for i in range(missing_right, cut + 1):
        left += cells[u64(i * PANEL)]
    while next_filled < bins and not cells[u64(next_filled * PANEL)]:
        next_filled += 1
    if cut == MISSING or next_filled == bins:
        # The missing values stand alone. That is always written with them on the right.
        left, cut, missing_right = total - cells[MISSING], LAST_BIN, 1
    else:
        cut = (cut + next_filled - 1) // 2  # Amid the bins that the node leaves empty
        if not cells[MISSING]:
            missing_right = 2 * hessian_of(left) < hessian_of(total)
    split["left_total"], split["cut"], split["missing_right"] = left, cut, missing_right
