"""Learning a column: its kind, and then its levels or its range."""

import datetime
import decimal
import numbers
import uuid
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from melonwood import limits
from melonwood._errors import InputError, InputTypeError
from melonwood.data.columns import Coded, Column, ColumnCells, Kind, Level, Missing
from melonwood.data.extents import extents
from melonwood.data.names import Index, spelling
from melonwood.data.notation import Notation
from melonwood.data.text import dates, words
from melonwood.data.text.conventions import Conventions
from melonwood.data.text.kinds import Request, type_values
from melonwood.data.text.units import ZONED, unit_of
from melonwood.data.zones import zone_of

_KIND_OF_CONTENT: dict[str, Kind] = {
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "decimal", "empty"], "number"),
    **dict.fromkeys(["timedelta", "timedelta64"], "number"),
    **dict.fromkeys(["date", "datetime", "datetime64", "period"], "date"),
    **dict.fromkeys(["string", "bytes", "categorical", "interval"], "category"),
    "boolean": "boolean",
    "time": "time",
}
# With so many different values, about three new rows in four hold one that was never seen.
_TEXT_DISTINCT, _TEXT_FEWEST = 0.85, 30
_GLANCE = 32
_CONVERT_IT = "Convert the column yourself, or name it in categorical_features (--kind COL=text)."

# A column, and its cells or else the numbers that stand for them.
Learnt = tuple[Column, ColumnCells | NDArray[np.float64]]


def learn_columns(
    cells: Mapping[str, ColumnCells], coded: Collection[str], notation: Notation, free_text: bool
) -> dict[str, Learnt]:
    """Describe columns, of which the `coded` ones are categories whatever they look like."""
    settled, kept = {*coded, *notation.texts}, {*coded, *notation.kept}
    learnt = read_texts({name: cells[name] for name in cells if name not in settled})
    for name in [name for name in cells if name not in learnt]:
        found = cells[name]
        kind = "category" if name in coded or isinstance(found, Coded) else _kind_of(name, found)
        if isinstance(found, Coded) or kind == "category":
            learnt[name] = _category(name, found, free_text and name not in kept)
        else:
            column = _as_noted(name, kind, notation)
            column = replace(column, unit=_unit_of(found) or column.unit)
            if column.unit == ZONED:
                known = found.dropna()
                zone = zone_of(known.unique() if found.dtype == object else known[:1])
                column = replace(column, zone=zone or dict(notation.zones).get(name, ""))
            column, encoded = _measured(column, column.encode(found))
            # Encoding most dtypes again costs less than holding their numbers meanwhile.
            learnt[name] = column, encoded if found.dtype == object else found
    return learnt


def learn_numbers(
    names: list[str], values: NDArray[Any], notation: Notation, threads: int
) -> dict[str, Column]:
    """Describe columns of plain numbers, all at once."""
    plain, units, rows = _as_noted("", "number", notation), dict(notation.units), len(values)
    return {
        name: plain.measured(name, _missing_among(known, rows), span, units.get(name, ""))
        for name, (known, span) in zip(names, extents(values, threads), strict=True)
    }


def with_settled_labels(X: Any, keep: Collection[str]) -> Any:
    """`X`, marked so that labels such as 4, 6 and "rotary" are categories in any of its rows.

    The columns to `keep` are never taken for free text.
    """
    if not isinstance(X, pd.DataFrame):
        return X
    notation, names, labels = Notation.of(X), list(map(str, X.columns)), []
    for name, (_, cells) in zip(names, X.items(), strict=True):
        found = coded_if_text(cells) if cells.dtype.kind == "O" else None
        if isinstance(found, Coded) and _may_be_figures(found.values):
            with suppress(InputError):  # That is for the models to say, if they read the column.
                labels += [] if name in notation.texts or read_texts({name: found}) else [name]
    index = Index(keep)
    kept = tuple(name for name in names if index.find(name) is not None) if keep else ()
    if labels or kept:
        X = X.copy(deep=False)
        replace(notation, texts=(*notation.texts, *labels), kept=kept).attach(X)
    return X


def coded_if_text(cells: pd.Series) -> ColumnCells:
    if pd.api.types.infer_dtype(cells) != "string":
        return cells
    values, codes = Coded.of(cells)
    return Coded(list(map(str, values)) if cells.dtype == object else values, codes)


def _as_noted(name: str, kind: Kind, notation: Notation) -> Column:
    """A column with the unit and the convention that its file had."""
    unit = next((unit for noted, unit in notation.units if noted == name), "")
    convention = {"number": notation.decimal, "date": notation.dates}.get(kind) or ""
    return Column(name, kind, unit=unit, convention=convention, checked=True)


def is_free_text(values: Sequence[Any], counts: NDArray[np.integer]) -> bool:
    """Whether `values`, each held by so many cells, are too nearly all different to learn from."""
    if len(values) < _TEXT_FEWEST or not isinstance(values[0], str | bytes | uuid.UUID):
        return False
    is_missing = str(values[int(counts.argmax())]).strip().lower() in words.MISSING
    return nearly_all_different(len(values), int(counts.sum() - is_missing * counts.max()))


def nearly_all_different(distinct: int, cells: int) -> bool:
    return distinct >= max(_TEXT_FEWEST, _TEXT_DISTINCT * cells)


