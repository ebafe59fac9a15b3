"""Sending rows down many CART trees, whose nodes each have their own subset of a category.

A forest's walk cannot serve, since it needs one order of the levels for a whole tree.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.cells import Cells, cell
from melonwood._kernels.jit import Records, inline, kernel, u32, u64

# A row moves to `child`, plus 1 if its cell exceeds `threshold`, plus `turns[turn + code]`. A
# cell's code is 0 for a gap, 1 for a number, and 1 + its level for a category. A leaf is its own
# child, with a threshold of inf and turns of 0. Its answers end where the next node's begin.
FORK = np.dtype(
    [("threshold", "f8"), ("column", "u4"), ("child", "u4"), ("turn", "u4"), ("answer", "u4")],
    align=True,
)
WALKERS = 256
_STEPS_PER_ROUND = 3


class BaggedTrees(NamedTuple):
    """Trees laid end to end."""

    forks: Records
    roots: NDArray[np.uint32]
    turns: NDArray[np.uint8]
    outputs: NDArray[np.uint16]  # Each answer adds ...
    amounts: NDArray[np.float64]  # ... this amount to that output.
    is_category: NDArray[np.bool_]


@kernel
def add_answers(
    trees: BaggedTrees,
    cells: Cells,
    first: int,
    values: NDArray[np.float64],
    codes: NDArray[np.uint32],
    walkers: NDArray[np.uint32],
    totals: NDArray[np.float64],
) -> None:
    """Add every tree's answers, in order, to the `totals` of the rows from `first` on.

    `values` and `codes` have room for those rows' cells, and `walkers` is 3 by `WALKERS`.
    """
    width, forks, leaves = len(trees.is_category), trees.forks, walkers[2]
    for row in range(len(totals)):
        for column in range(width):
            place, value = u64(row * width + column), cell(cells, first + row, column)
            level = value if trees.is_category[column] else 0.0
            values[place], codes[place] = value, 0.0 if np.isnan(value) else level + 1
    for root in trees.roots:
        for begin in range(0, len(totals), WALKERS):
            count, block = min(WALKERS, len(totals) - begin), begin * width
            _descend(trees, root, values[block:], codes[block:], count, walkers)
            for i in range(count):
                for answer in range(forks[leaves[i]].answer, forks[leaves[i] + u32(1)].answer):
                    totals[u64(begin + i), trees.outputs[answer]] += trees.amounts[answer]


@inline
def _descend(
    trees: BaggedTrees,
    root: int,
    values: NDArray[np.float64],
    codes: NDArray[np.uint32],
    count: int,
    walkers: NDArray[np.uint32],
) -> None:
    """Find the leaves of `count` rows. They step together, so their waits for memory overlap."""
    rows, at, leaves = walkers[0], walkers[1], walkers[2]
    width = u32(len(trees.is_category))
    for i in range(count):
        rows[i], at[i] = i, root
    while count:
        for _ in range(_STEPS_PER_ROUND):
            for i in range(count):
                fork = trees.forks[at[i]]
                place = rows[i] * width + fork.column
                turn = trees.turns[fork.turn + codes[place]]
                at[i] = fork.child + turn + u32(values[place] > fork.threshold)
        kept = 0
        for i in range(count):
            row, node = rows[i], at[i]
            leaves[row], rows[u64(kept)], at[u64(kept)] = node, row, node
            kept += trees.forks[node].child != node
        count = kept
