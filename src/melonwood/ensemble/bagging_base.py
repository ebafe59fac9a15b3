"""What the bagging classifier and regressor share: fitting members on bags, and averaging them."""

import math
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.utils.validation import has_fit_parameter

from melonwood._batches import in_order
from melonwood._errors import InputError, check_scalar
from melonwood._kernels.predict.bagged import BaggedTrees
from melonwood._model.estimator import TableEstimator, refuse_changes
from melonwood._model.wrapper import (
    MetaEstimator,
    Wrapper,
    configured,
    take_as_given,
)
from melonwood._progress import printed_if, track
from melonwood._routing import fit_model, for_target, require_weighable, takes_weights
from melonwood._threads import Flag, interruptible, outcome, stop_flag, thread_count, watch
from melonwood.data.tables import as_table
from melonwood.data.targets import encode_groups, encode_weights, in_rows, require_few_rows
from melonwood.ensemble import members
from melonwood.ensemble.bagged_trees import BagGrower, is_cart, pack, total_answers
from melonwood.ensemble.bags import Bags
from melonwood.ensemble.out_of_bag import OutOfBag, OutOfBagMixin
from melonwood.tree.parameters import count_of

Numbers = NDArray[np.float64]
Positions = NDArray[np.int64]

# With fewer rows, a member's prediction is mostly Python, which threads only slow down.
_ROWS_WORTH_THREADS = 5_000
# Each model's packed members, and what they were packed from. Kept apart, they are never pickled.
_committees: WeakKeyDictionary[Any, tuple[Any, BaggedTrees | None]] = WeakKeyDictionary()


