"""Blocks of text into typed tables, with one decimal mark and one order of dates for a file."""

import re
from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from melonwood._errors import InputError
from melonwood._threads import thread_count, thread_map
from melonwood._wording import quoted
from melonwood.data.columns import Column
from melonwood.data.files.grid import TEXT, Block
from melonwood.data.files.options import Options, ReadingNotes
from melonwood.data.notation import Notation
from melonwood.data.text.conventions import Conventions, doubtful_cell
from melonwood.data.text.dates import zone_among
from melonwood.data.text.kinds import Request, Typed, type_column
from melonwood.data.text.numbers import is_among
from melonwood.data.text.units import ZONED, multiplies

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
        self,
        options: Options,
        earlier: Notation,
        learnt: Mapping[str, Column],
        delimiter: str | None,
        notes: ReadingNotes,
    ) -> None:
        self._earlier, self._learnt = earlier, learnt
        self._delimiter, self._notes = delimiter, notes
        self.conventions = Conventions({"number": options.decimal, "date": options.dates})
        self.gaps = (*options.gaps, *earlier.gaps)
        self._recalled = None if options.encoding else earlier.encoding
        self.units: dict[str, str] = {}
        self.texts: dict[str, None] = {}
        self.zones: dict[str, str] = {}
        self._chosen: dict[str, str] = {}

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

        def request(name: str) -> Request:
            fixed = "." if name in pointed else self._chosen.get(name)
            given = {kind: fixed or given for kind, given in self.conventions.given.items()}
            known = name, block.place, kinds[name], name in chosen, given, self.gaps
            column = self._learnt.get(name)
            if column is None or column.kind != kinds[name]:
                return Request(*known, unit=self.units.get(name, ""))
            unit = column.unit or dict(self._earlier.units).get(column.name, "")
            # A workbook stores 13.5% as a bare 0.135, which the model judges by its size.
            checked = column.checked and not (name in pointed and multiplies(unit))
            return Request(*known, unit=unit, checked=checked, range=column.range)

        def type_one(request: Request) -> Typed:
            return type_column(block.cells[request.name].cast(TEXT), request)

        requests = list(map(request, kinds))
        threads = thread_count(None) if len(block) > _ROWS_FOR_THREADS else 1
        columns = dict(zip(kinds, thread_map(type_one, requests, threads), strict=True))
        for name, typed in columns.items():
            # A workbook's numbers show nothing of how its text is written, but 1,234.5 does.
            if name not in pointed or pc.any(pc.match_substring(block.cells[name], ",")).as_py():
                self.conventions.observe(typed)
        return {asked.name: self._settle(columns[asked.name], asked, block) for asked in requests}

    def with_missing(self, name: str, cells: pa.Array) -> pa.Array:
        """`cells` without the numbers that stand for missing values, however they are spelt."""
        kind = cells.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            for text in filter(_NUMBER.fullmatch, self.gaps):
                found = pc.equal(cells.cast(pa.float64(), safe=False), float(text))
                if pc.any(found).as_py():
                    cells = pc.if_else(found, None, cells)
                    self._notes.add(f"read as missing: {quoted(text)}.", name)
        return cells

    def _settle(self, typed: Typed, request: Request, block: Block) -> pa.Array:
        name, doubtful = request.name, len(typed.readings) > 1
        cells = block.cells[name]
        usual = self._usual(typed, name, cells[doubtful_cell(typed)].as_py()) if doubtful else None
        key = self.conventions.choose(typed, cells, request, usual)
        if self._recalled and name in self._learnt:
            self._refuse_garbled(self._learnt[name], self._recalled, cells)
        if key:
            self._chosen[name] = key
        if doubtful or key not in ("", "."):
            self._notes.add(f"read with {_MEANINGS[key]}.", name)
        if typed.unit:
            self.units[name] = typed.unit
        if typed.unit == ZONED and name not in self._learnt:
            self.zones[name] = zone_among(cells.cast(TEXT))
        if typed.borderline or request.kind == "text":
            self.texts[name] = None
        for remark in typed.remarks + typed.surprises:
            self._notes.add(remark, name, surprise=remark in typed.surprises)
        return typed.readings[key]

    def _refuse_garbled(self, column: Column, encoding: str, cells: pa.ChunkedArray) -> None:
        """Refuse a known category whose UTF-8 was read in the training file's `encoding`."""
        levels = {level for level in column.levels if not str(level).isascii()}
        garbled = {str(level).encode().decode(encoding, "replace") for level in levels} - levels
        if found := cells.filter(is_among(cells, sorted(garbled)))[:1].to_pylist():
            raise InputError(f"Column {column.name!r} holds {quoted(found[0])}, which is garbled.")

    def _usual(self, typed: Typed, name: str, cell: str) -> str | None:
        if typed.kind == "date":
            learnt = self._learnt.get(name)
            return (learnt and learnt.convention) or self._earlier.dates
        if self._earlier.decimal and self._earlier.delimiter == self._delimiter:
            return self._earlier.decimal
        # Where the comma is decimal, spreadsheets separate cells by semicolons.
        return "." if self._delimiter == "," or (self._delimiter != ";" and "." in cell) else None
