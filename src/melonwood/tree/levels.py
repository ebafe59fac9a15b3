"""Categories with so many levels that they can part any rows, by chance alone."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from melonwood._kernels.layout import Ranked

MANY_LEVELS = 32
# How many times the mean gain by chance is taken off, so that a lucky draw does not win either.
_MARGIN, _MARGIN_FOR_ENTROPY = 1.25, 2.0


def doubts(table: Ranked, n_classes: int, entropy: bool) -> NDArray[np.float64]:
    """For each column, how many times its gain by chance CART takes off at each node.

    That falls toward 0 as the levels differ by more than chance over the whole table, since a
    node's few rows for each level cannot tell a real column from noise.
    """
    found = np.zeros(len(table.level_count))
    for column in np.flatnonzero(table.level_count > MANY_LEVELS):
        keys = table.keys.reshape(-1, table.column_bytes)[column]
        levels = keys.view(f"u{1 << table.key_shift[column]}")[: len(table.weight)]
        found[column] = _part_of_chance(levels, table.target, table.weight, n_classes) ** 2
    return found * (_MARGIN_FOR_ENTROPY if entropy else _MARGIN)


def _part_of_chance(
    levels: NDArray[np.integer],
    target: NDArray[np.float64],
    weights: NDArray[np.float64],
    n_classes: int,
) -> float:
    """How much of the variance between the levels is to be expected if they mean nothing."""
    shares = weights / weights.sum()
    sizes = np.maximum(np.bincount(levels, shares), np.finfo(float).tiny)
    if n_classes > 2:
        classes = target.astype(np.intp)
        prior, counts = np.bincount(classes, shares), csr_array((shares, (levels, classes)))
        squares = 1 - 2 * prior[classes] + prior @ prior
        between = (counts.power(2).sum(axis=1) / sizes).sum() - prior @ prior
    else:
        deviations = target - shares @ target
        squares = deviations**2
        between = (np.bincount(levels, shares * deviations) ** 2 / sizes).sum()
    chance = shares**2 / sizes[levels] @ squares
    return float(chance / between) if between > chance else 1.0
