"""How much each row's loss rises when one column is shuffled."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array

from melonwood import limits
from melonwood._batches import in_order
from melonwood._errors import InputError
from melonwood._kernels.predict.permute import (
    MOST_DONORS,
    MOST_ROWS,
    PermutedPaths,
    add_permuted_paths,
)
from melonwood._model.links import Numbers
from melonwood._threads import slices
from melonwood.data.sparse import SparseMatrix, dense, with_values
from melonwood.ensemble.forest.base import Forest
from melonwood.ensemble.trees.packed import PackedTrees
from melonwood.insight.inspected import InspectedModel

Positions = NDArray[np.intp]
_Rises = tuple[Positions, Positions, Numbers]  # Rows, columns and amounts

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

    def rises(self, rows: Positions, repeats: int, random: np.random.RandomState) -> Any:
        """All rows by columns: the mean rise in loss of the `rows`, shuffled among themselves.

        It is sparse if the rows are, since swapping a 0 for a 0 changes nothing.
        """
        if isinstance(self.matrix, SparseMatrix):
            is_forest = isinstance(self.inspected.learner, Forest)
            return (self._forest_rises if is_forest else self._sparse_rises)(rows, repeats, random)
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

    def _sparse_rises(self, rows: Positions, repeats: int, random: np.random.RandomState) -> Any:
        """A row is scored again for each cell that the model reads and its donor would change."""
        matrix, learner, found = self.matrix, self.inspected.learner, list[_Rises]()
        before, is_read = np.zeros(len(matrix)), _columns_read(learner)
        before[rows] = self._losses(matrix, rows)

        def rise(pairs: Positions) -> _Rises:
            own, donors = matrix[pairs[0]], matrix[pairs[1]]
            at, columns = (own != donors).nonzero()
            at, columns = at[is_read[columns]], columns[is_read[columns]]
            rises = np.empty(len(at))
            for part in slices(len(at), 1 + _BLOCK_CELLS * len(own) // (own.nnz + len(own))):
                whose, column = pairs[0, at[part]], columns[part]
                changed = with_values(own[at[part]], column, donors[at[part], column])
                predictions = self.inspected.model.link.apply(self._scores(changed, whose))
                rises[part] = self.loss(predictions, self.truth[whose]) - before[whose]
            return pairs[0, at[rises != 0]], columns[rises != 0], rises[rises != 0] / repeats

        step = 1 + _BLOCK_CELLS // 16 * len(matrix) // (matrix.nnz + len(matrix))
        for _ in range(repeats):
            order = random.permutation(rows)
            blocks = [np.array([order, np.roll(order, -1)])[:, p] for p in slices(len(rows), step)]
            in_order("Shuffling columns", rise, blocks, 1, lambda _, some: found.append(some))
        return _joined(found, matrix.shape)

    def _scores(self, changed: SparseMatrix, rows: Positions) -> Numbers:
        """The raw scores of changed copies of the `rows`: out of bag, if those are."""
        if self.in_bag is None:
            return self.inspected.model.raw_score(changed)
        bagging = self.inspected.learner
        is_out = ~np.unpackbits(self.in_bag[rows], axis=1, count=len(bagging.estimators_)).view(
            bool
        )
        totals = np.zeros((len(rows), bagging.member_score(0, changed[:1]).shape[1]))
        for number, out in enumerate(map(np.flatnonzero, is_out.T)):
            totals[out] += bagging.member_score(number, changed, out)
        return totals / is_out.sum(axis=1, keepdims=True)

    def _forest_rises(self, rows: Positions, repeats: int, random: np.random.RandomState) -> Any:
        """One walk serves all columns and several repeats. A block holds its own donors."""
        trees, blocks = self.inspected.forest.trees_, []
        for part in slices(repeats, MOST_DONORS):
            order, donors = random.permutation(rows), part.stop - part.start
            cells = self.matrix.shape[1] * donors * trees.outputs
            # Blocks do not depend on the threads, since they decide each row's donors.
            most = min(_BLOCK_CELLS // cells, _BLOCK_PAIRS // len(trees), -(-len(rows) // 4))
            size = max(_LEAST_ROWS, min(MOST_ROWS, most))
            blocks += [(order[block], donors) for block in slices(len(rows), size)]
        threads = self.inspected.threads
        if isinstance(self.matrix, SparseMatrix):
            found, work = list[_Rises](), partial(self._narrowed_rises, *trees.narrowed(), repeats)
            in_order("Shuffling columns", work, blocks, threads, lambda _, some: found.append(some))
            return _joined(found, self.matrix.shape)
        rises = np.zeros(self.matrix.shape)

        def work_on(block: tuple[Positions, int]) -> Numbers:
            return self._block_rises(trees, self.matrix[block[0]], *block)

        def add(block: tuple[Positions, int], some: Numbers) -> None:
            rises[block[0]] += some * (block[1] / repeats)

        in_order("Shuffling columns", work_on, blocks, threads, add)
        return rises

    def _narrowed_rises(
        self, used: NDArray[Any], trees: PackedTrees, repeats: int, block: tuple[Positions, int]
    ) -> _Rises:
        """`_block_rises` on the `used` columns that the rows fill. One of zeros is all the rest."""
        rows, donors = block
        cells = self.matrix[rows][:, used]
        filled = np.unique(cells.indices)
        remedy = "Pass rows with fewer stored cells."
        limits.require_within(
            len(filled), limits.MAX_COLUMNS, "columns filled in a few rows", remedy
        )
        places = np.full(len(used), len(filled))
        places[filled] = np.arange(len(filled))
        cells = np.pad(dense(cells[:, filled]), [(0, 0), (0, 1)])
        rises = self._block_rises(trees.on_columns(places, len(filled) + 1), cells, rows, donors)
        at, column = np.nonzero(rises[:, :-1])
        return rows[at], used[filled[column]], rises[at, column] * (donors / repeats)

    def _block_rises(self, trees: PackedTrees, block: Any, rows: Positions, donors: int) -> Numbers:
        link, truth = self.inspected.model.link, self.truth[rows]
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
        before = self.loss(link.apply(totals / votes), truth)
        if isinstance(self.matrix, SparseMatrix):  # Few of the swaps change anything.
            moved = np.flatnonzero(changes.reshape(-1, trees.outputs).any(axis=1))
            at, rises = moved // (columns * donors), np.zeros(block.size)
            if len(at):
                means = (changes.reshape(-1, trees.outputs)[moved] + totals[at]) / votes[at]
                np.add.at(
                    rises, moved // donors, self.loss(link.apply(means), truth[at]) - before[at]
                )
            return rises.reshape(block.shape) / donors
        changes += totals[:, None, None]
        each = columns * donors
        predictions = link.apply(changes.reshape(-1, trees.outputs) / votes.repeat(each, 0))
        after = self.loss(predictions, truth.repeat(each)).reshape(len(rows), columns, donors)
        after -= before[:, None, None]
        return np.einsum("rcd->rc", after) / donors


def _joined(parts: list[_Rises], shape: tuple[int, int]) -> csr_array:
    rows, columns, amounts = map(np.concatenate, zip(*parts, strict=True))
    return coo_array((amounts, (rows, columns)), shape).tocsr()


def _columns_read(learner: Any) -> NDArray[np.bool_]:
    """The columns that the model's trees split on, or all if it is not made of trees."""
    try:
        splits = [tree.column[tree.splits] for tree in learner.as_trees()]
    except (AttributeError, InputError):
        return np.ones(learner.n_features_in_, bool)
    return np.bincount(np.concatenate(splits), minlength=learner.n_features_in_) > 0
