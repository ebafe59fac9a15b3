"""CSV and its relatives."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import IO, NamedTuple

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv

from melonwood import limits
from melonwood._errors import InputError
from melonwood._threads import outcome
from melonwood.data.files.grid import TEXT, Block, Row, too_many_cells
from melonwood.data.files.options import DELIMITERS, Options

_CHUNK = 1 << 22
_SLACK = 1 << 16
_SAMPLE = 1 << 19
_DECIMAL_COMMA = re.compile(r"-?\d+(,\d+)?\s*")
_TELLING = re.compile(rb"[\0\x80-\xff]")
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# What spreadsheets save as plain "CSV". Rarer candidates win more often by chance than by right.
_WINDOWS = ["gb18030", "cp932", "cp949", "cp950", "cp874", *(f"cp{n}" for n in range(1250, 1258))]


class _Chunk(NamedTuple):
    """Whole lines in UTF-8, and their numbers."""

    data: bytes
    lines: range


class Delimited:
    """A text file, as a `Grid`."""

    def __init__(self, file: IO[bytes], options: Options, earlier_encoding: str | None) -> None:
        self._file = file
        self.encoding = options.encoding or _encoding(file, earlier_encoding)
        with self._text() as text:
            sample = list(itertools.islice(_lines(text), 100))
        self.delimiter = options.delimiter or _delimiter(sample)
        name = {mark: name for name, mark in DELIMITERS.items()}.get(self.delimiter)
        self.description = f"{self.encoding}, {name or self.delimiter}-separated"

    @property
    def legacy_encoding(self) -> str | None:
        return None if self.encoding in _UNICODE else self.encoding

    def rows(self) -> Iterator[Row]:
        with self._text() as text:
            yield from (row for row, _ in self._parse(_lines(text), 1))

    def blocks(self, line: int, width: int) -> Iterator[Block]:
        with self._text() as text, closing(_read_ahead(_chunks(text, line))) as chunks:
            for chunk in chunks:
                table = self._parse_regular(chunk.data, width)
                if table is not None and table.num_rows == len(chunk.lines):
                    yield Block(table, np.arange(chunk.lines.start, chunk.lines.stop))
                else:
                    yield self._parse_irregular(chunk, chunks, width)

    def _parse_regular(self, chunk: bytes, width: int) -> pa.Table | None:
        """Arrow is several times as fast as `csv`, but only for rows of one line and one width."""
        quotes = b'"' in chunk
        padded = re.escape(self.delimiter.encode()) + b' +"'
        if self.delimiter == " " or (quotes and b' "' in chunk and re.search(padded, chunk)):
            return None
        # In Arrow's own memory, which its threads can release while Python shuts down.
        copy = pa.BufferOutputStream()
        copy.write(chunk)
        names = list(map(str, range(width)))
        try:
            table = pyarrow.csv.read_csv(
                copy.getvalue(),
                pyarrow.csv.ReadOptions(column_names=names, block_size=len(chunk) // 2 + _SLACK),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, TEXT), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        still_quoted = quotes and any(b"\n" in _bytes(c) for c in table.columns[-1].chunks)
        return None if still_quoted else table

    def _parse_irregular(self, first: _Chunk, others: Iterator[_Chunk], width: int) -> Block:
        """The rows of the `first` chunk, and of the next if a quoted cell runs on into that."""
        rows, end = [], first.lines.stop

        def lines() -> Iterator[str]:
            nonlocal end
            for chunk in itertools.chain([first], others):
                end = chunk.lines.stop
                yield from io.StringIO(chunk.data.decode())

        for row, following in self._parse(lines(), first.lines.start):
            if len(row.cells) > width and row.filled:
                raise too_many_cells(row, width)
            rows.append(row)
            if following >= end:
                break
        return Block.of(rows, width)

    def _parse(self, lines: Iterable[str], line: int) -> Iterator[tuple[Row, int]]:
        """Each row, and the number of the line after it."""
        lines, again = itertools.tee(lines)
        try:
            for cells in _reader(lines, self.delimiter):
                breaks = "".join(cells).count("\n")
                own = list(itertools.islice(again, 1 + breaks))
                if breaks:
                    # A stray quote swallows the rows after it. Strict parsing shows that.
                    next(_reader(own, self.delimiter, strict=True))
                yield Row(line, cells), line + len(own)
                line += len(own)
        except csv.Error:
            raise InputError(
                f"A quote that opens on line {line} is not closed. Close it, or remove it."
            ) from None

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        self._file.seek(0)
        text = io.TextIOWrapper(self._file, self.encoding)
        try:
            yield text
        except UnicodeError as error:
            raise InputError(
                f"The file is not {self.encoding} text ({getattr(error, 'reason', error)}). Name "
                "its encoding with --encoding, such as gbk or cp1252, or save it as CSV UTF-8."
            ) from None
        finally:
            if not text.closed:
                text.detach()


def _encoding(file: IO[bytes], earlier: str | None) -> str:
    # Digits and repeats would drown the few cells that tell one encoding from another.
    cells = dict.fromkeys(re.split(rb"[,;\t\r\n]", file.read(_SAMPLE) + file.readline(_SLACK)))
    found = chardet.detect(
        b" ".join(filter(_TELLING.search, cells)),
        compat_names=False,
        include_encodings=_UNICODE + ([earlier] if earlier else _WINDOWS),
        no_match_encoding="utf-8",
    )
    if found["encoding"] is None:
        raise InputError(
            "The file is neither text, Parquet nor a workbook. If it is text, pass --encoding."
        )
    return found["encoding"]


def _chunks(text: IO[str], line: int) -> Iterator[_Chunk]:
    for _ in range(line - 1):
        _line(text)
    while chunk := text.read(_CHUNK) + _line(text):
        data = (chunk if chunk.endswith("\n") else f"{chunk}\n").encode()
        end = line + int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        yield _Chunk(data, range(line, end))
        line = end


def _read_ahead(chunks: Iterator[_Chunk]) -> Generator[_Chunk, None, None]:
    """Decode the next chunk while the caller parses this one."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, chunks, None)
        while chunk := outcome(coming):
            coming = reader.submit(next, chunks, None)
            yield chunk


def _delimiter(sample: list[str]) -> str:
    """The mark that cuts most lines into one number of cells. A comma loses ties: 1,5;2,5."""
    if sample and (declared := re.fullmatch(r'\ufeff?"?sep=(.)"?\s*', sample[0])):
        return declared[1]
    sample = [line for line in sample if line.strip()]

    if sample[1:] and "," not in sample[0] and all(map(_DECIMAL_COMMA.fullmatch, sample[1:])):
        return ";"  # One column.

    def agreement(mark: str) -> float:
        widths = Counter(len(cells) for cells in _reader(sample, mark))
        return max((n / widths.total() for width, n in widths.items() if width > 1), default=0)

    best = max("\t;|,", key=agreement)
    return best if agreement(best) > 0.25 else ","


def _reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_CHARACTERS))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _line(text: IO[str]) -> str:
    line = text.readline(limits.MAX_LINE_CHARACTERS + 1)
    remedy = "Is the file a table?"
    limits.require_within(len(line), limits.MAX_LINE_CHARACTERS, "characters in a line", remedy)
    return line.removeprefix("\ufeff")


def _lines(text: IO[str]) -> Iterator[str]:
    return iter(lambda: _line(text), "")


def _bytes(cells: pa.Array) -> bytes:
    return cells.buffers()[2].to_pybytes()
