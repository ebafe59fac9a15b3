"""What the forest classifier and regressor share: fitting and predicting on encoded rows."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import hstack

from melonwood._errors import InputError
from melonwood._model.fingerprint import Fingerprint
from melonwood._model.links import Link, Numbers
from melonwood._model.parameters import Count, NonNegative, parameters
from melonwood._model.several_targets import SeveralTargets
from melonwood._model.summary import note_predictions, note_targets
from melonwood._progress import printed_if
from melonwood._threads import thread_count
from melonwood.data.schema import Matrix
from melonwood.data.several_targets import ByTarget
from melonwood.ensemble.common.bags import Bags
from melonwood.ensemble.common.out_of_bag import OutOfBag, OutOfBagMixin
from melonwood.ensemble.common.warm_start import Resumable
from melonwood.ensemble.forest import chance, several_targets
from melonwood.ensemble.forest.monotone import made_monotone
from melonwood.ensemble.forest.oob_pass import batches_out_of_bag, walk_out_of_bag
from melonwood.ensemble.forest.regrowth import add_trees, keep_unsmoothed
from melonwood.ensemble.forest.several_targets import TargetImportances
from melonwood.ensemble.forest.smoothing import choose_strength, smooth
from melonwood.ensemble.trees.growing import grow_forest
from melonwood.ensemble.trees.grown import Grown, fractions
from melonwood.ensemble.trees.packed import PackedTrees, starts_of
from melonwood.ensemble.trees.training import Training
from melonwood.tree.ensemble import TreeEnsemble
from melonwood.tree.parameters import BinaryTreeParameters, GrowthParameters, limits_of


@parameters
class ForestParameters(OutOfBagMixin, BinaryTreeParameters):
    """The parameters of both forests."""

    n_estimators: Count = 100
    _: KW_ONLY
    smoothing: Literal["auto"] | NonNegative = "auto"
    ccp_alpha: NonNegative = 0.0


class Forest(ForestParameters, SeveralTargets, Resumable):
    """The base of `RandomForestClassifier` and `RandomForestRegressor`."""

    trees_: PackedTrees
    bags_: Bags | None  # None after a fit on partitions, or a warm start on other rows
    smoothing_: ByTarget[float]
    feature_importances_: NDArray[np.float64]
    impurity_importances_: NDArray[np.float64]
    beats_chance_: bool | None = None  # Out of bag; None if that was not measured
    target_importances_: list[TargetImportances] | None = None  # Of several targets

    @property
    def estimators_(self) -> Sequence[Any]:
        """The trees, as single ones. Their mean is the forest's prediction before calibration."""
        from melonwood.ensemble.forest.tree_views import forest_member  # A fit need not load CART.

        return self._views(forest_member)

    @property
    def estimator_(self) -> Any:
        """An unfitted single tree with the parameters that the trees were grown by."""
        from melonwood.ensemble.forest.tree_views import forest_template

        self._require_fitted()
        return forest_template(self)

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

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.int64]]:
        """The nodes on the way to each row's leaves in `apply`.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        indicator : sparse array of shape (n_rows, n_nodes)
            1 where the row passes through the node. The trees' nodes lie side by side.
        starts : ndarray of shape (n_trees + 1,)
            The first of each tree's columns, and the end of the last tree's.
        """
        pairs = zip(self.apply(X).T, self.trees_, strict=True)
        paths = [tree.paths_to(leaves) for leaves, tree in pairs]
        return hstack(paths, format="csr"), starts_of([path.shape[1] for path in paths])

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
        totals = self.trees_.totals(matrix, self.n_jobs)
        totals /= len(self.trees_)
        return totals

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
        growth = self._growth(data)
        bags = self._plan_bags(data.weights, groups)

        def grow(some: Bags) -> Grown:
            return grow_forest(data, growth, some, balance, threads)

        with printed_if(self.verbose):
            if self._earlier is None:
                self._adopt_and_keep(grow(bags), data, bags, sample_weight)
            else:
                add_trees(self, grow, data, bags, sample_weight)

    def _growth(self, data: Training) -> GrowthParameters:
        return GrowthParameters.for_fit(self, data.target[data.weights > 0])

    def _pruned(self, grown: Grown) -> Grown:
        if not self.ccp_alpha:
            return grown
        from melonwood.ensemble.forest.pruning import pruned

        return pruned(grown, self)

    def _adopt_and_keep(
        self, grown: Grown, data: Training, bags: Bags, sample_weight: NDArray[np.float64]
    ) -> None:
        if self.warm_start:  # More trees will call for other smoothing.
            keep_unsmoothed(self, grown, data)
        if self.target_names_:
            several_targets.adopt_vector_trees(self, self._pruned(grown), data, bags, sample_weight)
        else:
            self.adopt_trees(grown, data, bags, sample_weight)

    def _fill_target(self, one: Self, position: int) -> None:
        several_targets.fill_target(self, one, position)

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
        grown = self._finish(grown, data, bags)
        self.feature_importances_, self.out_of_bag_ = self.impurity_importances_, None
        if self._scores_out_of_bag:
            totals, votes, gains = walk_out_of_bag(grown, data, bags, threads)
            predictions = self._learn_out_of_bag(totals, votes, gains, data, bags)
            self._keep_out_of_bag(predictions, data.target, sample_weight)
        self.trees_, self.bags_ = grown.trees, bags
        self.fingerprint_ = self.fingerprint_ or Fingerprint.of(data.matrix)  # None on partitions
        held_out = self.out_of_bag_ and self.out_of_bag_.predictions
        is_plain = getattr(self, "voting", "soft") == "soft" and not np.ptp(data.weights)
        if held_out is None and is_plain:  # Each leaf is a mean of targets, so no row need walk.
            note_targets(self, data.target, data.n_classes)
        else:
            note_predictions(self, data.matrix, held_out, sample_weight)

    def _learn_out_of_bag(
        self, totals: Numbers, votes: NDArray[np.int64], gains: Numbers, data: Training, bags: Bags
    ) -> Numbers:
        """Set the importances and the calibration, and return the out-of-bag predictions."""
        totals /= np.where(votes, votes, np.nan)[:, None]
        predictions = self.link.apply_in_place(totals)
        # Fractions of gains that are all chance would make some column look like a finding.
        trust = chance.confidence(predictions, data.target, data.weights, bags.unit)
        shares, used = fractions(self.schema_.by_column(gains)), self.impurity_importances_ > 0
        self.feature_importances_ = chance.tempered(shares, used, trust)
        self.beats_chance_ = trust == 1
        return self._calibrate(predictions, data, bags) if self.beats_chance_ else predictions

    def _finish(self, grown: Grown, data: Training, bags: Bags) -> Grown:
        """The trees, pruned and smoothed. Sets what needs no out-of-bag pass."""
        grown = self._pruned(grown)
        if self.smoothing != "auto":
            self.smoothing_ = float(self.smoothing)
        elif not self._votes_hard and (trial := self._trial_trees(grown, data, bags)):
            threads, size = thread_count(self.n_jobs), len(grown.trees)
            self.smoothing_ = choose_strength(trial[0], data, trial[1], threads, size)
        else:
            self.smoothing_ = 0.0
        gains = self.schema_.by_column(grown.gain_shares())
        self.impurity_importances_ = fractions(gains)
        return self._with_final_leaves(grown, data)

    def _trial_trees(self, grown: Grown, data: Training, bags: Bags) -> tuple[Grown, Bags] | None:
        """Trees with rows out of bag, on which to choose the smoothing."""
        return (grown, bags) if self.bootstrap else None

    def _with_final_leaves(self, grown: Grown, data: Training) -> Grown:
        """Constraints come after smoothing, which would break them, and before the votes."""
        hard = self._votes_hard and limits_of(self) is None
        grown = smooth(grown, data, self.smoothing_, hard, thread_count(self.n_jobs))
        return replace(grown, trees=self._within_limits(grown.trees))

    def _within_limits(self, trees: PackedTrees) -> PackedTrees:
        if (limits := limits_of(self)) is None:
            return trees
        return made_monotone(trees, limits, self._votes_hard, thread_count(self.n_jobs))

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
        return self.link.apply_in_place(scores)

    def _out_of_bag(self, dimensions: int | None = None) -> OutOfBag:
        if dimensions and self.bags_ is None and self.out_of_bag_:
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
