"""Drawing a forest's leaves toward their ancestors, and choosing how far on out-of-bag rows."""

import functools
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.forest.smooth import smooth_leaves, try_strengths
from melonwood._kernels.predict.layout import ENTRY
from melonwood._threads import slices, thread_map
from melonwood.ensemble.bags import Bags
from melonwood.ensemble.growing import Grown, Training
from melonwood.ensemble.packed import copy_records, starts_of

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

    # Always two halves, so that the sums do not depend on the threads.
    halves = slices(trees, trees, 2)
    truth, centre = _truth_and_centre(data, rows, outputs)
    parts = thread_map(lambda half: _try(grown[half], leaves[half], centre, scale), halves, threads)
    sums, squares = (functools.reduce(np.add, arrays) for arrays in zip(*parts, strict=True))
    votes, truth = trees - in_bag.sum(axis=0), (truth - centre) * scale
    errors = _forest_errors(sums, squares, votes, truth, size)
    scored = (votes > 1) & (data.weights[rows] > 0)
    gains = (errors[:, :1] - errors) * (data.weights[rows] * scored)[:, None]
    # A gain that rests on a few rows is no evidence: one wild target would flatten the forest.
    # A class's weight is left out of that count, or the heavier it was, the less it would do.
    evidence = gains / _class_weight_of(data, rows)[:, None] if data.n_classes else gains
    safe = np.abs(evidence).sum(axis=0) ** 2 > _LEAST_ROWS * np.square(evidence).sum(axis=0)
    if not data.n_classes and safe.any():
        # Nor may the typical row pay for it, as when a long tail is spread over every leaf.
        typical = np.median(
            np.abs(sums[:, 0] / np.maximum(votes, 1)[:, None] - truth)[scored], axis=0
        )
        safe &= typical <= typical[0] * _TYPICAL_SLACK
    return float(STRENGTHS[np.where(safe, gains.sum(axis=0), 0).argmax()])


def _class_weight_of(data: Training, rows: NDArray[np.int64]) -> NDArray[np.float64]:
    """The mean weight in each row's class; 1 for a class of one row, which is a wild target."""
    totals, counts = (np.bincount(data.target, w) for w in (data.weights, data.weights > 0))
    return np.divide(totals, counts, out=np.ones(len(counts)), where=counts > 1)[data.target[rows]]


def _try(
    grown: Grown, leaves: NDArray[np.int32], centre: NDArray[np.float64], scale: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The sums of the predictions, by row, output and strength; and of their squares."""
    rows, outputs = leaves.shape[1], grown.trees.outputs
    sums, squares = np.zeros((rows, outputs * len(STRENGTHS))), np.zeros((rows, len(STRENGTHS)))
    listed, means = grown.node_scratch()
    scratch = listed, means, np.empty(len(means), np.uint32), np.zeros(sums.shape[1])
    forest = grown.trees.arrays, grown.trees.weights
    try_strengths(*forest, leaves, STRENGTHS, centre, scale, *scratch, sums, squares)
    return sums.reshape(rows, outputs, -1), squares


def _spread_sample(total: int, most: int) -> NDArray[np.int64]:
    """One row at random from each of `most` stretches, so that sorted tables are covered."""
    if total <= most:
        return np.arange(total)
    return ((np.arange(most) + np.random.default_rng(0).random(most)) * (total / most)).astype(
        np.int64
    )


def _truth_and_centre(
    data: Training, rows: NDArray[np.int64], outputs: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The rows' targets by output, and a point near them from which squares keep their digits."""
    if outputs == 1:
        return data.target[rows, None], np.median(data.target[rows, None], axis=0)
    return (data.target[rows, None] == np.arange(outputs)).astype(float), data.class_prior


def _forest_errors(
    sums: NDArray[np.float64],
    squares: NDArray[np.float64],
    votes: NDArray[np.int64],
    truth: NDArray[np.float64],
    trees: int,
) -> NDArray[np.float64]:
    """Rows by strengths: the squared error that a forest of `trees` trees is expected to make.

    A row has only a few votes here. Left in, their scatter would call for too much smoothing.
    """
    count = np.maximum(votes, 2)[:, None]
    size = np.einsum("ros,ros->rs", sums, sums) / count**2
    scatter = (squares - count * size) / (count - 1)
    # The squared truth is left out, being the same for every strength.
    return (
        size - 2 * np.einsum("ros,ro->rs", sums, truth) / count - scatter * (1 / count - 1 / trees)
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
    # Leaves of many classes stay short. What they leave out is shared as the classes are overall.
    least_share = 1e-4 if trees.outputs <= 8 else 1 / _MOST_INHERITED
    leaves = (len(trees.nodes) + len(trees)) // 2
    room = len(trees.entries) + leaves * (1 + min(trees.outputs, _MOST_INHERITED))
    entries = np.empty(room if trees.outputs > 1 else 0, ENTRY)
    starts = np.zeros(len(trees) + 1, np.int64)
    listed, means = grown.node_scratch()
    scratch = listed, means, np.empty_like(means)
    smooth_leaves(
        trees.arrays,
        trees.weights,
        strength,
        overall,
        hard,
        least_share,
        *scratch,
        trees.nodes,
        entries,
        starts,
    )
    return entries[: starts[-1]], np.diff(starts)
