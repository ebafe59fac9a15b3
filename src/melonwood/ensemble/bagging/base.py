"""What the bagging classifier and regressor share: fitting members on bags, and averaging them."""

from contextlib import closing
from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
from joblib import hash as digest
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import get_tags

from melonwood._batches import in_order
from melonwood._errors import InputError
from melonwood._model.estimator import TableEstimator
from melonwood._model.intervals import IntervalRule
from melonwood._model.links import Identity, Link, Numbers, Probabilities
from melonwood._model.monotone import directions
from melonwood._model.parameters import Count, Fraction, parameters
from melonwood._model.several_targets import SeveralTargets
from melonwood._model.summary import note_predictions
from melonwood._model.wrapper import (
    MetaEstimator,
    among_classes,
    class_probabilities,
    configured,
    take_as_given,
)
from melonwood._progress import printed_if, track
from melonwood._routing import for_target, learner_of, require_weighable
from melonwood._threads import Flag, stoppable_map, thread_count
from melonwood.data.schema import Matrix, Schema
from melonwood.data.several_targets import labels_of
from melonwood.data.tables import as_table
from melonwood.data.targets import (
    as_cells,
    encode_groups,
    encode_weights,
    in_rows,
    require_few_rows,
)
from melonwood.ensemble.bagging import members
from melonwood.ensemble.bagging.fitting import BagGrower, fit_on_bag, through_joblib
from melonwood.ensemble.bagging.members import Positions
from melonwood.ensemble.common.bags import Bags, columns_to_draw, narrowed
from melonwood.ensemble.common.out_of_bag import OutOfBagMixin
from melonwood.ensemble.common.warm_start import NothingToAdd, Resumable, continued
from melonwood.ensemble.intervals.learning import out_of_bag_intervals
from melonwood.tree.base import SingleTree
from melonwood.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from melonwood.tree.ensemble import TreeEnsemble, TreeList, with_leaf_values
from melonwood.tree.several_targets import warn_of_uneven_targets
from melonwood.tree.structure import LEAF, Tree

# With fewer rows, a member's prediction is mostly Python, which threads only slow down.
_ROWS_WORTH_THREADS = 5_000


@parameters
class BaggingParameters(OutOfBagMixin):
    """The parameters of both kinds of bagging."""

    estimator: Any = None
    n_estimators: Count = 50
    _: KW_ONLY
    max_features: Count | Fraction = 1.0
    bootstrap_features: bool = False
    n_jobs: int | None = None
    random_state: Any = None


