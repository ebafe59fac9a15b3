"""The arrays of packed trees, which forests and boosting predict from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import Records

# A node of a fitted forest. A row moves on by `jump`, and by one more if the cell in `slot`
# exceeds `value`. A leaf has no jump and slot 0, where no cell exceeds anything, so rows stay.
NODE = np.dtype(
    [
        # A threshold. In a leaf: a number; or, for three classes and more, the class of a pure
        # leaf, and -1 - i for a mixed one whose probabilities start at the tree's i-th entry.
        ("value", "<f8"),
        ("slot", "<u4"),  # 2 · (column + 1), plus 1 if missing values go right
        ("jump", "<u4"),
    ],
    align=True,
)
ENTRY = np.dtype([("share", "<f4"), ("label", "<u2"), ("last", "<u2")], align=True)


class Packed(NamedTuple):
    """A fitted forest; `PackedTrees` describes the fields."""

    nodes: Records
    node_start: NDArray[np.int64]
    entries: Records
    entry_start: NDArray[np.int64]
    level_keys: NDArray[np.uint16]
    level_start: NDArray[np.int64]