class Bagging(OutOfBagMixin, MetaEstimator, TableEstimator):
    """The base of `BaggingClassifier` and `BaggingRegressor`."""

    estimators_: list[Any]
    estimators_features_: Positions
    bags_: Bags
    shares_encoding_: bool  # Whether the members are ours, and encode as this schema does.

    @property
    def estimators_samples_(self) -> list[Positions]:
        """The positions of the rows in each member's bag, as often as they were drawn."""
        rows = np.arange(self.bags_.rows)
        return [np.repeat(rows, counts) for counts in self.bags_.counts(slice(None))]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimators_")

    def _template(self) -> Any:
        """The estimator to copy for each bag."""
        raise NotImplementedError

    def _answer(self, member: Any, X: Any) -> Numbers:
        """One member's contribution: rows by classes, or by 1."""
        raise NotImplementedError

    def _node_answers(self, member: Any) -> Numbers:
        """The `_answer` of a CART member for a row in each of its nodes."""
        return member.tree_.value

    def _can_learn(self, member: Any, y: NDArray[Any]) -> Any:
        """`member`, or a stand-in if a bag with these targets is beyond it."""
        return member

    def _learn_columns(self, X: Any) -> tuple[Any, Any]:
        """Start a fit, and return the table as members learn it and as they predict it."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        refuse_changes(self, bootstrap_features=False, warm_start=False)
        template = reader = self._template()
        self._check_kind(template)
        while isinstance(reader, Wrapper):
            reader = reader.estimator
        table = as_table(X)
        require_few_rows(len(table))
        if not isinstance(reader, TableEstimator):
            self.schema_, self.shares_encoding_ = members.names_only(table), False
            return (members.take_columns(X, np.arange(table.shape[1])),) * 2
        matrix = self._learn_table(table, getattr(reader, "categorical_features", None))
        self.shares_encoding_ = reader is template and not isinstance(reader, Bagging)
        table = members.with_declared_levels(table, self.schema_, matrix)
        return table, matrix if self.shares_encoding_ else table

    def _fit_members(
        self, tables: tuple[Any, Any], target: NDArray[Any], sample_weight: Any, groups: Any
    ) -> None:
        """Fit every member to `target`, which is class codes or numbers, and score out of bag."""
        weights, template = in_rows(encode_weights(sample_weight, len(target))), self._template()
        if sample_weight is not None:
            require_weighable(template)
        groups = None if groups is None else encode_groups(groups, len(target))
        scoring, classes = self._scores_out_of_bag(), getattr(self, "classes_", None)
        self.bags_ = Bags.plan(
            self.n_estimators, weights, groups, self.max_samples, self.bootstrap, self.random_state
        )
        self.estimators_features_ = self._draw_columns()
        if self.schema_.level_counts.any():  # Its positions would not survive drawing columns.
            template = configured(template, categorical_features=None)
        y, threads = target if classes is None else classes[target], thread_count(self.n_jobs)
        template, nursery = for_target(template, y), None
        if BagGrower.suits(template):
            nursery = BagGrower(
                template, self.schema_, tables[1], target, weights, classes, threads
            )

        def fit_one(number: int, stop: Flag) -> tuple[Any, Positions, Numbers | float]:
            (counts,) = self.bags_.counts(slice(number, number + 1))
            columns, seed = self.estimators_features_[number], int(self.bags_.seeds[number] >> 32)
            if nursery:
                member = nursery.grow(weights * counts, columns, seed, stop)
            else:
                member = configured(template, random_state=seed)
                member = self._fit_member(member, tables[0], columns, counts, y, weights, groups)
            unseen = np.flatnonzero((counts == 0) & scoring)
            return member, unseen, self._answer_for(member, columns, tables[1], unseen)

        fitted, totals, votes = [], np.zeros((len(y), self._outputs)), np.zeros((len(y), 1))
        run = _on_threads if nursery else _through_joblib
        with (
            printed_if(self.verbose),
            track("Bagging", self.n_estimators) as advance,
            closing(run(fit_one, self.n_estimators, threads)) as outcomes,
        ):
            for member, unseen, answers in outcomes:
                fitted.append(member)
                totals[unseen] += answers
                votes[unseen] += 1
                advance(1)
        self.estimators_, self.out_of_bag_ = fitted, None
        if scoring:
            self._keep_out_of_bag(totals / np.where(votes, votes, np.nan), target, weights)

    def _fit_member(
        self,
        member: Any,
        X: Any,
        columns: Positions,
        counts: NDArray[np.int32],
        y: NDArray[Any],
        weights: Numbers,
        groups: NDArray[np.int32] | None,
    ) -> Any:
        rows = np.flatnonzero(counts)
        member = self._can_learn(member, y[rows])
        bag_weights: Numbers | None
        if has_fit_parameter(member, "sample_weight") and takes_weights(member):
            bag_weights = weights[rows] * counts[rows]
        else:  # Also for a pipeline, all of whose steps should see the repeats.
            rows = np.repeat(rows, counts[rows])
            bag_weights = None if (weights == 1).all() else weights[rows]
            if groups is None and counts.max() > 1:  # Its own folds must not part the repeats.
                groups = np.arange(len(y), dtype=np.int32)
        bag = members.take_columns(take_as_given(X, rows), columns)
        fit_model(member, bag, y[rows], bag_weights, None if groups is None else groups[rows])
        if self.shares_encoding_:  # They differ only in what a bag happened to leave out.
            member.schema_ = members.narrowed(self.schema_, columns)
        return member

    def _draw_columns(self) -> Positions:
        total = self.n_features_in_
        count = count_of("max_features", self.max_features, total, 1, math.floor)
        check_scalar(count, "max_features", int, max_val=total)
        randoms = map(np.random.default_rng, self.bags_.seeds)
        return np.sort([random.permutation(total)[:count] for random in randoms])

    def _keep_out_of_bag(self, answers: Numbers, target: NDArray[Any], weights: Numbers) -> None:
        metric = self.oob_score if callable(self.oob_score) else None
        classes = getattr(self, "classes_", None)
        answers = answers.ravel() if classes is None else answers
        self.out_of_bag_ = OutOfBag.of(answers, target, weights, classes, metric)

    def _average(self, X: Any) -> Numbers:
        """The mean of the members' answers, added in order so that threads change no bit."""
        X = self._prepare(X)
        if (committee := self._committee()) is not None:
            totals = total_answers(committee, X, self._outputs, self.n_jobs)
            return np.divide(totals, len(self.estimators_), out=totals)
        totals = np.zeros((len(X), self._outputs))
        in_order(
            "Predicting",
            lambda pair: self._answer_for(*pair, X),
            list(zip(self.estimators_, self.estimators_features_, strict=True)),
            thread_count(self.n_jobs) if len(X) >= _ROWS_WORTH_THREADS else 1,
            lambda _, answers: np.add(totals, answers, out=totals),
        )
        return totals / len(self.estimators_)

    @property
    def _outputs(self) -> int:
        return len(getattr(self, "classes_", [0]))

    def _committee(self) -> BaggedTrees | None:
        """The members packed for one walk, if they are CART trees."""
        if not (self.shares_encoding_ and all(map(is_cart, self.estimators_))):
            return None
        trees = [member.tree_ for member in self.estimators_]
        sources = (getattr(self, "voting", None), trees)
        if self not in _committees or _committees[self][0] != sources:
            answers, levels = map(self._node_answers, self.estimators_), self.schema_.level_counts
            _committees[self] = sources, pack(trees, answers, self.estimators_features_, levels)
        return _committees[self][1]

    def _prepare(self, X: Any) -> Any:
        """`X` as `_answer_for` takes it."""
        self._require_fitted()
        return self.encode(X) if self.shares_encoding_ else self._in_training_order(X)

    def _answer_for(
        self, member: Any, columns: Positions, X: Any, rows: Positions | None = None
    ) -> Numbers | float:
        """A member's answers for a prepared table or some `rows`; 0 for none, which many refuse."""
        if rows is not None:
            if not len(rows):
                return 0.0
            X = take_as_given(X, rows)
        reader = members.reading_encoded(member) if self.shares_encoding_ else member
        return self._answer(
            reader, X if len(columns) == X.shape[1] else members.take_columns(X, columns)
        )

    def _in_training_order(self, X: Any) -> Any:
        table, positions = as_table(X), np.arange(self.n_features_in_)
        selected = self.schema_.select(table, type(self).__name__)
        if selected is not table:
            positions = table.columns.get_indexer(selected.columns)  # type: ignore[union-attr]
        return members.take_columns(X, positions)

    def _check_loaded(self) -> None:
        thread_count(self.n_jobs)
        features, count = self.estimators_features_, len(self.estimators_)
        if not len(features) == len(self.bags_.seeds) == count > 0:
            raise InputError("the bags do not match the members")
        if (
            features.min() < 0
            or features.max() >= self.n_features_in_
            or (np.diff(features) < 1).any()
        ):
            raise InputError("a member has a column that does not exist")
        for member, columns in zip(self.estimators_, features, strict=True):
            self._check_kind(member)
            expected = members.narrowed(self.schema_, columns)
            if member.n_features_in_ != len(columns) or (
                self.shares_encoding_ and member.schema_ != expected
            ):
                raise InputError("a member does not match its columns")


def _on_threads(work: Callable[[int, Flag], Any], count: int, threads: int) -> Generator[Any]:
    """`work` for each member, in order, with a flag that stops our kernels on Ctrl-C."""
    with interruptible(threads) as (pool, stop):
        jobs = deque(pool.submit(work, number, stop) for number in range(count))
        while jobs:
            yield outcome(jobs.popleft())


def _through_joblib(work: Callable[[int, Flag], Any], count: int, threads: int) -> Generator[Any]:
    """The same for any estimator: on threads too, unless joblib is configured otherwise."""
    run = Parallel(threads, prefer="threads", return_as="generator")
    with stop_flag() as stop:
        yield from run(delayed(_watched)(work, number, stop) for number in range(count))


def _watched(work: Callable[[int, Flag], Any], number: int, stop: Flag) -> Any:
    with watch(stop):  # Ctrl-C does not reach joblib's threads.
        return work(number, stop)
