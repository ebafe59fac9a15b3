"""The one form in which every tree model shows itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from melonwood._model.links import Link, Numbers
from melonwood.data.schema import Matrix
from melonwood.tree.routing import LeafAssignment
from melonwood.tree.structure import Tree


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

    Get one from `as_trees()` of a fitted tree, forest or ensemble of bagged trees. Iterating gives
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
    """Trees that each stay in their own arrays."""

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
        totals = np.zeros((len(matrix), self.outputs))
        for tree in self.trees:
            totals += LeafAssignment(tree, self.level_counts, matrix, n_jobs).blend(tree.value)
        return totals
