"""What a model predicts for some rows, in the terms of the task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood.evaluation.setup.task import Task
from melonwood.splits import Rows


@dataclass(frozen=True, eq=False)
class Predictions:
    """What a model predicts for some rows."""

    rows: Rows
    y_pred: NDArray[Any]  # A position in the task's classes, or a number.
    probabilities: NDArray[np.float64] | None = None  # Rows by classes.
    y_score: NDArray[np.float64] | None = None  # The probabilities, or else the decision function.
    scored: float | None = None  # By the caller's scorer, while the fitted model was at hand.

    def take(self, positions: Rows) -> "Predictions":
        arrays: Any = (self.rows, self.y_pred, self.probabilities, self.y_score)
        taken: Any = (None if array is None else array[positions] for array in arrays)
        return Predictions(*taken)

    @staticmethod
    def pool(pieces: "Sequence[Predictions]") -> "Predictions":
        def joined(name: str) -> Any:
            arrays = [getattr(piece, name) for piece in pieces]
            return None if any(array is None for array in arrays) else np.concatenate(arrays)

        probabilities = joined("probabilities")
        y_score = (
            probabilities if pieces[0].y_score is pieces[0].probabilities else joined("y_score")
        )
        return Predictions(joined("rows"), joined("y_pred"), probabilities, y_score)


def read_output(
    task: Task, rows: Rows, classes: Any, labels: Any, probabilities: Any, margins: Any = None
) -> Predictions:
    """A classifier's output in the task's terms. Without `labels`, probabilities decide."""
    known = pd.Index(task.classes)
    columns = known.get_indexer(classes)
    y_score = None
    if probabilities is not None:
        y_score = probabilities = _spread(probabilities, columns, len(known), 0)
    elif margins is not None:
        margins = np.c_[-margins, margins] if np.ndim(margins) == 1 else margins
        if margins.shape[1] == len(columns):  # One-against-one margins are no ranking of classes.
            y_score = _spread(margins, columns, len(known), -np.inf)
    if labels is None:
        costs = task.costs
        labels = costs.decide(probabilities, known) if costs else known[probabilities.argmax(1)]
    y_pred = known.get_indexer(np.ravel(labels))
    if y_pred.min() < 0:
        raise InputError(f"it predicts {np.ravel(labels)[y_pred.argmin()]}, which is no class of y")
    return Predictions(rows, y_pred, probabilities, y_score)


def _spread(values: Any, columns: NDArray[Any], width: int, absent: float) -> NDArray[np.float64]:
    """`values` with a column for each class, also for those that the training part lacked."""
    table = np.full((len(values), width), absent, np.float64)
    table[:, columns] = finite(values)[:, : len(columns)]
    return table


def finite(values: Any) -> NDArray[np.float64]:
    numbers = np.asarray(values, np.float64)
    if not np.isfinite(numbers).all():
        raise InputError("it predicts NaN or infinity")
    return numbers
