"""Turning a model's probabilities into ones that come true on rows that it has not seen."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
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
_MOST_STEPS, _MOST_HALVINGS, _LONGEST_STEP, _RIDGE = 100, 12, 2.0, 1e-10
_FLOOR_RIDGE = 1e-6  # Under a slight slope the floor hardly matters, and its steps would be wild.
_AT_BOUND = 1e-2  # Further off, the shortest step stays within it.
_COUPLED_CLASSES = 64  # Among more, one class's offset hardly bears on another's.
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
        """The least log loss on the weighted `targets`, with a `penalty` for moving from here.

        Newton's method, on the logs of the slope and floor, and on the offsets.
        """
        # Classes by rows, since NumPy is slow to sum along a short last axis.
        probabilities, targets = probabilities.T.copy(), targets.T.copy()
        weights, (low, high) = targets.sum(axis=0), np.log([slopes, floors]).T
        parts = start = np.concatenate([np.log([self.slope, self.floor]), self.offsets])
        penalties = np.full(len(parts), 2.0 * penalty)
        penalties[1] = 0
        ridges = penalties + _RIDGE
        ridges[1] = _FLOOR_RIDGE
        # The step at which the floor is sent to its bound. From far off, that may be a dead end.
        vanishing = -_LONGEST_STEP if penalty else -np.inf

        def measure(parts: Numbers) -> tuple[float, Numbers, Numbers]:
            """The loss, the new probabilities, and how their logs move with the first two parts."""
            slope, floor = np.exp(parts[:2])
            moves = np.empty((2, *targets.shape))
            raised = probabilities + floor
            np.multiply(slope, np.log(raised), out=moves[0])
            np.divide(slope * floor, raised, out=moves[1])
            logs = moves[0] + parts[2:, None]
            logs -= logs.max(axis=0)
            odds = np.exp(logs)
            sums = odds.sum(axis=0)
            loss = (weights * np.log(sums)).sum() - np.einsum("cr,cr", targets, logs)
            return loss + (penalties * (parts - start) ** 2).sum() / 2, odds / sums, moves

        loss, fitted, moves = measure(parts)
        for _ in range(_MOST_STEPS):
            expected = fitted * weights
            errors = expected - targets
            gradient = np.concatenate([np.einsum("pcr,cr->p", moves, errors), errors.sum(axis=1)])
            gradient += penalties * (parts - start)
            at_low, at_high = parts[:2] <= low + _AT_BOUND, parts[:2] >= high - _AT_BOUND
            is_held = np.where(gradient[:2] > 0, at_low, at_high)
            while True:  # The others' steps are only right if each part can take its own.
                moves[is_held], gradient[:2][is_held] = 0, 0
                step = _newton_step(gradient, fitted, expected, moves, ridges, vanishing)
                step[:2][is_held] = 0
                if not (is_blocked := np.where(step[:2] < 0, at_low, at_high) & ~is_held).any():
                    break
                is_held |= is_blocked
            if -(gradient * step).sum() < tolerance * max(loss, 1):
                break
            is_vanishing = step[1] <= vanishing
            step /= max(1, np.abs(step).max() / _LONGEST_STEP)
            if is_vanishing:  # Its log would take a dozen steps to get there.
                step[1] = low[1] - parts[1]
            for halvings in range(_MOST_HALVINGS):
                tried = parts + step / 2**halvings
                tried[:2] = np.clip(tried[:2], low, high)
                if (found := measure(tried))[0] < loss:
                    parts, (loss, fitted, moves) = tried, found
                    break
            else:
                break
        return type(self)(float(np.exp(parts[0])), float(np.exp(parts[1])), parts[2:].copy())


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


def _newton_step(
    gradient: Numbers,
    fitted: Numbers,
    expected: Numbers,
    moves: Numbers,
    penalties: Numbers,
    vanishing: float,
) -> Numbers:
    """The step that the Fisher information asks for. The offsets are solved for first."""
    moves = moves - np.einsum("pcr,cr->pr", moves, fitted)[:, None]
    weighted, own = moves * expected, expected.sum(axis=1) + penalties[2:]
    cross = weighted.sum(axis=2)
    sides = np.vstack([cross, gradient[2:]]).T
    if len(own) <= _COUPLED_CLASSES:
        solved = np.linalg.solve(np.diag(own) - np.einsum("cr,dr->cd", expected, fitted), sides)
    else:
        solved = sides / (own - np.einsum("cr,cr->c", expected, fitted))[:, None]
    shared = np.einsum("pc,cs->ps", cross, solved)
    (a, b), (_, c) = (np.einsum("pcr,qcr->pq", weighted, moves) - shared[:, :2]).tolist()
    (u, v), a = (shared[:, 2] - gradient[:2]).tolist(), max(a, 0) + penalties[0]
    floor = (v - u * b / a) / (max(c - b * b / a, 0) + penalties[1])
    # A floor that vanishes moves the probabilities only as far as a step of -1 would.
    felt = -1 if floor <= vanishing else floor
    slope = (u - b * felt) / a
    offsets = -solved[:, 2] - solved[:, 0] * slope - solved[:, 1] * felt
    return np.concatenate([[slope, max(floor, vanishing)], offsets])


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