class Bagging(BaggingParameters, MetaEstimator, SeveralTargets, Resumable):
    """The base of `BaggingClassifier` and `BaggingRegressor`."""

    estimators_: list[Any]
    estimators_features_: Positions | list[Positions]  # A list if they differ in length
    bags_: Bags | None  # None after a warm start on other rows
    shares_encoding_: bool  # Whether the members take rows as this schema encodes them
    intervals_: IntervalRule | None = None

    @property
    def estimator_(self) -> Any:
        """The estimator that the members are copies of."""
        self._require_fitted()
        return self._template()

    def encode(self, X: Any) -> Any:
        """`X` as `raw_score` takes it.

        That is a matrix of numbers if the members are melonwood's trees or forests. Any others
        read the table themselves, so it is only put in the training order of columns.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray or table of shape (n_rows, n_features)
        """
        self._require_fitted()
        if self.shares_encoding_:
            return super().encode(X)
        return self._in_training_order(X)

    def _in_training_order(self, X: Any) -> Any:
        table, positions = as_table(X, sparse=True), np.arange(self.n_features_in_)
        selected = self.schema_.select(table, type(self).__name__)
        if selected is not table:
            positions = table.columns.get_indexer(selected.columns)  # type: ignore[union-attr]
        return members.take_columns(X, positions)

    def raw_score(self, matrix: Any) -> Numbers:
        """The members' mean scores for encoded rows.

        Parameters
        ----------
        matrix : ndarray or table of shape (n_rows, n_features)
            Rows from `encode`.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs)
        """
        count = len(self.estimators_)
        if (trees := self._trees()) is not None:
            totals = trees.totals(matrix, self.n_jobs)
            return np.divide(totals, count, out=totals)
        totals = np.zeros((matrix.shape[0], self._outputs))
        in_order(
            "Predicting",
            lambda number: self.member_score(number, matrix),
            range(count),
            thread_count(self.n_jobs) if matrix.shape[0] >= _ROWS_WORTH_THREADS else 1,
            lambda _, scores: np.add(totals, scores, out=totals),
        )
        return totals / count

    def member_score(self, number: int, matrix: Any, rows: Positions | None = None) -> Numbers:
        """One member's part in `raw_score`, for all the encoded rows or for those at `rows`.

        Parameters
        ----------
        number : int
            The member's position in `estimators_`.
        matrix : ndarray or table of shape (n_rows, n_features)
            Rows from `encode`.
        rows : ndarray of int, default=None
            The positions of the rows to score. None scores all.

        Returns
        -------
        ndarray of shape (n_scored, n_outputs)
        """
        if rows is not None:
            if not len(rows):  # Many estimators refuse an empty table.
                return np.empty((0, self._outputs))
            matrix = take_as_given(matrix, rows)
        member, columns = self.estimators_[number], self.estimators_features_[number]
        if len(columns) < self.n_features_in_:
            matrix = members.take_columns(matrix, self.schema_.features_of(columns))
        if self.shares_encoding_:
            own = np.c_[member.link.apply(member.raw_score(matrix))]
            return self._widened(member, members.votes(member, own) if self._votes_hard else own)
        if (classes := getattr(self, "classes_", None)) is None:
            return np.asarray(member.predict(matrix), np.float64).reshape(matrix.shape[0], -1)
        return class_probabilities(member, matrix, classes, hard=self._votes_hard)

    @property
    def link(self) -> Link:
        """The step from `raw_score` to probabilities or predictions, which changes nothing."""
        return Probabilities() if is_classifier(self) else Identity()

    def as_trees(self) -> TreeEnsemble:
        """The ensemble in the form that all tree models share, if its members are single trees."""
        if (trees := self._trees()) is None:
            raise InputError(
                f"This bagging of {type(self._template()).__name__} is not a sum of trees. That "
                "needs melonwood's single trees as members and, for ID3 or C4.5, soft voting."
            )
        return TreeEnsemble(trees, self.link)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimators_")

    def _choose_date_features(self, matrix: Matrix, y: Any, sample_weight: Any) -> Schema:
        if members.takes_encoded_rows(self._template()):
            return super()._choose_date_features(matrix, y, sample_weight)
        return self.schema_  # Each member reads the dates itself.

    def _check_kind(self, inner: Any) -> None:
        """A home-made estimator often declares no kind, and is taken to be of the right one."""
        is_instance = isinstance(inner, BaseEstimator) and hasattr(inner, "predict")
        if not is_instance or get_tags(inner).estimator_type is not None:
            super()._check_kind(inner)

    @property
    def _monotone_limits(self) -> Any:
        return getattr(self._template(), "monotonic_cst", None)

    def _template(self) -> Any:
        """The estimator to copy for each bag."""
        default = DecisionTreeClassifier if is_classifier(self) else DecisionTreeRegressor
        return default() if self.estimator is None else self.estimator

    def _tree_of(self, member: Any, columns: Positions) -> Tree:
        """A member's tree on the whole table's columns, with `member_score` at each leaf."""
        tree = member.nodes_
        if self._votes_hard:
            tree = with_leaf_values(tree, members.votes(member, tree.value))
        if (value := self._widened(member, tree.value)) is not tree.value:
            tree = replace(tree, value=value, tie_order=None)
        if len(columns) < self.n_features_in_:
            column = np.where(
                tree.column == LEAF, LEAF, self.schema_.features_of(columns)[tree.column]
            )
            tree = replace(tree, column=column.astype(np.int32))
        return tree

    def _widened(self, member: Any, scores: Numbers) -> Numbers:
        """A member's scores, with 0 for the classes that its bag lacked."""
        classes = getattr(self, "classes_", None)
        return scores if classes is None else among_classes(scores, member.classes_, classes)

    def _learn_columns(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any]:
        """Start a fit, and return the table as members learn it and as they predict it."""
        self.check_parameters()
        template = self._template()
        self._check_kind(template)
        if earlier := self._earlier:
            X, kinds = earlier._in_training_order(X), (template, earlier.estimators_[0])
            is_ours = earlier.shares_encoding_ or members.takes_encoded_rows(template)
            self._require_like_earlier("estimator", not is_ours or len(set(map(type, kinds))) == 1)
        reader, table = learner_of(template), as_table(X, sparse=True)
        require_few_rows(len(table))
        if not isinstance(reader, TableEstimator):
            self._learn_table(members.names_only(table), y=y)
            self.shares_encoding_, self.summary_ = False, None
            return (members.take_columns(X, np.arange(table.shape[1])),) * 2
        coded = getattr(reader, "categorical_features", None)
        matrix = self._learn_table(table, coded, y, sample_weight)
        self.shares_encoding_ = members.takes_encoded_rows(template)
        if self.shares_encoding_ and issparse(matrix):
            return matrix, matrix
        if self.shares_encoding_:
            table = members.with_encoded_dates(table, self.schema_, matrix)
        table = members.with_declared_levels(table, self.schema_, matrix)
        return table, matrix if self.shares_encoding_ else table

    def _fit_members(
        self,
        tables: tuple[Any, Any],
        target: NDArray[Any],
        sample_weight: Any,
        groups: Any,
        times: Any,
    ) -> None:
        """Fit every member to `target`, which is class codes or numbers, and score out of bag."""
        weights, template = in_rows(encode_weights(sample_weight, len(target))), self._template()
        if sample_weight is not None:
            require_weighable(template)
        groups = None if groups is None else encode_groups(groups, len(target))
        times = None if times is None else as_cells(times, len(target), "times")
        classes = getattr(self, "classes_", None)
        bags, fitted = self._plan_members(tables[0], weights, groups)
        if self.schema_.level_counts.any():  # Its positions would not survive drawing columns.
            template = configured(template, categorical_features=None)
        y = target if classes is None else labels_of(classes, target)
        threads = thread_count(self.n_jobs)
        template, grower = for_target(template, y), None
        if BagGrower.suits(template) and not issparse(tables[1]):
            if self.target_names_ and classes is None:
                warn_of_uneven_targets(self.target_names_, target, weights)
            grower = BagGrower(template, self.schema_, tables[1], target, weights, classes, threads)

        def fit_one(number: int, stop: Flag) -> Any:
            (counts,) = bags.counts(slice(number, number + 1))
            columns, seed = self.estimators_features_[number], int(bags.seeds[number] >> 32)
            if grower:
                return grower.grow(weights * counts, columns, seed, stop)
            member = configured(template, random_state=seed)
            features = self.schema_.features_of(columns)
            if self.shares_encoding_ and self._monotone_limits is not None:  # For its own columns
                limits = directions(self._monotone_limits, self.schema_)
                member.monotonic_cst = limits[features].tolist()
            member = fit_on_bag(member, tables[0], features, counts, y, weights, groups, times)
            if self.shares_encoding_:  # They differ only in what a bag happened to leave out.
                member.schema_ = narrowed(self.schema_, columns)
            return member

        run = stoppable_map if grower else through_joblib
        lacking = range(len(fitted), self.n_estimators)
        with (
            printed_if(self.verbose),
            track("Bagging", len(lacking)) as advance,
            closing(run(fit_one, lacking, threads)) as outcomes,
        ):
            for member in outcomes:
                if self.target_names_ and isinstance(member, SeveralTargets):
                    member.target_names_ = self.target_names_
                fitted.append(member)
                advance(1)
        self.estimators_, self.out_of_bag_ = fitted, None
        if not self.shares_encoding_:
            self.fingerprint_ = None  # It is of other rows than `encode` gives.
        held_out = None
        if self._scores_out_of_bag and self.bags_:
            held_out = self.link.apply(self.oob_raw_score(tables[1]))
            self._keep_out_of_bag(held_out, target, weights)
        if self.summary_:
            note_predictions(self, tables[1], held_out, weights)
        if classes is None:
            self.intervals_ = out_of_bag_intervals(self, tables[1], target, weights)

    def _plan_members(self, X: Any, weights: Numbers, groups: Any) -> tuple[Bags, list[Any]]:
        """Draw the rows and columns. Returns the bags, and the members that a warm start keeps."""
        self.bags_ = bags = self._plan_bags(weights, groups)
        kept, columns = [], []
        if self.warm_start and not self.shares_encoding_:  # Such a table has no fingerprint.
            self._cache["table"] = digest(X)
        if earlier := self._earlier:
            self._require_earlier_targets()
            kept, columns = list(earlier), list(earlier.estimators_features_)
            has_its_digest = earlier._cache.get("table", "") == self._cache.get("table")
            same = has_its_digest or self._has_earlier_rows()
            self.bags_ = continued(earlier.bags_, bags) if same else None
            if self.bags_ is None and len(kept) == self.n_estimators:
                raise NothingToAdd
        count = columns_to_draw(self.max_features, self.n_features_in_)
        for seed in bags.seeds[len(kept) :]:
            columns.append(
                members.draw_columns(seed, count, self.n_features_in_, self.bootstrap_features)
            )
        self.estimators_features_ = (
            columns if len(set(map(len, columns))) > 1 else np.array(columns)
        )
        return bags, kept

    def _out_of_bag_totals(self, matrix: Any, votes: Positions) -> Numbers:
        totals, bags = np.zeros((matrix.shape[0], self._outputs)), self.bags_
        assert bags is not None

        def ask(number: int) -> tuple[Positions, Numbers]:
            rows = np.flatnonzero(bags.counts(slice(number, number + 1))[0] == 0)
            return rows, self.member_score(number, matrix, rows)

        def add(_: int, asked: tuple[Positions, Numbers]) -> None:
            totals[asked[0]] += asked[1]
            votes[asked[0]] += 1

        numbers = range(len(self.estimators_))
        in_order("Scoring out of bag", ask, numbers, thread_count(self.n_jobs), add)
        return totals

    @property
    def _outputs(self) -> int:
        return int(np.sum(self.n_classes_)) if is_classifier(self) else self.n_outputs_

    def _fill_target(self, one: Self, position: int) -> None:
        if not all(isinstance(member, SeveralTargets) for member in self.estimators_):
            raise InputError(
                f"The targets of a {type(self._template()).__name__} cannot be taken apart. Fit "
                "a model to the target that you want."
            )
        one.estimators_ = [member.select_target(position) for member in self.estimators_]
        one.out_of_bag_ = self._out_of_bag_of_target(position)

    def _trees(self) -> TreeList | None:
        """The members as trees of the whole table's columns and classes, where they are that."""
        self._require_fitted()
        if not (self.shares_encoding_ and isinstance(self.estimators_[0], SingleTree)):
            return None
        hard, own = self._votes_hard, [member.nodes_ for member in self.estimators_]
        if hard and any(tree.mixes for tree in own):
            return None  # A row that is spread over several leaves still casts one vote.
        cache = self.__dict__.setdefault("_cache", {})
        if cache.get("source") != (hard, own):
            trees = tuple(map(self._tree_of, self.estimators_, self.estimators_features_))
            cache.update(trees=TreeList(trees, self.schema_.level_counts), source=(hard, own))
        return cache["trees"]

    def check_state(self) -> None:
        thread_count(self.n_jobs)
        features, count = self.estimators_features_, len(self.estimators_)
        if not len(features) == count > 0 or (self.bags_ and len(self.bags_.seeds) != count):
            raise InputError("the bags do not match the members")
        for member, columns in zip(self.estimators_, features, strict=True):
            if (
                columns.ndim != 1
                or np.diff(columns, prepend=-1, append=self.n_features_in_).min() < 1
            ):
                raise InputError("a member has a column that does not exist")
            self._check_kind(member)
            expected = narrowed(self.schema_, columns)
            if member.n_features_in_ != len(columns) or (
                self.shares_encoding_ and member.schema_ != expected
            ):
                raise InputError("a member does not match its columns")
            if getattr(member, "n_outputs_", 1) != self.n_outputs_:
                raise InputError("a member does not match the targets")
        if self.target_names_:
            self._check_targets()
