"""Parquet files and folders of them, whose columns already have their kinds."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from melonwood._errors import InputError
from melonwood.data.files.grid import Block

SIGNATURE = b"PAR1"
_CELLS_IN_A_BLOCK = 1_000_000
# pandas saves the row labels of a filtered table under such a name.
_ROW_LABELS = "__index_level_"
# Spark's INT96 timestamps reach the year 9999, and nanoseconds only 2262.
_INT96: dict[str, Any] = {"coerce_int96_timestamp_unit": "us"}
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_WHOLE = r"-?(0|[1-9]\d*)"
_DAY = r"\d{4}-\d\d-\d\d"
# How the names of subfolders spell each type.
_KEY_TYPES = {
    pa.int64(): _WHOLE,
    pa.float64(): rf"(?!-?\d{{16,}}$){_WHOLE}(\.\d+)?([eE][-+]?\d+)?|NaN|nan",
    pa.bool_(): "[Tt]rue|[Ff]alse",
    pa.date32(): _DAY,
    pa.timestamp("us"): rf"{_DAY}[ T].+",
    pa.timestamp("ns"): rf"{_DAY}[ T].+",
    pa.timestamp("us", "UTC"): rf"{_DAY}[ T].+",
}
_TEXTS = (pa.string(), pa.large_string())
_NULLABLE = {pa.bool_(): "boolean", pa.int64(): "Int64", pa.uint64(): "UInt64"}
LARGEST_EXACT_FLOAT = 2**53


class Parquet:
    description = "Parquet"

    def __init__(self, source: IO[bytes] | Path) -> None:
        self._files: Any
        with _explained():
            if isinstance(source, Path):
                self._files, self._schema = open_folder(source)
            else:
                self._files = pq.ParquetFile(
                    source, pre_buffer=False, buffer_size=1 << 16, **_INT96
                )
                self._schema = self._files.schema_arrow
        self.names = [name for name in self._schema.names if not name.startswith(_ROW_LABELS)]
        if len(set(self.names)) < len(self.names):
            raise InputError("Two columns of the file have the same name. Rename one of them.")

    def count_rows(self) -> int:
        """From the metadata, without reading any."""
        files = [self._files] if isinstance(self._files, pq.ParquetFile) else self._files
        return sum(file.metadata.num_rows for file in files)

    def blocks(self, names: Sequence[str]) -> Iterator[Block]:
        """These columns: at least one block, though it may be empty."""
        start = 0
        with _explained():
            for batch in self._batches(list(names), 1 + _CELLS_IN_A_BLOCK // max(1, len(names))):
                yield Block(pa.table(batch), start=start)
                start += batch.num_rows
        if not start:
            yield Block(self._schema.empty_table().select(names))

    def _batches(self, names: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        if isinstance(self._files, pq.ParquetFile):
            yield from self._files.iter_batches(rows, columns=names, use_threads=False)
        else:
            for part in self._files:
                yield from part.to_batches(self._schema, columns=names, batch_size=rows)


def open_folder(path: Path) -> tuple[list[Any], pa.Schema]:
    """The files under `path`, and one type for each column.

    A column may be whole, empty or coded in only some of the files, or be held in the names of
    their folders, as in `year=2026`.
    """
    import pyarrow.dataset as ds  # It is slow to load, and one file does not need it.

    parquet = ds.ParquetFileFormat(**_INT96)
    files = list(ds.dataset(path, format=parquet).get_fragments())
    if not files:
        raise InputError(f"{path} holds no Parquet files.")
    schemas = [file.physical_schema for file in files]
    schema = pa.unify_schemas(map(_plain, schemas), promote_options="permissive")
    keys: dict[str, set[str]] = {}
    for file in files:
        for folder in Path(file.path).relative_to(path).parent.parts:
            name, keyed, value = map(unquote, folder.partition("="))
            if keyed and name not in schema.names:  # Polars keeps the column in the files too.
                keys.setdefault(name, set()).add(value)
    if not keys:
        return files, schema
    noted = (schemas[0].pandas_metadata or {}).get("columns", ())
    written = {column["name"]: column["pandas_type"] for column in noted}
    fields = [(key, _key_type(keys[key] - {_NULL_KEY}, written.get(key, ""))) for key in keys]
    folders = ds.partitioning(pa.schema(fields), flavor="hive")
    files = list(ds.dataset(path, format=parquet, partitioning=folders).get_fragments())
    return files, pa.schema([*schema, *fields])


def _key_type(values: Collection[str], pandas_type: str) -> pa.DataType:
    """The type that pandas noted, or else the first that spells all values and keeps them apart."""
    if pandas_type in ("unicode", "object", "string"):
        return pa.string()
    texts = pa.array(values, pa.string())
    for kind, spelling in _KEY_TYPES.items():
        if kind == pa.int64() and pandas_type.startswith("float"):
            continue
        with suppress(pa.ArrowInvalid):
            spelt = all(re.fullmatch(spelling, value) for value in values)
            if spelt and len(texts.cast(kind).unique()) == len(texts):
                return kind
    return pa.string()


def to_pandas(table: pa.Table) -> pd.DataFrame:
    """`table`, in pandas's own types where NumPy has none for both the values and missing ones."""
    frame = table.to_pandas(date_as_object=False, ignore_metadata=True)
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if cells.null_count and cells.type in _TEXTS and frame[name].dtype == object:
            frame[name] = frame[name].mask(frame[name].isna())  # NaN, not None, in pandas 2 too
        if not (cells.null_count and cells.type in _NULLABLE):
            continue
        if cells.type == pa.bool_() or frame[name].abs().max() >= LARGEST_EXACT_FLOAT:
            frame[name] = nullable(cells)
    return frame


def nullable(cells: pa.ChunkedArray) -> pd.Series:
    """Booleans or 64-bit integers, in the pandas type that can also hold missing values."""
    return cells.to_pandas(types_mapper=lambda kind: pd.api.types.pandas_dtype(_NULLABLE[kind]))


def _plain(schema: pa.Schema) -> pa.Schema:
    """`schema` without pandas's row labels, and with categories as their values."""
    return pa.schema(
        (field.name, field.type.value_type if pa.types.is_dictionary(field.type) else field.type)
        for field in schema
        if not field.name.startswith(_ROW_LABELS)
    )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"This cannot be read as Parquet: {error}") from None
