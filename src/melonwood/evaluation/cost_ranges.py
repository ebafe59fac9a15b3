"""Which model is cheapest, for each ratio of the cost of a miss to that of a false alarm."""

import itertools

import numpy as np
import pandas as pd

from melonwood.evaluation.folds import Predictions
from melonwood.evaluation.problem import Problem
from melonwood.evaluation.trials import FLAG_ALL, FLAG_NONE

# Round ratios from 1:100 to 100:1. A finer grid would show little but noise.
_STEPS = np.array([1, 1.5, 2, 3, 4, 5, 7, 10, 15, 20, 30, 40, 50, 70, 100])
_RATIOS = np.union1d(1 / _STEPS, _STEPS)


def cost_by_ratio(problem: Problem, said: dict[str, Predictions], fixed: list[str]) -> pd.DataFrame:
    """The cost per row when a false alarm costs 1 and a miss costs each ratio.

    A model's threshold follows from the ratio alone, so nothing is tuned on the test rows. The
    `fixed` models keep the decisions that they made.
    """
    costs, code = problem.costs, problem.positive_code
    stated = [costs.fn / costs.fp] if costs and costs.matrix is None and costs.fn * costs.fp else []
    ratios = np.union1d(_RATIOS, stated)
    rows = next(iter(said.values())).rows
    weights = np.ones(len(rows)) if problem.weights is None else problem.weights[rows]
    is_positive = problem.truth[rows] == code
    positives, negatives = (weights * side / weights.sum() for side in (is_positive, ~is_positive))
    table = {FLAG_ALL: np.full(len(ratios), negatives.sum()), FLAG_NONE: ratios * positives.sum()}
    for name, predictions in said.items():
        if name in fixed or predictions.probabilities is None:
            shares = (predictions.guess == code).astype(float)
        else:
            shares = predictions.probabilities[:, code]
        # A row is flagged from the first ratio whose threshold is below its probability.
        first = np.searchsorted(-1 / (1 + ratios), -shares, side="right")
        alarms = np.bincount(first, negatives, len(ratios) + 1).cumsum()[:-1]
        misses = np.bincount(first, positives, len(ratios) + 1)[::-1].cumsum()[::-1][1:]
        table[name] = ratios * misses + alarms
    return pd.DataFrame(table, pd.Index(ratios, name="ratio"))


def cheapest_ranges(costs: pd.DataFrame) -> pd.DataFrame:
    """Each run of ratios over which one model costs least. A draw goes to the earlier column."""
    cheapest = costs.le(costs.min(axis=1) * (1 + 1e-9), axis=0).idxmax(axis=1)
    runs = []
    for name, run in itertools.groupby(cheapest.index, cheapest.to_dict().get):
        ratios = list(run)
        runs.append((name, ratios[0], ratios[-1]))
    return pd.DataFrame(runs, columns=["model", "low", "high"])
