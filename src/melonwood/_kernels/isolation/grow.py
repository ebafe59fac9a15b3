"""Growing isolation trees."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.keys import partition
from melonwood._kernels.cells import Cells, cell
from melonwood._kernels.generic import generic, generic_kernel
from melonwood._kernels.jit import Record, Records, i64, inline, u32, u64
from melonwood._kernels.lanes import (
    WIDTH,
    count_true,
    full,
    largest,
    load,
    positions,
    where,
)
from melonwood._kernels.random import below, fraction, start

# A growing node's range of the sample.
SPAN = np.dtype([("start", "i8"), ("size", "i8"), ("depth", "i8")])


class Sampling(NamedTuple):
    """How many rows and columns each tree gets, and how deep it may grow."""

    rows: int
    columns: int
    replace: bool
    depth: int


class Scratch(NamedTuple):
    """One thread's space. The first three have room for sixteen items more than a sample."""

    rows: NDArray[np.int32]  # The tree's sample
    spare_rows: NDArray[np.int32]
    values: NDArray[np.float64]  # The current node's cells in one column
    columns: NDArray[np.int32]  # All of them, with the tree's own first
    is_drawn: NDArray[np.bool_]  # For each row of the table; all False between trees
    spans: Records
    random: NDArray[np.uint64]  # The tree's state, and one for hashing


@generic_kernel
def grow_isolation_trees(
    cells: Cells,
    is_category: NDArray[np.bool_],
    sampling: Sampling,
    expected_path: NDArray[np.float64],
    first_seed: int,
    scratch: Scratch,
    cuts: Records,
    sizes: NDArray[np.uint32],
) -> None:
    """Grow a tree for each of `sizes`, one after another in `cuts`. Each counts its nodes from 0.

    A node's `path` is its depth plus the `expected_path` for its number of rows.
    """
    spans, root = scratch.spans, 0
    for tree in range(len(sizes)):
        start(scratch.random, first_seed + tree)
        _draw_sample(sampling, scratch)
        _set_span(spans[0], 0, sampling.rows, 0)
        node, count = 0, 1
        while node < count:
            cut, span = cuts[u64(root + node)], spans[u64(node)]
            cut.path = span.depth + expected_path[u64(span.size)]
            may_split = (span.size > 1) & (span.depth < sampling.depth)
            if may_split and _draw_cut(cells, is_category, sampling.columns, scratch, span, cut):
                _divide(scratch, span, cut, spans[u64(count)], spans[u64(count + 1)])
                cut.child = count
                count += 2
            else:
                cut.low, cut.high, cut.column, cut.child = np.inf, -np.inf, 0, node
            node += 1
        sizes[tree] = count
        root += count


@inline
def _draw_sample(sampling: Sampling, scratch: Scratch) -> None:
    """Rows by Floyd's method, whose time does not grow with the table; columns by shuffling."""
    total, rows = len(scratch.is_drawn), scratch.rows
    for i in range(sampling.rows):
        if sampling.replace:
            rows[i] = below(scratch.random, total)
        else:
            last = total - sampling.rows + i
            row = below(scratch.random, last + 1)
            rows[i] = where(scratch.is_drawn[row], last, row)
            scratch.is_drawn[u32(rows[i])] = True
    for i in range(sampling.rows):
        scratch.is_drawn[u32(rows[i])] = False
    total = len(scratch.columns)
    for column in range(total):
        scratch.columns[column] = column
    if sampling.columns < total:
        for place in range(sampling.columns):
            _draw_column(scratch, place, total)


@inline
def _draw_column(scratch: Scratch, place: int, end: int) -> int:
    """One of `scratch.columns[place:end]`, which is moved to `place`."""
    columns, pick = scratch.columns, u64(place + i64(below(scratch.random, end - place)))
    columns[pick], columns[u64(place)] = columns[u64(place)], columns[pick]
    return columns[u64(place)]


@inline
def _set_span(span: Record, first: int, size: int, depth: int) -> None:
    span.start, span.size, span.depth = first, size, depth


@inline
def _draw_cut(
    cells: Cells, is_category: Any, columns: int, scratch: Scratch, span: Record, cut: Record
) -> bool:
    """Cut a random column among those in which the rows differ. False if there is none."""
    values, first, size = scratch.values, span.start, span.size
    for tried in range(columns):
        cut.column = column = _draw_column(scratch, tried, columns)
        if not read_column(cells, scratch.rows[first : first + size], column, tried, values):
            continue
        least, most, known = _extent(values, size)
        if 0 < known < size:
            cut.low, cut.high = -np.inf, np.inf
        elif not least < most:
            continue
        elif is_category[u32(column)]:
            cut.low = cut.high = _random_level(values, size, scratch.random)
        elif np.isinf(least) or np.isinf(most):
            cut.low = cut.high = least if np.isinf(least) else most
        else:
            share = fraction(scratch.random)
            threshold = least * (1 - share) + most * share  # most - least could overflow.
            cut.low, cut.high = -np.inf, threshold if least <= threshold < most else least
        return True
    return False


@generic
def read_column(
    cells: Cells, rows: NDArray[np.int32], column: int, tried: int, values: NDArray[np.float64]
) -> bool:
    """Copy a node's cells in the column that follows `tried` others. False if all are plainly 0."""
    for i in range(len(rows)):
        values[i] = cell(cells, rows[i], column)
    return True


@inline
def _extent(values: NDArray[np.float64], size: int) -> tuple[float, float, int]:
    """The least and the greatest of the values that are not missing, and their number."""
    least, most, known = full(np.inf), full(-np.inf), 0
    for i in range(0, size, WIDTH):
        block = where(positions() < size - i, load(values, i), np.nan)
        least, most = where(block < least, block, least), where(block > most, block, most)
        known += count_true(block <= np.inf)
    return -largest(0 - least), largest(most), known


@inline
def _random_level(values: NDArray[np.float64], size: int, random: NDArray[np.uint64]) -> float:
    """One of the categories present, a rare one as likely as a common one: the lowest hash."""
    salt, hashed = i64(below(random, 1 << 31)) << 32, random[1:]
    level, lowest = 0.0, u64(2**64 - 1)
    for i in range(size):
        start(hashed, salt + int(values[i]))
        if hashed[0] <= lowest:
            level, lowest = values[i], hashed[0]
    return level


@inline
def _divide(scratch: Scratch, span: Record, cut: Record, outside: Record, within: Record) -> None:
    """Share a node's rows between its children."""
    count = partition(
        scratch.rows,
        scratch.spare_rows,
        None,
        None,
        span.start,
        span.size,
        scratch.values,
        cut.low,
        cut.high,
    )
    # A missing value is within no cut. If first met in scoring, it is to go with the fewer rows.
    is_threshold = (cut.low == -np.inf) & np.isfinite(cut.high)
    if is_threshold & (2 * count < span.size):
        cut.low, cut.high = np.nextafter(cut.high, np.inf), np.inf
        outside, within = within, outside
    _set_span(within, span.start, count, span.depth + 1)
    _set_span(outside, span.start + count, span.size - count, span.depth + 1)
