"""Giving a regressor that was fitted on all rows its intervals, from the folds that tested it."""

from typing import Any

import numpy as np

from melonwood._model.intervals import IntervalMixin
from melonwood.ensemble.intervals.learning import intervals_from
from melonwood.evaluation.running.trials import Trial
from melonwood.evaluation.scoring.predictions import Predictions
from melonwood.evaluation.setup.design import Design
from melonwood.evaluation.setup.task import Task


def with_intervals(fitted: Any, task: Task, design: Design, trial: Trial | None) -> Any:
    """`fitted`, with intervals from `trial` if it has none, or could only guess at the time."""
    is_own_sound = getattr(fitted, "intervals_", None) and task.times is None
    if trial is None or is_own_sound or not isinstance(fitted, IntervalMixin):
        return fitted
    model: Any = fitted
    tested, predictions = Predictions.pool(trial.tests), np.full(task.rows, np.nan)
    predictions[tested.rows] = tested.y_pred
    weights = np.ones(task.rows) if task.weights is None else task.weights
    times = design.timeline.ranks if design.timeline else None
    matrix = model.encode(task.seen_by(model).X)
    share = design.splits[0].train_size / task.rows if isinstance(matrix, np.ndarray) else 1
    model.intervals_ = intervals_from(
        model,
        matrix,
        task.truth,
        weights,
        predictions,
        design.groups,
        times,
        share,
        len(design.splits),
    )
    return model
