"""Categories as bins, in the order of their mean target."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood.boosting.binning import find_edges

FEW_LEVELS = 16
# More levels are binned by their plain means only if they have so many turns each, on average, and
# their means vary so many times as much as chance would make them.
_MANY_LEVELS = 255
_MANY_ROWS, _TIMES_CHANCE = 50, 2
# A level's mean is drawn toward the overall mean, as if by this many more rows.
PRIOR_ROWS = 5.0


class Category:
    """A column of categories, as the rows of positive weight show it.

    With many levels, a row's own target shows in its level's mean, and noise looks like signal.
    A mean that leaves out the row's fold is no cure: beside any column that tells the level, it
    betrays the targets that it left out. So such a row is binned by the mean of the rows that come
    before it in a random order (Prokhorenkova et al. 2018), never counting its own group.
    """

    def __init__(
        self,
        codes: NDArray[np.floating],
        count: int,
        weights: NDArray[np.float32],
        turns: NDArray[np.int32],
    ) -> None:
        """`turns` gives each row's place in the random order, which the rows of a group share."""
        # As in `PackedTrees.level_keys`: missing, each level, unseen.
        self._levels = np.where(np.isnan(codes), 0, codes + 1).astype(np.intp)
        self._weights = weights
        self._totals = np.bincount(self._levels, weights, count + 2)
        self._turns = turns

    def bins(
        self, signal: NDArray[Any], max_bins: int
    ) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """The bin of each row for training, and the bin of each level for predicting."""
        sums = signal * self._weights.astype(np.float64)
        excess = sums - self._weights * (sums.sum() / self._totals.sum())
        leads = np.bincount(self._levels, excess, len(self._totals)) / (self._totals + PRIOR_ROWS)
        edges = find_edges(leads if len(leads) <= max_bins else leads[self._levels], max_bins)
        level_bins = (np.searchsorted(edges, leads) + 1).astype(np.uint8)
        row_bins = level_bins[self._levels]
        if not self._means_hold(excess, leads):
            earlier = self._earlier(excess) / (self._earlier(self._weights) + PRIOR_ROWS)
            row_bins[self._order[0]] = np.searchsorted(edges, earlier) + 1
        return row_bins, level_bins

    def _means_hold(self, excess: NDArray[np.float64], leads: NDArray[np.float64]) -> bool:
        """Whether the levels' means owe little to any one row, and more to signal than to noise."""
        levels = np.count_nonzero(self._totals)
        if levels <= FEW_LEVELS:
            return True
        turns = np.count_nonzero(np.bincount(self._turns, self._weights))
        if levels > _MANY_LEVELS or turns < _MANY_ROWS * levels:
            return False
        sizes = self._totals + PRIOR_ROWS
        by_chance = np.bincount(self._levels, excess**2, len(sizes)) / sizes
        return (leads**2 * sizes).sum() > _TIMES_CHANCE * by_chance.sum()

    @cached_property
    def _order(self) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
        """The rows by level and turn; and for each, where its level starts, and its turn."""
        rows = np.flatnonzero(self._weights)
        places = self._levels[rows] << 32 | self._turns[rows]
        order = np.argsort(places, kind="stable")
        return rows[order], _run_starts(places[order] >> 32), _run_starts(places[order])

    def _earlier(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        """For each row in `_order`, the sum over its level's rows that have an earlier turn."""
        rows, level_start, turn_start = self._order
        running = np.concatenate([[0], np.cumsum(values[rows], dtype=np.float64)])
        return running[turn_start] - running[level_start]


def _run_starts(values: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each item, where its run of equal items starts."""
    starts = np.flatnonzero(np.diff(values, prepend=-1))
    return np.repeat(starts, np.diff(starts, append=len(values)))
