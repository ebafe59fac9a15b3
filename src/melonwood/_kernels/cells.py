"""An encoded table in one form for kernels, so that no dtype or memory order compiles again."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import inline, u64
from melonwood._kernels.lanes import prefetch
from melonwood.data.schema import Matrix


class Cells(NamedTuple):
    """A matrix's memory, in whichever of `single` and `double` has its dtype."""

    single: NDArray[np.float32]
    double: NDArray[np.float64]
    row_step: int
    column_step: int


_NO_SINGLES = np.frombuffer(b"", np.float32)
_NO_DOUBLES = np.frombuffer(b"", np.float64)


def cells_of(matrix: Matrix) -> Cells:
    """Copies only a matrix that is contiguous neither by row nor by column."""
    rows, columns = matrix.shape
    by_column = matrix.flags.f_contiguous
    flat = matrix.ravel("F" if by_column else "C")
    flat.setflags(write=False)
    steps = (1, rows) if by_column else (columns, 1)
    if flat.itemsize == 4:
        return Cells(flat, _NO_DOUBLES, *steps)  # type: ignore[arg-type]
    return Cells(_NO_SINGLES, flat, *steps)  # type: ignore[arg-type]


@inline
def cell(cells: Cells, row: int, column: int) -> float:
    place = _place(cells, row, column)
    return np.float64(cells.single[place]) if len(cells.single) else cells.double[place]


@inline
def prefetch_cell(cells: Cells, row: int, column: int) -> None:
    if len(cells.single):
        prefetch(cells.single, _place(cells, row, column))
    else:
        prefetch(cells.double, _place(cells, row, column))


@inline
def _place(cells: Cells, row: int, column: int) -> int:
    return u64(row * cells.row_step + column * cells.column_step)
