"""The top of a table: which row holds the names, and whether one of units follows."""

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from melonwood._errors import InputError
from melonwood._wording import listed, quoted
from melonwood.data.files.grid import Row
from melonwood.data.names import Index
from melonwood.data.text.words import is_figure, is_word

_CELLS = 100  # How many columns are looked at.
_ROWS = 30  # How many rows show what a column holds.
_LETTER = re.compile(r"[^\W\d_]")
_EXPONENT = re.compile(r"(?<=[\d.])[eE][-+]?\d+$")
_DATE = re.compile(r"\d[-/:]\d|\d\.\d\d?\.\d")
_YEAR = re.compile(r"(19|20)\d\d")
_PLAIN = re.compile(r"-?\d+(\.\d+)?")


def find(head: list[Row], expected: Sequence[str]) -> tuple[int, bool]:
    """The position of the table's first row, and whether that holds names."""
    matches = [_matches(row, expected) for row in head]
    if max(matches) > min(len(expected), _CELLS) / 2:
        return matches.index(max(matches)), True
    top = _under_titles(head)
    if matches[top] or _has_names(head[top:]):
        return top, True
    # With no names to mark the start, a row of the table's width is data, however empty.
    while top and len(head[top - 1].cells) == len(head[top].cells):
        top -= 1
    return top, False


def has_units(body: list[Row], missing: Sequence[str], scoring: bool) -> bool:
    """Whether the first row under the names holds units, and nothing that could be a value."""
    if not _is_all_words(body):
        return False
    units = [cell for cell in misfits(body) if Index(missing).find(cell) is None]
    if not units:
        return False
    # One word in several columns may stand for a missing value. And a row to be scored needs
    # a prediction even if it holds no value.
    if not scoring and len(set(units)) == sum(map(is_word, body[0].cells)):
        return True
    raise InputError(
        f"The row on line {body[0].line} holds {listed(map(quoted, units), most=4)} above numbers "
        "or dates. If these are units, pass --units 1. If it is a row of data, name the words that "
        "stand for a missing value with --gap, or pass --units 0."
    )


def misfits(rows: list[Row]) -> Iterator[str]:
    """The first row's cells that stand over numbers or dates, and are something else."""
    return (
        cell
        for cell, below in _columns(rows)
        if (usual := _usual_form(below)) in ("number", "date")
        and _form(cell) not in (usual, "")
        and cell not in below
    )


def undecided(row: Row) -> InputError:
    return InputError(
        f"The row on line {row.line} could hold names or data: "
        f"{listed(map(quoted, row.filled), most=4)}. Pass --header {row.line} if these are names, "
        "or --header 0 if there are none."
    )


def _matches(row: Row, expected: Sequence[str]) -> int:
    cells = Index(row.cells if expected else ())
    return sum(cells.find(name) is not None for name in expected[:_CELLS])


