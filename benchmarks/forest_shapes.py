"""The race of `forests`, on made-up tables of many shapes.

On "many missing", only the peers get the missing values filled in.
"""

from functools import partial

import numpy as np

from benchmarks.common.peers import OURS, PEERS
from benchmarks.common.report import show_race
from benchmarks.common.tables import synthetic
from benchmarks.common.timing import race
from benchmarks.forests import leads, measure

SHAPES = {
    "200 × 10": lambda: synthetic(267, 10),
    "1,000 × 20": lambda: synthetic(1_334, 20),
    "200,000 × 28": lambda: synthetic(200_000, 28),
    "2,000,000 × 10, 10 trees": lambda: synthetic(2_666_667, 10, trees=10),
    "5 columns": lambda: synthetic(50_000, 5),
    "5,000 columns": lambda: synthetic(2_000, 5_000),
    "100 classes": lambda: synthetic(20_000, 20, classes=100),
    "regression": lambda: synthetic(50_000, 20, classes=0),
    "tied": lambda: synthetic(50_000, 20, change=lambda X, _: X.round()),
    "mostly zero": lambda: synthetic(20_000, 200, change=lambda X, _: np.where(X > 1.6, X, 0)),
    "yes or no": lambda: synthetic(10_000, 60, change=lambda X, _: (X > 0.8) * 1.0),
    "many missing": lambda: synthetic(
        50_000, 20, change=lambda X, rng: np.where(rng.random(X.shape) < 0.3, np.nan, X)
    ),
    "weighted": lambda: synthetic(50_000, 20, weighted=True),
    "depth 6": lambda: synthetic(100_000, 20, max_depth=6),
}


def run(options):
    libraries = [*OURS, *options.peers(PEERS)]
    show_race(race(partial(measure, keep_missing=True), libraries, options.made(SHAPES)), leads)
