"""Whether a model predicts for new rows what it did for its training rows.

Only means are compared. Predictions for training rows are sharper than those for new rows, and
those out of bag are noisier, so their spreads would differ though nothing had changed.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr
from sklearn.base import is_outlier_detector

from melonwood._model.links import Numbers
from melonwood._model.summary import Moments, Summary
from melonwood._routing import learner_of
from melonwood._wording import decimals_for, figure, quoted
from melonwood.insight.drift.changes import percent
from melonwood.insight.inspected import stated_positive
from melonwood.metrics.labels import choose_positive

_FALSE_ALARMS = 0.01
_LEAST_SHIFT = 0.2  # In standard deviations of the new predictions
_LEAST_ROWS = 30  # For a mean of skewed predictions to be near normal
_ROUNDING = 1e-9


def compare_predictions(
    model: Any, summary: Summary, predictions: Numbers
) -> tuple[pd.DataFrame, list[str]]:
    """The `predictions` of a `Drift`, and its verdict's sentences on them."""
    if not ((old := summary.predictions) and (new := Moments.of(predictions))):
        return _table([], [], [], np.empty(0, bool)), []
    names, shift, drifted = _names(model), *_shifts(old, new)
    table, at = _table(names, old.mean, new.mean, drifted), _chief(model, old, shift, drifted)
    was, now = old.mean[at], new.mean[at]
    decimals = decimals_for(max(abs(was), abs(now)), 3)
    if drifted[at]:
        decimals = max(decimals, decimals_for(now - was, 2))
    before, after = figure(was, decimals), figure(now, decimals)
    sentences = [f"The {names[at]} is {after}, against {before} in training."]
    if drifted[at]:
        sentences = [f"The {names[at]} {'rose' if now > was else 'fell'} from {before} to {after}."]
    if old.held_out and (usual := _held_out(model)) is not None:
        before_all, now_all = (_decided(model, some) for some in (usual, predictions))
        labels = [f"share predicted {quoted(label)}" for label in model.classes_.tolist()]
        table = pd.concat([table, _table(labels, before_all, now_all, drifted)])
        sentences.append(
            f"The cost rule predicts {quoted(model.classes_.tolist()[at])} for "
            f"{percent(now_all[at])} of rows, against {percent(before_all[at])} in training."
        )
    return table, sentences


def _shifts(old: Moments, new: Moments) -> tuple[Numbers, Any]:
    """Each mean's change in deviations, and whether that is large and beyond chance."""
    change, least = np.abs(new.mean - old.mean), _ROUNDING * np.abs(old.mean) + 1e-300
    deviation, rows = np.maximum(new.deviation, least), min(old.rows, new.rows)
    # The greater spread serves both, since a few rows of a skewed quantity understate theirs.
    error = np.maximum(old.deviation, deviation) * np.sqrt(1 / old.rows + 1 / new.rows)
    shift, p_value = change / deviation, 2 * stdtr(max(rows - 1, 1), -change / error)
    is_sure = (p_value * len(shift) <= _FALSE_ALARMS) & (rows >= _LEAST_ROWS)
    return shift, is_sure & (shift >= _LEAST_SHIFT)


def _names(model: Any) -> list[str]:
    classes = getattr(model, "classes_", None)
    targets = [quoted(name) for name in getattr(model, "target_names_", None) or ()]
    if isinstance(classes, list):
        pairs = ((t, c) for t, some in zip(targets, classes, strict=True) for c in some.tolist())
        return [f"mean probability of {quoted(label)} for {target}" for target, label in pairs]
    if classes is not None:
        return [f"mean probability of {quoted(label)}" for label in classes.tolist()]
    if targets:
        return [f"mean prediction of {target}" for target in targets]
    return ["mean anomaly score" if is_outlier_detector(model) else "mean prediction"]


def _chief(model: Any, old: Moments, shift: Numbers, drifted: Any) -> int:
    """The one to speak of: the positive of two classes, or else that which moved most."""
    classes = getattr(model, "classes_", None)
    if not isinstance(classes, np.ndarray) or len(classes) != 2:
        return int(np.lexsort([shift, drifted])[-1])
    priors = getattr(model, "class_prior_", old.mean)
    return classes.tolist().index(choose_positive(classes.tolist(), stated_positive(model), priors))


def _held_out(model: Any) -> Numbers | None:
    """The probabilities that a cost rule would have met for rows that the model had not seen."""
    learner = learner_of(model)
    if getattr(model, "costs_", None) is None or getattr(model, "estimator_", None) is not learner:
        return None
    results = getattr(learner, "out_of_bag_", None) or getattr(learner, "held_out_", None)
    if results is None or not len(results.predictions):
        return None
    return results.predictions[~np.isnan(results.predictions[:, 0])]


def _decided(model: Any, probabilities: Numbers) -> Numbers:
    codes = np.searchsorted(model.classes_, model.decide(probabilities))
    return np.bincount(codes, minlength=len(model.classes_)) / len(codes)


def _table(names: list[str], old: Any, new: Any, drifted: Any) -> pd.DataFrame:
    columns = {"training": old, "now": new, "drifted": drifted}
    return pd.DataFrame(columns, pd.Index(names, name="measure"))