def _under_titles(head: list[Row]) -> int:
    """The position of the first row that is no title, export detail or row of group names."""
    # A table saved with its index has no name for the first column.
    filled = [len(row.filled) + (not row.cells[0].strip()) for row in head]
    usual = statistics.median_high(len(row.filled) for row in head[len(head) // 3 :])
    top = next(i for i, count in enumerate(filled) if count > usual / 2)

    def names(row: Row) -> int:
        words = {cell for cell in row.filled if is_word(cell) or _PLAIN.fullmatch(cell)}
        return len(words) + (not row.cells[0].strip())

    # Details and group names are wide too, but the real names are more, and all of them words.
    for lower in range(top + 1, min(top + 12, len(head) - 1)):
        row, above = head[lower], head[lower - 1]
        if names(row) > names(head[top]) and _is_all_words(head[lower:]):
            if row.line > above.line + 1 or len(row.cells) > len(above.cells):
                return lower
            if any(misfits(head[lower:])):
                return lower
        if filled[lower] >= usual > 2:
            break  # This is data, so the names are not further down.
    return top


def _has_names(rows: list[Row]) -> bool:
    """Whether the first row is unlike the others. Where the signs conflict, the user must say."""
    columns, unlike = _columns(rows), set(misfits(rows))
    figures = {
        position: cell
        for position, (cell, below) in enumerate(columns)
        if cell not in unlike
        and (_form(cell) in ("number", "date") or _form(cell) == _usual_form(below) == "code")
    }
    # Only where values tend to recur does it tell us anything whether the first one does.
    recurs = [
        cell in below
        for cell, below in columns
        if is_word(cell) and (cell in below or 2 * len(set(below)) <= len(below) > 0)
    ]
    under = [cell for position in figures for cell in columns[position][1]]
    labels = _are_labels(list(figures.values()), under)

    if unlike:
        years = all(map(_YEAR.fullmatch, figures.values()))
        clear = len(unlike) > len(figures) or labels is not False or years
        named = True if clear and len(unlike) >= sum(recurs) else None
    elif sum(recurs) == 1 and not figures and rows[0].cells != rows[1].cells:
        # A column may be named for one of its values. A new value where all others recur is a name.
        named = any(_is_closed(below) and cell not in below for cell, below in columns) or None
    elif 2 * sum(recurs) > len(recurs) or any(row.cells == rows[0].cells for row in rows[1:2]):
        named = None if labels else False
    elif figures:
        named = labels
    else:
        named = None if any(recurs) else True
    if named is None:
        raise undecided(rows[0])
    return named


def _is_closed(cells: list[str]) -> bool:
    return min(Counter(cells).values(), default=0) >= 3


def _are_labels(cells: list[str], under: list[str]) -> bool | None:
    """Whether numbers name columns, as years and positions do. None if they only might."""
    if len(cells) < 2 or not all(map(_PLAIN.fullmatch, cells)):
        return False
    steps = {round(float(b) - float(a), 6) for a, b in itertools.pairwise(cells)}
    if all(map(_YEAR.fullmatch, cells)) and (min(steps) > 0 or max(steps) < 0):
        if 2 * sum(map(bool, map(_YEAR.fullmatch, under))) > len(under):
            return False
        return True if len(cells) > 2 or steps <= {1, -1, 5, 10} else None
    if len(steps) > 1 or min(steps) <= 0:  # Rising whole numbers over fractions may be wavelengths.
        whole = len(cells) > 2 and all(map(str.isdecimal, cells)) and min(steps) > 0
        return None if whole and under and not any(map(str.isdecimal, under)) else False
    positions = cells[:2] == ["0", "1"]
    if len(cells) > 4 or (positions and not all(map(str.isdecimal, under))):
        return True
    return None if positions or len(cells) > 2 else False


def _is_all_words(rows: list[Row]) -> bool:
    """Whether the first of several rows holds words alone, none of which recurs in its column."""
    if len(rows) < 2 or any(map(is_figure, rows[0].cells[:_CELLS])):
        return False
    return not any(is_word(cell) and cell in below for cell, below in _columns(rows))


def _columns(rows: list[Row]) -> list[tuple[str, list[str]]]:
    """Each cell of the first row, and the filled cells under it in rows that do not repeat it."""
    first, *others = (list(map(str.strip, row.cells[:_CELLS])) for row in rows)
    others = [cells for cells in others if cells != first]
    columns = itertools.zip_longest(first, *others, fillvalue="")
    return [(cell, list(filter(None, below))) for cell, *below in columns]


def _usual_form(cells: list[str]) -> str:
    some = cells[:_ROWS]
    known = {cell: _form(cell) for cell in set(some)}
    forms = list(filter(None, map(known.get, some)))
    return next((form for form in set(forms) if 2 * forms.count(form) > len(forms)), "")


def _form(cell: str) -> str:
    """A number, a date, a code such as 2bbl or 12 kg, or a word; or "" for a missing value."""
    if _PLAIN.fullmatch(cell):
        return "number"
    if not is_figure(cell):
        return "word" if is_word(cell) else ""
    if _DATE.search(cell):
        return "date"
    return "code" if _LETTER.search(_EXPONENT.sub("", cell)) else "number"
