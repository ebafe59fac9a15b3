"""Summing up a node's vectors, once for all the columns that it will try."""

from typing import Any

import numpy as np

from melonwood._kernels.binary.criteria import chance_gain, term
from melonwood._kernels.binary.layout import ENTROPY, Ranked, Summary
from melonwood._kernels.binary.summary import least_share, list_rows
from melonwood._kernels.jit import Record, i64, inline, u32, u64
from melonwood._kernels.vectors.layout import GROUP, Vectors


@inline
def summarize_vectors(table: Ranked, work: Any, node: Record, min_leaf_weight: float) -> Summary:
    """Fill in the node's weight and impurity, and the arrays that describe its rows.

    `Summary.total` is what is taken off a split's purity: 0 for squares. For logarithms, it turns
    the node's own purity into the sum of its vectors, which is a fit size to judge rounding by.
    """
    vectors, size = work.vectors, i64(node["end"] - node["start"])
    weight = list_rows(work, i64(node["start"]), size)
    runs = _find_runs(table, work, vectors, size)
    spread = _weigh_rows(table, work, vectors, size, runs)
    own_purity = shift = 0.0
    for run in range(runs):
        total = vectors.totals[run]
        if vectors.is_logarithmic:
            own_purity += total
            shift += weight * term(total / weight, ENTROPY) - total
        else:
            own_purity += total * (total / weight)
    impurity = spread - own_purity - shift
    node["weight"], node["mean"], node["impurity"] = weight, 0.0, impurity
    least_weight = least_share(work) * weight
    return Summary(
        size,
        runs,
        weight,
        shift,
        own_purity,
        impurity,
        chance_gain(impurity / size, i64(1)),
        1.0,
        min_leaf_weight,
        least_weight,
        i64(0),
    )


@inline
def _find_runs(table: Ranked, work: Any, vectors: Vectors, size: int) -> int:
    """Give a run to each output that varies. Deep in a tree, few of many labels do."""
    middle, reach = vectors.distinct[_number_of(table, work, size >> 1)], vectors.totals
    for output in range(len(middle)):
        reach[output] = 0
    for i in range(size):
        vector, varying = vectors.distinct[_number_of(table, work, i)], 0
        for output in range(len(middle)):
            reach[output] += abs(vector[output] - middle[output])
            varying += reach[output] > 0
        if varying == len(middle):
            break
    runs = 0
    for output in range(len(middle)):
        vectors.outputs[u64(runs)], vectors.scales[u64(runs)] = output, vectors.factors[output]
        # Centring on a row of the node keeps small differences between large targets.
        vectors.centre[u64(runs)] = 0.0 if vectors.is_logarithmic else middle[output]
        runs += reach[output] > 0
    while (1 + runs) % GROUP:
        vectors.outputs[runs], vectors.scales[runs], vectors.centre[runs] = 0, 0.0, 0.0
        runs += 1
    return runs


@inline
def _weigh_rows(table: Ranked, work: Any, vectors: Vectors, size: int, runs: int) -> float:
    """Fill `vectors.rows` and `vectors.totals`. Returns the purity of the rows, each on its own."""
    for run in range(runs):
        vectors.totals[run] = 0
    spread = 0.0
    for i in range(size):
        vector, weight = vectors.distinct[_number_of(table, work, i)], np.float64(work.weights[i])
        row, squares = vectors.rows[u64(i * (1 + runs)) :], 0.0
        row[0] = weight
        for run in range(runs):
            value = (vector[u64(vectors.outputs[run])] - vectors.centre[run]) * vectors.scales[run]
            row[u64(1 + run)] = weight * value
            vectors.totals[run] += weight * value
            squares += value * value
        if vectors.is_logarithmic:
            squares = vectors.own_terms[_number_of(table, work, i)]
        spread += weight * squares
    if vectors.is_logarithmic:  # The outputs without a run are left out here too.
        steady = vectors.own_terms[_number_of(table, work, i64(0))]
        vector, weight = vectors.distinct[_number_of(table, work, i64(0))], np.float64(0)
        for run in range(runs):
            steady -= term(vector[vectors.outputs[run]] * vectors.scales[run], ENTROPY)
        for i in range(size):
            weight += work.weights[i]
        spread -= weight * steady
    return spread


@inline
def _number_of(table: Ranked, work: Any, i: int) -> int:
    return u32(table.target[u32(work.node_rows[u64(i)])])
