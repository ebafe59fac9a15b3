"""The encoded table of a forest's fit, with its target and weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood.data.schema import Matrix, Schema
from melonwood.tree.ranked_table import (
    power_of_two,
)


@dataclass(frozen=True, eq=False)
class Training:
    """The encoded rows that a forest learns from."""

    matrix: Matrix
    level_counts: NDArray[np.int64]
    target: NDArray[Any]  # Class codes or numbers; for several targets, a column of them each
    weights: NDArray[np.float64]  # With the classes' weights; the positive ones average 1.
    n_classes: int  # 0 for regression, and for several targets

    @classmethod
    def of(
        cls,
        matrix: Matrix,
        schema: Schema,
        target: NDArray[Any],
        weights: NDArray[np.float64],
        n_classes: int,
    ) -> "Training":
        """Rescales the weights, so that smoothing counts in rows whatever their unit."""
        weights = weights / weights.max()
        weights *= np.count_nonzero(weights) / weights.sum()
        return cls(matrix, schema.level_counts, target, weights, n_classes)

    @property
    def class_counts(self) -> list[int]:
        """How many classes each of several targets has. Empty for numbers, and for one target."""
        has_classes = self.target.ndim == 2 and self.target.dtype.kind != "f"
        return (self.target.max(axis=0) + 1).tolist() if has_classes else []

    @property
    def class_prior(self) -> NDArray[np.float64]:
        return np.bincount(self.target, self.weights, self.n_classes) / self.weights.sum()

    @property
    def scale(self) -> float:
        """A factor that brings differences between targets near 1, so that they can be squared."""
        return 1.0 if self.n_classes else 1 / power_of_two(np.ptp(self.target / 2))
