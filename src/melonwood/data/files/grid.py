"""Cells as text, before anything is known about what they mean."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._wording import counted

TEXT = pa.string()
_CELLS_IN_A_BLOCK = 500_000


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return list(filter(None, map(str.strip, self.cells)))


@dataclass(frozen=True)
class Block:
    """Consecutive rows. A cell that a short row lacks is null, whereas an empty one is ""."""

    cells: pa.Table
    lines: NDArray[np.int64] | None = None
    """Where each row starts in the file, from 1. Parquet files have no lines."""
    start: int = 0
    """How many rows of data come before these."""

    @classmethod
    def of(cls, rows: Sequence[Row], width: int) -> "Block":
        padded = (row.cells[:width] + [None] * (width - len(row.cells)) for row in rows)
        columns = [pa.array(cells, TEXT) for cells in zip(*padded, strict=True)]
        table = pa.table(columns or [pa.array([], TEXT)] * width, list(map(str, range(width))))
        return cls(table, np.array([row.line for row in rows], np.int64))

    @classmethod
    def joined(cls, blocks: Sequence["Block"]) -> "Block":
        lines = [block.lines for block in blocks if block.lines is not None]
        cells = pa.concat_tables(block.cells for block in blocks)
        return cls(cells, np.concatenate(lines) if lines else None, blocks[0].start)

    def __len__(self) -> int:
        return self.cells.num_rows

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "Block":
        cells = self.cells[rows] if isinstance(rows, slice) else self.cells.filter(rows)
        return Block(cells, None if self.lines is None else self.lines[rows], self.start)

    def row(self, position: int) -> Row:
        assert self.lines is not None
        cells = [column[position].as_py() for column in self.cells.columns]
        return Row(int(self.lines[position]), [cell for cell in cells if cell is not None])

    def place(self, position: int) -> str:
        """Where a message sends the user."""
        line = "" if self.lines is None else f" (line {self.lines[position]})"
        return f"data row {self.start + position + 1}{line}"


class Grid(Protocol):
    """A text file or a sheet."""

    description: str

    def rows(self) -> Iterator[Row]:
        """Every row from the top, slowly."""

    def blocks(self, line: int, width: int) -> Iterator[Block]:
        """Every row from `line` on, quickly."""


def in_blocks(rows: Iterator[Row], width: int) -> Iterator[Block]:
    """At least one block, though it may be empty."""
    size = 1 + _CELLS_IN_A_BLOCK // width
    for start in itertools.count(0, size):
        if not (some := list(itertools.islice(rows, size))) and start:
            return
        yield replace(Block.of(some, width), start=start)


def too_many_cells(row: Row, width: int) -> InputError:
    return InputError(
        f"The row on line {row.line} has {len(row.cells)} cells, but the table has "
        f"{counted(width, 'column')}. Put quotes round a cell that holds the separator, name the "
        "column of row labels if there is one, or check --delimiter and --header."
    )
