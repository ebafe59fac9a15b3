"""Where the table lies in a grid: under any titles and units, and above any totals."""

import dataclasses
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from melonwood import limits
from melonwood._errors import InputError
from melonwood._wording import counted, listed, quoted
from melonwood.data.files.grid import Block, Grid, Row, too_many_cells
from melonwood.data.files.options import Notes, Options
from melonwood.data.files.words import TOTAL, is_figure, is_word
from melonwood.data.names import Index, tidy
from melonwood.data.schema import Schema

# How many rows at either end, and how many of their cells, are looked at.
_HEAD, _FOOT, _CELLS = 60, 10, 100
_LETTER = re.compile(r"[^\W\d_eE]")  # Other than an exponent's.


class Layout:
    """The names of a grid's columns, and its rows of data.

    With a model's `schema`, its names mark the header, and its categories are never totals.
    """

    def __init__(self, grid: Grid, options: Options, schema: Schema | None, notes: Notes) -> None:
        self._grid, self._footer, self._notes = grid, options.footer, notes
        self._columns = schema.columns if schema else ()
        expected = schema.names if schema and schema.named else []
        rows = (row for row in grid.rows() if row.line >= (options.header or 0) and row.filled)
        head = list(itertools.islice(rows, _HEAD + (options.units or 0)))
        if not head:
            raise InputError(f"The file is empty{' from that line on' if options.header else ''}.")
        limits.require_within(len(head[0].cells), limits.MAX_COLUMNS, "columns", "Choose fewer.")

        top = 0 if options.header is not None else _top(head, expected)
        named = _has_names(head[top:], expected) if options.header is None else options.header > 0
        self._left_out(head[:top], "above the table (--header)")
        self._header = head[top].cells if named else [""] * len(head[top].cells)
        self.description = f"names on line {head[top].line}" if named else "no names"
        if not named and options.header is None:
            notes.add("The first row looks like data, not names (--header).", surprise=True)

        body = head[top + named :]
        units = int(named and _holds_units(body)) if options.units is None else options.units
        self._left_out(body[:units], "of units (--units)")
        self._body = body[units:]
        self.names = self._names()
        self.nameless = {
            n for n, cell in zip(self.names, self._header, strict=True) if not tidy(cell)
        }

    def blocks(self) -> Iterator[Block]:
        """The rows of data: at least one block, though it may be empty."""
        width, start, blank = self._width(), 0, 0
        pieces = self._grid.blocks(self._body[0].line, width) if self._body else ()
        held, keep_back = Block.of([], width), max(_FOOT, self._footer or 0)
        for piece in pieces:
            if len(held) > 2 * keep_back:
                yield self._checked(held[:-keep_back], start)
                start += len(held) - keep_back
                held = held[-keep_back:]
            unwanted = _rows_like(piece, [""] * width, self._header)
            blank += int(unwanted.sum())
            held = Block.joined([held, piece[~unwanted] if unwanted.any() else piece])
        footer = min(len(held), self._guess_footer(held) if self._footer is None else self._footer)
        end = len(held) - footer
        self._left_out([held.row(i) for i in range(end, len(held))], "under the table (--footer)")
        if blank:
            self._notes.add(f"Skipped {counted(blank, 'row')}: blank, or the names again.")
        yield self._checked(held[:end], start)

    def _guess_footer(self, block: Block) -> int:
        """How many of the last rows are totals or remarks."""
        last = range(len(block) - 1, 0, -1)[:_FOOT]
        remarks = itertools.takewhile(lambda row: _is_footer(block, row), last)
        return len(list(itertools.takewhile(lambda row: not self._known(block.row(row)), remarks)))

    def _known(self, row: Row) -> bool:
        return any(Index(c.levels).find(row.filled[0]) is not None for c in self._columns)

    def _width(self) -> int:
        """The header's cells, or more where most rows end in separators that it lacks."""
        return max(
            len(self.names), statistics.mode(len(r.cells) for r in self._body or [Row(0, [])])
        )

    def _checked(self, block: Block, start: int) -> Block:
        width = len(self.names)
        for extra in block.cells.columns[width:]:
            if (
                row := pc.index(pc.not_equal(pc.utf8_trim_whitespace(extra), ""), True).as_py()
            ) >= 0:
                raise too_many_cells(block.row(row), width)
        needed = max((i for i, name in enumerate(self._header) if name.strip()), default=width - 1)
        if block.cells[needed].null_count:
            short = block.row(pc.index(block.cells[needed].is_null(), True).as_py())
            raise InputError(
                f"The row on line {short.line} has {counted(len(short.cells), 'cell')}, but the "
                f"table has {width} columns. Add a separator for each empty cell."
            )
        cells = block.cells.select(range(width)).rename_columns(self.names)
        return dataclasses.replace(block, cells=cells, start=start)

    def _names(self) -> list[str]:
        names: dict[str, None] = {}
        copies: Counter[str] = Counter()
        for position, cell in enumerate(self._header, 1):
            name = first = " ".join(tidy(cell).split()) or f"column {position}"
            while name in names:
                copies[first] += 1
                name = f"{first} ({copies[first] + 1})"
                self._notes.add("renamed, as an earlier column has its name.", name, surprise=True)
            names[name] = None
        return list(names)

    def _left_out(self, rows: Sequence[Row], where: str) -> None:
        if rows:
            self._notes.add(
                f"Left out {counted(len(rows), 'row')} {where}, from line {rows[0].line}: "
                f"{listed(map(quoted, rows[0].filled), most=4)}.",
                surprise=True,
            )


