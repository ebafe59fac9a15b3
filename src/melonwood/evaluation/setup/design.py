"""How the rows are split, and which significance test that leaves valid."""

import copy
import dataclasses
import numbers
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold, check_cv

from melonwood import limits
from melonwood._errors import InputError
from melonwood._wording import counted
from melonwood.evaluation.setup.task import Task
from melonwood.evaluation.setup.timeline import Timeline
from melonwood.splits import Bootstrap, Rows, deal_folds

DesignKind = Literal["folds", "5x2", "holdout", "loo", "bootstrap", "oob", "time"]

_HOLDOUT_PARTS = 3  # A hold-out tests on one of these.
_PERIODS = 5
_FITS = {2_500: 30, 5_000: 20, 100_000: 10, np.inf: 5}  # By default, below so many rows
_WIDE_COLUMNS, _WIDE_FACTOR = 4_096, 10  # A row of more columns costs as much as so many others.
_FEW_COPIES = 0.02  # Of a test part.
_REPEATED_FOLDS = re.compile(r"(?:(\d+)\s*[x×]\s*)?(\d+)")


class Split:
    """The positions of the training rows and of the test rows."""

    def __init__(self, train: Rows, test: Rows, rows: int) -> None:
        self.test, self.train_size, self._rows = test, len(train), rows
        # Leave-one-out would otherwise hold rows² positions.
        self._train = None if np.array_equal(train, self._other_rows()) else train

    @property
    def train(self) -> Rows:
        return self._other_rows() if self._train is None else self._train

    def _other_rows(self) -> Rows:
        return np.delete(np.arange(self._rows), self.test)


@dataclass(frozen=True, eq=False)
class Design:
    """The splits that all models share."""

    kind: DesignKind
    splits: list[Split]
    description: str
    groups: NDArray[Any] | None  # What the splits keep whole.
    warnings: list[str] = field(default_factory=list)
    repeats: int = 1  # Of the same folds, where they are to count as one round.
    timeline: Timeline | None = None  # That which the splits follow, if the kind is "time".

    @property
    def overlap(self) -> float:
        """What the corrected t test adds to 1/n for n splits: test rows over training rows.

        Repeats steady a score, but they bring no new rows. Were they counted in n, two equally good
        nearest-neighbour learners would get a false winner 8% of the time.
        """
        ratio = sum(len(s.test) for s in self.splits) / sum(s.train_size for s in self.splits)
        return ratio + (self.repeats - 1) / len(self.splits)


def plan(task: Task, cv: Any, seed: int) -> Design:
    """The design that `cv` asks for: None, a count of folds, a name, a splitter or its splits."""
    if cv is not None and not isinstance(cv, str | numbers.Integral):
        return _follow(task, cv, seed)
    name = "kfold" if cv is None else str(cv).strip().lower()
    if task.timeline and (design := _in_time_order(task, task.timeline, name)):
        return design
    groups = task.groups_and_copies
    units = np.arange(task.rows) if groups is None else groups
    kind, pairs, description = _named(task, name, units, seed)
    if task.groups is not None:
        description += f", keeping each of {counted(units.max() + 1, 'group')} whole"
    splits = _collect(pairs, task.rows)
    tests = sum(len(split.test) for split in splits)
    repeats = tests // task.rows if kind in ("folds", "5x2") else 1
    return Design(kind, splits, description, groups, repeats=repeats)


