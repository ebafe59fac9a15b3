"""What chance does to the rank sums of models that are alike."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._model.links import Numbers

_MOST_ENUMERATED = 100_000  # Outcomes times orders, for any one data set.
_MOST_EXACT_DATA_SETS = 40
_PERMUTATIONS = 20_000


class Shuffles(NamedTuple):
    """The models' rank sums when each data set's ranks are shuffled, and the chance of each."""

    method: str
    sums: Numbers
    chances: Numbers

    def tail(self, statistics: Numbers, observed: Numbers) -> Numbers:
        """The chance of each `observed` value or more, given the statistic of each outcome."""
        order = statistics.argsort()
        tails = np.r_[self.chances[order][::-1].cumsum()[::-1], 0]
        return tails[statistics[order].searchsorted(observed)]


def shuffle_ranks(ranks: Numbers) -> Shuffles:
    """Every outcome if there are few enough, and otherwise a seeded sample."""
    return _enumerated(ranks) or _sampled(ranks)


def _enumerated(ranks: Numbers) -> Shuffles | None:
    # The models are alike, so sums that differ only in their order are one outcome.
    sums, k = np.sort(ranks[:1]), ranks.shape[1]
    chances: NDArray[Any] = np.ones(1)
    if len(ranks) > _MOST_EXACT_DATA_SETS and k > 2:
        return None
    for row in ranks[1:]:
        if len(sums) * math.factorial(k) > _MOST_ENUMERATED:
            return None
        orders = np.array([*itertools.permutations(row)])
        sums = np.sort((sums[:, None] + orders).reshape(-1, k))
        halves = (2 * (sums - sums.min())).astype(np.intp)
        keys = np.ravel_multi_index(tuple(halves.T), halves.max(axis=0) + 1)
        _, first, outcome = np.unique(keys, return_index=True, return_inverse=True)
        sums, chances = sums[first], np.bincount(outcome, chances.repeat(len(orders)) / len(orders))
    return Shuffles("exact", sums, chances)


def _sampled(ranks: Numbers) -> Shuffles:
    random = np.random.default_rng(0)
    sums = sum(random.permuted(np.tile(row, (_PERMUTATIONS, 1)), axis=1) for row in ranks)
    # The order that was seen counts as one of the sample, which keeps the test's size.
    sums = np.vstack([sums, ranks.sum(axis=0)])
    return Shuffles("permutation", sums, np.full(len(sums), 1 / len(sums)))
