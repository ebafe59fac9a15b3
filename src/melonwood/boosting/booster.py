"""One sequence of trees, grown a number of rounds at a time."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.boosting.calls import address_of
from melonwood._kernels.boosting.derivatives import compile_loss
from melonwood._kernels.boosting.grow import boost
from melonwood._kernels.boosting.jobs import BoosterState, perform
from melonwood._kernels.boosting.layout import (
    BLOCK,
    GROWN_NODE,
    BinnedTable,
    GrownTrees,
    RowState,
)
from melonwood._kernels.boosting.sparse import SparseTable, perform_sparse
from melonwood._kernels.boosting.team import close, new_board
from melonwood._threads import thread_map
from melonwood.boosting.recipe import Recipe
from melonwood.boosting.training import TrainingRows
from melonwood.boosting.workspace import FEW_ROWS, aligned, new_workspace
from melonwood.tree.ranked_table import power_of_two

# A kernel's call takes about a tenth of a second, so that Ctrl-C is soon answered.
_CELLS_PER_CALL = 1 << 27
_NODES_PER_CALL = 1 << 14
_CELLS_PER_THREAD = 40_000  # The least of a table that is worth a thread
_NOISE = np.random.default_rng(0).permutation(np.arange(0.5, 4096, dtype=np.float32)) / 4096


class Booster:
    """Gradient boosting on the rows of positive weight. The other rows get scores too."""

    def __init__(
        self,
        data: TrainingRows,
        table: BinnedTable | SparseTable,
        weights: NDArray[np.float32],
        recipe: Recipe,
        seed: int,
        threads: int,
    ) -> None:
        loss, target, self.rounds = data.loss, data.target.values, 0
        is_final = weights is data.weights  # An inner fold's trees are thrown away.
        padded, outputs = table.by_feature.shape[1], loss.outputs
        scores = np.empty((padded // BLOCK, outputs, BLOCK), np.float32)
        scores[:] = loss.best_constant(target, weights)[:, None]
        total_weight = float(weights.sum(dtype=np.float64))
        self.weight_scale = 2.0**60 / power_of_two(total_weight)
        self._rows = RowState(
            target=target,
            weight=weights,
            total_weight=total_weight,
            weight_scale=float(self.weight_scale * is_final),
            scores=scores,
            pairs=aligned((outputs, padded), np.int64),
            magnitudes=np.empty((outputs, len(scores), 2), np.float32),
            noise=_NOISE,
        )
        self._table, self._loss = table, compile_loss(loss.derivatives, loss.quantile)
        self._growth, self._perform = recipe.growth(loss, weights, seed), 0  # Found when needed
        leaves = min(2 ** min(recipe.max_depth, 30), recipe.max_leaves or padded, padded)
        self._max_nodes = 2 * leaves - 1
        # Searching a node's bins costs about as much as adding so many rows to them.
        cells = outputs * table.groups["width"][0].sum() * (padded + min(leaves, 64) * 64)
        self._kernel = perform
        if isinstance(table, SparseTable):
            cells = outputs * (len(table.places) + min(leaves, 64) * table.strip_sizes.sum() // 2)
            cells += outputs * 4 * padded
            drawn = math.ceil(
                recipe.max_features * table.groups["width"][0].sum() / len(data.features)
            )
            self._kernel, self._growth = perform_sparse, self._growth._replace(max_features=drawn)
        self._rounds_per_call = max(
            1, min(_CELLS_PER_CALL // cells, _NODES_PER_CALL // (outputs * self._max_nodes) + 1)
        )
        self._threads = int(max(1, min(threads, cells // (2 * _CELLS_PER_THREAD))))
        shards = self._threads
        if outputs >= 2 * shards or (outputs > 1 and padded < FEW_ROWS):  # Each grows whole trees.
            self._threads, shards = min(self._threads, outputs), 1
        self._workspaces = shards * [
            new_workspace(table, self._growth, self._max_nodes, shards, self._threads)
            for _ in range(self._threads // shards)
        ]

    def scores(self, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """Outputs by these rows."""
        return self._rows.scores[rows // BLOCK, :, rows % BLOCK].T

    def is_finite(self) -> bool:
        return bool(np.isfinite(self._rows.magnitudes).all())

    def run(self, rounds: int) -> Iterator[GrownTrees]:
        """Add so many rounds, yielding their trees a few rounds at a time."""
        end = self.rounds + rounds
        while self.rounds < end:
            step = min(end - self.rounds, self._rounds_per_call)
            count = step * len(self._rows.pairs)
            trees = GrownTrees(
                np.empty((count, self._max_nodes), GROWN_NODE), np.empty(count, np.int64)
            )
            self._fill(trees)
            self.rounds += step
            yield trees

    def _fill(self, trees: GrownTrees) -> None:
        board, roles = new_board(self._threads), itertools.count()
        shared: tuple[Any, Any, Any, Any] = self._table, self._rows, self._loss, self._growth
        fit = BoosterState(*shared, self._workspaces[0], trees, board, self._perform)
        self._perform = self._perform or address_of(self._kernel, fit, 0, 0, 0, by_reference=True)

        def take_part(_: int) -> None:
            try:
                role = next(roles)  # Whichever thread comes first leads.
                own = fit._replace(work=self._workspaces[role], perform=self._perform)
                boost(own, int(self.rounds), role)
            finally:
                close(board)

        thread_map(take_part, range(self._threads), self._threads)