def levels_of(name: str, values: Sequence[Any], sort: bool = True) -> tuple[Level, ...]:
    """The different values of a column, as types that a model file can hold."""
    is_text = all(type(value) is str for value in values)
    levels = dict.fromkeys(values) if is_text else {spelling(v): _level(v) for v in values}.values()
    remedy = "Leave the column out, or group its rare values."
    limits.require_within(len(levels), limits.MAX_LEVELS, f"categories in {name!r}", remedy)
    key = None if is_text else lambda level: (isinstance(level, str), level)
    return tuple(sorted(levels, key=key) if sort else levels)


def _missing_among(known: int, cells: int) -> Missing:
    """`Column.missing` for so many cells, of which so many are known."""
    return "none" if known == cells else "some" if known else "all"


def read_texts(cells: Mapping[str, ColumnCells]) -> dict[str, Learnt]:
    """The columns of text that a file would hold as numbers, dates, times or booleans."""
    conventions, read = Conventions(), []
    for name, found in cells.items():
        found = _spelt(found)
        if isinstance(found, Coded) and _may_be_figures(found.values):
            request, values = _request(name, found), pa.array(found.values, pa.string())
            typed = type_values(values, found.counts(), request)
            conventions.observe(typed)
            read += [] if typed.kind == "text" else [(found, values, request, typed)]
    learnt = {}
    for found, values, request, typed in read:
        key = conventions.choose(typed, values, request, ".")
        column = Column(request.name, cast(Kind, typed.kind), unit=typed.unit, convention=key)
        if typed.unit == ZONED:
            column = replace(column, zone=dates.zone_among(values))
        encoded = found.spread(column.encode(typed.readings[key].to_pandas()))
        learnt[request.name] = _measured(column, encoded)
    return learnt


def _spelt(cells: ColumnCells) -> ColumnCells:
    """A mixture of text and numbers, as pandas reads from a sheet, as text alone."""
    if isinstance(cells, Coded) or cells.dtype != object:
        return cells
    types = set(map(type, cells))
    if str in types and types <= {str, int, float, type(None)}:
        return Coded.of(cells.map(spelling, na_action="ignore"))
    return cells


def _request(name: str, found: Coded) -> Request:
    def place(position: int) -> str:
        return f"row {(found.codes == position).argmax()}"

    # A frame may be one fold of a table, with only a row or two of a label such as "3+".
    return Request(name, place, typos=0, remedy=_CONVERT_IT)


def _may_be_figures(values: list[str]) -> bool:
    """A glance that spares plain labels the full rule, which takes milliseconds."""
    some = values[:: 1 + len(values) // _GLANCE]
    truths = words.TRUE + words.FALSE
    return any(words.is_figure(value) or value.strip().lower() in truths for value in some)


def _measured(column: Column, encoded: NDArray[np.float64]) -> Learnt:
    ((known, span),) = extents(encoded[:, None])
    missing, span = _missing_among(known, len(encoded)), None if column.kind == "boolean" else span
    return replace(column, missing=missing, range=span, checked=missing != "all"), encoded


def _category(name: str, cells: ColumnCells, may_be_text: bool) -> Learnt:
    found = cells if isinstance(cells, Coded) else Coded.of(cells)
    missing = _missing_among(int(np.count_nonzero(found.codes >= 0)), len(found.codes))
    dtype = getattr(cells, "dtype", None)
    declared = dtype if isinstance(dtype, pd.CategoricalDtype) else None
    ordered = declared is not None and bool(declared.ordered)
    may_be_text = may_be_text and not ordered and len(found.values) >= _TEXT_FEWEST
    if may_be_text and is_free_text(found.values, found.counts()):
        return Column(name, "text", missing=missing), np.broadcast_to(np.nan, len(found.codes))
    values = found.values if declared is None else declared.categories.tolist()
    levels = levels_of(name, values, sort=declared is None)
    return Column(name, "category", levels, missing, ordered, checked=missing != "all"), found


def _unit_of(cells: pd.Series) -> str:
    if cells.dtype.kind in "biuf":
        return ""
    known = cells.dropna()
    return max(map(unit_of, known.unique() if cells.dtype == object else known[:1]), default="")


def _kind_of(name: str, cells: pd.Series) -> Kind:
    content = pd.api.types.infer_dtype(cells)
    if content not in _KIND_OF_CONTENT:  # Missing values such as NaT can hide the rest.
        content = pd.api.types.infer_dtype(cells.dropna().astype(object))
    if content in _KIND_OF_CONTENT:
        return _KIND_OF_CONTENT[content]
    if content == "complex":
        raise InputError(f"Complex data not supported, but column {name!r} holds it.")
    samples = {type(cell): cell for cell in cells.dropna()}
    if samples.keys() <= {uuid.UUID, str}:
        return "category"
    if samples.keys() <= {decimal.Decimal, int, float}:
        return "number"
    for cell in samples.values():
        if not isinstance(cell, str | numbers.Real | np.bool_ | decimal.Decimal | datetime.date):
            raise InputTypeError(
                f"Column {name!r} holds {cell!r}, but each cell of the argument must be a "
                "string, a number, a boolean or a date."
            )
    examples = " and ".join(map(repr, samples.values()))
    raise InputError(
        f"Column {name!r} mixes kinds of value, such as {examples}. "
        "Convert it to one kind, or name it in categorical_features."
    )


def _level(value: Any) -> Level:
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, Level) else spelling(value)
