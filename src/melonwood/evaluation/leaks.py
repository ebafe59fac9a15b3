"""Signs that a score will flatter: identifiers, copied rows, and columns that give the answer."""

import contextlib
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._wording import counted, listed
from melonwood.data.names import locate
from melonwood.data.tables import as_table
from melonwood.data.targets import encode_classes, encode_numbers

# "id", "customer_id", "userID", "Unnamed: 0" and "编号", but not "paid" or "heat index".
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^unnamed: \d+$)|[a-z]I[dD]$|编号$|序号$"
)
# These often name a row number, but also a price index, a row of seats or nitric oxide.
_COUNTER_NAME = re.compile(r"index|row|no\.?|#", re.IGNORECASE)
# What is often recorded at even steps, a row for each value: "year", "dose_mg", "saleDate".
_QUANTITY_NAME = re.compile(
    r"(?i:(^|[\W_])(year|month|week|day|hour|minute|second|date|time|datetime|timestamp|ts|age"
    r"|dose|depth|distance|height|weight|size|temperature|price|amount|income|salary)s?($|[\W_]))"
    r"|[a-z](Year|Date|Time|Age|Price)|[年月日龄价]|时间"
)
_YEARS = 1800, 2100
_FEW_VALUES = 20  # A column with more is not plainly discrete.
_FEWEST_ROWS = 8  # With fewer, any column may happen to look like a counter.
_SAMPLE_ROWS = 4_000
# A column is suspect when its own error is below this share of a blind guess's.
_SUSPECT_ERROR = {"classification": 0.08, "regression": 0.02}


@dataclass(frozen=True, eq=False)
class Leaks:
    """What `find_leaks` found."""

    kept: list[int]  # The positions of the columns that models may use.
    left_out: dict[str, str] = field(default_factory=dict)  # Each name, and why.
    copies: NDArray[np.intp] | None = None  # A number for each row, which its copies share.
    suspects: list[str] = field(default_factory=list)
    shared: list[str] = field(default_factory=list)  # Kept, though named like identifiers.
    doubtful: list[str] = field(default_factory=list)  # Kept, though they may number the rows.

    @property
    def copied_rows(self) -> int:
        """How many rows repeat an earlier one."""
        return 0 if self.copies is None else len(self.copies) - int(self.copies.max()) - 1

    @property
    def on_left_out(self) -> list[str]:
        return [f"Column {name!r} is left out: {why}." for name, why in self.left_out.items()]

    @property
    def notes(self) -> list[str]:
        """The findings, as sentences."""
        notes = self.on_left_out + [
            f"Column {name!r} is used as a feature. If it only numbers the rows, leave it out."
            for name in self.doubtful
        ]
        if self.copied_rows:
            verb = "repeats" if self.copied_rows == 1 else "repeat"
            notes.append(
                f"{counted(self.copied_rows, 'row')} {verb} an earlier row. Copies are kept "
                "together, so that no model is tested on a row that it has learnt."
            )
        return [*notes, self.warning] if self.warning else notes

    @property
    def warning(self) -> str | None:
        """The sentence that names the suspects."""
        if not self.suspects:
            return None
        names = listed(map(repr, self.suspects))
        subject = f"Columns {names} each" if self.suspects[1:] else f"Column {names}"
        return (
            f"{subject} alone {'predict' if self.suspects[1:] else 'predicts'} the target almost "
            "perfectly. Leave out whatever is not known before the outcome: it would be a leak. "
            "A column that names whose row it is belongs in --group (groups=)."
        )


def find_leaks(
    X: Any, y: Any = None, task: str = "classification", keep: Collection[str] = ()
) -> Leaks:
    """Look for identifiers and copied rows in `X`, and for columns that alone predict `y`.

    Columns named in `keep` are never taken for identifiers.
    """
    table = pd.DataFrame(as_table(X), copy=False)
    unnamed = table.columns.dtype.kind in "iu"
    names = [f"x{label}" if unnamed else str(label) for label in table.columns]
    trusted = locate(keep, names)
    target = None if y is None else _encode(y, task, len(table))
    reasons, doubtful, rows = {}, [], _RowMatcher(len(table))
    for position, column in _columns(table):
        name = "" if unnamed else names[position].strip()
        reason = None if position in trusted else _why_identifier(name, column)
        if not reason:
            rows.add(column)
        elif _may_be_measured(name, column) and not _sorts(column, target):
            doubtful.append(names[position])
        else:
            reasons[position] = reason
    if len(reasons) == len(names):  # Nothing would be left to learn from.
        return find_leaks(X, y, task, keep=names)
    kept = [position for position in range(len(names)) if position not in reasons]
    copies = rows.copies()
    suspects = [] if target is None else _suspects(table, target, task, copies)
    return Leaks(
        kept,
        {names[position]: reason for position, reason in reasons.items()},
        copies,
        [names[position] for position in suspects if position not in reasons],
        [names[at] for at in kept if at not in trusted and _IDENTIFIER_NAME.search(names[at])],
        doubtful,
    )


