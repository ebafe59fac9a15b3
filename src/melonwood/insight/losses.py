"""Each row's loss, by the metrics of `compare` that are means over rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._model.links import Numbers
from melonwood.evaluation.scoring.metrics import Metric, row_metrics
from melonwood.insight.inspected import InspectedModel


@dataclass(frozen=True)
class Loss:
    """A metric, for a model's numbers or probabilities. Lower is better."""

    metric: Metric
    inspected: InspectedModel

    def of(self, predictions: Numbers, truth: NDArray[Any]) -> Numbers:
        metric, classes, costs = self.metric, self.inspected.classes, self.inspected.costs
        predicted: NDArray[Any] = predictions
        if metric.needs == "classes" and classes is not None:
            predicted = (
                np.searchsorted(classes, costs.decide(predictions, classes))
                if costs
                else predictions.argmax(axis=1)
            )
        assert metric.of_rows
        values = metric.of_rows(predicted, truth, costs and costs.matrix_for(classes))
        return values * (-1.0 if metric.higher_is_better else 1.0)


def losses_for(inspected: InspectedModel) -> dict[str, Loss]:
    """The losses that suit a model, by name. The first is the default, as in `compare`."""
    metrics = row_metrics(inspected.classes is not None, inspected.costs is not None)
    return {name: Loss(metric, inspected) for name, metric in metrics.items()}
