"""The Poisson criterion: a split gains what it takes off half the deviance.

A node's targets are measured in its mean, so that their total is its weight, and the purity of a
side, total · ln(total / weight) - total + 2 · weight, is the node's weight for the node itself.
That is a fit size to judge rounding by.
"""

import math

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.criteria import chance_gain, directed, is_allowed, term
from melonwood._kernels.binary.exact import score_side
from melonwood._kernels.binary.gains import as_gains, score_cuts, widened
from melonwood._kernels.binary.keys import Keys
from melonwood._kernels.binary.layout import ENTROPY, Growth, Ranked, Summary, Work
from melonwood._kernels.binary.summary import least_share, list_rows, summarize
from melonwood._kernels.binary.sums import side_sums
from melonwood._kernels.binary.tally import ROWS, TOTAL, WEIGHT
from melonwood._kernels.generic import implements
from melonwood._kernels.jit import Record, i64, inline
from melonwood._kernels.lanes import WIDTH, Lanes, added, convert, full, load, store, take, where

_LN_2 = math.log(2)


class PoissonGrowth(Growth):
    """`Growth` whose sums of the target are scored by their Poisson deviance."""

    __slots__ = ()


@implements(summarize, PoissonGrowth)
def _summarize(
    table: Ranked, limits: PoissonGrowth, work: Work, node: Record, min_leaf_weight: float
) -> Summary:
    size = i64(node["end"] - node["start"])
    weight = list_rows(work, i64(node["start"]), size)
    # Centring on a row of the node makes the mean of equal targets exact.
    centre, excess = table.target[work.node_rows[size >> 1]], full(0.0)
    for i in range(0, size, WIDTH):
        targets = take(table.target, load(work.node_rows, i))
        excess += convert(load(work.weights, i), np.float64) * (targets - centre)
    mean = max(centre + added(excess) / weight, 0.0)
    deviances = full(0.0)
    for i in range(0, size, WIDTH):
        ratios = take(table.target, load(work.node_rows, i)) / max(mean, 1e-300)
        weights = convert(load(work.weights, i), np.float64)
        store(work.values, i, convert(weights * ratios, work.values.dtype.type))
        deviances += where(ratios == 1, 0, weights * _deviance(ratios))
    impurity = max(added(deviances), 0.0) if mean else 0.0
    node["weight"], node["mean"], node["impurity"] = weight, mean, impurity * mean
    total, least = weight if impurity else 0.0, least_share(work) * weight
    return Summary(
        size,
        0,
        weight,
        total,
        weight,
        impurity,
        chance_gain(impurity / size, i64(1)),
        math.sqrt(mean),
        min_leaf_weight,
        least,
        i64(0),
    )


@implements(score_cuts, PoissonGrowth)
def _score_cuts(
    limits: PoissonGrowth, work: Work, node: Summary, keys: Keys, cuts: Lanes
) -> tuple[Lanes, Lanes]:
    weight, value = side_sums(work, keys, i64(0), node.size, cuts)
    (left_weight, right_weight), (left, right) = widened(weight), widened(value)
    purities = _purity(node, left, left_weight) + _purity(node, right, right_weight)
    return as_gains(work, node, directed(node, purities, left, left_weight, node.total)), weight[0]


@implements(score_side, PoissonGrowth)
def _score_side(
    limits: PoissonGrowth, work: Work, node: Summary, side: NDArray[np.float64]
) -> float:
    if not is_allowed(limits, node, side[ROWS], side[WEIGHT]):
        return -np.inf
    left, weight = side[TOTAL], side[WEIGHT]
    score = _purity(node, left, weight) + _purity(node, node.total - left, node.weight - weight)
    return directed(node, score, left, weight, node.total)


@inline
def _purity(node: Summary, total: Lanes, weight: Lanes) -> Lanes:
    """-inf for a side of nothing but zeros, whose mean would rule out any other count."""
    weight = where(weight > node.least_weight, weight, node.least_weight)
    return where(total > node.least_weight, weight * (_deviance(total / weight) + 1), -np.inf)


@inline
def _deviance(ratio: Lanes) -> Lanes:
    """Half the deviance of a count of `ratio` from a mean of 1."""
    return _LN_2 * term(ratio, ENTROPY) - ratio + 1
