"""Choosing where a column of numbers may be cut, and turning a table into bins."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.boosting.bins import bin_rows
from melonwood._kernels.boosting.layout import BLOCK
from melonwood._kernels.cells import Cells
from melonwood._kernels.jit import Records

# Ascending, and ending in inf. A value goes to the first at or above it.
Edges = NDArray[np.float64]

_MOST_CANDIDATES = 2048
_WIDTH_SHARE = 0.4
# Ranks from 0 to 1 that crowd toward both ends
_RANKS = np.sin(np.linspace(0, np.pi / 2, _MOST_CANDIDATES)) ** 2


def find_edges(column: NDArray[Any], max_bins: int) -> Edges:
    """At most `max_bins` edges. There are none if no split can part the column's cells."""
    ordered = np.sort(column)
    ordered = ordered[: np.searchsorted(ordered, ordered.dtype.type(np.nan))]
    if not len(ordered) or (ordered[0] == ordered[-1] and len(ordered) == len(column)):
        return np.empty(0)
    rises = ordered[1:] > ordered[:-1]
    if np.count_nonzero(rises) < _MOST_CANDIDATES:
        ends = np.flatnonzero(rises) + 1
    else:
        picked = ordered[(_RANKS * (len(ordered) - 1)).astype(np.intp)]
        ends = np.searchsorted(ordered, picked[:-1][picked[1:] > picked[:-1]], "right")
    if len(ends) >= max_bins:
        values = ordered[np.append(ends - 1, -1)].astype(np.float64)
        chosen = _spread_edges(values, ends / len(ordered), max_bins - 1)
        ends = ends[chosen]
    below, above = ordered[ends - 1].astype(np.float64), ordered[ends].astype(np.float64)
    return np.append(between(below, above), np.inf)


def _spread_edges(values: NDArray[np.float64], ranks: NDArray[Any], count: int) -> NDArray[np.intp]:
    """Which `count` of the intervals between `values` get an edge.

    Bins of equal counts would blur a long tail and hide a small group of far-out rows. So an
    interval's claim is part rank, on a scale that stretches both ends, and part width. No interval
    can use more than one edge, and what it cannot use goes to the others.
    """
    angles = np.arcsin(np.sqrt(np.concatenate([[0], ranks, [1]])))
    claims = (angles[2:] - angles[:-2]) * ((1 - _WIDTH_SHARE) / np.pi)
    finite = values[np.isfinite(values)]
    widths = np.diff(np.clip(values, finite.min(initial=0), finite.max(initial=0)) / 2)
    claims += widths / max(widths.sum(), np.finfo(np.float64).tiny) * _WIDTH_SHARE
    largest = np.sort(claims)[::-1]
    scales = (count - np.arange(count)) / np.cumsum(largest[::-1])[::-1][:count]
    scale = scales[np.argmax(scales * largest[:count] <= 1 + 1e-9)]
    reached = np.cumsum(np.minimum(claims * scale, 1))
    return np.unique(np.searchsorted(reached, np.arange(count) + 0.5))


def between(below: NDArray[np.float64], above: NDArray[np.float64]) -> NDArray[np.float64]:
    """The edges that part these values."""
    with np.errstate(invalid="ignore", over="ignore"):
        middle = below / 2 + above / 2
        # Adjacent doubles, and infinities, have nothing between them.
        nearest = np.where(np.isinf(below), np.nextafter(above, -np.inf), below)
    return np.where((below < middle) & (middle < above), middle, nearest)


def write_bins(
    cells: Cells,
    rows: slice,
    sources: Records,
    edges: NDArray[np.float64],
    level_bins: NDArray[np.uint16],
    bins: NDArray[np.uint8],
    offset: int,
) -> None:
    """Write the bins of some rows to `bins[:, offset:]`."""
    values = np.empty(BLOCK)
    bin_rows(cells, rows.start, rows.stop, sources, edges, level_bins, values, bins, offset)
