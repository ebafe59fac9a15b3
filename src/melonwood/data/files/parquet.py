"""Parquet files and folders of them, whose columns already have their kinds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from melonwood._errors import InputError
from melonwood.data.files.grid import Block

SIGNATURE = b"PAR1"
_CELLS_IN_A_BLOCK = 1_000_000
# pandas saves the row labels of a filtered table under such a name.
_ROW_LABELS = "__index_level_"


class Parquet:
    description = "Parquet"

    def __init__(self, source: IO[bytes] | Path) -> None:
        with _explained():
            if isinstance(source, Path):
                self._files = pq.ParquetDataset(source)
                self._schema = common_schema(self._files)
            else:
                self._files = pq.ParquetFile(source, pre_buffer=False, buffer_size=1 << 16)
                self._schema = self._files.schema_arrow
        self.names = [name for name in self._schema.names if not name.startswith(_ROW_LABELS)]
        if len(set(self.names)) < len(self.names):
            raise InputError("Two columns of the file have the same name. Rename one of them.")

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
            for part in self._files.fragments:
                yield from part.to_batches(self._schema, columns=names, batch_size=rows)


def common_schema(files: pq.ParquetDataset) -> pa.Schema:
    """One type for each column, which may be whole, empty or coded in only some of the files."""
    schemas = [files.schema, *(file.physical_schema for file in files.fragments)]
    return pa.unify_schemas(map(_plain, schemas), promote_options="permissive")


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
