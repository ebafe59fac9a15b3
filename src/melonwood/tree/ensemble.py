"""The one form in which every tree model shows itself."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from melonwood._kernels.cells import cells_of
from melonwood._kernels.predict.route import WALKERS, LeafValues, Routes, add_leaves
from melonwood._model.links import Link, Numbers
from melonwood._threads import slices, thread_count, thread_map
from melonwood.data.schema import Matrix
from melonwood.data.sparse import SparseMatrix
from melonwood.tree.routing import LeafAssignment
from melonwood.tree.structure import LEAF, Tree

_BLOCK_CELLS = 1 << 16
_WALKERS_WORTH_THREADS = 20_000


class Trees(Protocol):
    """Trees in whatever layout walks them fastest."""

    @property
    def outputs(self) -> int: ...

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Tree]: ...

    def totals(self, matrix: Matrix, n_jobs: int | None) -> Numbers:
        """Rows by outputs: the sum over the trees of each row's leaf."""


@dataclass(frozen=True, eq=False)
class TreeEnsemble:
    """A tree model as `link(base + scale * sum of the trees' leaves)`.

    Get one from `as_trees()` of a fitted tree or of any ensemble of trees. Iterating gives
    each tree as a `Tree`, with the training weight and the value of every node.

    Attributes
    ----------
    trees : sized iterable of Tree
        They split the columns of the encoded rows, which the model's `encode` gives.
    link : Link
        Its `apply` turns raw scores into predictions, or into class probabilities.
    base : float or ndarray of shape (n_outputs,), default=0
        The score before any tree.
    averaged : bool, default=True
        Whether the trees are averaged, and not summed.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[0], [1], [2], [3]], [0, 0, 10, 10]
    >>> model = mw.DecisionTreeRegressor().fit(X, y)
    >>> (tree,) = ensemble = model.as_trees()
    >>> tree.weight
    array([4., 2., 2.])
    >>> ensemble.link.apply(ensemble.raw_score(model.encode([[3]])))
    array([10.])
    """

    trees: Trees
    link: Link
    base: Numbers | float = 0.0
    averaged: bool = True

    def __len__(self) -> int:
        return len(self.trees)

    def __iter__(self) -> Iterator[Tree]:
        return iter(self.trees)

    @property
    def scale(self) -> float:
        """The factor on the sum of the leaves."""
        return 1 / len(self) if self.averaged else 1.0

    def raw_score(self, matrix: Matrix, n_jobs: int | None = None) -> Numbers:
        """The scores of encoded rows before the link, of shape (n_rows, n_outputs)."""
        totals = self.trees.totals(matrix, n_jobs)
        return self.base + (totals / len(self) if self.averaged else totals)


@dataclass(frozen=True, eq=False)
class TreeList:
    """Trees that each stay in their own arrays, and are joined for speed when first walked."""

    trees: tuple[Tree, ...]
    level_counts: NDArray[np.int64]

    @property
    def outputs(self) -> int:
        return self.trees[0].value.shape[1]

    def __len__(self) -> int:
        return len(self.trees)

    def __iter__(self) -> Iterator[Tree]:
        return iter(self.trees)

    def totals(self, matrix: Matrix, n_jobs: int | None) -> Numbers:
        (rows, columns), levels = matrix.shape, self.level_counts
        totals = np.zeros((rows, self.outputs))
        if isinstance(matrix, SparseMatrix) or (joined := self._joined) is None:
            for tree in self.trees:
                totals += LeafAssignment(tree, levels, matrix, n_jobs).blend(tree.value)
            return totals
        cells = cells_of(matrix)

        def add(part: slice) -> None:
            scratch = np.empty((2, WALKERS), np.uint32), np.empty(WALKERS, np.int32)
            block = np.empty((part.stop - part.start) * columns)
            add_leaves(*joined, levels, cells, part.start, block, *scratch, totals[part])

        threads = thread_count(n_jobs) if rows * len(self) >= _WALKERS_WORTH_THREADS else 1
        thread_map(add, slices(rows, max(64, _BLOCK_CELLS // columns), threads), threads)
        return totals

    @cached_property
    def _joined(self) -> tuple[Routes, NDArray[np.int64], LeafValues] | None:
        """The routes end to end, the roots and the leaves; None if each tree is walked alone."""
        if len(self) == 1 or any(tree.mixes or tree.level_keys for tree in self):
            return None
        parts, roots, nodes, levels = [], [], 0, 0
        for tree in self:
            routes, steps = tree.routes, tree.routes.steps.copy()
            steps["first_child"] += nodes
            steps["missing_child"] += nodes
            parts.append(routes._replace(steps=steps, level_start=routes.level_start[:-1] + levels))
            roots.append(nodes)
            nodes, levels = nodes + len(tree), levels + len(tree.levels)
        # Naming the dtype keeps the records aligned, which joining them would undo.
        arrays = (np.concatenate(same, dtype=same[0].dtype) for same in zip(*parts, strict=True))
        leaves = vstack([csr_array(tree.value * (tree.column == LEAF)[:, None]) for tree in self])
        start, output = leaves.indptr.astype(np.uint32), leaves.indices.astype(np.uint32)
        return Routes(*arrays), np.array(roots), LeafValues(start, output, leaves.data)


def with_leaf_values(tree: Tree, values: Numbers) -> Tree:
    """`tree` with these `values` at its leaves, and their weighted mean at each split."""
    return replace(tree, value=tree.means_of_leaves(values), tie_order=None)
