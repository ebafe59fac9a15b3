"""The trees of an isolation forest, packed into one array."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from melonwood import limits
from melonwood._kernels.isolate import (
    BLOCK,
    CUT,
    SPAN,
    add_paths,
    add_savings,
    grow_isolation_tree,
)
from melonwood._progress import track
from melonwood._threads import slices, thread_map
from melonwood.data.schema import Matrix

# The work in one piece given to a thread: long enough to be worth it, short enough for Ctrl-C.
_STEPS_AT_ONCE = 4_000_000
_SAMPLED_AT_ONCE = 50_000


def expected_paths(most: int) -> NDArray[np.float64]:
    """c(n) for each n up to `most`: the mean number of random cuts that isolate one of n rows."""
    n = np.arange(2, most + 1)
    return np.r_[0, 0, 2 * np.cumsum(1 / (n - 1)) - 2 * (n - 1) / n]


@dataclass(frozen=True)
class Sampling:
    """How many rows and columns each tree gets."""

    rows: int
    columns: int
    replace: bool

    @property
    def depth(self) -> int:
        """The depth of a balanced tree. Rows that are still together there are not the odd ones."""
        return (self.rows - 1).bit_length()


@dataclass(frozen=True, eq=False)
class IsolationTrees:
    """All nodes, tree after tree, as `_kernels.isolate.CUT` describes them."""

    cuts: NDArray[np.void]
    roots: NDArray[np.uint32]
    depth: int

    def __post_init__(self) -> None:
        cuts, roots = self.cuts, self.roots
        if cuts.dtype != CUT or cuts.ndim != 1 or roots.ndim != 1 or not 0 <= self.depth <= 32:
            raise ValueError("the isolation trees are of the wrong shape")
        reached = cuts["child"].astype(np.int64) + (cuts["low"] <= cuts["high"])
        if max(reached.max(), roots.max()) >= len(cuts):
            raise ValueError("an isolation tree leads to a node that does not exist")
        if not 0 <= cuts["path"].min() <= cuts["path"].max() < 100:
            raise ValueError("an isolation tree has a path of impossible length")

    @classmethod
    def grow(
        cls,
        matrix: Matrix,
        is_category: NDArray[np.bool_],
        sampling: Sampling,
        count: int,
        seed: int,
        threads: int,
    ) -> Self:
        """Grow `count` trees."""
        most = count * 2 * sampling.rows
        remedy = "Lower n_estimators or max_samples."
        limits.require_within(most, limits.MAX_MODEL_BYTES // CUT.itemsize, "nodes", remedy)
        expected = expected_paths(sampling.rows)

        def grow_some(part: slice) -> list[NDArray[np.void]]:
            spans, cuts = np.empty(2 * sampling.rows, SPAN), np.empty(2 * sampling.rows, CUT)
            random, trees = np.random.default_rng([seed, part.start]), []
            states = random.bit_generator.random_raw((part.stop - part.start, 2))
            columns = np.arange(len(is_category))
            for state in states:
                rows = random.choice(len(matrix), sampling.rows, sampling.replace, shuffle=False)
                if sampling.columns < len(is_category):
                    columns = random.choice(len(is_category), sampling.columns, replace=False)
                size = grow_isolation_tree(
                    matrix, is_category, rows, columns, sampling.depth, expected, state, spans, cuts
                )
                trees.append(cuts[:size].copy())
            return trees

        # The parts do not depend on the threads, so neither do the trees.
        parts = slices(count, max(1, _SAMPLED_AT_ONCE // sampling.rows))
        trees = [tree for some in thread_map(grow_some, parts, threads) for tree in some]
        sizes = np.array([len(tree) for tree in trees], np.uint32)
        cuts, roots = np.concatenate(trees, dtype=CUT), sizes.cumsum(dtype=np.uint32) - sizes
        cuts["child"] += np.repeat(roots, sizes)
        return cls(cuts, roots, sampling.depth)

    @property
    def usual_path(self) -> float:
        """c(ψ), for the ψ rows of a tree."""
        return float(self.cuts["path"][self.roots[0]])

    def paths(self, matrix: Matrix, threads: int) -> NDArray[np.float64]:
        """Each row's mean path length."""
        return self._average(add_paths, matrix, np.zeros(len(matrix)), threads)

    def savings(self, matrix: Matrix, threads: int) -> NDArray[np.float64]:
        """By how much each column's cuts make each row's path shorter than `usual_path`."""
        return self._average(add_savings, matrix, np.zeros(matrix.shape), threads)

    def _average(
        self, add: Callable[..., None], matrix: Matrix, totals: NDArray[Any], threads: int
    ) -> NDArray[np.float64]:
        cuts = self.cuts.view(CUT)  # A loaded dtype is equal, but Numba would compile for it again.
        most = max(BLOCK, _STEPS_AT_ONCE // (len(self.roots) * (self.depth + 1)))
        parts = slices(len(matrix), most, threads if len(matrix) > most // 4 else 1)
        with track("Scoring", len(matrix)) as advance:

            def add_part(part: slice) -> None:
                nodes = np.empty(BLOCK, np.uint32)
                add(matrix, part.start, cuts, self.roots, self.depth, nodes, totals[part])
                advance(part.stop - part.start)

            thread_map(add_part, parts, threads)
        totals /= len(self.roots)
        return totals
