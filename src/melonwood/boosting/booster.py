"""One sequence of trees, grown a number of rounds at a time."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from melonwood._kernels.boosting.calls import address_of
from melonwood._kernels.boosting.derivatives import compile_loss
from melonwood._kernels.boosting.grow import boost
from melonwood._kernels.boosting.histogram import LOOKAHEAD
from melonwood._kernels.boosting.jobs import TALLIES, Fit, perform
from melonwood._kernels.boosting.layout import (
    BLOCK,
    NODE,
    PANEL,
    PANEL_CELLS,
    PLAN,
    BinnedTable,
    Growth,
    Rows,
    Trees,
    Workspace,
)
from melonwood._kernels.boosting.team import close, new_board
from melonwood._kernels.lanes import WIDTH
from melonwood._threads import thread_map
from melonwood.boosting.losses import Loss
from melonwood.boosting.training import Training
from melonwood.tree.ranked_table import power_of_two

# A kernel's call takes about a tenth of a second, so that Ctrl-C is soon answered.
_CELLS_PER_CALL = 1 << 27
_NODES_PER_CALL = 1 << 14
_HISTOGRAM_BYTES = 1 << 26  # Past this, a workspace rebuilds histograms instead of keeping them.
_CELLS_PER_THREAD = 40_000  # The least of a table that is worth a thread
_FEW_ROWS = 20_000
_NOISE = np.random.default_rng(0).permutation(np.arange(0.5, 4096, dtype=np.float32)) / 4096
MIN_LEAF_HESSIAN = 1e-3


@dataclass(frozen=True)
class Recipe:
    """A booster's settings, with nothing left to "auto" but the number of rounds."""

    max_depth: int
    learning_rate: float
    l2: float
    max_features: int
    subsample: float = 1.0
    by_size: bool = False  # For this and the next, see `Growth`.
    random_cuts: int = 0
    max_leaves: int = 0
    min_leaf_rows: int = 1
    repeats: int = 1  # How many boosters with other seeds may be averaged in the end


class Booster:
    """Gradient boosting on the rows of positive weight. The other rows get scores too."""

    def __init__(
        self,
        data: Training,
        table: BinnedTable,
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
        self._rows = Rows(
            target=np.pad(target, (0, padded - len(target))),
            weight=np.pad(weights, (0, padded - len(target))),
            total_weight=total_weight,
            weight_scale=float(self.weight_scale * is_final),
            scores=scores,
            pairs=_aligned((outputs, padded), np.int64),
            magnitudes=np.empty((outputs, len(scores), 2), np.float32),
            noise=_NOISE,
        )
        self._table, self._loss = table, compile_loss(loss.derivatives, loss.quantile)
        self._growth, self._perform = _growth(recipe, loss, weights, seed), 0  # Found when needed
        leaves = min(2 ** min(recipe.max_depth, 30), recipe.max_leaves or padded, padded)
        self._max_nodes = 2 * leaves - 1
        # Searching a node's bins costs about as much as adding so many rows to them.
        cells = outputs * table.groups["width"][0].sum() * (padded + min(leaves, 64) * 64)
        self._rounds_per_call = max(
            1, min(_CELLS_PER_CALL // cells, _NODES_PER_CALL // (outputs * self._max_nodes) + 1)
        )
        self._threads = int(max(1, min(threads, cells // (2 * _CELLS_PER_THREAD))))
        if outputs >= 2 * self._threads or (outputs > 1 and padded < _FEW_ROWS):
            self._threads = min(self._threads, outputs)
            self._workspaces = [self._workspace(1) for _ in range(self._threads)]
        else:
            self._workspaces = [self._workspace(self._threads)] * self._threads

    def scores(self, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """Outputs by these rows."""
        return self._rows.scores[rows // BLOCK, :, rows % BLOCK].T

    def run(self, rounds: int) -> Iterator[Trees]:
        """Add so many rounds, yielding their trees a few rounds at a time."""
        end = self.rounds + rounds
        while self.rounds < end:
            step = min(end - self.rounds, self._rounds_per_call)
            count = step * len(self._rows.pairs)
            trees = Trees(np.empty((count, self._max_nodes), NODE), np.empty(count, np.int64))
            self._fill(trees)
            self.rounds += step
            yield trees

    def _fill(self, trees: Trees) -> None:
        board, roles = new_board(self._threads), itertools.count()
        fit = Fit(
            self._table,
            self._rows,
            self._loss,
            self._growth,
            self._workspaces[0],
            trees,
            board,
            self._perform,
        )
        self._perform = self._perform or address_of(perform, fit, 0, 0, 0, by_reference=True)

        def take_part(_: int) -> None:
            try:
                role = next(roles)  # Whichever thread comes first leads.
                own = fit._replace(work=self._workspaces[role], perform=self._perform)
                boost(own, int(self.rounds), role)
            finally:
                close(board)

        thread_map(take_part, range(self._threads), self._threads)

    def _workspace(self, shards: int) -> Workspace:
        (outputs, groups), padded = self._table.groups.shape, len(self._rows.weight)
        growth, nodes = self._growth, self._max_nodes
        histogram = (groups, 1 + (growth.min_leaf_rows > 1), 2, PANEL_CELLS)
        wanted = growth.max_leaves or min(growth.max_depth, padded.bit_length())
        places = max(3, min(wanted + 2, _HISTOGRAM_BYTES // (8 * int(np.prod(histogram)))))
        # Merging the shards' histograms costs more than it saves if the groups share out evenly.
        by_rows = shards > 1 and groups < (4 * shards if padded > _FEW_ROWS else shards)
        present = np.arange(WIDTH) < self._table.groups["width"][0, :, None]
        return Workspace(
            plan=_aligned((1,), PLAN),
            random=_aligned((1,), np.uint64),
            rows=np.zeros(padded + LOOKAHEAD, np.int32),
            spare_rows=np.empty(padded, np.int32),
            ranges=_aligned((shards, nodes + WIDTH, 2), np.int32),
            histograms=_aligned((places, *histogram), np.int64),
            partials=_aligned((shards if by_rows else 0, *histogram), np.int64),
            free=np.empty(places, np.int32),
            frontier=np.empty(nodes, np.int32),
            drawn=np.tile(present.reshape(-1, 1, PANEL), (2, 2)).astype(np.float32),
            candidates=_aligned((2 * groups, 2), NODE),
            sums=_aligned((shards, TALLIES * nodes + WIDTH), np.int64),
            block=_aligned((self._threads, 2, outputs, BLOCK), np.float32),
            residuals=np.empty((2, 0 if np.isnan(growth.leaf_quantile) else padded), np.float32),
        )


def _growth(recipe: Recipe, loss: Loss, weights: NDArray[np.float32], seed: int) -> Growth:
    rows, hessian = recipe.min_leaf_rows, MIN_LEAF_HESSIAN
    if rows > 1 and loss.constant_hessian and not recipe.by_size and np.isin(weights, (0, 1)).all():
        rows, hessian = 1, rows - 0.5  # The hessians count the rows already.
    return Growth(
        max_depth=recipe.max_depth,
        max_leaves=recipe.max_leaves,
        min_leaf_rows=rows,
        min_leaf_hessian=float(hessian),
        l2=float(recipe.l2),
        max_features=recipe.max_features,
        random_cuts=recipe.random_cuts,
        subsample=float(recipe.subsample),
        by_size=recipe.by_size,
        learning_rate=float(recipe.learning_rate),
        max_step=loss.max_step,
        leaf_quantile=loss.quantile,
        seed=seed << 24,
    )


def _aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros on cache lines of their own, which lanes never straddle and no other thread shares."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 128, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)
