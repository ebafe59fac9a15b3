"""Choosing the few columns of a sparse table that could be identifiers, or give the target away."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from melonwood.data.sparse import SparseMatrix

_FEWEST_COLUMNS = 64
_DOUBT = 10  # Rows that are added to each class, lest every word of a tiny one seem to mark it


def worth_checking(matrix: SparseMatrix, target: NDArray[Any] | None, task: str) -> pd.DataFrame:
    """Some columns, labelled by position: about twice as many as a row has cells.

    An identifier fills most rows, and a leak much of some class, so the fullest are taken.
    """
    classes = np.zeros(len(matrix), np.intp)
    if target is not None:
        classes[:] = target if task == "classification" else target != 0
    weights = 1 / (np.bincount(classes) + _DOUBT)[classes]
    members = csr_array((weights, (classes, np.arange(len(matrix)))))
    stored = csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
    fullness = (members @ stored).max(axis=0).toarray().ravel()
    count = max(_FEWEST_COLUMNS, 2 * matrix.nnz // len(matrix))
    chosen = np.sort(np.argsort(-fullness, kind="stable")[:count])
    cells = (column.toarray().ravel() for column in matrix[:, chosen].T.tocsr())
    columns = [pd.arrays.SparseArray(column, fill_value=0) for column in cells]
    return pd.DataFrame(dict(zip(chosen.tolist(), columns, strict=True)))
