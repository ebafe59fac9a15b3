"""One class's scores in order, for counting how many lie below or above any value."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._model.links import Numbers
from melonwood._threads import slices, thread_count, thread_map

_FEW_SCORES = 100_000  # So many stay in the cache, and are not worth a thread.
_SEARCHES_AT_ONCE = 20_000
_LARGEST = np.finfo(np.float64).max  # An infinity with other last bits would be NaN.


@dataclass(frozen=True, eq=False)
class Tally:
    """The rows' scores, rising. The AUC takes only these; all else waits until it is asked for."""

    ordered: NDArray[np.floating]
    running: Numbers | None
    """The weight of the rows before each, and then of all; None if each weighs 1."""

    @classmethod
    def of(
        cls, scores: NDArray[np.floating], weights: Numbers | None, chosen: NDArray[np.bool_]
    ) -> "Tally":
        """Tally the chosen rows. A row of weight 0 is as good as absent."""
        if weights is None:
            # Sorting is several times as fast as finding the order, so each class goes alone.
            ordered = _compress(chosen, scores)
            _sort(ordered, _threads_for(ordered))
            return cls(ordered, None)
        chosen = chosen & (weights > 0)
        ordered, order = sort_with_order(_compress(chosen, scores))
        running = np.zeros(len(ordered) + 1)
        np.cumsum(_take(_compress(chosen, weights), order), out=running[1:])
        return cls(ordered, running)

    @property
    def rows(self) -> int:
        return len(self.ordered)

    @property
    def total(self) -> float:
        return float(self.rows if self.running is None else self.running[-1])

    @cached_property
    def scores(self) -> Numbers:
        """The distinct scores, rising."""
        tied = len(self._edges) <= self.rows
        return np.asarray(self.ordered[self._edges[:-1]] if tied else self.ordered, np.float64)

    @cached_property
    def cumulative(self) -> Numbers:
        """The weight of the rows below each distinct score, and then of all."""
        return self._before(self._edges)

    @property
    def weights(self) -> Numbers:
        """The weight at each distinct score."""
        return np.diff(self.cumulative)

    def at_least(self, values: Numbers) -> Numbers:
        """The weight at or above each value."""
        return self.total - self.cumulative[self.scores.searchsorted(values)]

    def below(self, values: NDArray[np.floating]) -> Numbers:
        """The weight below each of the rising `values`, a tie counting as half."""
        first = self.ordered.searchsorted(values[0])
        near = self.ordered[first : self.ordered.searchsorted(values[-1], "right") + 1]
        places = near.searchsorted(values) + first
        weight = self._before(places)
        tied = np.flatnonzero(self.ordered.take(places, mode="clip") == values)
        after = self._before(near.searchsorted(values[tied], "right") + first)
        weight[tied] = (weight[tied] + after) / 2
        return weight

    def pairs_above(self, other: "Tally") -> float:
        """The weight of the pairs in which our row outscores the other's. A tie counts half."""
        if self.rows > other.rows and self.running is None:  # Counts subtract without rounding.
            return self.total * other.total - other.pairs_above(self)

        def pairs(rows: slice) -> float:
            edges = _edges(self.ordered[rows]) + rows.start
            return (other.below(self.ordered[edges[:-1]]) * np.diff(self._before(edges))).sum()

        parts = slices(self.rows, _SEARCHES_AT_ONCE)
        return float(sum(thread_map(pairs, parts, _threads_for(self.ordered))))

    @cached_property
    def _edges(self) -> NDArray[np.intp]:
        return _edges(self.ordered)

    def _before(self, places: NDArray[np.intp]) -> Numbers:
        return places.astype(np.float64) if self.running is None else self.running[places]


def tallies(
    scores: NDArray[np.floating], weights: Numbers | None, is_positive: NDArray[np.bool_]
) -> list[Tally]:
    """Of the positive and the negative rows. Side by side, each fills the other's serial steps."""
    tally = partial(Tally.of, scores, weights)
    return thread_map(tally, [is_positive, ~is_positive], _threads_for(scores))


def sort_with_order(scores: NDArray[np.floating]) -> tuple[NDArray[np.floating], NDArray[np.intp]]:
    """The scores rising, and the position that each came from."""
    if len(scores) <= _FEW_SCORES:
        order = scores.argsort()
        return scores[order], order
    # Out of the cache, argsort is far slower than sort. So each score carries its position in its
    # last bits, and a merge sort, which is quick on what is nearly in order, mends the damage.
    last_bits = (1 << len(scores).bit_length()) - 1
    order, threads = np.empty(len(scores), np.int64), _threads_for(scores)

    def mark(rows: slice) -> None:
        bits = scores[rows].astype(np.float64).clip(-_LARGEST, _LARGEST).view(np.int64)
        order[rows] = bits & ~last_bits | np.arange(rows.start, rows.stop)

    thread_map(mark, slices(len(scores), _FEW_SCORES), threads)
    _sort(order.view(np.float64), threads)
    order &= last_bits
    nearly = _take(scores, order)

    def mend(rows: slice) -> None:
        if (nearly[rows][1:] < nearly[rows][:-1]).any():
            mended = nearly[rows].argsort(kind="stable")
            nearly[rows], order[rows] = nearly[rows][mended], order[rows][mended]

    # Piece by piece nearly always does it. The last pass is for damage across a cut.
    thread_map(mend, slices(len(scores), _FEW_SCORES), threads)
    mend(slice(None))
    return nearly, order


def _threads_for(values: NDArray[Any]) -> int:
    return thread_count(None) if len(values) > _FEW_SCORES else 1


def _edges(ordered: NDArray[np.floating]) -> NDArray[np.intp]:
    """Where each run of equal scores starts, and where the last ends."""
    is_edge = np.ones(len(ordered) + 1, np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=is_edge[1:-1])
    return np.flatnonzero(is_edge)


def _sort(values: NDArray[np.floating], threads: int) -> None:
    """Sort in place. Parting the low from the high is quick, and gives each thread its own."""
    if threads == 1 or len(values) <= _FEW_SCORES:
        values.sort()
        return
    some = threads // 2
    values.partition(cut := len(values) * some // threads)
    thread_map(lambda job: _sort(*job), [(values[:cut], some), (values[cut:], threads - some)], 2)


def _compress(chosen: NDArray[np.bool_], values: NDArray[Any]) -> NDArray[Any]:
    """`values[chosen]`, on threads."""
    if len(values) <= _FEW_SCORES:
        return values.compress(chosen)
    parts = slices(len(values), _FEW_SCORES)
    ends = np.cumsum([0, *(np.count_nonzero(chosen[rows]) for rows in parts)])
    kept = np.empty(ends[-1], values.dtype)

    def keep(at: int) -> None:
        rows = np.flatnonzero(chosen[parts[at]])
        values[parts[at]].take(rows, out=kept[ends[at] : ends[at + 1]], mode="clip")

    thread_map(keep, range(len(parts)), _threads_for(values))
    return kept


def _take(values: NDArray[Any], order: NDArray[np.intp]) -> NDArray[Any]:
    """`values[order]`, on threads."""
    taken = np.empty_like(values)
    parts, threads = slices(len(values), _FEW_SCORES), _threads_for(values)
    thread_map(lambda rows: values.take(order[rows], out=taken[rows], mode="clip"), parts, threads)
    return taken
