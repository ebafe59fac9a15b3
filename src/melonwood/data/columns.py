"""One column: what kind it is, and the number that stands for each of its cells."""

import datetime
import decimal
import math
import numbers
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from melonwood import limits
from melonwood._errors import InputError
from melonwood.data.names import Index, spelling

Kind = Literal["number", "boolean", "date", "category"]
Gaps = Literal["none", "some", "all"]
Level = str | int | float | bool

_KIND_OF_CONTENT: dict[str, Kind] = {
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "decimal", "empty"], "number"),
    **dict.fromkeys(["timedelta", "timedelta64"], "number"),
    **dict.fromkeys(["date", "datetime", "datetime64"], "date"),
    **dict.fromkeys(["string", "bytes", "categorical", "period", "interval", "time"], "category"),
    "boolean": "boolean",
}
_KINDS, _GAPS = get_args(Kind), get_args(Gaps)
_TRUTHS = Index(["false", "true"])
_EPOCH = np.datetime64(0, "s")
_SECOND, _MICROSECOND = np.timedelta64(1, "s"), np.timedelta64(1, "us")


class Texts(NamedTuple):
    """A column of text, gone over once so that neither learning nor encoding it needs to."""

    values: list[str]
    codes: NDArray[np.signedinteger]
    """Each cell's place among the different `values`; -1 for a gap."""

    @classmethod
    def of(cls, cells: pd.Series) -> "Texts | None":
        """None, unless `cells` are text and gaps."""
        if isinstance(cells.array, pd.arrays.ArrowStringArray):
            # Arrow does this without the interpreter's lock, and so in several threads at once.
            found = pa.chunked_array(pa.array(cells.array)).dictionary_encode().combine_chunks()
            codes = found.indices.fill_null(-1) if found.null_count else found.indices
            codes, values = codes.to_numpy(), found.dictionary.to_pylist()
        elif pd.api.types.infer_dtype(cells) == "string":
            codes, found = cells.array.factorize()
            values = list(map(str, found.tolist()))
        else:
            return None
        return cls(values, codes.astype(np.min_scalar_type(-1 - len(values))))


Cells: TypeAlias = pd.Series | Texts


@dataclass(frozen=True)
class Column:
    """A column as a model learnt it.

    Cells are encoded as floats: numbers as they are, booleans as 0 and 1, dates and durations as
    seconds (since 1970, in UTC), categories as their position in `levels`. A gap is NaN, and a
    category that is not in `levels` is `len(levels)`. `gaps` says how many cells were gaps.

    An `ordered` category is cut like a number, so a level that it does not know is missing.
    `range` is the least and the greatest finite value of a number or date column, as encoded.
    """

    name: str
    kind: Kind
    levels: tuple[Level, ...] = ()
    gaps: Gaps = "none"
    ordered: bool = False
    range: tuple[float, float] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.kind in _KINDS and self.gaps in _GAPS):
            raise InputError(f"Column {self.name!r} cannot be of kind {self.kind!r}.")
        if self.levels and not (
            self.kind == "category"
            and all(issubclass(kind, Level) for kind in set(map(type, self.levels)))
            and len(set(map(spelling, self.levels))) == len(self.levels)
        ):
            raise InputError(f"Column {self.name!r} cannot have the levels {self.levels[:5]}.")

    @classmethod
    def learn(cls, name: str, cells: Cells, coded: bool = False) -> "Column":
        """Describe `cells`. With `coded`, they are categories whatever they look like."""
        if isinstance(cells, Texts):
            _check_levels(name, len(cells.values))
            gaps = gaps_among(int(np.count_nonzero(cells.codes >= 0)), len(cells.codes))
            return cls(name, "category", tuple(sorted(cells.values)), gaps)
        kind = "category" if coded else _kind_of(name, cells)
        if kind != "category":
            column = cls(name, kind, gaps=gaps_among(cells.count(), len(cells)))
            if kind == "boolean":
                return column
            return replace(column, range=ranges(column.encode(cells)[:, None])[0])
        found = cells.array.unique()
        known = found[~found.isna()]
        declared = isinstance(cells.dtype, pd.CategoricalDtype)
        values = cells.cat.categories if declared else known
        _check_levels(name, len(values))
        levels = list({spelling(value): _level(value) for value in values.tolist()}.values())
        if not declared:
            levels.sort(key=lambda level: (isinstance(level, str), level))
        ordered = declared and bool(cells.cat.ordered)
        return cls(name, kind, tuple(levels), gaps_among(len(known), len(found)), ordered)

    def encode(self, cells: Cells) -> NDArray[np.float64]:
        """The numbers that stand for a whole column."""
        if isinstance(cells, Texts):
            return self._encode_coded(*cells)
        storage = cells.dtype.kind
        if self.kind == "number" and storage in "biuf":
            return cells.to_numpy(np.float64, na_value=np.nan)
        if self.kind == "number" and storage == "m":
            return _seconds(pd.TimedeltaIndex(cells).to_numpy())
        if self.kind == "date" and storage == "M":
            times = pd.DatetimeIndex(cells)
            return _seconds((times.tz_convert(None) if times.tz else times).to_numpy() - _EPOCH)
        codes, values = cells.array.factorize()
        return self._encode_coded(values.astype(object), codes)

    def _encode_coded(self, values: Iterable[Any], codes: NDArray[Any]) -> NDArray[np.float64]:
        return np.array([*map(self.encode_cell, values), np.nan]).take(codes)

    def encode_cell(self, cell: Any) -> float:
        """The number that stands for one cell."""
        if self.kind == "number" and type(cell) is float:
            return cell
        if not isinstance(cell, str | int) and pd.isna(cell) is True:
            return math.nan
        if self.kind == "category":
            code = self._index.find(cell)
            code = self._find_number(cell) if code is None else code
            unseen = math.nan if self.ordered else len(self.levels)
            return unseen if code is None else code
        try:
            return _CELL_ENCODERS[self.kind](cell)
        except (TypeError, ValueError):
            # A column that held nothing has no kind to contradict.
            if self.gaps == "all" or (isinstance(cell, str) and not cell.strip()):
                return math.nan
            raise InputError(
                f"Column {self.name!r} held {self.kind}s in training, but now holds {cell!r}. "
                "Correct that cell, or leave it empty."
            ) from None

    def decode(self, number: float) -> Any:
        """The cell that `number` stands for; None for a gap or an unseen category."""
        if math.isnan(number):
            return None
        if self.kind == "category":
            return self.levels[int(number)] if number < len(self.levels) else None
        if self.kind == "date":
            return pd.Timestamp(np.datetime64(round(number * 1e6), "us"))
        return bool(number) if self.kind == "boolean" else float(number)

    def _find_number(self, cell: Any) -> int | None:
        """The level that is the number in a text, as 1 is in "1.0"."""
        try:
            code = self._index.find(float(cell))
        except (TypeError, ValueError, OverflowError):
            return None
        return None if code is None or isinstance(self.levels[code], str) else code

    @cached_property
    def _index(self) -> Index:
        return Index(self.levels)


