"""CSV and its relatives."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv

from melonwood import limits
from melonwood.data.files.grid import TEXT, Block, Row, too_many_cells
from melonwood.data.files.options import DELIMITERS, Options

_CHUNK = 1 << 22
_SAMPLE = 1 << 16
_DECIMAL_COMMA = re.compile(r"-?\d+(,\d+)?\s*")
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# What spreadsheets save as plain "CSV". Rarer candidates win more often by chance than by right.
_WINDOWS = ["gb18030", "cp932", "cp949", "cp950", "cp874", *(f"cp{n}" for n in range(1250, 1258))]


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
        with self._text() as text:
            for _ in range(line - 1):
                _line(text)
            while chunk := text.read(_CHUNK) + _line(text):
                chunk += "" if chunk.endswith("\n") else "\n"
                data = chunk.encode()
                end = line + int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
                table = self._parse_regular(data, width)
                if table is not None and table.num_rows == end - line:
                    yield Block(table, np.arange(line, end))
                else:
                    # The last row may run on past the chunk, inside quotes.
                    lines = itertools.chain(io.StringIO(chunk), _lines(text))
                    block, end = self._parse_irregular(lines, line, end, width)
                    yield block
                line = end

    def _parse_regular(self, chunk: bytes, width: int) -> pa.Table | None:
        """Arrow is several times as fast as `csv`, but only for rows of one line and one width."""
        padded_quotes = b'"' in chunk and re.search(
            re.escape(self.delimiter.encode()) + b' +"', chunk
        )
        if padded_quotes or self.delimiter == " ":
            return None
        # In Arrow's own memory, which its threads can release while Python shuts down.
        copy = pa.BufferOutputStream()
        copy.write(chunk)
        names = list(map(str, range(width)))
        try:
            table = pyarrow.csv.read_csv(
                copy.getvalue(),
                pyarrow.csv.ReadOptions(column_names=names, block_size=_CHUNK // 2 + _SAMPLE),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, TEXT), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        still_quoted = b'"' in chunk and any(b"\n" in _bytes(c) for c in table.columns[-1].chunks)
        return None if still_quoted else table

    def _parse_irregular(
        self, lines: Iterable[str], line: int, end: int, width: int
    ) -> tuple[Block, int]:
        rows = []
        for row, following in self._parse(lines, line):
            if len(row.cells) > width and row.filled:
                raise too_many_cells(row, width)
            rows.append(row)
            if following >= end:
                break
        return Block.of(rows, width), following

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
            raise ValueError(
                f"A quote that opens on line {line} is not closed. Close it, or remove it."
            ) from None

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        self._file.seek(0)
        text = io.TextIOWrapper(self._file, self.encoding)
        try:
            yield text
        except UnicodeError as error:
            raise ValueError(
                f"The file is not {self.encoding} text ({getattr(error, 'reason', error)}). Name "
                "its encoding with --encoding, such as gbk or cp1252, or save it as CSV UTF-8."
            ) from None
        finally:
            if not text.closed:
                text.detach()


def _encoding(file: IO[bytes], earlier: str | None) -> str:
    # Only bytes beyond ASCII tell encodings apart, and the first of them may come late.
    first = file.read(_SAMPLE)
    pieces = itertools.chain([first], iter(lambda: file.read(_SAMPLE), b""))
    sample = next((piece for piece in pieces if not piece.isascii()), first) + file.readline(
        _SAMPLE
    )
    if b"\0" not in sample:  # Digits and repeats would drown the few cells that tell.
        cells = dict.fromkeys(re.split(rb"[,;\t\r\n]", sample))
        sample = b" ".join(cell for cell in cells if not cell.isascii())
    candidates = _UNICODE + ([earlier] if earlier else _WINDOWS)
    found = chardet.detect(
        sample, compat_names=False, include_encodings=candidates, no_match_encoding=None
    )
    return found["encoding"] or "utf-8"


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
