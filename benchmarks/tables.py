"""The tables that the benchmarks run on: a folder of Parquet files, and synthetic shapes."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass
class Case:
    """A table, split three to one, with the settings that every library gets."""

    X: pd.DataFrame
    y: pd.Series
    weights: np.ndarray | None = None
    max_depth: int | None = None
    trees: int = 100
    train: np.ndarray = field(init=False)

    def __post_init__(self):
        self.train = np.random.default_rng(0).permutation(len(self.y)) % 4 > 0

    @property
    def is_regression(self):
        return self.y.dtype.kind in "if"

    @property
    def max_features(self):
        columns = self.X.shape[1]
        return max(1, columns // 3 if self.is_regression else int(columns**0.5))

    @property
    def min_samples_leaf(self):
        return 5 if self.is_regression else 1

    def numbers(self, keep_gaps=False):
        """X and y as every peer takes them: float32, alphabetical codes, medians for gaps."""
        X = self.X.apply(lambda c: c if c.dtype.kind in "iuf" else c.factorize(sort=True)[0])
        X = X if keep_gaps else X.fillna(X.median())
        y = self.y.to_numpy(float) if self.is_regression else self.y.factorize(sort=True)[0]
        return np.ascontiguousarray(X, np.float32), y


def read(path):
    """The target is the last column: text for classes, a number for regression."""
    table = pd.read_parquet(path)
    return Case(table.iloc[:, :-1], table.iloc[:, -1])


def real_tables(folder):
    """Name to path, smallest file first."""
    return {
        p.stem: p for p in sorted(Path(folder).glob("*.parquet"), key=lambda p: p.stat().st_size)
    }


def synthetic(rows, columns, classes=2, change=None, weighted=False, **settings):
    """A noisy, non-linear target of up to ten columns. `change` then alters the cells."""
    rng = np.random.default_rng(1)
    X = rng.standard_normal((rows, columns), np.float32)
    used = X[:, :10]
    signal = (np.sin(2 * used) + used * np.roll(used, 1, axis=1) / 2 + used / 2).sum(axis=1)
    y = pd.Series(signal + rng.standard_normal(rows) * signal.std() / 4, dtype=float)
    if classes:
        y = pd.qcut(y, classes, labels=False).astype(str)
    X = pd.DataFrame(change(X, rng) if change else X).add_prefix("x")
    return Case(X, y, rng.lognormal(size=rows) if weighted else None, **settings)


SHAPES = {
    "200 × 10": lambda: synthetic(267, 10),
    "200,000 × 28": lambda: synthetic(200_000, 28),
    "2,000,000 × 10, 10 trees": lambda: synthetic(2_666_667, 10, trees=10),
    "5 columns": lambda: synthetic(50_000, 5),
    "5,000 columns": lambda: synthetic(2_000, 5_000),
    "100 classes": lambda: synthetic(20_000, 20, classes=100),
    "regression": lambda: synthetic(50_000, 20, classes=0),
    "tied": lambda: synthetic(50_000, 20, change=lambda X, _: X.round()),
    "mostly zero": lambda: synthetic(20_000, 200, change=lambda X, _: np.where(X > 1.6, X, 0)),
    "many missing": lambda: synthetic(
        50_000, 20, change=lambda X, rng: np.where(rng.random(X.shape) < 0.3, np.nan, X)
    ),
    "weighted": lambda: synthetic(50_000, 20, weighted=True),
    "depth 6": lambda: synthetic(100_000, 20, max_depth=6),
}
