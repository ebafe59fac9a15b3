"""The steps of a split search that differ between splitters.

A splitter is a `NamedTuple` of its own arrays, in a module that `implements` these steps for it.
One that searches in another way altogether implements `choose_split` or `divide` of split.py.
"""

from typing import Any, TypeAlias

from melonwood._kernels.binary.grid import Cut
from melonwood._kernels.binary.keys import gather
from melonwood._kernels.binary.layout import Growth, Ranked, Summary, Work
from melonwood._kernels.binary.summary import summarize
from melonwood._kernels.generic import generic
from melonwood._kernels.jit import Record

Splitter: TypeAlias = Any


@generic
def describe(
    splitter: Splitter,
    table: Ranked,
    limits: Growth,
    work: Work,
    node: Record,
    min_leaf_weight: float,
) -> Summary:
    """Fill in the node's weight, mean and impurity, and the arrays that describe its rows."""
    return summarize(table, limits, work, node, min_leaf_weight)


@generic
def margins(splitter: Splitter, limits: Growth, summary: Summary) -> tuple[float, float]:
    """How close two gains are a tie, and the gain that no other column could beat."""
    return 0.0, summary.impurity * (1 - 1e-6)


@generic
def shuffles(splitter: Splitter, limits: Growth, work: Work) -> bool:
    """Whether a node tries the columns in a random order."""
    return True


@generic
def fetch(
    splitter: Splitter, table: Ranked, limits: Growth, work: Work, summary: Summary, column: int
) -> tuple[int, int]:
    """Fill `work.keys` for the node's rows, and return the least and the greatest."""
    return gather(table, work, column, summary.size, work.keys)


@generic
def best_cut(
    splitter: Splitter,
    table: Ranked,
    limits: Growth,
    work: Work,
    summary: Summary,
    column: int,
    low: int,
    high: int,
    to_beat: float,
) -> Cut:
    """The cut of `work.keys`, from `low` to `high`, to take if it scores more than `to_beat`."""
    raise NotImplementedError


@generic
def refine(
    splitter: Splitter, limits: Growth, work: Work, node: Record, summary: Summary, cut: Cut
) -> int:
    """The key at which to divide the rows, once `cut` has won and `work.keys` holds its keys."""
    return cut.key
