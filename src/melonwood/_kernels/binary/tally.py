"""Totals of a node's rows for each key, and a number for each class to order the keys by."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.layout import Growth, Summary, Work, scores_classes
from melonwood._kernels.generic import generic
from melonwood._kernels.jit import i64, inline, shared, u32, u64

# A key's totals. TOTAL is the weighted target or, class by class, the first class's weight.
ROWS, WEIGHT, TOTAL = 0, 1, 2
FIELDS = 3
# What a tally adds up:
VALUES, SCORES, CLASSES = 0, 1, 2
# Totals need this much room, or more if there are many keys.
LEAST_ROOM = 1 << 13

_COPIES = 4


@inline
def tally(
    work: Work, node: Summary, kind: int, low: int, keys: int, totals: NDArray[np.float64]
) -> int:
    """Total the node's rows by `work.keys - low`, which is under `keys`; lower keys count as 0.

    Returns the number of fields: key k's totals start at `totals[k * fields]`.
    """
    fields = TOTAL + node.runs if kind == CLASSES else FIELDS
    _tally(
        work.keys,
        work.weights,
        work.values,
        work.scores,
        totals,
        node.size,
        kind,
        low,
        keys * fields,
        fields,
    )
    return fields


@generic
def tally_totals(
    limits: Growth, work: Work, node: Summary, low: int, keys: int, totals: NDArray[np.float64]
) -> int:
    """`tally` what the criterion scores."""
    return tally(work, node, CLASSES if scores_classes(limits) else VALUES, low, keys, totals)


@shared
def _tally(
    keys: NDArray[np.int32],
    weights: NDArray[np.floating],
    values: NDArray[np.floating],
    scores: NDArray[np.float64],
    totals: NDArray[np.float64],
    size: int,
    kind: int,
    low: int,
    room: int,
    fields: int,
) -> None:
    # Neighbouring rows often share a key. With copies, one addition need not wait for the last.
    copies = _COPIES if _COPIES * room <= min(size, LEAST_ROOM) else 1
    for place in range(copies * room):
        totals[place] = 0
    for i in range(size):
        place = (i & (copies - 1)) * room + max(keys[i] - low, 0) * fields
        totals[u64(place + ROWS)] += 1
        totals[u64(place + WEIGHT)] += weights[i]
        if kind == CLASSES:
            totals[u64(place + TOTAL + u32(values[i]))] += weights[i]
        else:
            value = weights[i] * scores[u32(values[i])] if kind == SCORES else values[i]
            totals[u64(place + TOTAL)] += value
    for copy in range(1, copies):
        for place in range(room):
            totals[place] += totals[u64(copy * room + place)]


@generic
def tally_means(
    work: Work, node: Summary, by_class: bool, steps: int, keys: int, totals: NDArray[np.float64]
) -> None:
    """Tally the target; for classes, `work.scores` after improving them `steps` times.

    A step scores each class by the mean of its rows' keys' means. That is power iteration toward
    the first principal component of the keys' class frequencies, along which they differ most.
    """
    for step in range(steps + 1):
        tally(work, node, SCORES if by_class else VALUES, i64(0), keys, totals)
        if step == steps:
            return
        start, centre, spread = 0, 0.0, 1e-300
        for run in range(node.runs):
            total = 0.0
            for i in range(start, work.run_end[run]):
                place = work.keys[u64(i)] * FIELDS
                mean = totals[u64(place + TOTAL)] / max(totals[u64(place + WEIGHT)], 1e-300)
                total += work.weights[u64(i)] * mean
            work.scores[run] = total / max(work.run_weight[run], 1e-300)
            centre += total / node.weight
            start = work.run_end[run]
        for run in range(node.runs):
            spread = max(spread, abs(work.scores[run] - centre))
        for run in range(node.runs):
            work.scores[run] = (work.scores[run] - centre) / spread
