"""The one rule for what kind of column some cells of text are, judged from all of them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._wording import counted, listed, quoted
from melonwood.data.names import PADDING, fold
from melonwood.data.text import dates, numbers, words
from melonwood.data.text.dates import Readings
from melonwood.data.text.numbers import is_among, matches, normalized, nulled
from melonwood.data.text.spellings import respelt
from melonwood.data.text.units import ZONED, multiplies, require_unit

# A column with more different numbers than this is a quantity, not a set of labels such as "3+".
_MANY_NUMBERS = 12
_GLANCE, _SAMPLE = 10, 1000
_FEW_LABELS = 200  # Python looks at so many sooner than Arrow compiles its patterns.
_SPECIAL_WORDS = {*words.TRUE, *words.FALSE, *words.TOTALS}
_FIGURES = ("number", "date", "time")
_USUAL_MISSING = pa.array([*words.MISSING, *map(str.upper, words.MISSING)])
_PANDAS_TEXT = pa.large_string()
# Among whole numbers, these make a column one of codes: V45, 136A, X. But 17k is a quantity.
_CODE = r"^(\d+|[a-z]{1,3}\d+|\d+[a-jln-z]|[a-z])$"

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Request:
    """What is known about a column before its cells are looked at."""

    name: str
    place: Callable[[int], str] | None = None
    kind: str | None = None
    lenient: bool = False
    """Whether the user chose the kind, and so takes cells of another kind for missing values."""
    conventions: Mapping[str, str | None] = field(default_factory=dict)
    """For "number" the decimal mark, and for "date" the order, where they are fixed."""
    gaps: Sequence[str] = ()
    unit: str = ""
    checked: bool = False
    """Whether a model learnt the column in `unit`, so that any other is refused."""
    range: tuple[float, float] | None = None
    typos: int = 2
    """Up to how many words among a few different numbers are mistakes rather than labels."""
    remedy: str = ""
    """What errors advise where the reader's options are of no use."""

    def cite(self, cells: pa.Array, position: int) -> str:
        """A cell and its place, for a message."""
        cell = quoted(cells[position].as_py())
        return f"{cell} in {self.place(position)}" if self.place else cell

    def require_unit(self, found: str, cells: pa.Array, among: pa.Array) -> None:
        """Refuse the unit `found` in the cells that are true in `among`, unless it was learnt."""
        if self.checked and found != self.unit and (first := pc.index(among, True).as_py()) >= 0:
            require_unit(self.name, self.unit, found, self.cite(cells, first))


@dataclass
class Typed:
    """A column's values under each convention that fits it, or under "" if none matters."""

    kind: str
    readings: dict[str, pa.Array]
    unit: str = ""
    remarks: list[str] = field(default_factory=list)
    surprises: list[str] = field(default_factory=list)
    borderline: bool = False
    """Whether it is text of which some rows alone could pass for another kind."""


def type_column(cells: pa.ChunkedArray, request: Request) -> Typed:
    """Read `cells` as the kind that is requested, or else as the kind that they are."""
    lengths = pc.binary_length(cells)
    if pc.min(lengths).as_py() == 0:
        cells = nulled(cells, pc.equal(lengths, 0))
    if typed := _quickly(cells, request):
        return typed
    found, counts = cells.value_counts().flatten()
    if _are_tidy_words(found, request):
        return Typed("text", {"": cells.cast(_PANDAS_TEXT)})
    if place := request.place:
        request = replace(request, place=lambda at: place(pc.index(cells, found[at]).as_py()))
    typed = _Values(found, counts.to_numpy(), request).typed()
    if typed.kind == "text" and typed.readings[""].equals(found.cast(_PANDAS_TEXT)):
        return replace(typed, readings={"": cells.cast(_PANDAS_TEXT)})
    codes = pc.index_in(cells, found).to_numpy()
    return replace(typed, readings={key: read.take(codes) for key, read in typed.readings.items()})


def type_values(values: pa.Array, counts: NDArray[np.int64], request: Request) -> Typed:
    """`type_column` for a column's different `values`, each held by so many cells."""
    return _quickly(values, request) or _Values(values, counts, request).typed()


def _quickly(cells: pa.ChunkedArray, request: Request) -> Typed | None:
    """For a column that leaves nothing to decide."""
    if request.gaps and is_among(cells, request.gaps).any():
        return None
    # Arrow is slow to fail, so it is asked only for what the first cells may be.
    sample = list(filter(None, cells[:_GLANCE].to_pylist()))
    if request.kind in (None, "number") and (typed := _plain_numbers(cells, sample, request)):
        request.require_unit("", cells, typed.readings[next(iter(typed.readings))].is_valid())
        return typed
    dated = request.kind in (None, "date") and all(map(dates.ISO_DAY.match, sample))
    if dated and (times := dates.read_iso(cells)):
        unit = ZONED if times.type.tz else ""
        request.require_unit(unit, cells, times.is_valid())
        return Typed("date", {"": times.cast(pa.timestamp("us"))}, unit)
    if request.kind in (None, "text") and _are_numbered(cells):
        return Typed("text", {"": cells.cast(_PANDAS_TEXT)})
    return None


