"""Small tables that ship with melonwood."""

from importlib.resources import files
from typing import Any

import pandas as pd

from melonwood._errors import check_choice

__all__ = ["load_credit", "load_watermelon"]

_WATERMELON_FILES = {"1.1": "1.1", "2.0": "3.0", "2.0alpha": "2.0alpha", "3.0": "3.0"}


def load_credit(*, return_X_y: bool = False) -> Any:
    """4,454 loan applications, with numbers, text and missing values.

    `Status` is "good" or "bad". The table is `credit_data` from the R package modeldata
    (MIT licence).

    Parameters
    ----------
    return_X_y : bool, default=False
        Return the other columns and the target apart.

    Returns
    -------
    DataFrame, or (DataFrame, Series)
        The target is the last column.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = mw.datasets.load_credit(return_X_y=True)
    >>> X.shape, y.name
    ((4454, 13), 'Status')
    """
    return _shaped(_read("credit.csv"), return_X_y)


def load_watermelon(version: str = "2.0", *, return_X_y: bool = False) -> Any:
    """A table from Zhou Zhihua's *Machine Learning* (周志华《机器学习》, 清华大学出版社, 2016).

    The index is the book's row number, 编号, and the target is 好瓜. Text columns are categorical,
    with their values in order of appearance, so that a tie between classes goes to 是.

    Parameters
    ----------
    version : {"1.1", "2.0", "2.0alpha", "3.0"}, default="2.0"
        "1.1" has the 4 melons of chapter 1, and "2.0" the 17 of chapter 4. "2.0alpha" (or "2.0α")
        is "2.0" with missing values, and "3.0" is "2.0" with two columns of numbers.
    return_X_y : bool, default=False
        Return the other columns and the target apart.

    Returns
    -------
    DataFrame, or (DataFrame, Series)
        The target is the last column.

    Examples
    --------
    >>> import melonwood as mw
    >>> mw.datasets.load_watermelon("3.0").shape
    (17, 9)
    """
    version = str(version).replace("α", "alpha")
    check_choice("version", version, _WATERMELON_FILES)
    table = _read(f"watermelon_{_WATERMELON_FILES[version]}.csv").set_index("编号")
    if version == "2.0":
        table = table.drop(columns=["密度", "含糖率"])
    for name, cells in table.select_dtypes(exclude="number").items():
        table[name] = pd.Categorical(cells, cells.dropna().unique())
    return _shaped(table, return_X_y)


def _read(name: str) -> pd.DataFrame:
    with (files(__name__) / name).open("rb") as file:
        return pd.read_csv(file)


def _shaped(table: pd.DataFrame, apart: bool) -> Any:
    return (table.iloc[:, :-1], table.iloc[:, -1]) if apart else table
