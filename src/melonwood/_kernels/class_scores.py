"""A number for each class, so that the levels of a category can be ordered by a mean."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import inline, u32
from melonwood._kernels.layout import Summary, Work


@inline
def row_value(work: Work, by_class: bool, scores: NDArray[np.float64], i: int) -> float:
    """The weighted target of the node's row `i`; by class, the target is its class's score."""
    return work.weights[i] * scores[u32(work.values[i])] if by_class else work.values[i]


@inline
def sum_levels(
    work: Work,
    node: Summary,
    by_class: bool,
    scores: NDArray[np.float64],
    levels: int,
    sums: NDArray[np.float64],
) -> None:
    """Put the weight and the weighted target of each level in `work.keys` in a row of `sums`."""
    for level in range(levels):
        sums[level, 0] = sums[level, 1] = 0
    for i in range(node.size):
        level = u32(work.keys[i])
        sums[level, 0] += work.weights[i]
        sums[level, 1] += row_value(work, by_class, scores, i)


@inline
def improve_scores(
    work: Work, node: Summary, scores: NDArray[np.float64], sums: NDArray[np.float64]
) -> None:
    """Score each class by the mean of its rows' level means, which `sum_levels` left in `sums`.

    Alternating the two is power iteration towards the first principal component of the levels'
    class shares: the direction in which the levels differ most.
    """
    start, centre = 0, 0.0
    for run in range(node.runs):
        total = 0.0
        for i in range(start, work.run_end[run]):
            level = u32(work.keys[i])
            total += work.weights[i] * sums[level, 1] / max(sums[level, 0], 1e-300)
        scores[run] = total / max(work.run_weight[run], 1e-300)
        centre += total / node.weight
        start = work.run_end[run]
    spread = 1e-300
    for run in range(node.runs):
        spread = max(spread, abs(scores[run] - centre))
    for run in range(node.runs):
        scores[run] = (scores[run] - centre) / spread
