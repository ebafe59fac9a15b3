"""Telling whether rows were among those that a model learnt from, without keeping them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from melonwood._errors import InputError
from melonwood._threads import slices
from melonwood.data.schema import Matrix
from melonwood.data.sparse import SparseMatrix

Hashes = NDArray[np.uint64]

_BITS = 1 << 17
_CELLS_AT_ONCE = 1 << 17
_FALSE_ALARMS = 1e-6
_LEAST_SHARE = 0.05


def cell_bits(matrix: Matrix) -> Hashes:
    """The cells' bits, alike for equal values: there are two zeros and many NaNs."""
    cells = np.add(matrix, 0.0, dtype=np.float64, order="C")
    cells[np.isnan(cells)] = np.nan
    return cells.view(np.uint64)


def row_hashes(matrix: Matrix) -> Hashes:
    """A hash of each row. Model files hold these, so they must never change."""
    hashes = np.empty(len(matrix), np.uint64)
    for part in slices(len(matrix), max(1, _CELLS_AT_ONCE * len(matrix) // max(1, matrix.size))):
        rows = matrix[part]
        if isinstance(rows, SparseMatrix):  # A 0 adds nothing, so dense rows hash alike.
            sums = np.cumulative_sum(_cell_hashes(rows.data, rows.indices), include_initial=True)
            hashes[part] = np.diff(sums[rows.indptr])
        else:
            hashes[part] = _cell_hashes(rows, np.arange(rows.shape[1])).sum(1)
    hashes *= np.uint64(0xBF58476D1CE4E5B9)
    return hashes


def _cell_hashes(cells: Matrix, columns: NDArray[np.integer]) -> Hashes:
    factors = (columns + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) | np.uint64(1)
    bits = cell_bits(cells)
    # A whole number has only high bits, which a product would push out: fold them down.
    bits ^= bits >> np.uint64(32)
    bits *= factors
    bits ^= bits >> np.uint64(29)
    return bits


class Digest(NamedTuple):
    """What `LearntRows` needs of some rows."""

    checksum: int  # Of all of them, in any order
    hashes: Hashes  # Of those that the filter has a bit for


def digest(matrix: Matrix, training_rows: int) -> Digest:
    hashes = row_hashes(matrix)
    return Digest(int(hashes.sum()), hashes[_slots(hashes, training_rows) < _BITS])


@dataclass(frozen=True, eq=False)
class LearntRows:
    """A Bloom filter of the training rows, with one hash and a fixed size.

    A large table has more slots than the filter has bits, and only the rows whose slots are among
    them are recorded. So the filter is at most half full, and still speaks for any part of a table.
    """

    rows: int
    checksum: int
    repeated: float  # The share of rows that equal another: the chance that a new row will
    bits: NDArray[np.uint8]

    def __post_init__(self) -> None:
        if self.bits.shape != (_BITS // 8,) or not (
            0 < self.rows < 2**62 and 0 <= self.repeated <= 1
        ):
            raise InputError("the record of the training rows is of the wrong shape")

    @classmethod
    def of(cls, digests: Sequence[Digest], rows: int) -> Self:
        """The record of a table of so many `rows`, from the `digest` of each of its parts."""
        hashes = np.concatenate([part.hashes for part in digests])
        copies = np.unique(hashes, return_counts=True)[1]
        repeated = float(copies[copies > 1].sum() / max(1, len(hashes)))
        checksum = sum(part.checksum for part in digests) % 2**64
        return cls(rows, checksum, repeated, np.packbits(_count_slots(hashes, rows) > 0))


class Overlap:
    """How much of a table was learnt, counted block by block."""

    def __init__(self, learnt: LearntRows) -> None:
        self._learnt, self._rows, self._checksum = learnt, 0, 0
        self._counts = np.zeros(_BITS, np.int64)

    def add(self, matrix: Matrix) -> None:
        checksum, hashes = digest(matrix, self._learnt.rows)
        self._rows += len(matrix)
        self._checksum = (self._checksum + checksum) % 2**64
        self._counts += _count_slots(hashes, self._learnt.rows)

    def share(self) -> float:
        """The estimated share of learnt rows; 0 unless it is well beyond what chance gives."""
        learnt, counts = self._learnt, self._counts
        if (self._rows, self._checksum) == (learnt.rows, learnt.checksum):
            return 1.0
        is_set = np.unpackbits(learnt.bits).view(bool)
        chance = learnt.repeated + (1 - learnt.repeated) * is_set.mean()
        # `repeated` is itself an estimate, so the test allows for three standard errors of it.
        recorded = min(learnt.rows, _BITS // 2)
        most = chance + 3 * math.sqrt((2 * learnt.repeated + 1 / recorded) / recorded)
        # Copies of a row are one piece of evidence, so it is slots that count as trials.
        tried, matched = np.count_nonzero(counts), counts[is_set].sum() / max(1, counts.sum())
        found = round(matched * tried)
        if most >= 1 or not found or bdtrc(found - 1, tried, most) > _FALSE_ALARMS:
            return 0.0
        share = float((matched - chance) / (1 - chance))
        return share if share >= _LEAST_SHARE else 0.0


def remember_rows(model: Any, X: Any) -> None:
    """Have `model`, or the one that it wraps, recognise the rows that it was fitted on."""
    matrix = model.schema_.encode(X)
    model.learnt_rows_ = LearntRows.of([digest(matrix, len(matrix))], len(matrix))


def overlap_with(model: Any) -> Overlap | None:
    """A count of the rows that `model` learnt from, if it remembers them."""
    return model.learnt_rows_ and Overlap(model.learnt_rows_)


def _slots(hashes: Hashes, training_rows: int) -> NDArray[np.int64]:
    return (hashes >> np.uint64(16)).astype(np.int64) % max(_BITS, training_rows * 3 // 2)


def _count_slots(hashes: Hashes, training_rows: int) -> NDArray[np.intp]:
    return np.bincount(_slots(hashes, training_rows), minlength=_BITS)
