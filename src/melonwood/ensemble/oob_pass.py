"""A forest's one pass over the rows that each tree did not see."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.forest.oob_gains import add_oob_gains
from melonwood._progress import track
from melonwood._threads import slices, thread_map
from melonwood.ensemble.bags import Bags
from melonwood.ensemble.growing import Grown, Training

# Trees go in waves of about this many pairs of tree and row, which bounds the memory.
_WAVE_PAIRS = 1 << 20
_LEAST_WAVE = 8


class Unseen(NamedTuple):
    totals: NDArray[np.float64]  # Rows by outputs: the sum of the leaves
    votes: NDArray[np.int64]  # The number of trees in each sum
    gains: NDArray[np.float64]  # By column; see `add_oob_gains`


def walk_out_of_bag(grown: Grown, data: Training, bags: Bags, threads: int) -> Unseen:
    trees, (rows, columns) = grown.trees, data.matrix.shape
    totals, votes = np.zeros((rows, trees.outputs)), np.full(rows, len(trees))
    gains = np.zeros((len(trees), columns))
    with track("Scoring out of bag", len(trees)) as advance:
        for wave in slices(len(trees), max(_LEAST_WAVE, _WAVE_PAIRS // rows)):
            in_bag = bags.counts(wave, threads) > 0
            leaves = np.full(in_bag.shape, -1, np.int32)
            trees[wave].walk(data.matrix, threads, skip=in_bag, leaves=leaves, totals=totals)
            votes -= in_bag.sum(axis=0, dtype=np.int32)
            _add_gains(grown[wave], leaves, data, gains[wave], threads)
            advance(len(leaves))
    return Unseen(totals, votes, gains.sum(axis=0))


def _add_gains(
    grown: Grown,
    leaves: NDArray[np.int32],
    data: Training,
    gains: NDArray[np.float64],
    threads: int,
) -> None:
    target, scale = data.target.astype(np.float64), data.scale

    def add(part: slice) -> None:
        some = grown[part]
        listed, means = some.node_scratch()
        unseen = np.empty((len(means), means.shape[1] + 1))
        add_oob_gains(
            some.trees.arrays,
            some.trees.weights,
            leaves[part],
            target,
            data.weights,
            scale,
            np.empty(len(target), np.int32),
            listed,
            means,
            unseen,
            gains[part],
        )

    thread_map(add, grown.batches(threads), threads)
