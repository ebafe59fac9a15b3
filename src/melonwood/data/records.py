"""Dicts as `X`: one row, a list of rows, or a table's columns."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from scipy.sparse import issparse

from melonwood._errors import InputError


def is_record(X: Any) -> bool:
    """Whether `X` is one row, as a dict of cells."""
    return _is_dict(X) and not all(map(pd.api.types.is_list_like, X.values()))


def frame_of_dicts(X: Any) -> pd.DataFrame | None:
    """`X` as a frame, if it has one of the three forms."""
    rows = [X] if is_record(X) else X
    if isinstance(rows, list | tuple) and rows and all(map(_is_dict, rows)):
        return pd.DataFrame(list(map(dict, rows)))
    try:
        return pd.DataFrame(dict(X)) if _is_dict(X) else None
    except (TypeError, ValueError) as error:
        raise InputError(f"X is a dict of columns that make no table: {error}.") from None


def _is_dict(X: Any) -> bool:
    return type(X) is dict or (isinstance(X, Mapping) and not issparse(X))  # As SciPy's DOK is
