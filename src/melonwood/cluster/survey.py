"""The first pass over the partitions: one schema for all, and how many rows of each class."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from dask.base import compute
from dask.delayed import Delayed, delayed
from numpy.typing import NDArray

from melonwood import limits
from melonwood._errors import InputError
from melonwood._threads import slices
from melonwood.cluster.rows import Rows
from melonwood.data.columns import Column
from melonwood.data.learning import levels_of, nearly_all_different
from melonwood.data.schema import Schema
from melonwood.data.tables import coded_positions
from melonwood.data.targets import encode_classes, encode_numbers

# Schemas are merged this many at a time, since each may list many categories.
_FAN_IN = 16
_FEWER = "Leave the column out, or group its rare values."


@dataclass(frozen=True, eq=False)
class Survey:
    """A partitioned table. In regression, all rows count as one class."""

    schema: Schema
    classes: NDArray[Any] | None
    counts: NDArray[np.int64]  # Partitions by classes
    class_weight: NDArray[np.float64]  # The sum of the rows' weights in each class
    checksums: list[int]
    grouped: bool

    @classmethod
    def of(cls, parts: list[Delayed], classify: bool, categorical_features: Any) -> "Survey":
        schemas = [delayed(_schema)(part, categorical_features) for part in parts]
        while len(schemas) > 1:
            schemas = [delayed(_merge)(schemas[run]) for run in slices(len(schemas), _FAN_IN)]
        schema, *tallies = compute(*schemas, *(delayed(_tally)(p, classify) for p in parts))
        if schema is None:
            raise InputError("The table has no rows to learn from, or all have weight 0.")
        labels = [tally.labels for tally in tallies if len(tally.labels)]
        classes, codes = encode_classes(pd.concat(map(pd.Series, labels)), None)
        counts = np.zeros((len(parts), len(classes)), np.int64)
        owners = np.repeat(np.arange(len(parts)), [len(tally.labels) for tally in tallies])
        counts[owners, codes] = np.concatenate([tally.counts for tally in tallies])
        schema = _without_free_text(schema, int(counts.sum()), categorical_features)
        schema.warn_of_free_text()
        return cls(
            schema,
            classes if classify else None,
            counts,
            np.bincount(codes, np.concatenate([t.weights for t in tallies])).astype(float),
            [tally.checksum for tally in tallies],
            any(tally.grouped for tally in tallies),
        )

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    def target(self, rows: Rows) -> tuple[NDArray[Any], NDArray[np.int32]]:
        """What the trees learn for these rows, and each one's class."""
        if self.classes is None:
            return encode_numbers(rows.y, None), np.zeros(len(rows), np.int32)
        labels, codes = encode_classes(rows.y, None)
        codes = np.searchsorted(self.classes, labels).astype(np.int32)[codes]
        return codes, codes


@dataclass(frozen=True, eq=False)
class _Tally:
    labels: NDArray[Any]
    counts: NDArray[np.int64]
    weights: NDArray[np.float64]
    checksum: int
    grouped: bool


def _tally(rows: Rows, classify: bool) -> _Tally:
    if not classify:
        encode_numbers(rows.y, None)
    labels, codes = encode_classes(rows.y if classify else np.zeros(len(rows), int), None)
    counts, weights = np.bincount(codes), np.bincount(codes, rows.weights).astype(float)
    return _Tally(labels, counts, weights, rows.checksum(), rows.groups is not None)


def _schema(rows: Rows, categorical_features: Any) -> Schema | None:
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
        levels = levels_of([level for column in filled for level in column.levels])
        limits.require_within(
            len(levels), limits.MAX_LEVELS, f"categories in {column.name!r}", _FEWER
        )
        column = replace(column, levels=levels, ordered=False)
    if ends := [end for version in filled for end in version.range or ()]:
        column = replace(column, range=(min(ends), max(ends)))
    complete = all(version.missing == "none" for version in versions)
    return replace(column, missing="none" if complete else "some" if filled else "all")
