"""Blocks of text into typed tables, with one decimal mark and one order of dates for a file."""

import re
from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from melonwood._errors import InputError
from melonwood._threads import thread_count, thread_map
from melonwood._wording import quoted
from melonwood.data.files.grid import TEXT, Block
from melonwood.data.files.options import Notes, Options
from melonwood.data.notation import Notation
from melonwood.data.text.kinds import Request, Typed, type_column

_MEANINGS = {
    ".": "a decimal point (--decimal)",
    ",": "a decimal comma (--decimal)",
    "dmy": "the day first (--dates)",
    "mdy": "the month first (--dates)",
    "ymd": "the year first (--dates)",
}
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_ROWS_FOR_THREADS = 20_000


class TypeInference:
    """Types the blocks of one file. What one block settles binds the next.

    Where a column could be read in two ways, as 1,234 and 03/04/2026 can, the file's other columns
    decide; failing those, the `earlier` file that a model learnt from; failing that, the user.
    """

    def __init__(
        self, options: Options, earlier: Notation, delimiter: str | None, notes: Notes
    ) -> None:
        self._earlier, self._delimiter, self._notes = earlier, delimiter, notes
        self._given = {"number": options.decimal, "date": options.dates}
        self.gaps = (*options.gaps, *earlier.gaps)
        self.units = dict(earlier.units)
        self._chosen: dict[str, str] = {}
        self._shown: dict[str, set[str]] = {"number": set(), "date": set()}

    def convention(self, kind: str) -> str | None:
        """The file's decimal mark or order of dates, if it has just one."""
        shown = self._shown[kind]
        return self._given[kind] or (next(iter(shown)) if len(shown) == 1 else None)

    def type(
        self,
        block: Block,
        kinds: Mapping[str, str | None],
        chosen: Collection[str],
        pointed: Collection[str],
    ) -> dict[str, pa.Array]:
        """The columns in `kinds`, of which the user has `chosen` some, and None are to be guessed.

        The `pointed` columns were numbers in a workbook, whatever its text cells may use.
        """

        def type_one(name: str) -> Typed:
            fixed = "." if name in pointed else self._chosen.get(name)
            conventions = {kind: fixed or given for kind, given in self._given.items()}
            request = Request(
                name,
                block.place,
                kinds[name],
                name in chosen,
                conventions,
                self.gaps,
                self.units.get(name),
            )
            return type_column(block.cells[name].cast(TEXT), request)

        threads = thread_count(None) if len(block) > _ROWS_FOR_THREADS else 1
        columns = dict(zip(kinds, thread_map(type_one, kinds, threads), strict=True))
        for name, typed in columns.items():
            # A workbook's numbers show nothing of how its text is written, but 1,234.5 does.
            shows = (
                name not in pointed or pc.any(pc.match_substring(block.cells[name], ",")).as_py()
            )
            if len(typed.readings) == 1 and "" not in typed.readings and shows:
                self._shown[typed.kind] |= typed.readings.keys()
        return {name: self._settle(name, typed, block) for name, typed in columns.items()}

    def with_gaps(self, name: str, cells: pa.Array) -> pa.Array:
        """`cells` without the numbers that stand for gaps, however they are spelt or stored."""
        kind = cells.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            for gap in filter(_NUMBER.fullmatch, self.gaps):
                found = pc.equal(cells.cast(pa.float64(), safe=False), float(gap))
                if pc.any(found).as_py():
                    cells = pc.if_else(found, None, cells)
                    self._notes.add(f"read as gaps: {quoted(gap)}.", name)
        return cells

    def _settle(self, name: str, typed: Typed, block: Block) -> pa.Array:
        doubtful = len(typed.readings) > 1
        key = self._choose(name, typed, block) if doubtful else next(iter(typed.readings))
        if key:
            self._chosen[name] = key
        if doubtful or key not in ("", "."):
            self._notes.add(f"read with {_MEANINGS[key]}.", name)
        if typed.unit:
            self.units[name] = typed.unit
        for remark in typed.remarks + typed.surprises:
            self._notes.add(remark, name, surprise=remark in typed.surprises)
        return typed.readings[key]

    def _choose(self, name: str, typed: Typed, block: Block) -> str:
        one, other = typed.readings.values()
        row = pc.index(pc.not_equal(one.cast(other.type, safe=False), other), True).as_py()
        cell = block.cells[name][max(row, 0)].as_py()
        fallback = self._earlier.dates if typed.kind == "date" else self._usual_mark(cell)
        key = self.convention(typed.kind) or (None if self._shown[typed.kind] else fallback)
        if key in typed.readings:
            return str(key)
        doubt, remedy = {
            "number": ("the mark is decimal or parts thousands", "--decimal . or --decimal ,"),
            "date": ("the day or the month comes first", "--dates dmy or --dates mdy"),
        }[typed.kind]
        raise InputError(
            f"Column {name!r} holds {quoted(cell)} in {block.place(row)}, and nothing in the file "
            f"settles whether {doubt}. Pass {remedy}"
        )

    def _usual_mark(self, cell: str) -> str | None:
        if self._earlier.decimal and self._earlier.delimiter == self._delimiter:
            return self._earlier.decimal
        # Where the comma is decimal, spreadsheets separate cells by semicolons.
        return "." if self._delimiter == "," or (self._delimiter != ";" and "." in cell) else None
