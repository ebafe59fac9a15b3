"""Formulas that a library wrote into an xlsx workbook, and no spreadsheet has yet calculated."""

import re
import zipfile
from collections import defaultdict
from typing import IO
from xml.etree import ElementTree

_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"([^>]*)>\s*<f(?:[^>]*/>|[^>]*>[^<]*</f>)\s*(?:<v[^>/]*>([^<]*))?'
)
_AWAITS_CALCULATION = re.compile(rb'fullCalcOnLoad="(1|true)"')


def uncalculated(file: IO[bytes], sheet: str) -> dict[int, list[int]]:
    """For each line of `sheet` that holds such formulas, their columns, counted from 0."""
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
