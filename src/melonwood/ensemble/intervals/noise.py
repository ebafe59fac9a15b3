"""A small forest that learns how large a model's errors are, below its prediction and above it.

A leaf keeps three moments of its errors: the mean shortfall, the mean excess, and the share that
are excesses. Averaged over the trees, they give a row's scale on each side.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._model.links import Numbers
from melonwood.ensemble.common.bags import Bags
from melonwood.ensemble.trees.growing import grow_here
from melonwood.ensemble.trees.packed import PackedTrees
from melonwood.ensemble.trees.training import Training
from melonwood.tree.parameters import GrowthParameters

_LEAVES = 64
# Small leaves need unlike trees to average out their luck. Large ones can spare no idle split.
_FEATURE_SHARE = 2 / 3
# The smallest leaves that are tried hold so many rows, or this share of them if that is more.
_LEAF_ROWS, _LEAF_SHARE = 6, 0.001
_LEAF_FACTORS = (4, 16)
_UNITS_TO_CHOOSE = 100  # Among fewer, the best size of leaf would be luck.
_JUDGED_TAIL = 0.05
_RARE_SIDE = 0.02  # Keeps the scale of a side on which hardly any error falls from dividing by 0.


class Noise(NamedTuple):
    trees: PackedTrees
    moments: NDArray[np.float32]  # By node
    scales: Numbers  # Of each training row, from the trees that did not see it


def learn(errors: Training, bags: Bags) -> Noise:
    """The forest with the leaves that do best out of bag. The target is errors from -1 to 1."""
    smallest = max(_LEAF_ROWS, int(_LEAF_SHARE * bags.rows))
    if bags.units < _UNITS_TO_CHOOSE:
        return _fit(errors, bags, max(2 * _LEAF_ROWS, bags.rows // 100), _FEATURE_SHARE)
    best = _fit(errors, bags, smallest, _FEATURE_SHARE)
    for factor in _LEAF_FACTORS:
        larger = _fit(errors, bags, factor * smallest, 1)
        if _interval_score(errors, larger.scales) > _interval_score(errors, best.scales):
            break
        best = larger
    return best


def predict(trees: PackedTrees, moments: NDArray[np.float32], cells: Numbers) -> Numbers:
    """Rows by sides: the mean size of an error below the prediction, and of one above it."""
    sums = sum(moments.take(nodes, axis=0) for nodes in _leaves(trees, cells))
    return _scales(np.divide(sums, len(trees), dtype=np.float64))


def scores(errors: Numbers, scales: Numbers) -> Numbers:
    """Each error over the scale of its side."""
    return errors / np.where(errors > 0, scales[:, 1], scales[:, 0])


def quantiles(values: Numbers, weights: Numbers, levels: Any) -> Numbers:
    """Each value stands at the middle of its weight, with straight lines between them."""
    order = np.argsort(values, kind="stable")
    middles = (weights[order].cumsum() - weights[order] / 2) / weights.sum()
    return np.interp(levels, middles, values[order])


def _fit(errors: Training, bags: Bags, leaf_rows: int, feature_share: float) -> Noise:
    cells, signed, weights = errors.matrix, errors.target, errors.weights
    growth = GrowthParameters(
        entropy=False,
        max_features=math.ceil(feature_share * cells.shape[1]),
        max_depth=_LEAVES,
        max_leaves=_LEAVES,
        min_split_rows=2 * leaf_rows,
        min_leaf_rows=leaf_rows,
        min_leaf_share=0.0,
        min_gain_share=0.0,
    )
    # Roots, or the few largest errors would decide every split.
    sizes = Training(cells, errors.level_counts, np.sqrt(np.abs(signed)), weights, 0)
    trees = grow_here(sizes, growth, bags, balance=False, threads=1).trees

    leaves, in_bag = _leaves(trees, cells), bags.counts(slice(None)) > 0
    reached, rows = leaves[in_bag], in_bag.nonzero()[1]
    totals, *sums = (
        np.bincount(reached, (weights * values)[rows], len(trees.nodes))
        for values in (1, np.maximum(-signed, 0), np.maximum(signed, 0), signed > 0)
    )
    moments = np.column_stack(sums) / np.where(totals, totals, 1)[:, None]
    votes = ~in_bag | in_bag.all(axis=0)  # Only a lone unit is in every bag.
    own = [(by_node[leaves] * votes).sum(axis=0) for by_node in moments.T]
    return Noise(trees, moments.astype(np.float32), _scales((own / votes.sum(axis=0)).T))


def _leaves(trees: PackedTrees, cells: Any) -> NDArray[np.int64]:
    """Trees by rows: each row's leaf among the nodes of all the trees."""
    return trees.leaves(cells, 1) + trees.node_start[:-1, None]


def _scales(moments: Numbers) -> Numbers:
    shares = np.column_stack([1 - moments[:, 2], moments[:, 2]])
    either = moments[:, :2].sum(axis=1, keepdims=True) + 1e-9
    return (moments[:, :2] + _RARE_SIDE * either) / (shares + _RARE_SIDE)


def _interval_score(errors: Training, scales: Numbers) -> float:
    """Winkler's score of the 90% intervals that these scales give: their width and their misses."""
    signed, weights = errors.target, errors.weights
    ends = quantiles(scores(signed, scales), weights, [_JUDGED_TAIL, 1 - _JUDGED_TAIL])
    lower, upper = (scales * ends).T
    missed_by = np.maximum(lower - signed, 0) + np.maximum(signed - upper, 0)
    return float(np.average(upper - lower + missed_by / _JUDGED_TAIL, weights=weights))
