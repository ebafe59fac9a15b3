"""ID3 and C4.5 on a sparse table. A node sorts its stored cells, and its zeros are what is left."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.generic import implements
from melonwood._kernels.jit import i64, inline, u32, u64
from melonwood._kernels.multiway.rows import Buffers, code_of, rows_of, sort_keys
from melonwood._kernels.multiway.score import (
    Search,
    SplitRules,
    label_rows,
    score_columns,
    score_cuts,
    tally,
)
from melonwood._kernels.sorted import place_of


class SparseCodes(NamedTuple):
    """The stored cells are numbered in order of column, and then of code."""

    column: NDArray[np.int32]  # By cell
    code: NDArray[np.int32]
    zero: NDArray[np.int64]  # By column: the code of 0
    row_start: NDArray[np.int64]
    row_cells: NDArray[np.int32]
    column_start: NDArray[np.int64]
    column_rows: NDArray[np.int32]  # In rising order
    column_codes: NDArray[np.int32]
    keys: NDArray[np.int64]  # As in `Buffers`, for a node's cells
    tallies: NDArray[np.float64]  # The node's, and a column's zeros': rows and weight, by label


class SparseTable(NamedTuple):
    """A `CodedTable` whose columns all hold numbers."""

    codes: SparseCodes
    sizes: NDArray[np.int64]
    values: NDArray[np.float64]
    value_start: NDArray[np.int64]
    decimal: NDArray[np.bool_]
    classes: NDArray[np.int32]
    costs: NDArray[np.float64]
    prices: NDArray[np.float64]


@implements(code_of, SparseTable)
def _code_of(data: SparseTable, column: int, row: int) -> int:
    codes = data.codes
    start, end = codes.column_start[u64(column)], codes.column_start[u64(column + 1)]
    place = place_of(codes.column_rows, start, end, i64(row))
    return i64(codes.column_codes[u64(place)]) if place >= 0 else codes.zero[u64(column)]


@implements(score_columns, SparseTable)
def _score_columns(
    data: SparseTable,
    rules: SplitRules,
    buffers: Buffers,
    search: Search,
    frame: Any,
    stop: NDArray[np.bool_],
) -> int:
    (rows, weights), codes = rows_of(buffers, frame), data.codes
    present, totals, count = label_rows(data.classes, rows, search), codes.tallies[0], i64(0)
    for label in range(present):
        totals[0, label] = totals[1, label] = 0
    for i in range(len(rows)):
        totals[0, search.labels[i]] += 1
        totals[1, search.labels[i]] += weights[i]
        for cell in codes.row_cells[codes.row_start[rows[i]] : codes.row_start[rows[i] + 1]]:
            codes.keys[0, u64(count)] = i64(cell) << 32 | i
            count += 1
    keys = codes.keys[sort_keys(codes.keys, buffers.bins, count, len(codes.code))]

    begin = listed = i64(0)
    while begin < count and not stop[0]:
        column, end = codes.column[u64(keys[begin] >> 32)], begin + 1
        while end < count and keys[u64(end)] >> 32 < codes.column_start[column + 1]:
            end += 1
        filled = _list_cells(data, column, keys[begin:end], weights, present, search)
        begin = end
        if filled and search.cells[0].code != search.cells[filled - 1].code:
            candidate = search.candidates[listed]
            candidate.column, candidate.gain = column, math.nan
            known, before = tally(search, filled, present)
            score_cuts(rules, search, filled, known, before, frame.weight, candidate)
            listed += not math.isnan(candidate.gain)
    return listed


@inline
def _list_cells(
    data: SparseTable,
    column: int,
    keys: NDArray[np.int64],
    weights: NDArray[np.float64],
    present: int,
    search: Search,
) -> int:
    """List the weights of a column's known values in order of code. A class's zeros are one."""
    codes, totals, zeros = data.codes, data.codes.tallies[0], data.codes.tallies[1]
    for label in range(present):
        zeros[0, label], zeros[1, label] = totals[0, label], totals[1, label]
    for key in keys:
        zeros[0, search.labels[u32(key)]] -= 1
        zeros[1, search.labels[u32(key)]] -= weights[u32(key)]
    filled, at, zero = i64(0), i64(0), codes.zero[column]
    for side in range(2):
        end = data.sizes[column] if side else zero
        while at < len(keys) and codes.code[u64(keys[at] >> 32)] < end:
            cell, row = search.cells[u64(filled)], u32(keys[at])
            cell.code = codes.code[u64(keys[at] >> 32)]
            cell.label, cell.weight = search.labels[row], weights[row]
            filled, at = filled + 1, at + 1
        for label in range(0 if side else present):
            cell = search.cells[u64(filled)]
            cell.code, cell.label, cell.weight = zero, label, zeros[1, label]
            filled += (zeros[0, label] > 0) & (zeros[1, label] > 0)
    return filled
