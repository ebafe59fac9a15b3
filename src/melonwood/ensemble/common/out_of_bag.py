"""An ensemble's results on the rows that each member did not see."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._model.parameters import Count, Positive, check_parameters, parameters
from melonwood.data.several_targets import labels_of, likeliest, split_by_target
from melonwood.ensemble.common.bags import Bags

_NO_BAGS = (
    "An ensemble that was fitted on partitions, or on other rows by a warm start, does not know "
    "its members' rows."
)


@dataclass(frozen=True, eq=False)
class OutOfBag:
    """Predictions for the training rows, and their score. Rows that are in every bag are NaN."""

    predictions: NDArray[np.float64]  # Numbers, or rows by classes; then by any several targets
    score: float
    coverage: float  # The fraction of the rows that have a prediction
    class_coverage: NDArray[np.float64]  # The same within each class; empty for regression
    target_scores: NDArray[np.float64] | None = None  # Of several targets, each one's own

    @classmethod
    def of(
        cls,
        predictions: NDArray[np.float64],
        target: NDArray[Any],
        weights: NDArray[np.float64],
        classes: NDArray[Any] | None,
        metric: Callable[[Any, Any], float] | None = None,
    ) -> "OutOfBag":
        """Score by `metric(y, predicted)` or else by weighted accuracy or R².

        `target` holds codes into `classes`, or numbers if that is None.
        """
        if target.ndim == 2:
            return cls._of_several(predictions, target, weights, classes, metric)
        covered = ~np.isnan(predictions if classes is None else predictions[:, 0])
        scored = covered & (weights > 0)
        predicted: Any = (predictions if classes is None else predictions.argmax(axis=1))[scored]
        truth, by_class = target[scored], np.empty(0)
        if classes is not None:
            by_class = np.bincount(target, covered) / np.bincount(target)
        if not scored.any():
            score = np.nan
        elif metric:
            pair = (truth, predicted) if classes is None else (classes[truth], classes[predicted])
            score = metric(*pair)
        elif classes is None:
            score = _r_squared(truth, predicted, weights[scored])
        else:
            score = np.average(truth == predicted, weights=weights[scored])
        return cls(predictions, float(score), float(covered.mean()), by_class)

    @classmethod
    def _of_several(
        cls,
        predictions: NDArray[np.float64],
        targets: NDArray[Any],
        weights: NDArray[np.float64],
        classes: Any,
        metric: Callable[[Any, Any], float] | None,
    ) -> "OutOfBag":
        """The score is the targets' mean R², or the share of rows that are right in all of them."""
        covered = ~np.isnan(predictions[:, 0])
        scored = covered & (weights > 0)
        truth = targets[scored]
        predicted: NDArray[Any] = predictions[scored]
        if classes is None:
            parts = [
                cls.of(*own, weights, None) for own in zip(predictions.T, targets.T, strict=True)
            ]
            by_class = np.empty(0)
        else:
            triples = zip(split_by_target(predictions, classes), targets.T, classes, strict=True)
            parts = [cls.of(own, codes, weights, known) for own, codes, known in triples]
            predictions = _stacked([part.predictions for part in parts], 0)
            by_class = _stacked([part.class_coverage for part in parts], np.nan)
            predictions[~covered], predicted = np.nan, likeliest(predicted, classes)
        scores = np.array([part.score for part in parts])
        if not scored.any():
            score = np.nan
        elif metric:
            pair = (
                each if classes is None else labels_of(classes, each) for each in (truth, predicted)
            )
            score = metric(*pair)
        elif classes is None:  # A constant target has no R².
            score = np.nan if np.isnan(scores).all() else np.nanmean(scores)
        else:
            score = np.average((truth == predicted).all(axis=1), weights=weights[scored])
        return cls(predictions, float(score), float(covered.mean()), by_class, scores)

    def of_target(self, position: int, n_classes: int) -> "OutOfBag":
        """The results for one of several targets. `n_classes` is 0 for a number."""
        if self.target_scores is None:
            raise InputError("The out-of-bag results are not those of several targets.")
        predictions, by_class = self.predictions[..., position], self.class_coverage
        if n_classes:
            predictions, by_class = predictions[:, :n_classes], by_class[:n_classes, position]
        score = float(self.target_scores[position])
        return OutOfBag(predictions.copy(), score, self.coverage, by_class.copy())


def _stacked(parts: list[NDArray[np.float64]], filler: float) -> NDArray[np.float64]:
    """Arrays whose last axis is one target's classes, as one with a further axis of targets."""
    shape = *parts[0].shape[:-1], max(part.shape[-1] for part in parts), len(parts)
    stacked = np.full(shape, filler, np.float64)
    for position, part in enumerate(parts):
        stacked[..., : part.shape[-1], position] = part
    return stacked


