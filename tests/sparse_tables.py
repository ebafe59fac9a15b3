"""Tables that are mostly 0, to give to a model both sparse and dense."""

import numpy as np


def mostly_zeros(rows=300, columns=40, seed=0, missing=True):
    """Cells, and a number for each row that depends on them.

    The columns run from rare to full. Some hold flags, counts, negative numbers or nothing.
    """
    random = np.random.default_rng(seed)
    cells = random.normal(0.5, 1, (rows, columns)).astype(np.float32).astype(float)
    cells[:, 1::4], cells[:, 2::4] = 1, np.ceil(2 * cells[:, 2::4])
    cells[:, 7::8] = -abs(cells[:, 7::8])
    cells[random.random(cells.shape) > np.geomspace(1.1, 0.005, columns)] = 0
    cells[:, 9], cells[:, 10] = 0, 4
    target = cells @ random.normal(size=columns) + random.normal(0, 0.3, rows)
    if missing:
        cells[:, ::3][random.random(cells[:, ::3].shape) < 0.03] = np.nan
        cells[:, 11], cells[0, 4], cells[1, 8] = np.nan, np.inf, -np.inf
    return cells, target


def classes_of(target, count=2):
    return np.digitize(target, np.quantile(target, np.arange(1, count) / count))
