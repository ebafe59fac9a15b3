"""Drawing a forest's leaves toward their ancestors, and choosing how far on out-of-bag rows."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.forest.node_means import make_tree_work
from melonwood._kernels.forest.smooth import smooth_classes, smooth_numbers
from melonwood._kernels.forest.strengths import add_up_gains, try_strengths
from melonwood._kernels.predict.layout import ENTRY
from melonwood._threads import thread_map
from melonwood.ensemble.common.bags import Bags
from melonwood.ensemble.trees.grown import Grown
from melonwood.ensemble.trees.packed import copy_records, starts_of
from melonwood.ensemble.trees.training import Training

STRENGTHS = np.array([0, 1, 2, 3, 5, 8, 12, 20, 30, 50, 80, 130, 200, 350, 600, 1000.0])

# The error changes slowly with the strength, so a sample of the trees and rows finds a good one.
_TRIAL_TREES = 32
_TRIAL_CELLS = 16_000  # Rows times outputs
_LEAST_ROWS = 25
_TYPICAL_SLACK = 1.02
# A leaf lists at most this many classes that only its ancestors hold.
_MOST_INHERITED = 16


def choose_strength(grown: Grown, data: Training, bags: Bags, threads: int, size: int) -> float:
    """The strength with the least squared error out of bag, for a forest of `size` such trees."""
    trees, outputs, scale = min(len(grown.trees), _TRIAL_TREES), grown.trees.outputs, data.scale
    rows = _spread_sample(len(data.matrix), max(500, _TRIAL_CELLS // max(outputs, 2)))
    in_bag = bags.counts(slice(trees), threads).take(rows, axis=1) > 0
    leaves = np.full(in_bag.shape, -1, np.int32)
    grown.trees[:trees].walk(data.matrix[rows], threads, skip=in_bag, leaves=leaves)

    truth, votes = data.target[rows].astype(np.float64), trees - in_bag.sum(axis=0)
    centre = float(np.median(truth)) if outputs == 1 else 0.0  # So that squares keep their digits
    truth = (truth - centre) * scale
    sums, squares = _try(grown[:trees], leaves, centre, scale)
    weights = data.weights[rows] * (votes > 1)
    # A gain that rests on a few rows is no evidence: one wild target would flatten the forest.
    # A class's weight is left out of that count, or the heavier it was, the less it would do.
    evidence = weights / _class_weight_of(data, rows) if data.n_classes else weights
    gains, sizes, squared = totals = np.empty((3, len(STRENGTHS)))
    add_up_gains(sums, squares, votes, truth, weights, evidence, size, totals)
    gains[sizes**2 <= _LEAST_ROWS * squared] = 0

    @cache
    def typical_error(strength: int) -> float:
        predicted = sums[0, strength :: len(STRENGTHS)] / np.maximum(votes, 1)
        return float(np.median(np.abs(predicted - truth)[weights > 0]))

    for best in np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]:
        # Nor may the typical row pay for it, as when a long tail is spread over every leaf.
        if data.n_classes or typical_error(best) <= typical_error(0) * _TYPICAL_SLACK:
            return float(STRENGTHS[best])
    return 0.0


def _class_weight_of(data: Training, rows: NDArray[np.int64]) -> NDArray[np.float64]:
    """The mean weight in each row's class; 1 for a class of one row, which is a wild target."""
    totals, counts = (np.bincount(data.target, w) for w in (data.weights, data.weights > 0))
    return np.divide(totals, counts, out=np.ones(len(counts)), where=counts > 1)[data.target[rows]]


def _try(
    grown: Grown, leaves: NDArray[np.int32], centre: float, scale: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The sums of the predictions, by output, row and strength; and of their squares."""
    rows, outputs, lanes = leaves.shape[1], grown.trees.outputs, len(STRENGTHS)
    sums, squares = np.zeros((outputs, rows * lanes)), np.zeros(rows * lanes)
    work = make_tree_work(grown.trees.arrays, outputs)
    runs, places = np.empty((3, len(work.means)), np.uint32), np.empty((3, rows + 1), np.uint32)
    room: tuple[Any, ...] = work, runs, places, np.empty((rows + 1) * lanes), sums, squares
    for part in grown.batches(1):
        some = grown.trees[part]
        try_strengths(some.arrays, some.weights, leaves[part], STRENGTHS, centre, scale, *room)
    return sums, squares


def _spread_sample(total: int, most: int) -> NDArray[np.int64]:
    """One row at random from each of `most` stretches, so that sorted tables are covered."""
    if total <= most:
        return np.arange(total)
    return ((np.arange(most) + np.random.default_rng(0).random(most)) * (total / most)).astype(
        np.int64
    )


def smooth(grown: Grown, data: Training, strength: float, hard: bool, threads: int) -> Grown:
    """The trees with smoothed leaves, in `grown`'s memory. With `hard`, each leaf casts a vote."""
    if not strength and not hard:
        return grown
    weights = data.weights / data.weights.sum()
    overall = data.class_prior if grown.trees.outputs > 1 else np.sum(weights * data.target)[None]
    parts = thread_map(
        lambda part: _smooth_part(grown[part], strength, overall, hard),
        grown.batches(threads),
        threads,
    )
    entries, sizes = zip(*parts, strict=True)
    trees = replace(
        grown.trees, entries=copy_records(*entries), entry_start=starts_of(np.concatenate(sizes))
    )
    return replace(grown, trees=trees)


def _smooth_part(
    grown: Grown, strength: float, overall: NDArray[np.float64], hard: bool
) -> tuple[NDArray[np.void], NDArray[np.int64]]:
    """Smooth the nodes in place. Returns the new entries, and how many each tree has."""
    trees = grown.trees
    forest, starts = (trees.arrays, trees.weights), np.zeros(len(trees) + 1, np.int64)
    work = make_tree_work(trees.arrays, trees.outputs)
    smoothed = np.empty_like(work.means)
    if trees.outputs == 1:
        smooth_numbers(*forest, strength, overall[0], hard, work, smoothed, trees.nodes)
        return trees.entries, np.diff(starts)
    # Leaves of many classes stay short. What they leave out is shared as the classes are overall.
    least_share = 0.0 if hard else 1e-4 if trees.outputs <= 8 else 1 / _MOST_INHERITED
    leaves = (np.diff(trees.node_start) + 1) // 2
    rooms = np.diff(trees.entry_start) + leaves * (1 + min(trees.outputs, _MOST_INHERITED))
    entries, runs = np.empty(rooms.sum(), ENTRY), np.empty((5, len(smoothed)), np.uint32)
    spare = np.empty(rooms.max(), ENTRY), np.empty(rooms.max(), np.uint32)
    room: tuple[Any, ...] = work, smoothed, runs, *spare, trees.nodes, entries, starts
    smooth_classes(trees.arrays, trees.weights, strength, overall, hard, least_share, *room)
    return entries[: starts[-1]], np.diff(starts)
