"""The training rows, ready for any number of boosters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood.boosting.features import Binned, Features
from melonwood.boosting.losses import Loss, Target
from melonwood.data.targets import in_rows


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The target and the weights are padded; see `Features.padded`."""

    features: Features
    loss: Loss
    target: Target
    weights: NDArray[np.float32]  # In rows
    turns: NDArray[np.int32]  # See `Category`.

    def binned(self, weights: NDArray[np.float32], threads: int) -> Binned:
        """The table for the rows that have a positive weight in `weights`."""
        return self.features.binned(self.loss, self.target.values, weights, self.turns, threads)


def row_weights(
    y: NDArray[Any],
    sample_weight: NDArray[np.float64] | None,
    class_factors: NDArray[np.float64] | None,
) -> NDArray[np.float32]:
    """The weights in rows, which is the unit of the penalty."""
    if class_factors is not None:
        sample_weight = class_factors[y] * (1 if sample_weight is None else sample_weight)
    if sample_weight is None:
        return np.ones(len(y), np.float32)
    weights = in_rows(sample_weight)
    # A few heavy rows must not make all the others light beside the penalty.
    return (weights / np.clip(np.median(weights[weights > 0]), 1e-12, 1)).astype(np.float32)
