"""SMOTE beside imbalanced-learn's, without the rows with missing values, which it refuses."""

import itertools
from functools import partial

import numpy as np
import pandas as pd

import melonwood as mw
from benchmarks.common.report import Ratio, show
from benchmarks.common.timing import (
    size,
    warm_time,
)


def cases(options):
    for name, case in options.tables(most_cells=1_000_000):
        if not case.is_regression:
            y = case.y[case.X.notna().all(axis=1)]
            y = y[y.map(y.value_counts()) > 5]  # It needs five neighbours.
            if y.nunique() > 1:
                yield name, case.X.loc[y.index], y
    for rows, columns in (500, 10), (400_000, 3), (50_000, 30), (10_000, 784):
        if options.wants(name := f"normal, {rows:,} × {columns}, array"):
            X = np.random.default_rng(0).normal(size=(size(rows, 600), columns))
            yield name, X, np.arange(len(X)) % 10 == 0


def measure(name, X, y):
    from imblearn.over_sampling import SMOTE, SMOTENC

    text = list(pd.DataFrame(X).select_dtypes(exclude="number"))
    peer = SMOTENC(text, random_state=0) if text else SMOTE(random_state=0)
    samplers = peer, mw.SMOTE(random_state=0)
    theirs, ours = (warm_time(partial(each.fit_resample, X, y), 0.3) for each in samplers)
    times = {"Peer, s": theirs, "melonwood, s": ours, "Speed-up": Ratio(theirs / ours)}
    return {"Table": name, "Peer": type(peer).__name__} | times


def run(options):
    if options.peers(["imbalanced-learn"]):
        show(itertools.starmap(measure, cases(options)))
