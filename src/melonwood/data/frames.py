"""Quick looks into a pandas frame, whose public ways cost more than the work on a small one.

This is the one place that reads its blocks, which are private. Without them it is only slower.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

_ARROW_TEXT = pd.arrays.ArrowStringArray


def snapshot(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame`, safe from later changes to it. From version 3, pandas copies only on writing."""
    return frame.copy(deep=pd.__version__.startswith("2."))


def labels_of(frame: pd.DataFrame) -> list[Any]:
    cells = _arrow_labels(frame.columns)
    return frame.columns.tolist() if cells is None else cells.to_pylist()


def has_labels(frame: pd.DataFrame, labels: pd.Index) -> bool:
    found, wanted = _arrow_labels(frame.columns), _arrow_labels(labels)
    if found is None or wanted is None:
        return frame.columns.tolist() == labels.tolist()
    return found.equals(wanted)


def dtypes_of(frame: pd.DataFrame) -> set[Any]:
    """The different dtypes of the columns."""
    try:
        return {block.dtype for block in frame._mgr.blocks}
    except AttributeError:
        return set(frame.dtypes)


def arrays_of(frame: pd.DataFrame) -> list[Any]:
    """Each column's cells, uncopied: a NumPy array, or one of pandas's own."""
    arrays: list[Any] = [None] * len(frame.columns)
    with suppress(AttributeError):
        for block in frame._mgr.blocks:
            values = block.values
            for at, position in enumerate(block.mgr_locs.as_array.tolist()):
                arrays[position] = values[at] if values.ndim == 2 else values
        return arrays
    return [c.to_numpy() if isinstance(c.dtype, np.dtype) else c.array for _, c in frame.items()]


def rows_of(frame: pd.DataFrame) -> list[list[Any]]:
    """The cells as Python's objects, row by row."""
    if len(frame.index) == 1:
        with suppress(AttributeError):
            return [_only_row(frame._mgr.blocks, len(frame.columns))]
    return frame.to_numpy(object).tolist()


def _only_row(blocks: Iterable[Any], width: int) -> list[Any]:
    row: list[Any] = [None] * width
    for block in blocks:
        values, positions = block.values, block.mgr_locs.as_array
        if type(values) is _ARROW_TEXT:
            texts = values.__arrow_array__()
            (row[positions.item()],) = texts.chunk(0).to_pylist() or texts.to_pylist()
        elif type(values) is np.ndarray:
            for position, cell in zip(positions.tolist(), values.ravel().tolist(), strict=True):
                row[position] = cell
        elif type(values) is pd.Categorical and (code := values.codes.item()) >= 0:
            levels = _arrow_labels(values.categories)
            row[positions.item()] = _plain(values[0]) if levels is None else levels[code].as_py()
        elif values.ndim == 1:
            row[positions.item()] = _plain(values[0])
        else:
            for position, cell in zip(positions.tolist(), _times(values), strict=True):
                row[position] = cell
    return row


def _times(values: Any) -> list[Any]:
    """A block's dates or durations: Python's own where they fit, which are far sooner made."""
    cells = values._ndarray.ravel().tolist()
    if isinstance(values.dtype, np.dtype) and int not in map(type, cells):
        return cells
    return [values[at, 0] for at in range(len(cells))]


def _plain(cell: Any) -> Any:
    return cell.item() if isinstance(cell, np.generic) and cell.dtype.kind in "biuf" else cell


def _arrow_labels(labels: pd.Index) -> pa.ChunkedArray | None:
    """Labels that Arrow holds, which pandas would hand over one at a time."""
    if type(labels) is pd.Index and type(cells := labels.array) is _ARROW_TEXT:
        return cells.__arrow_array__()
    return None
