"""Which rows and columns each member of an ensemble sees."""

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood import limits
from melonwood._errors import InputError
from melonwood._kernels.forest.bags import draw_bags
from melonwood._model.seeds import draw_seeds
from melonwood._threads import slices, thread_map
from melonwood.data.number_columns import NumberColumns
from melonwood.data.schema import Schema
from melonwood.data.targets import encode_groups
from melonwood.tree.parameters import count_of

NEVER_DRAWN = -1


@dataclass(frozen=True, eq=False)
class Bags:
    """The recipe for every member's bag, from which any bag can be drawn again.

    What is drawn is a unit: a row or, with groups, a whole group. Weights do not change the odds,
    so every row can be out of bag, but rows of weight 0 belong to no unit.
    """

    seeds: NDArray[np.int64]
    rows: int
    unit: NDArray[np.int32] | None  # Each row's unit; None if every row is its own.
    draws: int
    replace: bool

    def __post_init__(self) -> None:
        if self.unit is not None and (
            self.unit.shape != (self.rows,) or self.unit.min() < NEVER_DRAWN
        ):
            raise InputError("The bags' units do not match their rows.")
        within = 0 < self.units <= self.rows <= limits.MAX_ROWS and 0 < self.draws < 2**31
        if self.seeds.ndim != 1 or not within:
            raise InputError("The bags' sizes are out of range.")

    @classmethod
    def plan(
        cls,
        members: int,
        weights: NDArray[np.float64],
        groups: Any,
        max_samples: Any,
        replace: bool,
        random_state: Any,
    ) -> "Bags":
        """`max_samples` is a number of units, a fraction of them, or None for all."""
        limits.require_within(members, limits.MAX_TREES, "members", "Lower n_estimators.")
        rows, drawable, unit = len(weights), weights > 0, None
        if groups is not None or not drawable.all():
            labels = np.arange(rows) if groups is None else encode_groups(groups, rows)
            unit = np.full(rows, NEVER_DRAWN, np.int32)
            unit[drawable] = np.unique(labels[drawable], return_inverse=True)[1]
        units = rows if unit is None else int(unit.max()) + 1
        seeds = draw_seeds(random_state, 2**63, members)
        return cls(seeds, rows, unit, _draws(max_samples, units, replace), bool(replace))

    @property
    def units(self) -> int:
        return self.rows if self.unit is None else int(self.unit.max()) + 1

    def unit_of(self, rows: NDArray[np.int64]) -> NDArray[np.int32]:
        return rows.astype(np.int32) if self.unit is None else self.unit[rows]

    def counts(self, members: slice, threads: int = 1) -> NDArray[np.int32]:
        """Members by rows: how often each row was drawn."""
        seeds = self.seeds[members].copy()
        counts = np.empty((len(seeds), self.units), np.int32)

        def draw(part: slice) -> None:
            draw_bags(seeds[part], self.draws, self.replace, np.empty(1, np.uint64), counts[part])

        thread_map(draw, slices(len(seeds), max(1, len(seeds)), threads), threads)
        if self.unit is None:
            return counts
        return counts.take(self.unit, axis=1) * (self.unit != NEVER_DRAWN)

    def samples(self) -> list[NDArray[np.int32]]:
        """The positions of the rows in each bag, as often as they were drawn."""
        rows = np.arange(self.rows, dtype=np.int32)
        return [rows.repeat(self.counts(slice(n, n + 1))[0]) for n in range(len(self.seeds))]


def columns_to_draw(max_features: float, columns: int) -> int:
    """How many of a table's columns each member gets."""
    count = count_of("max_features", max_features, columns, 1, math.floor)
    if count > columns:
        raise InputError(f"max_features is {count:,}, but the table has {columns:,} columns.")
    return count


def _draws(max_samples: float | None, units: int, replace: bool) -> int:
    if max_samples is None:
        return units
    draws = max_samples if isinstance(max_samples, Integral) else max(1, max_samples * units)
    if draws > (most := 2**31 - 1 if replace else units):
        raise InputError(f"max_samples={max_samples!r} asks for more than {most:,} rows or groups.")
    return int(draws)


def narrowed(schema: Schema, positions: NDArray[np.integer]) -> Schema:
    """The schema of just those columns."""
    if len(positions) == len(schema.columns):
        return schema
    if isinstance(schema.columns, NumberColumns):
        return replace(schema, columns=schema.columns.take(positions))
    return replace(schema, columns=tuple(schema.columns[p] for p in positions))
