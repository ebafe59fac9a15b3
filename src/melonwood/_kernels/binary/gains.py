"""What each of sixteen cuts gains, for each unit of the node's weight.

A forest's sums are float32, in which two purities are too alike to subtract. So the gain in squared
error or Gini comes from how far apart the two sides' means lie. Other criteria work in float64.
"""

import numpy as np

from melonwood._kernels.binary.counts import can_count, left_counts, narrow_keys
from melonwood._kernels.binary.criteria import directed, split_purity, term
from melonwood._kernels.binary.keys import Keys
from melonwood._kernels.binary.layout import ENTROPY, Growth, Summary, Work, scores_classes
from melonwood._kernels.binary.sums import ALL, Sides, side_sums, sides_of
from melonwood._kernels.generic import generic
from melonwood._kernels.jit import i64, inline, u64
from melonwood._kernels.lanes import WIDTH, Lanes, convert, full, lane, load, store, where


@generic
def score_cuts(
    limits: Growth, work: Work, node: Summary, keys: Keys, cuts: Lanes
) -> tuple[Lanes, Lanes]:
    """Each cut's gain, and the weight on its left. The last cut takes every row."""
    counting = can_count(work, node.size, cuts)
    if counting:
        cuts = narrow_keys(work, keys, node.size, cuts)
    if scores_classes(limits):
        weight = _sum_classes(work, node, keys, cuts, counting)
        if limits.criterion == ENTROPY:
            gains = _entropy_gains(work, node, weight)
        else:
            squares = _zeros(work)
            for run in range(node.runs):
                contrast = _contrast(node, _class_sums(work, run), weight)
                squares += contrast * contrast
            gains = squares / _balance(node, weight)
        value = _class_sums(work, node.runs - 1)  # With a direction, the second of two
    else:
        if counting:  # Two classes, as 0 and 1, of which one is the centre
            first = _count(work, i64(0), work.run_end[0], cuts)
            second = _count(work, work.run_end[0], node.size, cuts)
            weight = first[0] + second[0], first[1] + second[1]
            value = second if node.total > 0 else (0 - first[0], 0 - first[1])
        else:
            weight, value = side_sums(work, keys, i64(0), node.size, cuts)
        contrast = _contrast(node, value, weight)
        gains = contrast * contrast / _balance(node, weight)
    return directed(node, gains, value[0], weight[0], lane(value[0], ALL)), weight[0]


@inline
def as_gains(work: Work, node: Summary, purities: Lanes) -> Lanes:
    """The gains of splits whose purities are known in float64."""
    return convert((purities - node.purity) / node.weight, work.weights.dtype.type)


@inline
def widened(sides: Sides) -> Sides:
    return convert(sides[0], np.float64), convert(sides[1], np.float64)


@inline
def _contrast(node: Summary, value: Sides, weight: Sides) -> Lanes:
    """The left mean less the right one, times `_balance`."""
    scale = 1 / node.weight
    return (value[0] * (weight[1] * scale) - value[1] * (weight[0] * scale)) * scale


@inline
def _balance(node: Summary, weight: Sides) -> Lanes:
    """The product of the two sides' shares of the weight."""
    scale = 1 / node.weight
    product, least = (weight[0] * scale) * (weight[1] * scale), node.least_weight * scale
    return where(product > least, product, least)


@inline
def _entropy_gains(work: Work, node: Summary, weight: Sides) -> Lanes:
    left_terms = right_terms = full(0.0)
    for run in range(node.runs):
        left, right = widened(_class_sums(work, run))
        left_terms, right_terms = (
            left_terms + term(left, ENTROPY),
            right_terms + term(right, ENTROPY),
        )
    left, right = widened(weight)
    return as_gains(work, node, split_purity(node, left_terms, right_terms, left, right, ENTROPY))


@inline
def _sum_classes(work: Work, node: Summary, keys: Keys, cuts: Lanes, counting: bool) -> Sides:
    """Fill `work.class_sums`, and return the weight of all the classes."""
    weight, start = (_zeros(work), _zeros(work)), i64(0)
    for run in range(node.runs):
        end = work.run_end[u64(run)]
        own = (
            _count(work, start, end, cuts)
            if counting
            else side_sums(work, keys, start, end, cuts)[0]
        )
        store(work.class_sums, 2 * run * WIDTH, own[0])
        store(work.class_sums, (2 * run + 1) * WIDTH, own[1])
        weight, start = (weight[0] + own[0], weight[1] + own[1]), end
    return weight


@inline
def _class_sums(work: Work, run: int) -> Sides:
    return load(work.class_sums, 2 * run * WIDTH), load(work.class_sums, (2 * run + 1) * WIDTH)


@inline
def _count(work: Work, start: int, end: int, cuts: Lanes) -> Sides:
    return sides_of(work, left_counts(work, start, end, cuts))


@inline
def _zeros(work: Work) -> Lanes:
    return full(work.weights.dtype.type(0))
