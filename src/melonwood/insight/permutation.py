"""How much each row's loss rises when one column is shuffled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._batches import in_order
from melonwood._kernels.predict.permute import (
    MOST_DONORS,
    MOST_ROWS,
    PermutedPaths,
    add_permuted_paths,
)
from melonwood._model.links import Numbers
from melonwood._threads import slices
from melonwood.ensemble.forest_base import Forest
from melonwood.insight.inspected import InspectedModel

Positions = NDArray[np.intp]

# A block has enough rows to repay bringing a tree into the cache, as far as its changes fit in
# this many cells and its walks take well under a second.
_LEAST_ROWS = 2 * MOST_DONORS + 2
_BLOCK_CELLS = 1 << 19
_BLOCK_PAIRS = 1 << 19


@dataclass(frozen=True, eq=False)
class Shuffling:
    """The rows of a permutation test.

    They are put in a random order, and each takes its cell from a donor row further on. So each
    repeat is a permutation that leaves no cell in place.
    """

    inspected: InspectedModel
    matrix: Any
    truth: NDArray[Any]
    loss: Callable[[Numbers, NDArray[Any]], Numbers]
    in_bag: NDArray[np.uint8] | None  # Rows by trees, eight to a byte. None if held out.

    def rises(self, rows: Positions, repeats: int, random: np.random.RandomState) -> Numbers:
        """All rows by columns: the mean rise in loss of the `rows`, shuffled among themselves."""
        schema = self.inspected.model.schema_
        columns = list(range(len(schema.columns)))
        if isinstance(self.inspected.learner, Forest):
            rises = self._forest_rises(rows, repeats, random)[:, : len(columns)]
            # That walk swaps one feature at a time, but a date moves with all its parts.
            columns = [column for column in columns if schema.columns[column].parts]
            if not columns:
                return rises
            rises[:, columns] = 0
        else:
            rises = np.zeros((len(self.matrix), len(columns)))
        before, donors = self._losses(self.matrix, rows), np.arange(len(self.matrix))

        def rise(column: int) -> Numbers:
            shuffled = self.inspected.with_cells(self.matrix, column, self.matrix, donors)
            return self._losses(shuffled, rows) - before

        def add(column: int, some: Numbers) -> None:
            rises[rows, column] += some / repeats

        for _ in range(repeats):
            order = random.permutation(rows)
            donors[order] = np.roll(order, -1)
            in_order("Shuffling columns", rise, columns, 1, add)
        return rises

    def _losses(self, matrix: Any, rows: Positions) -> Numbers:
        model, learner = self.inspected.model, self.inspected.learner
        scores = model.raw_score(matrix) if self.in_bag is None else learner.oob_raw_score(matrix)
        return self.loss(model.link.apply(scores[rows]), self.truth[rows])

    def _forest_rises(
        self, rows: Positions, repeats: int, random: np.random.RandomState
    ) -> Numbers:
        """One walk serves all columns and several repeats. A block holds its own donors."""
        trees, blocks = self.inspected.forest.trees_, []
        for part in slices(repeats, MOST_DONORS):
            order, donors = random.permutation(rows), part.stop - part.start
            cells = self.matrix.shape[1] * donors * trees.outputs
            # Blocks do not depend on the threads, since they decide each row's donors.
            most = min(_BLOCK_CELLS // cells, _BLOCK_PAIRS // len(trees), -(-len(rows) // 4))
            size = max(_LEAST_ROWS, min(MOST_ROWS, most))
            blocks += [(order[block], donors) for block in slices(len(rows), size)]
        rises = np.zeros(self.matrix.shape)

        def add(block: tuple[Positions, int], some: Numbers) -> None:
            rises[block[0]] += some * (block[1] / repeats)

        threads = self.inspected.threads
        in_order("Shuffling columns", lambda b: self._block_rises(*b), blocks, threads, add)
        return rises

    def _block_rises(self, rows: Positions, donors: int) -> Numbers:
        trees, link = self.inspected.forest.trees_, self.inspected.model.link
        block, truth = self.matrix[rows], self.truth[rows]
        donors, columns = min(donors, len(rows) - 1), block.shape[1]
        skip = np.zeros((len(trees), len(rows)), np.bool_)
        if self.in_bag is not None:
            skip[:] = np.unpackbits(self.in_bag[rows], axis=1, count=len(trees)).T
        leaves, totals = np.full(skip.shape, -1, np.int32), np.zeros((len(rows), trees.outputs))
        trees.walk(block, 1, skip=skip, leaves=leaves, totals=totals)
        votes = len(trees) - skip.sum(axis=0)[:, None]

        changes = np.zeros((len(rows), columns, donors, trees.outputs))
        add_permuted_paths(
            trees.arrays, leaves, PermutedPaths.of(block, donors, trees.outputs), changes
        )
        changes += totals[:, None, None]
        each = columns * donors
        predictions = link.apply(changes.reshape(-1, trees.outputs) / votes.repeat(each, 0))
        after = self.loss(predictions, truth.repeat(each)).reshape(len(rows), columns, donors)
        after -= self.loss(link.apply(totals / votes), truth)[:, None, None]
        return np.einsum("rcd->rc", after) / donors
