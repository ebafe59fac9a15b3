"""Trying sixteen strengths of smoothing at once, one in each lane, on out-of-bag rows."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.forest.node_means import TreeWork, children, fill_means, lay_out, open_tree
from melonwood._kernels.jit import kernel, u32, u64
from melonwood._kernels.lanes import WIDTH, full, lane, load, store, where
from melonwood._kernels.predict.layout import Packed


@kernel
def try_strengths(
    forest: Packed,
    node_weight: NDArray[np.float32],
    leaves: NDArray[np.int32],
    strengths: NDArray[np.float64],
    centre: float,
    scale: float,
    work: TreeWork,
    runs: NDArray[np.uint32],
    rows: NDArray[np.uint32],
    path: NDArray[np.float64],
    sums: NDArray[np.float64],
    squares: NDArray[np.float64],
) -> None:
    """Add up the trees' predictions for the pairs with `leaves[tree, row] >= 0`.

    The prediction less `centre`, times `scale`, is added to `sums[output]` (by row, then strength),
    and its square to `squares`. Roots stay as they are: the table's mean has seen the rows, and
    would favour the greatest strength.
    """
    strength, means, size, start, end = load(strengths, 0), work.means, runs[0], runs[1], runs[2]
    unseen, ordered, source = rows[0], rows[1], rows[2]
    for tree in range(len(leaves)):
        weight, reached = node_weight[forest.node_start[tree] :], leaves[tree]
        splits, leaf_count = open_tree(forest, tree, work)
        count = 0
        for row in range(len(reached)):  # Listed first, which spares a branch.
            unseen[u64(count)] = row
            count += reached[row] >= 0
        # Each node's rows become a run, and its prediction is kept at the run's start in `path`.
        for node in range(splits + leaf_count):
            size[node] = 0
        for row in unseen[:count]:
            size[u32(reached[row])] += 1
        lay_out(forest, tree, work.listed[0, :splits], size, start)
        for node in range(splits + leaf_count):
            end[node] = start[node]
        for row in unseen[:count]:
            leaf = u32(reached[row])
            ordered[end[leaf]], end[leaf] = row, end[leaf] + 1

        for output in range(len(sums)):
            held = work.held[: fill_means(forest, tree, weight, output, work)]
            store(path, 0, (means[0] - centre) * scale)
            for place in range(count):
                source[place] = 0
            for node in held:
                if not size[node]:
                    continue
                left, right = children(forest, tree, node)
                above = load(path, start[node] * WIDTH)
                trust = (scale * weight[node]) / (strength + weight[node])
                # A child with no rows writes to a spare place.
                low = start[left] if size[left] else u32(count)
                high = start[right] if size[right] else u32(count)
                store(path, low * WIDTH, above + trust * (means[left] - means[node]))
                store(path, high * WIDTH, above + trust * (means[right] - means[node]))
                source[high] = high
            own, latest = sums[output], u32(0)
            for place in range(count):
                latest = max(latest, source[place])
                moved, at = load(path, latest * WIDTH), ordered[place] * WIDTH
                store(own, at, load(own, at) + moved)
                store(squares, at, load(squares, at) + moved * moved)


@kernel
def add_up_gains(
    sums: NDArray[np.float64],
    squares: NDArray[np.float64],
    votes: NDArray[np.int64],
    truth: NDArray[np.float64],
    weights: NDArray[np.float64],
    evidence_weights: NDArray[np.float64],
    trees: int,
    totals: NDArray[np.float64],
) -> None:
    """What each strength gains on the first, in the squared error expected of `trees` trees.

    `truth` is each row's class or, for one output, its target as in `sums`. The rows of `totals`
    get the gains by `weights`, and then their sizes and their squares by `evidence_weights`.
    """
    gained = sizes = squared = full(0.0)
    for row in range(len(votes)):
        at, share, size = row * WIDTH, 1 / max(votes[row], 2), full(0.0)
        for output in range(len(sums)):
            mean = load(sums[output], at) * share
            size = size + mean * mean
        hit = load(sums[0], at) * truth[row] if len(sums) == 1 else load(sums[u32(truth[row])], at)
        # A row has only a few votes here. Left in, their scatter would call for too much smoothing.
        scatter = (load(squares, at) * share - size) * (1 / (1 - share))
        # The squared truth is left out, being the same for every strength.
        error = size - hit * (2 * share) - scatter * (share - 1 / trees)
        gain = lane(error, 0) - error
        evidence = gain * evidence_weights[row]
        gained, squared = gained + gain * weights[row], squared + evidence * evidence
        sizes = sizes + where(evidence < 0.0, 0.0 - evidence, evidence)
    store(totals[0], 0, gained)
    store(totals[1], 0, sizes)
    store(totals[2], 0, squared)
