"""How the members of a bagging ensemble get their part of a table, grow and vote."""

import copy
import dataclasses
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import clone

from melonwood._kernels.cells import cells_of
from melonwood._model.links import Numbers
from melonwood._model.parameters import check_parameters
from melonwood._threads import Flag
from melonwood.data.number_columns import NumberColumns
from melonwood.data.schema import Matrix, Schema
from melonwood.data.several_targets import one_hot
from melonwood.data.sparse import SparseMatrix
from melonwood.data.tables import Table, as_table
from melonwood.data.targets import require_counts
from melonwood.ensemble.extra_trees import ExtraTreesClassifier, ExtraTreesRegressor
from melonwood.ensemble.forest import RandomForestClassifier, RandomForestRegressor
from melonwood.tree.binary import grow_ranked
from melonwood.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from melonwood.tree.multiway import C45Classifier, ID3Classifier
from melonwood.tree.parameters import GrowthParameters
from melonwood.tree.ranked_table import part_of, power_of_two
from melonwood.tree.routing import decimal_columns
from melonwood.tree.vectors import rank_targets

Positions = NDArray[np.int64]

_TREES_AND_FORESTS = (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    C45Classifier,
    RandomForestClassifier,
    RandomForestRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
)


def draw_columns(seed: int, count: int, total: int, replace: bool) -> Positions:
    """A member's columns, in order. One that is drawn twice is given once: names must differ."""
    random = np.random.default_rng(seed)
    return np.unique(
        random.integers(total, size=count) if replace else random.permutation(total)[:count]
    )


def take_columns(X: Any, positions: Positions) -> Any:
    """Those columns of a table, in its own library and dtypes."""
    if issparse(X):
        matrix = X if X.format == "csc" else X.tocsr()
        return matrix if len(positions) == X.shape[1] else matrix[:, positions].sorted_indices()
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        X = np.asarray(X if isinstance(X, np.ndarray) else as_table(X))
    if np.array_equal(positions, np.arange(X.shape[1])):
        return X
    if isinstance(X, np.ndarray | pd.DataFrame):
        return X.take(positions, axis=1)
    return frame[:, positions.tolist()].to_native()


def names_only(table: Table) -> Table:
    """The table's columns without their cells, which other libraries read in their own way."""
    if isinstance(table, SparseMatrix):
        return table[:1]
    blank = np.zeros((min(1, len(table)), table.shape[1]))
    return pd.DataFrame(blank, columns=getattr(table, "columns", None))


def narrowed(schema: Schema, positions: Positions) -> Schema:
    """The schema of just those columns."""
    if len(positions) == len(schema.columns):
        return schema
    if isinstance(schema.columns, NumberColumns):
        return dataclasses.replace(schema, columns=schema.columns.take(positions))
    return dataclasses.replace(schema, columns=tuple(schema.columns[p] for p in positions))


def with_declared_levels(table: Table, schema: Schema, matrix: Matrix) -> Table:
    """`table` with each category column categorical, so that any bag of it has the same codes."""
    table = schema.without_free_text(table)
    counts = schema.level_counts[: table.shape[1]]
    if not counts.any():
        return table
    frame = pd.DataFrame(table).copy(deep=False)
    for position in np.flatnonzero(counts).tolist():
        codes = np.nan_to_num(matrix[:, position], nan=-1).astype(np.int32)
        levels = pd.Index(schema.features[position].levels, object)
        frame.isetitem(position, pd.Categorical.from_codes(codes, levels))
    return frame


def with_encoded_dates(table: Table, schema: Schema, matrix: Matrix) -> Table:
    """`table` with a column of numbers for each feature of a date, so that no bag picks its own."""
    if not schema.dates:
        return table
    frame = pd.DataFrame(table).set_axis(schema.names, axis=1)
    for feature in schema.features_of(schema.dates).tolist():
        name = schema.features[feature].name
        frame[name if feature in schema.dates else f"{name}, feature {feature}"] = matrix[
            :, feature
        ]
    return frame


def takes_encoded_rows(member: Any) -> bool:
    """Whether `raw_score` and `link` settle its predictions. A subclass may have its own way."""
    return type(member) in _TREES_AND_FORESTS


def votes(member: Any, probabilities: Numbers) -> Numbers:
    """Rows by the member's classes: 1 for the class that it predicts from its `probabilities`."""
    if getattr(member, "costs_", None) is not None:
        predicted = member.costs_.decide(probabilities, member.classes_)
    elif member.target_names_:
        predicted = member._likeliest(probabilities)
    elif hasattr(member, "nodes_"):
        predicted = member.classes_[member.nodes_.winners_among(probabilities)]
    else:
        predicted = member.classes_[probabilities.argmax(axis=1)]
    return one_hot(predicted, member.classes_)


class BagGrower:
    """Grows copies of one CART tree on parts of a table, which is ranked once.

    The results are those of fitting each on its own, except that a tree with its own
    `max_features` draws other random columns.
    """

    @staticmethod
    def suits(template: Any) -> bool:
        """Whether fitting this estimator is nothing but growing a tree. A subclass may do more."""
        weighs_classes = any(getattr(template, name, None) for name in ("class_weight", "costs"))
        is_cart = type(template) in (DecisionTreeClassifier, DecisionTreeRegressor)
        return (
            is_cart
            and template.ccp_alpha == 0
            and template.monotonic_cst is None
            and not weighs_classes
        )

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
        if template.criterion == "poisson":
            require_counts(target, "criterion")
        self._template, self._schema, self._classes = clone(template), schema, classes
        self._matrix, self._cells, self._decimal = matrix, cells_of(matrix), decimal_columns(schema)
        self._n_classes: Any = 0 if classes is None else len(classes)
        if isinstance(classes, list):
            self._n_classes = list(map(len, classes))
        growth = GrowthParameters.of(template, *matrix.shape)
        self._table, self._vectors = rank_targets(
            self._cells, schema.level_counts, target, weights, self._n_classes, growth, threads
        )

    def grow(self, weights: Numbers, columns: Positions, seed: int, stop: Flag) -> Any:
        """A member fitted on those columns, with these weights for the rows."""
        member, unit = copy.copy(self._template), power_of_two(weights.max())
        member.random_state, member.schema_ = seed, narrowed(self._schema, columns)
        columns = self._schema.features_of(columns)
        table = part_of(self._table, weights / unit, columns)
        growth = GrowthParameters.of(member, len(table.weight), len(columns))
        is_whole = len(columns) == self._matrix.shape[1]
        cells = self._cells if is_whole else cells_of(self._matrix[:, columns])
        decimal = self._decimal[columns]
        member.nodes_ = grow_ranked(
            table, cells, decimal, unit, self._n_classes, growth, seed, stop, self._vectors
        )
        member.pruning_ = None
        if self._classes is not None:
            member.classes_ = self._classes
        return member
