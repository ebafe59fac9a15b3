"""One column as a model learnt it, and the number that stands for each of its cells."""

import datetime
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from melonwood._errors import InputError, InputTypeError
from melonwood.data.names import Index, spelling
from melonwood.data.text.conventions import Conventions
from melonwood.data.text.dates import COMPACT_DAY
from melonwood.data.text.kinds import Request, type_values
from melonwood.data.text.units import DURATION, ZONED, multiplies, require_unit
from melonwood.data.zones import zone_named

Kind = Literal["number", "boolean", "date", "time", "category", "text"]
Missing = Literal["none", "some", "all"]
Cycle = Literal["hour", "weekday", "day", "month", "yearday"]
Level = str | int | float | bool

# Up to this many values, going one by one beats the fixed cost of pandas or Arrow.
FEW = 16

_KINDS = get_args(Kind)
_NESTED = (list, dict, set, np.ndarray)
_TRUTHS = Index(["false", "true"])
_EPOCH = np.datetime64(0, "s")
_NAIVE_EPOCH, _UTC_EPOCH = (datetime.datetime(1970, 1, 1, tzinfo=z) for z in (None, datetime.UTC))
_SECOND, _MICROSECOND = np.timedelta64(1, "s"), np.timedelta64(1, "us")
_NO_CODE = pa.scalar(-1, pa.int32())
_CORRECT_IT = "Write it as in training, or leave the cell empty if its value is missing."


