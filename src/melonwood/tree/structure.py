"""A fitted single tree, binary or multiway, as flat arrays."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from melonwood._errors import InputError
from melonwood._kernels.predict.route import LAST_BIT, STEP, Routes
from melonwood._kernels.predict.upward import add_to_parents
from melonwood._model.fitted import PickledWithoutCaches
from melonwood.data.sparse import renumbered

LEAF = -1  # In place of a column
MIXED = -1  # In place of a branch

_TYPES = {
    np.int32: ["column", "missing_branch", "first_child", "child_count", "levels", "level_branch"],
    np.int64: ["level_start"],
    np.float64: ["threshold", "weight", "value", "impurity"],
}
TIE = 1e-9  # Fractions of rows add up to a tie only within rounding.


@dataclass(frozen=True, eq=False)
class Tree(PickledWithoutCaches):
    """One entry for each node. The root is node 0; siblings are adjacent, after their parent.

    A split on a number sends `value <= threshold` down branch 0 and the rest down branch 1. A
    split on a category lists the levels that it knows in `levels[level_start[node] :
    level_start[node + 1]]`, in rising order, with their branches in `level_branch`. Missing
    values, and levels that are not listed, take `missing_branch`, or all branches by weight if
    that is `MIXED`.

    A multiway split has a leaf for each of its column's levels that no training row brought to
    it. One last child of weight 0, the empty branch, stands for all of them, so that a column's
    number of levels does not multiply the size of the tree.

    A forest's tree lists no levels. It gives each level one number, and cuts that as it would any
    other: `level_keys[column][0]` for a missing value, and `[1 + code]` for a level.
    """

    column: NDArray[np.int32]  # LEAF for a leaf
    threshold: NDArray[np.float64]
    missing_branch: NDArray[np.int32]
    first_child: NDArray[np.int32]
    child_count: NDArray[np.int32]
    level_start: NDArray[np.int64]  # One longer than the others.
    levels: NDArray[np.int32]
    level_branch: NDArray[np.int32]
    weight: NDArray[np.float64]  # Of the training rows that reach the node.
    value: NDArray[np.float64]  # Nodes by classes: the probabilities; or by targets: the means.
    impurity: NDArray[np.float64]  # For each unit of weight; entropy is in bits.
    tie_order: NDArray[np.int64] | None = None  # The first of tied classes wins. None: as sorted.
    unit: float = 1.0  # `impurity` is in squares of this, where those of 1 would be out of range.
    level_keys: dict[int, NDArray[np.uint16]] | None = None
    rows: NDArray[np.int32] | None = None  # How many training rows reach the node, if known.
    target_impurities: NDArray[np.float64] | None = None  # Of several numbers, each one's own

    def __post_init__(self) -> None:
        self._check_shapes()
        self._check_children()
        self._check_levels()
        _require(np.isfinite(self.value).all(), "finite values")
        _require(0 < self.unit < math.inf, "a positive unit")
        weight = self.weight
        _require(((weight >= 0) & (weight < np.inf)).all(), "finite weights, none negative")
        _require(weight[0] > 0 and (weight[self.splits] > 0).all(), "some weight at each split")

    def __len__(self) -> int:
        return len(self.column)

    @cached_property
    def winners(self) -> NDArray[np.int64]:
        """Each node's class."""
        return self.winners_among(self.value)

    def winners_among(self, probabilities: NDArray[np.float64]) -> NDArray[np.int64]:
        """The most probable class of each row."""
        tied = probabilities >= probabilities.max(axis=1, keepdims=True) - TIE
        if self.tie_order is None:
            return tied.argmax(axis=1)
        return self.tie_order[tied[:, self.tie_order].argmax(axis=1)]

    @cached_property
    def splits(self) -> NDArray[np.intp]:
        """The nodes that are not leaves."""
        return np.flatnonzero(self.column != LEAF)

    @cached_property
    def parent(self) -> NDArray[np.int32]:
        """Each node's parent. The root is its own."""
        counts = self.child_count[self.splits]
        parent = np.zeros(len(self), np.int32)
        parent[ranges(self.first_child[self.splits], counts)] = np.repeat(self.splits, counts)
        return parent

    @cached_property
    def depth(self) -> NDArray[np.int64]:
        return self.along_paths(np.add, np.minimum(np.arange(len(self)), 1))

    @cached_property
    def mixes(self) -> bool:
        """Whether a missing value can send a row down several branches."""
        return bool((self.missing_branch[self.splits] == MIXED).any())

    @cached_property
    def heaviest_branch(self) -> NDArray[np.int32]:
        """At each split, the branch with the most training weight; the first on ties."""
        most = np.zeros(len(self))
        np.maximum.at(most, self.parent[1:], self.weight[1:])
        heavy = 1 + np.flatnonzero(self.weight[1:] >= most[self.parent[1:]] * (1 - 1e-9))
        branch = np.full(len(self), len(self), np.int32)
        above = self.parent[heavy]
        np.minimum.at(branch, above, (heavy - self.first_child[above]).astype(np.int32))
        return branch

    @cached_property
    def routes(self) -> Routes:
        return self._routes(self.missing_branch)

    @cached_property
    def single_routes(self) -> Routes:
        """The routes on which a row takes the heaviest branch, where it would be mixed."""
        if not self.mixes:
            return self.routes
        return self._routes(
            np.where(self.missing_branch == MIXED, self.heaviest_branch, self.missing_branch)
        )

    @cached_property
    def narrowed(self) -> "tuple[NDArray[np.integer], Tree]":
        """The columns that the tree reads, and the same tree for a table of only those."""
        used, column = renumbered(self.column)
        return used, replace(self, column=column)

    @property
    def listed_levels(self) -> NDArray[np.int64]:
        return np.diff(self.level_start)

    @property
    def falls(self) -> NDArray[np.float64]:
        """By how much each of `splits` lowers the impurity, times the weight."""
        risk = self.weight * self.impurity
        return np.maximum(risk - self.over_children(risk), 0)[self.splits]

    def paths_to(self, nodes: NDArray[Any]) -> Any:
        """A sparse array with a row for each of `nodes`: 1 for each node from the root to it."""
        ends = np.cumulative_sum(self.depth[nodes] + 1, include_initial=True)
        passed, places = np.zeros(ends[-1], np.int64), ends[1:] - 1
        while len(nodes):
            passed[places] = nodes
            nodes, places = self.parent[nodes[nodes > 0]], places[nodes > 0] - 1
        return csr_array((np.ones_like(passed), passed, ends), (len(ends) - 1, len(self)))

    def in_unit(self, unit: float) -> "Tree":
        """The same tree with its impurities in squares of `unit`."""
        if unit == self.unit:
            return self
        factor, own = (self.unit / unit) ** 2, self.target_impurities
        own = None if own is None else own * factor
        return replace(self, impurity=self.impurity * factor, target_impurities=own, unit=unit)

    def children(self, node: int) -> range:
        first = int(self.first_child[node])
        return range(first, first + int(self.child_count[node]) * (self.column[node] != LEAF))

    def as_leaves(self, level_counts: NDArray[np.int64]) -> NDArray[np.float64]:
        """How many leaves each node is, if it is not split: 1, or more for an empty branch."""
        counts = np.ones(len(self))
        above = self.parent[self.weight == 0]
        absent = level_counts[self.column[above]] - self.listed_levels[above]
        counts[self.weight == 0] = np.maximum(absent, 1)
        return counts

    def over_children(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """The sum of `values` over each node's children."""
        return np.bincount(self.parent[1:], values[1:], len(self)).astype(np.float64)

    def over_subtrees(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """The sum of `values` (an entry or a row for each node) over each node's subtree."""
        totals = np.array(values, np.float64, order="C")
        add_to_parents(np.require(self.parent, requirements="W"), totals.reshape(len(self), -1))
        return totals

    def means_of_leaves(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """`values`, a row for each node, with each split's the weighted mean of its leaves'."""
        weights = np.where(self.column == LEAF, self.weight, 0)[:, None]
        means, splits = values.astype(np.float64), self.splits
        sums, totals = self.over_subtrees(weights * means), self.over_subtrees(weights)
        means[splits] = sums[splits] / totals[splits]
        return means

    def along_paths(self, combine: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """`values` combined from the root down to each node. The root's may count many times."""
        ancestor = self.parent
        while True:  # Each pass doubles the stretch of path that a node has heard from.
            values = combine(values, values[ancestor])
            if not ancestor.any():
                return values
            ancestor = ancestor[ancestor]

    def keeping(self, splits: NDArray[np.bool_]) -> "Tree":
        """The tree that is left when every node not marked in `splits` becomes a leaf."""
        splits = self.along_paths(np.logical_and, splits & (self.column != LEAF))
        kept = splits[self.parent]
        kept[0] = True
        listed, by_target = np.repeat(splits, self.listed_levels), self.target_impurities
        first_child = (np.cumsum(kept) - 1)[np.where(splits, self.first_child, 0)]
        return replace(
            self,
            column=np.where(splits, self.column, LEAF)[kept],
            threshold=self.threshold[kept],
            missing_branch=self.missing_branch[kept],
            first_child=first_child[kept].astype(np.int32),
            child_count=(self.child_count * splits)[kept],
            level_start=np.cumulative_sum(
                (self.listed_levels * splits)[kept], include_initial=True
            ),
            levels=self.levels[listed],
            level_branch=self.level_branch[listed],
            weight=self.weight[kept],
            value=self.value[kept],
            impurity=self.impurity[kept],
            rows=None if self.rows is None else self.rows[kept],
            target_impurities=None if by_target is None else by_target[kept],
        )

    def _routes(self, missing_branch: NDArray[np.int32]) -> Routes:
        steps, itself = np.empty(len(self), STEP), np.arange(len(self))
        is_leaf, listed = self.column == LEAF, self.listed_levels
        steps["threshold"] = np.where(is_leaf | (listed > 0), np.inf, self.threshold)
        steps["column"] = np.where(is_leaf, 0, self.column)
        steps["first_child"] = np.where(is_leaf, itself, self.first_child)
        stays = is_leaf | (missing_branch == MIXED)
        steps["missing_child"] = np.where(stays, itself, self.first_child + missing_branch)
        steps["right_levels"], has_bits = self._level_bits()
        steps["level_count"] = np.where(has_bits, 0, listed)
        # Copies, since the read-only arrays of a memory-mapped model would compile again.
        copies = map(np.array, (self.level_start, self.levels, self.level_branch, self.child_count))
        return Routes._make([steps, *copies, self.weight / self.weight[self.parent]])

    def _level_bits(self) -> tuple[NDArray[np.uint64], NDArray[np.bool_]]:
        """`STEP`'s `right_levels`, and the splits that they describe in full."""
        listed = self.listed_levels
        owner = np.repeat(np.arange(len(self)), listed)
        fits = (listed > 0) & (self.child_count == 2) & (self.missing_branch != MIXED)
        fits[owner[self.levels >= LAST_BIT]] = False
        bits = np.where(fits & (self.missing_branch == 1), ~np.uint64(0), np.uint64(0))
        apart = fits[owner] & (self.level_branch != self.missing_branch[owner])
        np.bitwise_xor.at(bits, owner[apart], np.uint64(1) << self.levels[apart].astype(np.uint64))
        return bits, fits

    def _check_shapes(self) -> None:
        nodes, levels = len(self.column), len(self.levels)
        lengths = {"level_start": nodes + 1, "levels": levels, "level_branch": levels}
        for dtype, names in _TYPES.items():
            for name in names:
                array = getattr(self, name)
                fits = array.dtype == dtype and array.ndim == (2 if name == "value" else 1)
                _require(fits and len(array) == lengths.get(name, nodes), f"a well-formed {name}")
        _require(self.value.size > 0 and self.column.min() >= LEAF, "nodes with columns")
        _require(self.rows is None or self.rows.shape == (nodes,), "a count of rows for each node")
        if self.target_impurities is not None:
            _require(self.target_impurities.shape == self.value.shape, "each target's impurities")
        if self.tie_order is not None:
            classes = np.arange(self.value.shape[1])
            _require(np.array_equal(np.sort(self.tie_order), classes), "an order of its classes")

    def _check_children(self) -> None:
        first, counts = self.first_child[self.splits], self.child_count[self.splits]
        _require((counts >= 2).all() and counts.sum() == len(self) - 1, "a branch for each node")
        _require(((first > self.splits) & (first <= len(self) - counts)).all(), "ordered nodes")
        reached = np.zeros(len(self), np.bool_)
        reached[ranges(first, counts)] = True
        _require(reached[1:].all(), "one parent for each node")
        missing = self.missing_branch[self.splits]
        _require(((missing >= MIXED) & (missing < counts)).all(), "a branch for missing values")

    def _check_levels(self) -> None:
        starts, listed = self.level_start, self.listed_levels
        spanned = starts[0] == 0 and starts[-1] == len(self.levels)
        _require(spanned and (starts[1:] >= starts[:-1]).all(), "levels in order of node")
        _require(not listed[self.column == LEAF].any(), "no levels at a leaf")
        _require((self.child_count[self.splits][listed[self.splits] == 0] == 2).all(), "two sides")
        owner = np.repeat(np.arange(len(self)), listed)
        rising = (np.diff(self.levels) > 0) | (np.diff(owner) > 0)
        _require(rising.all() and (self.levels >= 0).all(), "levels in rising order")
        within = (self.level_branch >= 0) & (self.level_branch < self.child_count[owner])
        _require(within.all(), "a branch for each level")
        for column, keys in (self.level_keys or {}).items():
            formed = column >= 0 and keys.dtype == np.uint16 and keys.ndim == 1 and len(keys) > 0
            _require(formed and not len(self.levels), "well-formed level_keys, in place of levels")


def ranges(starts: NDArray[Any], counts: NDArray[Any]) -> NDArray[np.int64]:
    """`range(start, start + count)` for each pair, end to end."""
    return np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise InputError(f"This is not a valid tree: it lacks {what}.")
