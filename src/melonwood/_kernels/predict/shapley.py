"""Path-dependent Shapley values of trees, for sixteen rows at a time.

On the way to a leaf, let `known` be the fraction of a row that passes one player's splits, and
`unknown` the fraction of the training weight that does. If each player is known with probability t,
the leaf is reached with the product of their factors, `unknown + t * (known - unknown)`. A Shapley
value is the integral from 0 to 1 of the gain from knowing one player. That is a polynomial in t, so
Gauss-Legendre quadrature is exact, and since no factor is negative it is stable at any depth.

Every row visits every node. So the rows share the lanes, and no branch depends on them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import Record, Records, i64, inline, kernel, u64
from melonwood._kernels.lanes import WIDTH, Lanes, convert, full, load, store, take, where

Floats = NDArray[np.float64]

_LEAST = 1e-100  # In place of a fraction of 0, so that every factor has an inverse

SHAPLEY_NODE = np.dtype(
    [
        ("threshold", np.float64),
        ("fraction", np.float64),  # Of the parent's weight
        ("start", np.int64),  # Of a leaf's entries, or of a split's levels or keys
        ("count", np.int32),  # Of the same. It is -1 for keys.
        ("column", np.int32),
        ("first_child", np.int32),  # Counted from the tree's root
        ("child_count", np.int32),
        ("missing_branch", np.int32),  # Negative for all branches, by weight
        ("level_count", np.int32),  # The column's, if the last branch takes its unlisted levels
    ],
    align=True,
)
SHAPLEY_TREE = np.dtype([(name, np.int64) for name in ("root", "first_point", "points")])
# A split on the path from the root. `earlier` is the depth that its player had in `latest`.
PATH_STEP = np.dtype(
    [("node", np.int64), ("branch", np.int64), ("earlier", np.int64), ("unknown", np.float64)]
)


class TreeBatch(NamedTuple):
    """Some trees end to end. A leaf's entries are its values that are not 0."""

    nodes: Records
    entry_output: NDArray[np.int32]
    entry_value: Floats
    levels: NDArray[np.int32]
    level_branch: NDArray[np.int32]
    keys: NDArray[np.int32]
    points: Floats  # The quadrature rules, end to end
    point_weights: Floats


class PathState(NamedTuple):
    """One thread's scratch space. The lanes are by depth, and the last three by point too."""

    steps: Records
    latest: NDArray[np.int64]  # The depth just below each player's last split. It starts as 0.
    branch: Floats
    known: Floats
    inverse: Floats  # Of the factor of the player that led here
    reach: Floats  # The product of all factors, and of the point's weight
    below: Floats  # The sum of reach times value over the leaves done so far


@inline
def _listed_branch(batch: TreeBatch, split: Record, value: float) -> int:
    if value != value:
        return split.missing_branch
    at, span = split.start, i64(split.count)
    while span > 1:
        half = span >> 1
        at += half * (batch.levels[u64(at + half)] <= value)
        span -= half
    if batch.levels[u64(at)] == value:
        return batch.level_branch[u64(at)]
    return split.child_count - 1 if value < split.level_count else split.missing_branch


@inline
def _open(batch: TreeBatch, node: int, cells: Floats, path: PathState, depth: int) -> None:
    """Put a split on the path, with the branch that each row takes."""
    split, step = batch.nodes[u64(node)], path.steps[u64(depth)]
    step.node, step.branch = node, 0
    if split.count > 0:
        for row in range(WIDTH):
            value = cells[u64(split.column * WIDTH + row)]
            path.branch[u64(depth * WIDTH + row)] = _listed_branch(batch, split, value)
        return
    values = load(cells, split.column * WIDTH)
    if split.count < 0:
        places = convert(where(values == values, values + 1.0, 0.0), np.int32)
        values = convert(take(batch.keys[split.start :], places), np.float64)
    sides = where(values > split.threshold, full(1.0), 0.0)
    store(path.branch, depth * WIDTH, where(values == values, sides, split.missing_branch))