class Coded(NamedTuple):
    """A column gone over once, so that all other work is done on its different values."""

    values: list[Any]
    codes: NDArray[np.signedinteger]
    """Each cell's place among the `values`; -1 for a missing one."""

    @classmethod
    def of(cls, cells: pd.Series) -> "Coded":
        if isinstance(cells.array, pd.arrays.ArrowStringArray):
            return cls.of_text(cells.array)
        try:
            codes, found = cells.array.factorize()
        except (TypeError, pa.ArrowNotImplementedError):
            raise _nested(cells.name) from None
        return cls._narrow(list(found.astype(object)), codes)

    @classmethod
    def of_text(cls, cells: pd.arrays.ArrowStringArray) -> "Coded":
        # Arrow does this without the interpreter's lock, and so in several threads at once.
        texts = cells.__arrow_array__()
        is_whole = texts.num_chunks == 1
        found = (texts.chunk(0) if is_whole else texts).dictionary_encode()
        found = found if is_whole else found.combine_chunks()
        codes = found.indices.fill_null(_NO_CODE) if found.null_count else found.indices
        return cls._narrow(found.dictionary.to_pylist(), codes.to_numpy())

    @classmethod
    def _narrow(cls, values: list[Any], codes: NDArray[np.signedinteger]) -> "Coded":
        return cls(values, codes.astype(np.min_scalar_type(-1 - len(values))))

    def counts(self) -> NDArray[np.int64]:
        """How many cells hold each value."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.values))

    def spread(self, numbers: Any) -> NDArray[np.float64]:
        """A number for each cell, given one for each value."""
        return np.concatenate([numbers, [np.nan]], dtype=np.float64).take(self.codes)


ColumnCells: TypeAlias = pd.Series | Coded


@dataclass(frozen=True)
class Column:
    """A column as a model learnt it.

    Cells are encoded as floats: numbers as they are; booleans as 0 and 1; durations, dates and
    times of day as seconds (since 1970 in UTC, or since midnight); categories as their position in
    `levels`. A missing value is NaN, and a category that is not in `levels` is `len(levels)`. Free
    "text" is left out, by encoding every cell as missing.
    """

    name: str
    kind: Kind
    levels: tuple[Level, ...] = ()
    missing: Missing = "none"
    """How many cells were missing."""
    ordered: bool = False
    """Whether the category is cut like a number. A level that it does not know is then missing."""

    # These tell how the training rows were written. Columns that differ in it are still equal.
    range: tuple[float, float] | None = field(default=None, compare=False)
    """The least and the greatest finite number, date or time, as encoded."""
    unit: str = field(default="", compare=False)
    convention: str = field(default="", compare=False)
    """The decimal mark or the order of dates, for text that does not show its own."""
    checked: bool = field(default=False, compare=False)
    """Whether the above were recorded, so that cells with another meaning can be refused."""

    # What a model takes from a date
    parts: tuple[Cycle, ...] = ()
    """The parts of a date that are features of their own."""
    running: bool = True
    """Whether the model learnt from the date itself, besides its parts."""
    zone: str = field(default="", compare=False)
    """The time zone in which a date's parts are read; "" for UTC, or for dates without a zone."""
    chronological: bool = field(default=False, compare=False)
    """Whether the date tells when a row happened, so that new rows are expected to be later."""

    def __post_init__(self) -> None:
        if self.kind not in _KINDS:
            raise InputError(f"Column {self.name!r} cannot be of kind {self.kind!r}.")
        if self.kind != "date" and (self.parts or not self.running):
            raise InputError(f"Column {self.name!r} has parts, but is no date.")
        if self.zone:
            zone_named(self.zone)
        if self.levels and not (
            self.kind == "category"
            and all(issubclass(kind, Level) for kind in set(map(type, self.levels)))
            and len(set(map(spelling, self.levels))) == len(self.levels)
        ):
            raise InputError(f"Column {self.name!r} cannot have the levels {self.levels[:5]}.")

    def measured(
        self, name: str, missing: Missing, span: tuple[float, float] | None, unit: str
    ) -> "Column":
        """A column like this one, with what its cells showed. It is checked unless it had none."""
        # Setting a frozen class's fields one by one would be a tenth of a wide table's fit.
        column = object.__new__(Column)
        vars(column).update(
            vars(self), name=name, missing=missing, range=span, unit=unit, checked=missing != "all"
        )
        return column

    def encode(self, cells: ColumnCells) -> NDArray[np.float64]:
        """The numbers that stand for a whole column."""
        if not isinstance(cells, Coded):
            storage = cells.dtype.kind
            if self.kind == "text":
                return np.full(len(cells), np.nan)
            if self.kind == "number" and storage in "iuf":
                return cells.to_numpy(np.float64, na_value=np.nan)
            if self.kind == "number" and storage == "m" and self._takes_durations:
                return _seconds(pd.TimedeltaIndex(cells).to_numpy())
            if self.kind == "date" and storage == "M":
                times = pd.DatetimeIndex(cells)
                return _seconds((times.tz_convert(None) if times.tz else times).to_numpy() - _EPOCH)
            cells = Coded.of(cells)
        return cells.spread(self.encode_values(cells.values))

    def encode_values(self, values: Sequence[Any]) -> list[float]:
        """The number that stands for each value. Text is read as it would be in a file."""
        if self.kind in ("category", "text") or self.missing == "all" or self.unit == DURATION:
            return list(map(self.encode_cell, values))
        if len(values) <= FEW or not self.checked:
            with suppress(InputError):
                return list(map(self.encode_cell, values))
        texts = [value for value in values if isinstance(value, str)]
        read = iter(self._read(texts).tolist() if texts else ())
        return [next(read) if isinstance(v, str) else self.encode_cell(v) for v in values]

    def encode_cell(self, cell: Any) -> float:
        """The number that stands for one cell, if it is written plainly."""
        if self.kind == "number" and type(cell) is float:
            return cell
        if type(cell) is str and (code := self.text_codes.get(cell)) is not None:
            return code
        if self.kind == "text" or (not isinstance(cell, str | int) and pd.isna(cell) is True):
            return math.nan
        if isinstance(cell, _NESTED):
            raise _nested(self.name)
        if self.kind == "category":
            code = self._index.find(cell)
            code = self._find_number(cell) if code is None else code
            unseen = math.nan if self.ordered else len(self.levels)
            return unseen if code is None else code
        try:
            return getattr(self, f"_encode_{self.kind}")(cell)
        except InputError:
            raise
        except (TypeError, ValueError):
            # A column that held nothing has no kind to contradict.
            if self.missing == "all" or (isinstance(cell, str) and not cell.strip()):
                return math.nan
            held = "duration" if self.unit == DURATION else self.kind
            raise InputError(
                f"Column {self.name!r} held {held}s in training, but now holds {_shown(cell)}. "
                + _CORRECT_IT
            ) from None

    def decode(self, number: float) -> Any:
        """The cell that `number` stands for; None for a missing value or an unseen category."""
        if math.isnan(number):
            return None
        if self.kind == "category":
            return self.levels[int(number)] if number < len(self.levels) else None
        if self.kind in ("date", "time"):
            moment = pd.Timestamp(np.datetime64(round(number * 1e6), "us"))
            return moment if self.kind == "date" else moment.time()
        return bool(number) if self.kind == "boolean" else float(number)

    @cached_property
    def text_codes(self) -> dict[str, int]:
        """The code of each level that is text, spelt exactly so."""
        return {level: code for code, level in enumerate(self.levels) if type(level) is str}

    @cached_property
    def numeric_levels(self) -> dict[float, int | None]:
        """The code of the level that each number is, as 1 is "001"; None if it is several."""
        codes: dict[float, int | None] = {}
        for code, level in enumerate(self.levels):
            if (number := as_number(level)) is not None:
                codes[number] = None if number in codes else code
        return codes

    def _read(self, texts: list[str]) -> NDArray[np.float64]:
        request = Request(
            self.name,
            kind=self.kind,
            unit=self.unit,
            checked=self.checked,
            range=self.range,
            remedy=_CORRECT_IT,
        )
        values = pa.array(texts, pa.string())
        typed = type_values(values, np.ones(len(texts), np.int64), request)
        key = Conventions().choose(typed, values, request, self.convention or ".")
        return self.encode(typed.readings[key].to_pandas())

    def _find_number(self, cell: Any) -> int | None:
        """The level that is the same number, as 1 is for "1.0", or "001" for 1."""
        if (number := as_number(cell)) is None:
            return None
        # A file holds the number as text, whether a spreadsheet dropped its zeros or added ".0".
        is_plain = not isinstance(cell, str) or cell.strip().removesuffix(".0") == f"{number:.0f}"
        if self.checked and is_plain:
            return self.numeric_levels.get(number)
        code = self._index.find(number)
        return None if code is None or isinstance(self.levels[code], str) else code

    @cached_property
    def _index(self) -> Index:
        return Index(self.levels)

    @property
    def _takes_durations(self) -> bool:
        return self.unit == DURATION or not self.checked

    def _encode_number(self, cell: Any) -> float:
        if isinstance(cell, str):
            if self.unit == DURATION and as_number(cell) is None:
                cell = pd.Timedelta(cell)
            elif self.unit == DURATION or self.convention == "," or multiplies(self.unit):
                raise ValueError(cell)
        if isinstance(cell, datetime.timedelta | np.timedelta64):
            if not self._takes_durations:
                require_unit(self.name, "", DURATION, _shown(cell))
            return float(_seconds(pd.Timedelta(cell).asm8))
        was_quantity = self.range and (self.range[0] < 0 or self.range[1] > 1)
        if was_quantity and type(cell) in (bool, np.bool_):
            raise ValueError(cell)
        try:
            return float(cell)
        except OverflowError:
            return math.inf if cell > 0 else -math.inf

    def _encode_boolean(self, cell: Any) -> float:
        truth = _TRUTHS.find(cell) if isinstance(cell, str) else cell
        return (False, True).index(truth)

    def _encode_date(self, cell: Any) -> float:
        if isinstance(cell, pd.Period):
            cell = cell.start_time
        elif not isinstance(cell, datetime.date | np.datetime64):
            is_day = not isinstance(cell, str) and COMPACT_DAY.fullmatch(spelling(cell))
            text = spelling(cell) if is_day else cell
            cell = datetime.datetime.fromisoformat(text)
            if self.checked:
                require_unit(self.name, self.unit, ZONED if cell.tzinfo else "", repr(text))
        if type(cell) is datetime.datetime:  # Several times as fast as through pandas
            since = cell - (_NAIVE_EPOCH if cell.utcoffset() is None else _UTC_EPOCH)
            return since.days * 86_400 + since.seconds + since.microseconds / 1e6
        time = (cell if type(cell) is pd.Timestamp else pd.Timestamp(cell)).to_datetime64()
        whole, rest = divmod(np.array(time, "datetime64[us]").view(np.int64).item(), 10**6)
        return whole + rest / 1e6

    def _encode_time(self, cell: Any) -> float:
        if not isinstance(cell, datetime.time):
            if ":" not in cell:  # Python would take any two digits for an hour.
                raise ValueError(cell)
            cell = datetime.time.fromisoformat(cell)
        return cell.hour * 3600 + cell.minute * 60 + cell.second + cell.microsecond / 1e6


def _nested(name: object) -> InputTypeError:
    return InputTypeError(
        f"Column {name!r} holds lists or records, but each cell of the argument must be a string, "
        "a number, a boolean or a date."
    )


def _shown(cell: Any) -> str:
    """A cell for a message, alike whichever library's type holds a date or a duration."""
    if isinstance(cell, datetime.timedelta):
        return repr(pd.Timedelta(cell))
    return str(cell) if isinstance(cell, datetime.date) else repr(cell)


def as_number(cell: Any) -> float | None:
    """The finite number that a cell is or spells, if any."""
    try:
        number = float(cell)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def _seconds(duration: Any) -> Any:
    # Whole seconds apart from the rest, so that the result does not depend on the unit of storage.
    with np.errstate(invalid="ignore"):
        whole, rest = np.divmod(duration, _SECOND)
        return np.where(np.isnat(duration), np.nan, whole + rest // _MICROSECOND / 1e6)
