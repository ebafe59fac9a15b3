"""Bagging's short cut for CART members: one ranking of the table grows them all.

The results are those of fitting each member on its own, except that a tree with its own
`max_features` draws other random columns.
"""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from melonwood._kernels.cells import cells_of
from melonwood._model.parameters import check_parameters
from melonwood._threads import Flag
from melonwood.data.schema import Matrix, Schema
from melonwood.ensemble.members import narrowed
from melonwood.tree.binary import grow_ranked
from melonwood.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from melonwood.tree.parameters import GrowthParameters
from melonwood.tree.ranked_table import part_of, power_of_two, rank_table
from melonwood.tree.routing import decimal_columns

Numbers = NDArray[np.float64]
Positions = NDArray[np.int64]


class BagGrower:
    """Grows copies of one CART tree on parts of a table, which is ranked once."""

    @staticmethod
    def suits(template: Any) -> bool:
        """Whether fitting this estimator is nothing but growing a tree. A subclass may do more."""
        weighs_classes = any(getattr(template, name, None) for name in ("class_weight", "costs"))
        is_cart = type(template) in (DecisionTreeClassifier, DecisionTreeRegressor)
        return is_cart and template.ccp_alpha == 0 and not weighs_classes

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
        check_parameters(template)
        self._template, self._schema, self._classes = clone(template), schema, classes
        self._matrix, self._cells, self._decimal = matrix, cells_of(matrix), decimal_columns(schema)
        self._table = rank_table(self._cells, schema.level_counts, target, weights, threads)

    def grow(self, weights: Numbers, columns: Positions, seed: int, stop: Flag) -> Any:
        """A member fitted on those columns, with these weights for the rows."""
        member, unit = copy.copy(self._template), power_of_two(weights.max())
        member.random_state, member.schema_ = seed, narrowed(self._schema, columns)
        table = part_of(self._table, weights / unit, columns)
        growth = GrowthParameters.of(member, len(table.weight), len(columns))
        is_whole = len(columns) == self._matrix.shape[1]
        cells = self._cells if is_whole else cells_of(self._matrix[:, columns])
        n_classes = 0 if self._classes is None else len(self._classes)
        decimal = self._decimal[columns]
        member.tree_ = grow_ranked(table, cells, decimal, unit, n_classes, growth, seed, stop)
        member.pruning_ = None
        if self._classes is not None:
            member.classes_ = self._classes
        return member
