"""A measure that has no value is NaN, and says why."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from sklearn.exceptions import UndefinedMetricWarning


def undefined(reason: str) -> float:
    """NaN, with `reason` as a warning to whoever read the property that calls this."""
    warnings.warn(reason, UndefinedMetricWarning, stacklevel=3)
    return math.nan


@contextmanager
def collected_reasons() -> Iterator[list[str]]:
    """Gathers the reasons instead, for a summary that states them itself."""
    reasons: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UndefinedMetricWarning)
        yield reasons
    reasons += dict.fromkeys(str(warning.message) for warning in caught)


def as_text(value: float | None) -> str:
    """A measure for people to read."""
    return "undefined" if value is None or math.isnan(value) else f"{value:.4f}"
