"""Turning a model's probabilities into ones that come true on rows that it has not seen."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import softmax

from melonwood._errors import InputError
from melonwood._kernels.predict.sharpen import sharpen
from melonwood._model.links import Link, Numbers

Codes = NDArray[np.int32]

# The slope stays above 0, so that the rows of a two-class model keep their ranking.
_SLOPES, _STEEPER_SLOPES = (1e-3, 1e2), (1.0, 5.0)
_FLOORS = (1e-12, 1.0)
# What a sharpening is charged for a change, and must gain in all, in log-likelihood.
_PENALTY, _LEAST_GAIN = 1.0, 2.0
_SAMPLE_ROWS, _FEW_ROWS = 1000, 30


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
    def learn(cls, probabilities: Numbers, codes: Codes, weights: Numbers) -> Self:
        """The calibration under which held-out rows of the classes `codes` are most likely."""
        targets = _cautious_targets(codes, probabilities.shape[1])
        targets *= (weights / weights.sum())[:, None]
        start = cls(0.5, 0.01, np.log(targets.sum(axis=0)))
        return start._improved(probabilities, targets, _SLOPES, _FLOORS, penalty=0, tolerance=1e-9)

    def apply(self, scores: Numbers) -> Numbers:
        return softmax(self.slope * np.log(scores + self.floor) + self.offsets, axis=1)

    def _improved(
        self,
        probabilities: Numbers,
        targets: Numbers,
        slopes: tuple[float, float],
        floors: tuple[float, float],
        penalty: float,
        tolerance: float,
    ) -> Self:
        """The least log loss on the weighted `targets`, with a `penalty` for moving from here."""
        # Classes by rows, since NumPy is slow to sum along a short last axis.
        probabilities, targets = probabilities.T.copy(), targets.T.copy()
        weights = targets.sum(axis=0)
        start = np.r_[np.log([self.slope, self.floor]), self.offsets]
        penalties = penalty * np.r_[1, 0, np.ones(len(targets))]

        def loss_and_gradient(parts: Numbers) -> tuple[float, Numbers]:
            slope, floor = np.exp(parts[:2])
            raised = probabilities + floor
            evidence = slope * np.log(raised)
            logs = evidence + parts[2:, None]
            logs -= logs.max(axis=0)
            odds = np.exp(logs)
            sums, pulls = odds.sum(axis=0), penalties * (parts - start)
            loss = (weights * np.log(sums)).sum() - (targets * logs).sum()
            errors = odds * (weights / sums) - targets
            by_shape = (errors * evidence).sum(), slope * floor * (errors / raised).sum()
            gradient = np.concatenate([by_shape, errors.sum(axis=1)])
            return loss + (pulls * (parts - start)).sum(), gradient + 2 * pulls

        bounds = [np.log(slopes), np.log(floors), *[(None, None)] * len(targets)]
        best = minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=tolerance).x
        return type(self)(float(np.exp(best[0])), float(np.exp(best[1])), best[2:].copy())


@dataclass(frozen=True, eq=False)
class Sharpening(Calibration):
    """The calibration of probabilities that are nearly right but timid, as an average of trees is.

    Its slope is at least 1, so that a small group that the trees have found is not flattened.
    """

    @classmethod
    def find(cls, probabilities: Numbers, codes: Codes, weights: Numbers) -> Self | None:
        """As much of a change as held-out rows give reason for, or None if they give none.

        Rows of NaN are left out.
        """
        scored = np.flatnonzero(~np.isnan(probabilities[:, 0]))
        codes, weights = codes[scored], weights[scored]
        classes, hits = probabilities.shape[1], probabilities[scored, codes]
        # A class that is never predicted, such as one of a single row, could not be held out.
        weights = weights * (np.bincount(codes, hits * weights) > 0)[codes]
        if not weights.any():
            return None
        rows, counts = _telling_rows(hits, codes, weights / weights.max())
        some = probabilities[scored[rows]]
        targets = (codes[rows, None] == np.arange(classes)) * counts[:, None]
        # A high floor would lift a rare class in all rows, and its offset then sink it in its own.
        rarest = np.bincount(codes, weights)[codes[rows]].min() / weights.sum()
        floors = _FLOORS[0], max(_FLOORS[0], 2 * rarest)
        start = cls(1.0, floors[1] / 20, np.zeros(classes))
        found = start._improved(some, targets, _STEEPER_SLOPES, floors, _PENALTY, tolerance=2e-5)
        # Nor may a class of a few rows pay, in those rows, for its stray votes in all the others.
        few = np.bincount(codes, weights > 0, classes) < _FEW_ROWS
        least = np.where(few, np.average(found.offsets[codes[rows]], weights=counts), -np.inf)
        found = replace(found, offsets=np.maximum(found.offsets, least))
        # Raising an exact 0 would be an endless gain, which one row could bring.
        gain = (targets * np.log((found.apply(some) + 1e-3) / (some + 1e-3))).sum()
        return found if gain > _LEAST_GAIN else None

    def apply(self, scores: Numbers) -> Numbers:
        probabilities = np.empty((len(scores), len(self.offsets)))
        sharpen(scores, self.slope, self.floor, self._factors, probabilities)
        return probabilities

    @cached_property
    def _factors(self) -> Numbers:
        return softmax(self.offsets)


def _cautious_targets(codes: Codes, classes: int) -> Numbers:
    """Platt's targets: each class lends about one row to the others, so nothing becomes certain."""
    doubt = 1 / (np.bincount(codes, minlength=classes)[codes, None] + 2)
    return np.where(codes[:, None] == np.arange(classes), 1 - doubt, doubt / (classes - 1))


def _telling_rows(
    hits: Numbers, codes: Codes, weights: Numbers
) -> tuple[NDArray[np.intp], Numbers]:
    """A sample that favours surprises and rare classes, and how many rows each one counts for.

    `hits` are the probabilities of the rows' own classes. The sample is spread evenly along them
    within each class, so for two classes it loses next to nothing.
    """
    weights = weights * (weights.sum() / np.square(weights).sum())  # Uneven weights say less.
    if len(hits) <= _SAMPLE_ROWS:
        return np.arange(len(hits)), weights
    interest = 1.02 - hits
    interest /= np.sqrt(np.bincount(codes, weights * interest) + 1e-300)[codes]
    order = np.argsort(codes + hits / 2, kind="stable")
    ends = np.cumsum((weights * interest)[order])
    step = ends[-1] / _SAMPLE_ROWS
    rows = order[np.searchsorted(ends, (np.arange(_SAMPLE_ROWS) + 0.5) * step)]
    counts = step / interest[rows]
    # A sample is no more evidence than its own rows, however many it stands for.
    return rows, counts / max(1, np.mean(counts * (1.02 - hits[rows])))
