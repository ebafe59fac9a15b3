"""Sending rows down packed trees: which kernel walks them, in what blocks, on how many threads."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.cells import Cells, cells_of
from melonwood._kernels.predict.walk import make_space, walk
from melonwood._kernels.predict.walk_rows import room_needed, walk_rows
from melonwood._kernels.sparse.cells import sparse_cells_of
from melonwood._kernels.sparse.walk import walk_sparse_rows
from melonwood._threads import slices, thread_count, thread_map
from melonwood.data.schema import Matrix
from melonwood.data.sparse import SparseMatrix, map_blocks

if TYPE_CHECKING:
    from melonwood.ensemble.trees.packed import PackedTrees

# A row is a few microseconds' work, so threads start to pay at about this many walkers.
_LEAST_THREADED = 20_000
_FEW_ROWS = 24  # Fewer take longer to copy into a block than it saves.
_LEAST_BLOCK = 64
# Wider sparse rows are not filled in. They go down a few trees at a time, which stay in the cache.
_MOST_FILLED_COLUMNS, _LEAST_TOGETHER, _CACHED_BYTES = 256, 16, 1 << 21
_TASK_WALKERS = 1 << 18


def walk_trees(
    trees: "PackedTrees",
    matrix: Matrix,
    n_jobs: int | None,
    skip: NDArray[np.bool_],
    leaves: NDArray[np.int32],
    totals: NDArray[np.float64],
) -> None:
    """`PackedTrees.walk`: a row at a time or in blocks, by the table's shape and storage."""
    if not isinstance(matrix, np.ndarray):  # Asking for SciPy's class takes a microsecond.
        _walk_sparse(trees, matrix, n_jobs, skip, leaves, totals)
        return
    cells, rows, out = cells_of(matrix), len(matrix), (skip, leaves, totals)
    if rows < _FEW_ROWS:
        _walk_rows(trees, cells, out, slice(0, rows))
        return
    threads = threads_for(rows * len(trees), n_jobs)
    work = partial(_walk_block, trees, cells, out)
    thread_map(work, slices(rows, _block_rows(trees, matrix), threads), threads)


def threads_for(walkers: int, n_jobs: int | None) -> int:
    """How many threads are worth starting for so many pairs of tree and row."""
    return thread_count(n_jobs) if walkers >= _LEAST_THREADED else 1


def _walk_rows(trees: "PackedTrees", cells: Cells, out: tuple[Any, Any, Any], rows: slice) -> None:
    room = np.empty(room_needed(len(trees), len(trees.level_start) - 1))
    walk_rows(trees.arrays, cells, rows.start, rows.stop, room, *out)


def _walk_block(trees: "PackedTrees", cells: Cells, out: tuple[Any, Any, Any], rows: slice) -> None:
    dtype = (cells.single if len(cells.single) else cells.double).dtype
    space = make_space(rows.stop - rows.start, len(trees.level_start) - 1, dtype)
    walk(trees.arrays, trees.crown_weights, cells, rows.start, rows.stop, space, *out)


def _walk_sparse(
    trees: "PackedTrees",
    matrix: SparseMatrix,
    n_jobs: int | None,
    skip: NDArray[np.bool_],
    leaves: NDArray[np.int32],
    totals: NDArray[np.float64],
) -> None:
    rows, columns = matrix.shape
    threads = threads_for(rows * len(trees), n_jobs)

    def walk_block(part: slice, block: Matrix) -> None:
        reached = leaves[:, part].copy()
        walk_trees(trees, block, 1, skip[:, part].copy(), reached, totals[part])
        leaves[:, part] = reached

    def walk_each(part: slice) -> None:
        cells, room = sparse_cells_of(matrix), np.zeros(room_needed(len(trees), columns))
        cached = max(_LEAST_TOGETHER, _CACHED_BYTES * len(trees) // trees.nodes.nbytes)
        for some in slices(len(trees), len(trees) if rows < _FEW_ROWS else cached):
            forest = trees if some == slice(0, len(trees)) else trees[some]
            out = skip[some], leaves[some], totals
            walk_sparse_rows(forest.arrays, cells, part.start, part.stop, room, *out)

    if columns <= _MOST_FILLED_COLUMNS:
        map_blocks(walk_block, matrix, np.arange(columns), threads)
    else:
        thread_map(walk_each, slices(rows, 1 + _TASK_WALKERS // len(trees), threads), threads)


def _block_rows(trees: "PackedTrees", matrix: Matrix) -> int:
    """Enough rows to repay bringing a tree into the cache, yet few enough to stay there."""
    tree_bytes = trees.nodes.nbytes // len(trees)
    block_bytes = min(max(1 << 18, 64 * tree_bytes), 1 << 23)
    return max(_LEAST_BLOCK, block_bytes // (matrix.itemsize * (matrix.shape[1] + 1)))
