"""Exact nearest neighbours among rows of numbers and categories.

Rows come in blocks of similar rows, as blocks by columns by `BLOCK`, so that one row is measured
against a whole block in vector instructions, and a block whose box is too far away is skipped.
A column adds its squared difference to the distance, up to its cap. Category codes have a cap of
1, which makes every mismatch cost the same.
"""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import inline, kernel, u64
from melonwood._kernels.lanes import WIDTH, Lanes, full, load, multiply_add, store, where

BLOCK = 128

Floats = NDArray[np.float32]


@kernel
def nearest_neighbours(
    blocks: Floats,
    low: Floats,
    high: Floats,
    caps: Floats,
    rows: int,
    own: int,
    nearest: NDArray[np.int64],
    distances: Floats,
    bounds: Floats,
    measured: Floats,
) -> None:
    """Fill in `nearest` for the rows of block `own`, closest first. `distances` starts as inf."""
    queries = blocks[own]
    last = nearest.shape[1] - 1
    for turn in range(2 * len(blocks)):
        # Blocks are the leaves of a binary tree, and this visits the closest relatives first.
        other = own ^ turn
        if other >= len(blocks):
            continue
        _distances_to_box(queries, low[other], high[other], caps, bounds)
        for query in range(min(BLOCK, rows - own * BLOCK)):
            row = own * BLOCK + query
            if bounds[query] >= distances[row, last]:
                continue
            _distances_to_row(blocks[other], queries, query, caps, measured)
            for place in range(min(BLOCK, rows - other * BLOCK)):
                candidate = other * BLOCK + place
                if measured[place] < distances[row, last] and candidate != row:
                    _insert(nearest[row], distances[row], candidate, measured[place])


@inline
def _distances_to_box(block: Floats, low: Floats, high: Floats, caps: Floats, out: Floats) -> None:
    for place in range(0, BLOCK, WIDTH):
        total = full(np.float32(0))
        for column in range(len(caps)):
            values = load(block[column], place)
            inside = where(values > low[column], values, low[column])
            inside = where(inside < high[column], inside, high[column])
            total = _add(total, values - inside, caps[column])
        store(out, place, total)


@inline
def _distances_to_row(
    block: Floats, queries: Floats, query: int, caps: Floats, out: Floats
) -> None:
    for place in range(0, BLOCK, 4 * WIDTH):
        # Four sums, so that an addition does not wait for the one before it.
        a = b = c = d = full(np.float32(0))
        for column in range(len(caps)):
            values, own, cap = block[column], queries[column, u64(query)], caps[column]
            a = _add(a, load(values, place) - own, cap)
            b = _add(b, load(values, place + WIDTH) - own, cap)
            c = _add(c, load(values, place + 2 * WIDTH) - own, cap)
            d = _add(d, load(values, place + 3 * WIDTH) - own, cap)
        for part, total in enumerate((a, b, c, d)):
            store(out, place + part * WIDTH, total)


@inline
def _add(total: Lanes, difference: Lanes, cap: float) -> Lanes:
    if cap == np.inf:
        return multiply_add(difference, difference, total)
    square = difference * difference
    return total + where(square < cap, square, cap)


@inline
def _insert(nearest: NDArray[np.int64], distances: Floats, row: int, distance: np.float32) -> None:
    place = len(nearest) - 1
    while place > 0 and distances[place - 1] > distance:
        nearest[place], distances[place] = nearest[place - 1], distances[place - 1]
        place -= 1
    nearest[place], distances[place] = row, distance
