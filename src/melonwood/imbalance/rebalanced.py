"""A classifier that learns from resampled rows and predicts for the real ones."""

import warnings
from collections.abc import Iterator
from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import has_fit_parameter

from melonwood._errors import InputError, InputTypeError, check_random_state
from melonwood._model.calibration import Calibration
from melonwood._model.estimator import TableEstimator
from melonwood._model.links import Numbers
from melonwood._model.parameters import TwoOrMore, check_parameters, parameters
from melonwood._model.summary import Moments, Summary
from melonwood._model.wrapper import (
    Wrapper,
    check_classes,
    class_probabilities,
    configured,
    take_as_given,
)
from melonwood._progress import track
from melonwood._routing import fit_model, for_target, learner_of, require_weighable, unwrap
from melonwood.data.schema import Schema
from melonwood.data.tables import as_table, is_sparse
from melonwood.data.targets import (
    as_cells,
    encode_classes,
    encode_groups,
    encode_weights,
    target_name,
)
from melonwood.imbalance.samplers import Positions
from melonwood.imbalance.smote import SMOTE
from melonwood.metrics import Costs
from melonwood.splits import deal_folds
from melonwood.tree.export.methods import TreeExports

# With this many held-out rows of the rarest class, more folds would add little but time.
_ENOUGH_ROWS = 500


@parameters
class _Parameters:
    estimator: Any
    sampler: Any
    _: KW_ONLY
    cv: TwoOrMore = 5
    random_state: Any = None


class Rebalanced(_Parameters, ClassifierMixin, Wrapper, TreeExports):
    """Fits a classifier on resampled rows, and gives probabilities for the true class priors.

    Resampling happens inside `fit` only, so cross-validation scores it on real rows. What it does
    to the probabilities is measured on folds of real rows, and undone. `predict` gives the most
    probable class, which is seldom the rare one: to flag more rows, wrap this in `CostSensitive`.

    Parameters
    ----------
    estimator : classifier
        Any scikit-learn classifier or pipeline.
    sampler : sampler
        Anything with `fit_resample`, such as `SMOTE()`.
    cv : int, default=5
        The number of folds on which the correction is measured. Each costs one more fit, but they
        stop once 500 rows of the rarest class have been held out.
    random_state : int, RandomState or None, default=None
        If given, seeds the estimator and the sampler in place of their own seeds.

    Attributes
    ----------
    estimator_ : classifier
        The model fitted on all the rows, resampled. Its own probabilities are not corrected.
        It has no out-of-bag results where copies or new rows would inflate them.
    calibration_ : Calibration
        The correction.
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[row] for row in range(100)], ["common"] * 90 + ["rare"] * 10
    >>> model = mw.Rebalanced(mw.DecisionTreeClassifier(), mw.SMOTE(), random_state=0).fit(X, y)
    >>> model.predict([[5], [95]]).tolist()
    ['common', 'rare']
    """

    estimator_: Any
    calibration_: Calibration
    classes_: NDArray[Any]

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Resample and fit.

        Parameters
        ----------
        X : table or array of shape (n_rows, n_columns)
            The rows.
        y : array-like of shape (n_rows,)
            The class of each row.
        sample_weight : array-like of shape (n_rows,), default=None
            A copy or a new row has the weight of its source. Rows of weight 0 are left out.
        groups : array-like of shape (n_rows,), default=None
            Rows of one group stay in one fold, and in one bag of a forest.
        times : array-like of shape (n_rows,), default=None
            Each row's date or number in time, for the inner folds of a boosting model inside.

        Returns
        -------
        self
        """
        self._check_kind(self.estimator)
        if isinstance(self.sampler, type) or not hasattr(self.sampler, "fit_resample"):
            raise InputTypeError(f"sampler must be one such as SMOTE(), not {self.sampler!r}.")
        if sample_weight is not None:
            require_weighable(self.estimator)
        check_parameters(self)
        training = _Training(
            self._seeded_parts(), self._without_free_text(X), y, sample_weight, groups, times
        )
        with track("Rebalancing", None):
            model = training.fit(training.rows, out_of_bag=True)
            calibration, held_out = training.calibrate(self.cv)
        if getattr(learner := learner_of(model), "summary_", None):  # It is of resampled rows.
            real = Summary.of(learner.schema_, learner.schema_.encode(X), training.weights)
            learner.summary_ = replace(real, predictions=Moments.of(held_out, held_out=True))
        self.estimator_, self.calibration_, self.classes_ = model, calibration, training.classes
        self.target_name_ = target_name(y)
        return self

    def predict_proba(self, X: Any) -> Numbers:
        """The class probabilities among rows like those given to `fit`.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        evidence = _evidence(self._fitted_inner(), X, self.classes_)
        return self.calibration_.apply(evidence)

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self.decide(self.predict_proba(X))

    def _without_free_text(self, X: Any) -> Any:
        """One of our models would leave it out, but not once copies have made its values recur."""
        model, table = learner_of(self.estimator), as_table(X, sparse=True)
        is_numbers = isinstance(table, np.ndarray) or is_sparse(table)
        if is_numbers or not isinstance(model, TableEstimator):
            return X
        schema = Schema.learn(table, getattr(model, "categorical_features", None))
        schema.warn_of_free_text()
        emptied = schema.without_free_text(table)
        return X if emptied is table else emptied

    def _seeded_parts(self) -> tuple[Any, Any]:
        settings = {}
        if self.random_state is not None:
            settings["random_state"] = check_random_state(self.random_state).randint(2**31)
        estimator, sampler = (configured(p, **settings) for p in (self.estimator, self.sampler))
        is_unmarked = isinstance(sampler, SMOTE) and sampler.categorical_features is None
        if is_unmarked and isinstance(estimator, TableEstimator):
            # A value between two codes would be a category that does not exist.
            sampler.categorical_features = getattr(estimator, "categorical_features", None)
        return estimator, sampler

    def check_state(self) -> None:
        self._check_kind(self.estimator_)
        check_classes(self.classes_, self.estimator_)
        if self.calibration_.offsets.shape != self.classes_.shape:
            raise InputError("the classes do not agree")


