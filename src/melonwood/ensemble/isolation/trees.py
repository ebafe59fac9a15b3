"""The trees of an isolation forest, packed into one array."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from melonwood import limits
from melonwood._errors import InputError
from melonwood._kernels.cells import cells_of
from melonwood._kernels.isolation.grow import SPAN, Sampling, Scratch, grow_isolation_trees
from melonwood._kernels.isolation.score import CUT, add_paths, add_savings
from melonwood._kernels.isolation.sparse import StoredCells
from melonwood._kernels.lanes import WIDTH
from melonwood._threads import slices, thread_map
from melonwood.data.schema import Matrix
from melonwood.data.sparse import SparseMatrix, dense_blocks, renumbered
from melonwood.ensemble.trees.packed import copy_records, starts_of
from melonwood.tree.ensemble import with_leaf_values
from melonwood.tree.structure import LEAF, Tree

# The rows in the samples that a thread takes at once: few enough for Ctrl-C.
_SAMPLED_AT_ONCE = 100_000
# Rows go down the trees in blocks, which are to stay in the cache.
_BLOCK_ROWS = 256
_BLOCK_BYTES = 1 << 18


def expected_paths(most: int) -> NDArray[np.float64]:
    """c(n) for each n up to `most`: the mean number of random cuts that isolate one of n rows."""
    n = np.arange(2, most + 1)
    return np.r_[0, 0, 2 * np.cumsum(1 / (n - 1)) - 2 * (n - 1) / n]


@dataclass(frozen=True, eq=False)
class IsolationTrees:
    """All nodes, tree after tree, as `_kernels.isolation.score.CUT` describes them."""

    cuts: NDArray[np.void]
    roots: NDArray[np.uint32]
    depth: int

    def __post_init__(self) -> None:
        cuts, roots = self.cuts, self.roots
        if cuts.dtype != CUT or cuts.ndim != 1 or roots.ndim != 1 or not 0 <= self.depth <= 32:
            raise InputError("the isolation trees are of the wrong shape")
        reached = cuts["child"].astype(np.int64) + (cuts["low"] <= cuts["high"])
        if max(reached.max(), roots.max()) >= len(cuts):
            raise InputError("an isolation tree leads to a node that does not exist")
        if not 0 <= cuts["path"].min() <= cuts["path"].max() < 100:
            raise InputError("an isolation tree has a path of impossible length")

    @classmethod
    def grow(
        cls,
        matrix: Matrix,
        is_category: NDArray[np.bool_],
        sampling: Sampling,
        count: int,
        first_seed: int,
        threads: int,
    ) -> Self:
        """Grow `count` trees, each from the next seed."""
        most = count * 2 * sampling.rows
        remedy = "Lower n_estimators or max_samples."
        limits.require_within(most, limits.MAX_MODEL_BYTES // CUT.itemsize, "nodes", remedy)
        is_sparse, expected = isinstance(matrix, SparseMatrix), expected_paths(sampling.rows)
        shared: Any = StoredCells.of(matrix) if is_sparse else cells_of(matrix)
        sizes = np.empty(count, np.uint32)

        def grow_some(trees: slice) -> NDArray[np.void]:
            scratch, own = _make_scratch(len(matrix), len(is_category), sampling.rows), sizes[trees]
            cuts = np.empty(len(own) * 2 * sampling.rows, CUT)
            seed, cells = first_seed + trees.start, shared.for_a_thread() if is_sparse else shared
            grow_isolation_trees(cells, is_category, sampling, expected, seed, scratch, cuts, own)
            return cuts[: own.sum()]

        parts = slices(count, max(1, _SAMPLED_AT_ONCE // sampling.rows), threads)
        cuts = copy_records(*thread_map(grow_some, parts, threads))
        roots = sizes.cumsum(dtype=np.uint32) - sizes
        cuts["child"] += np.repeat(roots, sizes)
        return cls(cuts, roots, sampling.depth)

    def __len__(self) -> int:
        return len(self.roots)

    def then(self, later: Self) -> Self:
        """These trees, and after them others of the same depth."""
        cuts = copy_records(self.cuts, later.cuts)
        cuts["child"][len(self.cuts) :] += len(self.cuts)
        return replace(self, cuts=cuts, roots=np.append(self.roots, later.roots + len(self.cuts)))

    @property
    def usual_path(self) -> float:
        """c(ψ), for the ψ rows of a tree."""
        return float(self.cuts["path"][self.roots[0]])

    @property
    def effective_columns(self) -> float:
        """How many columns the cuts are spread over. One that is seldom cut counts for little."""
        cuts = np.bincount(self.cuts["column"][self.cuts["low"] <= self.cuts["high"]]) * 1.0
        return float(cuts.sum() ** 2 / (cuts**2).sum()) if len(cuts) else 1.0

    def paths(self, matrix: Matrix, rows: slice) -> NDArray[np.float64]:
        """The mean path length of each of these rows."""
        if not isinstance(matrix, SparseMatrix):
            return self._average(add_paths, matrix, rows, ())
        columns, trees = self._narrowed()
        blocks = (block for _, block in dense_blocks(matrix, columns, rows))
        return np.concatenate([trees.paths(block, slice(0, len(block))) for block in blocks])

    def _narrowed(self) -> tuple[NDArray[np.integer], Self]:
        """The columns that are cut, and the same trees for a table of only those."""
        cuts = copy_records(self.cuts)
        columns, cuts["column"] = renumbered(cuts["column"].astype(np.int32))
        return columns, replace(self, cuts=cuts)

    def savings(self, matrix: Matrix, rows: slice) -> NDArray[np.float64]:
        """By how much each column's cuts make each row's path shorter than `usual_path`."""
        return self._average(add_savings, matrix, rows, matrix.shape[1:])

    def unpacked(self, sampled: int) -> tuple[Tree, ...]:
        """The trees in the common form, given the number of rows that each was grown on."""
        return tuple(self.tree(number, sampled) for number in range(len(self)))

    def tree(self, number: int, sampled: int) -> Tree:
        """One of `unpacked`."""
        root, end = np.append(self.roots, len(self.cuts))[number : number + 2].tolist()
        return _as_tree(self.cuts[root:end], root, expected_paths(sampled))

    def _average(
        self, add: Callable[..., None], matrix: Matrix, rows: slice, shape: tuple[int, ...]
    ) -> NDArray[np.float64]:
        cuts = self.cuts.view(CUT)  # A loaded dtype is equal, but Numba would compile for it again.
        block = min(_BLOCK_ROWS, max(WIDTH, _BLOCK_BYTES // matrix[0].nbytes))
        totals = np.zeros((rows.stop - rows.start, *shape))
        matrix = matrix.view()
        matrix.setflags(write=False)  # Numba would compile again for one that can be written.
        add(matrix, rows.start, cuts, self.roots, self.depth, np.empty(block, np.uint32), totals)
        totals /= len(self.roots)
        return totals


def drawn(
    seed: int, shape: tuple[int, int], sampling: Sampling
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The rows and the columns that the tree of this seed drew from a table of this shape."""
    scratch, cuts = _make_scratch(*shape, sampling.rows), np.empty(1, CUT)
    # A tree of no depth draws them in the same way, and reads no cell.
    cells, no_category = cells_of(np.empty((1, 1))), np.zeros(1, np.bool_)
    stump, expected = sampling._replace(depth=0), expected_paths(sampling.rows)
    grow_isolation_trees(
        cells, no_category, stump, expected, seed, scratch, cuts, np.empty(1, np.uint32)
    )
    return np.sort(scratch.rows[: sampling.rows]), np.sort(scratch.columns[: sampling.columns])


