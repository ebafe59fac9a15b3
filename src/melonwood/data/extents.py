"""The range of each column of numbers, and how many of its cells are known."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._threads import slices, thread_map

Span = tuple[float, float] | None

_CELLS_AT_ONCE = 1 << 18  # They are read from memory once, for all the passes.
_FOLDED_CELLS, _LEAST_FOLDED_ROWS = 1024, 256


def extents(numbers: NDArray[Any], threads: int = 1) -> list[tuple[int, Span]]:
    """Each column's count of cells that are not NaN, and its least and greatest finite value."""
    rows, width = numbers.shape
    at_once = max(1, _CELLS_AT_ONCE // width) if numbers.flags.c_contiguous else rows
    (known, low, high), *others = thread_map(
        lambda some: _of_block(numbers[some]), slices(rows, at_once), threads
    )
    for other in others:
        known, low, high = known + other[0], np.fmin(low, other[1]), np.fmax(high, other[2])
    found = zip(known.tolist(), low.tolist(), high.tolist(), strict=True)
    return [(count, (least, most) if least <= most else None) for count, least, most in found]


def _of_block(numbers: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    known = np.full(numbers.shape[1], len(numbers))
    low, high = _reduced(np.minimum, numbers), _reduced(np.fmax, numbers)
    if np.isnan(low).any():
        known -= np.isnan(numbers).sum(axis=0)
        low = _reduced(np.fmin, numbers)
    for position in (np.isinf(low) | np.isinf(high)).nonzero()[0]:
        finite = numbers[np.isfinite(numbers[:, position]), position]
        low[position], high[position] = finite.min(initial=np.inf), finite.max(initial=-np.inf)
    return known, low, high


def _reduced(pick: np.ufunc, numbers: NDArray[Any]) -> NDArray[np.float64]:
    """NumPy is slow over short rows, so many of them are first reduced side by side."""
    rows, width = numbers.shape
    fold = _FOLDED_CELLS // width
    if numbers.flags.c_contiguous and min(width, fold) > 1 and rows > max(fold, _LEAST_FOLDED_ROWS):
        rest = rows % fold
        ends = pick.reduce(numbers[rest:].reshape(-1, fold * width))
        numbers = np.concatenate([numbers[:rest], ends.reshape(fold, width)])
    return np.asarray(pick.reduce(numbers), np.float64)
