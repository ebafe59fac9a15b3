"""Rates over many simulated tables."""

import numpy as np
from joblib import Parallel, delayed

from benchmarks.common.report import Percent


def simulate(outcome, tables):
    """`outcome(seed)` for so many seeds, on all cores."""
    return Parallel(-1 if tables > 1 else 1)(map(delayed(outcome), range(tables)))


def rates(names, outcomes):
    """How often each column of `outcomes` is true, by name."""
    return dict(zip(names, map(Percent, np.mean(outcomes, axis=0)), strict=True))
