"""A block of rows, copied to where the nodes' slots point.

The copy goes column by column: a slot's cells start at `(slot >> shift) * stride`. Without missing
values or categories, one copy of each column serves, and the slots' last bit is shifted away.
Otherwise there are two: a missing value is -inf in the first, to go left, and NaN in the second, to
go right. For a category, the second holds the level as an int32, and the first holds its key.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.cells import Cells, cell
from melonwood._kernels.jit import i64, inline, u64
from melonwood._kernels.lanes import WIDTH, convert, load, store, tail, take, view
from melonwood._kernels.predict.layout import Packed

_ROWS_AT_ONCE = 32  # Their cache lines stay at hand from one column to the next.


class Block(NamedTuple):
    values: NDArray[np.floating]
    stride: int
    shift: int


@inline
def load_block(
    forest: Packed, cells: Cells, first: int, rows: int, values: NDArray[np.floating], stride: int
) -> Block:
    """Copy so many rows from `first` on into `values`. Keys are left to `write_keys`."""
    values = values[(-i64(values.ctypes.data) & 63) // values.itemsize :]  # On a cache line
    columns, plain = len(forest.level_start) - 1, not forest.level_keys.size
    for row in range(rows):
        values[row] = -np.inf
    for start in range(0, rows, _ROWS_AT_ONCE):
        for column in range(columns):
            copy = values[(column + 1) * stride + start :]
            for i in range(min(_ROWS_AT_ONCE, rows - start)):
                copy[i] = value = cell(cells, first + start + i, column)
                plain &= value == value
    if plain:
        return Block(values, stride, i64(1))

    for slot in range(columns, 0, -1):  # Backward, so that a column moves before it is overwritten.
        left, right = values[2 * slot * stride :], values[(2 * slot + 1) * stride :]
        copy, is_category = values[slot * stride :], _is_category(forest, slot - 1)
        levels = view(right, np.int32)
        for row in range(rows):
            value = copy[row]
            left[row] = value if value == value else -np.inf
            if is_category:
                levels[row] = value + 1 if value == value else 0
            else:
                right[row] = value
        if is_category:
            store(levels, rows, 0)
    return Block(values, stride, i64(0))


@inline
def write_keys(forest: Packed, tree: int, block: Block, first: int, rows: int) -> None:
    """Give the categories of so many rows from `first` on the keys that they have in `tree`."""
    for column in range(len(forest.level_start) - 1):
        if _is_category(forest, column):
            keys = tail(forest.level_keys[u64(tree)], forest.level_start[column])
            left = tail(block.values, (2 * column + 2) * block.stride)
            levels = view(tail(left, block.stride), np.int32)
            for row in range(first, first + rows, WIDTH):
                store(left, row, convert(take(keys, load(levels, row)), left.dtype.type))


@inline
def _is_category(forest: Packed, column: int) -> bool:
    return forest.level_start[u64(column + 1)] > forest.level_start[u64(column)]
