"""The inner folds, on which the number of rounds is chosen."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood.data.copies import find_copies
from melonwood.data.schema import Matrix
from melonwood.splits import deal_folds

Positions = NDArray[np.intp]

_FOLDS = 4
# Folds are fitted until they have held out so many rows, and so many that are not of the largest
# class. More would hardly change the choice.
_ENOUGH_ROWS, _ENOUGH_RARE_ROWS = 8_000, 500


@dataclass(frozen=True, eq=False)
class Fold:
    train: Positions
    test: Positions
    # The latest period again in shuffled folds, since no forward fold learns from it.
    shuffled: Sequence["Fold"] = ()


def units_of(matrix: Matrix, groups: NDArray[np.int32] | None) -> Positions:
    """Each row's unit, numbered from 0: its group, its copies, or itself."""
    if groups is not None and groups.min() < groups.max():
        return pd.factorize(groups)[0]
    copies = find_copies(matrix)
    return np.arange(len(matrix)) if copies is None else copies


def plan_folds(
    units: Positions, strata: NDArray[Any], times: Positions | None, random: np.random.RandomState
) -> list[Fold]:
    """Folds that never hold out a unit that they learn from. There must be two units or more.

    With `times`, a fold learns from the past alone. Otherwise the strata are spread evenly.
    """
    if times is None or not (forward := list(_forward(units, times, random))):
        return _enough(deal_folds(units, strata, min(_FOLDS, int(units.max()) + 1), random), strata)
    last, *earlier = _enough(forward, strata)
    shuffled = _shuffled(units, strata, times >= _starts(times)[-1], random)
    return [replace(last, shuffled=shuffled), *earlier]


def _shuffled(
    units: Positions,
    strata: NDArray[Any],
    is_late: NDArray[np.bool_],
    random: np.random.RandomState,
) -> list[Fold]:
    """Folds that hold out the late rows in turn, and learn from all the other units."""
    late = np.flatnonzero(is_late)
    dealt = pd.factorize(units[late])[0]
    parts = deal_folds(dealt, strata[late], min(_FOLDS, int(dealt.max()) + 1), random)
    masks = (np.isin(units, units[late[test]]) for _, test in parts)
    splits = ((np.flatnonzero(~held), np.flatnonzero(held & is_late)) for held in masks)
    return _enough(splits, strata)


def _enough(splits: Iterable[tuple[Positions, Positions]], strata: NDArray[Any]) -> list[Fold]:
    is_rare = (strata != np.bincount(strata).argmax()) | (not strata.any())
    folds, rows, rare_rows = [], 0, 0
    for train, test in splits:
        folds.append(Fold(train, test))
        rows, rare_rows = rows + len(test), rare_rows + int(is_rare[test].sum())
        if rows >= _ENOUGH_ROWS and rare_rows >= _ENOUGH_RARE_ROWS:
            break
    return folds


def _forward(
    units: Positions, times: Positions, random: np.random.RandomState
) -> Iterator[tuple[Positions, Positions]]:
    """Hold out each eighth of the later half, the last first."""
    turns, end = random.permutation(units.max() + 1) % _FOLDS, times.max() + 1
    for turn, start in enumerate(_starts(times)[::-1]):
        earlier, later = times < start, (times >= start) & (times < end)
        # Of the units that lie on both sides, a quarter are held out and the rest are learnt from.
        held = (turns == turn) | (np.bincount(units, earlier) == 0)
        held &= np.bincount(units, later) > 0
        train, test = np.flatnonzero(earlier & ~held[units]), np.flatnonzero(later & held[units])
        end = start
        if len(train) and len(test):
            yield train, test


def _starts(times: Positions) -> Positions:
    """The time at which each eighth of the later half starts."""
    return np.unique(np.sort(times)[np.arange(_FOLDS, 2 * _FOLDS) * len(times) // (2 * _FOLDS)])
