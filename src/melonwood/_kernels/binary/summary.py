"""Summing up a node's rows, once for all the columns that it will try."""

import math

import numpy as np

from melonwood._kernels.binary.counts import LEAST_ROWS, list_counts
from melonwood._kernels.binary.criteria import chance_gain, purity, term
from melonwood._kernels.binary.layout import ENTROPY, Growth, Ranked, Summary, Work, scores_classes
from melonwood._kernels.generic import generic
from melonwood._kernels.jit import Record, i64, inline, u32, u64
from melonwood._kernels.lanes import (
    WIDTH,
    Lanes,
    added,
    convert,
    count_true,
    full,
    load,
    positions,
    split_exponent,
    store,
    take,
    where,
)

# One wild target sets the table's unit, in which the other rows' deviations could vanish. A node
# whose mean square is below this takes a unit of its own.
_FAINT = 1e-24
# A cut's right side is found by subtraction, which loses a share of the weight as small as this.
_LEAST_SHARE_32, _LEAST_SHARE_64 = 1e-7, 1e-12


@generic
def summarize(
    table: Ranked, limits: Growth, work: Work, node: Record, min_leaf_weight: float
) -> Summary:
    """Fill in the node's weight, mean and impurity, and the arrays that describe its rows."""
    size = i64(node["end"] - node["start"])
    weight = list_rows(work, i64(node["start"]), size)
    runs, total, unit = 0, 0.0, 1.0
    if scores_classes(limits):
        runs, terms = _find_runs(table, work, size), 0.0
        for run in range(runs):
            terms += term(work.run_weight[run], limits.criterion)
        own_purity = purity(terms, weight, limits.criterion)
        impurity = (0.0 if limits.criterion == ENTROPY else weight) - own_purity
        node["mean"] = -1
    else:
        # Centring on a row of the node keeps small differences between large targets.
        centre = _target(table, work, size >> 1)
        if table.first_class_rows:
            total = _weigh_two_classes(table, work, size, centre)
            squares = abs(total)
        else:
            while True:
                total, squares = _weigh_deviations(table, work, size, centre, 1 / unit)
                if unit < 1 or squares > _FAINT * weight:
                    break
                unit = _unit_of(table, work, size, centre)
                if unit == 1:
                    break
        own_purity = total * (total / weight)
        impurity = squares - own_purity
        node["mean"] = centre + total / weight * unit
    if len(work.counts) and size >= LEAST_ROWS:
        list_counts(work, size)
    node["weight"], node["impurity"] = weight, impurity * unit * unit
    freedom = max(runs - 1, 1)
    noise = freedom * weight / math.log(4) if limits.criterion == ENTROPY else impurity
    return Summary(
        size,
        runs,
        weight,
        total,
        own_purity,
        impurity,
        chance_gain(noise / size, freedom),
        unit,
        min_leaf_weight,
        least_share(work) * weight,
        i64(0),
    )


@inline
def least_share(work: Work) -> float:
    return _LEAST_SHARE_32 if work.weights.itemsize == 4 else _LEAST_SHARE_64


@inline
def list_rows(work: Work, start: int, size: int) -> float:
    """Fill `work.node_rows` and `work.weights`, and return the total weight."""
    last, total = work.rows[u64(start + size - 1)], full(0.0)
    for i in range(0, size, WIDTH):
        store(work.node_rows, i, where(positions() < size - i, load(work.rows, start + i), last))
        weights = weights_at(work, start + i, start + size)
        store(work.weights, i, weights)
        total += convert(weights, np.float64)
    return added(total)


@inline
def weights_at(work: Work, start: int, end: int) -> Lanes:
    """Sixteen of `work.row_weights`, with 0 from `end` on."""
    return where(positions() < end - start, load(work.row_weights, start), 0)


@inline
def _find_runs(table: Ranked, work: Work, size: int) -> int:
    """Note where each class ends, its weight, and each row's run. Returns how many there are."""
    run, label, weight = 0, _target(table, work, i64(0)), 0.0
    for start in range(0, size, WIDTH):
        end = min(size, start + WIDTH)
        if _target(table, work, end - 1) == label:
            weight += added(_weights(work, start))
            store(work.values, start, run)
            work.run_end[u64(run)], work.run_weight[u64(run)] = end, weight
            continue
        for i in range(start, end):
            run += _target(table, work, i) != label
            label, work.values[u64(i)] = _target(table, work, i), run
            weight += work.weights[u64(i)]
            work.run_end[u64(run)], work.run_weight[u64(run)] = i + 1, weight
    for later in range(run, 0, -1):
        work.run_weight[u64(later)] -= work.run_weight[u64(later - 1)]
    return run + 1


@inline
def _weigh_two_classes(table: Ranked, work: Work, size: int, centre: float) -> float:
    """Fill `work.values` and note where the first class ends. Returns the values' sum."""
    total, first_rows = full(0.0), 0
    for i in range(0, size, WIDTH):
        is_first, weights = load(work.node_rows, i) < table.first_class_rows, load(work.weights, i)
        values = where(is_first, 0, weights) - weights * centre
        store(work.values, i, values)
        total += convert(values, np.float64)
        first_rows += count_true(is_first)
    work.run_end[0] = first_rows
    return added(total)


@inline
def _weigh_deviations(
    table: Ranked, work: Work, size: int, centre: float, factor: float
) -> tuple[float, float]:
    """Fill `work.values`. Returns the weighted sums of the deviations and of their squares."""
    total = squares = full(0.0)
    for i in range(0, size, WIDTH):
        deviations = (take(table.target, load(work.node_rows, i)) - centre) * factor
        values = _weights(work, i) * deviations
        store(work.values, i, convert(values, work.values.dtype.type))
        total += values
        squares += values * deviations
    return added(total), added(squares)


@inline
def _unit_of(table: Ranked, work: Work, size: int, centre: float) -> float:
    """A power of two near the greatest deviation, and at most 1. It is 1 if there is none."""
    reach = 0.0
    for i in range(size):
        reach = max(reach, abs(_target(table, work, i) - centre))
    return reach / split_exponent(reach)[0] if 1e-300 < reach < 1 else 1.0


@inline
def _target(table: Ranked, work: Work, i: int) -> float:
    return table.target[u32(work.node_rows[u64(i)])]


@inline
def _weights(work: Work, start: int) -> Lanes:
    return convert(load(work.weights, start), np.float64)
