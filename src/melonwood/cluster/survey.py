"""The first pass over the partitions: one schema for all, and how many rows of each class."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dask.base import compute
from dask.delayed import Delayed, delayed
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._threads import slices
from melonwood.cluster.partition import Partition
from melonwood.data.columns import Column
from melonwood.data.learning import levels_of, nearly_all_different
from melonwood.data.schema import Schema
from melonwood.data.tables import coded_positions
from melonwood.data.targets import encode_classes, encode_numbers

# Schemas are merged this many at a time, since each may list many categories.
_FAN_IN = 16


@dataclass(frozen=True, eq=False)
class Survey:
    """A partitioned table. In regression, all rows count as one class."""

    schema: Schema
    classes: NDArray[Any] | None
    counts: NDArray[np.int64]  # Partitions by classes
    class_weight: NDArray[np.float64]  # The sum of the rows' weights in each class
    checksums: tuple[int, ...]
    grouped: bool

    @classmethod
    def of(cls, parts: list[Delayed], classify: bool, categorical_features: Any) -> "Survey":
        schemas = [delayed(_schema)(part, categorical_features) for part in parts]
        while len(schemas) > 1:
            schemas = [delayed(_merge)(schemas[run]) for run in slices(len(schemas), _FAN_IN)]
        schema, *tallies = compute(*schemas, *(delayed(_tally)(p, classify) for p in parts))
        if schema is None:
            raise InputError("The table has no rows to learn from, or all have weight 0.")
        labels, rows, weights, checksums, grouped = zip(*tallies, strict=True)
        classes, codes = encode_classes(pd.concat(map(pd.Series, filter(len, labels))), None)
        counts = np.zeros((len(parts), len(classes)), np.int64)
        counts[np.repeat(range(len(parts)), list(map(len, labels))), codes] = np.concatenate(rows)
        schema = _without_free_text(schema, int(counts.sum()), categorical_features)
        schema.warn_of_free_text()
        totals = np.bincount(codes, np.concatenate(weights)).astype(float)
        return cls(schema, classes if classify else None, counts, totals, checksums, any(grouped))

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    @property
    def filled(self) -> list[int]:
        """The partitions that hold any rows."""
        return np.flatnonzero(self.counts.any(axis=1)).tolist()

    def encode(self, rows: Partition, factors: NDArray[np.float64]) -> tuple[NDArray[Any], ...]:
        """The rows' matrix, their targets, and their weights times their classes' `factors`."""
        target, classes = self.target(rows)
        return self.schema.encode(rows.X), target, rows.weights * factors[classes]

    def target(self, rows: Partition) -> tuple[NDArray[Any], NDArray[np.int32]]:
        """What the trees learn for these rows, and each one's class."""
        if self.classes is None:
            return encode_numbers(rows.y, None), np.zeros(len(rows), np.int32)
        labels, codes = encode_classes(rows.y, None)
        codes = np.searchsorted(self.classes, labels).astype(np.int32)[codes]
        return codes, codes


class _Tally(NamedTuple):
    labels: NDArray[Any]
    counts: NDArray[np.int64]
    weights: NDArray[np.float64]
    checksum: int
    grouped: bool


def _tally(rows: Partition, classify: bool) -> _Tally:
    if not classify:
        encode_numbers(rows.y, None)
    labels, codes = encode_classes(rows.y if classify else np.zeros(len(rows), int), None)
    counts, weights = np.bincount(codes), np.bincount(codes, rows.weights).astype(float)
    return _Tally(labels, counts, weights, rows.checksum(), rows.groups is not None)


def _schema(rows: Partition, categorical_features: Any) -> Schema | None:
    return Schema.learn(rows.X, categorical_features, free_text=False) if len(rows) else None


def _without_free_text(schema: Schema, rows: int, categorical_features: Any) -> Schema:
    """No partition can tell free text alone, as its values may recur in the others."""
    coded, columns = coded_positions(categorical_features, schema.names), list(schema.columns)
    for position, column in enumerate(columns):
        is_text = not column.ordered and all(type(level) is str for level in column.levels)
        if is_text and position not in coded and nearly_all_different(len(column.levels), rows):
            columns[position] = Column(column.name, "text", missing=column.missing)
    return replace(schema, columns=tuple(columns))


def _merge(found: list[Schema | None]) -> Schema | None:
    schemas = [schema for schema in found if schema]
    if not schemas:
        return None
    if any(schema.names != schemas[0].names for schema in schemas):
        raise InputError("The partitions do not all have the same columns, in the same order.")
    versions = zip(*(schema.columns for schema in schemas), strict=True)
    return replace(schemas[0], columns=tuple(map(_merge_column, versions)))


def _merge_column(versions: tuple[Column, ...]) -> Column:
    # A partition in which the column is empty says nothing of its kind.
    filled = [column for column in versions if column.missing != "all"]
    column, *others = filled or versions[:1]
    if other := next((other for other in others if other.kind != column.kind), None):
        raise InputError(
            f"Column {column.name!r} is of kind {column.kind} in one partition and {other.kind} in "
            "another. Convert it to one kind, or name it in categorical_features."
        )
    if any(other.levels != column.levels for other in others):
        levels = levels_of(column.name, [level for version in filled for level in version.levels])
        column = replace(column, levels=levels, ordered=False)
    if ends := [end for version in filled for end in version.range or ()]:
        column = replace(column, range=(min(ends), max(ends)))
    complete = all(version.missing == "none" for version in versions)
    return replace(column, missing="none" if complete else "some" if filled else "all")
