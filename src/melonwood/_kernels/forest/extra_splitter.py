"""The splitter of extra trees: one random cut for each column."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.grid import Cut, exact_cut
from melonwood._kernels.binary.layout import Growth, Ranked, Summary, Work
from melonwood._kernels.binary.random_cut import random_cut
from melonwood._kernels.binary.splitter import best_cut, margins, refine
from melonwood._kernels.forest.level_keys import follows_folds, is_cross_fitted
from melonwood._kernels.generic import implements
from melonwood._kernels.jit import Record
from melonwood._kernels.random import fraction

_TIE = 1e-6  # Of the node's impurity: more than weights in float32 can move a gain


class ExtraSplitter(NamedTuple):
    side: NDArray[np.float64]  # The totals left of a cut; see tally.py.


@implements(margins, ExtraSplitter)
def _margins(splitter: ExtraSplitter, limits: Growth, summary: Summary) -> tuple[float, float]:
    """Rounding decides no tie, so a weight of 2 grows the same tree as a repeated row."""
    return _TIE * summary.impurity, (1 - _TIE) * summary.impurity


@implements(best_cut, ExtraSplitter)
def _best_cut(
    splitter: ExtraSplitter,
    table: Ranked,
    limits: Growth,
    work: Work,
    summary: Summary,
    column: int,
    low: int,
    high: int,
    to_beat: float,
) -> Cut:
    cut = random_cut(limits, work, summary, splitter.side, low, high)
    is_suspect = is_cross_fitted(work, column) and cut.score > to_beat
    if is_suspect and follows_folds(table, limits, work, summary, work.keys, column, cut):
        return exact_cut(-np.inf, 0)
    return cut


@implements(refine, ExtraSplitter)
def _refine(
    splitter: ExtraSplitter, limits: Growth, work: Work, node: Record, summary: Summary, cut: Cut
) -> int:
    node["place"] = fraction(work.random)
    return cut.key