def _top(head: list[Row], expected: Sequence[str]) -> int:
    """The position of the table's first row, which titles and export details may precede."""
    matches = [_matches(row, expected) for row in head]
    if max(matches) > min(len(expected), _CELLS) / 2:
        return matches.index(max(matches))
    filled = [len(row.filled) for row in head]
    usual = statistics.median_high(filled[len(filled) // 3 :])
    # A table saved with its index has no name for the first column.
    filled = [n + (n > 0 and not row.cells[0].strip()) for n, row in zip(filled, head, strict=True)]
    first = next(i for i, count in enumerate(filled) if count > usual / 2)
    figures = any(map(is_figure, head[-1].cells[:_CELLS]))
    if filled[first] >= usual and not figures:
        return first

    def names(position: int) -> int:
        return len({cell for cell in head[position].filled if is_word(cell)})

    # Details and group names are wide too, but the real names are more, and all of them words.
    rivals = (i for i in range(first + 1, min(first + 12, len(head) - 1)) if _all_names(head[i:]))
    rival = max(rivals, key=names, default=first)
    return rival if names(rival) > names(first) + filled[first] - len(head[first].filled) else first


def _matches(row: Row, expected: Sequence[str]) -> int:
    cells = Index(row.cells if expected else ())
    return sum(cells.find(name) is not None for name in expected[:_CELLS])


def _all_names(rows: list[Row]) -> bool:
    """Whether the first row holds words alone, none of which returns lower in its column."""
    first = rows[0].cells[:_CELLS]
    return not any(map(is_figure, first)) and not any(
        cell == below and is_word(cell)
        for row in rows[1:]
        for cell, below in zip(first, row.cells, strict=False)
    )


def _words_over_figures(rows: list[Row]) -> list[str]:
    """The first row's words that stand in columns of numbers or dates."""
    found = []
    for cell, *below in itertools.zip_longest(*(row.cells[:_CELLS] for row in rows), fillvalue=""):
        if is_word(cell) and sum(map(is_figure, below)) > sum(map(is_word, below)):
            found.append(cell)
    return found


def _has_names(rows: list[Row], expected: Sequence[str]) -> bool:
    figures = [cell for cell in rows[0].filled[:_CELLS] if is_figure(cell)]
    if not figures or _matches(rows[0], expected) or _words_over_figures(rows):
        return True
    # Names may start with a digit, or be years or positions, which rise in even steps.
    lettered = [sum(bool(_LETTER.search(cell)) for cell in row.cells[:_CELLS]) for row in rows[:2]]
    if lettered[0] > lettered[-1] or any(len(_LETTER.findall(cell)) > 3 for cell in figures):
        return True
    if len(figures) < 2 or not all(map(str.isdecimal, figures)):
        return False
    steps = {float(b) - float(a) for a, b in itertools.pairwise(figures)}
    return steps == {1} or (len(figures) > 2 and len(steps) == 1 and min(steps) > 0)


def _holds_units(body: list[Row]) -> bool:
    if len(body) < 2 or not _all_names(body):
        return False
    units = _words_over_figures(body)
    # One word among the values of other columns is a stray cell, and is reported as such.
    return len(units) > 1 or (units != [] and units == list(filter(is_word, body[0].cells)))


def _rows_like(block: Block, *examples: Sequence[str]) -> NDArray[np.bool_]:
    """Which rows hold just the cells of one example. Few get past the first column."""

    def trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.utf8_trim_whitespace(cells.fill_null("") if cells.null_count else cells)

    first, found = trimmed(block.cells[0]), np.zeros(len(block), bool)
    for cells in examples:
        rows = pc.indices_nonzero(pc.equal(first, cells[0].strip())).to_numpy()
        for position, cell in enumerate(cells[1:], 1):
            if not len(rows):
                break
            rows = rows[
                pc.equal(trimmed(block.cells[position].take(rows)), cell.strip()).to_numpy()
            ]
        found[rows] = True
    return found


def _is_footer(block: Block, position: int) -> bool:
    row, first = block.row(position), block.row(0)
    label, words = row.filled[0], list(filter(is_word, row.cells))
    if [word.strip() for word in words] != [label]:
        return False
    if pc.sum(pc.equal(block.cells[row.cells.index(words[0])], words[0])).as_py() > 1:
        return False  # A value that other rows have too, such as a rating of "average".
    if TOTAL.fullmatch(label.lower()):
        return True
    set_apart = len(row.cells) < len(first.cells) or row.line > block.row(position - 1).line + 1
    prose = len(first.filled) > 2 and (label.count(" ") > 2 or ":" in label or "：" in label)
    return len(row.filled) == 1 < len(first.filled) and (set_apart or prose)
