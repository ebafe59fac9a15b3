"""What a wrong answer costs, row by row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood.insight.subject import Numbers
from melonwood.metrics import Costs


@dataclass(frozen=True)
class Loss:
    """`of(answers, truth)` gives each row's loss. Its mean is the measure that `label` names."""

    label: str
    of: Callable[[Numbers, NDArray[Any]], Numbers]


def losses_for(classes: NDArray[Any] | None, costs: Costs | None) -> dict[str, Loss]:
    """The losses that suit a model, by name. The first is the default, as in `compare`."""
    if classes is None:
        return {
            "mse": Loss("mean squared error", lambda answers, truth: (answers - truth) ** 2),
            "mae": Loss("mean absolute error", lambda answers, truth: abs(answers - truth)),
        }

    def decide(shares: Numbers) -> NDArray[np.intp]:
        if costs is None:
            return shares.argmax(axis=1)
        return np.searchsorted(classes, costs.decide(shares, classes))

    error = Loss("error rate", lambda shares, truth: (decide(shares) != truth).astype(float))
    losses = {"brier": Loss("Brier score", _brier), "error": error, "accuracy": error}
    if costs is None:
        return losses
    prices = costs.matrix_for(classes)
    cost = Loss("cost per row", lambda shares, truth: prices[truth, decide(shares)])
    return {"cost": cost} | losses


def _brier(shares: Numbers, truth: NDArray[Any]) -> Numbers:
    if shares.shape[1] == 2:  # As in scikit-learn, two classes count once.
        return (shares[:, 1] - truth) ** 2
    return np.einsum("rc,rc->r", shares, shares) - 2 * shares[np.arange(len(truth)), truth] + 1
