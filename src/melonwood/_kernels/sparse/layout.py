"""The arrays of the search on sparse columns."""

from collections import namedtuple
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.layout import Ranked
from melonwood._kernels.sparse.cells import SparseCells


class Stored(NamedTuple):
    """The keys of the stored cells, twice over: by column in rising order, and by row.

    A missing value's key is MISSING. Any other is 1 + the place, by column, of the first equal cell
    in its column, and 1 more if it is positive, which leaves a key free for 0.
    """

    start: NDArray[np.int32]  # Of each column, and the end of the last
    row: NDArray[np.int32]  # In the ranked table; one past its last for a row that it leaves out
    key: NDArray[np.int32]
    value: NDArray[np.float64]  # Empty unless cuts are drawn at random
    zero_key: NDArray[np.int32]  # For each column
    filled: NDArray[np.int32]  # The columns that store anything
    cells: SparseCells
    cell_key: NDArray[np.int32]  # For each of the `cells`


class SparseRanked(namedtuple("SparseRanked", [*Ranked._fields, "stored"])):  # type: ignore[misc]
    """`Ranked` without its keys, and then `Stored`."""

    __slots__ = ()


class NodeCells(NamedTuple):
    """One thread's scratch space for finding a node's stored cells; see node_cells.py."""

    position: NDArray[np.int32]  # Each row's place in `Work.rows`; -1 outside the tree
    shuffled: NDArray[np.int32]  # `Stored.filled`, in the order of the tree's latest draws
    # For a node that is read by row, which has no more cells than `link` has room for:
    chained: NDArray[np.int64]  # One item: its number of columns; -1 for any other node
    columns: NDArray[np.int32]
    last: NDArray[np.int32]  # By column: the node's last cell in it, or -1
    link: NDArray[np.int32]  # By the node's cell: the one before it in its column, or -1 ...
    owner: NDArray[np.int32]  # ... and its row's place in the node
    offset: NDArray[np.int32]  # By that place: from the node's cells to `Stored.cells`
    # One column's cells in the node, in rising order:
    places: NDArray[np.int32]  # Of their rows in the node
    keys: NDArray[np.int32]
    # The same before sorting, and what `sort_keys` needs:
    loose_places: NDArray[np.int32]
    loose_keys: NDArray[np.int32]
    order: NDArray[np.uint32]
    spare_order: NDArray[np.uint32]
    counts: NDArray[np.int32]
