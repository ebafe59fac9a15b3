"""Keys that lie as far apart as their values do, in place of ranks."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.keys import ranks_of
from melonwood._kernels.binary.layout import MISSING, Ranked
from melonwood._kernels.binary.rank import write_keys
from melonwood._kernels.binary.thresholds import value_of
from melonwood._kernels.cells import Cells
from melonwood._kernels.generic import generic_kernel
from melonwood._kernels.jit import i64, inline, u32

# A column's range is measured in this many steps. Values within one step are spaced by their ranks.
_FINE = 2.0**29
# Values on a lattice of fewer points than this keep narrow keys, which are quicker to read.
_COARSE = 2**16 - 2


@generic_kernel
def space_keys(
    cells: Cells,
    table: Ranked,
    first: int,
    last: int,
    spaced: Ranked,
    keys: NDArray[np.int32],
    by_rank: NDArray[np.int32],
    values: NDArray[np.float64],
) -> None:
    """Write the columns from `first` to `last` into `spaced`. Categories keep their codes."""
    for column in range(first, last):
        highest = _read_keys(table, column, keys)
        if not table.level_count[column]:
            for rank in range(highest + 1):
                by_rank[rank] = -1
            for row in range(len(keys)):
                by_rank[u32(keys[row])] = row
            count = 0
            for rank in range(1, highest + 1):
                if by_rank[rank] >= 0:
                    values[count] = value_of(cells, table.source_row[by_rank[rank]], column)
                    by_rank[rank] = count
                    count += 1
            highest = _turn_to_keys(values[:count])
            for row in range(len(keys)):
                if keys[row] != MISSING:
                    keys[row] = values[u32(by_rank[u32(keys[row])])]
        write_keys(spaced, column, keys, highest)


@inline
def _read_keys(table: Ranked, column: int, keys: NDArray[np.int32]) -> int:
    source, shift = ranks_of(table, column)
    highest = 0
    for row in range(len(keys)):
        key = 0
        for byte in range(1 << shift):
            key |= i64(source[(row << shift) + byte]) << 8 * byte
        keys[row], highest = key, max(highest, key)
    return highest


@inline
def _turn_to_keys(values: NDArray[np.float64]) -> int:
    """Replace rising values by rising keys from 1, and return the highest."""
    low, high, step = np.inf, -np.inf, np.inf
    for i in range(len(values)):
        values[i] /= 2  # So that no difference overflows
        if abs(values[i]) < np.inf:
            low, high, step = min(low, values[i]), values[i], min(step, values[i] - high)
    steps = np.rint((high - low) / step)
    on_lattice = steps < _COARSE
    for i in range(len(values)):
        if not on_lattice:
            break
        place = (values[i] - low) / (high - low) * steps
        on_lattice = abs(place - np.rint(place)) < 0.01
    key = 0.0
    for i in range(len(values)):
        share = min(max((values[i] - low) / (high - low), 0.0), 1.0) if low < high else 0.0
        place = np.rint(share * steps) if on_lattice else np.rint(share * _FINE) + i
        values[i] = key = max(key, place) + 1
    return i64(key)
