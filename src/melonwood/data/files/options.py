"""What the user says about a file, and what we tell the user about it."""

import codecs
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from melonwood._errors import InputError
from melonwood._wording import listed, quoted
from melonwood.data.notation import DATE_ORDERS, DECIMAL_MARKS

DELIMITERS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
KINDS = ("number", "text", "date", "time", "boolean")


@dataclass
class Options:
    """The keywords of `read_table`, checked. None leaves a matter to be guessed."""

    sheet: str | int | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header: int | None = None
    units: int | None = None
    footer: int | None = None
    decimal: str | None = None
    dates: str | None = None
    gaps: Sequence[str] = ()
    kinds: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.gaps = [self.gaps] if isinstance(self.gaps, str) else list(map(str, self.gaps))
        if self.delimiter is not None:
            self.delimiter = {**DELIMITERS, "\\t": "\t"}.get(self.delimiter, self.delimiter)
            if not re.fullmatch(r'(?!["\r\n])[\0-\x7f]', self.delimiter):
                raise InputError(f"--delimiter takes one character or tab, not {self.delimiter!r}.")
        if self.encoding is not None:
            try:
                self.encoding = codecs.lookup(self.encoding).name.removesuffix("-sig")
                "".encode(self.encoding)
            except LookupError:
                raise InputError(
                    f"--encoding {self.encoding} is unknown. Try utf-8, utf-16, gbk or cp1252."
                ) from None
        for option in ("header", "units", "footer"):
            if (getattr(self, option) or 0) < 0:
                raise InputError(f"--{option} cannot be negative.")
        _check_choice("decimal", self.decimal, DECIMAL_MARKS)
        _check_choice("dates", self.dates, DATE_ORDERS)
        for kind in self.kinds.values():
            _check_choice("kind", kind, KINDS)


class ReadingNotes:
    """The guesses made about a file. A remark that holds for several columns is made once."""

    def __init__(self) -> None:
        self._columns: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._surprises: set[str] = set()

    def add(self, remark: str, column: str | None = None, *, surprise: bool = False) -> None:
        """Record a remark. A surprise is one that even a caller in Python must hear of."""
        self._columns[remark].update({} if column is None else {column: None})
        if surprise:
            self._surprises.add(remark)

    def lines(self, *, only_surprises: bool = False) -> list[str]:
        return [
            f"{listed(map(quoted, columns))}: {remark}" if columns else remark
            for remark, columns in self._columns.items()
            if remark in self._surprises or not only_surprises
        ]


def _check_choice(option: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"--{option} takes {listed(map(quoted, choices), 'or')}, not {value!r}.")
