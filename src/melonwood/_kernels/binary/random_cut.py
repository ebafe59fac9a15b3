"""The search of extremely randomized trees: one cut for each column, drawn at random.

Keys are spaced as their values are (spacing.py), so a uniform key is a uniform threshold.
"""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.exact import score_side
from melonwood._kernels.binary.grid import Cut, exact_cut
from melonwood._kernels.binary.keys import count_up_to
from melonwood._kernels.binary.layout import Growth, Summary, Work, scores_classes
from melonwood._kernels.binary.tally import ROWS, TOTAL, WEIGHT
from melonwood._kernels.generic import generic
from melonwood._kernels.jit import i64, inline, u64
from melonwood._kernels.lanes import (
    WIDTH,
    added,
    convert,
    full,
    load,
    positions,
    where,
)
from melonwood._kernels.random import below


@inline
def random_cut(
    limits: Growth, work: Work, node: Summary, side: NDArray[np.float64], low: int, high: int
) -> Cut:
    """A cut of `work.keys` from `low` to just under `high`. It scores -inf if it is not allowed."""
    key = low + i64(below(work.random, high - low))
    sum_left(limits, work, node, key, side)
    return exact_cut(score_side(limits, work, node, side) - node.purity, key)


@generic
def sum_left(
    limits: Growth, work: Work, node: Summary, key: int, side: NDArray[np.float64]
) -> None:
    """Fill `side` with the totals of the rows whose key is at most `key`; see tally.py."""
    # Where one row makes a leaf, it is enough to know that each side has some.
    side[ROWS] = count_up_to(work.keys, node.size, key) if limits.min_leaf_rows > 1 else 1
    if scores_classes(limits):
        start, weight = i64(0), 0.0
        for run in range(node.runs):
            sums = full(0.0)
            for i in range(start, work.run_end[run], WIDTH):
                left = (load(work.keys, i) <= key) & (positions() < work.run_end[run] - i)
                sums += convert(where(left, load(work.weights, i), 0), np.float64)
            side[u64(TOTAL + run)] = total = added(sums)
            start, weight = work.run_end[run], weight + total
        side[WEIGHT] = weight
    else:
        weights = values = full(0.0)
        for i in range(0, node.size, WIDTH):  # The rows that fill the last lanes weigh nothing.
            left = load(work.keys, i) <= key
            weights += convert(where(left, load(work.weights, i), 0), np.float64)
            values += convert(where(left, load(work.values, i), 0), np.float64)
        side[WEIGHT], side[TOTAL] = added(weights), added(values)