class _Training:
    """One call of `fit`: its rows, and fitting a model on any part of them."""

    def __init__(
        self, parts: tuple[Any, Any], X: Any, y: Any, sample_weight: Any, groups: Any, times: Any
    ) -> None:
        self.X, count = X, len(as_table(X, sparse=True))
        classes, codes = encode_classes(y, count)
        self.labels = classes[codes]
        self.estimator, self.sampler = for_target(parts[0], self.labels), parts[1]
        self.is_weighted = sample_weight is not None
        self.weights = encode_weights(sample_weight, count)
        self.groups = np.arange(count) if groups is None else encode_groups(groups, count)
        self.is_grouped = groups is not None
        self.times = None if times is None else as_cells(times, count, "times")
        self.rows = np.flatnonzero(self.weights)
        self.classes, self.codes = encode_classes(self.labels[self.rows], None)

    def fit(self, rows: Positions, out_of_bag: bool = False) -> Any:
        """A model of these rows, resampled. It keeps `out_of_bag` results only if they are fair."""
        sampler = configured(self.sampler)
        X, y = sampler.fit_resample(take_as_given(self.X, rows), self.labels[rows])
        weights, groups, times, is_fair = None, None, None, False
        takes_groups = any(has_fit_parameter(one, "groups") for one in unwrap(self.estimator))
        if hasattr(sampler, "sample_indices_"):
            sources = rows[sampler.sample_indices_]
            # A row is not out of bag while its copy is in the bag, so copies are drawn as a group.
            # That is not enough for a new row, which also has a second parent.
            has_copies = np.bincount(sources).max() > 1
            weights = self.weights[sources] if self.is_weighted else None
            groups = self.groups[sources] if self.is_grouped or has_copies else None
            times = None if self.times is None else self.times.take(sources)
            is_fair = not has_copies or (takes_groups and not isinstance(sampler, SMOTE))
        elif self.is_weighted:
            raise InputError(
                f"{type(sampler).__name__} does not say where its rows come from, so they cannot "
                "be weighted. Use one of melonwood's samplers, or leave out sample_weight."
            )
        elif self.is_grouped and takes_groups:
            warnings.warn(
                f"{type(sampler).__name__} does not say where its rows come from, so the groups "
                "do not reach the model inside. melonwood's samplers do.",
                stacklevel=2,
            )
        settings = {} if out_of_bag and is_fair else {"oob_score": False}
        # A forest must be as uncalibrated here as in the folds, which learn its correction.
        model = configured(self.estimator, calibration=None, **settings)
        _rescale_costs(unwrap(model)[-1], self.labels[rows], y)
        return fit_model(model, X, y, weights, groups, times)

    def calibrate(self, folds: int) -> tuple[Calibration, Numbers]:
        """How the probabilities of real rows, held out in turn, are off; and those corrected."""
        evidence = np.empty((len(self.rows), len(self.classes)))
        is_scored = np.zeros(len(self.rows), bool)
        for is_held, is_used in self._folds(folds):
            model = self.fit(self.rows[is_used])
            held = take_as_given(self.X, self.rows[is_held])
            evidence[is_held] = _evidence(model, held, self.classes)
            is_scored |= is_held
            if (
                np.bincount(self.codes[is_scored], minlength=evidence.shape[1]).min()
                >= _ENOUGH_ROWS
            ):
                break
        weights = self.weights[self.rows]
        found = Calibration.learn(evidence[is_scored], self.codes[is_scored], weights[is_scored])
        return found, found.apply(evidence[is_scored])

    def _folds(self, folds: int) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
        """The rows to hold out and the rows to fit on, for each fold."""
        groups = np.unique(self.groups[self.rows], return_inverse=True)[1]
        # A fixed shuffle: seeded parts then give one result, without a third seed.
        random = np.random.RandomState(0)
        for _, held in deal_folds(groups, self.codes, min(folds, groups.max() + 1), random):
            is_held = np.bincount(held, minlength=len(groups)) > 0
            is_scarce = np.bincount(self.codes[~is_held], minlength=len(self.classes)) < 2
            for label in self.classes[is_scarce].tolist():
                warnings.warn(
                    f"Class {label!r} has too few rows or groups to hold some out, "
                    "so its probabilities may be too confident.",
                    stacklevel=4,
                )
            yield is_held, ~is_held | is_scarce[self.codes]


def _rescale_costs(model: Any, real: NDArray[Any], resampled: Any) -> None:
    """Make a row of a tree's costs cheaper by as much as resampling made its class commoner."""
    if isinstance(getattr(model, "costs", None), Costs):
        classes, codes = encode_classes(np.concatenate([real, resampled]), None)
        before, after = (
            np.bincount(c, minlength=len(classes)) for c in np.split(codes, [len(real)])
        )
        scaled = model.costs.matrix_for(classes) * (before / np.maximum(after, 1))[:, None]
        model.costs = Costs.from_matrix(scaled, classes)


def _evidence(model: Any, X: Any, classes: NDArray[Any]) -> Numbers:
    """The model's probabilities or, if it has none, the best stand-in for them."""
    if hasattr(model, "predict_proba") or not hasattr(model, "decision_function"):
        return class_probabilities(model, X, classes)
    scores = np.asarray(model.decision_function(X))
    return softmax(scores if scores.ndim == 2 else np.outer(scores, [0, 1]), axis=1)
