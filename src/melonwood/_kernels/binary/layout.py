"""The arrays that the binary grower reads and writes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import inline

MISSING = 0  # The key of a missing value. Others count from 1.
BEYOND = 2**31 - 1  # Above every key.
NO_COLUMN = -1
MISSING_LEFT, MISSING_RIGHT, NO_MISSING = 0, 1, 2
# Two classes need no GINI: their squared error, as 0 and 1, makes the same splits.
SQUARED_ERROR, GINI, ENTROPY = 0, 1, 2


class Ranked(NamedTuple):
    """The training rows, with each cell replaced by a small integer key."""

    keys: NDArray[np.uint8]  # A number's dense rank, or a category's code; column by column.
    column_bytes: int
    key_shift: NDArray[np.uint8]  # A column's keys are 1 << key_shift bytes wide.
    level_count: NDArray[np.int64]  # 0 unless the column is a category.
    target: NDArray[np.float64]  # Class codes, or numbers in units of ...
    target_unit: float  # ... a power of two, so that squares neither overflow nor vanish.
    weight: NDArray[np.float64]  # Positive
    source_row: NDArray[np.int64]  # Where each row stands in the user's table
    # By target, as classes always are. Each class is then a run of rows in every node, and rows
    # whose first and last agree are all alike.
    is_sorted: bool
    first_class_rows: int  # 0 if the target is a number


class Growth(NamedTuple):
    """How splits are scored, and when growth stops."""

    criterion: int  # SQUARED_ERROR, GINI or ENTROPY
    max_features: int
    max_depth: int
    max_leaves: int  # 0: no limit, and depth first. Otherwise best first.
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_share: float  # This and the next are fractions of the tree's weight.
    min_gain_share: float
    # For each column, the sign of its monotonic constraint; empty if none has one. The size is a
    # handicap: a cut on the column must score so many times what a free cut does.
    directions: NDArray[np.int8]


@inline
def scores_classes(limits: Growth) -> bool:
    """Whether the criterion sums each class's weight, and not the target."""
    return limits.criterion != SQUARED_ERROR


class Work(NamedTuple):
    """One thread's scratch space. Arrays that lanes read have room for 32 more items."""

    rows: NDArray[np.int32]  # The tree's rows; each node owns a range.
    row_weights: NDArray[np.floating]  # Their weights in this tree, which move with them
    spare_rows: NDArray[np.int32]
    # The next six describe the current node, row by row.
    node_rows: NDArray[np.int32]  # The last is repeated, with no weight, to fill the lanes.
    keys: NDArray[np.int32]
    weights: NDArray[np.floating]
    values: NDArray[np.floating]  # Weight times centred target; by class, the number of the run.
    counts: NDArray[np.int16]  # `weights` and `keys` again, for counts.py. These two are empty ...
    short_keys: NDArray[np.int16]  # ... unless the target is classes and the weights are whole.
    run_end: NDArray[np.int64]  # For each class in the node; as 0 and 1, for the first.
    run_weight: NDArray[np.float64]
    class_sums: NDArray[np.floating]  # The class's weight left of sixteen cuts, and right of them
    scores: NDArray[np.float64]  # A number that stands for the class; see tally.py.
    columns: NDArray[np.int32]  # Shuffled to draw the candidates.
    frontier: NDArray[np.int32]  # The nodes that wait to be split.
    key_slot: NDArray[np.int32]  # A forest's category columns have keys for each tree: ...
    tree_keys: NDArray[np.uint16]  # ... tree_keys[key_slot[column], row]. Other slots are -1.
    cross_fitted: NDArray[np.bool_]  # By slot: whether a level's rows differ in key, by fold.
    class_scores: NDArray[np.float64]  # By slot and class: the `scores` that ordered the levels.
    # By the node's size as a power of two (0 for an even grid), then by shift, then by lane:
    grids: NDArray[np.float32]  # A cut's place in the range, from 0 to 1
    random: NDArray[np.uint64]
    stop: NDArray[np.bool_]


class Summary(NamedTuple):
    """What the split search knows of the current node."""

    size: int  # Rows
    runs: int  # Classes
    weight: float
    total: float  # The sum of `Work.values`, for squared error.
    purity: float  # See criteria.py.
    impurity: float  # The most that a split can gain.
    chance_gain: float  # One cut seldom gains more on noise.
    unit: float  # Of `Work.values` and the four above, as a share of the table's.
    min_leaf_weight: float
    least_weight: float  # A side of a cut counts as weighing at least this.
    direction: int  # Above 0 if the column being tried may only raise the mean, below 0 if lower.


# A node while its tree grows.
GROWING = np.dtype(
    [
        ("weight", "f8"),
        ("mean", "f8"),  # By class: the class of a pure node, and otherwise -1.
        ("impurity", "f8"),  # Times the weight
        ("gain", "f8"),
        ("start", "i4"),  # The node's range of `Work.rows`
        ("middle", "i4"),
        ("end", "i4"),
        ("depth", "i4"),
        ("column", "i4"),
        ("jump", "i4"),  # From here to the left child, which the right one follows. 0: a leaf.
        ("below", "i4"),  # A row on each side of the cut, as near to it as any; or, for ...
        ("above", "i4"),  # ... keys of the tree's own, the keys. BEYOND: only NaNs lie above.
        ("missing", "i4"),
        ("place", "f4"),  # Of the threshold, from 0 at the value below the cut to 1 at that above
    ],
    align=True,
)
