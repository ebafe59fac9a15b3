"""Gini, entropy and squared error as one formula, for a single cut or for lanes of cuts.

A set of rows has a *purity*, built from its weight and one `term` for each of its totals: the
weight of each class, or the sum of the target. A split gains the purity of its two sides less the
node's own, and that equals the fall in weight × impurity.
"""

import math

import numpy as np

from melonwood._kernels.binary.layout import ENTROPY, Growth, Summary
from melonwood._kernels.jit import i64, inline, u32
from melonwood._kernels.lanes import Lanes, split_exponent, where

_TINY = 1e-300
_ROOT_2 = math.sqrt(2)
_TWO_OVER_LN_2 = 2 / math.log(2)
_CHANCE_MARGIN = math.sqrt(10) - 1  # Noise passes it about once in 600 cuts.


@inline
def term(total: Lanes, criterion: int) -> Lanes:
    return _x_log2_x(total) if criterion == ENTROPY else total * total


@inline
def purity(terms: Lanes, weight: Lanes, criterion: int) -> Lanes:
    return terms - _x_log2_x(weight) if criterion == ENTROPY else terms / weight


@inline
def chance_gain(mean: float, freedom: int) -> float:
    """What one cut seldom gains on noise, given the `mean` of such gains.

    They follow χ², with a degree of `freedom` for each class but one. The root of χ² strays about
    as far from √freedom whatever the freedom.
    """
    root = 1 + _CHANCE_MARGIN / math.sqrt(freedom)
    return mean * root * root


@inline
def split_purity(
    node: Summary, left_terms: Lanes, right_terms: Lanes, left: Lanes, right: Lanes, criterion: int
) -> Lanes:
    """The purity of both sides of a cut, whose weights are `left` and `right`."""
    left = where(left > node.least_weight, left, node.least_weight)
    right = where(right > node.least_weight, right, node.least_weight)
    return purity(left_terms, left, criterion) + purity(right_terms, right, criterion)


@inline
def is_allowed(limits: Growth, node: Summary, rows: Lanes, weight: Lanes) -> Lanes:
    """Whether a split with this much on one side leaves enough on both."""
    if node.min_leaf_weight > 0:
        least = node.min_leaf_weight
        rows = where((weight >= least) & (weight <= node.weight - least), rows, 0)
    return where(rows < node.size - rows, rows, node.size - rows) >= limits.min_leaf_rows


@inline
def along(limits: Growth, node: Summary, column: int) -> Summary:
    """The summary for trying a column, which may have a direction."""
    direction = i64(limits.directions[u32(column)]) if len(limits.directions) else 0
    return Summary(*node[:-1], direction)


@inline
def directed(node: Summary, scores: Lanes, left: Lanes, weight: Lanes, total: float) -> Lanes:
    """`scores`, or -inf for a cut against the column's direction.

    The rows left of the cut have this `weight`, and `left` of the node's `total`.
    """
    if not node.direction:
        return scores
    lead = (left - weight * (total / node.weight)) * node.direction
    return where(lead <= node.least_weight * abs(total / node.weight), scores, -np.inf)


@inline
def _x_log2_x(x: Lanes) -> Lanes:
    """To about 1e-14. The library's logarithm would take the lanes one by one."""
    mantissa, exponent = split_exponent(where(x > _TINY, x, _TINY))
    # ln(m / √2) = 2 atanh(z), and |z| < 0.172, so the series is short.
    z = (mantissa - _ROOT_2) / (mantissa + _ROOT_2)
    s = z * z
    tail = 1 / 9 + s * (1 / 11 + s * (1 / 13 + s * (1 / 15 + s * (1 / 17))))
    series = 1 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * tail)))
    return x * (exponent + 0.5 + _TWO_OVER_LN_2 * z * series)
