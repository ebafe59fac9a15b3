"""A single tree's splitter that draws its cuts, also those in the order of a category's levels."""

from typing import NamedTuple

from melonwood._kernels.binary.exact import ExactWork
from melonwood._kernels.binary.exact_splitter import ExactSplitter
from melonwood._kernels.binary.grid import Cut, exact_cut
from melonwood._kernels.binary.layout import Growth, Ranked, Summary, Work
from melonwood._kernels.binary.random_cut import random_cut
from melonwood._kernels.binary.splitter import best_cut, fetch, refine
from melonwood._kernels.binary.subsets import chance_gain
from melonwood._kernels.generic import implements
from melonwood._kernels.jit import Record
from melonwood._kernels.random import fraction


class RandomSplitter(NamedTuple):
    exact: ExactWork


@implements(fetch, RandomSplitter)
def _fetch(
    splitter: RandomSplitter,
    table: Ranked,
    limits: Growth,
    work: Work,
    summary: Summary,
    column: int,
) -> tuple[int, int]:
    return fetch(ExactSplitter(splitter.exact), table, limits, work, summary, column)


@implements(best_cut, RandomSplitter)
def _best_cut(
    splitter: RandomSplitter,
    table: Ranked,
    limits: Growth,
    work: Work,
    summary: Summary,
    column: int,
    low: int,
    high: int,
    to_beat: float,
) -> Cut:
    cut = random_cut(limits, work, summary, splitter.exact.side, low, high)
    return exact_cut(cut.gain - chance_gain(splitter.exact, summary, column, high), cut.key)


@implements(refine, RandomSplitter)
def _refine(
    splitter: RandomSplitter, limits: Growth, work: Work, node: Record, summary: Summary, cut: Cut
) -> int:
    node["place"] = fraction(work.random)
    return cut.key
