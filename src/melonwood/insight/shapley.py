"""Exact Shapley values of a model's raw scores: a sum of trees, or a linear model."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy.special import roots_sh_legendre

from melonwood._kernels.lanes import WIDTH
from melonwood._kernels.predict.shapley import (
    PATH_STEP,
    SHAPLEY_NODE,
    SHAPLEY_TREE,
    PathState,
    TreeBatch,
    add_shapley_values,
)
from melonwood._model.links import Numbers
from melonwood._threads import slices, thread_map
from melonwood.data.schema import Matrix, Schema
from melonwood.tree.ensemble import TreeEnsemble, Trees
from melonwood.tree.structure import LEAF, Tree

# A call of the kernel takes a batch and this many groups of rows, in about a tenth of a second.
_BATCH_NODES, _GROUPS_PER_CALL = 1 << 16, 16
_VISITS_WORTH_THREADS = 10_000

_quadrature = functools.cache(roots_sh_legendre)
# Laying trees out takes as long as explaining dozens of rows, so it is kept while they live.
_layouts: "WeakKeyDictionary[Trees, list[_Batch]]" = WeakKeyDictionary()


class Game(Protocol):
    """A model's raw scores as a game whose players are the table's columns."""

    mean: Numbers
    """The scores when no column is known, of shape (n_outputs,)."""

    def shapley_values(self, matrix: Matrix, slopes: Numbers) -> Numbers:
        """Rows by columns: the values of the scores' sum, weighted by each row's `slopes`."""


class LinearGame:
    """A column that is not known adds what it did on average in training."""

    def __init__(self, model: Any) -> None:
        self._model, self.mean = model, model.intercept_ + model.mean_scores_.sum(axis=0)

    def shapley_values(self, matrix: Matrix, slopes: Numbers) -> Numbers:
        model, values = self._model, np.empty(matrix.shape)
        for rows in slices(len(matrix), max(1, len(matrix) // len(self.mean))):
            gains = model.feature_scores(matrix[rows]) - model.mean_scores_
            values[rows] = np.einsum("rfo,ro->rf", gains, slopes[rows])
        return model.schema_.by_column(values)


class TreeGame:
    """At a split on a column that is not known, a row takes each branch as training rows did."""

    def __init__(self, ensemble: TreeEnsemble, schema: Schema, threads: int) -> None:
        if ensemble.trees not in _layouts:
            _layouts[ensemble.trees] = [_Batch.of(some, schema) for some in _batched(ensemble)]
        self._batches, self._scale = _layouts[ensemble.trees], ensemble.scale
        self._schema, self._threads = schema, threads
        means = np.sum([batch.mean for batch in self._batches], axis=0)
        self.mean: Numbers = ensemble.base + self._scale * means

    def shapley_values(self, matrix: Matrix, slopes: Numbers) -> Numbers:
        cells, weights, width = _in_lanes(matrix), _in_lanes(slopes), len(self._schema.columns)
        players = self._schema.sources.astype(np.int64)
        totals = np.zeros((len(cells), width, WIDTH))
        flat, wanted = totals.reshape(len(cells), -1), slopes.any(axis=0)

        def add(batch: _Batch, trees: NDArray[np.void], part: slice) -> None:
            path = batch.new_path(width)
            add_shapley_values(
                batch.arrays, trees, players, cells[part], weights[part], path, flat[part]
            )

        for batch in self._batches:
            trees = batch.trees[batch.outputs[:, wanted].any(axis=1)]
            is_large = len(batch.arrays.nodes) * len(cells) >= _VISITS_WORTH_THREADS
            threads = self._threads if is_large else 1
            parts = slices(len(cells), _GROUPS_PER_CALL, threads)
            thread_map(functools.partial(add, batch, trees), parts, threads)
        return self._scale * totals.transpose(0, 2, 1).reshape(-1, width)[: len(matrix)]


@dataclass(frozen=True, eq=False)
class _Batch:
    """Some trees as the kernel takes them."""

    arrays: TreeBatch
    trees: NDArray[np.void]
    outputs: NDArray[np.bool_]  # Trees by outputs: whether the tree can move that score
    mean: Numbers  # The sum of the trees' means
    depth: int

    @classmethod
    def of(cls, trees: list[Tree], schema: Schema) -> "_Batch":
        def joined(name: str) -> NDArray[Any]:
            return np.concatenate([getattr(tree, name) for tree in trees])

        sizes = [len(tree) for tree in trees]
        roots, owner = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(trees)), sizes)
        nodes = np.zeros(len(owner), SHAPLEY_NODE)
        for name in "threshold", "column", "first_child", "missing_branch":
            nodes[name] = joined(name)
        column, is_leaf = nodes["column"], nodes["column"] == LEAF
        nodes["child_count"] = joined("child_count") * ~is_leaf

        # A forest keeps its weights in single precision, so that children's do not quite add up.
        weight = np.concatenate([t.over_subtrees(t.weight * (t.column == LEAF)) for t in trees])
        parent = joined("parent") + roots[owner]
        nodes["fraction"] = weight / weight[parent]
        empty = parent[weight == 0]
        nodes["level_count"][empty] = schema.level_counts[column[empty]]

        values = joined("value") * is_leaf[:, None]
        leaf, output = np.nonzero(values)
        listed, entries = joined("listed_levels"), np.bincount(leaf, minlength=len(nodes))
        nodes["count"] = listed + entries
        nodes["start"] = np.where(is_leaf, entries.cumsum() - entries, listed.cumsum() - listed)
        keys, key_start = _joined_keys(trees, len(schema.sources))
        if len(keys):
            keyed = np.flatnonzero(~is_leaf & (key_start[owner, column] >= 0))
            nodes["start"][keyed] = key_start[owner[keyed], column[keyed]]
            nodes["count"][keyed] = -1

        # With n players on a path the polynomial's degree is n - 1, which n / 2 points integrate.
        depths = np.maximum.reduceat(joined("depth"), roots)
        width = len(schema.columns)
        plays = np.unique(owner[~is_leaf] * width + schema.sources[column[~is_leaf]])
        players = np.bincount(plays // width, minlength=len(trees))
        counts = (np.minimum(depths, players).clip(1) + 1) // 2
        points, point_weights = np.concatenate([_quadrature(n) for n in counts.tolist()], axis=1)
        records = np.empty(len(trees), SHAPLEY_TREE)
        records["root"], records["points"] = roots, counts
        records["first_point"] = counts.cumsum() - counts

        entry = output.astype(np.int32), values[leaf, output]
        levels = joined("levels"), joined("level_branch")
        arrays = TreeBatch(nodes, *entry, *levels, keys, points.copy(), point_weights.copy())
        outputs = np.logical_or.reduceat(values != 0, roots) & (depths > 0)[:, None]
        mean = (weight / weight[roots[owner]]) @ values
        return cls(arrays, records, outputs, mean, int(depths.max()))

    def new_path(self, players: int) -> PathState:
        by_depth = np.empty((2, self.depth * WIDTH))
        by_point = np.empty((3, self.depth * WIDTH * self.trees["points"].max()))
        steps, latest = np.empty(self.depth, PATH_STEP), np.zeros(players, np.int64)
        return PathState(steps, latest, *by_depth, *by_point)


def _batched(trees: Iterable[Tree]) -> Iterator[list[Tree]]:
    batch, size = list[Tree](), 0
    for tree in trees:
        if batch and size + tree.value.size > _BATCH_NODES:
            yield batch
            batch, size = [], 0
        batch.append(tree)
        size += tree.value.size
    yield batch


def _joined_keys(trees: list[Tree], columns: int) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """The trees' level keys end to end, and their starts by tree and column, or else -1."""
    columns *= any(tree.level_keys for tree in trees)  # A sparse table's would be too many.
    parts, starts, total = [np.empty(0, np.uint16)], np.full((len(trees), columns), -1), 0
    placed: dict[int, int] = {}  # By address, since a booster's trees all share their keys
    for number, tree in enumerate(trees):
        for column, keys in (tree.level_keys or {}).items():
            starts[number, column] = placed.setdefault(keys.ctypes.data, total)
            if starts[number, column] == total:
                parts.append(keys)
                total += len(keys)
    return np.concatenate(parts, dtype=np.int32), starts


def _in_lanes(rows: NDArray[Any]) -> Numbers:
    """Each sixteen rows as one, column after column. The last group is filled with 0."""
    padded = np.zeros((-(-len(rows) // WIDTH), WIDTH, rows.shape[1]))
    padded.reshape(-1, rows.shape[1])[: len(rows)] = rows
    return np.ascontiguousarray(padded.transpose(0, 2, 1)).reshape(len(padded), -1)
