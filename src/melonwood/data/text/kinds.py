"""What kind of column some cells of text are, judged from all of them."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._wording import counted, listed, quoted
from melonwood.data.names import PADDING
from melonwood.data.text import words
from melonwood.data.text.dates import (
    SERIAL,
    has_short_years,
    read_dates,
    read_day_numbers,
    read_iso,
)
from melonwood.data.text.numbers import are_codes, is_among, is_currency, read_numbers, read_plain

# A column with more different numbers than this is a quantity, not a set of labels such as "3+".
_MANY_NUMBERS = 12
_GLANCE = 10
_USUAL_GAPS = pa.array([*words.GAPS, *map(str.upper, words.GAPS)])
_PANDAS_TEXT = pa.large_string()
_RECENT_SERIALS = (32_874, 51_136)  # The days from 1990 to 2040, as a spreadsheet counts them.

Mask = NDArray[np.bool_]
Readings = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Request:
    """What is known about a column before its cells are looked at."""

    name: str
    place: Callable[[int], str]
    kind: str | None = None
    lenient: bool = False
    """Whether the user chose the kind, and so takes cells of another kind for gaps."""
    conventions: Mapping[str, str | None] = field(default_factory=dict)
    """For "number" the decimal mark, and for "date" the order, where they are fixed."""
    gaps: Sequence[str] = ()
    unit: str | None = None


@dataclass
class Typed:
    """A column's values under each convention that fits it, or under "" if none matters."""

    kind: str
    readings: dict[str, pa.Array]
    unit: str = ""
    remarks: list[str] = field(default_factory=list)
    surprises: list[str] = field(default_factory=list)


def type_column(cells: pa.ChunkedArray, request: Request) -> Typed:
    """Read `cells` as the kind that is requested, or else as the kind that they are."""
    empty = pc.equal(pc.binary_length(cells), 0)
    if pc.any(empty).as_py():
        cells = pc.if_else(empty, None, cells)
    if not request.gaps or not is_among(cells, request.gaps).any():
        if request.kind in (None, "number") and (typed := _plain_numbers(cells, request)):
            return typed
        if request.kind in (None, "date") and (dates := read_iso(cells)):
            return Typed("date", {"": dates})
        if request.kind in (None, "text") and _are_numbered(cells):
            return Typed("text", {"": cells.cast(_PANDAS_TEXT)})
    return _Column(cells, request).typed()


def _plain_numbers(cells: pa.ChunkedArray, request: Request) -> Typed | None:
    sample = cells[:_GLANCE].drop_null().to_pylist()
    if any(map(words.is_word, sample)):
        return None
    spelt: list[str] = []
    if (plain := read_plain(cells)) is None and any(map(words.is_figure, sample)):
        gaps = pc.is_in(cells, _USUAL_GAPS)
        if spelt := cells.filter(gaps).unique().to_pylist():
            plain = read_plain(pc.if_else(gaps, None, cells))
    if plain is None:
        return None
    numbers, mark = plain
    if mark and request.conventions.get("number") not in (None, mark):
        return None
    remarks = _gap_remarks(spelt)
    if request.unit and words.MAGNITUDE.fullmatch(request.unit):
        scale = "as fractions" if request.unit == "%" else f"as if in {request.unit!r}"
        remarks.append(f"bare numbers, read {scale}, since earlier ones had {request.unit!r}.")
    if request.kind is None and _may_be_serials(numbers):
        remarks.append(
            "read as numbers, though they may be a spreadsheet's dates (--kind COL=date)."
        )
    return Typed("number", {mark: numbers}, remarks=remarks)


def _may_be_serials(numbers: pa.ChunkedArray) -> bool:
    low, high = _RECENT_SERIALS
    extremes = (pc.min_max(some).as_py().values() for some in (numbers[:_GLANCE], numbers))
    return all(value and low <= value <= high for pair in extremes for value in pair)


