"""What boosting minimises. A new loss is a class here, and a line in `REGRESSION_LOSSES`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.boosting.derivatives import Singles, exp
from melonwood._kernels.jit import kernel
from melonwood._model.links import Exp, Identity, Link, Logistic, Softmax
from melonwood.data.targets import require_counts
from melonwood.tree.ranked_table import power_of_two

Doubles = NDArray[np.float64]

_ZERO, _ONE = np.float32(0), np.float32(1)
_LEAST_MEAN = 1e-9  # For a class, or a count, that the training rows lack


@dataclass(frozen=True)
class Target:
    """The target as boosters see it. A booster's score s stands for `offset + unit * s`."""

    values: Singles
    offset: float = 0.0
    unit: float = 1.0

    def unscaled(self, scores: NDArray[np.floating]) -> Doubles:
        return self.offset + self.unit * scores.astype(np.float64)


class Loss(ABC):
    """A function of a row's target and its scores, one for each output."""

    link: ClassVar[Link] = Identity()
    # The most that one leaf may add to a score. Newton's step is wild where the hessian vanishes.
    max_step: ClassVar[float] = np.inf
    constant_hessian: ClassVar[bool] = False
    outputs: int = 1
    # If set, a leaf takes this quantile of its residuals in place of a Newton step.
    quantile: float = np.nan

    @staticmethod
    @abstractmethod
    def derivatives(
        scores: Singles, target: Singles, quantile: float, gradients: Singles, hessians: Singles
    ) -> None:
        """A kernel that fills in a block's derivatives. The matrices are outputs by rows."""

    @abstractmethod
    def of_rows(self, target: Singles, scores: Singles) -> NDArray[np.floating]:
        """Each row's loss. `scores` is outputs by rows."""

    def best_constant(self, target: Singles, weights: Singles) -> Doubles:
        """The scores that are best if every row must have the same."""
        return np.array([_mean(target, weights)])

    def signal(self, target: Singles, output: int) -> NDArray[Any]:
        """The number whose mean within a category orders the categories for this output."""
        return target

    def standardize(self, y: NDArray[Any], weights: Singles) -> Target:
        """Centre and scale the target, so that float32 serves for numbers of any size."""
        size = power_of_two(max(y.max(), -y.min()))
        values = y / size
        centre = float(np.median(values[:: 1 + len(values) // 10_000]))
        values -= centre
        spread = power_of_two(max(values.max(), -values.min()))
        values /= spread
        return Target(values.astype(np.float32), centre * size, spread * size)


class SquaredError(Loss):
    constant_hessian = True

    @staticmethod
    @kernel
    def derivatives(
        scores: Singles, target: Singles, quantile: float, gradients: Singles, hessians: Singles
    ) -> None:
        for i in range(len(target)):
            gradients[0, i], hessians[0, i] = scores[0, i] - target[i], _ONE

    def of_rows(self, target: Singles, scores: Singles) -> NDArray[np.floating]:
        return np.square(scores[0] - target, dtype=np.float64)


@dataclass
class Pinball(Loss):
    """Its minimum is a quantile. For the median, it is half the absolute error."""

    quantile: float
    constant_hessian = True

    @staticmethod
    @kernel
    def derivatives(
        scores: Singles, target: Singles, quantile: float, gradients: Singles, hessians: Singles
    ) -> None:
        for i in range(len(target)):
            over, under = scores[0, i] > target[i], scores[0, i] < target[i]
            gradients[0, i] = _ONE - quantile if over else -quantile if under else _ZERO
            hessians[0, i] = _ONE

    def of_rows(self, target: Singles, scores: Singles) -> NDArray[np.floating]:
        residuals = np.subtract(target, scores[0], dtype=np.float64)
        return residuals * (self.quantile - (residuals < 0))

    def best_constant(self, target: Singles, weights: Singles) -> Doubles:
        shares = weights.astype(np.float64)
        found = np.quantile(target, [self.quantile], weights=shares, method="inverted_cdf")
        return found.astype(np.float64)

    def signal(self, target: Singles, output: int) -> NDArray[Any]:
        # A wild target must not decide the order, since it does not decide a quantile.
        return np.clip(target, *np.quantile(target, [self.quantile / 10, 0.9 + self.quantile / 10]))


class Poisson(Loss):
    link = Exp()
    max_step = 2.0

    @staticmethod
    @kernel
    def derivatives(
        scores: Singles, target: Singles, quantile: float, gradients: Singles, hessians: Singles
    ) -> None:
        for i in range(len(target)):
            mean = exp(scores[0, i])
            gradients[0, i], hessians[0, i] = mean - target[i], mean

    def of_rows(self, target: Singles, scores: Singles) -> NDArray[np.floating]:
        # Half the deviance, which is 0 for a perfect fit
        lead = np.log(np.maximum(target, _LEAST_MEAN)) - scores[0]
        return np.exp(scores[0], dtype=np.float64) - target + target * lead

    def best_constant(self, target: Singles, weights: Singles) -> Doubles:
        return np.log([max(_mean(target, weights), _LEAST_MEAN)])

    def standardize(self, y: NDArray[Any], weights: Singles) -> Target:
        require_counts(y, "loss")
        mean = y.max() * _mean(y / y.max(), weights)
        return Target((y / mean).astype(np.float32), float(np.log(mean)))


class _LogLoss(Loss):
    max_step = 4.0

    def standardize(self, y: NDArray[Any], weights: Singles) -> Target:
        return Target(y.astype(np.float32))


class BinaryLogLoss(_LogLoss):
    link = Logistic()

    @staticmethod
    @kernel
    def derivatives(
        scores: Singles, target: Singles, quantile: float, gradients: Singles, hessians: Singles
    ) -> None:
        for i in range(len(target)):
            odds = exp(scores[0, i])
            first = _ONE / (_ONE + odds)
            second = odds * first
            gradients[0, i], hessians[0, i] = -first if target[i] else second, first * second

    def of_rows(self, target: Singles, scores: Singles) -> NDArray[np.floating]:
        wrong = scores[0] * (1 - 2 * target)
        return np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong)))

    def best_constant(self, target: Singles, weights: Singles) -> Doubles:
        share = np.clip(_mean(target, weights), _LEAST_MEAN, 1 - _LEAST_MEAN)
        return np.log([share / (1 - share)])


