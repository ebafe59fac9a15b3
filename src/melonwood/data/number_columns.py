"""The columns of a sparse table, which may be too many for an object each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, get_args, overload

import numpy as np
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood.data.columns import Column, Missing
from melonwood.data.sparse import SparseMatrix

_MISSING = get_args(Missing)


@dataclass(frozen=True, eq=False)
class NumberColumns(Sequence[Column]):
    """Columns of plain numbers, held in arrays. A `Column` is made when one is asked for."""

    labels: tuple[str, ...]  # Empty for x0, x1, ...
    missing: NDArray[np.uint8]  # 0, 1 or 2 for none, some or all of the cells
    ranges: NDArray[np.floating]  # The least finite values, and the greatest; NaN without any

    def __post_init__(self) -> None:
        if (
            self.missing.ndim != 1
            or self.missing.max(initial=0) >= len(_MISSING)
            or self.ranges.shape != (2, len(self))
            or not len(self.labels) == len(set(self.labels)) in (0, len(self))
        ):
            raise InputError("The columns' names and ranges do not match.")

    @classmethod
    def of(cls, matrix: SparseMatrix, labels: Sequence[str] | None) -> Self:
        (rows, width), values, columns = matrix.shape, matrix.data, matrix.indices
        stored = np.zeros(width, np.int32)
        np.add.at(stored, columns, np.int32(1))
        missing = np.zeros(width, np.uint8)
        if not (finite := np.isfinite(values)).all():
            counts = np.bincount(columns[np.isnan(values)], minlength=width)
            missing = np.sign(counts).astype(np.uint8) + (counts == rows)
            values, columns = values[finite], columns[finite]
        ranges = np.zeros((2, width), matrix.dtype)
        ranges[:, stored == rows] = [[np.inf], [-np.inf]]  # These have no 0.
        np.minimum.at(ranges[0], columns, values)
        np.maximum.at(ranges[1], columns, values)
        ranges[:, ranges[0] > ranges[1]] = np.nan
        return cls(tuple(labels or ()), missing, ranges)

    @property
    def names(self) -> list[str]:
        return list(self.labels) or [f"x{position}" for position in range(len(self))]

    def take(self, positions: NDArray[np.integer]) -> "NumberColumns":
        """Those columns. Without labels, they are numbered anew."""
        labels = tuple(self.labels[at] for at in positions) if self.labels else ()
        return NumberColumns(labels, self.missing[positions], self.ranges[:, positions])

    def __len__(self) -> int:
        return len(self.missing)

    def __iter__(self) -> Iterator[Column]:
        return map(self.__getitem__, range(len(self)))

    @overload
    def __getitem__(self, position: int) -> Column: ...
    @overload
    def __getitem__(self, position: slice) -> tuple[Column, ...]: ...
    def __getitem__(self, position: Any) -> Column | tuple[Column, ...]:
        position = range(len(self))[position]
        if isinstance(position, range):
            return tuple(map(self.__getitem__, position))
        name = self.labels[position] if self.labels else f"x{position}"
        low, high = self.ranges[:, position].tolist()
        span, missing = (low, high) if low <= high else None, _MISSING[self.missing[position]]
        return Column(name, "number", missing=missing, range=span, checked=missing != "all")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, NumberColumns):
            return self.labels == other.labels and np.array_equal(self.missing, other.missing)
        return isinstance(other, tuple) and len(self) == len(other) and tuple(self) == other

    def __hash__(self) -> int:
        return hash(tuple(self))
