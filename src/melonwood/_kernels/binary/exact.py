"""A single tree's search for a cut: every one is tried."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.criteria import directed, is_allowed, split_purity, term
from melonwood._kernels.binary.layout import Growth, Summary, Work, scores_classes
from melonwood._kernels.binary.tally import LEAST_ROOM, ROWS, TOTAL, WEIGHT, tally_totals
from melonwood._kernels.generic import generic
from melonwood._kernels.jit import i64, inline, u32, u64
from melonwood._kernels.lanes import WIDTH, full, load, positions, store, where

DIGIT_BITS = 11
_MOST_COUNTED = 3 * WIDTH


class ExactWork(NamedTuple):
    """The scratch space that exact searches need beyond `Work`."""

    order: NDArray[np.uint32]
    spare_order: NDArray[np.uint32]
    counts: NDArray[np.int32]  # For each digit
    totals: NDArray[np.float64]  # For each key; see tally.py.
    side: NDArray[np.float64]  # The same, for one side of a split
    doubts: NDArray[np.float64]  # For each column; see `chance_gain` in subsets.py.
    # For each level of a category:
    new_code: NDArray[np.int32]  # All -1 between uses
    means: NDArray[np.float64]


@inline
def tolerance(limits: Growth, node: Summary) -> float:
    """Gains this close are a tie, so that rounding never decides between two splits."""
    return 1e-12 * (node.weight if scores_classes(limits) else node.impurity + node.purity)


@inline
def best_exact_cut(
    limits: Growth, work: Work, exact: ExactWork, node: Summary, low: int, high: int
) -> tuple[float, int]:
    """The gain and the key of the best cut, the lowest of equals; -inf if none is allowed."""
    fields = TOTAL + max(node.runs, 1)
    for field in range(fields):
        exact.side[field] = 0
    if (high - low + 1) * fields <= min(LEAST_ROOM, 6 * node.size):
        best, cut = _sweep_keys(limits, work, exact, node, low, high)
    else:
        sort_keys(work.keys, exact, node.size, low, high)
        best, cut = sweep_rows(limits, work, exact, node)
    return best - node.purity, cut


@inline
def _sweep_keys(
    limits: Growth, work: Work, exact: ExactWork, node: Summary, low: int, high: int
) -> tuple[float, int]:
    """Where keys are few, move all the rows of a key to the left at once."""
    totals, side = exact.totals, exact.side
    fields = tally_totals(limits, work, node, low, high - low + 1, totals)
    best, best_cut, margin = -np.inf, 0, tolerance(limits, node)
    for key in range(high - low):
        if totals[u64(key * fields + ROWS)]:
            for field in range(fields):
                side[field] += totals[u64(key * fields + field)]
            score = score_side(limits, work, node, side)
            if score > best + margin:
                best, best_cut = score, low + key
    return best, best_cut


@generic
def sweep_rows(limits: Growth, work: Work, exact: ExactWork, node: Summary) -> tuple[float, int]:
    """Move the rows to the left one by one, in `exact.order`."""
    best, best_cut, margin = -np.inf, 0, tolerance(limits, node)
    side, weight, total = exact.side, 0.0, 0.0
    for taken in range(1, node.size):
        i = exact.order[taken - 1]
        weight += work.weights[i]
        if scores_classes(limits):
            side[u64(TOTAL + u32(work.values[i]))] += work.weights[i]
        else:
            side[TOTAL] = total = total + work.values[i]
        if work.keys[i] != work.keys[exact.order[taken]]:
            side[ROWS], side[WEIGHT] = taken, weight
            score = score_side(limits, work, node, side)
            if score > best + margin:
                best, best_cut = score, work.keys[i]
    return best, best_cut


@generic
def add_row(limits: Growth, work: Work, node: Summary, i: int, side: NDArray[np.float64]) -> None:
    """Add the node's row `i` to the totals of one side."""
    weight, value = work.weights[u64(i)], work.values[u64(i)]
    side[ROWS] += 1
    side[WEIGHT] += weight
    if scores_classes(limits):
        side[u64(TOTAL + u32(value))] += weight
    else:
        side[TOTAL] += value


@generic
def score_side(limits: Growth, work: Work, node: Summary, side: NDArray[np.float64]) -> float:
    """The purity of the split that has these totals on one side; -inf if it is not allowed."""
    if scores_classes(limits):
        terms = other_terms = 0.0
        for run in range(node.runs):
            terms += term(side[TOTAL + run], limits.criterion)
            other_terms += term(work.run_weight[run] - side[TOTAL + run], limits.criterion)
    else:
        other = node.total - side[TOTAL]
        terms, other_terms = side[TOTAL] * side[TOTAL], other * other
    score = split_purity(
        node,
        terms,
        other_terms,
        side[WEIGHT],
        node.weight - side[WEIGHT],
        limits.criterion,
    )
    # With a direction there are at most two classes, of which the last is the one to rise or fall.
    last = u64(max(node.runs - 1, 0))
    total = work.run_weight[last] if scores_classes(limits) else node.total
    score = directed(node, score, side[TOTAL + i64(last)], side[WEIGHT], total)
    return score if is_allowed(limits, node, side[ROWS], side[WEIGHT]) else -np.inf


@inline
def sort_keys(keys: NDArray[np.int32], exact: ExactWork, size: int, low: int, high: int) -> None:
    """Put the positions of `keys` in `exact.order`, rising. Missing ones, under `low`, go first."""
    order, spare, counts = exact.order, exact.spare_order, exact.counts
    if size <= _MOST_COUNTED:
        # A key's place is the number of keys before it, which lanes count without branches.
        for start in range(0, size, WIDTH):
            block, places = load(keys, start), full(np.int32(0))
            for i in range(size):
                bar = where(positions() + start > i, block + 1, block)
                places = where(keys[i] < bar, places + 1, places)
            store(counts, start, places)
        for i in range(size):
            order[u32(counts[i])] = i
        return

    # A radix sort, in the fewest passes whose digits are not many more than the rows.
    bits = _bit_length(high - low)
    passes = -(-bits // min(DIGIT_BITS, _bit_length(size) + 1))
    digit_bits = -(-bits // passes)
    mask = (1 << digit_bits) - 1
    if passes % 2:  # Each pass swaps them.
        order, spare = spare, order
    for i in range(size):
        order[i] = i
    for shift in range(0, passes * digit_bits, digit_bits):
        for digit in range(mask + 1):
            counts[digit] = 0
        for i in range(size):
            counts[u32(max(keys[i] - low, 0) >> shift & mask)] += 1
        place = 0
        for digit in range(mask + 1):
            counts[digit], place = place, place + counts[digit]
        for i in range(size):
            digit = u32(max(keys[order[i]] - low, 0) >> shift & mask)
            spare[u32(counts[digit])] = order[i]
            counts[digit] += 1
        order, spare = spare, order


@inline
def _bit_length(number: int) -> int:
    bits = 0
    while number:
        bits, number = bits + 1, number >> 1
    return bits