@dataclass
class MultinomialLogLoss(_LogLoss):
    outputs: int
    link = Softmax()

    @staticmethod
    @kernel
    def derivatives(
        scores: Singles, target: Singles, quantile: float, gradients: Singles, hessians: Singles
    ) -> None:
        top = total = hessians[0]  # Borrowed until the last loop
        for i in range(len(target)):
            top[i] = scores[0, i]
        for label in range(len(scores)):
            for i in range(len(target)):
                top[i] = scores[label, i] if scores[label, i] > top[i] else top[i]
        for label in range(len(scores)):
            for i in range(len(target)):
                gradients[label, i] = exp(scores[label, i] - top[i])
        for i in range(len(target)):
            total[i] = gradients[0, i]
        for label in range(1, len(scores)):
            for i in range(len(target)):
                total[i] += gradients[label, i]
        for label in range(len(scores)):
            for i in range(len(target)):
                gradients[label, i] /= total[i]
        for label in range(len(scores)):
            for i in range(len(target)):
                share = gradients[label, i]
                gradients[label, i] = share - _ONE if target[i] == np.float32(label) else share
                # Never 0, which would read as a row without weight
                hessians[label, i] = share * (np.float32(1.000001) - share)

    def of_rows(self, target: Singles, scores: Singles) -> NDArray[np.floating]:
        scores = scores - scores.max(axis=0)
        own = scores[target.astype(np.intp), np.arange(len(target))]
        return np.log(np.exp(scores).sum(axis=0)) - own

    def best_constant(self, target: Singles, weights: Singles) -> Doubles:
        totals = np.bincount(target.astype(np.intp), weights, self.outputs)
        return np.log(np.maximum(totals / totals.sum(), _LEAST_MEAN))

    def signal(self, target: Singles, output: int) -> NDArray[Any]:
        return target == output


# By name; each takes the regressor's `alpha`.
REGRESSION_LOSSES: dict[str, Callable[[float], Loss]] = {
    "squared_error": lambda alpha: SquaredError(),
    "absolute_error": lambda alpha: Pinball(0.5),
    "quantile": Pinball,
    "poisson": lambda alpha: Poisson(),
}


def classification_loss(classes: int) -> Loss:
    return BinaryLogLoss() if classes == 2 else MultinomialLogLoss(classes)


def _mean(values: NDArray[Any], weights: Singles) -> float:
    return float((values * weights).sum(dtype=np.float64) / weights.sum(dtype=np.float64))
