"""A single tree's splitter: every cut is tried, and each node orders a category's levels."""

from typing import NamedTuple

from melonwood._kernels.binary.exact import ExactWork, best_exact_cut, tolerance
from melonwood._kernels.binary.grid import Cut, best_of, exact_cut, score_grid, tries_every_cut
from melonwood._kernels.binary.keys import gather
from melonwood._kernels.binary.layout import Growth, Ranked, Summary, Work
from melonwood._kernels.binary.splitter import best_cut, fetch, margins, shuffles
from melonwood._kernels.binary.subsets import chance_gain, order_levels
from melonwood._kernels.generic import implements
from melonwood._kernels.jit import u32

# A single tree sums in float64, where a tally of more rows than this is quicker than lanes.
_MOST_IN_LANES = 128


class ExactSplitter(NamedTuple):
    exact: ExactWork


@implements(margins, ExactSplitter)
def _margins(splitter: ExactSplitter, limits: Growth, summary: Summary) -> tuple[float, float]:
    margin = tolerance(limits, summary)
    return margin, summary.impurity - margin


@implements(shuffles, ExactSplitter)
def _shuffles(splitter: ExactSplitter, limits: Growth, work: Work) -> bool:
    return limits.max_features < len(work.columns)


@implements(fetch, ExactSplitter)
def _fetch(
    splitter: ExactSplitter,
    table: Ranked,
    limits: Growth,
    work: Work,
    summary: Summary,
    column: int,
) -> tuple[int, int]:
    low, high = gather(table, work, column, summary.size, work.keys)
    if table.level_count[u32(column)] and low < high:
        return 1, order_levels(limits, work, splitter.exact, summary, high + 1)
    return low, high


@implements(best_cut, ExactSplitter)
def _best_cut(
    splitter: ExactSplitter,
    table: Ranked,
    limits: Growth,
    work: Work,
    summary: Summary,
    column: int,
    low: int,
    high: int,
    to_beat: float,
) -> Cut:
    if summary.size <= _MOST_IN_LANES and tries_every_cut(summary.size, low, high):
        margin = tolerance(limits, summary)
        scored = score_grid(limits, work, summary, work.keys, low, high, False, to_beat, margin)
        cut = best_of(scored, summary, low, high, margin)
        gain, key = cut.gain, cut.key
    else:
        gain, key = best_exact_cut(limits, work, splitter.exact, summary, low, high)
    return exact_cut(gain - chance_gain(splitter.exact, summary, column, high), key)
