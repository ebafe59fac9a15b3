"""A fitted single tree, binary or multiway, as flat arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LEAF = -1
MIXED = -1


@dataclass(frozen=True, eq=False)
class Tree:
    """One entry for each node. The root is node 0; siblings are adjacent, after their parent.

    A split on a number sends `value <= threshold` down branch 0 and the rest down branch 1. A
    split on a category lists the levels that it knows in `levels[level_start[node] :
    level_start[node + 1]]`, in rising order, with their branches in `level_branch`. Gaps, and
    levels that are not listed, take `gap_branch`, or all branches by weight if that is `MIXED`.
    """

    column: NDArray[np.int32]  # LEAF for a leaf
    threshold: NDArray[np.float64]
    gap_branch: NDArray[np.int32]
    first_child: NDArray[np.int32]
    child_count: NDArray[np.int32]
    level_start: NDArray[np.int64]  # One longer than the others.
    levels: NDArray[np.int32]
    level_branch: NDArray[np.int32]
    weight: NDArray[np.float64]  # Of the training rows that reach the node.
    value: NDArray[np.float64]  # Nodes by classes: the class shares; or by 1: the mean.
    impurity: NDArray[np.float64]  # For each unit of weight; entropy is in bits.
