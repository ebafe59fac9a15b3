"""Recognising a model's training rows without keeping them."""

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood.data.learnt import cell_bits, row_hashes
from melonwood.data.schema import Matrix
from melonwood.data.sparse import dense

# Every fit pays for a fingerprint, so of a large table it reads only evenly spaced rows.
_CELLS = 1 << 17
_MARKED_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """A checksum of a table in its order, and a hash of some of its rows, each on its own."""

    rows: int
    checksum: int  # 0 if every row that was read has its mark
    marks: NDArray[np.uint64]

    def __post_init__(self) -> None:
        if self.marks.ndim != 1 or not 0 < len(self.marks) <= self.rows:
            raise InputError("The fingerprint does not match its rows.")

    @classmethod
    def of(cls, matrix: Matrix) -> "Fingerprint":
        rows, columns = matrix.shape
        read = matrix[:: min(max(1, rows * columns // _CELLS), -(-rows // 64))]
        marks = row_hashes(read[:: -(-len(read) // _MARKED_ROWS)])
        checksum = zlib.crc32(cell_bits(dense(read)).data) if len(marks) < len(read) else 0
        return cls(rows, checksum, marks)

    def matches(self, matrix: Matrix) -> bool:
        """Whether these are the same rows in the same order."""
        if len(matrix) != self.rows:
            return False
        found = self.of(matrix)
        return found.checksum in (0, self.checksum) and np.array_equal(found.marks, self.marks)

    def overlaps(self, matrix: Matrix) -> bool:
        """Whether the smaller of the two tables shares a third of its rows with the other.

        Rows that a few discrete columns make equal by chance do not count. How often that happens
        shows in how often the rows of `matrix` equal each other. If none do, they may just be too
        few to tell, and chance is ruled out only if the training rows hardly repeat either.
        """
        if not len(matrix):
            return False
        distinct, copies = np.unique(row_hashes(matrix), return_counts=True)
        repeated = copies[copies > 1].sum()
        by_chance = (repeated + 4 * np.sqrt(repeated + 1)) / len(matrix)
        if not repeated and len(np.unique(self.marks)) > 0.99 * len(self.marks):
            by_chance = 0
        found = np.isin(self.marks, distinct)
        return bool(
            found.sum() >= 8 and found.mean() - by_chance > min(1, len(matrix) / self.rows) / 3
        )
