"""Finding the stored cells of a node's rows, column by column.

An index lists the cells of some rows by column. A node reads a candidate's cells in the smallest
index that covers it, and keeps those of its own rows. Once a node is small enough for it to pay, it
gets an index of its own, which serves its descendants and lists only the columns that they fill.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.exact import sort_keys
from melonwood._kernels.binary.layout import Growth, Work
from melonwood._kernels.jit import Record, i64, inline, shared, u32, u64
from melonwood._kernels.lanes import WIDTH, prefetch
from melonwood._kernels.sparse.layout import COLUMN, END, FIRST, Indexes, Stored

# About what it takes, in nanoseconds, to read a candidate and each of its cells, and to index one.
_COLUMN_COST, _READ_COST, _INDEX_COST = 20.0, 1.0, 8.0
_MOST_USES = 64  # Of one index, before smaller ones take over
_AHEAD = 4  # A column's cells, or a row's, are asked for this many before their turn.


@inline
def start_tree(stored: Stored, index: Indexes, work: Work, size: int) -> None:
    """Forget the last tree, so that this one depends on its seed alone."""
    for row in range(len(index.position)):
        index.position[row] = -1
    _note_positions(index, work, i64(0), size)
    for slot in range(len(stored.slots)):
        for field in COLUMN, FIRST, END:
            index.slots[slot, field] = stored.slots[slot, field]
    level, index.top[0] = index.levels[0], 0
    level["start"], level["end"], level["rows"] = 0, size, len(stored.cells.start) - 1
    level["first_slot"], level["end_slot"] = 0, len(stored.slots)
    level["cells"], level["end_cell"] = len(stored.cell_key), 0


@inline
def note_split(index: Indexes, work: Work, node: Record) -> None:
    """Follow a node's rows into its children."""
    _note_positions(index, work, i64(node["start"]), i64(node["end"]))
    for child in node["start"], node["middle"]:
        index.parent[child, 0], index.parent[child, 1] = node["start"], node["end"]


@inline
def _note_positions(index: Indexes, work: Work, start: int, end: int) -> None:
    for i in range(start, end):
        index.position[u32(work.rows[u64(i)])] = i


@inline
def cover(table: Any, limits: Growth, index: Indexes, work: Work, node: Record) -> None:
    """Put an index of the node's rows on top. A new one is its parent's, for both children."""
    start, end = i64(index.parent[node["start"], 0]), i64(index.parent[node["start"], 1])
    top = index.top[0]
    while start < index.levels[top]["start"] or end > index.levels[top]["end"]:
        top -= 1
    level, index.top[0] = index.levels[top], top
    part, depth_left = (end - start) / level["rows"], min(limits.max_depth - node["depth"], 8)
    uses = 2 if limits.max_leaves else min(_MOST_USES, 1 + (end - start) // 2, 2 << depth_left)
    whole = _COLUMN_COST * (level["end_slot"] - level["first_slot"]) + _READ_COST * level["cells"]
    saved = uses * (1 - part) * whole * limits.max_features / len(work.columns)
    if part < 0.5 and saved > _INDEX_COST * part * level["cells"]:
        _push(table.stored, table.source_row, work.rows[start:end], start, index)


@shared
def _push(
    stored: Stored,
    source_row: NDArray[np.int64],
    rows: NDArray[np.int32],
    start: int,
    index: Indexes,
) -> None:
    """Index the `rows`, unless they hold half the cells of the top index. Nothing is sorted yet."""
    starts, columns, slots, tally = (
        stored.cells.start,
        stored.cells.column,
        index.slots,
        index.tally,
    )
    below, level, cells = index.levels[index.top[0]], index.levels[index.top[0] + 1], 0
    for row in rows:
        cells += starts[u64(source_row[u32(row)] + 1)] - starts[u64(source_row[u32(row)])]
    if 2 * cells >= below["cells"]:
        return
    end_slot, end_cell = below["end_slot"], below["end_cell"]
    for i in range(len(rows)):
        later = source_row[u32(rows[u64(min(i + _AHEAD, len(rows) - 1))])]
        for at in range(starts[u64(later)], starts[u64(later + 1)], WIDTH):
            prefetch(columns, at)
            prefetch(stored.cell_key, at)
        source = source_row[u32(rows[i])]
        for at in range(starts[u64(source)], starts[u64(source + 1)]):
            column = slots[u64(end_slot), COLUMN] = columns[u64(at)]
            count = tally[u32(column)]
            tally[u32(column)], end_slot = count + 1, end_slot + (count == 0)
    own = slots[below["end_slot"] : end_slot]
    for slot in range(len(own)):
        column, own[slot, FIRST] = own[slot, COLUMN], end_cell
        tally[u32(column)], end_cell = end_cell, end_cell + tally[u32(column)]
        own[slot, END] = end_cell
    for row in rows:
        for at in range(starts[u64(source_row[u32(row)])], starts[u64(source_row[u32(row)] + 1)]):
            place = tally[u32(columns[u64(at)])]
            tally[u32(columns[u64(at)])] = place + 1
            index.row[u32(place)], index.key[u32(place)] = row, stored.cell_key[u64(at)]
    for slot in range(len(own)):
        tally[u32(own[slot, COLUMN])] = 0
    level["start"], level["end"], level["rows"] = start, start + len(rows), len(rows)
    level["first_slot"], level["end_slot"] = below["end_slot"], end_slot
    level["cells"], level["end_cell"] = cells, end_cell
    index.top[0] += 1


@inline
def expect(rows: NDArray[np.int32], keys: NDArray[np.int32], slots: Any, turn: int) -> None:
    """Ask for the cells of the column that comes some turns later."""
    first = slots[u64(min(turn + _AHEAD, len(slots) - 1)), FIRST]
    prefetch(rows, first)
    prefetch(keys, first)


@inline
def collect(
    rows: NDArray[np.int32],
    keys: NDArray[np.int32],
    first: int,
    end: int,
    index: Indexes,
    start: int,
    size: int,
) -> int:
    """Fill `index.places` and `index.keys` from a slot, for the node at `start`, and count them."""
    while True:
        count, is_sorted = i64(0), True
        for at in range(first, end):
            place = index.position[u32(rows[u64(at)])] - start
            index.places[u64(count)], index.keys[u64(count)] = place, keys[u64(at)]
            count += u64(place) < u64(size)
        for i in range(1, count):
            is_sorted &= index.keys[u64(i - 1)] <= index.keys[u64(i)]
        if is_sorted:
            return count
        _put_in_order(rows[first:end], keys[first:end], index)


@shared
def _put_in_order(rows: NDArray[np.int32], keys: NDArray[np.int32], index: Indexes) -> None:
    """Sort a column of an index, once for all the nodes that read it."""
    low, high = keys[0], keys[0]
    for i in range(len(keys)):
        index.places[i], index.keys[i] = rows[i], keys[i]
        low, high = min(low, keys[i]), max(high, keys[i])
    sort_keys(index.keys, index, len(keys), i64(low), i64(high))  # type: ignore[arg-type]
    for i in range(len(keys)):
        rows[i], keys[i] = index.places[index.order[i]], index.keys[index.order[i]]
