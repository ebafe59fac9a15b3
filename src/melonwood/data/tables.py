"""Whatever users pass as `X`, as one of two things: an array of numbers or a pandas table."""

import contextlib
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import issparse

from melonwood._dask import is_lazy
from melonwood._errors import InputError, InputTypeError
from melonwood.data.text.numbers import are_codes

Table: TypeAlias = NDArray[Any] | pd.DataFrame


def as_table(X: Any) -> Table:
    """A two-dimensional array if `X` is an array of numbers, and otherwise a pandas table."""
    if isinstance(X, pd.DataFrame):
        return X
    if type(X) is not np.ndarray:
        if (frame := foreign_frame(X)) is not None:
            return frame.to_pandas()
        X = _as_array(X)
    if X.ndim != 2:
        raise InputError(
            f"X must be a table of rows and columns, but its shape is {X.shape}. Reshape your "
            "data with X.reshape(-1, 1) for one column or X.reshape(1, -1) for one row."
        )
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported. Give real and imaginary parts as columns.")
    if X.dtype.kind in "biuf":
        return X
    frame = pd.DataFrame(X.astype(str) if X.dtype.kind == "S" else X)
    if X.dtype.kind in "SU":  # NumPy spells out the numbers in a table that also holds text.
        for name in frame:
            with contextlib.suppress(ValueError):
                numbers = frame[name].astype(float)
                frame[name] = frame[name] if are_codes(pa.array(frame[name])) else numbers
    return frame


def foreign_frame(X: Any) -> "nw.DataFrame[Any] | None":
    """`X` if it is the table of another library than pandas, such as Polars or Arrow."""
    if isinstance(X, np.ndarray | pd.DataFrame):
        return None
    # Narwhals warns when it is shown a Dask table, and does not know a Dask array.
    if is_lazy(X) or isinstance(frame := nw.from_native(X, pass_through=True), nw.LazyFrame):
        raise InputTypeError("X is a lazy table. Pass X.collect() or X.compute() instead.")
    return frame if isinstance(frame, nw.DataFrame) else None


def take_rows(table: Table, rows: NDArray[Any] | slice) -> Table:
    """The rows at these positions."""
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def _as_array(X: Any) -> NDArray[Any]:
    if issparse(X):
        raise InputTypeError("Sparse input is not supported. Pass X.toarray() instead.")
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.nan, X.data)
    array = np.asarray(X)
    # A list that mixes numbers and text keeps each cell's type.
    mixed = isinstance(X, list | tuple) and array.dtype.kind == "U"
    return np.asarray(X, dtype=object) if mixed else array