def equal_rows(X: Any) -> NDArray[np.intp]:
    """A number for each row, from 0, which the rows equal to it share."""
    table = pd.DataFrame(as_table(X), copy=False)
    rows = _RowMatcher(len(table))
    for _, column in _columns(table):
        rows.add(column)
    return pd.factorize(rows.keys)[0]


@dataclass(frozen=True)
class _Column:
    codes: NDArray[np.intp]  # For each row: 0 for a gap, and otherwise 1 + its place in `values`.
    values: pd.Index
    counts: NDArray[np.intp]  # Of each code.


def _columns(table: pd.DataFrame) -> Iterator[tuple[int, _Column]]:
    for position, (_, cells) in enumerate(table.items()):
        # Cells such as lists cannot be compared, but a user's pipeline may know what to do.
        with contextlib.suppress(TypeError):
            codes, values = cells.factorize()
            codes = codes + 1
            yield position, _Column(codes, values, np.bincount(codes))


def _why_identifier(name: str, column: _Column) -> str | None:
    distinct, filled = len(column.values), column.counts[1:].sum()
    named = bool(_IDENTIFIER_NAME.search(name) or _COUNTER_NAME.fullmatch(name))
    # A row that was copied shares its identifier, so a telling name is allowed some repeats.
    fewest = min(_FEWEST_ROWS, len(column.codes)) if named else _FEWEST_ROWS
    if distinct < max(fewest, filled * (0.2 if named else 0.98), len(column.codes) * 0.2):
        return None
    values = pd.Index(np.asarray(column.values)).infer_objects()
    if values.inferred_type == "string":
        is_prose = values[:1000].str.count(" ").to_numpy().mean() >= 3
        if not named:
            return None if is_prose else "it is text that differs in each row, like an identifier"
    elif not _are_whole(values.to_numpy()) or (not named and _QUANTITY_NAME.search(name)):
        return None
    elif reason := _why_counter(values.to_numpy().astype(np.int64), filled - distinct):
        return reason
    return "its name and its many values mark it as an identifier" if named else None


def _may_be_measured(name: str, column: _Column) -> bool:
    """Whether numbers that look like an identifier could as well be a real feature."""
    values = np.asarray(column.values)
    if values.dtype.kind not in "iuf" or _IDENTIFIER_NAME.search(name):
        return False
    if _COUNTER_NAME.fullmatch(name):  # Copying whole rows repeats few numbers, or all alike.
        counts = column.counts[1:]
        return len(counts) < 0.9 * counts.sum() and counts.min() < counts.max()
    are_years = _YEARS[0] <= values.min() and values.max() <= _YEARS[1]
    return bool(not name or values.min() < 0 or are_years)


def _sorts(column: _Column, target: NDArray[Any] | None) -> bool:
    """Whether the rows were put in order of the target before `column` numbered them."""
    if target is None:
        return False
    filled = column.codes > 0
    steps = np.diff(target[filled][np.asarray(column.values)[column.codes[filled] - 1].argsort()])
    if target.dtype.kind == "f":
        return bool((steps >= 0).all() or (steps <= 0).all())
    # Classes then lie in a few long runs, even if several sorted files were joined.
    return bool(np.count_nonzero(steps) <= (1 - _agreement(np.bincount(target))) * len(steps) / 3)


def _encode(y: Any, task: str, rows: int) -> NDArray[Any]:
    return encode_classes(y, rows)[1] if task == "classification" else encode_numbers(y, rows)


def _why_counter(numbers: NDArray[np.int64], repeats: int) -> str | None:
    """Judge distinct whole numbers, given in the order of the rows."""
    steps = np.diff(numbers)
    if (np.abs(steps) == 1).all():
        return "it numbers the rows"
    # Measured amounts that lie this close together would repeat by chance, as birthdays do.
    low, high = np.quantile(numbers, [0.25, 0.75])
    step = max(1, np.gcd.reduce(steps))
    chance_repeats = len(numbers) ** 2 / (4 * max((high - low) / step, 1))
    if chance_repeats > 7 + 20 * repeats:
        return "its whole numbers lie close together yet do not repeat, like serial numbers"
    return None


