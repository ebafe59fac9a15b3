"""A booster's fitted trees, which cut the table's own values."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._kernels.boosting.layout import LAST_BIN
from melonwood._model.fitted import PickledWithoutCaches
from melonwood.boosting.predictor import BinnedPredictor
from melonwood.data.schema import Matrix
from melonwood.ensemble.trees.packed import PackedTrees
from melonwood.tree.structure import Tree


@dataclass(frozen=True, eq=False)
class BoostedTrees(PickledWithoutCaches):
    """For each output, trees whose leaves hold numbers and which share one row of level keys."""

    by_output: tuple[PackedTrees, ...]

    @property
    def outputs(self) -> int:
        return len(self.by_output)

    def __len__(self) -> int:
        return sum(map(len, self.by_output))

    def __iter__(self) -> Iterator[Tree]:
        """The trees of one output after another's. A tree's value is 0 for the other outputs."""
        for output, trees in enumerate(self.by_output):
            for tree in trees:
                yield replace(tree, value=tree.value * (np.arange(self.outputs) == output))

    def totals(self, matrix: Matrix, n_jobs: int | None) -> NDArray[np.float64]:
        """Rows by outputs: the sum over the trees of each row's leaf."""
        return self._predictor.totals(matrix, n_jobs)

    @cached_property
    def _predictor(self) -> BinnedPredictor:
        return BinnedPredictor(self.by_output)

    def check(self, level_counts: NDArray[np.int64]) -> None:
        """Raise InputError unless every index that the kernels follow stays within bounds."""
        for trees in self.by_output:
            trees.check(level_counts)
            keys = trees.level_keys
            alike = trees.outputs == len(keys) == 1 and len(trees) == len(self.by_output[0])
            if not alike or keys.max(initial=0) > LAST_BIN:
                raise InputError("These are no booster's trees.")
