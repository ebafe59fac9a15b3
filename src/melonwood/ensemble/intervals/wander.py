"""How the level of a target strays from a model as time passes, for intervals far ahead."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from melonwood._errors import InputError
from melonwood._model.links import Numbers

PERIODS = 8
_FREEDOM = 4  # Of the spread: two periods of one fold err alike.


@dataclass(frozen=True)
class Wander:
    """A random walk with a trend, sized by the mean errors of periods that followed a model's rows.

    A step is the mean time by which those errors lay ahead of what had been learnt.
    """

    clock: int  # The feature that tells a row's time
    start: float  # The time from which the intervals widen
    step: float
    spread: float  # The walk's standard deviation after one step
    trend: float  # For each step

    def __post_init__(self) -> None:
        if not (self.clock >= 0 and self.step > 0):
            raise InputError("the clock of the prediction intervals does not run")

    def widen(self, bounds: Numbers, times: Numbers, coverage: float) -> Numbers:
        """A trend may go on or stop, so it moves only the bound on its own side."""
        steps = np.where(times > self.start, np.nan_to_num(times - self.start) / self.step, 0)
        half = (bounds[:, 1] - bounds[:, 0]) / 2
        walked = stdtrit(_FREEDOM, (1 + coverage) / 2) * self.spread * np.sqrt(steps)
        trends = np.outer(steps, [min(self.trend, 0), max(self.trend, 0)])
        return bounds + np.outer(np.hypot(half, walked) - half, [-1, 1]) + trends


def periods_of(times: NDArray[np.number]) -> NDArray[np.intp]:
    """For each row, a number from 0: one of `PERIODS` stretches that hold about as many rows."""
    return pd.factorize(np.sort(times).searchsorted(times) * PERIODS // len(times))[0]


def spread_and_trend(errors: Numbers, weights: Numbers, times: Numbers) -> tuple[float, float]:
    """The size of the periods' mean errors, and their mean, each less what chance would give."""
    periods, moments = periods_of(times), pd.factorize(times)[0]
    shares = weights / np.bincount(periods, weights)[periods]
    means = np.bincount(periods, shares * errors)
    # Rows of one time may err alike without that lasting.
    noise = np.square(np.bincount(moments, shares * (errors - means[periods]))).sum() / len(means)
    mean, doubt = means.mean(), means.var() / _FREEDOM
    trend = np.sign(mean) * np.sqrt(max(mean**2 - doubt - noise / 2, 0))
    return float(np.sqrt(max(np.mean(means**2) - noise - trend**2 / 2, 0))), float(trend)
