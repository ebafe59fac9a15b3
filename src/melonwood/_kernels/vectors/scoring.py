"""The purity of splits of vectors: for lanes of cuts, or for one side's totals."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.criteria import term
from melonwood._kernels.binary.keys import Keys
from melonwood._kernels.binary.layout import ENTROPY, Summary
from melonwood._kernels.binary.sums import BLOCK, rest
from melonwood._kernels.binary.tally import TOTAL, WEIGHT
from melonwood._kernels.jit import i64, inline, u64
from melonwood._kernels.lanes import Lanes, convert, full, multiply_add, where
from melonwood._kernels.vectors.layout import GROUP, Vectors

Sums = tuple[Lanes, Lanes]  # Over a side's runs: of the terms, and of the totals themselves


@inline
def purity_of_cuts(work: Any, node: Summary, keys: Keys, cuts: Lanes) -> tuple[Lanes, Lanes]:
    """The purity of each cut's split, and the weight on its left."""
    vectors, left_weight = work.vectors, full(0.0)
    left = right = full(0.0), full(0.0)
    for first in range(0, 1 + node.runs, GROUP):
        sums = _left_sums(work, node, keys, cuts, first)
        for place in range(GROUP):
            run = first + place - 1
            if run < 0:
                left_weight = sums[place]
            elif vectors.scales[u64(run)]:
                left = _with_run(vectors, node, run, left, sums[place])
                right = _with_run(vectors, node, run, right, rest(sums[place]))
    purities = _purity(vectors, node, left, left_weight)
    return purities + _purity(vectors, node, right, rest(left_weight)) - node.total, left_weight


@inline
def purity_of_side(vectors: Vectors, node: Summary, side: NDArray[np.float64]) -> float:
    """The purity of the split that has these totals on one side."""
    left = right = 0.0, 0.0
    for run in range(node.runs):
        if vectors.scales[run]:
            total = side[u64(TOTAL + run)]
            left = _with_run(vectors, node, run, left, total)
            right = _with_run(vectors, node, run, right, vectors.totals[run] - total)
    purity = _purity(vectors, node, left, side[WEIGHT])
    return purity + _purity(vectors, node, right, node.weight - side[WEIGHT]) - node.total


@inline
def _with_run(vectors: Vectors, node: Summary, run: int, sums: Sums, total: Lanes) -> Sums:
    if not vectors.is_logarithmic:
        return sums[0] + total * total, sums[1]
    terms = sums[0] + term(total, ENTROPY)
    if vectors.is_positive:
        least = vectors.totals[u64(run)] * (node.least_weight / node.weight)
        terms = where(total > least, terms, -np.inf)
    return terms, sums[1] + total


@inline
def _purity(vectors: Vectors, node: Summary, sums: Sums, weight: Lanes) -> Lanes:
    weight = where(weight > node.least_weight, weight, node.least_weight)
    if vectors.is_logarithmic:
        return sums[0] - sums[1] * (term(weight, ENTROPY) / weight)
    return sums[0] / weight


@inline
def _left_sums(work: Any, node: Summary, keys: Keys, cuts: Lanes, first: int) -> tuple[Lanes, ...]:
    """For a group of columns of `Vectors.rows`, their sums over the rows left of each cut."""
    rows, width, start = work.vectors.rows, 1 + node.runs, i64(0)
    zero, one = full(rows.dtype.type(0)), full(rows.dtype.type(1))
    sums = full(0.0), full(0.0), full(0.0), full(0.0)
    while start < node.size:
        a = b = c = d = zero
        for i in range(start, min(node.size, start + BLOCK)):
            left, place = where(keys[u64(i)] <= cuts, one, 0), i * width + first
            a = multiply_add(left, rows[u64(place)], a)
            b = multiply_add(left, rows[u64(place + 1)], b)
            c = multiply_add(left, rows[u64(place + 2)], c)
            d = multiply_add(left, rows[u64(place + 3)], d)
        sums = (
            sums[0] + convert(a, np.float64),
            sums[1] + convert(b, np.float64),
            sums[2] + convert(c, np.float64),
            sums[3] + convert(d, np.float64),
        )
        start += BLOCK
    return sums
