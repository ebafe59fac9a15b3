"""What the forest classifier and regressor share: fitting and predicting on encoded rows."""

from dataclasses import KW_ONLY
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._model.estimator import TableEstimator
from melonwood._model.fingerprint import Fingerprint
from melonwood._model.links import Link
from melonwood._model.parameters import Count, NonNegative, parameters
from melonwood._progress import printed_if
from melonwood._threads import thread_count
from melonwood.data.schema import Matrix
from melonwood.ensemble import chance
from melonwood.ensemble.bags import Bags
from melonwood.ensemble.growing import Grown, Training, grow_forest
from melonwood.ensemble.oob_pass import batches_out_of_bag, walk_out_of_bag
from melonwood.ensemble.out_of_bag import OutOfBag, OutOfBagMixin
from melonwood.ensemble.packed import PackedTrees
from melonwood.ensemble.smoothing import choose_strength, smooth
from melonwood.tree.ensemble import TreeEnsemble
from melonwood.tree.parameters import BinaryTreeParameters, GrowthParameters


@parameters
class ForestParameters(OutOfBagMixin, BinaryTreeParameters):
    """The parameters of both forests."""

    n_estimators: Count = 100
    _: KW_ONLY
    smoothing: Literal["auto"] | NonNegative = "auto"
    ccp_alpha: Literal[0] = 0.0  # type: ignore[assignment]


class Forest(ForestParameters, TableEstimator):
    """The base of `RandomForestClassifier` and `RandomForestRegressor`."""

    trees_: PackedTrees
    bags_: Bags | None  # None after a fit on partitions, whose rows have no numbers to go by
    smoothing_: float
    feature_importances_: NDArray[np.float64]
    impurity_importances_: NDArray[np.float64]
    beats_chance_: bool | None = None  # Out of bag; None if that was not measured

    def apply(self, X: Any) -> NDArray[np.int32]:
        """The number of the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_trees)
        """
        matrix = self.encode(X)
        return self.trees_.leaves(matrix, self.n_jobs).T

    def raw_score(self, matrix: Matrix) -> NDArray[np.float64]:
        """The mean of each encoded row's leaves.

        Parameters
        ----------
        matrix : ndarray of shape (n_rows, n_features)
            Rows from `encode`.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs)
        """
        return self.trees_.totals(matrix, self.n_jobs) / len(self.trees_)

    @property
    def link(self) -> Link:
        raise NotImplementedError

    def as_trees(self) -> TreeEnsemble:
        """The forest in the form that all tree models share."""
        self._require_fitted()
        return TreeEnsemble(self.trees_, self.link)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "trees_")

    def _fit_encoded(
        self, data: Training, sample_weight: NDArray[np.float64], groups: Any, balance: bool = False
    ) -> None:
        threads = thread_count(self.n_jobs)
        growth = GrowthParameters.of(
            self, int(np.count_nonzero(data.weights)), data.matrix.shape[1]
        )
        bags = self._plan_bags(data.weights, groups)
        with printed_if(self.verbose):
            grown = grow_forest(data, growth, bags, balance, threads)
            self.adopt_trees(grown, data, bags, sample_weight)

    def adopt_trees(
        self, grown: Grown, data: Training, bags: Bags, sample_weight: NDArray[np.float64]
    ) -> None:
        """End a fit: smooth and calibrate the trees, and score them and the columns out of bag.

        Parameters
        ----------
        grown : Grown
            The trees, grown here or on a cluster.
        data : Training
            The encoded rows to score them on.
        bags : Bags
            Which of those rows each tree saw.
        sample_weight : ndarray of shape (n_rows,)
            The rows' weights in the score.

        Returns
        -------
        None
        """
        threads = thread_count(self.n_jobs)
        hard, by_column = getattr(self, "voting", None) == "hard", self.schema_.by_column
        if self.smoothing != "auto":
            self.smoothing_ = float(self.smoothing)
        elif self.bootstrap and not hard:
            self.smoothing_ = choose_strength(grown, data, bags, threads)
        else:
            self.smoothing_ = 0.0
        grown = smooth(grown, data, self.smoothing_, hard, threads)
        self.impurity_importances_ = _fractions(by_column(_fractions(grown.gains).sum(axis=0)))
        self.feature_importances_, self.out_of_bag_ = self.impurity_importances_, None
        if self._scores_out_of_bag:
            totals, votes, gains = walk_out_of_bag(grown, data, bags, threads)
            predictions = self.link.apply(totals / np.where(votes, votes, np.nan)[:, None])
            # Fractions of gains that are all chance would make some column look like a finding.
            trust = chance.confidence(predictions, data.target, data.weights, bags.unit)
            used = self.impurity_importances_ > 0
            self.feature_importances_ = chance.tempered(_fractions(by_column(gains)), used, trust)
            self.beats_chance_ = trust == 1
            if self.beats_chance_:
                predictions = self._calibrate(predictions, data, bags)
            self._keep_out_of_bag(predictions, data.target, sample_weight)
        self.trees_, self.bags_ = grown.trees, bags
        self.fingerprint_ = self.fingerprint_ or Fingerprint.of(data.matrix)  # None on partitions

    def _calibrate(
        self, predictions: NDArray[np.float64], data: Training, bags: Bags
    ) -> NDArray[np.float64]:
        """Learn any last step of the link from out-of-bag predictions, and put them through it."""
        return predictions

    def _out_of_bag_totals(self, matrix: Matrix, votes: NDArray[np.int64]) -> NDArray[np.float64]:
        assert self.bags_ is not None
        totals = np.zeros((len(matrix), self.trees_.outputs))
        for trees, in_bag in batches_out_of_bag(self.bags_, votes, thread_count(self.n_jobs)):
            self.trees_[trees].walk(matrix, self.n_jobs, skip=in_bag, totals=totals)
        return totals

    def _predict_average(self, X: Any) -> NDArray[np.float64]:
        scores = self.raw_score(self.encode(X))
        return self.link.apply(scores)

    def _out_of_bag(self, dimensions: int | None = None) -> OutOfBag:
        if dimensions and self.bags_ is None:
            raise AttributeError(
                "A forest fitted on partitions keeps no results for each row or class. Its "
                "oob_score_ comes from a sample of the rows."
            )
        return super()._out_of_bag(dimensions)

    def check_state(self) -> None:
        self.trees_.check(self.schema_.level_counts)
        columns = (self.n_features_in_,)
        if not self.feature_importances_.shape == self.impurity_importances_.shape == columns:
            raise InputError("The importances do not match the columns.")
        if self.bags_ is not None and len(self.bags_.seeds) != len(self.trees_):
            raise InputError("The bags do not match the trees.")
        thread_count(self.n_jobs)


def _fractions(gains: NDArray[np.float64]) -> NDArray[np.float64]:
    """Gains as fractions of their total along the last axis. Losses count as nothing."""
    gains = np.maximum(gains, 0)
    return gains / np.maximum(gains.sum(axis=-1, keepdims=True), 1e-300)