def gaps_among(known: int, cells: int) -> Gaps:
    """`Column.gaps` for so many cells, of which so many are known."""
    return "none" if known == cells else "some" if known else "all"


def ranges(numbers: NDArray[Any]) -> list[tuple[float, float] | None]:
    """The least and the greatest finite value of each column, if it has any."""
    rows, width = numbers.shape
    if numbers.flags.c_contiguous and width > 1 and rows > (fold := 1024 // width) > 1:
        # NumPy is slow over short rows, so first reduce many of them side by side.
        rest = rows % fold
        wide = numbers[rest:].reshape(-1, fold * width)
        ends = [pick.reduce(wide).reshape(fold, width) for pick in (np.fmin, np.fmax)]
        extremes = np.concatenate([numbers[:rest], *ends])
    else:
        extremes = numbers
    low, high = (pick.reduce(extremes).astype(float) for pick in (np.fmin, np.fmax))
    for position in np.flatnonzero(np.isinf(low) | np.isinf(high)):
        finite = numbers[np.isfinite(numbers[:, position]), position]
        low[position], high[position] = finite.min(initial=np.inf), finite.max(initial=-np.inf)
    return [(a, b) if a <= b else None for a, b in zip(low.tolist(), high.tolist(), strict=True)]


def _check_levels(name: str, count: int) -> None:
    remedy = "Leave the column out, or group its rare values."
    limits.require_within(count, limits.MAX_LEVELS, f"categories in {name!r}", remedy)


def _kind_of(name: str, cells: pd.Series) -> Kind:
    content = pd.api.types.infer_dtype(cells)
    if content not in _KIND_OF_CONTENT:  # NaT and other gaps can hide what the rest is.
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
            raise TypeError(
                f"Column {name!r} holds {cell!r}, but each cell of the argument must be a "
                "string, a number, a boolean or a date."
            )
    examples = " and ".join(map(repr, samples.values()))
    raise InputError(
        f"Column {name!r} mixes kinds of value, such as {examples}. "
        "Convert it to one kind, or name it in categorical_features."
    )


def _level(value: Any) -> Level:
    """`value` as a type that a model file can hold."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, Level) else spelling(value)


def _seconds(duration: Any) -> Any:
    # Whole seconds apart from the rest, so that the result does not depend on the unit of storage.
    with np.errstate(invalid="ignore"):
        whole, rest = np.divmod(duration, _SECOND)
        return np.where(np.isnat(duration), np.nan, whole + rest // _MICROSECOND / 1e6)


def _encode_number(cell: Any) -> float:
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return float(_seconds(pd.Timedelta(cell).to_timedelta64()))
    try:
        return float(cell)
    except OverflowError:
        return math.inf if cell > 0 else -math.inf


def _encode_boolean(cell: Any) -> float:
    truth = _TRUTHS.find(cell) if isinstance(cell, str) else cell
    return (False, True).index(truth)


def _encode_date(cell: Any) -> float:
    if not isinstance(cell, datetime.date | np.datetime64):
        # Only ISO text: 03/04/2026 could be either of two days.
        cell = datetime.datetime.fromisoformat(cell)
    time = pd.Timestamp(cell).to_datetime64().astype("datetime64[us]")
    whole, rest = divmod(int(time.astype(np.int64)), 10**6)
    return whole + rest / 1e6


_CELL_ENCODERS = {"number": _encode_number, "boolean": _encode_boolean, "date": _encode_date}
