"""What the tests of single trees share: reference values and random untidy tables."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

REFERENCE = Path(__file__).parent / "reference"


def reference(name):
    return json.loads((REFERENCE / name).read_text(encoding="utf-8"))


def random_table(seed, rows=120, gaps=0.15, classes=3):
    """Numbers with ties, categories with rare and absent values, gaps, and a noisy target."""
    rng = np.random.default_rng(seed)
    X, signal = {}, np.zeros(rows)
    for position in range(rng.integers(2, 7)):
        if rng.random() < 0.5:
            cells = pd.Series(rng.normal(size=rows).round(rng.integers(0, 3)))
            signal += rng.normal() * np.sin(cells * rng.uniform(0.5, 2))
        else:
            levels = [f"v{level}" for level in range(rng.integers(2, 9))]
            codes = rng.choice(len(levels), rows, p=rng.dirichlet(np.ones(len(levels))))
            cells = pd.Series(pd.Categorical.from_codes(codes, levels))
            signal += rng.normal(size=len(levels))[codes]
        X[f"c{position}"] = cells.mask(rng.random(rows) < gaps * rng.integers(0, 2))
    signal += rng.normal(size=rows) * 0.4
    codes = pd.qcut(signal, classes, labels=False)
    return pd.DataFrame(X), pd.Series(pd.Categorical.from_codes(codes, list("abcdefgh")[:classes]))
