"""One class's scores in order, for counting how many lie below or above any value."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from melonwood._model.links import Numbers

_FEW_SCORES = 100_000
_LARGEST = np.finfo(np.float64).max  # An infinity with other last bits would be NaN.


@dataclass(frozen=True, eq=False)
class Tally:
    """Distinct scores, rising; `cumulative[i]` is the weight of the rows below `scores[i]`."""

    scores: Numbers
    cumulative: Numbers
    rows: int

    @classmethod
    def of(cls, scores: Numbers, weights: Numbers | None, chosen: NDArray[np.bool_]) -> "Tally":
        """Tally the chosen rows. A row of weight 0 is as good as absent."""
        rows = np.flatnonzero(chosen if weights is None else chosen & (weights > 0))
        ordered = scores[rows]
        if weights is None:
            ordered.sort()  # Several times as fast as finding the order, so each class goes alone.
            cumulative = np.arange(len(ordered) + 1.0)
        else:
            ordered, order = sort_with_order(ordered)
            cumulative = np.zeros(len(ordered) + 1)
            np.cumsum(weights[rows][order], out=cumulative[1:])
        is_edge = np.ones(len(ordered) + 1, np.bool_)
        np.not_equal(ordered[1:], ordered[:-1], out=is_edge[1:-1])
        if is_edge.all():
            return cls(ordered, cumulative, len(ordered))
        edges = np.flatnonzero(is_edge)
        return cls(ordered[edges[:-1]], cumulative[edges], len(ordered))

    @property
    def total(self) -> float:
        return float(self.cumulative[-1])

    @property
    def weights(self) -> Numbers:
        """The weight at each distinct score."""
        return np.diff(self.cumulative)

    def at_least(self, values: Numbers) -> Numbers:
        """The weight at or above each value."""
        return self.total - self.cumulative[self.scores.searchsorted(values)]

    def below(self, values: Numbers) -> Numbers:
        """The weight below each value, a tie counting as half."""
        places = self.scores.searchsorted(values)
        weight = self.cumulative[places]
        tied = np.flatnonzero(self.scores.take(places, mode="clip") == values)
        weight[tied] = (weight[tied] + self.cumulative[places[tied] + 1]) / 2
        return weight


def sort_with_order(scores: Numbers) -> tuple[Numbers, NDArray[np.intp]]:
    """The scores rising, and the position that each came from."""
    if len(scores) <= _FEW_SCORES:
        order = scores.argsort()
        return scores[order], order
    # Out of the cache, argsort is far slower than sort. So each score carries its position in its
    # last bits, and a merge sort, which is quick on what is nearly in order, mends the damage.
    last_bits = (1 << len(scores).bit_length()) - 1
    order = scores.clip(-_LARGEST, _LARGEST).view(np.int64)  # In place from here: it is large.
    order &= ~last_bits
    order |= np.arange(len(scores))
    order.view(np.float64).sort()
    order &= last_bits
    nearly = scores[order]
    mended = nearly.argsort(kind="stable")
    moved = np.flatnonzero(mended != np.arange(len(scores)))
    nearly[moved], order[moved] = nearly[mended[moved]], order[mended[moved]]
    return nearly, order
