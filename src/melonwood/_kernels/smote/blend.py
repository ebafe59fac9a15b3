"""Rows part of the way from one row to another."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import kernel

Numbers = NDArray[np.float64]


@kernel
def blend(
    cells: Numbers,
    near: NDArray[np.int64],
    far: NDArray[np.int64],
    step: Numbers,
    chance: Numbers,
    grain: Numbers,
    out: Numbers,
) -> None:
    """Move each `near` row by `step` of the way to its `far` row, in whole grains unless 0.

    A part of a grain rounds up if `chance` is within that part, so rounding adds no bias. There is
    no way between a missing value or an infinity and anything else, so such a cell stays.
    """
    for row in range(len(out)):
        start, end, blended = cells[near[row]], cells[far[row]], out[row]
        for column in range(len(grain)):
            move = step[row] * (end[column] - start[column])
            if grain[column] > 0:
                move = np.floor(move / grain[column] + chance[row]) * grain[column]
            blended[column] = start[column] + (move if np.isfinite(move) else 0.0)
