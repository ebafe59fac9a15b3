"""The version space of conjunctions.

All hypotheses sit in one grid, with an axis for each attribute and a last place on it for `*`.
Summing along each axis in turn then counts the rows that every hypothesis covers at once.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood import limits
from melonwood._errors import InputError, check_choice
from melonwood._result import Result
from melonwood.data.names import spelling
from melonwood.data.schema import Matrix, Schema
from melonwood.data.tables import as_table
from melonwood.data.targets import as_cells
from melonwood.metrics import positive_class

ANY, NOTHING = "*", "∅"
Hypothesis: TypeAlias = tuple[Any, ...]

_MOST_SHOWN = 12


@dataclass(frozen=True, eq=False)
class _Grid:
    """The values that each column may be tied to. A column with none has no axis."""

    schema: Schema
    values: dict[int, NDArray[np.int64]]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(values) + 1 for values in self.values.values())

    def places(self, matrix: Matrix) -> NDArray[np.int64]:
        """Each row's most specific hypothesis, as a flat position."""
        places = np.zeros(len(matrix), np.int64)
        for column, values in self.values.items():
            found = pd.Index(values).get_indexer(matrix[:, column].astype(np.int64))
            places = places * (len(values) + 1) + found % (len(values) + 1)
        return places

    def pooled(self, counts: NDArray[Any], upward: bool) -> NDArray[np.int64]:
        """For each hypothesis, the sum of `counts` over it and the more specific (or general)."""
        grid = counts.astype(np.int64).reshape(self.shape)
        for axis in range(grid.ndim):
            view = np.moveaxis(grid, axis, 0)
            if upward:
                view[-1] += view[:-1].sum(axis=0)
            else:
                view[:-1] += view[-1]
        return grid.ravel()

    def spell(self, members: NDArray[np.bool_]) -> tuple[Hypothesis, ...]:
        places = np.flatnonzero(members)
        cells = np.full((len(places), len(self.schema.columns)), ANY, object)
        for column, values in reversed(self.values.items()):
            levels = self.schema.columns[column].levels
            places, choice = np.divmod(places, len(values) + 1)
            cells[:, column] = np.array([*(levels[value] for value in values), ANY], object)[choice]
        return tuple(map(tuple, cells.tolist()))


