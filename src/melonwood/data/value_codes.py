"""A column as codes for its distinct values, which is all that the checks for leaks need."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

FEWEST_ROWS = 8  # With fewer, any column may happen to look like a counter.


@dataclass(frozen=True)
class ValueCodes:
    codes: NDArray[np.intp]  # For each row: 0 if missing, and otherwise 1 + its place in `values`.
    values: pd.Index
    counts: NDArray[np.intp]  # Of each code.


def columns_of(table: pd.DataFrame) -> Iterator[tuple[int, ValueCodes]]:
    for position, (_, cells) in enumerate(table.items()):
        # Cells such as lists cannot be compared, but a user's pipeline may know what to do.
        with contextlib.suppress(TypeError):
            codes, values = cells.factorize()
            codes = codes + 1
            yield position, ValueCodes(codes, values, np.bincount(codes))


def agreement(counts: NDArray[np.intp]) -> float:
    """The chance that two different rows hold the same value."""
    rows = int(counts.sum())
    return int(counts @ (counts - 1)) / max(1, rows * (rows - 1))
