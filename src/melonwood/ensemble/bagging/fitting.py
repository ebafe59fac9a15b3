"""Fitting one member of a bagging ensemble on its bag."""

import copy
from collections.abc import Callable, Generator
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.utils.validation import has_fit_parameter

from melonwood._kernels.cells import cells_of
from melonwood._model.estimator import TableEstimator
from melonwood._model.links import Numbers
from melonwood._model.parameters import check_parameters
from melonwood._model.wrapper import take_as_given
from melonwood._routing import fit_model, learner_of, takes_weights
from melonwood._threads import Flag, stop_flag, watch
from melonwood.data.schema import Matrix, Schema
from melonwood.data.targets import require_counts
from melonwood.ensemble.bagging.members import Positions, take_columns
from melonwood.ensemble.common.bags import narrowed
from melonwood.tree.base import SingleTree
from melonwood.tree.binary import grow_ranked
from melonwood.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from melonwood.tree.parameters import GrowthParameters
from melonwood.tree.ranked_table import part_of, power_of_two
from melonwood.tree.routing import decimal_columns
from melonwood.tree.vectors import rank_targets


def fit_on_bag(
    member: Any,
    X: Any,
    features: Positions,
    counts: NDArray[np.int32],
    y: NDArray[Any],
    weights: Numbers,
    groups: NDArray[np.int32] | None,
    times: Any,
) -> Any:
    """`member`, or a stand-in, fitted on those `features` with each row drawn `counts` times."""
    rows = np.flatnonzero(counts)
    # A bag can miss a rare class, and many estimators refuse a single class. Ours do not.
    is_foreign = is_classifier(member) and not isinstance(member, TableEstimator)
    if is_foreign and (y[rows] == y[rows[0]]).all():
        member = DummyClassifier()
    bag_weights: Numbers | None
    if has_fit_parameter(member, "sample_weight") and takes_weights(member):
        bag_weights = weights[rows] * counts[rows]
    else:  # Also for a pipeline, all of whose steps should see the repeats.
        rows = np.repeat(rows, counts[rows])
        bag_weights = None if (weights == 1).all() else weights[rows]
        if groups is None and counts.max() > 1:  # Its own folds must not part the repeats.
            groups = np.arange(len(y), dtype=np.int32)
    bag = take_columns(take_as_given(X, rows), features)
    groups, times = (None if known is None else known.take(rows) for known in (groups, times))
    fit_model(member, bag, y[rows], bag_weights, groups, times)
    vars(member).pop("intervals_", None)  # The ensemble has its own.
    if isinstance(member, SingleTree):
        member.fingerprint_ = None  # It could outweigh the tree.
    if isinstance(reader := learner_of(member), TableEstimator):
        reader.summary_ = None
    return member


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


def through_joblib(work: Callable[[int, Flag], Any], items: range, threads: int) -> Generator[Any]:
    """`stoppable_map` for any estimator: on threads too, unless joblib is configured otherwise."""
    run = Parallel(threads, prefer="threads", return_as="generator")
    with stop_flag() as stop:
        yield from run(delayed(_watched)(work, number, stop) for number in items)


def _watched(work: Callable[[int, Flag], Any], number: int, stop: Flag) -> Any:
    with watch(stop):  # Ctrl-C does not reach joblib's threads.
        return work(number, stop)
