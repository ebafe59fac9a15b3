"""What a wrong answer costs, row by row: the metrics of `compare`, for a forest's raw answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood.evaluation.scoring.metrics import METRICS
from melonwood.insight.inspected import Numbers
from melonwood.metrics import Costs


@dataclass(frozen=True)
class Loss:
    """`of(answers, truth)` gives each row's loss. Its mean is the measure that `label` names."""

    label: str
    of: Callable[[Numbers, NDArray[Any]], Numbers]


def losses_for(classes: NDArray[Any] | None, costs: Costs | None) -> dict[str, Loss]:
    """The losses that suit a model, by name. The first is the default, as in `compare`."""
    prices = None if costs is None else costs.matrix_for(classes)

    def decide(probabilities: Numbers) -> NDArray[np.intp]:
        if costs is None or classes is None:
            return probabilities.argmax(axis=1)
        return np.searchsorted(classes, costs.decide(probabilities, classes))

    def loss(name: str) -> Loss:
        metric = METRICS[name]

        def of(answers: Numbers, truth: NDArray[Any]) -> Numbers:
            assert metric.of_rows
            predicted = decide(answers) if metric.needs == "classes" else answers
            return metric.of_rows(predicted, truth, prices).astype(float, copy=False)

        return Loss(metric.label, of)

    if classes is None:
        return {name: loss(name) for name in ("mse", "mae")}
    names = ["cost"] * (costs is not None) + ["brier", "error"]
    return {name: loss(name) for name in names} | {"accuracy": loss("error")}
