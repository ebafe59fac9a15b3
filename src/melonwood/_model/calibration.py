"""Turning a model's probabilities into ones that come true on rows that it has not seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from melonwood._errors import InputError
from melonwood._model.links import Link, Numbers

# The slope stays above 0, so that the rows of a two-class model keep their ranking.
_SLOPES = (1e-3, 1e2)
_FLOORS = (1e-12, 1.0)


@dataclass(frozen=True, eq=False)
class Calibration(Link):
    """Class k gets a probability in proportion to `exp(offsets[k]) * (p[k] + floor) ** slope`.

    The textbook correction for changed class priors is the case of slope 1 and floor 0. It assumes
    that the model's probabilities were true of the resampled rows. A deep tree's are 0 or 1, which
    no factor can move, so all three parts are learnt instead.
    """

    slope: float
    floor: float
    offsets: Numbers

    def __post_init__(self) -> None:
        is_finite = np.isfinite([self.slope, self.floor, *self.offsets]).all()
        if not (is_finite and 0 < self.slope < 1e3 and self.floor > 0):
            raise InputError("the calibration is out of range")

    @classmethod
    def learn(cls, probabilities: Numbers, codes: NDArray[np.int32], weights: Numbers) -> Self:
        """The calibration under which held-out rows of the classes `codes` are most likely."""
        targets = _cautious_targets(codes, probabilities.shape[1])
        weights = (weights / weights.sum())[:, None]

        def loss_and_gradient(parts: Numbers) -> tuple[float, Numbers]:
            slope, floor, offsets = parts[0], np.exp(parts[1]), parts[2:]
            evidence = np.log(probabilities + floor)
            logs = log_softmax(slope * evidence + offsets, axis=1)
            errors = weights * (np.exp(logs) - targets)
            by_slope = (errors * evidence).sum()
            by_floor = slope * floor * (errors / (probabilities + floor)).sum()
            return -(weights * targets * logs).sum(), np.r_[by_slope, by_floor, errors.sum(axis=0)]

        start = np.r_[0.5, np.log(0.01), np.log((weights * targets).sum(axis=0))]
        bounds = [_SLOPES, np.log(_FLOORS), *[(None, None)] * probabilities.shape[1]]
        best = minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-9).x
        return cls(float(best[0]), float(np.exp(best[1])), best[2:].copy())

    def apply(self, scores: Numbers) -> Numbers:
        return softmax(self.slope * np.log(scores + self.floor) + self.offsets, axis=1)


def _cautious_targets(codes: NDArray[np.int32], classes: int) -> Numbers:
    """Platt's targets: each class lends about one row to the others, so nothing becomes certain."""
    doubt = 1 / (np.bincount(codes, minlength=classes)[codes, None] + 2)
    return np.where(codes[:, None] == np.arange(classes), 1 - doubt, doubt / (classes - 1))
