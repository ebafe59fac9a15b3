"""The arrays of the search on sparse columns."""

from collections import namedtuple
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.layout import Ranked
from melonwood._kernels.jit import Records
from melonwood._kernels.sparse.cells import SparseCells

# The fields of a slot: a column of an index, and the range of its cells.
COLUMN, FIRST, END = 0, 1, 2
# An index. Its slots and cells follow those of the one below it in the stack.
LEVEL = np.dtype(
    [
        ("start", "i8"),  # Its range of `Work.rows`
        ("end", "i8"),
        ("rows", "i8"),
        ("cells", "i8"),
        ("first_slot", "i8"),
        ("end_slot", "i8"),
        ("end_cell", "i8"),
    ],
    align=True,
)
MOST_LEVELS = 33  # Each has under half the cells of the last.


class Stored(NamedTuple):
    """The keys of the stored cells, twice over: by column in rising order, and by row.

    A missing value's key is MISSING. Any other is 1 + the place, by column, of the first equal cell
    in its column, and 1 more if it is positive, which leaves a key free for 0.
    """

    slots: NDArray[np.int32]  # For each column that stores anything; see `Indexes`.
    row: NDArray[np.int32]  # In the ranked table; one past its last for a row that it leaves out
    key: NDArray[np.int32]
    value: NDArray[np.float64]  # At key + column. Empty unless cuts are drawn at random.
    zero_key: NDArray[np.int32]  # For each column
    cells: SparseCells
    cell_key: NDArray[np.int32]  # For each of the `cells`


class SparseRanked(cast(Any, namedtuple("SparseRanked", [*Ranked._fields, "stored"]))):  # type: ignore[misc]
    """`Ranked` without its keys, and then `Stored`."""

    __slots__ = ()


class Indexes(NamedTuple):
    """One thread's stack of indexes of ever fewer rows. The lowest is `Stored`; see index.py."""

    levels: Records
    top: NDArray[np.int64]  # One item
    slots: NDArray[np.int32]  # Shuffled to draw the candidates
    row: NDArray[np.int32]  # As in `Stored`, for the higher levels
    key: NDArray[np.int32]
    tally: NDArray[np.int32]  # By column; all 0 between uses
    position: NDArray[np.int32]  # Each row's place in `Work.rows`; -1 outside the tree
    parent: NDArray[np.int32]  # By a node's start: its parent's start and end
    # One column's cells in the current node, in rising order:
    places: NDArray[np.int32]  # Of their rows in the node
    keys: NDArray[np.int32]
    # For `sort_keys`:
    order: NDArray[np.uint32]
    spare_order: NDArray[np.uint32]
    counts: NDArray[np.int32]
