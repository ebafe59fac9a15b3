"""CSV and its relatives."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from melonwood import limits
from melonwood._errors import InputError
from melonwood._threads import outcome
from melonwood.data.files.grid import TEXT, Block, Row, too_many_cells
from melonwood.data.files.options import DELIMITERS, Options
from melonwood.data.files.source import BYTE_ORDER_MARK, TextFile, read_line

_CHUNK = 1 << 22
_SLACK = 1 << 16
_DECIMAL_COMMA = re.compile(r"-?\d+(,\d+)?\s*")
_ALIGNED_NUMBERS = re.compile(r"[\d.] {2,}[-+.]?\d")
# A number, a quoted cell or a run of spaces; or just three words.
_SPACED = re.compile(r'(^|\s)([-+.]*\d|")|\S\s\s+\S|\S \S+ \S')
# Databases write such files with no quoting, so a quote in them may be an inch or a ditto mark.
_OFTEN_UNQUOTED = "\t|"

_Chunk = tuple[bytes, range]  # Whole lines in UTF-8, and their numbers


class Delimited:
    """A text file, as a `Grid`."""

    def __init__(self, text: TextFile, options: Options) -> None:
        self._text = text
        sample = list(itertools.islice(text.lines(), 100))
        self.delimiter = options.delimiter or _delimiter(sample)
        _, self._width = _agreement(line.split(self.delimiter) for line in sample)
        name = {mark: name for name, mark in DELIMITERS.items()}.get(self.delimiter)
        self.description = f"{text.encoding}, {name or self.delimiter}-separated"

    def rows(self) -> Iterator[Row]:
        return (row for row, _ in self._parse(self._text.lines(), 1))

    def blocks(self, line: int, width: int) -> Iterator[Block]:
        with self._text.opened() as text, closing(_read_ahead(_chunks(text, line))) as chunks:
            for data, lines in chunks:
                table = self._parse_regular(data, width)
                if table is not None and table.num_rows == len(lines):
                    yield Block(table, np.arange(lines.start, lines.stop))
                else:
                    rest = itertools.chain([(data, lines)], chunks)
                    yield self._parse_irregular(rest, lines.start, width)

    def _parse_regular(self, chunk: bytes, width: int) -> pa.Table | None:
        """Arrow is several times as fast as `csv`, but only for rows of one line and one width."""
        quotes = b'"' in chunk
        padded = re.escape(self.delimiter.encode()) + b' +"'
        if self.delimiter == " ":
            if quotes:
                return None
            chunk = b"\n".join(b" ".join(line.split()) for line in chunk.split(b"\n"))
        elif quotes and b' "' in chunk and re.search(padded, chunk):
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
        last_cells = (cells.buffers()[2].to_pybytes() for cells in table.columns[-1].chunks)
        still_quoted = quotes and any(b"\n" in text for text in last_cells)
        return None if still_quoted else table

    def _parse_irregular(self, chunks: Iterator[_Chunk], line: int, width: int) -> Block:
        """The rows of the first chunk, and of the next if a quoted cell runs on into that."""
        rows, end = [], line

        def lines() -> Iterator[str]:
            nonlocal end
            for data, numbers in chunks:
                end = numbers.stop
                yield from io.StringIO(data.decode())

        for row, following in self._parse(lines(), line):
            if len(row.cells) > width and row.filled:
                raise too_many_cells(row, width)
            rows.append(row)
            if following >= end:
                break
        return Block.of(rows, width)

    def _parse(self, lines: Iterable[str], line: int) -> Iterator[tuple[Row, int]]:
        """Each row, and the number of the line after it."""
        source = iter(lines)
        taken: list[str] = []
        returned: list[str] = []

        def feed() -> str:
            taken.append(returned.pop() if returned else next(source))
            return taken[-1]

        def reader() -> Iterator[list[str]]:
            return _reader(iter(feed, None), self.delimiter)

        rows = reader()
        while True:
            try:
                if (cells := next(rows, None)) is None:
                    return
                if runs_on := "\n" in "".join(cells):
                    # A stray quote swallows the rows after it. Strict parsing shows that.
                    next(_reader(taken, self.delimiter, strict=True))
            except csv.Error:
                cells = None
            if (cells is None or runs_on or len(cells) != self._width) and self._is_unquoted(
                taken[:1] if cells is None else taken
            ):
                returned += reversed(taken[1:])
                del taken[1:]
                cells, rows = taken[0].removesuffix("\n").split(self.delimiter), reader()
            if cells is None:
                raise InputError(
                    f"A quote that opens on line {line} is not closed. Close it, or remove it."
                )
            yield Row(line, cells), line + len(taken)
            line += len(taken)
            taken.clear()

    def _is_unquoted(self, lines: list[str]) -> bool:
        """Whether each line is a whole row, once its quotes are taken for text."""
        widths = {line.count(self.delimiter) + 1 for line in lines if line != "\n"}
        return self.delimiter in _OFTEN_UNQUOTED and widths == {self._width}


def _chunks(text: IO[str], line: int) -> Iterator[_Chunk]:
    for _ in range(line - 1):
        read_line(text)
    while chunk := text.read(_CHUNK).removeprefix(BYTE_ORDER_MARK) + read_line(text):
        data = (chunk if chunk.endswith("\n") else f"{chunk}\n").encode()
        end = line + int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        yield data, range(line, end)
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
    if sample and (declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0])):
        return declared[1]
    sample = [line for line in sample if line.strip()]

    if sample[1:] and "," not in sample[0] and all(map(_DECIMAL_COMMA.fullmatch, sample[1:])):
        return ";"  # One column.

    def agreement(mark: str) -> float:
        unquoted = (line.split(mark) for line in sample if mark in _OFTEN_UNQUOTED)
        return max(_agreement(_reader(sample, mark)), _agreement(unquoted))[0]

    best = max("\t;|,", key=agreement)
    share = agreement(best)
    # Text has spaces too, so they need more to show for them. One word on top names one column.
    unrivalled = share < 0.75 and sample and len(sample[0].split()) > 1
    signs = sum(map(bool, map((_SPACED if unrivalled else _ALIGNED_NUMBERS).search, sample)))
    if 2 * signs >= len(sample) and agreement(" ") >= max(0.75, share):
        return " "
    return best if share > 0.25 else ","


def _agreement(rows: Iterable[list[str]]) -> tuple[float, int]:
    """The fraction of the rows that have the commonest width other than 1, and that width."""
    widths = Counter(map(len, rows))
    return max(((n / widths.total(), w) for w, n in widths.items() if w > 1), default=(0, 0))


def _reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_CHARACTERS))
    if delimiter == " ":
        lines = (line.replace("\t", " ").rstrip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