@inline
def _passing(path: PathState, depth: int, branch: int, fraction: float) -> Lanes:
    """The fraction of each row that takes this branch."""
    taken = load(path.branch, depth * WIDTH)
    return where(taken == branch, 1.0, where(taken < 0.0, full(fraction), 0.0))


@inline
def _add(array: Floats, start: int, lanes: Lanes) -> None:
    store(array, start, load(array, start) + lanes)


@inline
def _add_tree(
    batch: TreeBatch,
    tree: Record,
    players: NDArray[np.int64],
    cells: Floats,
    slopes: Floats,
    path: PathState,
    totals: Floats,
) -> None:
    """Go through the tree depth first. Each branch credits its player for all the leaves below."""
    points, span, depth = batch.points[tree.first_point :], tree.points * WIDTH, 0
    path.steps[0].unknown = 1.0
    store(path.known, 0, full(1.0))
    for point in range(tree.points):
        store(path.inverse, point * WIDTH, full(1.0))
        store(path.reach, point * WIDTH, full(batch.point_weights[tree.first_point + point]))
        store(path.below, point * WIDTH, full(0.0))
    _open(batch, tree.root, cells, path, depth)
    while True:
        step = path.steps[u64(depth)]
        split = batch.nodes[u64(step.node)]
        is_finished = step.branch == split.child_count
        if is_finished:
            if depth == 0:
                return
            depth -= 1
            step = path.steps[u64(depth)]
            split = batch.nodes[u64(step.node)]
            path.latest[u64(players[u64(split.column)])] = step.earlier
        player = players[u64(split.column)]
        earlier, node = path.latest[u64(player)], tree.root + split.first_child + step.branch
        child, here, before = batch.nodes[u64(node)], depth * span, earlier * span
        passing = _passing(path, depth, step.branch, child.fraction)
        was_known, was_unknown = load(path.known, earlier * WIDTH), path.steps[u64(earlier)].unknown
        known, unknown = was_known * passing, max(was_unknown * child.fraction, _LEAST)

        integral = full(0.0)
        if is_finished:
            for at in range(0, span, WIDTH):
                below = load(path.below, here + span + at)
                _add(path.below, here + at, below)
                without = below * load(path.inverse, here + span + at)
                integral += without * load(path.inverse, before + at)
        elif child.child_count:
            for point in range(tree.points):
                at, t = point * WIDTH, points[point]
                factor = known * t + unknown * (1 - t)
                without = load(path.reach, here + at) * load(path.inverse, before + at)
                store(path.reach, here + span + at, without * factor)
                store(path.inverse, here + span + at, 1.0 / factor)
                store(path.below, here + span + at, full(0.0))
            depth += 1
            step.earlier, path.latest[u64(player)] = earlier, depth
            path.steps[u64(depth)].unknown = unknown
            store(path.known, depth * WIDTH, known)
            _open(batch, node, cells, path, depth)
            continue
        elif child.count:
            value = full(0.0)
            for entry in range(child.start, child.start + child.count):
                slope = load(slopes, batch.entry_output[u64(entry)] * WIDTH)
                value += slope * batch.entry_value[u64(entry)]
            for point in range(tree.points):
                at, t = point * WIDTH, points[point]
                inverse = load(path.inverse, before + at)
                without = load(path.reach, here + at) * inverse * value
                _add(path.below, here + at, without * (known * t + unknown * (1 - t)))
                integral += without * inverse
        # The player's gain with this split, less what its earlier splits will be credited with
        gain = was_known * was_unknown * (passing - child.fraction)
        _add(totals, player * WIDTH, gain * integral)
        step.branch += 1


@kernel
def add_shapley_values(
    batch: TreeBatch,
    trees: Records,
    players: NDArray[np.int64],
    cells: Floats,
    slopes: Floats,
    path: PathState,
    totals: Floats,
) -> None:
    """Add to `totals` the Shapley values of the trees' outputs, weighted by each row's `slopes`.

    `players` has each column's player. A row of `cells`, `slopes` or `totals` holds sixteen rows of
    the table: lanes for each column, output or player. Each tree must have a split.
    """
    for number in range(len(trees)):
        for group in range(len(cells)):
            _add_tree(
                batch, trees[number], players, cells[group], slopes[group], path, totals[group]
            )
