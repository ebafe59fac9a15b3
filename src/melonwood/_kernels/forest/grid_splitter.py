"""A random forest's splitter: a grid of cuts for each column, and finer grids for the winner."""

from typing import NamedTuple

import numpy as np

from melonwood._kernels.binary.grid import Cut, best_grid_cut, exact_cut
from melonwood._kernels.binary.layout import Growth, Ranked, Summary, Work
from melonwood._kernels.binary.splitter import best_cut, refine
from melonwood._kernels.forest.level_keys import follows_folds
from melonwood._kernels.generic import implements
from melonwood._kernels.jit import Record


class GridSplitter(NamedTuple):
    """It needs no arrays beyond `Work`."""


@implements(best_cut, GridSplitter)
def _best_cut(
    splitter: GridSplitter,
    table: Ranked,
    limits: Growth,
    work: Work,
    summary: Summary,
    column: int,
    low: int,
    high: int,
    to_beat: float,
) -> Cut:
    cut = best_grid_cut(limits, work, summary, low, high, False, 0.0, to_beat)
    if cut.score > to_beat and follows_folds(table, limits, work, summary, column, cut):
        return exact_cut(-np.inf, 0)
    return cut


@implements(refine, GridSplitter)
def _refine(
    splitter: GridSplitter, limits: Growth, work: Work, node: Record, summary: Summary, cut: Cut
) -> int:
    """Search again between the cut's neighbours, on finer grids."""
    key, near_enough = cut.key, max(cut.near_enough, 2)
    while cut.following - cut.previous > near_enough:
        cut = best_grid_cut(limits, work, summary, cut.previous, cut.following, True, 0.0, -np.inf)
        if cut.score > node["gain"]:
            node["gain"], key = cut.gain, cut.key
    return key
