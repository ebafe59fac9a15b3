"""Whether a forest has learnt anything, and what its importances are worth if it has not."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from melonwood._model.links import Numbers
from melonwood._threads import slices

# Rows predict each other out of bag, so each pair counts twice, and chance has a standard
# deviation of up to √2 where it would have 1. This is about three of those.
_BEYOND_CHANCE = 4.0
# Noise reaches z = 3 now and then, which must still count for little.
_STEEPNESS = 6
_BLOCK_CELLS = 1 << 16  # Rows by classes are too large to copy whole.


def confidence(
    predictions: Numbers, target: NDArray[Any], weights: Numbers, units: NDArray[Any] | None
) -> float:
    """From 0, if out-of-bag predictions do not follow the target, to 1, if they clearly do.

    `predictions` are numbers, or rows by classes, and NaN for a row that was in every bag. Rows
    of one of the `units` are not independent.
    """
    rows = ~np.isnan(predictions.reshape(len(target), -1)[:, 0]) & (weights > 0)
    if not rows.any():
        return 0.0
    target, weights = target[rows], weights[rows] / weights.max()
    weights, units = weights / weights.sum(), None if units is None else units[rows]
    if predictions.ndim == 2:
        z = _z_score(*_of_classes(predictions, rows, target, weights), weights, units)
    else:
        predictions = predictions[rows]
        z = _z_score(*_of_numbers(predictions, target, weights), weights, units)
        if z < _BEYOND_CHANCE:  # A few wild targets can hide what the ranks show.
            ranked = _of_numbers(rankdata(predictions), rankdata(target), weights)
            z = max(z, _z_score(*ranked, weights, units))
    return float(np.clip(z / _BEYOND_CHANCE, 0, 1) ** _STEEPNESS)


def tempered(importances: Numbers, used: NDArray[np.bool_], confidence: float) -> Numbers:
    """`importances`, drawn toward equal parts for the `used` columns as `confidence` falls."""
    confidence *= importances.any()
    return confidence * importances + (1 - confidence) * used / max(1, used.sum())


def _of_classes(
    probabilities: Numbers, rows: NDArray[np.bool_], classes: NDArray[Any], weights: Numbers
) -> tuple[Numbers, Numbers]:
    """Each row's agreement of prediction and target, and its variance if targets were shuffled."""
    priors = np.bincount(classes, weights, probabilities.shape[1])
    kept, (expected, squares) = np.flatnonzero(rows), np.empty((2, len(classes)))
    blocks = slices(len(kept), _BLOCK_CELLS // len(priors))
    usual = sum(np.einsum("r,rc->c", weights[b], probabilities.take(kept[b], 0)) for b in blocks)
    for block in blocks:
        lifts = probabilities.take(kept[block], 0) - usual
        expected[block] = np.einsum("rc,c->r", lifts, priors)
        squares[block] = np.einsum("rc,rc,c->r", lifts, lifts, priors)
    return probabilities[kept, classes] - np.take(usual, classes) - expected, squares - expected**2


def _of_numbers(predictions: Numbers, target: Numbers, weights: Numbers) -> tuple[Numbers, Numbers]:
    """The same for regression."""
    predictions, target = (_centred(values, weights) for values in (predictions, target))
    return predictions * target, predictions**2 * (weights * target**2).sum()


def _centred(values: Numbers, weights: Numbers) -> Numbers:
    scaled = values / (np.abs(values).max() or 1)  # Squares could overflow.
    return scaled - (weights * scaled).sum()


def _z_score(
    agreements: Numbers, variances: Numbers, weights: Numbers, units: NDArray[Any] | None
) -> float:
    mean, variance = (weights * agreements).sum(), (weights**2 * variances).sum()
    if units is not None:
        variance = max(variance, (np.bincount(units, weights * (agreements - mean)) ** 2).sum())
    return float(mean / np.sqrt(variance)) if variance > 0 else 0.0