def _plain_numbers(cells: pa.ChunkedArray, sample: list[str], request: Request) -> Typed | None:
    if any(map(words.is_word, sample)) or any(map(dates.ISO_DAY.match, sample)):
        return None
    spelt: list[str] = []
    if (plain := numbers.read_plain(cells)) is None and any(map(words.is_figure, sample)):
        missing = pc.is_in(cells, _USUAL_MISSING)
        if spelt := cells.filter(missing).unique().to_pylist():
            plain = numbers.read_plain(nulled(cells, missing))
    if plain is None:
        return None
    values, mark = plain
    if mark and request.conventions.get("number") not in (None, mark):
        return None
    remarks = _missing_remarks(spelt)
    if sample and not request.kind and all(map(dates.COMPACT_DAY.fullmatch, sample)):
        remarks.append("read as numbers. If they are dates, pass --kind COL=date.")
    if multiplies(request.unit):
        scale = "as fractions" if request.unit == "%" else f"as if in {request.unit!r}"
        remarks.append(f"bare numbers, read {scale}, since earlier ones had {request.unit!r}.")
    return Typed("number", {mark: values}, remarks=remarks)


def _are_tidy_words(values: pa.Array, request: Request) -> bool:
    """Whether these are a few labels, in which the careful way would find nothing to do."""
    if request.kind not in (None, "text") or request.gaps or len(values) > _FEW_LABELS:
        return False
    texts = values.drop_null().to_pylist()
    keys = {key for text in texts if text.isascii() and (key := text.lower()) == fold(text)}
    return 0 < len(texts) == sum(map(words.is_word, keys - _SPECIAL_WORDS))


def _are_numbered(cells: pa.ChunkedArray) -> bool:
    """Whether all are one word and a number, as C-1001 is. That leaves nothing to tidy."""
    first = (len(cells) and cells[0].as_py()) or ""
    stem = re.match(r"[A-Za-z]+[-_]?(?=[0-9])", first)
    if not stem or words.is_figure(first):
        return False
    if not pc.all(pc.starts_with(cells, stem[0])).as_py():
        return False
    # Bare digits are the rule, and are seen in half the time that the pattern takes.
    if pc.all(pc.ascii_is_decimal(pc.binary_replace_slice(cells, 0, stem.end(), ""))).as_py():
        return True
    return bool(pc.all(pc.match_substring_regex(cells, f"^{stem[0]}[0-9][0-9_-]*$")).as_py())


def _missing_remarks(spellings: list[str]) -> list[str]:
    spelt = sorted(set(spellings) - {""})
    return [f"read as missing: {listed(map(quoted, spelt))}."] if spelt else []