@dataclass(frozen=True, repr=False, eq=False)
class VersionSpace(Result):
    """The conjunctions that fit some rows. Each is a tuple with a value or "*" for each column.

    The empty concept, which covers nothing, is "∅" in every place.

    Attributes
    ----------
    columns : tuple of str
        The columns' names.
    positive : class label
        The class that the hypotheses describe.
    hypotheses : tuple
        All that make no error. It is empty if the rows are noisy.
    errors : int
        The fewest errors that any conjunction makes.
    best : tuple
        All that make that many: `hypotheses`, unless that is empty.
    specific, general : tuple
        The two boundaries of `best`: its most specific and its most general members.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [["red", "big"], ["red", "small"], ["blue", "big"]], ["yes", "yes", "no"]
    >>> mw.concepts.version_space(X, y).vote([["red", "big"], ["blue", "small"]])
    array([1., 0.])
    """

    columns: tuple[str, ...]
    positive: Any
    hypotheses: tuple[Hypothesis, ...]
    errors: int
    best: tuple[Hypothesis, ...]
    specific: tuple[Hypothesis, ...]
    general: tuple[Hypothesis, ...]
    _grid: _Grid
    _members: dict[str, NDArray[np.bool_]]

    def __len__(self) -> int:
        return len(self.hypotheses)

    def __iter__(self) -> Iterator[Hypothesis]:
        return iter(self.hypotheses)

    def vote(self, X: Any, among: str = "best") -> NDArray[np.float64]:
        """For each row, the fraction of hypotheses that call it positive.

        Parameters
        ----------
        X : table of shape (n_rows, n_features), or one row
        among : {"best", "specific", "general"}, default="best"
            Who votes. Preferring one boundary is an inductive bias.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        check_choice("among", among, self._members)
        if isinstance(X, dict | pd.Series):
            X = pd.DataFrame([X])
        matrix = _encode(self._grid.schema, [list(X)] if np.ndim(X) == 1 else X)
        covering = self._grid.pooled(self._members[among], upward=False)
        return covering[self._grid.places(matrix)] / len(getattr(self, among))

    def __str__(self) -> str:
        count = f"{len(self.best):,} {'hypothesis' if len(self.best) == 1 else 'hypotheses'}"
        fit = f"The version space of {self.positive!r} has {count}."
        if self.errors:
            fit = (
                f"No conjunction fits every row of {self.positive!r}. The fewest errors are "
                f"{self.errors:,}, made by {count}."
            )
        lines = [fit]
        for name, boundary in ("Most specific", self.specific), ("Most general", self.general):
            lines += [f"{name}:", *(f"  {self._wording(h)}" for h in boundary[:_MOST_SHOWN])]
            lines += [f"  and {len(boundary) - _MOST_SHOWN:,} more"] * (len(boundary) > _MOST_SHOWN)
        return "\n".join(lines)

    def _wording(self, hypothesis: Hypothesis) -> str:
        if hypothesis[0] == NOTHING:
            return "nothing"
        pairs = zip(self.columns, hypothesis, strict=True)
        return " and ".join(f"{name} = {v}" for name, v in pairs if v != ANY) or "everything"


def version_space(X: Any, y: Any, positive: Any = None) -> VersionSpace:
    """Every conjunction that agrees with the rows or, if none does, that makes the fewest errors.

    Parameters
    ----------
    X : table of shape (n_rows, n_features)
        Every column is taken as categories. A categorical dtype's declared values all count.
    y : array-like of shape (n_rows,)
        The classes.
    positive : class label, default=None
        The class to describe. None takes the one that means yes, such as 是, T or 1.

    Returns
    -------
    VersionSpace

    References
    ----------
    T. M. Mitchell, "Generalization as Search", Artificial Intelligence 18(2), 203-226, 1982.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [["red", "big"], ["red", "small"], ["blue", "big"]], ["yes", "yes", "no"]
    >>> mw.concepts.version_space(X, y).hypotheses
    (('red', '*'),)
    """
    table = as_table(X)
    schema = Schema.learn(table, list(range(table.shape[1])))
    schema = replace(schema, columns=tuple(replace(c, ordered=False) for c in schema.columns))
    for column in schema.columns:
        if reserved := {ANY, NOTHING}.intersection(column.levels):
            raise InputError(f"Column {column.name!r} holds {reserved.pop()!r}. Rename that value.")
    matrix, labels = _encode(schema, table), as_cells(y, len(table))
    positive = positive_class(labels, positive)
    if positive is None:
        raise InputError("y has more than two classes. Say which to describe, with positive=.")
    is_positive = (labels.astype(object).map(spelling) == spelling(positive)).to_numpy()

    grid = _Grid(schema, _values_to_try(schema, matrix, is_positive))
    size = math.prod(grid.shape)
    if size > limits.MAX_HYPOTHESES:
        raise InputError(
            f"There are too many hypotheses to enumerate: the limit is {limits.MAX_HYPOTHESES:,}. "
            "Use fewer columns, or group their values."
        )
    misses = int(is_positive.sum())  # The errors of the empty concept.
    gains = np.bincount(grid.places(matrix), np.where(is_positive, 1, -1), size)
    errors = misses - grid.pooled(gains, upward=True)
    fewest = min(int(errors.min()), misses)
    best = errors == fewest
    empty = ((NOTHING,) * len(schema.columns),) * (misses == fewest)
    members = {
        "best": best,
        "specific": best & (grid.pooled(best, upward=True) == 1) & (not empty),
        "general": best & (grid.pooled(best, upward=False) == 1),
    }
    listed = empty + grid.spell(best)
    return VersionSpace(
        columns=tuple(schema.names),
        positive=positive,
        hypotheses=() if fewest else listed,
        errors=fewest,
        best=listed,
        specific=empty or grid.spell(members["specific"]),
        general=grid.spell(members["general"]) or empty,
        _grid=grid,
        _members=members,
    )


def _encode(schema: Schema, X: Any) -> Matrix:
    matrix = schema.encode(X)
    for row, column in np.argwhere(np.isnan(matrix))[:1]:
        raise InputError(
            f"Column {schema.names[column]!r} has a missing value in row {row}, counting from 0, "
            "and a conjunction has no rule for one. Fill it in, or leave the row out."
        )
    return matrix


def _values_to_try(
    schema: Schema, matrix: Matrix, is_positive: NDArray[np.bool_]
) -> dict[int, NDArray[np.int64]]:
    """If a conjunction fits, only values that all positive rows share can be part of one."""
    if is_positive.any():
        example = matrix[is_positive.argmax()]
        shared = np.flatnonzero((matrix[is_positive] == example).all(axis=0))
        if not (matrix[~is_positive][:, shared] == example[shared]).all(axis=1).any():
            return {column: example[[column]].astype(np.int64) for column in shared.tolist()}
    return dict(enumerate(map(np.arange, schema.level_counts)))
