"""How much each row's loss rises when one column is shuffled."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._batches import in_order
from melonwood._kernels.predict.permute import (
    MOST_LENDERS,
    MOST_ROWS,
    PermutedPaths,
    add_permuted_paths,
)
from melonwood._threads import slices
from melonwood.data.schema import Matrix
from melonwood.insight.inspected import InspectedModel, Numbers
from melonwood.insight.losses import Loss

# A block has enough rows to repay bringing a tree into the cache, as far as its changes fit in
# this many cells and its walks take well under a second.
_LEAST_ROWS = 2 * MOST_LENDERS + 2
_BLOCK_CELLS = 1 << 19
_BLOCK_PAIRS = 1 << 19


class _Loans(NamedTuple):
    rows: NDArray[np.intp]
    lenders: int


@dataclass(frozen=True, eq=False)
class Shuffling:
    """The rows of a permutation test. `bags` is `packed_bags()`, or None if held out."""

    subject: InspectedModel
    matrix: Matrix
    truth: NDArray[Any]
    loss: Loss
    bags: NDArray[np.uint8] | None

    def rises(self, rows: NDArray[np.intp], repeats: int, random: np.random.RandomState) -> Numbers:
        """All rows by columns: the mean rise in loss of the `rows`, shuffled among themselves.

        The rows are put in a random order, and each borrows from the next few in its block. So
        each repeat is a permutation that leaves no cell in place, and a block needs no other.
        """
        loans = []
        for part in slices(repeats, MOST_LENDERS):
            order, lenders = random.permutation(rows), part.stop - part.start
            loans += [_Loans(order[block], lenders) for block in self._blocks(len(rows), lenders)]
        rises = np.zeros(self.matrix.shape)

        def add(block: _Loans, some: Numbers) -> None:
            rises[block.rows] += some * (block.lenders / repeats)

        in_order("Shuffling columns", self._block_rises, loans, self.subject.threads, add)
        return rises

    def _blocks(self, rows: int, lenders: int) -> list[slice]:
        """They do not depend on the threads, since they decide who borrows from whom."""
        trees = self.subject.forest.trees_
        cells = self.matrix.shape[1] * lenders * trees.outputs
        most = min(MOST_ROWS, _BLOCK_CELLS // cells, _BLOCK_PAIRS // len(trees), -(-rows // 4))
        return slices(rows, max(_LEAST_ROWS, most))

    def _block_rises(self, loans: _Loans) -> Numbers:
        rows = loans.rows
        trees, block, truth = self.subject.forest.trees_, self.matrix[rows], self.truth[rows]
        lenders, columns = min(loans.lenders, len(rows) - 1), block.shape[1]
        seen = np.zeros((len(trees), len(rows)), np.bool_)
        if self.bags is not None:
            seen[:] = np.unpackbits(self.bags[rows], axis=1, count=len(trees)).T
        leaves, totals = np.full(seen.shape, -1, np.int32), np.zeros((len(rows), trees.outputs))
        trees.walk(block, 1, skip=seen, leaves=leaves, totals=totals)
        votes = len(trees) - seen.sum(axis=0)[:, None]

        changes = np.zeros((len(rows), columns, lenders, trees.outputs))
        add_permuted_paths(
            trees.arrays, leaves, PermutedPaths.of(block, lenders, trees.outputs), changes
        )
        changes += totals[:, None, None]
        each = columns * lenders
        answers = self.subject.answers(changes.reshape(-1, trees.outputs), votes.repeat(each, 0))
        after = self.loss.of(answers, truth.repeat(each)).reshape(len(rows), columns, lenders)
        after -= self.loss.of(self.subject.answers(totals, votes), truth)[:, None, None]
        return np.einsum("rcl->rc", after) / lenders
