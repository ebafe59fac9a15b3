"""From a model's raw scores to its answers, as formulas: the link's steps, and the decision."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._model import links
from melonwood._model.calibration import Calibration
from melonwood._model.wrapper import AmongClasses
from melonwood.metrics import Costs
from melonwood.tree.export.formula import Formula, call, dot
from melonwood.tree.structure import TIE

_LEAST_EXPONENT = -500.0  # PostgreSQL takes an underflow for an error.


def linked(link: links.Link, scores: list[Formula]) -> list[Formula]:
    """What `link.apply` gives: the prediction, or each class's probability."""
    for step in link.steps:
        scores = _applied(step, scores)
    return scores


def _applied(step: links.Link, scores: list[Formula]) -> list[Formula]:
    match step:
        case links.Identity() | links.Probabilities():
            return scores
        case links.Exp():
            return [_exp(scores[0])]
        case links.Logistic():
            odds = _exp(call("case", scores[0] >= -_LEAST_EXPONENT, -_LEAST_EXPONENT, scores[0]))
            return [call("/", 1.0, odds + 1.0), odds / (odds + 1.0)]
        case links.Softmax():
            return _softmax(scores)
        case links.Completion() if len(scores) == 1:
            second = call("case", scores[0] >= 1.0, 1.0, scores[0] >= 0.0, scores[0], 0.0)
            return [1.0 - second, second][: len(step.prior)]
        case links.Completion():
            listed = dot(scores)
            unlisted = call("case", listed >= 1 - 1e-6, 0.0, 1.0 - listed)
            whole, priors = listed + unlisted, step.prior.tolist()
            return [(s + unlisted * prior) / whole for s, prior in zip(scores, priors, strict=True)]
        case Calibration():
            logs = [call("log", score + step.floor) * step.slope for score in scores]
            return _softmax([log + b for log, b in zip(logs, step.offsets.tolist(), strict=True)])
        case AmongClasses():
            known = dict(zip(step.known.tolist(), scores, strict=True))
            return [known.get(label, dot([])) for label in step.classes.tolist()]
    raise InputError(f"This model's link has a step that no export knows: {type(step).__name__}.")


def _exp(power: Formula) -> Formula:
    return call("exp", call("max", power, _LEAST_EXPONENT))


def _softmax(scores: list[Formula]) -> list[Formula]:
    highest = call("max", *scores)
    odds = [_exp(score - highest) for score in scores]
    total = dot(odds)
    return [each / total for each in odds]


@dataclass(frozen=True, eq=False)
class Decision:
    """A classifier predicts the first class in `order` whose merit is within `tie` of the best."""

    classes: NDArray[Any]
    order: list[int]
    tie: float = 0.0
    costs: Costs | None = None

    @classmethod
    def of(cls, model: Any) -> Self:
        classes, costs = model.classes_, getattr(model, "costs_", None)
        order = list(range(len(classes)))
        if costs is not None and len(classes) > 1:
            if costs.matrix is None and costs.decide([[0, 0]], classes)[0] != classes[0]:
                order.reverse()  # The negative class comes first: the threshold itself is its.
            return cls(classes, order, 0.0, costs)
        if (tree := getattr(model, "nodes_", None)) is None:
            return cls(classes, order)
        return cls(classes, order if tree.tie_order is None else tree.tie_order.tolist(), TIE)

    @property
    def labels(self) -> list[Any]:
        """The classes as Python's own values."""
        return self.classes.tolist() if self.classes.dtype.kind in "biufUO" else list(self.classes)

    def merits(self, probabilities: list[Any]) -> list[Any]:
        """One for each class, from formulas or from arrays. They are linear in those."""
        if self.costs is None:
            return probabilities
        if self.costs.matrix is None:
            merits = list(probabilities)
            merits[self.order[0]] = self.costs.threshold
            return merits
        gains = -self.costs.matrix_for(self.classes).T
        if isinstance(probabilities[0], Formula):
            return [dot(probabilities, row) for row in gains.tolist()]
        return list(gains @ np.array(probabilities))

    def winners(self, probabilities: NDArray[np.float64]) -> list[int]:
        """The position of the class that is predicted for each row."""
        merits = np.array(np.broadcast_arrays(*self.merits(list(probabilities.T))))[self.order]
        return np.take(
            self.order, (merits >= merits.max(axis=0) - self.tie).argmax(axis=0)
        ).tolist()

    def formula(self, probabilities: list[Formula]) -> Formula:
        merits = self.merits(probabilities)
        *others, last = self.order
        if not others:
            return Formula("class", data=last)
        to_beat = merits[last] if len(others) == 1 else call("max", *merits)
        enough = to_beat - self.tie
        cases = [(call(">=", merits[k], enough), Formula("class", data=k)) for k in others]
        return call("case", *(part for case in cases for part in case), Formula("class", data=last))