class _Values:
    """The careful way. It works on the different texts of a column, each once."""

    def __init__(self, found: pa.Array, counts: NDArray[np.int64], request: Request) -> None:
        self.counts, self.request = counts, request
        self.texts = normalized(pc.utf8_trim(found.fill_null(""), PADDING), "NFC")
        self.keys = pc.utf8_lower(normalized(self.texts, "NFKC"))
        declared = [text.strip().lower() for text in request.gaps]
        self.blank = is_among(self.keys, [*words.BLANKS, *declared])
        self.missing = is_among(self.keys, [*words.MISSING, *declared])

    def typed(self) -> Typed:
        match self.request.kind:
            case "text":
                return self._text(self.texts)
            case "boolean":
                return self._booleans(("1", "1.0", "yes"), ("0", "0.0", "no"))
            case "date" if self.request.lenient and self._most(_readable(self._read("time")[0])):
                return self._figures("time", *self._read("time"))
            case str(kind):
                return self._figures(kind, *self._read(kind))
        return self._guess()

    def _guess(self) -> Typed:
        if self.missing.all():
            return self._figures("number", *self._numbers)
        if (self.missing | is_among(self.keys, words.TRUE + words.FALSE)).all():
            return self._booleans()
        figures = matches(self.keys, words.FIGURE)
        if not self._most(figures):
            return self._labels()
        if numbers.are_codes(self.keys):
            typed = self._labels("codes, kept as text with all their digits (--kind COL=number).")
        elif (kind := self._kind_of_most()) is None:
            remark = "read as text: they start with digits, but are neither numbers nor dates."
            typed = self._labels(remark) if figures.sum() > _MANY_NUMBERS else self._labels()
        else:
            readable = _readable(self._read(kind)[0])
            odd = ~readable & ~self.missing
            rows, many = self.counts[odd].sum(), readable.sum() > _MANY_NUMBERS or kind != "number"
            stray = odd.sum() <= 3 or rows <= self.counts.sum() / 20
            if (stray if many else rows <= self.request.typos) and not self._are_codes(odd):
                return self._figures(kind, *self._read(kind))
            typed = self._labels()
            typed.surprises.append(
                f"mostly {kind}s, but read as text for {self._cited(odd)}. "
                f"--kind COL={kind} makes such cells missing."
            )
        return replace(typed, borderline=True)

    def _are_codes(self, odd: Mask) -> bool:
        """Whether the `odd` cells recur and are shaped as codes. One letter may mean "missing"."""
        shaped = self.counts[odd].sum() > 2 and (matches(self.keys, _CODE) | self.missing).all()
        return bool(shaped and (odd.sum() > 1 or matches(self.keys.filter(odd), r"\d").any()))

    def _kind_of_most(self) -> str | None:
        if (step := len(self.keys) // _SAMPLE) > 1:  # Addresses are not worth parsing in full.
            sample = _Values(self.texts[::step], self.counts[::step], self.request)
            if not any(_readable(sample._read(kind)[0]).mean() > 0.1 for kind in _FIGURES):
                return None
        filled = self.keys.filter(~self.missing)
        kinds = (kind for kind in _FIGURES if not dates.only_look_like(kind, filled))
        return next((kind for kind in kinds if self._most(_readable(self._read(kind)[0]))), None)

    def _most(self, chosen: Mask) -> bool:
        return bool(
            self.counts[chosen & ~self.missing].sum() * 2 > self.counts[~self.missing].sum()
        )

    def _cited(self, chosen: Mask) -> str:
        """The first of these cells, its place, and how many more there are."""
        cell = self.request.cite(self.texts, int(chosen.argmax()))
        more = int(self.counts[chosen].sum()) - 1
        return f"{cell} and {counted(more, 'more cell')}" if more and self.request.place else cell

    def _read(self, kind: str) -> tuple[Readings, str]:
        """The values as one of `_FIGURES`, under each convention, and their unit."""
        if kind == "time":
            return {"": dates.read_times(self.keys)}, ""
        return self._numbers if kind == "number" else self._dates

    @cached_property
    def _dates(self) -> tuple[Readings, str]:
        request = self.request
        given, learning = request.conventions.get("date"), request.kind is None or request.lenient
        readings = dates.read_dates(self.keys, given, request.range)
        if not given and (request.range or learning):
            readings = dates.with_the_year_first(readings, self.keys, request.range)
        if request.kind == "date" and not (_readable(readings) | self.missing).all():
            days = dates.read_day_numbers(self.keys, serials=request.lenient)
            readings = {key: np.where(np.isnat(at), days, at) for key, at in readings.items()}
        readable = _readable(readings)
        zoned = matches(self.keys, dates.ZONE) & readable
        unit = ZONED if zoned.any() else ""
        request.require_unit(unit, self.texts, pa.array(zoned if unit else readable))
        return readings, unit

    @cached_property
    def _numbers(self) -> tuple[Readings, str]:
        """The numbers that are in the column's unit, and that unit."""
        request, (readings, units) = self.request, numbers.read_numbers(self.keys)
        readable = _readable(readings)
        found, counts = units.filter(readable).value_counts().flatten()
        found = found.take(pc.array_sort_indices(counts, "descending")).to_pylist() or [""]
        request.require_unit(found[0], self.texts, pa.array(readable & is_among(units, found[:1])))
        unit = request.unit or found[0]
        if not (request.unit or unit == "%" or numbers.is_currency(unit) or request.lenient):
            # "2nd" and "3 stars" are labels, and a model that learnt no unit knows none.
            quantity = request.kind is None and readable.sum() > _MANY_NUMBERS
            unit = unit if quantity else ""
        bare = [] if multiplies(unit) else [""]
        fits = is_among(units, [*bare, unit or next(filter(numbers.is_currency, found), "")])
        return {mark: np.where(fits, values, np.nan) for mark, values in readings.items()}, unit

    def _figures(self, kind: str, readings: Readings, unit: str) -> Typed:
        """Numbers, dates or times, under the conventions that leave the fewest cells unread."""
        readable, fixed = _readable(readings), self.request.conventions.get(kind)
        first, *others = (values[~self.missing] for values in readings.values())
        if others and all(np.array_equal(first, other, equal_nan=True) for other in others):
            readings = {"": next(iter(readings.values()))}
        elif fixed:
            readings = {fixed: readings[fixed]}
        unread = {key: np.isnan(values) & ~self.missing for key, values in readings.items()}
        odd = min(unread.values(), key=lambda cells: self.counts[cells].sum())
        typed = self._checked(kind, odd, conflict=bool((odd & readable).any()))
        for key, values in readings.items():
            if np.array_equal(unread[key], odd):
                exact = self._exact(values, self.missing | odd)
                typed.readings[key] = exact.cast(pa.time64("us")) if kind == "time" else exact
        if kind == "date" and not matches(self.keys, r"\d{4}")[readable].all():
            year = dates.first_year(self.request.range)
            typed.remarks.append(f"years of two digits, read as {year} to {year + 99}.")
        if kind == "number" and unit:
            remark = "percentages, read as fractions." if unit == "%" else f"numbers in {unit!r}."
            typed.remarks.append(remark)
        return replace(typed, unit=unit)

    def _exact(self, values: NDArray[Any], missing: Mask) -> pa.Array:
        """Whole numbers as integers, as the quick way reads them."""
        if values.dtype.kind == "f" and (values == values.round())[~missing].all():
            try:
                return pc.if_else(missing, None, self.keys).cast(pa.int64())
            except pa.ArrowInvalid:
                pointed = matches(self.keys, r"[.,]0{1,2}$").any()
                if not pointed and (np.abs(values[~missing]) < 2**53).all():
                    values = np.where(missing, 0, values).astype(np.int64)
        return pa.array(values, mask=missing)

    def _booleans(self, true: tuple[str, ...] = (), false: tuple[str, ...] = ()) -> Typed:
        values = is_among(self.keys, words.TRUE + true)
        odd = ~(values | is_among(self.keys, words.FALSE + false) | self.missing)
        typed = self._checked("boolean", odd)
        typed.readings[""] = pa.array(values, mask=self.missing | odd)
        return typed

    def _checked(self, kind: str, odd: Mask, conflict: bool = False) -> Typed:
        """A column of `kind` that is yet to get its values, if its `odd` cells allow that."""
        typed = Typed(
            kind, {}, remarks=_missing_remarks(self.texts.filter(self.missing).to_pylist())
        )
        if odd.any():
            if fault := self._fault(kind, odd, conflict):
                raise InputError(f"Column {self.request.name!r} {fault}")
            typed.surprises.append(f"read as missing: {self._cited(odd)}.")
        return typed

    def _fault(self, kind: str, odd: Mask, conflict: bool) -> str | None:
        """What is wrong with the `odd` cells, and its remedy; None if they may be missing."""
        request, cell, name = self.request, self._cited(odd), self.request.name
        if conflict:
            matter = "decimal mark" if kind == "number" else "order"
            option = "" if request.remedy else " (--decimal)" if kind == "number" else " (--dates)"
            return (
                f"holds {cell}, written with another {matter}{option} than its other {kind}s. "
                "Write them all one way."
            )
        # Taking every value for missing would empty the column. A few may be words for "missing".
        hopeless = (odd | self.missing).all()
        if request.lenient:
            if hopeless and odd.sum() > 3:
                return f"holds no {kind}s, but {cell}. Write them as {kind}s, or leave out --kind."
            return None
        if kind == "date" and matches(self.keys, dates.SERIAL)[odd].all() and not request.remedy:
            return (
                f"holds dates, but also {cell}, which looks like a spreadsheet's serial number of "
                f"a day. If so, pass --kind {name + '=date'!r}."
            )
        if hopeless:
            remedy = f"Write {kind}s as in training, and leave a cell empty if it is missing."
            return f"held {kind}s in training, but now holds {cell}. {remedy}"
        as_text = "" if request.kind else f", or {name + '=text'!r} to keep it as text"
        options = f"pass --kind {f'{name}={kind}'!r} to read such cells as missing{as_text}"
        return f"holds {kind}s, but also {cell}. {request.remedy or f'Correct that, or {options}.'}"

    def _text(self, texts: pa.Array) -> Typed:
        return Typed("text", {"": pc.if_else(self.blank, None, texts).cast(_PANDAS_TEXT)})

    def _labels(self, *remarks: str) -> Typed:
        """Text, with the spellings of each value made one."""
        texts, surprise = respelt(self.texts, self.keys, self.counts, self.blank)
        typed = self._text(texts)
        typed.remarks += remarks
        typed.surprises += [surprise] if surprise else []
        if kept := self.texts.filter(self.missing & ~self.blank).to_pylist():
            spelt = listed(map(quoted, sorted(set(kept))))
            typed.remarks.append(f"kept as text, not as missing: {spelt} (--gap).")
        if (totals := is_among(self.keys, words.TOTALS)).any():
            typed.surprises.append(f"holds {self._cited(totals)}. Remove any rows of totals.")
        return typed


def _readable(readings: Readings) -> Mask:
    return np.any([~np.isnan(values) for values in readings.values()], axis=0)
