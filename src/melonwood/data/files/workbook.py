"""Excel and OpenDocument workbooks."""

import datetime
import itertools
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO, Any
from xml.etree import ElementTree

import pyarrow.compute as pc
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from melonwood import limits
from melonwood._errors import InputError
from melonwood._wording import listed, quoted
from melonwood.data.files.grid import Block, Row, in_blocks
from melonwood.data.files.options import ReadingNotes
from melonwood.data.names import Index, locate, spelling

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# It starts as a number does, so that it is never taken for a name or a remark.
_UNCALCULATED = "0 (never calculated)"
_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"([^>]*)>\s*<f(?:[^>]*/>|[^>]*>[^<]*</f>)\s*(?:<v[^>/]*>([^<]*))?'
)
_AWAITS_CALCULATION = re.compile(rb'fullCalcOnLoad="(1|true)"')


class Sheet:
    """One sheet of a workbook, as a `Grid`."""

    def __init__(self, file: IO[bytes], wanted: str | int | None, notes: ReadingNotes) -> None:
        try:
            self._sheet = _choose(_open(file), wanted, notes)
            self._uncalculated = _uncalculated(file, self._sheet.name)
        except (CalamineError, zipfile.BadZipFile) as error:
            raise InputError(
                f"The file cannot be read as a workbook: {error}. If it is a zip archive, unpack "
                "it; if it has a password, save it without one."
            ) from None
        self.description = f"sheet {self._sheet.name!r}"
        self.numeric: set[int] = set()
        """The columns that hold fractions as numbers, which we write with a decimal point."""

    def rows(self) -> Iterator[Row]:
        left = self._sheet.start[1] if self._sheet.start else 0
        stored = self._sheet.iter_rows() if self._sheet.start else ()
        # Rows that hold only formulas with no value lie beyond what is stored.
        lines = range(max(self._uncalculated, default=0))
        for line, (cells, _) in enumerate(itertools.zip_longest(stored, lines), 1):
            cells = cells or [""] * max(self._sheet.width, 1)
            self.numeric.update(
                i for i, cell in enumerate(cells) if type(cell) is float and cell % 1
            )
            for column in self._uncalculated.get(line, ()):
                if 0 <= column - left < len(cells):
                    cells[column - left] = _UNCALCULATED
            yield Row(line, list(map(_text, cells)))

    def blocks(self, line: int, width: int) -> Iterator[Block]:
        return in_blocks(itertools.islice(self.rows(), line - 1, None), width)

    def require_calculated(self, block: Block, names: Iterable[str]) -> None:
        for name in names if self._uncalculated else ():
            if (row := pc.index(block.cells[name], _UNCALCULATED).as_py()) >= 0:
                raise InputError(
                    f"Column {name!r} holds a formula that was never calculated, in "
                    f"{block.place(row)}. Open the workbook in a spreadsheet, recalculate it and "
                    "save it; or write values in place of the formulas."
                )


def _open(file: IO[bytes]) -> CalamineWorkbook:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
        remedy = "Save the sheet as CSV."
        limits.require_within(size, limits.MAX_WORKBOOK_BYTES, "unpacked bytes", remedy)
    file.seek(0)
    return CalamineWorkbook.from_filelike(file)


def _choose(book: CalamineWorkbook, wanted: str | int | None, notes: ReadingNotes) -> CalamineSheet:
    names, load = book.sheet_names, partial(book.get_sheet_by_name, load_merged_cells=False)
    if wanted is not None:
        by_number = Index(names).find(wanted) is None and str(wanted).isdecimal()
        known = range(1, len(names) + 1) if by_number else names
        return load(names[locate([wanted], known, "sheet")[0]])
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = list(map(load, visible or names))
    if not sheets:
        raise InputError("The workbook has no sheets.")
    # The first, unless it is a cover or a few notes beside the real table.
    sizes = [sheet.height * max(sheet.width - 1, 0.01) for sheet in sheets]
    chosen = next(s for s, size in zip(sheets, sizes, strict=True) if size >= max(sizes) / 10)
    if others := [name for name in names if name != chosen.name]:
        passed = listed(map(quoted, others), "or")
        notes.add(f"Read the sheet {chosen.name!r}, not {passed} (--sheet).", surprise=True)
    return chosen


def _text(cell: Any) -> str:
    """A cell spelt as in a plain CSV file, so that one set of rules types both."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    return repr(cell) if isinstance(cell, float) and abs(cell) >= 1e16 else spelling(cell)


def _uncalculated(file: IO[bytes], sheet: str) -> dict[int, list[int]]:
    """For each line of `sheet` that holds formulas that were never calculated, their columns."""
    if not zipfile.is_zipfile(file):
        return {}
    with zipfile.ZipFile(file) as archive:
        try:
            book = archive.read("xl/workbook.xml")
            cells = archive.read(_path(sheet, book, archive.read("xl/_rels/workbook.xml.rels")))
        except (KeyError, ElementTree.ParseError):  # Another format, such as OpenDocument.
            return {}
    formulas = _FORMULA.findall(cells) if b"</f>" in cells else []
    # XlsxWriter stores 0 unless it is given the result, and asks for a calculation on opening.
    # So a 0 is doubted only in such a workbook, and in a column where no formula has another value.
    awaited = bool(_AWAITS_CALCULATION.search(book))
    calculated = {column for column, _, _, value in formulas if value not in (b"", b"0")}
    found = defaultdict(list)
    for column, line, attributes, value in formulas:
        absent = not value and b't="str"' not in attributes
        if absent or (awaited and column not in calculated):
            found[int(line)].append(_position(column))
    return found


def _path(sheet: str, book: bytes, relations: bytes) -> str:
    sheets = {s.get("name"): s for s in ElementTree.fromstring(book).iterfind(".//{*}sheet")}
    targets = {link.get("Id"): link.attrib["Target"] for link in ElementTree.fromstring(relations)}
    attributes = {key.rpartition("}")[2]: value for key, value in sheets[sheet].items()}
    target = targets[attributes["id"]]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _position(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(letters[::-1])) - 1
