"""A tree's rows: drawing them, rounding their derivatives, and dividing them between nodes."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.boosting.layout import BLOCK, RowState, TreeRules
from melonwood._kernels.boosting.pairs import store_pairs
from melonwood._kernels.boosting.route import goes_right
from melonwood._kernels.jit import Record, i64, inline, u32, u64
from melonwood._kernels.lanes import (
    WIDTH,
    convert,
    full,
    lane,
    load,
    positions,
    store,
    store_where,
    take_words,
    where,
)

# With more rows, each has so few units that rounding is done at random, to leave no bias.
_MOST_ROWS_ROUNDED_PLAINLY = 1 << 22


@inline
def units(rows: RowState, growth: TreeRules) -> float:
    """What Σ|gradient| and Σ hessian are scaled to, so that no sum overflows half of a pair."""
    # Rounding adds up to 1 for each row, and rows drawn by their size are made heavier.
    return 0.99 * (2.0**31 - 2 * len(rows.weight)) / (3 if growth.by_size else 1)


@inline
def sample(
    rows: RowState, growth: TreeRules, plan: Record, first: int, last: int, drawn: NDArray[np.int32]
) -> tuple[int, int]:
    """Round the derivatives in some blocks, and list the drawn rows from the first block's start.

    Returns the end of the list, and the sum of its pairs.
    """
    pairs, count = rows.pairs[plan["output"]], len(rows.weight)
    unrounded, end = pairs.view(np.float32), first * BLOCK
    mean_size = 2 * units(rows, growth) / rows.total_weight  # For each unit of weight
    jitter = 1.0 if count > _MOST_ROWS_ROUNDED_PLAINLY else 0.0
    gradient_sum = hessian_sum = full(np.int32(0))
    for block in range(first, last):
        offset = _random_offset(plan["seed"] + block, len(rows.noise) - BLOCK - 1) - block * BLOCK
        for i in range(block * BLOCK, (block + 1) * BLOCK, WIDTH):
            gradient = load(unrounded, 2 * i) * plan["gradient_scale"]
            hessian = load(unrounded, 2 * i + WIDTH) * plan["hessian_scale"]
            chance = where(hessian > 0, full(np.float32(growth.subsample)), 0)
            if growth.by_size:
                small = load(rows.weight, i) * mean_size
                size = where(gradient < 0, 0 - gradient, gradient) + hessian
                factor = where(size < small, small / (size + small * 1e-6), 1)
                gradient, hessian, chance = gradient * factor, hessian * factor, chance / factor
            kept = load(rows.noise, offset + i) < chance
            half = (load(rows.noise, offset + i + 1) - 0.5) * jitter + 0.5
            gradient += where(gradient < 0, 0 - half, half)
            # No row's hessian is 0, so only an empty bin has a sum of 0.
            hessian = where(hessian < 1, 1, hessian + half)
            gradients, hessians = convert(gradient, np.int32), convert(hessian, np.int32)
            store_pairs(pairs, i, gradients, hessians)
            gradient_sum += where(kept, gradients, 0)
            hessian_sum += where(kept, hessians, 0)
            end += store_where(drawn, end, positions() + i, kept)
    total = 0
    for i in range(WIDTH):
        total += (i64(lane(gradient_sum, i)) << 32) + lane(hessian_sum, i)
    return end, total


@inline
def _random_offset(seed: int, bound: int) -> int:
    word = u64(seed) * u64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> u64(29))) * u64(0xBF58476D1CE4E5B9)
    return i64(((word >> u64(32)) * u64(bound)) >> u64(32))


@inline
def partition(
    bins: NDArray[np.uint8],
    node: Record,
    rows: NDArray[np.int32],
    spare: NDArray[np.int32],
    start: int,
    end: int,
) -> int:
    """Move the rows that go left to the front of their range, in order. Returns where they end."""
    left = right = start
    shift, last_left = node["missing_right"], i64(node["cut"]) - node["missing_right"]
    # Lanes write sixteen places, and past the range lie another thread's rows.
    whole = start + (end - start) // WIDTH * WIDTH
    for i in range(start, whole, WIDTH):
        some = load(rows, i)
        order = (take_words(bins, some, 0) - shift) & 255
        left += store_where(rows, left, some, order <= last_left)
        right += store_where(spare, right, some, order > last_left)
    for i in range(whole, end):
        row = rows[u64(left)] = spare[u64(right)] = rows[u64(i)]
        step = i64(goes_right(bins[u32(row)], node["cut"], node["missing_right"]))
        left, right = left + 1 - step, right + step
    whole = (right - start) // WIDTH * WIDTH
    for i in range(0, whole, WIDTH):
        store(rows, left + i, load(spare, start + i))
    for i in range(whole, right - start):
        rows[u64(left + i)] = spare[u64(start + i)]
    return left
