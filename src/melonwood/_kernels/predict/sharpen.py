"""Applying a forest's calibration, which in NumPy would take as long as scoring a row."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import kernel, short_loops


@kernel
@short_loops
def sharpen(
    probabilities: NDArray[np.float64],
    slope: float,
    floor: float,
    factors: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    """Fill `out` with `factors * (probabilities + floor) ** slope`, each row scaled to sum to 1."""
    of_zero = floor**slope  # With many classes, most get no vote.
    for row in range(len(out)):
        total = 0.0
        for label in range(len(factors)):
            given = probabilities[row, label]
            out[row, label] = factors[label] * (of_zero if given == 0 else (given + floor) ** slope)
            total += out[row, label]
        for label in range(len(factors)):
            out[row, label] /= total