def _r_squared(truth: NDArray[Any], predicted: NDArray[Any], weights: NDArray[np.float64]) -> float:
    """NaN for a constant target, where scikit-learn's `r2_score` would make up a 0 or a 1."""
    spread = np.ptp(truth)
    if not spread:
        return np.nan
    errors = (truth - predicted) / spread
    deviations = (truth - np.average(truth, weights=weights)) / spread
    return 1 - np.average(errors**2, weights=weights) / np.average(deviations**2, weights=weights)


@parameters
class BagParameters:
    """The parameters that forests and bagging share."""

    _: KW_ONLY
    bootstrap: bool = True
    max_samples: Count | Positive | None = None
    oob_score: Literal["auto"] | bool | Callable[[Any, Any], float] = "auto"
    verbose: int = 0
    warm_start: bool = False


class OutOfBagMixin(BagParameters):
    """scikit-learn's names for an estimator's out-of-bag results."""

    out_of_bag_: OutOfBag | None
    bags_: Bags | None

    def check_parameters(self) -> None:
        """Refuse a wrong parameter, as `fit` does before any work."""
        check_parameters(self)
        if self._scores_out_of_bag and not self.bootstrap and self.max_samples is None:
            raise InputError("No row is out of bag with bootstrap=False. Set oob_score=False.")

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """The positions of the rows in each member's bag, as often as they were drawn."""
        if self.bags_ is None:
            raise AttributeError(_NO_BAGS)
        return self.bags_.samples()

    @property
    def oob_score_(self) -> float:
        """Accuracy or R² over the rows that were out of bag at least once."""
        return self._out_of_bag().score

    @property
    def oob_coverage_(self) -> float:
        """The fraction of the training rows that were out of bag at least once."""
        return self._out_of_bag().coverage

    @property
    def oob_class_coverage_(self) -> NDArray[np.float64]:
        """That fraction within each of `classes_`."""
        return self._out_of_bag(dimensions=2).class_coverage

    @property
    def oob_decision_function_(self) -> NDArray[np.float64]:
        """A classifier's probabilities for each training row; NaN if it was in every bag."""
        return self._out_of_bag(dimensions=2).predictions

    @property
    def oob_prediction_(self) -> NDArray[np.float64]:
        """A regressor's prediction for each training row; NaN if it was in every bag."""
        return self._out_of_bag(dimensions=1).predictions

    def oob_raw_score(self, matrix: Any) -> NDArray[np.float64]:
        """`raw_score` of the training rows, each from the members that did not see it.

        Parameters
        ----------
        matrix : array of shape (n_training_rows, n_columns)
            From `encode`. Rows count by their position, so cells may be changed or shuffled.

        Returns
        -------
        ndarray of shape (n_training_rows, n_outputs)
            NaN for a row that was in every bag.
        """
        if self.bags_ is None:
            raise InputError(_NO_BAGS)
        if matrix.shape[0] != self.bags_.rows:
            raise InputError(
                f"Only the {self.bags_.rows:,} training rows can be out of bag, but there are "
                f"{matrix.shape[0]:,} here."
            )
        votes = np.zeros(matrix.shape[0], np.int64)
        return self._out_of_bag_totals(matrix, votes) / np.where(votes, votes, np.nan)[:, None]

    def _plan_bags(self: Any, weights: NDArray[np.float64], groups: Any) -> Bags:
        return Bags.plan(
            self.n_estimators, weights, groups, self.max_samples, self.bootstrap, self.random_state
        )

    def _out_of_bag_totals(self, matrix: Any, votes: NDArray[np.int64]) -> NDArray[np.float64]:
        """Each row's sum over the members that did not see it, which are counted in `votes`."""
        raise NotImplementedError

    def _keep_out_of_bag(
        self, predictions: NDArray[np.float64], target: NDArray[Any], weights: NDArray[np.float64]
    ) -> None:
        metric = self.oob_score if callable(self.oob_score) else None
        classes = getattr(self, "classes_", None)
        self.out_of_bag_ = OutOfBag.of(predictions, target, weights, classes, metric)

    def _out_of_bag_of_target(self, position: int) -> OutOfBag | None:
        counts: Any = getattr(self, "n_classes_", None)
        n_classes = 0 if counts is None else counts[position]
        return self.out_of_bag_ and self.out_of_bag_.of_target(position, n_classes)

    @property
    def _votes_hard(self) -> bool:
        return getattr(self, "voting", None) == "hard"

    @property
    def _scores_out_of_bag(self) -> bool:
        return bool(self.bootstrap if self.oob_score == "auto" else self.oob_score)

    def _out_of_bag(self, dimensions: int | None = None) -> OutOfBag:
        if self.out_of_bag_ is None and self.bags_ is None:
            raise AttributeError(f"There are no out-of-bag results. {_NO_BAGS}")
        if self.out_of_bag_ is None:
            raise AttributeError(
                "There are no out-of-bag results: fit with a bootstrap and oob_score=True."
            )
        if dimensions not in (None, 2 if self.out_of_bag_.class_coverage.size else 1):
            raise AttributeError(
                "Classifiers have oob_decision_function_; regressors, oob_prediction_."
            )
        return self.out_of_bag_
