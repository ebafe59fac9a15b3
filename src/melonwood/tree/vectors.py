"""Several targets as the binary grower takes them: one vector for each row."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import kl_div, xlogy

from melonwood._kernels.binary.layout import Ranked, Work
from melonwood._kernels.jit import Records
from melonwood._kernels.vectors.layout import GROUP, Vectors
from melonwood._kernels.vectors.leaves import average_leaves
from melonwood._kernels.vectors.work import VectorWork
from melonwood._model.links import Numbers
from melonwood.tree.ensemble import with_leaf_values
from melonwood.tree.parameters import GrowthParameters
from melonwood.tree.ranked_table import power_of_two, rank_table
from melonwood.tree.structure import Tree


def rank_targets(
    cells: Any,
    level_counts: NDArray[np.int64],
    targets: NDArray[Any],
    weights: Numbers,
    class_counts: Any,
    rules: GrowthParameters,
    threads: int,
    equalise: bool = False,
) -> tuple[Ranked, "TargetVectors | None"]:
    """`rank_table`, and the vectors that its target numbers if there are several targets."""
    if targets.ndim == 1:
        return rank_table(cells, level_counts, targets, weights, threads), None
    vectors = TargetVectors(targets, weights, class_counts or (), rules, equalise)
    return vectors.mark(rank_table(cells, level_counts, vectors.numbers, weights, threads)), vectors


class TargetVectors:
    """The distinct rows of several targets, whose numbers stand in for a single target.

    A node's impurity is the mean of the targets' own. `class_counts` is empty for regression. With
    `equalise`, numbers are rescaled so that each has the same impurity, and their mean is kept.
    """

    def __init__(
        self,
        targets: NDArray[Any],
        weights: Numbers,
        class_counts: Sequence[int],
        rules: GrowthParameters,
        equalise: bool = False,
    ) -> None:
        numbers = _number_rows(targets)
        self.numbers = numbers.astype(np.float64)
        once = targets[np.unique(numbers, return_index=True)[1]]
        self._held = cache(partial(as_vectors, once, class_counts))
        self.distinct = self._held(not rules.entropy)
        self._class_counts, self._poisson = class_counts, rules.poisson
        self._is_logarithmic, self._unit = rules.entropy or rules.poisson, 1.0
        if class_counts:
            # The variance of one of two classes is half their Gini index.
            widths = class_counts if rules.entropy else short_widths(class_counts)
            parts = np.repeat([2.0 if width == 1 else 1.0 for width in widths], widths)
        else:
            present = self.distinct[np.bincount(numbers, weights) > 0]
            self._unit = 1.0 if rules.poisson else power_of_two(np.ptp(present / 2, axis=0).max())
            parts = np.full(targets.shape[1], math.log(2) if rules.poisson else 1.0)
        parts /= targets.shape[1]
        self.factors = parts if self._is_logarithmic else np.sqrt(parts) / self._unit
        if equalise and not class_counts:
            sizes = spreads(targets, weights, rules.poisson) / self._unit
            self.factors *= _equalising(sizes, power=1 if rules.poisson else 2)
        self._own_terms = np.empty(0)
        if self._is_logarithmic:
            self._own_terms = xlogy(self.scaled, self.scaled).sum(axis=1) / math.log(2)

    @cached_property
    def scaled(self) -> Numbers:
        """The distinct vectors in the grower's unit."""
        return self.distinct * self.factors

    @property
    def runs(self) -> int:
        """The most that a node can have; see `Vectors`."""
        return len(self.factors) + GROUP

    @staticmethod
    def plain(rules: GrowthParameters) -> GrowthParameters:
        """`rules` without their criterion, which the vectors bring."""
        return replace(rules, entropy=False, poisson=False)

    def mark(self, table: Ranked) -> Ranked:
        """`table`, ranked by `numbers`, with those whole again and with the vectors' unit."""
        return table._replace(target=table.target * table.target_unit, target_unit=self._unit)

    def work(self, work: Work) -> Any:
        """`work`, made for `runs` classes, with the vectors and room for a node's."""
        vectors = Vectors(
            self.distinct,
            self.factors,
            self._is_logarithmic,
            self._poisson,
            self._own_terms,
            outputs=np.empty(self.runs, np.int64),
            scales=np.empty(self.runs),
            centre=np.empty(self.runs),
            totals=np.empty(self.runs),
            rows=np.empty(len(work.rows) * self.runs, work.weights.dtype),
        )
        work.run_weight[:] = 0  # No run is a class.
        return VectorWork(*work, vectors)

    def leaf_means(self, table: Ranked, work: Work, nodes: Records, short: bool = True) -> Numbers:
        """The leaves of the tree just grown, in order. With `short`, as wide as `short_widths`."""
        distinct = self._held(short)
        means = np.zeros(((len(nodes) + 1) // 2, distinct.shape[1]))
        average_leaves(nodes, work.rows, work.row_weights, table.target, distinct, means)
        return means

    def filled(self, tree: Tree, table: Ranked, work: Work, nodes: Records) -> Tree:
        """`tree`, just grown as `nodes`, with the targets' values at each node."""
        means = self.leaf_means(table, work, nodes, short=False)
        value = np.zeros((len(tree), means.shape[1]))
        value[nodes["jump"] == 0] = means
        tree = with_leaf_values(tree, value)
        if self._class_counts:  # Their impurities follow from their probabilities.
            return tree
        return replace(tree, target_impurities=self._impurities(tree, table, work, nodes))

    def _impurities(self, tree: Tree, table: Ranked, work: Work, nodes: Records) -> Numbers:
        """Nodes by targets. A node has the impurity within its children, and that between them."""

        def losses(values: Numbers, means: Numbers) -> Numbers:
            return kl_div(values, means) if self._poisson else ((values - means) / tree.unit) ** 2

        leaves = np.flatnonzero(nodes["jump"] == 0)
        leaves = leaves[np.argsort(nodes["start"][leaves])]
        rows, starts = work.rows[: len(table.weight)], nodes["start"][leaves]
        means = np.repeat(tree.value[leaves], nodes["end"][leaves] - starts, axis=0)
        within = losses(self.distinct[table.target[rows].astype(np.intp)], means)
        weight, risk = nodes["weight"][:, None], np.zeros(tree.value.shape)
        risk[leaves] = np.add.reduceat(table.weight[rows, None] * within, starts)
        between = weight * losses(tree.value, tree.value[tree.parent])
        left = tree.first_child[tree.splits]
        risk[tree.splits] = between[left] + between[left + 1]
        return tree.over_subtrees(risk) / weight


def as_vectors(targets: NDArray[Any], class_counts: Sequence[int], short: bool) -> Numbers:
    """Numbers as they are, and classes as 0 or 1 for each."""
    if not class_counts:
        return np.ascontiguousarray(targets)
    columns = [
        codes[:, None] == ([1] if short and count <= 2 else np.arange(count))
        for codes, count in zip(targets.T, class_counts, strict=True)
    ]
    return np.hstack(columns).astype(np.float64)


def short_widths(class_counts: Sequence[int]) -> list[int]:
    """The outputs of each target where, of two classes, only the second is one."""
    return [count if count > 2 else 1 for count in class_counts]


def spreads(targets: Numbers, weights: Numbers, poisson: bool = False) -> Numbers:
    """Each target's standard deviation or, with `poisson`, its mean half deviance."""
    targets, weights = targets[weights > 0], weights[weights > 0] / weights.max()
    if poisson:
        means = np.average(targets, axis=0, weights=weights)
        return np.average(kl_div(targets, means), axis=0, weights=weights) * _varies(targets)
    deviations = targets / 2 - targets[0] / 2
    reach = np.where(_varies(targets), np.abs(deviations).max(axis=0), 1)  # Squares could overflow.
    deviations /= reach
    deviations -= np.average(deviations, axis=0, weights=weights)
    return 2 * reach * np.sqrt(np.average(deviations**2, axis=0, weights=weights))


def _varies(targets: Numbers) -> NDArray[np.bool_]:
    return (targets != targets[0]).any(axis=0)


def _equalising(sizes: Numbers, power: int) -> Numbers:
    """Factors that make every size but 0 the same, and keep the sum of their powers."""
    varies = sizes > 0
    common = np.mean(sizes[varies] ** power) ** (1 / power) if varies.any() else 1.0
    return np.divide(common, sizes, out=np.ones(len(sizes)), where=varies)


def _number_rows(targets: NDArray[Any]) -> NDArray[np.intp]:
    """A number for each row, from 0 on, which equal rows share."""
    numbers = np.zeros(len(targets), np.intp)
    for column in targets.T:
        codes, values = pd.factorize(column)
        numbers, found = pd.factorize(numbers * len(values) + codes)
        if len(found) == len(targets):
            break
    return numbers
