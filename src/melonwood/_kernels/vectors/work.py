"""The steps of the binary grower that differ for several targets, whatever the splitter."""

import math
from collections import namedtuple
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.criteria import is_allowed
from melonwood._kernels.binary.exact import ExactWork, add_row, score_side, sweep_rows, tolerance
from melonwood._kernels.binary.gains import as_gains, score_cuts
from melonwood._kernels.binary.keys import Keys
from melonwood._kernels.binary.layout import Growth, Ranked, Summary, Work
from melonwood._kernels.binary.random_cut import sum_left
from melonwood._kernels.binary.summary import summarize
from melonwood._kernels.binary.tally import (
    FIELDS,
    ROWS,
    TOTAL,
    VALUES,
    WEIGHT,
    tally,
    tally_means,
    tally_totals,
)
from melonwood._kernels.forest.level_keys import keep_scores, row_score
from melonwood._kernels.generic import implements
from melonwood._kernels.jit import Record, i64, inline, u32, u64
from melonwood._kernels.lanes import Lanes, convert
from melonwood._kernels.vectors.layout import Vectors
from melonwood._kernels.vectors.scoring import purity_of_cuts, purity_of_side
from melonwood._kernels.vectors.summary import summarize_vectors


class VectorWork(cast(Any, namedtuple("VectorWork", [*Work._fields, "vectors"]))):  # type: ignore[misc]
    """`Work`, and then `Vectors`."""

    __slots__ = ()


@implements(summarize, VectorWork)
def _summarize(
    table: Ranked, limits: Growth, work: VectorWork, node: Record, min_leaf_weight: float
) -> Summary:
    return summarize_vectors(table, work, node, min_leaf_weight)


@implements(score_cuts, VectorWork)
def _score_cuts(
    limits: Growth, work: VectorWork, node: Summary, keys: Keys, cuts: Lanes
) -> tuple[Lanes, Lanes]:
    purities, left_weight = purity_of_cuts(work, node, keys, cuts)
    return as_gains(work, node, purities), convert(left_weight, work.weights.dtype.type)


@implements(score_side, VectorWork)
def _score_side(
    limits: Growth, work: VectorWork, node: Summary, side: NDArray[np.float64]
) -> float:
    if not is_allowed(limits, node, side[ROWS], side[WEIGHT]):
        return -np.inf
    return purity_of_side(work.vectors, node, side)


@implements(sweep_rows, VectorWork)
def _sweep_rows(
    limits: Growth, work: VectorWork, exact: ExactWork, node: Summary
) -> tuple[float, int]:
    best, best_cut, margin = -np.inf, 0, tolerance(limits, node)
    for taken in range(1, node.size):
        i = exact.order[taken - 1]
        _add_row(work.vectors, node, i64(i), exact.side)
        if work.keys[i] != work.keys[exact.order[taken]]:
            score = score_side(limits, work, node, exact.side)
            if score > best + margin:
                best, best_cut = score, work.keys[i]
    return best, best_cut


@implements(sum_left, VectorWork)
def _sum_left(
    limits: Growth, work: VectorWork, node: Summary, key: int, side: NDArray[np.float64]
) -> None:
    left = 0
    for i in range(node.size):  # Listed first, for a branch on each row would often fail.
        work.spare_rows[u64(left)] = i
        left += work.keys[i] <= key
    for field in range(TOTAL + node.runs):
        side[field] = 0
    for i in range(left):
        _add_row(work.vectors, node, i64(work.spare_rows[i]), side)


@implements(tally_totals, VectorWork)
def _tally_totals(
    limits: Growth,
    work: VectorWork,
    node: Summary,
    low: int,
    keys: int,
    totals: NDArray[np.float64],
) -> int:
    fields = TOTAL + node.runs
    for place in range(keys * fields):
        totals[place] = 0
    for i in range(node.size):
        _add_row(work.vectors, node, i, totals[u64(max(work.keys[i] - low, 0) * fields) :])
    return fields


@implements(add_row, VectorWork)
def _add_to_side(
    limits: Growth, work: VectorWork, node: Summary, i: int, side: NDArray[np.float64]
) -> None:
    _add_row(work.vectors, node, i, side)


@inline
def _add_row(vectors: Vectors, node: Summary, i: int, totals: NDArray[np.float64]) -> None:
    totals[ROWS] += 1
    for column in range(1 + node.runs):
        totals[u64(WEIGHT + column)] += vectors.rows[u64(i * (1 + node.runs) + column)]


@implements(tally_means, VectorWork)
def _tally_means(
    work: VectorWork,
    node: Summary,
    by_class: bool,
    steps: int,
    keys: int,
    totals: NDArray[np.float64],
) -> None:
    """Tally the vectors along `work.scores`, turned `steps` times toward where keys differ most."""
    for run in range(node.runs):
        work.scores[run] -= 0.5
    for step in range(steps + 1):
        mean = _project(work, node)
        tally(work, node, VALUES, i64(0), keys, totals)
        if step == steps:
            return
        for run in range(node.runs):
            work.scores[run] = 0
        for i in range(node.size):
            place = work.keys[i] * FIELDS
            lead = totals[u64(place + TOTAL)] / max(totals[u64(place + WEIGHT)], 1e-300) - mean
            for run in range(node.runs):
                work.scores[run] += lead * work.vectors.rows[u64(i * (1 + node.runs) + 1 + run)]


@inline
def _project(work: VectorWork, node: Summary) -> float:
    """Fill `work.values` with the rows along `work.scores`, and return their mean.

    They are stretched to the node's impurity, so that they pass for a single target.
    """
    total = squares = 0.0
    for i in range(node.size):
        value = 0.0
        for run in range(node.runs):
            value += work.scores[run] * work.vectors.rows[u64(i * (1 + node.runs) + 1 + run)]
        work.values[i] = value
        total += value
        squares += value * value / work.weights[i]
    spread = squares - total * total / node.weight
    stretch = math.sqrt(node.impurity / spread) if min(spread, node.impurity) > 0 else 1.0
    for i in range(node.size):
        work.values[i] *= stretch
    return total * stretch / node.weight


@implements(keep_scores, VectorWork)
def _keep_scores(table: Ranked, work: VectorWork, root: Summary, slot: int) -> None:
    for run in range(root.runs):
        if work.vectors.scales[run]:
            work.class_scores[slot, work.vectors.outputs[run]] = work.scores[run]


@implements(row_score, VectorWork)
def _row_score(
    table: Ranked, limits: Growth, work: VectorWork, node: Summary, slot: int, i: int
) -> float:
    vectors, score = work.vectors, 0.0
    for run in range(node.runs):
        if vectors.scales[run]:
            value = vectors.rows[u64(i * (1 + node.runs) + 1 + run)]
            score += value * work.class_scores[u32(slot), u64(vectors.outputs[run])]
    return score
