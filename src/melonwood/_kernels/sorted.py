"""Finding a cell in a compressed row or column."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import i64, inline, u64
from melonwood._kernels.lanes import where


@inline
def place_of(indices: NDArray[np.int32], start: int, end: int, wanted: int) -> int:
    """Where `wanted` is among the rising `indices[start:end]`, or -1."""
    place, left = i64(start), i64(end - start)
    while left > 1:
        half = left >> 1
        place += where(indices[u64(place + half)] <= wanted, half, 0)
        left -= half
    return place if left and indices[u64(place)] == wanted else -1
