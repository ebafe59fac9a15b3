"""Turning columns into the grower's keys."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.layout import MISSING, Ranked
from melonwood._kernels.cells import Cells, cell
from melonwood._kernels.jit import i64, inline, kernel, u32, u64
from melonwood._kernels.lanes import view

_SEARCHES = 512


@kernel
def rank_unsorted(
    cells: Cells,
    rows: NDArray[np.int64],
    first: int,
    table: Ranked,
    values: NDArray[np.float64],
    ranks: NDArray[np.int32],
    counts: NDArray[np.int32],
    needs_sort: NDArray[np.bool_],
) -> None:
    """Copy the columns from `first` on into `values`, and rank those that need no sorting.

    Categories keep their codes, and whole numbers of a small range are ranked by counting.
    """
    for i in range(len(rows)):
        for j in range(len(values)):
            values[j, i] = cell(cells, rows[i], first + j)
    for j in range(len(values)):
        column, levels = values[j], table.level_count[first + j]
        low, span = (0.0, levels + 0.0) if levels else _whole_range(column)
        needs_sort[j] = not (levels or span < len(counts) - 2)
        if needs_sort[j]:
            continue
        for i in range(len(column)):
            ranks[i] = MISSING if np.isnan(column[i]) else np.int32(column[i] - low) + 1
        highest = levels or _close_ranks(ranks, counts, int(span) + 2)
        write_keys(table, first + j, ranks, highest)


@kernel
def rank_sorted(
    values: NDArray[np.float64],
    needs_sort: NDArray[np.bool_],
    ordered: NDArray[np.float64],
    first: int,
    table: Ranked,
    ranks: NDArray[np.int32],
) -> None:
    """Rank the columns that needed sorting, given a sorted copy of each, with its NaNs last."""
    done = 0
    for j in range(len(values)):
        if needs_sort[j]:
            distinct = _drop_repeats(ordered[done])
            for start in range(0, len(ranks), _SEARCHES):
                part = slice(start, start + _SEARCHES)
                _search(ordered[done], distinct, values[j][part], ranks[part])
            write_keys(table, first + j, ranks, distinct)
            done += 1


@inline
def _drop_repeats(ordered: NDArray[np.float64]) -> int:
    """Move the distinct values to the front, and count them. The first is not NaN."""
    count, last = 1, ordered[0]
    for i in range(1, len(ordered)):
        value = ordered[u64(count)] = ordered[i]
        count, last = count + (value > last), value
    return count


@inline
def _search(
    distinct: NDArray[np.float64], count: int, values: NDArray[np.float64], ranks: NDArray[np.int32]
) -> None:
    """Binary searches that take each step together, without branches."""
    for i in range(len(values)):
        ranks[i] = 0
    while count > 1:
        half = count >> 1
        for i in range(len(values)):
            ranks[i] += half * (distinct[u32(ranks[i] + half)] <= values[i])
        count -= half
    for i in range(len(values)):
        ranks[i] = MISSING if np.isnan(values[i]) else ranks[i] + 1


@inline
def _whole_range(column: NDArray[np.float64]) -> tuple[float, float]:
    """The least value and the distance to the greatest, which is inf unless all are whole."""
    low, high = 2**62, -(2**62)
    whole = True
    for i in range(len(column)):
        is_nan = np.isnan(column[i])
        number = i64(column[i] if abs(column[i]) < 2.0**52 else 0.0)
        whole &= is_nan | (number == column[i])
        low, high = min(low, 2**62 if is_nan else number), max(high, -(2**62) if is_nan else number)
    return float(low), float(max(high - low, 0)) if whole else np.inf


@inline
def _close_ranks(ranks: NDArray[np.int32], counts: NDArray[np.int32], bound: int) -> int:
    """Renumber ranks, all under `bound`, so that none is skipped. Returns the highest."""
    for rank in range(bound):
        counts[rank] = 0
    for i in range(len(ranks)):
        counts[u32(ranks[i])] = 1
    highest = counts[MISSING] = 0
    for rank in range(bound):
        highest += counts[rank]
        counts[rank] = highest
    for i in range(len(ranks)):
        ranks[i] = counts[u32(ranks[i])]
    return highest


@inline
def write_keys(table: Ranked, column: int, ranks: NDArray[np.int32], highest: int) -> None:
    """Narrow keys keep more of a table in the cache."""
    keys = table.keys[column * table.column_bytes : (column + 1) * table.column_bytes]
    if highest < 1 << 8:
        table.key_shift[column] = 0
        _copy(ranks, keys)
    elif highest < 1 << 16:
        table.key_shift[column] = 1
        _copy(ranks, view(keys, np.uint16))
    else:
        table.key_shift[column] = 2
        _copy(ranks, view(keys, np.uint32))


@inline
def _copy(ranks: NDArray[np.int32], keys: NDArray[np.unsignedinteger]) -> None:
    for i in range(len(ranks)):
        keys[i] = ranks[i]
