"""Weka's ARFF, whose header declares each column's name and kind.

SciPy's reader refuses string attributes, sparse rows and categories beyond ASCII, and holds the
whole file in memory.
"""

import itertools
import re
from collections.abc import Iterator

from melonwood._errors import InputError
from melonwood._wording import counted
from melonwood.data.files.grid import Block, Row, in_blocks
from melonwood.data.files.source import TextFile

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(?:\{{(.*)\}}|(\w+))", re.IGNORECASE)
# One value, and what ends it: a comma, a tab, a comment or the end of the line.
_VALUE = re.compile(rf" *({_QUOTED}|[^,\t]*?)(?:\s*,\s*| *\t\s*|(\s+%.*|\s*)$)")
_SPARSE_VALUE = re.compile(rf"(\d+)\s+({_QUOTED}|[^,\s}}]+)")
_NEEDS_CARE = re.compile(r"""['"%\s]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS = {"numeric": "number", "real": "number", "integer": "number", "string": "text"}


def is_arff(text: TextFile) -> bool:
    return next((line.lower().startswith("@relation") for _, line in _statements(text)), False)


class Arff:
    def __init__(self, text: TextFile) -> None:
        self._text, self.description = text, f"{text.encoding}, ARFF"
        self.kinds: dict[str, str | None] = {}
        """None for a date, whose pattern may make it a time of day or a bare year."""
        self._omitted: list[str] = []  # What a sparse row means by leaving a column out.
        for number, line in itertools.islice(_statements(text), 1, None):
            if line.lower().startswith("@data") and self.kinds:
                self.names, self._data_line = list(self.kinds), number
                return
            self._declare(number, line)
        raise InputError("The ARFF file has no @data line.")

    def blocks(self) -> Iterator[Block]:
        """The rows of data: at least one block, though it may be empty."""
        rows = (self._row(n, line) for n, line in _statements(self._text) if n > self._data_line)
        for block in in_blocks(rows, len(self.names)):
            yield Block(block.cells.rename_columns(self.names), block.lines, block.start)

    def _declare(self, number: int, line: str) -> None:
        found = _ATTRIBUTE.match(line)
        declared = (found[3] or "string").lower() if found else ""
        if not found or declared not in (*_KINDS, "date") or _plain(found[1]) in self.kinds:
            raise InputError(
                f"The ARFF header cannot be read on line {number}. Each @attribute needs a name of "
                "its own, and then numeric, string, date or a {list} of categories."
            )
        self.kinds[_plain(found[1])] = _KINDS.get(declared)
        first_category = _values(found[2].strip())[0] if found[2] else ""
        self._omitted.append("0" if _KINDS.get(declared) == "number" else first_category)

    def _row(self, number: int, line: str) -> Row:
        if line.startswith("{"):
            given = {int(column): _plain(value) for column, value in _SPARSE_VALUE.findall(line)}
            cells = list((dict(enumerate(self._omitted)) | given).values())
        else:
            cells = _values(line)
        if len(cells) < len(self.names) or any(cells[len(self.names) :]):
            raise InputError(
                f"The row on line {number} has {counted(len(cells), 'value')}, but the header "
                f"declares {counted(len(self.names), 'attribute')}."
            )
        return Row(number, cells)


def _statements(text: TextFile) -> Iterator[tuple[int, str]]:
    """Each line that is neither blank nor a comment, after its number."""
    lines = enumerate(map(str.strip, text.lines()), 1)
    return ((number, line) for number, line in lines if line and not line.startswith("%"))


def _values(line: str) -> list[str]:
    if not _NEEDS_CARE.search(line):
        return ["" if value == "?" else value for value in line.split(",")]
    values = []
    for found in _VALUE.finditer(line):
        values.append(_plain(found[1]))
        if found[2] is not None:
            break
    return values


def _plain(value: str) -> str:
    """`value` without quotes and escapes. A bare question mark is a missing value."""
    if re.fullmatch(_QUOTED, value):
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), value[1:-1])
    return "" if value == "?" else value
