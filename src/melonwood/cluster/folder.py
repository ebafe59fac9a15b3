"""A folder of Parquet files as a Dask table."""

import itertools
import os
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa

from melonwood._errors import InputError
from melonwood._threads import slices
from melonwood.data.files.parquet import LARGEST_EXACT_FLOAT, nullable, open_folder
from melonwood.data.paths import expanded

_PARTITION_CELLS = 4_000_000
# Arrow's own pool keeps what was freed, which counts toward a worker's limit.
_POOL = pa.system_memory_pool()


def read_folder(path: str | os.PathLike[str]) -> Any:
    """A folder of Parquet files, or one file, as a Dask DataFrame with one schema for all.

    Unlike `dask.dataframe.read_parquet`, it accepts files that were written one by one, where a
    column may be whole numbers in one file and fractions in the next, or empty. The index numbers
    the rows from 0. Workers must find the files under the same path.

    Parameters
    ----------
    path : str or path
        The folder or the file.

    Returns
    -------
    dask.dataframe.DataFrame
        Nothing is read until it is computed.

    Examples
    --------
    >>> import tempfile
    >>> import melonwood as mw
    >>> from melonwood.cluster import read_folder
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mw.datasets.load_credit().to_parquet(f"{folder}/part.parquet")
    ...     read_folder(folder).compute().shape
    (4454, 14)
    """
    try:
        files, schema = open_folder(expanded(path).resolve(strict=True))
        pieces = [piece for file in files for piece in _pieces(file, len(schema))]
    except pa.ArrowException as error:
        raise InputError(f"{path} cannot be read as one table of Parquet files: {error}") from None
    if not pieces:
        raise InputError(f"{path} holds no rows in Parquet files.")
    starts = [0, *itertools.accumulate(rows for _, rows in pieces)]
    exact = _rounded_by_floats(files, schema)
    # Otherwise Dask would turn booleans with missing values into text.
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(
            _read,
            [piece for piece, _ in pieces],
            starts[:-1],
            schema=schema,
            exact=exact,
            meta=_to_pandas(schema.empty_table(), 0, exact),
            divisions=[*starts[:-1], starts[-1] - 1],
            enforce_metadata=False,
        )


def _pieces(file: Any, columns: int) -> list[tuple[Any, int]]:
    """Runs of a file's row groups, which are the least that can be read, and their rows."""
    groups = [group for group in file.row_groups if group.num_rows]
    largest = max((group.num_rows for group in groups), default=1)
    runs = [groups[run] for run in slices(len(groups), 1 + _PARTITION_CELLS // columns // largest)]
    return [
        (file.subset(row_group_ids=[g.id for g in run]), sum(g.num_rows for g in run))
        for run in runs
    ]


def _rounded_by_floats(files: list[Any], schema: pa.Schema) -> list[str]:
    """The integer columns that may hold both missing values and numbers too long for a float."""
    integers = {field.name for field in schema if field.type in (pa.int64(), pa.uint64())}
    long, missing = set(), set()
    for file in files:
        missing |= integers - set(file.physical_schema.names)
        for group in map(file.metadata.row_group, range(file.metadata.num_row_groups)):
            for column in map(group.column, range(group.num_columns)):
                if (name := column.path_in_schema) not in integers:
                    continue
                known = column.statistics
                if known is None or known.null_count != 0:
                    missing.add(name)
                if known is None or max(-(known.min or 0), known.max or 0) >= LARGEST_EXACT_FLOAT:
                    long.add(name)
    return sorted(long & missing)


def _read(
    piece: Any, start: int, schema: pa.Schema, exact: list[str], columns: list[str] | None = None
) -> pd.DataFrame:
    table = piece.to_table(schema, columns=columns, use_threads=False, memory_pool=_POOL)
    return _to_pandas(table, start, exact)


def _to_pandas(table: pa.Table, start: int, exact: list[str]) -> pd.DataFrame:
    frame = table.to_pandas(
        memory_pool=_POOL, date_as_object=False, use_threads=False, types_mapper=_arrow_dtype
    )
    for name in frame.columns.intersection(exact):
        frame[name] = nullable(table[name])
    return frame.set_axis(pd.RangeIndex(start, start + len(frame)))


def _arrow_dtype(kind: pa.DataType) -> pd.ArrowDtype | None:
    """A dtype for what would become Python objects, which Dask writes back as if they were text."""
    is_a = pa.types
    objects = is_a.is_decimal, is_a.is_time, is_a.is_nested, is_a.is_binary, is_a.is_large_binary
    return pd.ArrowDtype(kind) if any(test(kind) for test in objects) else None
