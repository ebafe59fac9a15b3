"""The end of a table: which of the last rows are totals or remarks."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._wording import listed, quoted
from melonwood.data.files.grid import TEXT, Block, Row
from melonwood.data.text.numbers import normalized, nulled, read_numbers, read_plain
from melonwood.data.text.words import SUMMARY, is_figure, is_word

_LONGEST = 10  # The most rows in a footer.
_NEARBY, _CELLS = 20, 100  # How many of the rows above one, and of their cells, are looked at.
_NOTE = re.compile(r"^[#*(©]|: |：")
_PROSE = re.compile(r" [^\W\d]{4}")  # Text that starts as a number does, such as "(3 rows)".
_DIGITS = re.compile(r"(0|[0-9]+(?:[.,' ][0-9]{3}(?![0-9]))*)(?:[.,]([0-9]+))?")

Reread = Callable[[], Iterable[Block]]


def footer_rows(last: Block, table: Reread, is_category: Callable[[str], bool]) -> int:
    """How many of the `last` rows are no data. `table` reads all rows again, to check a total."""
    top = len(last)
    while top > max(1, len(last) - _LONGEST) and _is_odd(last, top - 1, is_category):
        top -= 1
    footer: list[Row] = []
    doubts = False
    for position in range(top, len(last)):
        row = last.row(position)
        if _is_lone_text(row):
            signs = _signs_of_a_remark(last, position, bool(footer))
        else:
            signs = _signs_of_totals(last, position, table, (footer or [row])[0].line)
        # One sign could be chance, and two are not. No footer lies above a row of data.
        footer, doubts = ([*footer, row], doubts or signs == 1) if signs else ([], False)
    if doubts:
        raise InputError(
            f"The row on line {footer[0].line} could be data, or hold totals or a remark: "
            f"{listed(map(quoted, footer[0].filled), most=4)}. Pass --footer {len(footer)} to end "
            "the table above it, or --footer 0 to keep every row."
        )
    return len(footer)


def _is_odd(block: Block, position: int, is_category: Callable[[str], bool]) -> bool:
    """Whether a row holds one new word, alone or as the label of totals; or may be bare totals."""
    row = block.row(position)
    words = [(column, cell) for column, cell in enumerate(row.cells) if is_word(cell)]
    if len(words) > 1 or block.cells.num_columns == 1:
        return False
    for column, word in words:
        if pc.sum(pc.equal(block.cells[column], word)).as_py() > 1 or is_category(word):
            return False  # A value that other rows have too, such as a rating of "average".
    return _is_lone_text(row) or _is_labelled(row) or _towers(block, position)


def _signs_of_a_remark(block: Block, position: int, in_footer: bool) -> int:
    row, above = block.row(position), block.row(position - 1)
    column = next(i for i, cell in enumerate(row.cells) if cell.strip())
    others = block.cells[column][:position][-_NEARBY:].fill_null("").to_pylist()
    spaced = _blank_lines(block, position) > _blank_lines(block, position - 1)
    return (
        (2 if in_footer else spaced)
        + (len(row.cells) < max(len(above.cells), len(block.row(0).cells)))
        + (bool(_NOTE.search(row.filled[0])) and not any(map(_NOTE.search, others)))
        + (is_word(row.filled[0]) and sum(map(is_figure, others)) > len(others) / 2)
        + _is_labelled(row)
    )


def _signs_of_totals(block: Block, position: int, table: Reread, end: int) -> int:
    """The label, and each column that holds the sum or mean of the rows above line `end`."""
    row = block.row(position)
    columns = [i for i, cell in enumerate(row.cells[:_CELLS]) if is_figure(cell)]
    stated = _numbers(pa.chunked_array([[row.cells[i] for i in columns]], TEXT))
    sums, counts = np.zeros_like(stated), np.zeros_like(stated)
    for piece in table():
        assert piece.lines is not None
        above = piece[: int(np.searchsorted(piece.lines, end))]
        for place, column in enumerate(columns):
            numbers = _numbers(above.cells[column])
            sums[:, place] += np.nansum(numbers, axis=1)
            counts[:, place] += np.isfinite(numbers).sum(axis=1)
    labelled = _is_labelled(row)
    # A label allows for rounding, and may stand for means.
    equal = np.isclose(sums, stated, rtol=1e-3 if labelled else 1e-9)
    if labelled:
        equal |= np.isclose(sums / np.maximum(counts, 1), stated, rtol=5e-3)
    found = int((equal & (stated != 0)).sum(axis=1).max())
    return 0 if not labelled and found == 1 < len(columns) else labelled + found


def _is_lone_text(row: Row) -> bool:
    return len(row.filled) == 1 and (is_word(row.filled[0]) or bool(_PROSE.search(row.filled[0])))


def _is_labelled(row: Row) -> bool:
    return any(SUMMARY.fullmatch(cell.lower()) for cell in row.filled)


def _towers(block: Block, position: int) -> bool:
    """Whether half of a row's numbers are large enough to be sums, which spares most the check."""
    columns = [i for i, cell in enumerate(block.row(position).cells[:_CELLS]) if is_figure(cell)]

    def towers(column: int) -> bool:
        *above, last = block.cells[column][max(0, position - _NEARBY) : position + 1].to_pylist()
        half = _size(last) / 2
        return all(_size(cell) < half for cell in above) and len(set(map(_size, above))) >= 5

    return 0 < len(columns) <= 2 * sum(map(towers, columns))


def _size(cell: str | None) -> float:
    """Roughly how large a number is, whichever its marks. Reading it properly is slow."""
    digits = _DIGITS.search(cell or "")
    return float(f"0{re.sub(r'[^0-9]', '', digits[1])}.{digits[2] or 0}") if digits else 0


def _blank_lines(block: Block, position: int) -> int:
    """How many stand above a row."""
    above = block.row(max(position - 1, 0))
    return max(0, block.row(position).line - above.line - 1 - "".join(above.cells).count("\n"))


def _numbers(cells: pa.ChunkedArray) -> NDArray[np.float64]:
    """A row of the cells' values for each decimal mark that they may have."""
    if plain := read_plain(nulled(cells, pc.equal(cells, ""))):
        return np.tile(plain[0].to_numpy().astype(float), (2, 1))
    texts = pc.utf8_lower(normalized(pc.utf8_trim_whitespace(cells.fill_null("")), "NFKC"))
    return np.array(list(read_numbers(texts)[0].values()))
