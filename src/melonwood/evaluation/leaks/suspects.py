"""Finding columns that give the target away."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import hypergeom

from melonwood._wording import listed
from melonwood.data.value_codes import FEWEST_ROWS, ValueCodes, agreement, columns_of
from melonwood.evaluation.leaks.formulas import find_formula

_SAMPLE_ROWS = 4_000
# A column is suspect when its own error is below this share of a blind guess's.
_SUSPECT_ERROR = {"classification": 0.08, "regression": 0.02}
# A pattern belongs to one class if it is this much rarer in the others, by count and by rate,
# and this unlikely.
_STRAYS, _CHANCE = 0.02, 1e-3


class Giveaway(NamedTuple):
    """Some columns, and a sentence on how they give the target away."""

    columns: list[str]
    sentence: str


def find_giveaways(
    table: pd.DataFrame,
    target: NDArray[Any],
    task: str,
    copies: NDArray[np.intp] | None,
    width: int,
    times: NDArray[np.intp] | None,
) -> list[Giveaway]:
    """Each way in which the columns of `table` give `target`. No column is named twice.

    They were chosen from `width` columns, any of which might have passed by chance. `times` are the
    rows' ranks, if they are tested in time order.
    """
    rows = np.arange(len(table)) if copies is None else np.unique(copies, return_index=True)[1]
    # Shuffled, so that the order of the file cannot pass for skill among tied values.
    rows = np.random.default_rng(0).permutation(rows)
    sample = rows[:_SAMPLE_ROWS]
    sampled = table.iloc[sample]
    signs = dict(_one_sided(table, target, task, rows, width))
    alone = "alone predicts the target almost perfectly"
    clock = None if times is None else times[sample]
    signs = signs | dict.fromkeys(_predictors(sampled, target[sample], task, clock), alone)
    terms, kind = find_formula(sampled, target[sample])
    found = []
    if names := table.columns[terms].tolist():
        sentence = f"The target is almost exactly a {kind} of {listed(map(repr, names))}."
        found.append(Giveaway(names, sentence))
    left = sorted(signs.keys() - set(terms))
    for sign in dict.fromkeys(signs[at] for at in left):
        names = [table.columns[at] for at in left if signs[at] == sign]
        subject = "Each of the columns" if names[1:] else "Column"
        sentence = f"{subject} {listed(map(repr, names))} {sign}."
        if sign == alone and times is None and "M" in [d.kind for d in sampled[names].dtypes]:
            sentence += (
                " If the rows are a series in time, that is why: give the date to --time (time=)."
            )
        elif sign == alone and _may_be_groups(sampled.loc[:, names]):
            sentence += (
                " A code that rows share, such as a patient's, belongs in --group (groups=)."
            )
        found.append(Giveaway(names, sentence))
    return found


def _may_be_groups(table: pd.DataFrame) -> bool:
    counts = table.nunique()
    return bool(counts.between(FEWEST_ROWS, len(table) / 2).any())


def _one_sided(
    table: pd.DataFrame, target: NDArray[Any], task: str, rows: NDArray[np.intp], width: int
) -> Iterator[tuple[int, str]]:
    """The columns that are filled in, or left empty, for one outcome alone, and words for that."""
    classes = (target if task == "classification" else target != 0)[rows].astype(np.intp)
    if (present := np.count_nonzero(np.bincount(classes))) < 2:
        return
    # As many rows of each class, so that a rare one is seen whole.
    sampled = pd.Series(classes).groupby(classes).cumcount() < max(100, _SAMPLE_ROWS // present)
    rows, classes = rows[sampled], classes[sampled]
    sizes = np.bincount(classes)
    for position, column in columns_of(table.iloc[rows]):
        for words, marked, least in _patterns(column):
            counts = np.bincount(classes[marked], minlength=len(sizes))
            own = int((counts / sizes.clip(1)).argmax())
            hits, size, total = counts[own], sizes[own], counts.sum()
            if (
                hits >= least * size
                and total - hits <= _STRAYS * hits * min(1, (len(rows) - size) / size)
                and hypergeom.sf(hits - 1, len(rows), size, total) < _CHANCE / width
            ):
                zero = f"where the target is {'not ' * own}0"
                where = "for one class" if task == "classification" else zero
                almost = "almost " * bool(total > hits)
                yield position, f"{words} {almost}only {where}"
                break


def _patterns(column: ValueCodes) -> Iterator[tuple[str, NDArray[np.bool_], float]]:
    """Words for some rows, those rows, and the share of a class that they must make up."""
    if column.counts[0]:
        yield "is filled in", column.codes > 0, 0.05
        yield "is empty", column.codes == 0, 0.05
    usual = int(column.counts.argmax())
    if usual and len(column.values) > 2 and column.counts[usual] > len(column.codes) / 4:
        # A 0 or a dash may stand for an empty cell. But honest counts are often 0 in one class.
        value = column.values[usual - 1 : usual].tolist()[0]
        yield f"differs from {value!r}", column.codes != usual, 0.5


def _predictors(
    table: pd.DataFrame, target: NDArray[Any], task: str, times: NDArray[np.intp] | None
) -> list[int]:
    """The columns in whose order each row's target nearly always matches its neighbour's."""
    classes = task == "classification"
    target = target if classes else target / (abs(target).max() or 1)  # No square may overflow.
    blind_error = 1 - agreement(np.bincount(target)) if classes else 2 * target.var()

    def error(keys: NDArray[Any]) -> float:
        order = np.argsort(keys, kind="stable")
        steps = target[order] - target[order[_neighbours(keys[order])]]
        return float(np.count_nonzero(steps) if classes else steps @ steps) / len(steps)

    # Neighbours in a smooth series are alike, and so they are along any column that has a trend.
    by_trend = np.inf if times is None else error(times) / 2
    suspects = []
    for position, (_, cells) in enumerate(table.items()):
        with contextlib.suppress(TypeError):
            keys = cells.to_numpy() if cells.dtype.kind in "iuf" else cells.factorize(sort=True)[0]
            if (own := error(keys)) < _SUSPECT_ERROR[task] * blind_error and own <= by_trend:
                suspects.append(position)
    return suspects


def _neighbours(keys: NDArray[Any]) -> NDArray[np.intp]:
    """For each of these sorted keys, the place of one beside it: an equal one, if there is any."""
    looks_back = np.r_[False, keys[1:] == keys[:-1]]
    looks_back[-1] = True
    return np.arange(len(keys)) + np.where(looks_back, -1, 1)
