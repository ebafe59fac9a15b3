"""Whatever users pass as `X`, as an array of numbers, a pandas table or a sparse matrix."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import issparse

from melonwood import limits
from melonwood._dask import is_lazy
from melonwood._errors import InputError, InputTypeError
from melonwood.data.frames import arrays_of, dtypes_of, labels_of
from melonwood.data.names import locate
from melonwood.data.records import frame_of_dicts
from melonwood.data.sparse import SparseMatrix, is_sparse_frame, sparse_matrix
from melonwood.data.targets import require_few_rows

Table: TypeAlias = NDArray[Any] | pd.DataFrame


def as_table(X: Any, sparse: bool = False) -> Table:
    """A two-dimensional array if `X` is an array of numbers, and otherwise a pandas table.

    A SciPy matrix is refused, unless the caller takes `sparse` rows: it gets a `SparseMatrix`.
    """
    if isinstance(X, pd.DataFrame):
        return X
    if type(X) is not np.ndarray:
        if (frame := foreign_frame(X)) is not None:
            return _to_pandas(frame)
        if (table := frame_of_dicts(X)) is not None:
            return table
        if not issparse(X):
            X = _as_array(X)
        elif not sparse:
            raise InputTypeError("Sparse input is not supported here. Pass X.toarray() instead.")
    if X.ndim != 2:
        raise InputError(
            f"X must be a table of rows and columns, but its shape is {X.shape}. Reshape your "
            "data with X.reshape(-1, 1) for one column or X.reshape(1, -1) for one row."
        )
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported. Give real and imaginary parts as columns.")
    if X.dtype.kind in "biuf":
        return X if isinstance(X, np.ndarray) else sparse_matrix(X)
    return pd.DataFrame(X.astype(str) if X.dtype.kind == "S" else X)


def foreign_frame(X: Any) -> "nw.DataFrame[Any] | None":
    """`X` if it is the table of another library than pandas, such as Polars or Arrow."""
    if isinstance(X, np.ndarray | pd.DataFrame) or issparse(X):
        return None
    # Narwhals warns when it is shown a Dask table, and does not know a Dask array.
    if is_lazy(X) or isinstance(frame := nw.from_native(X, pass_through=True), nw.LazyFrame):
        raise InputTypeError("X is a lazy table. Pass X.collect() or X.compute() instead.")
    return frame if isinstance(frame, nw.DataFrame) else None


def is_sparse(table: Table) -> bool:
    """Whether the table is encoded as a `SparseMatrix`."""
    if isinstance(table, pd.DataFrame):
        return is_sparse_frame(table)
    return isinstance(table, SparseMatrix)


def take_rows(table: Table, rows: NDArray[Any] | slice) -> Table:
    """The rows at these positions."""
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def check_size(table: Table) -> None:
    for count, what in zip(table.shape, ["sample", "feature"], strict=True):
        if count == 0:
            raise InputError(
                f"X has 0 {what}(s) (shape={table.shape}) while a minimum of 1 is required."
            )
    require_few_rows(len(table))
    if not isinstance(table, SparseMatrix):
        limits.require_within(table.shape[1], limits.MAX_COLUMNS, "columns", "Choose fewer.")


def column_names(table: Table) -> list[str] | None:
    """The column names, or None where there are only positions."""
    if not isinstance(table, pd.DataFrame):
        return None
    if is_numbered(table) and table.columns.equals(pd.RangeIndex(table.shape[1])):
        return None
    names = [str(label) for label in labels_of(table)]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"Two columns are named {twice!r}. Rename or drop one of them.")
    return names


def is_numbered(table: Table) -> bool:
    return isinstance(table, pd.DataFrame) and table.columns.dtype.kind in "iu"


def plain_numbers(table: Table) -> NDArray[np.bool_]:
    """Which columns NumPy holds as numbers. They can be handled many at a time."""
    if isinstance(table, np.ndarray):
        return np.full(table.shape[1], table.dtype.kind in "iuf")
    return np.array([type(a) is np.ndarray and a.dtype.kind in "iuf" for a in arrays_of(table)])


def converts_whole(table: Table, small: bool) -> bool:
    """Whether the table can be made one array with no missing value lost, or memory wasted."""
    dtypes = {table.dtype} if isinstance(table, np.ndarray) else dtypes_of(table)
    # Beside whole numbers, pandas turns a missing value among coded categories into -2**63.
    if not all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return False
    dtype, *others = dtypes
    return small or (not others and (dtype.kind == "f" or dtype.itemsize <= 2))


def coded_positions(chosen: Iterable[Any] | None, names: list[str]) -> set[int]:
    """The columns that `categorical_features` gives by name, position or mask."""
    # A categorical dtype always makes a category, so scikit-learn's "from_dtype" adds none.
    if chosen is None or (isinstance(chosen, str) and chosen == "from_dtype"):
        return set()
    try:
        items = np.asarray(chosen, object).ravel().tolist()
        if all(isinstance(item, str) for item in items):
            return set(locate(items, names))
        return set(np.arange(len(names))[items].tolist())
    except InputError:
        raise
    except (IndexError, ValueError, TypeError):
        raise InputError(
            'categorical_features must be "from_dtype", or list names, positions or one boolean '
            f"for each of the {len(names)} columns, not {chosen!r}."
        ) from None


def _to_pandas(frame: "nw.DataFrame[Any]") -> pd.DataFrame:
    if isinstance(native := frame.to_native(), pa.Table):
        frame = nw.from_native(_with_signed_codes(native))
    table = frame.to_pandas()
    if pd.CategoricalDtype in map(type, dtypes_of(table)):
        for name, dtype in frame.schema.items():
            if dtype == nw.Enum:  # Polars 1 does not pass on that it is ordered.
                table[name] = table[name].cat.as_ordered()
    return table


def _with_signed_codes(table: pa.Table) -> pa.Table:
    """Polars numbers its categories without a sign, which PyArrow 22 cannot give to pandas."""
    for place, field in enumerate(table.schema):
        if pa.types.is_dictionary(kind := field.type):
            signed = pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
            table = table.set_column(place, field.name, table.column(place).cast(signed))
    return table


def _as_array(X: Any) -> NDArray[Any]:
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.nan, X.data)
    try:
        array = np.asarray(X)
    except ValueError:
        raise InputError("The rows of X differ in length, or its cells hold lists.") from None
    # A list that mixes numbers and text keeps each cell's type.
    mixed = isinstance(X, list | tuple) and array.dtype.kind == "U"
    return np.asarray(X, dtype=object) if mixed else array
