"""A forest's one pass over the rows that each tree did not see."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.forest.node_means import make_tree_work
from melonwood._kernels.forest.oob_gains import add_oob_gains
from melonwood._progress import track
from melonwood._threads import slices, thread_map
from melonwood.data.sparse import SparseMatrix
from melonwood.ensemble.common.bags import Bags
from melonwood.ensemble.trees.grown import Grown
from melonwood.ensemble.trees.training import Training

# Trees go in batches of about this many pairs of tree and row, which bounds the memory.
_BATCH_PAIRS = 1 << 20
_LEAST_BATCH = 8


def batches_out_of_bag(
    bags: Bags, votes: NDArray[np.int64], threads: int
) -> Iterator[tuple[slice, NDArray[np.bool_]]]:
    """Runs of trees, with the rows that each tree saw. Those that it did not see gain a vote."""
    for trees in slices(len(bags.seeds), max(_LEAST_BATCH, _BATCH_PAIRS // bags.rows)):
        in_bag = bags.counts(trees, threads) > 0
        votes += len(in_bag) - in_bag.sum(axis=0, dtype=np.int32)
        yield trees, in_bag


def walk_out_of_bag(
    grown: Grown, data: Training, bags: Bags, threads: int
) -> tuple[NDArray[np.float64], NDArray[np.int64], NDArray[np.float64]]:
    """Each row's sum of leaves and their number, and each column's gain; see `add_oob_gains`."""
    trees, (rows, columns) = grown.trees, data.matrix.shape
    totals, votes = np.zeros((rows, trees.outputs)), np.zeros(rows, np.int64)
    gains, by_class = np.zeros(columns), np.arange(rows, dtype=np.uint32)
    if trees.outputs > 1:
        by_class = by_class[np.argsort(data.target.astype(np.uint16), kind="stable")]
    with track("Scoring out of bag", len(trees)) as advance:
        for batch, in_bag in batches_out_of_bag(bags, votes, threads):
            some, leaves = grown[batch], np.full(in_bag.shape, -1, np.int32)
            some.trees.walk(data.matrix, threads, skip=in_bag, leaves=leaves, totals=totals)
            used: NDArray[np.integer] = np.arange(columns)
            if isinstance(data.matrix, SparseMatrix):  # Trees by all its columns may be too many.
                used, narrowed = some.trees.narrowed()
                some = replace(some, trees=narrowed)
            by_tree = np.zeros((len(leaves), len(used)))
            _add_gains(some, leaves, by_class, data, by_tree, threads)
            for own in by_tree:
                gains[used] += own
            advance(len(leaves))
    return totals, votes, gains


def _add_gains(
    grown: Grown,
    leaves: NDArray[np.int32],
    by_class: NDArray[np.uint32],
    data: Training,
    gains: NDArray[np.float64],
    threads: int,
) -> None:
    target, scale = data.target.astype(np.float64), data.scale

    def add(part: slice) -> None:
        some = grown.trees[part]
        work = make_tree_work(some.arrays, some.outputs)
        rows = leaves[part], by_class, target, data.weights, scale
        scratch = work, np.empty_like(by_class), np.empty((3, len(work.means)))
        add_oob_gains(some.arrays, some.weights, *rows, *scratch, gains[part])

    thread_map(add, grown.batches(threads), threads)
