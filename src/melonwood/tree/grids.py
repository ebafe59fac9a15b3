"""Where a forest's cuts lie in a node's range.

A cut that misses the best one by d, in the log-odds of the share of the rows on its left, keeps
exp(-d) of its gain. So a grid that is even in log-odds finds a small group at either end as surely
as a step in the middle.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.grid import SHIFTS
from melonwood._kernels.lanes import WIDTH

# The share itself is added to its log-odds this many times, for the middle holds most splits.
_MIDDLE = 4.0


@functools.cache
def grids() -> NDArray[np.float32]:
    """`Work.grids`. The first lane stays at 0: in a column of mostly zeros, that cut matters."""
    places = np.zeros((32, SHIFTS, WIDTH), np.float32)
    even = (np.arange(WIDTH - 2) + (np.arange(SHIFTS)[:, None] + 0.5) / SHIFTS) / (WIDTH - 2)
    places[0, :, 1:-1] = even
    for power in range(1, len(places)):
        # The odds count a row more on each side, so that no cuts are spent within the last row.
        row = 1 / (1.5 * 2**power)
        log_odds = np.linspace(-1, 1, 257) * np.log1p(1 / row)
        share = (1 + 2 * row) / (1 + np.exp(-log_odds)) - row
        scale = log_odds + _MIDDLE * share
        places[power, :, 1:-1] = np.interp(even, (scale - scale[0]) / np.ptp(scale), share)
    return places.ravel()
