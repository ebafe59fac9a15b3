"""Bagging's short cuts for CART members: one ranking to grow them all, and one walk to ask them.

The results are those of fitting and asking each member on its own, except that a tree with its
own `max_features` draws other random columns.
"""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from melonwood._kernels.cells import cells_of
from melonwood._kernels.predict.bagged import FORK, WALKERS, BaggedTrees, add_answers
from melonwood._threads import Flag, slices, thread_count, thread_map
from melonwood.data.schema import Matrix, Schema
from melonwood.ensemble.members import narrowed
from melonwood.ensemble.packed import copy_records, starts_of
from melonwood.tree.binary import grow_ranked
from melonwood.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from melonwood.tree.parameters import GrowthParameters
from melonwood.tree.ranked_table import part_of, power_of_two, rank_table
from melonwood.tree.routing import decimal_columns
from melonwood.tree.structure import LEAF, Tree

Numbers = NDArray[np.float64]
Positions = NDArray[np.int64]

_BLOCK_CELLS = 1 << 16
_WALKERS_WORTH_THREADS = 20_000
# A split lists a turn for every level of its column. This bounds their memory, and so their time.
_MOST_TURNS_PER_NODE = 200


def is_cart(estimator: Any) -> bool:
    """Whether it is one of our CART trees. A subclass may fit and predict in its own way."""
    return type(estimator) in (DecisionTreeClassifier, DecisionTreeRegressor)


class BagGrower:
    """Grows copies of one CART tree on parts of a table, which is ranked once."""

    @staticmethod
    def suits(template: Any) -> bool:
        """Whether fitting this estimator is nothing but growing a tree."""
        weighs_classes = any(getattr(template, name, None) for name in ("class_weight", "costs"))
        return is_cart(template) and template.ccp_alpha == 0 and not weighs_classes

    def __init__(
        self,
        template: Any,
        schema: Schema,
        matrix: Matrix,
        target: NDArray[Any],
        weights: Numbers,
        classes: NDArray[Any] | None,
        threads: int,
    ) -> None:
        self._template, self._schema, self._classes = clone(template), schema, classes
        self._matrix, self._cells, self._decimal = matrix, cells_of(matrix), decimal_columns(schema)
        self._table = rank_table(self._cells, schema.level_counts, target, weights, threads)

    def grow(self, weights: Numbers, columns: Positions, seed: int, stop: Flag) -> Any:
        """A member fitted on those columns, with these weights for the rows."""
        member, unit = copy.copy(self._template), power_of_two(weights.max())
        member.random_state, member.schema_ = seed, narrowed(self._schema, columns)
        table = part_of(self._table, weights / unit, columns)
        rules = GrowthParameters.of(member, len(table.weight), len(columns))
        is_whole = len(columns) == self._matrix.shape[1]
        cells = self._cells if is_whole else cells_of(self._matrix[:, columns])
        n_classes = 0 if self._classes is None else len(self._classes)
        decimal = self._decimal[columns]
        member.tree_ = grow_ranked(table, cells, decimal, unit, n_classes, rules, seed, stop)
        member.pruning_ = None
        if self._classes is not None:
            member.classes_ = self._classes
        return member


def pack(
    trees: list[Tree], answers: Iterable[Numbers], features: Positions, level_counts: Positions
) -> BaggedTrees | None:
    """The trees as one committee, or None if their columns have too many levels for that.

    `answers` gives each tree's nodes by outputs, and `features` each tree's columns.
    """
    # Splits on numbers share their turns: first those that send gaps right, then all others.
    turns = [np.r_[1, np.zeros(level_counts.max() + 2)].astype(np.uint8)]
    forks, outputs, amounts = [], [], []
    nodes = starts_of([len(tree) for tree in trees])
    listed, answered = len(turns[0]), 0
    for tree, answer, columns, root in zip(trees, answers, features, nodes, strict=False):
        is_leaf, subsets = tree.column == LEAF, np.flatnonzero(tree.listed_levels)
        own = np.empty(len(tree), FORK)
        own["column"] = columns[tree.column]
        own["child"] = root + np.where(is_leaf, np.arange(len(tree)), tree.first_child)
        own["threshold"] = np.where(is_leaf | (tree.listed_levels > 0), np.inf, tree.threshold)
        own["turn"] = is_leaf | (tree.missing_branch == 0)

        starts = starts_of(level_counts[own["column"][subsets]] + 2)  # With gap and unseen.
        if listed + starts[-1] > min(_MOST_TURNS_PER_NODE * nodes[-1] + 2**20, 2**31):
            return None
        own["turn"][subsets] = listed + starts[:-1]
        turns.append(_turns(tree, subsets, starts))
        listed += starts[-1]

        leaves, output = np.nonzero((answer != 0) & is_leaf[:, None])
        own["answer"] = answered + starts_of(np.bincount(leaves, minlength=len(tree)))[:-1]
        answered += len(leaves)
        forks.append(own)
        outputs.append(output.astype(np.uint16))
        amounts.append(answer[leaves, output])
    end = np.array([(np.inf, 0, 0, 0, answered)], FORK)
    return BaggedTrees(
        copy_records(*forks, end),
        nodes[:-1].astype(np.uint32),
        np.concatenate(turns),
        np.concatenate(outputs),
        np.concatenate(amounts),
        level_counts > 0,
    )


def _turns(tree: Tree, subsets: NDArray[np.intp], starts: Positions) -> NDArray[np.uint8]:
    """For each split on a category, the branch of every code. Unlisted levels go as gaps do."""
    turns = np.repeat(tree.missing_branch[subsets].astype(np.uint8), np.diff(starts))
    turns[np.repeat(starts[:-1], tree.listed_levels[subsets]) + 1 + tree.levels] = tree.level_branch
    return turns


def total_answers(trees: BaggedTrees, matrix: Matrix, outputs: int, n_jobs: int | None) -> Numbers:
    """Rows by outputs: the sum of the trees' answers."""
    cells, (rows, columns) = cells_of(matrix), matrix.shape
    totals = np.zeros((rows, outputs))

    def add(part: slice) -> None:
        size, walkers = (part.stop - part.start) * columns, np.empty((3, WALKERS), np.uint32)
        values, codes = np.empty(size), np.empty(size, np.uint32)
        add_answers(trees, cells, part.start, values, codes, walkers, totals[part])

    threads = thread_count(n_jobs) if rows * len(trees.roots) >= _WALKERS_WORTH_THREADS else 1
    thread_map(add, slices(rows, max(64, _BLOCK_CELLS // columns), threads), threads)
    return totals
