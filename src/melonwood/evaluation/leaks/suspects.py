"""Finding columns that alone give the answer."""

import contextlib
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood.evaluation.leaks.columns import agreement

_SAMPLE_ROWS = 4_000
# A column is suspect when its own error is below this share of a blind guess's.
_SUSPECT_ERROR = {"classification": 0.08, "regression": 0.02}


def find_suspects(
    table: pd.DataFrame, target: NDArray[Any], task: str, copies: NDArray[np.intp] | None
) -> list[int]:
    """The columns in whose order each row's target nearly always matches its neighbour's."""
    classes = task == "classification"
    rows = np.arange(len(table)) if copies is None else np.unique(copies, return_index=True)[1]
    # Shuffled, so that the order of the file cannot pass for skill among tied values.
    rows = np.random.default_rng(0).permutation(rows)[:_SAMPLE_ROWS]
    target = target[rows]
    blind_error = 1 - agreement(np.bincount(target)) if classes else 2 * target.var()
    suspects = []
    for position, (_, cells) in enumerate(table.iloc[rows].items()):
        with contextlib.suppress(TypeError):
            keys = cells.to_numpy() if cells.dtype.kind in "iuf" else cells.factorize(sort=True)[0]
            order = np.argsort(keys, kind="stable")
            steps = target[order] - target[order[_neighbours(keys[order])]]
            error = np.count_nonzero(steps) if classes else steps @ steps
            if error < _SUSPECT_ERROR[task] * blind_error * len(steps):
                suspects.append(position)
    return suspects


def _neighbours(keys: NDArray[Any]) -> NDArray[np.intp]:
    """For each of these sorted keys, the place of one beside it: an equal one, if there is any."""
    looks_back = np.r_[False, keys[1:] == keys[:-1]]
    looks_back[-1] = True
    return np.arange(len(keys)) + np.where(looks_back, -1, 1)
