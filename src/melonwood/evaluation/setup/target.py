"""Telling from a target's values whether it holds classes or a quantity."""

from typing import Any

import pandas as pd

from melonwood._errors import InputError
from melonwood._wording import listed, quoted
from melonwood.data.names import spelling
from melonwood.data.targets import as_cells

# Whole numbers that take up to this many values are taken for classes; fewer, if a value occurs
# only once, as in the tail of a count or a height.
_FEW_VALUES, _HANDFUL = 20, 7


def infer_task(y: Any) -> str:
    """Tell whether a target holds classes or a quantity.

    Text, booleans and any two values are classes. So are whole numbers that take at most 20
    values (7, if one of them occurs only once), with two rows or more for each on average. Other
    numbers are a quantity.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        The target, without missing values.

    Returns
    -------
    {"classification", "regression"}

    Examples
    --------
    >>> import melonwood as mw
    >>> mw.infer_task([1, 2, 3, 1, 2, 3]), mw.infer_task([1.5, 2.0, 3.25])
    ('classification', 'regression')
    """
    y = without_decimals(as_cells(y, None))
    counts = y.value_counts()
    most = min(_FEW_VALUES if counts.min() > 1 else _HANDFUL, len(y) / 2)
    few = len(counts) == 2 or (_is_whole(y) and len(counts) <= most)
    return "regression" if y.dtype.kind in "iuf" and not few else "classification"


def check_task(task: Any) -> None:
    if task not in ("classification", "regression"):
        raise InputError(f"task must be 'classification' or 'regression', not {task!r}.")


def read_target(y: Any, task: str | None, to_learn: bool = True) -> tuple[pd.Series, str, str]:
    """The target ready to be learnt, the task, and that decision in words."""
    y = without_decimals(as_cells(y, None))
    name, values, numeric = "y" if y.name is None else y.name, y.nunique(), y.dtype.kind in "iuf"
    if values < (2 if to_learn else 1):
        raise InputError(f"The target {name!r} needs two different values or more, not {values}.")
    if y.dtype.kind in "mM":
        raise InputError(f"The target {name!r} holds dates or durations. Convert them to days.")
    guessed, task = numeric and task is None, task or infer_task(y)
    check_task(task)
    other = "classification" if task == "regression" else "regression"
    why = f", as it holds {values:,} different numbers (or pass --task {other})" * guessed

    if task == "regression":
        if not numeric and y.dtype.kind != "b":
            raise InputError(f"Regression needs numbers, but {name!r} holds {y.iloc[0]!r}.")
        return y.astype(float), task, f"Target {name!r}: regression{why}."
    if values > max(_FEW_VALUES, len(y) / 2):
        raise InputError(
            f"The target {name!r} has {values:,} different values in {len(y):,} rows, too few rows "
            "for each to be learnt as a class. Is it an identifier, or a quantity?"
        )
    if numeric:
        y = y.astype("int64") if _is_whole(y) else y.map(spelling)
    elif y.dtype.kind == "b":
        y = y.astype(bool)
    classes = listed(map(quoted, y.drop_duplicates().factorize(sort=True)[1].tolist()))
    return y, task, f"Target {name!r}: classification into {classes}{why}."


def without_decimals(cells: pd.Series) -> pd.Series:
    """Databases export amounts as decimals, which pandas does not count as numbers."""
    return cells.astype(float) if pd.api.types.infer_dtype(cells) == "decimal" else cells


def _is_whole(y: pd.Series) -> bool:
    return y.dtype.kind in "iuf" and bool(((y % 1 == 0) & (y.abs() < 2**63)).all())
