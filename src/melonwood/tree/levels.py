"""Categories with so many levels that they can part any rows, by chance alone."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from melonwood._kernels.binary.layout import Ranked
from melonwood.data.targets import in_rows

MANY_LEVELS = 32
# How many times the mean gain by chance is taken off, so that a lucky draw does not win either.
_MARGIN, _MARGIN_FOR_ENTROPY = 1.25, 2.0
_MOST_COPIES = 3
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # Odd, so that multiplying by it loses no bit.


def chance_penalties(
    table: Ranked, n_classes: int, entropy: bool, vectors: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """For each column, how many times its gain by chance CART takes off, times a case's weight.

    That falls toward 0 as the levels differ by more than chance over the whole table, since a
    node's few rows for each level cannot tell a real column from noise. With several targets, the
    table's target is a position among `vectors`.
    """
    found, many = np.zeros(len(table.level_count)), np.flatnonzero(table.level_count > MANY_LEVELS)
    if not len(many):
        return found
    case_weights = _case_weights(table, n_classes)
    if vectors is not None:
        table = table._replace(target=vectors[table.target.astype(np.intp)])
    for column in many.tolist():
        found[column] = _part_of_chance(_keys(table, column), table, case_weights, n_classes) ** 2
    margin = _MARGIN_FOR_ENTROPY if entropy else _MARGIN
    # Toward the heavier cases, since they make most of the variance where they are few.
    return found * margin * np.average(case_weights, weights=table.weight * case_weights)


def _keys(table: Ranked, column: int) -> NDArray[np.integer]:
    keys = table.keys.reshape(-1, table.column_bytes)[column]
    return keys.view(f"u{1 << table.key_shift[column]}")[: len(table.weight)]


def _case_weights(table: Ranked, n_classes: int) -> NDArray[np.float64]:
    """For each row, the weight that goes with one independent case.

    A few copies of a row, as in a bootstrap, are one case, whether they come as rows or as a
    weight. Many are a count of cases that happen to look alike.
    """
    hashes = pd.util.hash_array(table.target)
    for column in range(len(table.level_count)):
        hashes = (hashes + _keys(table, column)) * _MIXER
    copies = pd.factorize(hashes)[0]
    # Class weights repeat no row, so each class has its own unit. Classes lie in runs.
    starts = np.flatnonzero((np.diff(table.target) != 0) & bool(n_classes)) + 1
    counts = np.concatenate([in_rows(part) for part in np.split(table.weight, starts)])
    unit = table.weight if (counts % 1).any() else table.weight / counts
    return np.minimum(np.bincount(copies, table.weight)[copies], _MOST_COPIES * unit)


def _part_of_chance(
    levels: NDArray[np.integer], table: Ranked, case_weights: NDArray[np.float64], n_classes: int
) -> float:
    """How much of the variance between the levels is to be expected if they mean nothing."""
    target, total = table.target, table.weight.sum()
    weights = table.weight / total
    sizes = np.maximum(np.bincount(levels, weights), np.finfo(float).tiny)
    if n_classes > 2:
        classes = target.astype(np.intp)
        prior, counts = np.bincount(classes, weights), csr_array((weights, (levels, classes)))
        squares = 1 - 2 * prior[classes] + prior @ prior
        between = (counts.power(2).sum(axis=1) / sizes).sum() - prior @ prior
    else:
        deviations = (target - weights @ target).reshape(len(target), -1).T
        squares = (deviations**2).sum(axis=0)
        between = sum((np.bincount(levels, weights * own) ** 2 / sizes).sum() for own in deviations)
    chance = weights * (case_weights / total) / sizes[levels] @ squares
    return float(chance / between) if between > chance else 1.0
