"""Finding columns from which the target is computed: a sum, a difference, a product or a ratio."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._model.links import Numbers

_SAMPLE_ROWS, _MOST_COLUMNS, _MOST_TERMS = 400, 1_000, 32
_ROWS_PER_TERM = 5  # With fewer, some formula would fit by chance.
_EXACT_ROWS = 0.95  # The rest may hold slips and corrections.
_ROUNDING = 0.02  # Of the target's interquartile range.
_LEAST_GAIN = 0.02  # Of the squared error that is left, for one more term.


def find_formula(table: pd.DataFrame, target: NDArray[Any]) -> tuple[list[int], str]:
    """The positions of the columns that give `target`, if any do, and the kind of formula.

    The rows must be in random order.
    """
    # A value that most rows have, such as 0, would let any formula pass that gives it.
    codes = pd.Series(pd.factorize(target)[0])
    counts = np.bincount(codes)
    rows = np.flatnonzero(codes.groupby(codes).cumcount() <= len(codes) - counts.max())
    rows = rows[:_SAMPLE_ROWS]
    if len(counts) < 3 or table.shape[1] < 2:
        return [], ""
    X = np.column_stack([_numbers(cells) for _, cells in table.iloc[rows].items()])
    y = target[rows].astype(np.float64)
    with np.errstate(all="ignore"):
        # Logarithms turn a product or a ratio into a sum.
        forms = {"weighted sum": (X, y), "product or ratio": (np.log(abs(X)), np.log(abs(y)))}
        for kind, (terms, total) in forms.items():
            known = np.isfinite(total)
            if (found := _terms(terms[known], total[known]))[1:]:
                return sorted(found), kind
    return [], ""


def _numbers(cells: pd.Series) -> Numbers:
    if cells.dtype.kind in "mM":
        cells = (cells - cells.min()) / pd.Timedelta(days=1)
    elif cells.dtype.kind not in "iufb":  # Amounts may come as decimals or as text.
        cells = pd.to_numeric(cells.astype(object), errors="coerce")
    return cells.to_numpy(np.float64, na_value=np.nan)


def _terms(X: Numbers, y: Numbers) -> list[int]:
    """Columns of which `y` is a weighted sum, none of them needless."""
    if len(y) < 2 * _ROWS_PER_TERM:
        return []
    # A formula holds as well without the extreme targets, which would lead the search astray.
    central = y == y.clip(*np.quantile(y, [0.03, 0.97], method="nearest"))
    X, y = _standardised(X[central]), _standardised(y[central])
    if np.isnan(y).any():
        return []
    for terms in _candidates(np.nan_to_num(X), y):
        if _is_exact(X[:, terms], y):
            for term in terms[::-1]:
                rest = [other for other in terms if other != term]
                terms = rest if _is_exact(X[:, rest], y) else terms
            return terms
    return []


def _standardised(values: Numbers) -> Numbers:
    """Each column with mean 0 and length 1. Missing, infinite and constant values become NaN."""
    known = np.isfinite(values)
    values = np.where(known, values, np.nan)
    values = values / np.fmax.reduce(abs(values))  # So that no square overflows.
    centred = values - np.nansum(values, axis=0) / known.sum(axis=0)
    return centred / np.sqrt(np.nansum(centred**2, axis=0))


def _candidates(X: Numbers, y: Numbers) -> Iterator[list[int]]:
    """Ever longer lists of columns, by forward selection.

    It starts from the best pair, as neither a start nor an end alone says much of a duration.
    """
    places = np.argsort(-abs(y @ X), kind="stable")[:_MOST_COLUMNS]
    X = X[:, places]
    alone, overlap = y @ X, X.T @ X
    added = (alone - overlap * alone[:, None]) ** 2 / np.maximum(1 - overlap**2, 1e-12)
    best, terms = int((alone**2 + added.max(axis=1)).argmax()), []
    for _ in range(min(_MOST_TERMS, len(y) // _ROWS_PER_TERM)):
        terms.append(int(places[best]))
        yield terms.copy()
        unit = X[:, best] / np.linalg.norm(X[:, best])
        X, y = X - np.outer(unit, unit @ X), y - unit * (unit @ y)
        gains = (y @ X) ** 2 / np.maximum(np.square(X).sum(axis=0), 1e-12)
        best = int(gains.argmax())
        if not gains[best] > _LEAST_GAIN * (y @ y):
            return


def _is_exact(X: Numbers, y: Numbers) -> bool:
    """Whether a weighted sum gives `y`, but for rounding, in nearly all rows that are complete."""
    complete, rows = ~np.isnan(X).any(axis=1), len(y)
    X, y = np.c_[np.ones(len(y)), X][complete], y[complete]
    if len(y) < max(_ROWS_PER_TERM * X.shape[1], rows / 4):
        return False
    fitting = np.arange(len(y))
    for _ in range(3):  # Each fit leaves out the rows that the one before missed most.
        misses = abs(y - X @ np.linalg.lstsq(X[fitting], y[fitting], rcond=None)[0])
        fitting = misses.argsort()[: int(np.ceil(_EXACT_ROWS * len(y)))]
    low, high = np.quantile(np.unique(y), [0.25, 0.75])
    return bool(misses[fitting[-1]] < _ROUNDING * (high - low))
