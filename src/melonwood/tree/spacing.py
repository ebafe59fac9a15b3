"""Preparing a ranked table for cuts that are drawn at random."""

from typing import Any

import numpy as np

from melonwood._kernels.binary.layout import Ranked
from melonwood._kernels.binary.spacing import space_keys
from melonwood._kernels.sparse.layout import SparseRanked
from melonwood._threads import slices, thread_map
from melonwood.tree.sparse_table import with_values

_BLOCK_CELLS = 1 << 20


def spaced_by_value(table: Ranked, cells: Any, threads: int) -> Ranked:
    """The table with keys that lie as far apart as their values do."""
    if isinstance(table, SparseRanked):  # Its splitter reads the values themselves.
        return with_values(table)
    rows, columns = len(table.weight), len(table.key_shift)
    # Room for four bytes a key, of which the part that narrow keys never touch costs no memory.
    spaced = table._replace(
        keys=np.zeros(columns * 4 * (rows + 2), np.uint8),
        column_bytes=4 * (rows + 2),
        key_shift=np.empty_like(table.key_shift),
    )
    # A part of a table has the whole's ranks, which may outnumber its rows.
    words = table.keys.reshape(columns, -1).view(np.uint32)
    ranks = 1 + max(
        [1 << 16, *(int(words[at].max()) for at in np.flatnonzero(table.key_shift > 1))]
    )

    def space(block: slice) -> None:
        scratch = np.empty(rows, np.int32), np.empty(ranks, np.int32), np.empty(rows)
        space_keys(cells, table, block.start, block.stop, spaced, *scratch)

    thread_map(space, slices(columns, max(1, _BLOCK_CELLS // rows), threads), threads)
    return spaced
