"""What a forest's leaves hold, and adding it up."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import i64, inline, kernel, short_loops, u64
from melonwood._kernels.predict.layout import Packed


@inline
def add_probabilities(forest: Packed, tree: int, leaf: int, totals: NDArray[np.float64]) -> None:
    """Add the class probabilities of `leaf`, which counts from the forest's first node."""
    value = i64(forest.nodes[leaf]["value"])
    if value >= 0:
        totals[u64(value)] += 1
        return
    place = u64(forest.entry_start[tree] - 1 - value)
    while True:
        entry = forest.entries[place]
        totals[entry["label"]] += entry["share"]
        if entry["last"]:
            return
        place += u64(1)


@kernel
def write_leaves(forest: Packed, values: NDArray[np.float64]) -> None:
    """Write the first tree's leaves into `values`, which is nodes by outputs and all 0."""
    for node in range(len(values)):
        if forest.nodes[node]["jump"]:
            continue
        if values.shape[1] == 1:
            values[node, 0] = forest.nodes[node]["value"]
        else:
            add_probabilities(forest, i64(0), node, values[node])


@kernel
@short_loops
def complete_probabilities(
    means: NDArray[np.float64], overall: NDArray[np.float64], out: NDArray[np.float64]
) -> None:
    """Turn the means of leaves into probabilities that add up to 1.

    One output is the second of two classes. What smoothed leaves of many classes leave unlisted is
    shared out as the classes are `overall`; a mere rounding error is divided away.
    """
    outputs = means.shape[1]
    for row in range(len(means)):
        if outputs == 1:
            second = 0.0 if means[row, 0] < 0 else 1.0 if means[row, 0] > 1 else means[row, 0]
            out[row, -1], out[row, 0] = second, 1 - second
            continue
        listed = 0.0
        for label in range(outputs):
            listed += means[row, label]
        unlisted = 1 - listed if listed < 1 - 1e-6 else 0.0
        factor = 1 / (listed + unlisted)
        for label in range(outputs):
            out[row, label] = (means[row, label] + unlisted * overall[label]) * factor
