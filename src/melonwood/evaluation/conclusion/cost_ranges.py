"""Which model is cheapest, for each ratio of the cost of a miss to that of a false alarm."""

import itertools

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._wording import listed
from melonwood.evaluation.conclusion.verdict import called
from melonwood.evaluation.running.trials import FLAG_ALL, FLAG_NONE, RULE_WORDS
from melonwood.evaluation.scoring.predictions import Predictions
from melonwood.evaluation.setup.task import Task

# Round ratios from 1:100 to 100:1. A finer grid would show little but noise.
_STEPS = np.array([1, 1.5, 2, 3, 4, 5, 7, 10, 15, 20, 30, 40, 50, 70, 100])
_RATIOS = np.union1d(1 / _STEPS, _STEPS)
_MOST_RANGES = 5


def cost_by_ratio(task: Task, by_model: dict[str, Predictions], fixed: list[str]) -> pd.DataFrame:
    """The cost per row when a false alarm costs 1 and a miss costs each ratio.

    A model's threshold follows from the ratio alone, so nothing is tuned on the test rows. The
    `fixed` models keep the decisions that they made.
    """
    costs, code = task.costs, task.positive_code
    stated = [costs.fn / costs.fp] if costs and costs.matrix is None and costs.fn * costs.fp else []
    ratios = np.union1d(_RATIOS, stated)
    rows = next(iter(by_model.values())).rows
    weights = np.ones(len(rows)) if task.weights is None else task.weights[rows]
    is_positive = task.truth[rows] == code
    positives, negatives = (weights * side / weights.sum() for side in (is_positive, ~is_positive))
    table = {FLAG_ALL: np.full(len(ratios), negatives.sum()), FLAG_NONE: ratios * positives.sum()}
    for name, predictions in by_model.items():
        if name in fixed or predictions.probabilities is None:
            probabilities = (predictions.y_pred == code).astype(float)
        else:
            probabilities = predictions.probabilities[:, code]
        # A row is flagged from the first ratio whose threshold is below its probability.
        first = np.searchsorted(-1 / (1 + ratios), -probabilities, side="right")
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


def in_words(ranges: pd.DataFrame) -> str:
    """The result of `cheapest_ranges` as a sentence. The ends of the grid are no findings."""
    first, last = ranges["low"].iloc[0], ranges["high"].iloc[-1]
    parts = []
    for _, run in ranges.groupby(_spans(ranges["model"].tolist())):
        names = [RULE_WORDS.get(name, called(name)) for name in run["model"].unique()]
        low, high = run["low"].min(), run["high"].max()
        if low == high:
            span = f"at {ratio_text(low)}"
        elif low == first:
            span = "throughout" if high == last else f"up to {ratio_text(high)}"
        else:
            span = f"from {ratio_text(low)} {'on' if high == last else f'to {ratio_text(high)}'}"
        parts.append(f"{listed(names, 'or')}{' by turns' * (len(names) > 1)} {span}")
    if len(parts) > _MOST_RANGES:
        parts[2:-2] = ["several by turns"]
    return (
        f"If the costs were different (a miss to a false alarm, from {ratio_text(first)} to "
        f"{ratio_text(last)}), the cheapest would be {', then '.join(parts)}. "
        "These ranges have no significance test."
    )


def _spans(names: list[str]) -> NDArray[np.intp]:
    """A number for each range, which those share that take turns by chance.

    Such are close models, and a trivial rule that comes back away from its own end of the ratios.
    """
    is_model = ~np.isin(names, list(RULE_WORDS)) & (len(names) > _MOST_RANGES)
    joins = is_model[1:] & is_model[:-1]  # Each range with the next
    for rule, step in (FLAG_NONE, 1), (FLAG_ALL, -1):
        if len(places := np.flatnonzero(np.isin(names[::step], rule))):
            joins[::step][int(places[0] == 0) : places[-1]] = True
    return np.append(0, ~joins).cumsum()


def ratio_text(ratio: float) -> str:
    """The cost of a miss to that of a false alarm: "5:1", "1:20"."""
    return f"{ratio:.3g}:1" if ratio >= 1 else f"1:{1 / ratio:.3g}"
