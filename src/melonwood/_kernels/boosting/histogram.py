"""A group's histogram: building it, and deriving it from others."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.boosting.layout import PANEL
from melonwood._kernels.boosting.pairs import add_row
from melonwood._kernels.jit import Record, i64, inline, shared, u32, u64
from melonwood._kernels.lanes import WIDTH, full, load, prefetch, store

Histogram = NDArray[np.int64]  # Layers by panels by cells

LOOKAHEAD = 24  # Rows. The list of rows has so many more places.
_MOST_CACHED_ROWS = 30_000


@inline
def clear(histogram: Histogram, group: Record) -> None:
    for layer in range(len(histogram)):
        for panel in range(2):
            for i in range(0, group["bins"][panel] * PANEL, WIDTH):
                store(histogram[layer, panel], i, full(0))


@inline
def combine(histogram: Histogram, other: Histogram, subtract: bool, group: Record) -> None:
    """Add `other` to `histogram`, or subtract it."""
    for layer in range(len(histogram)):
        for panel in range(2):
            cells, others = histogram[layer, panel], other[layer, panel]
            for i in range(0, group["bins"][panel] * PANEL, WIDTH):
                if subtract:
                    store(cells, i, load(cells, i) - load(others, i))
                else:
                    store(cells, i, load(cells, i) + load(others, i))


@shared
def accumulate(
    histogram: Histogram,
    bins: NDArray[np.uint8],
    width: int,
    pairs: NDArray[np.int64],
    rows: NDArray[np.int32],
    start: int,
    end: int,
) -> None:
    """Add `rows[start:end]`. `bins` is the group's rows by features, flattened."""
    cells, far = histogram[0], len(pairs) > _MOST_CACHED_ROWS
    for i in range(start, end):
        if far:
            later = i64(u32(rows[u64(i + LOOKAHEAD)]))
            prefetch(bins, later * width)
            prefetch(pairs, later)
        row = u32(rows[u64(i)])
        add_row(bins, i64(row) * width, width, cells, pairs[row])
    if len(histogram) > 1:
        for i in range(start, end):
            add_row(bins, i64(rows[u64(i)]) * width, width, histogram[1], i64(1))
