"""Which rows of a table are most alike, whatever its units, categories and missing values."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.smote.neighbours import BLOCK, Floats, nearest_neighbours
from melonwood._threads import thread_map
from melonwood.data.schema import Matrix


def neighbours(
    matrix: Matrix, is_category: NDArray[np.bool_], count: int, threads: int
) -> NDArray[np.int64]:
    """For each encoded row, the positions of the `count` other rows closest to it."""
    points, caps = coordinates(matrix, is_category)
    order = _similar_together(points, caps)
    # The last block is filled up with copies, which leave its box as it is.
    padded = points[np.pad(order, (0, -len(order) % BLOCK), "edge")]
    blocks = padded.reshape(len(padded) // BLOCK, BLOCK, len(caps)).transpose(0, 2, 1).copy()
    low, high = blocks.min(axis=2), blocks.max(axis=2)
    nearest = np.empty((len(order), count), np.int64)
    distances = np.full(nearest.shape, np.inf, np.float32)

    def search(own: int) -> None:
        buffers = np.empty((2, BLOCK), np.float32)
        nearest_neighbours(blocks, low, high, caps, len(order), own, nearest, distances, *buffers)

    thread_map(search, range(len(blocks)), threads)
    return order[nearest[np.argsort(order)]]


def coordinates(matrix: Matrix, is_category: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Points to measure between, and the most that each of their columns adds to a distance.

    Numbers count in standard deviations. A different category, or a missing value against a known
    one, counts as 1. Rounding to float32 hides the last digits, where a change of unit could show.
    """
    numbers = matrix[:, ~is_category].astype(np.float64, copy=False)
    missing = np.isnan(numbers)
    labels = [np.nan_to_num(matrix[:, is_category], nan=-1), missing[:, missing.any(axis=0)]]
    points = np.concatenate([_standardised(numbers), *labels], axis=1, dtype=np.float32)
    caps = np.ones(points.shape[1], np.float32)
    caps[: numbers.shape[1]] = np.inf
    return points, caps


def _standardised(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Scale `numbers` in place. Infinities become the finite extremes, and NaNs the mean."""
    is_finite = np.isfinite(numbers)
    for column in np.flatnonzero(~is_finite.all(axis=0)):
        cells, known = numbers[:, column], numbers[is_finite[:, column], column]
        if len(known):
            mean = (known / len(known)).sum()
            np.nan_to_num(cells, copy=False, nan=mean, neginf=known.min(), posinf=known.max())
        else:
            cells[:] = np.nan_to_num(np.sign(cells))
    # First into [0, 1], so that squares neither overflow nor vanish.
    numbers /= 2
    numbers -= numbers.min(axis=0)
    span = numbers.max(axis=0)
    numbers /= np.where(span > 0, span, 1)
    numbers /= np.where(span > 0, numbers.std(axis=0), 1)
    return numbers


def _similar_together(points: Floats, caps: Floats) -> NDArray[np.int64]:
    """The rows in the order of a k-d tree whose leaves are whole blocks."""
    order = np.arange(len(points))
    pending = [order]
    while pending:
        rows = pending.pop()
        if len(rows) > BLOCK:
            sample = points[rows[:: len(rows) // 32]]
            column = np.minimum(np.diff(sample, axis=0) ** 2, caps).sum(axis=0).argmax()
            middle = BLOCK << ((len(rows) - 1) // BLOCK).bit_length() - 1
            rows[:] = rows[points[rows, column].argpartition(middle)]
            pending += [rows[:middle], rows[middle:]]
    return order
