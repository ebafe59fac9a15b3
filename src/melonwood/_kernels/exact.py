"""A single tree's search for a cut: sort the node's keys, and try every one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.criteria import split_purity, term
from melonwood._kernels.jit import inline, u32
from melonwood._kernels.lanes import WIDTH, full, load, positions, store, where
from melonwood._kernels.layout import Limits, Summary, Work

DIGIT_BITS = 11
_MOST_COUNTED = 3 * WIDTH


class ExactWork(NamedTuple):
    """The scratch space that exact searches need beyond `Work`."""

    order: NDArray[np.uint32]
    spare_order: NDArray[np.uint32]
    counts: NDArray[np.int32]  # For each digit
    left: NDArray[np.float64]  # For each class
    # For categories; see subsets.py.
    local_level: NDArray[np.int32]
    present: NDArray[np.int32]
    level_sums: NDArray[np.float64]
    level_totals: NDArray[np.float64]
    scores: NDArray[np.float64]


@inline
def tolerance(limits: Limits, node: Summary) -> float:
    """Gains this close are a tie, so that rounding never decides between two splits."""
    return 1e-12 * (node.weight if limits.by_class else node.impurity + node.purity)


@inline
def best_exact_cut(
    limits: Limits, work: Work, exact: ExactWork, node: Summary, low: int, high: int
) -> tuple[float, int]:
    """The gain and the key of the best cut, the lowest of equals; -inf if none is allowed."""
    order = exact.order
    _sort(work.keys, exact, node.size, low, high)
    for run in range(node.runs):
        exact.left[run] = 0
    best, best_cut, margin = -np.inf, 0, tolerance(limits, node)
    left_weight = left_total = 0.0
    for taken in range(1, node.size):
        i = order[taken - 1]
        left_weight += work.weights[i]
        if limits.by_class:
            exact.left[u32(work.values[i])] += work.weights[i]
        else:
            left_total += work.values[i]
        if work.keys[i] != work.keys[order[taken]]:
            score = score_side(limits, work, node, taken, left_weight, left_total, exact.left)
            if score > best + margin:
                best, best_cut = score, work.keys[i]
    return best - node.purity, best_cut


@inline
def score_side(
    limits: Limits,
    work: Work,
    node: Summary,
    rows: int,
    weight: float,
    total: float,
    class_weights: NDArray[np.float64],
) -> float:
    """The purity of the split that has these sums on one side; -inf if it is not allowed."""
    if min(rows, node.size - rows) < limits.min_leaf_rows:
        return -np.inf
    if node.min_leaf_weight > 0 and min(weight, node.weight - weight) < node.min_leaf_weight:
        return -np.inf
    if limits.by_class:
        terms = other_terms = 0.0
        for run in range(node.runs):
            terms += term(class_weights[run], limits.entropy)
            other_terms += term(work.run_weight[run] - class_weights[run], limits.entropy)
    else:
        terms, other_terms = total * total, (node.total - total) * (node.total - total)
    return split_purity(terms, other_terms, weight, node.weight, limits.entropy)


@inline
def _sort(keys: NDArray[np.int32], exact: ExactWork, size: int, low: int, high: int) -> None:
    """Put the positions of `keys` in `exact.order`, rising. Gaps lie under `low`; they go first."""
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
