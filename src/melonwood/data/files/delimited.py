"""CSV and its relatives."""

import csv
import io
import itertools
import re
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.csv

from melonwood import limits
from melonwood._errors import InputError
from melonwood._threads import outcome, thread_count
from melonwood.data.files.grid import TEXT, Block, Row, too_many_cells
from melonwood.data.files.options import DELIMITERS, Options
from melonwood.data.files.source import TextFile

_CHUNK = 1 << 22
_SLACK = 1 << 16
_MOST_THREADS = 8  # Each holds a chunk in memory.
_LINE_END = re.compile(rb"\r\n?|\n")
_DECIMAL_COMMA = re.compile(r"-?\d+(,\d+)?\s*")
_ALIGNED_NUMBERS = re.compile(r"[\d.] {2,}[-+.]?\d")
# A number, a quoted cell or a run of spaces; or just three words.
_SPACED = re.compile(r'(^|\s)([-+.]*\d|")|\S\s\s+\S|\S \S+ \S')
# Databases write such files with no quoting, so a quote in them may be an inch or a ditto mark.
_OFTEN_UNQUOTED = "\t|"

_Parsed = tuple[bytes, pa.Table | None]  # Whole lines, and their cells if Arrow could cut them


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
        chunks = _from_line(line, self._text.chunks(_CHUNK))
        with closing(_parse_ahead(chunks, partial(self._parse_regular, width=width))) as parsed:
            for chunk, table in parsed:
                if table is None:
                    rest = itertools.chain([chunk], (later for later, _ in parsed))
                    block, line = self._parse_irregular(rest, line, width)
                else:
                    block = Block(table, np.arange(line, line + len(table)))
                    line += len(table)
                yield block

    def _parse_regular(self, chunk: bytes, width: int) -> pa.Table | None:
        """Arrow is several times as fast as `csv`, but only for rows of one line and one width.

        It leaves numbers as text. Its own reading of them is hardly sooner than a later cast, and
        would hide the zeros of 007.
        """
        quotes = b'"' in chunk
        padded = re.escape(self.delimiter.encode()) + b' +"'
        if self.delimiter == " ":
            if quotes:
                return None
            chunk = b"".join(b" ".join(line.split()) + b"\n" for line in chunk.splitlines())
        elif quotes and _count(chunk, b' "') and re.search(padded, chunk):
            return None
        # In Arrow's own memory, which its threads can release while Python shuts down.
        copy = pa.allocate_buffer(len(chunk))
        memoryview(copy).cast("B")[:] = chunk
        names = list(map(str, range(width)))
        try:
            table = pyarrow.csv.read_csv(
                copy,
                pyarrow.csv.ReadOptions(
                    column_names=names, block_size=len(chunk) // 2 + _SLACK, use_threads=False
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter, quote_char=quotes and '"', ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, TEXT), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        if not quotes:
            return table
        last_cells = (cells[-1].as_py() for cells in table.columns[-1].chunks if len(cells))
        still_quoted = any(cell.endswith(("\n", "\r")) for cell in last_cells)
        return None if still_quoted or len(table) != _count_lines(chunk) else table

    def _parse_irregular(self, chunks: Iterator[bytes], line: int, width: int) -> tuple[Block, int]:
        """The rows of the first chunk, and the number of the line after them.

        If a quoted cell runs on into the next chunk, the rows of that are taken too.
        """
        rows, end = [], line

        def lines() -> Iterator[str]:
            nonlocal end
            for chunk in chunks:
                end += _count_lines(chunk)
                yield from io.StringIO(chunk.decode(), newline=None)

        for row, following in self._parse(lines(), line):
            if len(row.cells) > width and row.filled:
                raise too_many_cells(row, width)
            rows.append(row)
            if following >= end:
                break
        return Block.of(rows, width), end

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


def _from_line(line: int, chunks: Iterator[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        ends = [0, *(end.end() for end in itertools.islice(_LINE_END.finditer(chunk), line - 1))]
        line -= len(ends) - 1
        if ends[-1] < len(chunk):
            yield chunk[ends[-1] :]


def _count_lines(chunk: bytes) -> int:
    returns = _count(chunk, b"\r") - _count(chunk, b"\r\n") if b"\r" in chunk else 0
    return _count(chunk, b"\n") + returns


def _count(chunk: bytes, mark: bytes) -> int:
    """`chunk.count` for one byte or two different ones, but far sooner, and on several threads."""
    kind = np.dtype(f"u{len(mark)}")
    views = (np.frombuffer(chunk, kind, (len(chunk) - i) // len(mark), i) for i in range(len(mark)))
    return sum(int(np.count_nonzero(view == np.frombuffer(mark, kind))) for view in views)


def _parse_ahead(
    chunks: Iterator[bytes], parse: Callable[[bytes], pa.Table | None]
) -> Generator[_Parsed, None, None]:
    """Each chunk and its cells, in order. Threads work on the next ones meanwhile."""

    def parsed(reading: Future[bytes | None]) -> _Parsed | None:
        chunk = reading.result()
        return None if chunk is None else (chunk, parse(chunk))

    for chunk in chunks:
        if len(chunk) > _CHUNK - _SLACK:
            chunks = itertools.chain([chunk], chunks)
            break
        yield chunk, parse(chunk)  # The whole of a small file, which is not worth new threads.
    else:
        return
    threads = min(thread_count(None), _MOST_THREADS)
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(threads) as parsers:
        jobs = (
            parsers.submit(parsed, reader.submit(next, chunks, None)) for _ in itertools.count()
        )
        coming = deque(itertools.islice(jobs, threads + 1))
        while found := outcome(coming.popleft()):
            coming.append(next(jobs))
            yield found


def _delimiter(sample: list[str]) -> str:
    """The mark that cuts most lines into one number of cells. A comma loses ties: 1,5;2,5."""
    if sample and (declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0])):
        return declared[1]
    sample = [line for line in sample if line.strip()]

    if sample[1:] and "," not in sample[0] and all(map(_DECIMAL_COMMA.fullmatch, sample[1:])):
        return ";"  # One column.

    @cache
    def agreement(mark: str) -> float:
        unquoted = (line.split(mark) for line in sample if mark in _OFTEN_UNQUOTED)
        return max(_agreement(_reader(sample, mark)), _agreement(unquoted))[0]

    text = "".join(sample)
    best = max((mark for mark in "\t;|," if mark in text), key=agreement, default=",")
    share = agreement(best)
    # Text has spaces too, so they need more to show for them. One word on top names one column.
    unrivalled = share < 0.75 and sample and len(sample[0].split()) > 1
    spaced = (line for line in sample if unrivalled or "  " in line)
    signs = sum(map(bool, map((_SPACED if unrivalled else _ALIGNED_NUMBERS).search, spaced)))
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
