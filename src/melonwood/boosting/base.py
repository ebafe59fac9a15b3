"""What the boosting classifier and regressor share: fitting, and scoring encoded rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from melonwood._errors import InputError, check_random_state
from melonwood._model.estimator import TableEstimator
from melonwood._model.intervals import IntervalRule
from melonwood._model.links import Link, Numbers
from melonwood._model.monotone import directions
from melonwood._model.summary import Moments
from melonwood._progress import printed_if
from melonwood._threads import thread_count
from melonwood.boosting.features import Features
from melonwood.boosting.fitting import fit_members
from melonwood.boosting.folds import plan_folds, units_of
from melonwood.boosting.losses import Loss
from melonwood.boosting.parameters import BoostingParameters, recipes
from melonwood.boosting.sparse_features import SparseFeatures, is_mostly_one_hot
from melonwood.boosting.training import TrainingRows, row_weights
from melonwood.boosting.trees import BoostedTrees
from melonwood.boosting.tuning import Member, tune
from melonwood.data.schema import Matrix
from melonwood.data.sparse import SparseMatrix, sparse_matrix
from melonwood.data.targets import as_cells, encode_groups, in_rows
from melonwood.data.time_order import time_order
from melonwood.ensemble.common.out_of_bag import OutOfBag
from melonwood.ensemble.intervals.learning import intervals_from
from melonwood.tree.ensemble import TreeEnsemble


class Boosting(BoostingParameters, TableEstimator):
    """The base of `GradientBoostingClassifier` and `GradientBoostingRegressor`."""

    trees_: BoostedTrees
    base_score_: NDArray[np.float64]
    feature_importances_: NDArray[np.float64]
    held_out_: OutOfBag | None
    intervals_: IntervalRule | None = None

    @property
    def n_estimators_(self) -> int:
        return len(self.trees_.by_output[0])

    @property
    def link(self) -> Link:
        """The step from raw scores to predictions, or to class probabilities."""
        raise NotImplementedError

    def raw_score(self, matrix: Matrix) -> Numbers:
        """The base score plus each encoded row's leaves.

        Parameters
        ----------
        matrix : ndarray of shape (n_rows, n_features)
            Rows from `encode`.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs)
        """
        totals = self.trees_.totals(matrix, self.n_jobs)
        totals += self.base_score_
        return totals

    def as_trees(self) -> TreeEnsemble:
        """The trees in the form that all tree models share."""
        self._require_fitted()
        return TreeEnsemble(self.trees_, self.link, self.base_score_, averaged=False)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "trees_")

    def _fit_encoded(
        self,
        matrix: Matrix,
        y: NDArray[Any],
        loss: Loss,
        sample_weight: NDArray[np.float64] | None,
        class_factors: NDArray[np.float64] | None,
        groups: Any,
        times: Any,
    ) -> None:
        threads, random = thread_count(self.n_jobs), check_random_state(self.random_state)
        tuned, classes = self.n_estimators == "auto", getattr(self, "classes_", None)
        monotone = directions(self.monotonic_cst, self.schema_, loss.outputs)

        weights = row_weights(y, sample_weight, class_factors)
        kept = slice(None) if weights.all() else np.flatnonzero(weights)
        groups = None if groups is None else encode_groups(groups, len(y))[kept]
        times = None if times is None else as_cells(times, len(y), "times").iloc[kept]
        matrix = matrix if isinstance(kept, slice) else matrix[kept]  # A sparse slice is a copy.
        weights, levels = weights[kept], self.schema_.level_counts
        target = loss.standardize(y[kept], weights)
        cells = self.schema_.for_learning(matrix)
        settings = monotone, loss.outputs, int(self.max_bins), threads
        features: Features
        if isinstance(cells, SparseMatrix):
            features = SparseFeatures(cells, *settings)
        elif not levels.any() and is_mostly_one_hot(cells):
            features = SparseFeatures(sparse_matrix(csr_array(cells)), *settings, all_bins=True)
        else:
            features = Features(cells, levels, *settings)
        target = replace(target, values=features.padded(target.values))
        weights = features.padded(weights)

        seed, units = int(random.randint(2**31)), np.empty(0, np.intp)
        if tuned or features.has_many_levels:
            units = units_of(matrix, groups)
        turns = random.permutation(units.max(initial=0) + 1).astype(np.int32)[units]
        data = TrainingRows(features, loss, target, weights, turns)

        tried = recipes(self, features.rows, len(features), loss.outputs)
        members, self.held_out_ = [Member(tried[0], 1 if tuned else int(self.n_estimators))], None
        with printed_if(self.verbose):
            if tuned and units.any():
                strata = np.zeros_like(units) if classes is None else y[kept]
                ranks = self._ranks(matrix, times)
                folds = plan_folds(units, strata, ranks, random)
                members, held_out = tune(data, tried, folds, seed, threads)
                found = loss.link.apply(target.unscaled(held_out.scores.T))
                predictions = np.full((len(y), *found.shape[1:]), np.nan)
                predictions[np.arange(len(y))[kept][held_out.rows]] = found
                scored = np.ones(len(y)) if sample_weight is None else in_rows(sample_weight)
                self.held_out_ = OutOfBag.of(predictions, y, scored, classes)
            trees, self.base_score_, gains, scores = fit_members(data, members, seed, threads)
        self.feature_importances_ = self.schema_.by_column(gains) / (gains.sum() or 1)
        self.trees_ = trees
        is_fair = bool(self.held_out_) and ranks is None  # In time order, only later rows are held.
        usual = Moments.of(found if is_fair else loss.link.apply(scores), held_out=is_fair)
        self.summary_ = self.summary_ and replace(self.summary_, predictions=usual)
        if self.held_out_ and classes is None:
            held, own = self.held_out_.predictions[kept], weights[: len(units)].astype(np.float64)
            share = len(folds[0].train) / len(units)
            self.intervals_ = intervals_from(
                self, matrix, y[kept], own, held, units, ranks, share, len(folds)
            )

    def _ranks(self, matrix: Matrix, times: pd.Series | None) -> NDArray[np.intp] | None:
        """Each row's rank in time, if the inner folds are to go forward in it."""
        if not self.time:
            return None
        insists = self.time != "auto"
        if times is not None:
            given = times.factorize(sort=True)[0]
            if given.any() or not insists:
                return given if given.any() else None
        ranks = time_order(self.schema_, matrix)
        return np.arange(len(matrix)) if ranks is None and insists else ranks

    def _check_state(self, outputs: int) -> None:
        self.trees_.check(self.schema_.level_counts)
        if not (self.base_score_.shape == (self.trees_.outputs,) == (outputs,) and outputs):
            raise InputError("The trees do not match the target.")
        if self.feature_importances_.shape != (self.n_features_in_,):
            raise InputError("The importances do not match the columns.")
        thread_count(self.n_jobs)