def _named(
    task: Task, name: str, units: NDArray[Any], seed: int
) -> tuple[DesignKind, Iterable[tuple[Rows, Rows]], str]:
    count = int(units.max()) + 1
    what = "row" if task.groups is None else "group"
    if count < 2:
        raise InputError(f"Testing a model needs at least 2 {what}s, but there is only one.")
    stratified = "" if task.classes is None else "stratified "
    if name == "loo":
        _require_few(count)
        masks = (units == unit for unit in range(count))
        pairs = ((np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks)
        return "loo", pairs, f"leaving out one {what} at a time"
    if name == "bootstrap":
        draws = Bootstrap(random_state=seed)
        return "bootstrap", draws.split(units, None, units), _bootstrap_words(draws.n_splits)
    if name == "holdout":
        first = islice(_folds(task, units, 1, min(_HOLDOUT_PARTS, count), seed), 1)
        return "holdout", first, f"one {stratified}hold-out of a third of the {what}s"
    repeats, folds = _default_size(task, count) if name == "kfold" else _parse_size(name)
    if not 2 <= folds <= count:
        raise InputError(f"cv needs from 2 folds to one for each {what} ({count:,}), not {folds}.")
    if folds == task.rows:
        return _named(task, "loo", units, seed)
    if folds == count:  # A second round of one group at a time would only repeat the first.
        repeats = 1
    words = f"{stratified}{folds}-fold cross-validation"
    words += f", repeated {repeats} times" if repeats > 1 else ""
    kind: DesignKind = "5x2" if (repeats, folds) == (5, 2) else "folds"
    return kind, _folds(task, units, repeats, folds, seed), words


def _default_size(task: Task, units: int) -> tuple[int, int]:
    """Repeats and folds. Small tables need repeats to be steady, and can afford them."""
    is_wide = getattr(task.X, "shape", (0,))[1:] > (_WIDE_COLUMNS,)
    size = task.rows * (_WIDE_FACTOR if is_wide else 1)
    fits = next(fits for below, fits in _FITS.items() if size < below)
    # Each test part should hold a row of the rarer of two classes, and never one row alone.
    rarer = np.bincount(task.strata).min() if task.binary else units
    folds = max(2, min(10, fits, units, task.rows // 2, rarer if rarer > 1 else units))
    return min(10, fits // folds), int(folds)


def _parse_size(name: str) -> tuple[int, int]:
    found = _REPEATED_FOLDS.fullmatch(name)
    if not found or not int(found[1] or 1):
        raise InputError(
            'cv must be a number of folds, repeats by folds such as "3x10" or "5x2", "holdout", '
            f'"loo", "bootstrap" or a scikit-learn splitter, not {name!r}.'
        )
    return int(found[1] or 1), int(found[2])


def _folds(
    task: Task, units: NDArray[Any], repeats: int, folds: int, seed: int
) -> Iterator[tuple[Rows, Rows]]:
    if units.max() + 1 < task.rows or np.bincount(task.strata).max() < folds:
        random = np.random.RandomState(seed)
        for _ in range(repeats):
            yield from deal_folds(units, task.strata, folds, random)
    else:  # The folds that a scikit-learn script with this seed would use.
        splitter = RepeatedKFold if task.classes is None else RepeatedStratifiedKFold
        yield from splitter(n_splits=folds, n_repeats=repeats, random_state=seed).split(
            units, task.strata
        )


def _in_time_order(task: Task, timeline: Timeline, name: str) -> Design | None:
    """Cut time into periods of about as many rows, and test each on all that came before.

    An order that was only found in the table gives way to a `cv` or to groups that rule it out.
    """
    time = timeline.ranks
    if name not in ("kfold", "holdout") and not (name.isdecimal() and int(name) > 0):
        if timeline.found:
            return None
        raise InputError(
            f'With time, cv must be a number of periods, "holdout" or a splitter: {name!r} would '
            "train on the future."
        )
    if not time.any():
        raise InputError("Testing in time order needs at least 2 different times.")
    periods = int(name) if name.isdecimal() else _PERIODS
    parts = min(_HOLDOUT_PARTS if name == "holdout" else periods + 1, task.rows)
    starts = np.unique(np.sort(time)[np.arange(1, parts) * task.rows // parts].clip(1))
    period = np.searchsorted(starts[-1:] if name == "holdout" else starts, time, side="right")
    order = np.argsort(time, kind="stable")
    pairs = []
    for tested in range(1, period.max() + 1):
        train, test = order[period[order] < tested], order[period[order] == tested]
        if task.groups is not None:
            apart = ~np.isin(task.groups[train], task.groups[test])
            if timeline.found and apart.mean() < 0.5:
                return None
            train = train[apart]
            if not len(train):
                raise InputError(
                    "No earlier rows are left once the tested groups are set aside. Give the time "
                    "alone to judge forecasts for known groups, or the groups alone for new ones."
                )
        # Nothing can be learnt before a second class has been seen.
        if not (timeline.found and task.labels and np.ptp(task.truth[train]) == 0):
            pairs.append((train, test))
    if not pairs:
        return None
    words = f"time order of {timeline.name!r}" if timeline.name else "time order"
    words += f", testing on {counted(len(pairs), 'period')} after the training rows"
    splits = _collect(pairs, task.rows)
    warning = "The later periods hold copies of earlier rows, so the scores may flatter."
    warned = [warning] * _parts_copies(splits, task)
    return Design("time", splits, words, task.groups, warned, timeline=timeline)


def _follow(task: Task, cv: Any, seed: int) -> Design:
    """Use the caller's splits as they are, and tell from their shape what design they are."""
    timeline = task.timeline
    if timeline and timeline.found:  # It describes the splits if they follow it, but binds none.
        task = dataclasses.replace(task, timeline=None)
    if task.leaks.subject:  # Nor do groups that were only found.
        task = dataclasses.replace(task, groups=None)
    splitter = check_cv(cv)
    if getattr(splitter, "random_state", seed) is None:
        splitter = copy.copy(splitter)
        splitter.random_state = seed
    splits = _collect(_pairs_of(splitter, task, by_time=hasattr(cv, "split")), task.rows)
    if timeline and all(timeline.precedes(split.train, split.test) for split in splits):
        kind: DesignKind = "time"
    else:
        kind = _kind_of(splits)
        timeline = Timeline.of(np.arange(task.rows)) if kind == "time" else None
    name = " ".join(repr(cv).split()) if hasattr(cv, "split") else "the given splits"
    words = _bootstrap_words(len(splits)) if kind == "bootstrap" else f"{name:.200}"
    for split in splits:
        _audit(split, task)
    warning = (
        "The given splits test on copies of training rows, so the scores flatter. "
        "Leave cv out, or give it as a number or a name, to keep copies together."
    )
    warned = [warning] * _parts_copies(splits, task)
    return Design(kind, splits, words, task.groups, warned, 5 if kind == "5x2" else 1, timeline)


def _pairs_of(splitter: Any, task: Task, by_time: bool) -> Iterator[tuple[Rows, Rows]]:
    """The splitter's splits. With `by_time` it sees the rows in time order, as it expects."""
    order, X = np.arange(task.rows), task.X
    if by_time and task.timeline:
        order = np.argsort(task.timeline.ranks, kind="stable")
        X = task.take(order)
    groups = None if task.groups is None else task.groups[order]
    for train, test in splitter.split(X, task.y.iloc[order], groups):
        yield order[train], order[test]


def _kind_of(splits: list[Split]) -> DesignKind:
    if any(np.bincount(split.train).max() > 1 for split in splits):
        return "bootstrap"
    if len({np.sort(split.test).tobytes() for split in splits}) == 1:
        return "holdout"
    if all(split.train.max() < split.test.min() for split in splits):
        return "time"
    if all(len(split.test) == 1 for split in splits):
        return "loo"
    swapped = (
        np.array_equal(np.sort(first.train), np.sort(second.test))
        for first, second in zip(splits[::2], splits[1::2], strict=True)
    )
    return "5x2" if len(splits) == 10 and all(swapped) else "folds"


def _audit(split: Split, task: Task) -> None:
    """Refuse a split that breaks what the caller has stated about the rows."""
    train, test = split.train, split.test
    if np.isin(test, train).any():
        raise InputError("cv tests on rows that it also trains on.")
    if task.groups is not None and np.isin(task.groups[test], task.groups[train]).any():
        raise InputError(
            "cv puts rows of one group in both the training and the test part. Leave cv out, or "
            "use a splitter that knows groups, such as GroupKFold."
        )
    if task.timeline and not task.timeline.precedes(train, test):
        raise InputError(
            "cv trains on rows that are later than those it tests. Leave cv out, or use "
            "TimeSeriesSplit."
        )


def _parts_copies(splits: list[Split], task: Task) -> bool:
    copies = task.leaks.copies
    return copies is not None and any(
        np.isin(copies[split.test], copies[split.train]).mean() > _FEW_COPIES for split in splits
    )


def _collect(pairs: Iterable[tuple[Rows, Rows]], rows: int) -> list[Split]:
    splits: list[Split] = []
    with warnings.catch_warnings():
        # Rare classes get a note that names them, and `_audit` judges the groups.
        warnings.filterwarnings("ignore", "The least populated class|The groups parameter")
        for train, test in pairs:
            if not len(train) or not len(test):
                raise InputError(f"Split {len(splits) + 1} has no rows to train or to test on.")
            splits.append(Split(train, test, rows))
            _require_few(len(splits))
    if not splits:
        raise InputError("cv gave no splits. A generator of splits can be used only once.")
    return splits


def _require_few(splits: int) -> None:
    limits.require_within(splits, limits.MAX_SPLITS, "splits", "Use k-fold cross-validation.")


def _bootstrap_words(draws: int) -> str:
    return f"the .632+ bootstrap with {counted(draws, 'draw')}"
