"""Where the table lies in a grid: under any titles and units, and above any totals."""

import dataclasses
import itertools
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from melonwood import limits
from melonwood._errors import InputError
from melonwood._wording import counted, listed, quoted
from melonwood.data.files import header
from melonwood.data.files.footer import footer_rows
from melonwood.data.files.grid import Block, Grid, Row, too_many_cells
from melonwood.data.files.options import Options, ReadingNotes
from melonwood.data.names import Index, tidy
from melonwood.data.schema import Schema

# How many rows at either end are looked at.
_HEAD, _FOOT = 100, 60


class Layout:
    """The names of a grid's columns, and its rows of data.

    A row that might be data is never left out: it is kept, or the file is refused. With a model's
    `schema`, its names mark the header, and its categories are never totals.
    """

    def __init__(
        self, grid: Grid, options: Options, schema: Schema | None, notes: ReadingNotes
    ) -> None:
        self._grid, self._footer, self._notes = grid, options.footer, notes
        self._columns = schema.columns if schema else ()
        expected = schema.names if schema and schema.named else []
        rows = (row for row in grid.rows() if row.line >= (options.header or 0) and row.filled)
        head = list(itertools.islice(rows, _HEAD + (options.units or 0)))
        if not head:
            raise InputError(f"The file is empty{' from that line on' if options.header else ''}.")
        limits.require_within(len(head[0].cells), limits.MAX_COLUMNS, "columns", "Choose fewer.")

        top, named = (
            header.find(head, expected) if options.header is None else (0, options.header > 0)
        )
        self._left_out(head[:top], "above the table (--header)")
        self.header = head[top].cells if named else [""] * len(head[top].cells)
        self.description = f"names on line {head[top].line}" if named else "no names"
        if not named and options.header is None:
            notes.add("The first row looks like data, not names (--header).", surprise=True)

        # Over text alone, the first row may be data after all, and then so are its copies.
        proved = options.header is not None or expected or any(header.misfits(head[top:]))
        self._unproved = head[top] if named and not proved else None

        body = head[top + named :]
        units = options.units
        if units is None:
            missing = [*options.gaps, *(schema.notation.gaps if schema else ())]
            units = int(named and header.has_units(body, missing, scoring=schema is not None))
        self._left_out(body[:units], "of units (--units)")
        self._body = body[units:]
        self.names = self._names()
        self.nameless = {n for n, c in zip(self.names, self.header, strict=True) if not tidy(c)}
        widths = [len(row.cells) for row in self._body] or [0]
        self._width = max(len(self.names), statistics.mode(widths))  # Rows may end in separators.

    def blocks(self) -> Iterator[Block]:
        """The rows of data: at least one block, though it may be empty."""
        width, start, blank = self._width, 0, 0
        held, keep_back = Block.of([], width), max(_FOOT, self._footer or 0)
        for piece in self._pieces():
            if len(held) > 2 * keep_back:
                yield self._checked(held[:-keep_back], start)
                start += len(held) - keep_back
                held = held[-keep_back:]
            empty, repeats = _rows_like(piece, [""] * width, self.header)
            if self._unproved and repeats.any():
                raise header.undecided(self._unproved)
            if repeats.any() and all(map(self._is_category, self.header)):
                repeats[:] = False
            unwanted = empty | repeats
            blank += int(unwanted.sum())
            held = Block.joined([held, piece[~unwanted] if unwanted.any() else piece])
        footer = self._footer
        if footer is None:
            footer = footer_rows(held, self._pieces if start else lambda: [held], self._is_category)
        end = max(0, len(held) - footer)
        self._left_out([held.row(i) for i in range(end, len(held))], "under the table (--footer)")
        if blank:
            self._notes.add(f"Skipped {counted(blank, 'row')}: blank, or the names again.")
        yield self._checked(held[:end], start)

    def _pieces(self) -> Iterable[Block]:
        return self._grid.blocks(self._body[0].line, self._width) if self._body else ()

    def _is_category(self, text: str) -> bool:
        return any(Index(column.levels).find(text) is not None for column in self._columns)

    def _checked(self, block: Block, start: int) -> Block:
        width = len(self.names)
        for extra in block.cells.columns[width:]:
            if (row := first_filled(extra)) >= 0:
                raise too_many_cells(block.row(row), width)
        needed = max((i for i, name in enumerate(self.header) if name.strip()), default=width - 1)
        if block.cells[needed].null_count:
            short = block.row(pc.index(block.cells[needed].is_null(), True).as_py())
            raise InputError(
                f"The row on line {short.line} has {counted(len(short.cells), 'cell')}, but the "
                f"table has {width} columns. Add a separator for each empty cell, or leave out "
                "last rows with --footer."
            )
        cells = block.cells.select(range(width)).rename_columns(self.names)
        return dataclasses.replace(block, cells=cells, start=start)

    def _names(self) -> list[str]:
        names: dict[str, None] = {}
        copies: Counter[str] = Counter()
        for position, cell in enumerate(self.header, 1):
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


def first_filled(cells: pa.ChunkedArray) -> int:
    """The position of the first cell that holds anything, or -1."""
    return pc.index(pc.not_equal(pc.utf8_trim_whitespace(cells), ""), True).as_py()


def _rows_like(block: Block, *examples: Sequence[str]) -> NDArray[np.bool_]:
    """For each example, which rows hold just its cells. Few get past the first column."""

    def trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.utf8_trim_whitespace(cells.fill_null("") if cells.null_count else cells)

    first, found = trimmed(block.cells[0]), np.zeros((len(examples), len(block)), bool)
    for cells, like in zip(examples, found, strict=True):
        rows = pc.indices_nonzero(pc.equal(first, cells[0].strip())).to_numpy()
        for position, cell in enumerate(cells[1:], 1):
            if not len(rows):
                break
            found_cells = trimmed(block.cells[position].take(rows))
            rows = rows[pc.equal(found_cells, cell.strip()).to_numpy()]
        like[rows] = True
    return found
