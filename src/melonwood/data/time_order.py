"""Whether a table runs in the order of one of its date columns."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

if TYPE_CHECKING:
    from melonwood.data.schema import Matrix, Schema

Key = TypeVar("Key")

YEARS = 1800, 2100  # Numbers between these may be years.
_LEAST_KNOWN = 0.9  # Of the rows. A date that many rows lack is not the time of a row.
_FEWEST_DATES = 3
# In an ordered table, steps go one way this many times as often as the other, and so many standard
# errors more often than a coin would send them.
_ODDS, _STANDARD_ERRORS = 3, 3


def time_order(schema: "Schema", matrix: "Matrix") -> NDArray[np.intp] | None:
    """Each row's rank in time, from 0, if the rows run in the order of a date column.

    Rows of one date share a rank. The table may run backwards, or start again for each entity, so
    split it by these ranks and never by position.
    """
    dates = {at: matrix[:, at] for at in schema.dates}
    position = ordering_column(dates)
    return None if position is None else np.unique(filled(dates[position]), return_inverse=True)[1]


def ordering_column(dates: Mapping[Key, NDArray[Any]]) -> Key | None:
    """Of these encoded date columns, the one in whose order the rows most clearly run, if any."""
    clearness = {}
    for key, seconds in dates.items():
        known = seconds[~np.isnan(seconds)]
        if len(known) < _LEAST_KNOWN * len(seconds) or len(pd.unique(known)) < _FEWEST_DATES:
            continue
        # Neighbours show an order that starts again for each entity. Distant rows show one that
        # holds only roughly, as that of delivery dates does in a list of orders.
        near, far = (_one_way(known, lag) for lag in (1, max(1, len(known) // 10)))
        if max(near, far) >= _STANDARD_ERRORS:
            clearness[key] = near, far
    return max(clearness, key=clearness.__getitem__, default=None)


def filled(seconds: NDArray[Any]) -> NDArray[Any]:
    """The dates of an ordered table, with each missing one taken from the row above."""
    return pd.Series(seconds).ffill().bfill().to_numpy()


def _one_way(values: NDArray[Any], lag: int) -> float:
    """By how many standard errors the steps of `lag` rows favour one direction; 0 if few do."""
    steps = values[lag:] - values[:-lag]
    against, along = sorted([np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)])
    return (along - against) / math.sqrt(along + against) if along > _ODDS * against else 0
