"""The arrays that boosting reads and writes.

A row's gradient and hessian are rounded to integers and share one int64, a *pair*. One addition
then updates a histogram, a sibling's histogram is a subtraction, and every sum is exact in any
order, so that no result depends on the threads.

A *feature* is a binned column. Up to sixteen features form a *group*, which one pass over the rows
adds to its histogram. That has two *panels* of eight features, side by side in each bin, so that
sixteen lanes search a panel for a node and its sibling at once.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import Records

BLOCK = 512  # Rows are handled in blocks of this many, and arrays of rows are padded to match.
BINS = 256
MISSING = 0  # The bin of a missing value. The others count from 1.
LAST_BIN = BINS - 1
NONE = -1
PANEL = 8
# Not a multiple of 4 KiB, at which the processor confuses addresses
PANEL_CELLS = (BINS + 2) * PANEL

# The jobs that threads share.
DERIVE, SAMPLE, PARTITION, BUILD, SEARCH, APPLY, GROW = range(1, 8)

GROUP = np.dtype([("first", "i8"), ("width", "i8"), ("bins", "i8", 2)], align=True)

# All that routing a row needs. It moves on by `jump`, and by one more if `goes_right`.
ROUTING = [
    ("feature", "u4"),
    ("jump", "u4"),  # 0: a leaf
    ("cut", "u1"),  # The last bin that goes left; LAST_BIN in a leaf
    ("missing_right", "u1"),
]
GROWN_NODE = np.dtype(
    [
        *ROUTING,
        ("histogram", "i2"),  # Its place in `Workspace.histograms`, or NONE
        ("depth", "i4"),
        ("value", "f8"),  # What a leaf adds to the score
        ("total", "i8"),  # The sum of its rows' pairs
        ("left_total", "i8"),
        ("gain", "f8"),
        ("weight", "i8"),  # In units of 1 / `RowState.weight_scale`
        ("low", "f8"),  # See `enforce_monotone`.
        ("high", "f8"),
    ],
    align=True,
)

# What the thread that leads a tree tells the others.
PLAN = np.dtype(
    [
        ("tree", "i8"),
        ("output", "i8"),
        ("seed", "i8"),
        ("gradient_scale", "f8"),  # From real numbers to the integers of a pair
        ("hessian_scale", "f8"),
        ("node", "i8"),  # The node to partition, or the one whose histogram is built from its rows
        ("sibling", "i8"),  # Searched along with `node`; the root is its own.
        ("subtract", "?"),  # The sibling starts with its parent's histogram.
        ("built", "?"),  # `Workspace.partials` hold the node's histogram.
    ],
    align=True,
)


class BinnedTable(NamedTuple):
    """The training table, a byte for each cell, in both memory orders."""

    by_feature: NDArray[np.uint8]  # Features by rows
    by_row: NDArray[np.uint8]  # For each group, rows by its features; flattened
    groups: Records  # Outputs by groups: each output has its own features for the categories.
    monotone: NDArray[np.float32]  # By feature: 1, -1 or 0, and room for sixteen more


class RowState(NamedTuple):
    """What a booster knows of each row. Rows of weight 0 get scores, and shape no tree."""

    target: NDArray[np.float32]
    weight: NDArray[np.float32]
    total_weight: float
    weight_scale: float  # 0 if the nodes' weights are not wanted
    scores: NDArray[np.float32]  # Blocks by outputs by BLOCK
    # Outputs by rows. Until they are rounded, sixteen pairs' room holds sixteen gradients and
    # then their hessians, as float32.
    pairs: NDArray[np.int64]
    magnitudes: NDArray[np.float32]  # Outputs by blocks by 2: Σ|gradient| and Σ hessian
    noise: NDArray[np.float32]  # Numbers in [0, 1), which each block reads from a random place


class TreeRules(NamedTuple):
    """How trees are grown."""

    max_depth: int
    max_leaves: int  # 0: no limit, and depth first. Otherwise best first.
    min_leaf_rows: int
    min_leaf_hessian: float
    l2: float
    max_features: int
    undrawn_factor: float  # On the gain of a feature that a node did not draw
    random_cuts: int  # How many of a feature's cuts a node tries; 0: all
    subsample: float
    # Whether a row whose derivatives are under the mean is drawn in proportion to them
    by_size: bool
    learning_rate: float
    max_step: float  # The most that a leaf may add
    leaf_quantile: float  # A leaf takes this quantile of its residuals; NaN: a Newton step.
    seed: int


class Workspace(NamedTuple):
    """The scratch space for growing a tree, which one thread or several may work in.

    Each of those threads has a *shard*: a range of blocks, and the same range of `rows`.
    """

    plan: Records  # One
    random: NDArray[np.uint64]
    rows: NDArray[np.int32]  # The tree's rows; each node owns a range in each shard.
    spare_rows: NDArray[np.int32]
    spare_bins: NDArray[np.uint8]  # By row, for one feature of a sparse table
    ranges: NDArray[np.int32]  # Shards by nodes by 2
    # Places by groups by layers by 2 panels by cells. A second layer counts rows, if leaves need
    # more than one.
    histograms: NDArray[np.int64]
    partials: NDArray[np.int64]  # The same by shard; empty if there are many groups to share out
    free: NDArray[np.int32]  # The unused places in `histograms`
    frontier: NDArray[np.int32]  # The nodes that wait to be split
    drawn: NDArray[np.float32]  # Panels by 2 by lanes: a factor for the gain; where cuts start
    candidates: Records  # Groups by 2: the best split of the node and of its sibling
    sums: NDArray[np.int64]  # By shard: the root's total, and later the leaves' weights
    block: NDArray[np.float32]  # Threads by 2 by outputs by BLOCK
    residuals: NDArray[np.float32]  # 2 by rows, for `TreeRules.leaf_quantile`


class GrownTrees(NamedTuple):
    """The trees of some rounds, an output after another. A node comes before its children."""

    nodes: Records  # Trees by nodes
    sizes: NDArray[np.int64]
