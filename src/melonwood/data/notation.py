"""How a training file was written, remembered because a short file may not show it."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import pandas as pd

from melonwood._errors import InputError

DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")

_ATTRIBUTE = "melonwood"


@dataclass(frozen=True)
class Notation:
    """What reading a file settled. It travels in the table's `attrs`, and then in the schema."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    dates: str | None = None
    gaps: tuple[str, ...] = ()
    units: tuple[tuple[str, str], ...] = ()
    """Pairs of a column and the unit that stood beside its numbers, or "UTC" for zoned times."""
    texts: tuple[str, ...] = ()
    """The columns that were settled as text, though they could pass for another kind."""
    headers: tuple[tuple[str, str], ...] = ()
    """Pairs of a column and its header as the file spelt it, where the two differ."""
    kept: tuple[str, ...] = ()
    """The columns that the user wants used, even if they look like free text."""
    zones: tuple[tuple[str, str], ...] = ()
    """Pairs of a column of zoned times and the offset that they had, such as "+02:00"."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, *DECIMAL_MARKS) or self.dates not in (None, *DATE_ORDERS):
            raise InputError(f"No file is written as {self}.")

    @classmethod
    def of(cls, table: object) -> "Notation":
        """The notation that `table` was read in, if it was read from a file."""
        found = table.attrs.get(_ATTRIBUTE) if isinstance(table, pd.DataFrame) else None
        # A trip through Parquet turns tuples into lists.
        return cls(**{name: _as_tuples(value) for name, value in (found or {}).items()})

    def attach(self, table: pd.DataFrame) -> None:
        """Mark `table`, unless it was written plainly: pandas copies `attrs` at every step."""
        if self not in (Notation(delimiter=d, decimal=m) for d in (None, ",") for m in (None, ".")):
            table.attrs[_ATTRIBUTE] = dataclasses.asdict(self)


def units_of(table: pd.DataFrame) -> dict[str, str]:
    """`Notation.units` alone, which every call that predicts asks for."""
    return dict(table.attrs.get(_ATTRIBUTE, {}).get("units", ()))


def relabelled(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """`table` with these names for its columns, which keep their units."""
    notation, new = Notation.of(table), dict(zip(table.columns, names, strict=True))
    table = table.set_axis(names, axis=1)
    units = tuple((new[name], unit) for name, unit in notation.units if name in new)
    dataclasses.replace(notation, units=units).attach(table)
    return table


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple) else value
