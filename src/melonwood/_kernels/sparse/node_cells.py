"""Finding the stored cells of a node's rows, column by column.

A large node reads each candidate's whole column, which is in order, and keeps its own rows' cells.
A small one reads its rows once, and chains the cells of each column. That also lists the few
columns that are not all zero in it, and only those are drawn from.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.exact import sort_keys
from melonwood._kernels.binary.layout import Work
from melonwood._kernels.jit import i64, inline, shared, u32, u64
from melonwood._kernels.lanes import WIDTH, load, positions, prefetch, store_where, take
from melonwood._kernels.sparse.layout import NodeCells, Stored

_AHEAD = 4  # A column's cells, or a row's, are asked for this many before their turn.


@inline
def start_tree(stored: Stored, found: NodeCells, work: Work, size: int) -> None:
    """Forget the last tree, so that this one depends on its seed alone."""
    for row in range(len(found.position)):
        found.position[row] = -1
    note_positions(found, work, i64(0), size)
    for i in range(len(stored.filled)):
        found.shuffled[i] = stored.filled[i]


@inline
def note_positions(found: NodeCells, work: Work, start: int, end: int) -> None:
    for i in range(start, end):
        found.position[u32(work.rows[u64(i)])] = i


@inline
def start_node(table: Any, found: NodeCells, work: Work, size: int) -> None:
    """Chain the node's cells and list their columns, if there is room."""
    for i in range(found.chained[0]):
        found.last[u32(found.columns[i])] = -1
    found.chained[0], start, total = -1, table.stored.cells.start, 0
    for i in range(size):
        row = table.source_row[u32(work.node_rows[i])]
        found.offset[i] = start[u64(row)] - total
        total += start[u64(row + 1)] - start[u64(row)]
        if total >= len(found.link):
            return
        found.places[i] = total
    found.chained[0] = _chain(table.stored.cells.column, found, size)


@inline
def _chain(columns: NDArray[np.int32], found: NodeCells, size: int) -> int:
    """Link the cells of each column, given where each row ends in `found.places`."""
    listed = first = i64(0)
    for i in range(size):
        later = min(i + _AHEAD, size - 1)
        prefetch(columns, found.places[u64(max(later - 1, 0))] + found.offset[u64(later)])
        offset, end = i64(found.offset[i]), i64(found.places[i])
        for own in range(first, end):
            column = u32(columns[u64(own + offset)])
            before = found.last[column]
            found.link[u64(own)], found.owner[u64(own)], found.last[column] = before, i, own
            found.columns[u64(listed)] = column
            listed += before < 0
        first = end
    return listed


@inline
def expect(stored: Stored, found: NodeCells, columns: NDArray[np.int32], turn: int) -> None:
    """Ask for the memory of the columns that come some turns later."""
    if found.chained[0] < 0 and turn + 2 * _AHEAD < len(columns):
        prefetch(stored.start, columns[u64(turn + 2 * _AHEAD)])
        first = stored.start[u32(columns[u64(turn + _AHEAD)])]
        prefetch(stored.row, first)
        prefetch(stored.key, first)


@inline
def collect(stored: Stored, found: NodeCells, start: int, size: int, column: int) -> int:
    """Fill `found.places` and `found.keys` for the node at `start`, and return their number."""
    first, end = i64(stored.start[u64(column)]), i64(stored.start[u64(column + 1)])
    count = i64(0)
    if found.chained[0] < 0:
        for at in range(first, end, WIDTH):
            places = take(found.position, load(stored.row, at)) - start
            inside = (places >= 0) & (places < size) & (positions() < end - at)
            store_where(found.keys, count, load(stored.key, at), inside)
            count += store_where(found.places, count, places, inside)
        return count
    own, is_sorted, key = i64(found.last[u64(column)]), True, 0
    while own >= 0:
        place, before = found.owner[u64(own)], key
        key = stored.cell_key[u64(own + found.offset[u32(place)])]
        found.places[u64(count)], found.keys[u64(count)] = place, key
        own, count, is_sorted = i64(found.link[u64(own)]), count + 1, is_sorted & (before <= key)
    if not is_sorted:
        _put_in_order(found, count, first, end + 1)
    return count


@shared
def _put_in_order(found: NodeCells, count: int, low: int, high: int) -> None:
    for i in range(count):
        found.loose_places[i], found.loose_keys[i] = found.places[i], found.keys[i]
    sort_keys(found.loose_keys, found, count, low, high)  # type: ignore[arg-type]
    for i in range(count):
        found.places[i] = found.loose_places[found.order[i]]
        found.keys[i] = found.loose_keys[found.order[i]]
