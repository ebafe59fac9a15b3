"""Writing a table block by block, as CSV that a spreadsheet opens safely or as Parquet."""

import codecs
import gzip
import itertools
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from melonwood._errors import InputError
from melonwood._threads import slices, thread_count, thread_map
from melonwood.data.atomic import atomic_write

# A spreadsheet runs such a cell as a formula, unless it is just a number.
_FORMULA = r"(?s)^\s*[-+=@].|^[\t\r]"
_NUMBER = r"^\s*[-+][\d.,]+([eE][-+]?\d+)?%?\s*$"
# One that splits on another separator disregards our quotes, and so starts a cell after each.
_INNER_FORMULA = r'([{0}][ "]*)([=@]|[-+][\d.]*[^\d.{0}])'
_SEPARATORS = ",;\t\r\n"
_ROWS_FOR_A_THREAD = 20_000
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".feather", ".zip", ".bz2", ".xz")


def write_blocks(blocks: Iterable[pa.Table], path: Path) -> None:
    """Write one block or more to `path`, in the format that its extension names."""
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]] or [""]
    if suffixes[-1] in _OTHER_FORMATS:
        raise InputError(f"Cannot write {path}. Name a .csv file, which Excel opens, or .parquet.")
    if suffixes[-1] in (".parquet", ".pq"):
        first = next(blocks := iter(blocks))
        with atomic_write(path) as file, pq.ParquetWriter(file, first.schema) as writer:
            for block in itertools.chain([first], blocks):
                writer.write_table(block.cast(first.schema))
    else:
        _write_csv(csv_pieces(blocks, "\t" if ".tsv" in suffixes else ","), path)


def csv_pieces(blocks: Iterable[pa.Table], delimiter: str = ",") -> Iterator[bytes]:
    """The header and then each block, in UTF-8."""
    for number, block in enumerate(blocks):
        if number == 0:
            yield _lines([pa.array([name]) for name in block.column_names], delimiter)
        columns = [cells.combine_chunks() for cells in block.columns]
        parts = (
            [cells[rows] for cells in columns] for rows in slices(len(block), _ROWS_FOR_A_THREAD)
        )
        yield b"".join(thread_map(partial(_lines, delimiter=delimiter), parts, thread_count(None)))


def _write_csv(pieces: Iterable[bytes], path: Path) -> None:
    # Excel needs a byte-order mark to read anything but ASCII, and other programs trip over one.
    # Only the last piece shows whether it is needed, so the text waits in a temporary file.
    with atomic_write(path) as file, tempfile.TemporaryFile() as text:
        plain = True
        for piece in pieces:
            plain &= piece.isascii()
            text.write(piece)
        text.seek(0)
        packed = path.suffix.lower() == ".gz"
        with gzip.GzipFile("", "wb", 6, file, mtime=0) if packed else nullcontext(file) as out:
            out.write(b"" if plain else codecs.BOM_UTF8)
            shutil.copyfileobj(text, out)


def _lines(columns: list[pa.Array], delimiter: str) -> bytes:
    cells = (_cells(values, delimiter) for values in columns)
    rows = pc.binary_join_element_wise(*cells, delimiter, null_handling="replace")
    lines = pc.binary_join_element_wise(rows, "", "\n")
    return lines.buffers()[2].to_pybytes()[: pc.sum(pc.binary_length(lines)).as_py() or 0]


def _may_hold(texts: pa.Array, characters: str) -> bool:
    """Whether any of these is in the bytes behind `texts`: one scan spares a pattern for each."""
    content = pa.concat_arrays([texts]).buffers()[2].to_pybytes()  # A slice shares its parent's.
    return any(character in content for character in characters.encode())


def _cells(values: pa.Array, delimiter: str) -> pa.Array:
    if pa.types.is_nested(values.type):
        raise InputError(f"A column of {values.type} cannot be written as CSV. Write Parquet.")
    if pa.types.is_duration(values.type) or isinstance(values.type, pa.BaseExtensionType):
        # Arrow would write what it stores: a count of ticks or of periods, or a UUID's bytes.
        is_uuid = values.type == pa.uuid()  # Older Arrow gives pandas only its bytes.
        cells = pd.Series(values.to_pylist()) if is_uuid else values.to_pandas()
        values = pa.array(cells.map(str, na_action="ignore"), from_pandas=True)
    texts = values.cast(pa.string())
    if pa.types.is_boolean(values.type):
        return pc.ascii_capitalize(texts)
    if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
        return texts
    if not _may_hold(texts, f'-+=@"{_SEPARATORS}'):
        return texts
    formula = pc.and_not(*(pc.match_substring_regex(texts, p) for p in (_FORMULA, _NUMBER)))
    texts = pc.if_else(formula, pc.binary_join_element_wise("'", texts, ""), texts)
    needs_quotes = pc.match_substring_regex(texts, f'["{_SEPARATORS}]')
    if not pc.any(needs_quotes).as_py():
        return texts
    inner = _INNER_FORMULA.format(_SEPARATORS.replace(delimiter, ""))
    safe = pc.replace_substring_regex(texts, inner, r"\1'\2")
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(safe, '"', '""'), '"', "")
    return pc.if_else(needs_quotes, quoted, texts)
