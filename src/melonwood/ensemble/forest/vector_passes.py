"""Smoothing, and the out-of-bag pass, for all the targets of a forest at once."""

from collections.abc import Callable
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.vectors.forest import add_oob_gains_by_output, smooth_vectors
from melonwood._model.links import Numbers
from melonwood._progress import track
from melonwood._threads import slices, thread_map
from melonwood.ensemble.common.bags import Bags
from melonwood.ensemble.forest.oob_pass import batches_out_of_bag
from melonwood.ensemble.trees.training import Training
from melonwood.ensemble.trees.vector_trees import VectorTrees
from melonwood.tree.ranked_table import power_of_two
from melonwood.tree.vectors import as_vectors

_PARTS = 8  # Always as many, so that the sums do not depend on the threads.


class VectorPasses:
    """Passes over trees that were grown on `data`. Gains are columns by outputs."""

    def __init__(self, trees: VectorTrees, data: Training, threads: int) -> None:
        self._trees, self._data, self._threads = trees, data, threads
        self._truth = as_vectors(data.target, data.class_counts, short=True)
        self._scales = np.array([1 / power_of_two(np.ptp(own / 2)) for own in self._truth.T])

    def smooth(self, strengths: Numbers) -> Numbers:
        """Smooth the trees in place, with a strength for each output. Returns the bags' gains."""
        shares = self._data.weights / self._data.weights.sum()
        overall = np.einsum("r,ro->o", shares, self._truth)

        def smooth(some: VectorTrees, _: slice, gains: Numbers) -> None:
            listed, means = _scratch(some)
            given = some.arrays, some.weights, some.vectors, strengths, overall, self._scales
            smooth_vectors(*given, listed, means, np.empty_like(means), gains)
            if self._data.class_counts:  # Rounding is not to leave a probability below 0.
                np.maximum(some.vectors, 0, out=some.vectors)

        return self._gains(smooth, self._trees)

    def walk_out_of_bag(self, bags: Bags) -> tuple[Numbers, NDArray[np.int64], Numbers]:
        """Each row's sum of leaves and their number, and the gains on those rows."""
        matrix, trees = self._data.matrix, self._trees
        totals, votes = np.zeros((len(matrix), trees.outputs)), np.zeros(len(matrix), np.int64)
        gains = np.zeros((matrix.shape[1], trees.outputs))

        def add(some: VectorTrees, part: slice, gains: Numbers) -> None:
            listed, means = _scratch(some)
            sums = np.empty((len(means), some.outputs + 1))
            rows = leaves[part], self._truth, self._data.weights, self._scales
            add_oob_gains_by_output(
                some.arrays, some.weights, some.vectors, *rows, listed, means, sums, gains
            )

        with track("Scoring out of bag", len(trees)) as advance:
            for batch, in_bag in batches_out_of_bag(bags, votes, self._threads):
                some, leaves = trees[batch], np.full(in_bag.shape, -1, np.int32)
                some.walk(matrix, self._threads, skip=in_bag, leaves=leaves, totals=totals)
                gains += self._gains(add, some)
                advance(len(leaves))
        return totals, votes, gains

    def _gains(
        self, add: Callable[[VectorTrees, slice, Numbers], None], trees: VectorTrees
    ) -> Numbers:
        def of_part(part: slice) -> Numbers:
            gains = np.zeros((self._data.matrix.shape[1], trees.outputs))
            add(trees[part], part, gains)
            return gains

        parts = slices(len(trees), len(trees), _PARTS)
        return reduce(np.add, thread_map(of_part, parts, self._threads))


def _scratch(trees: VectorTrees) -> tuple[NDArray[np.uint32], Numbers]:
    nodes = np.diff(trees.node_start).max()
    return np.empty((2, nodes), np.uint32), np.empty((nodes, trees.outputs))
