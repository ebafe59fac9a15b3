"""Telling rows that were copied from rows that agree by chance."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood.data.sorted_columns import ZEROS, SortedColumns
from melonwood.data.sparse import SparseMatrix, sparse_matrix
from melonwood.data.tables import as_table, is_sparse
from melonwood.data.value_codes import FEWEST_ROWS, ValueCodes, agreement, columns_of

_FEW_VALUES = 20  # A column with more is not plainly discrete.
_FEW_CHARACTERS = 20  # Many people write the same short text, such as "Thank you".


def equal_rows(X: Any) -> NDArray[np.intp]:
    """A number for each row, from 0, which the rows equal to it share."""
    return pd.factorize(_matched(X).keys)[0]


def find_copies(X: Any) -> NDArray[np.intp] | None:
    """Like `equal_rows`, but None if no rows are equal or if chance explains those that are."""
    return _matched(X).copies()


def copied_documents(documents: Any) -> NDArray[np.intp] | None:
    """`find_copies` for a sequence of texts. Short or stock phrases are equal by chance."""
    keys = [
        text if isinstance(text, str) and len(text) > _FEW_CHARACTERS else row
        for row, text in enumerate(documents)
    ]
    copies, distinct = pd.factorize(np.array(keys, object))
    return copies if max(FEWEST_ROWS, len(keys) / 10) < len(distinct) < len(keys) else None


def _matched(X: Any) -> "RowMatcher":
    table = as_table(X, sparse=True)
    if is_sparse(table):
        return SparseRowMatcher(sparse_matrix(table))
    table = pd.DataFrame(table, copy=False)
    rows = RowMatcher(len(table))
    for _, column in columns_of(table):
        rows.add(column)
        # A few columns often tell all the rows apart.
        if rows.columns.bit_count() == 1 and len(pd.unique(rows.keys)) == len(table):
            break
    return rows


class RowMatcher:
    """Finds equal rows a column at a time, and judges whether chance explains them."""

    def __init__(self, rows: int) -> None:
        self.keys = np.zeros(rows, np.uint64)
        self.columns = 0
        self.chance = 1.0  # That two rows agree, were the columns independent.
        self.continuous = False
        self.discrete: list[NDArray[np.uint8]] | None = []  # The codes, while all columns are.

    def add(self, column: ValueCodes) -> None:
        if len(column.values) > _FEW_VALUES:
            self.discrete = None
        if self.discrete is not None:
            self.discrete.append(column.codes.astype(np.uint8))
        self.keys += _term(column.codes, self.columns)
        self.columns += 1
        self.chance *= agreement(column.counts)
        if column.values.dtype.kind == "f" and len(column.values) > _FEW_VALUES:
            self.continuous |= _are_measured(column.values[:100].to_numpy(np.float64))

    def copies(self) -> NDArray[np.intp] | None:
        copies, distinct = pd.factorize(self.keys)
        if len(distinct) == len(copies) or len(distinct) < FEWEST_ROWS:
            return None
        if self.continuous:
            return copies
        # Columns that depend on each other agree more often than `chance`, hence the margin.
        few_patterns = len(distinct) <= len(copies) / 10
        counts = np.bincount(copies)
        equal = agreement(counts)
        if few_patterns or equal < 10 * self.chance:
            return None
        # A table that was joined to itself has no single rows, but chance leaves many.
        return None if np.mean(counts == 1) > 0.25 and equal < self._nearly_equal(equal) else copies

    def _nearly_equal(self, equal: float) -> float:
        """The chance that two rows differ in just one column, if all are discrete.

        Where rows agree by chance, as answers to a survey do, more of them nearly agree.
        """
        rests = (self.keys - _term(codes, at) for at, codes in enumerate(self.discrete or []))
        return sum(agreement(np.bincount(pd.factorize(rest)[0])) - equal for rest in rests)


class SparseRowMatcher(RowMatcher):
    """The same for all the columns of a sparse table at once. A 0 adds nothing to a key."""

    def __init__(self, matrix: SparseMatrix) -> None:
        super().__init__(len(matrix))
        bits = np.where(np.isnan(matrix.data), np.nan, matrix.data)  # NaNs differ in their bits.
        self._salts = pd.util.hash_array(np.arange(matrix.shape[1]))[matrix.indices]
        self._terms = pd.util.hash_array(pd.util.hash_array(bits) + self._salts)
        self.keys = np.diff(np.cumulative_sum(self._terms, include_initial=True)[matrix.indptr])
        self._matrix = matrix

    def copies(self) -> NDArray[np.intp] | None:
        if len(pd.unique(self.keys)) == len(self.keys) or not self._matrix.nnz:
            return None
        cells, rows = SortedColumns.of(self._matrix), len(self.keys)
        missing = np.isnan(cells.values)
        is_first = cells.rises() | (missing & ~np.roll(missing, 1))
        is_first[cells.starts[:-1]] = True
        firsts, distinct = np.flatnonzero(is_first), cells.totals(is_first)
        counts = np.diff(firsts, append=len(is_first))
        counts[cells.rows[firsts] == ZEROS] = cells.zeros[cells.zeros > 0]
        pairs = np.add.reduceat(counts * (counts - 1), distinct.cumsum() - distinct)
        self.chance = float(np.prod(pairs / (rows * (rows - 1))))
        has_many = cells.totals(is_first & ~missing) > _FEW_VALUES
        self.continuous = _are_measured(cells.values[cells.spread(has_many) & ~missing])
        self.discrete = None if has_many.any() else []
        return super().copies()

    def _nearly_equal(self, equal: float) -> float:
        if self.discrete is None:
            return 0
        keys = self.keys.repeat(np.diff(self._matrix.indptr))
        rests, copies = keys - self._terms, pd.Series(self.keys).value_counts()
        with_a_zero = 2 * copies.reindex(rests, fill_value=0).sum()
        alike = np.bincount(pd.factorize(rests + self._salts)[0])
        with_another_value = alike @ (alike - 1) - (copies.reindex(keys) - 1).sum()
        return float(with_a_zero + with_another_value) / (len(self.keys) * (len(self.keys) - 1))


def _are_measured(values: NDArray[Any]) -> bool:
    """Whether some have more decimals than a price or a rating has."""
    values = values.astype(np.float64, copy=False)
    return not np.allclose(values, values.round(2), rtol=1e-6, atol=0)


def _term(codes: NDArray[Any], position: int) -> NDArray[np.uint64]:
    """What a column adds to each row's key. Keys are sums, so that it can be taken out again."""
    return pd.util.hash_array(np.arange(int(codes.max(initial=0)) + 1) + (position << 40))[codes]