def _are_numbered(cells: pa.ChunkedArray) -> bool:
    """Whether all are one word and a number, as C-1001 is. That leaves nothing to tidy."""
    first = (len(cells) and cells[0].as_py()) or ""
    stem = re.match(r"[A-Za-z]+[-_]?(?=[0-9])", first)
    if not stem or words.is_figure(first):
        return False
    return bool(pc.all(pc.match_substring_regex(cells, f"^{stem[0]}[0-9][0-9_-]*$")).as_py())


def _gap_remarks(spellings: list[str]) -> list[str]:
    spelt = sorted(set(spellings) - {""})
    return [f"read as gaps: {listed(map(quoted, spelt))}."] if spelt else []


class _Column:
    """The careful way. It works on the different texts of a column, each once."""

    def __init__(self, cells: pa.ChunkedArray, request: Request) -> None:
        self.cells, self.request = cells, request
        found, counts = cells.value_counts().flatten()
        self.found, self.counts = found, counts.to_numpy()
        self.texts = self.keys = pc.utf8_trim(found.fill_null(""), PADDING)
        if not pc.all(pc.string_is_ascii(self.texts)).as_py():
            self.texts = pc.utf8_normalize(self.texts, "NFC")
            self.keys = pc.utf8_normalize(self.texts, "NFKC")
        self.keys = pc.utf8_lower(self.keys)
        declared = [gap.strip().lower() for gap in request.gaps]
        self.blank = is_among(self.keys, [*words.BLANKS, *declared])
        self.gap = is_among(self.keys, [*words.GAPS, *declared])

    @cached_property
    def codes(self) -> NDArray[np.int32]:
        """Each cell's place among the different texts."""
        return pc.index_in(self.cells, self.found).to_numpy()

    def typed(self) -> Typed:
        match self.request.kind:
            case "text":
                return self._text()
            case "boolean":
                return self._booleans(("1", "1.0", "yes"), ("0", "0.0", "no"))
            case "number":
                return self._figures("number", *self._numbers)
            case "date":
                return self._figures("date", self._dates)
        return self._guess()

    def _guess(self) -> Typed:
        if self.gap.all():
            return self._figures("number", *self._numbers)
        if (self.gap | is_among(self.keys, words.TRUE + words.FALSE)).all():
            return self._booleans()
        figures = pc.match_substring_regex(self.keys, words.FIGURE).to_numpy(zero_copy_only=False)
        if not self._most(figures):
            return self._labels()
        if are_codes(self.keys):
            return self._labels("codes, kept as text with all their digits (--kind COL=number).")
        kind = "number" if self._most(_readable(self._numbers[0])) else "date"
        readings, unit = self._numbers if kind == "number" else (self._dates, "")
        readable = _readable(readings)
        if not self._most(readable):
            remark = "read as text: they start with digits, but are neither numbers nor dates."
            return self._labels(remark) if figures.sum() > _MANY_NUMBERS else self._labels()
        odd = ~readable & ~self.gap
        odd_rows, many = self.counts[odd].sum(), readable.sum() > _MANY_NUMBERS or kind == "date"
        if odd_rows <= 2 or (many and (odd.sum() <= 3 or odd_rows <= len(self.cells) / 20)):
            return self._figures(kind, readings, unit)
        typed = self._labels()
        typed.surprises.append(
            f"mostly {kind}s, but read as text for {self._cited(odd)}. "
            f"--kind COL={kind} makes such cells gaps."
        )
        return typed

    def _most(self, chosen: Mask) -> bool:
        return bool(self.counts[chosen & ~self.gap].sum() * 2 > self.counts[~self.gap].sum())

    def _cited(self, chosen: Mask) -> str:
        """The first of these cells, its place, and how many more there are."""
        row, more = int(chosen[self.codes].argmax()), int(self.counts[chosen].sum()) - 1
        cell = f"{quoted(self.texts[self.codes[row]].as_py())} in {self.request.place(row)}"
        return f"{cell} and {counted(more, 'more cell')}" if more else cell

    @cached_property
    def _dates(self) -> Readings:
        readings = read_dates(self.keys, self.request.conventions.get("date"))
        if not self.request.lenient:
            return readings
        days = read_day_numbers(self.keys)
        return {order: np.where(np.isnat(times), days, times) for order, times in readings.items()}

    @cached_property
    def _numbers(self) -> tuple[Readings, str]:
        """The numbers that are in the column's unit, and that unit."""
        readings, units = read_numbers(self.keys)
        readable = _readable(readings)
        found = [item["values"] for item in _by_frequency(units.filter(readable))] or [""]
        unit = self.request.unit or found[0]
        if not (self.request.unit or unit == "%" or is_currency(unit) or self.request.lenient):
            # "2nd" and "3 stars" are labels, and a model that learnt no unit knows none.
            quantity = self.request.kind is None and readable.sum() > _MANY_NUMBERS
            unit = unit if quantity else ""
        bare = [] if words.MAGNITUDE.fullmatch(unit) else [""]
        fits = is_among(units, [*bare, unit or next(filter(is_currency, found), "")])
        return {mark: np.where(fits, values, np.nan) for mark, values in readings.items()}, unit

    def _figures(self, kind: str, readings: Readings, unit: str = "") -> Typed:
        """Numbers or dates, under the conventions that leave the fewest cells unread."""
        readable, fixed = _readable(readings), self.request.conventions.get(kind)
        first, *others = (values[~self.gap] for values in readings.values())
        if all(np.array_equal(first, other, equal_nan=True) for other in others):
            readings = {"": next(iter(readings.values()))}
        elif fixed:
            readings = {fixed: readings[fixed]}
        unread = {key: np.isnan(values) & ~self.gap for key, values in readings.items()}
        odd = min(unread.values(), key=lambda cells: self.counts[cells].sum())
        typed = self._checked(kind, odd, conflict=bool((odd & readable).any()))
        for key, values in readings.items():
            if np.array_equal(unread[key], odd):
                missing = self.gap | odd
                typed.readings[key] = self._exact(values, missing).take(self.codes)
        if kind == "date" and has_short_years(self.keys.filter(readable)):
            typed.remarks.append("years of two digits, read as 1969 to 2068.")
        if unit:
            typed.unit = unit
            typed.remarks.append(
                "percentages, read as fractions." if unit == "%" else f"numbers in {unit!r}."
            )
        return typed

    def _exact(self, values: NDArray[Any], missing: Mask) -> pa.Array:
        """Whole numbers as integers, as the quick way reads them."""
        if values.dtype.kind == "f" and (values == values.round())[~missing].all():
            try:
                return pc.if_else(missing, None, self.keys).cast(pa.int64())
            except pa.ArrowInvalid:
                pointed = pc.any(pc.match_substring_regex(self.keys, r"[.,]0{1,2}$")).as_py()
                if not pointed and (np.abs(values[~missing]) < 2**53).all():
                    values = np.where(missing, 0, values).astype(np.int64)
        return pa.array(values, mask=missing)

    def _booleans(self, true: tuple[str, ...] = (), false: tuple[str, ...] = ()) -> Typed:
        values = is_among(self.keys, words.TRUE + true)
        odd = ~(values | is_among(self.keys, words.FALSE + false) | self.gap)
        typed = self._checked("boolean", odd)
        typed.readings[""] = pa.array(values, mask=self.gap | odd).take(self.codes)
        return typed

    def _checked(self, kind: str, odd: Mask, conflict: bool = False) -> Typed:
        """A column of `kind` that is yet to get its values, if its `odd` cells allow that."""
        typed, name = Typed(kind, {}), self.request.name
        if odd.any() and conflict:
            matter = "decimal mark (--decimal)" if kind == "number" else "order (--dates)"
            raise InputError(
                f"Column {name!r} holds {self._cited(odd)}, written with another {matter} than "
                f"its other {kind}s. Write them all one way."
            )
        if odd.any() and not self.request.lenient:
            serials = pc.match_substring_regex(self.keys.filter(odd), SERIAL)
            if kind == "date" and pc.all(serials).as_py():
                raise InputError(
                    f"Column {name!r} holds dates, but also {self._cited(odd)}, which looks like a "
                    f"spreadsheet's serial number of a day. If so, pass --kind {name + '=date'!r}."
                )
            as_text = "" if self.request.kind else f", or {name + '=text'!r} to keep it as text"
            raise InputError(
                f"Column {name!r} holds {kind}s, but also {self._cited(odd)}. Correct that, or pass"
                f" --kind {f'{name}={kind}'!r} to read such cells as gaps{as_text}."
            )
        if odd.any():
            typed.surprises.append(f"read as gaps: {self._cited(odd)}.")
        typed.remarks += _gap_remarks(self.texts.filter(self.gap).to_pylist())
        return typed

    def _text(self, texts: pa.Array | None = None) -> Typed:
        texts = pc.if_else(self.blank, None, self.texts if texts is None else texts)
        if texts.equals(self.found):
            return Typed("text", {"": self.cells.cast(_PANDAS_TEXT)})
        return Typed("text", {"": texts.cast(_PANDAS_TEXT).take(self.codes)})

    def _labels(self, *remarks: str) -> Typed:
        """Text, with the spellings of each value made one."""
        respelt, surprise = self._respelt()
        typed = self._text(respelt)
        typed.remarks += remarks
        typed.surprises += [surprise] if surprise else []
        if kept := self.texts.filter(self.gap & ~self.blank).to_pylist():
            spelt = listed(map(quoted, sorted(set(kept))))
            typed.remarks.append(f"kept as text, not as gaps: {spelt} (--gap).")
        if (totals := is_among(self.keys, words.SUBTOTALS)).any():
            typed.surprises.append(f"holds {self._cited(totals)}. Remove any rows of totals.")
        return typed

    def _respelt(self) -> tuple[pa.Array, str]:
        """Each text in its commonest spelling, unless letter case seems to be meant."""
        keys = self.keys
        if pc.any(pc.match_substring_regex(keys, r"\s\s|[\t\n]")).as_py():
            keys = pc.replace_substring_regex(keys, r"\s+", " ")
        if pc.any(pc.ends_with(keys, ".")).as_py():
            keys = pc.replace_substring_regex(keys, r"(\pL)\.$", r"\1")
        if any(same.equals(self.found.fill_null("")) for same in (keys, pc.ascii_upper(keys))):
            return self.texts, ""  # All in one case already, as identifiers tend to be.
        groups = keys.dictionary_encode().indices.to_numpy()
        shared = np.flatnonzero((np.bincount(groups)[groups] > 1) & ~self.blank)
        spellings: defaultdict[int, defaultdict[str, int]] = defaultdict(lambda: defaultdict(int))
        for position, text in zip(shared, self.texts.take(shared).to_pylist(), strict=True):
            spellings[groups[position]][text] += self.counts[position]
        varied = {group: found for group, found in spellings.items() if len(found) > 1}
        if not varied:
            return self.texts, ""
        example = listed(map(quoted, next(iter(varied.values()))))
        if all(map(_case_is_meant, varied.values())):
            return self.texts, f"{example} are kept apart, as their letter case seems meant."
        texts = self.texts.to_numpy(zero_copy_only=False)
        for position in shared:
            found = spellings[groups[position]]
            texts[position] = max(sorted(found, reverse=True), key=found.__getitem__)
        surprise = f"spellings such as {example} are read as one (--kind COL=text parts them)."
        return pa.array(texts, self.texts.type), surprise


def _case_is_meant(spellings: Mapping[str, int]) -> bool:
    """Short codes that are common in several cases, such as the letters a and A."""
    most, second, *_ = sorted(spellings.values(), reverse=True)
    short = all(len(text) <= 2 and text.isascii() and text.lower() != "no" for text in spellings)
    return short and second > max(1, most / 4)


def _readable(readings: Readings) -> Mask:
    return np.any([~np.isnan(values) for values in readings.values()], axis=0)


def _by_frequency(texts: pa.Array) -> list[dict[str, Any]]:
    return sorted(texts.value_counts().to_pylist(), key=lambda item: -item["counts"])