def _as_tree(cuts: NDArray[np.void], root: int, expected: NDArray[np.float64]) -> Tree:
    # Cells within a cut take its second child, but those under a threshold take the first.
    order, lower = np.arange(len(cuts)), cuts["child"][cuts["low"] == -np.inf] - root
    order[lower], order[lower + 1] = lower + 1, lower
    cuts = cuts[order]
    low, high = cuts["low"], cuts["high"]
    is_split, is_level = low <= high, (low == high) & np.isfinite(low)
    with np.errstate(over="ignore"):
        threshold = np.where(low == -np.inf, high, np.nextafter(low, -np.inf))
    tree = Tree(
        column=np.where(is_split, cuts["column"].astype(np.int32), LEAF),
        threshold=threshold,
        missing_branch=(low == -np.inf).astype(np.int32),
        first_child=(cuts["child"] - root).astype(np.int32),
        child_count=is_split * np.int32(2),
        level_start=starts_of(is_level),
        levels=low[is_level].astype(np.int32),
        level_branch=np.ones(is_level.sum(), np.int32),
        weight=np.ones(len(cuts)),
        value=np.zeros((len(cuts), 1)),
        impurity=np.full(len(cuts), np.nan),
    )
    # A node's path is its depth plus the expected path for its rows, which gives their number.
    rows = np.interp(cuts["path"] - tree.depth, expected[1:], np.arange(1, len(expected))).round()
    return with_leaf_values(replace(tree, weight=rows), cuts["path"][:, None])


def _make_scratch(rows: int, columns: int, sampled: int) -> Scratch:
    return Scratch(
        rows=np.empty(sampled + 2 * WIDTH, np.int32),
        spare_rows=np.empty(sampled + 2 * WIDTH, np.int32),
        values=np.empty(sampled + 2 * WIDTH),
        columns=np.empty(columns, np.int32),
        is_drawn=np.zeros(rows, np.bool_),
        spans=np.empty(2 * sampled, SPAN),
        random=np.empty(2, np.uint64),
    )
