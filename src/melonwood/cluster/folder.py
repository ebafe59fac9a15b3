"""A folder of Parquet files as a Dask table."""

import itertools
import os
from pathlib import Path
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from melonwood._errors import InputError
from melonwood._threads import slices
from melonwood.data.files.parquet import common_schema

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
    path : path

    Returns
    -------
    dask.dataframe.DataFrame
    """
    try:
        files = pq.ParquetDataset(Path(path).expanduser().resolve(strict=True))
        schema = common_schema(files)
        pieces = [piece for file in files.fragments for piece in _pieces(file, len(schema))]
    except pa.ArrowException as error:
        raise InputError(f"{path} cannot be read as one table of Parquet files: {error}") from None
    if not pieces:
        raise InputError(f"{path} holds no rows in Parquet files.")
    starts = [0, *itertools.accumulate(rows for _, rows in pieces)]
    # Otherwise Dask would turn booleans with gaps into text.
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(
            _read,
            [piece for piece, _ in pieces],
            starts[:-1],
            schema=schema,
            meta=_to_pandas(schema.empty_table(), 0),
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


def _read(
    piece: Any, start: int, schema: pa.Schema, columns: list[str] | None = None
) -> pd.DataFrame:
    table = piece.to_table(schema, columns=columns, use_threads=False, memory_pool=_POOL)
    return _to_pandas(table, start)


def _to_pandas(table: pa.Table, start: int) -> pd.DataFrame:
    frame = table.to_pandas(memory_pool=_POOL, date_as_object=False, use_threads=False)
    return frame.set_axis(pd.RangeIndex(start, start + len(frame)))
