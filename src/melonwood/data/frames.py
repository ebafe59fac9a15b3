"""Quick looks into a pandas frame, whose public ways cost more than the work on a small one.

This is the one place that reads its blocks, which are private. Without them it is only slower.
"""

import operator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

_ARROW_TEXT = pd.arrays.ArrowStringArray
_COLUMNS_FOR_A_BLOCK = 16  # So many are read one by one while pandas copies a block.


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
    return [only_row(frame)] if len(frame.index) == 1 else frame.to_numpy(object).tolist()


def only_row(frame: pd.DataFrame) -> list[Any]:
    """The cells of a frame of one row."""
    try:
        manager, cells = frame._mgr, []
        for block in manager.blocks:
            if (kind := type(values := block.values)) is _ARROW_TEXT:
                cells.append(values._pa_array.chunk(0).to_pylist() or values._pa_array.to_pylist())
            else:
                cells.append(values.ravel().tolist() if kind is np.ndarray else _cells(values))
        places = map(cells.__getitem__, manager.blknos.tolist())
        return list(map(operator.getitem, places, manager.blklocs.tolist()))
    except AttributeError:
        return frame.to_numpy(object)[0].tolist()


def only_numbers(frame: pd.DataFrame) -> NDArray[np.float64] | None:
    """A copy of the cells, if they are numbers that lie in a few wide blocks."""
    try:
        blocks = frame._mgr.blocks
        if len(blocks) > 1 + len(frame.columns) // _COLUMNS_FOR_A_BLOCK:
            return None
        for block in blocks:
            if type(block.values) is not np.ndarray or block.values.dtype.kind not in "iuf":
                return None
        return frame._mgr.as_array(np.dtype(np.float64), copy=True)
    except AttributeError:
        return None


def _cells(values: Any) -> list[Any]:
    """Those of a block of one row, in one of pandas's own arrays."""
    is_known = type(values) is pd.Categorical and (code := values._ndarray.item()) >= 0
    if is_known and (levels := _arrow_labels(values.dtype.categories)) is not None:
        return [levels[code].as_py()]
    return [_plain(values[0])] if values.ndim == 1 else _times(values)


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