def _are_whole(numbers: NDArray[Any]) -> bool:
    if numbers.dtype.kind not in "iuf":
        return False
    # Past 2⁵³ every float is whole, whatever it measures.
    exact = numbers.dtype.kind != "f" or (np.abs(numbers) < 2**53).all()
    return bool(exact and (numbers % 1 == 0).all())


class _RowMatcher:
    """Finds equal rows a column at a time, and judges whether chance explains them."""

    def __init__(self, rows: int) -> None:
        self.keys = np.zeros(rows, np.uint64)
        self.columns = 0
        self.chance = 1.0  # That two rows agree, were the columns independent.
        self.continuous = False
        self.discrete: list[NDArray[np.uint8]] | None = []  # The codes, while all columns are.

    def add(self, column: _Column) -> None:
        if len(column.values) > _FEW_VALUES:
            self.discrete = None
        if self.discrete is not None:
            self.discrete.append(column.codes.astype(np.uint8))
        self.keys += _term(column.codes, self.columns)
        self.columns += 1
        self.chance *= _agreement(column.counts)
        if column.values.dtype.kind == "f" and len(column.values) > _FEW_VALUES:
            first = column.values[:100].to_numpy(np.float64)
            self.continuous |= not np.allclose(first, first.round(2), rtol=1e-6, atol=0)

    def copies(self) -> NDArray[np.intp] | None:
        copies, distinct = pd.factorize(self.keys)
        if len(distinct) == len(copies) or len(distinct) < _FEWEST_ROWS:
            return None
        if self.continuous:
            return copies
        # Columns that depend on each other agree more often than `chance`, hence the margin.
        few_patterns = len(distinct) <= len(copies) / 10
        counts = np.bincount(copies)
        equal = _agreement(counts)
        if few_patterns or equal < 10 * self.chance:
            return None
        # A table that was joined to itself has no single rows, but chance leaves many.
        return None if np.mean(counts == 1) > 0.25 and equal < self._nearly_equal(equal) else copies

    def _nearly_equal(self, equal: float) -> float:
        """The chance that two rows differ in just one column, if all are discrete.

        Where rows agree by chance, as answers to a survey do, more of them nearly agree.
        """
        rests = (self.keys - _term(codes, at) for at, codes in enumerate(self.discrete or []))
        return sum(_agreement(np.bincount(pd.factorize(rest)[0])) - equal for rest in rests)


def _term(codes: NDArray[Any], position: int) -> NDArray[np.uint64]:
    """What a column adds to each row's key. Keys are sums, so that it can be taken out again."""
    return pd.util.hash_array(np.arange(int(codes.max(initial=0)) + 1) + (position << 40))[codes]


def _agreement(counts: NDArray[np.intp]) -> float:
    """The chance that two different rows hold the same value."""
    rows = int(counts.sum())
    return int(counts @ (counts - 1)) / max(1, rows * (rows - 1))


def _suspects(
    table: pd.DataFrame, target: NDArray[Any], task: str, copies: NDArray[np.intp] | None
) -> list[int]:
    """The columns in whose order each row's target nearly always matches its neighbour's."""
    classes = task == "classification"
    rows = np.arange(len(table)) if copies is None else np.unique(copies, return_index=True)[1]
    # Shuffled, so that the order of the file cannot pass for skill among tied values.
    rows = np.random.default_rng(0).permutation(rows)[:_SAMPLE_ROWS]
    target = target[rows]
    blind_error = 1 - _agreement(np.bincount(target)) if classes else 2 * target.var()
    suspects = []
    for position, (_, cells) in enumerate(table.iloc[rows].items()):
        with contextlib.suppress(TypeError):
            keys = cells.to_numpy() if cells.dtype.kind in "iuf" else cells.factorize(sort=True)[0]
            order = np.argsort(keys, kind="stable")
            steps = target[order] - target[order[_neighbours(keys[order])]]
            error = np.count_nonzero(steps) if classes else steps @ steps
            if error < _SUSPECT_ERROR[task] * blind_error * len(steps):
                suspects.append(position)
    return suspects


def _neighbours(keys: NDArray[Any]) -> NDArray[np.intp]:
    """For each of these sorted keys, the place of one beside it: an equal one, if there is any."""
    looks_back = np.r_[False, keys[1:] == keys[:-1]]
    looks_back[-1] = True
    return np.arange(len(keys)) + np.where(looks_back, -1, 1)
