"""The columns that a model was fitted on, and the one encoder from tables to numbers."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._errors import InputError, warn
from melonwood._threads import thread_count
from melonwood._wording import listed
from melonwood.data import tables
from melonwood.data.by_columns import FEW_CELLS, Others, cells_of, encode_columns, slabs
from melonwood.data.calendar import Part, cycles_shown, part_codes
from melonwood.data.columns import FEW, Column, Kind
from melonwood.data.frames import has_labels, only_numbers, only_row, rows_of
from melonwood.data.learning import learn_columns, learn_numbers
from melonwood.data.meaning import needs_check
from melonwood.data.names import locate
from melonwood.data.notation import Notation, units_of
from melonwood.data.number_columns import NumberColumns
from melonwood.data.rows import RowEncoder, few_rows
from melonwood.data.sparse import SparseMatrix, dense, sparse_matrix
from melonwood.data.tables import Table, as_table, column_names, is_numbered, plain_numbers
from melonwood.data.text.units import require_unit
from melonwood.data.time_order import ordering_column

# Rows by columns, in any memory order; float32 only where that loses nothing. It may share
# memory with the user's table, so it is read-only. Sparse input gives a `SparseMatrix` instead.
Matrix: TypeAlias = NDArray[np.float32] | NDArray[np.float64]
_NARROW = 64  # Columns
_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))

_FREE_TEXT = (
    "text that differs in nearly every row says nothing of new rows. To learn from its words, put "
    "a vectorizer such as scikit-learn's TfidfVectorizer before the model."
)


@dataclass(frozen=True)
class Schema:
    """The columns of a training table. Later tables are matched by name if it had names.

    A model's `features` are these columns in their places, and after them the parts of dates.
    `sources` leads from each feature back to its column.
    """

    columns: tuple[Column, ...] | NumberColumns
    named: bool
    notation: Notation = field(default_factory=Notation)
    numbered: bool = field(default=False, compare=False)
    """Whether it was a frame whose labels were integers."""

    def __post_init__(self) -> None:
        is_listed = isinstance(self.columns, tuple)
        if not self.columns or (is_listed and len(set(self.names)) < len(self.columns)):
            raise InputError("A schema needs one column or more, each with a name of its own.")

    @classmethod
    def learn(cls, X: Any, categorical_features: Any = None, free_text: bool = True) -> "Schema":
        """Describe `X`. `categorical_features` gives coded columns by name, position or mask.

        Without `free_text`, text that is nearly all different is a category like any other.
        """
        table = as_table(X, sparse=True)
        learnt = cls._learn_sparse(table, categorical_features)
        return (learnt or cls._learn(table, categorical_features, 1, free_text))[0]

    @classmethod
    def learn_and_encode(
        cls, X: Any, categorical_features: Any = None, n_jobs: int | None = 1
    ) -> "tuple[Schema, Matrix]":
        """`learn` and then `encode`, going over each column of text just once."""
        table = as_table(X, sparse=True)
        if learnt := cls._learn_sparse(table, categorical_features):
            return learnt
        schema, others = cls._learn(table, categorical_features, n_jobs)
        return schema, schema._features(schema._encode_table(table, n_jobs, others))

    @classmethod
    def _learn_sparse(
        cls, table: Table, categorical_features: Any
    ) -> "tuple[Schema, SparseMatrix] | None":
        """None for a table that is dense, or a frame that has to be for its categories."""
        if not tables.is_sparse(table):
            return None
        labels, matrix = column_names(table), _sparse_rows(table)
        tables.check_size(matrix)
        columns = NumberColumns.of(matrix, labels)
        if categorical_features is None or not tables.coded_positions(
            categorical_features, columns.names
        ):
            return cls(columns, bool(labels), numbered=is_numbered(table)), matrix
        if isinstance(table, SparseMatrix):
            raise InputError(
                "A sparse matrix holds only numbers, but categorical_features names some of its "
                "columns. One-hot encode those, or pass a dense table."
            )
        return None

    @classmethod
    def _learn(
        cls, table: Table, categorical_features: Any, n_jobs: int | None, free_text: bool = True
    ) -> "tuple[Schema, Others]":
        tables.check_size(table)
        labels = column_names(table)
        names = labels or [f"x{position}" for position in range(table.shape[1])]
        coded = tables.coded_positions(categorical_features, names)
        plain = plain_numbers(table)
        plain[list(coded)] = False
        notation, cells = Notation.of(table), cells_of(table, ~plain, n_jobs)
        learnt = learn_columns(
            {names[i]: cells[i] for i in cells}, {names[i] for i in coded}, notation, free_text
        )
        columns = {name: column for name, (column, _) in learnt.items()}
        threads = thread_count(n_jobs) if table.size > FEW_CELLS else 1
        for positions, numbers in slabs(table, plain):
            columns |= learn_numbers([names[i] for i in positions], numbers, notation, threads)
        if all(column.kind == "text" for column in columns.values()):
            held = f"The table holds only text ({listed(map(repr, names))})"
            warn(f"{held}, and {_FREE_TEXT}")
            return cls._learn(table, categorical_features, n_jobs, free_text=False)
        in_order = tuple(columns[name] for name in names)
        schema = cls(in_order, bool(labels), notation, is_numbered(table))
        return schema, {position: learnt[names[position]][1] for position in cells}

    def warn_of_free_text(self) -> None:
        """Name the columns that are left out."""
        if names := [repr(self.columns[at].name) for at in self._columns_of("text")]:
            subject = f"Columns {listed(names)} are" if names[1:] else f"Column {names[0]} is"
            warn(f"{subject} left out: {_FREE_TEXT} categorical_features keeps it as a category.")

    def without_free_text(self, table: Table) -> Table:
        """The training table with its free text emptied, lest copies of rows make it recur."""
        positions = self._columns_of("text")
        if positions:
            table = pd.DataFrame(table).copy(deep=False)
            self.notation.attach(table)
            for position in positions:
                table.isetitem(position, np.full(len(table), np.nan))
        return table

    @cached_property
    def names(self) -> list[str]:
        if isinstance(self.columns, NumberColumns):
            return self.columns.names
        return [column.name for column in self.columns]

    @cached_property
    def _listed(self) -> tuple[Column, ...]:
        """The columns, unless they are known to be plain numbers, all of them."""
        return () if isinstance(self.columns, NumberColumns) else self.columns

    def _columns_of(self, kind: Kind) -> list[int]:
        return [position for position, column in enumerate(self._listed) if column.kind == kind]

    def is_kind(self, kind: Kind) -> NDArray[np.bool_]:
        """Which features are of this kind."""
        if not self._listed:
            return np.full(len(self.columns), kind == "number")
        return np.array([feature.kind == kind for feature in self.features])

    @cached_property
    def dates(self) -> list[int]:
        """The positions of the date columns."""
        return self._columns_of("date")

    @cached_property
    def features(self) -> Sequence[Column]:
        """What each column of an encoded matrix holds."""
        if not self.dates:
            return self.columns
        return (*self.columns, *(Part.of(c, cycle) for c in self.columns for cycle in c.parts))

    @cached_property
    def sources(self) -> NDArray[np.intp]:
        """For each feature, the position of the column that it comes from."""
        positions = np.arange(len(self.columns))
        parts = [at for at in self.dates for _ in self.columns[at].parts]
        return np.append(positions, np.array(parts, np.intp))

    def features_of(self, columns: Any) -> NDArray[np.intp]:
        """The positions, in order, of the features that come from these columns."""
        is_chosen = np.bincount(columns, minlength=len(self.columns)) > 0
        return np.flatnonzero(is_chosen[self.sources])

    def by_column(self, values: NDArray[Any]) -> NDArray[Any]:
        """`values`, whose last axis is the features, summed for each column."""
        width = len(self.columns)
        totals = values[..., :width].copy() if len(self.sources) > width else values
        for feature in range(width, len(self.sources)):
            totals[..., self.sources[feature]] += values[..., feature]
        return totals

    @cached_property
    def level_counts(self) -> NDArray[np.int64]:
        """Each feature's number of unordered categories; 0 for one that is cut like a number."""
        if not self._listed:
            return np.zeros(len(self.columns), np.int64)
        return np.array([0 if c.ordered else len(c.levels) for c in self.features], np.int64)

    def with_calendar(self, matrix: Matrix) -> "Schema":
        """This schema with all the parts that the dates of these encoded rows can show."""
        columns = list(self._listed)
        for position in self.dates:
            date, seconds = columns[position], matrix[:, position]
            parts = cycles_shown(seconds, date.zone)
            in_order = ordering_column({position: seconds}) is not None
            columns[position] = replace(date, parts=parts, chronological=in_order)
        return replace(self, columns=tuple(columns)) if self.dates else self

    def encode_again(self, matrix: Matrix) -> Matrix:
        """Rows that were encoded with other parts of their dates, or none, with this schema's."""
        if isinstance(matrix, SparseMatrix):  # It has no dates.
            return matrix
        return self._features(matrix[:, : len(self.columns)])

    def for_learning(self, matrix: Matrix) -> Matrix:
        """Encoded rows, with missing values for each running date that is not to be learnt.

        Rows to predict keep it. The model does not look at it, but it tells them from other rows.
        """
        if hidden := [position for position in self.dates if not self.columns[position].running]:
            matrix = matrix.copy("K")
            matrix[:, hidden] = np.nan
            matrix.setflags(write=False)
        return matrix

    def encode(self, X: Any, model: str = "the model", n_jobs: int | None = 1) -> Matrix:
        """`X` as numbers, in this schema's column order. `Column` says how cells are encoded."""
        if self._is_encoded(X):
            return self._features(X)
        if self._listed and _is_row(X) and has_labels(X, self._labels):  # As a service sends it
            if self._all_numbers and (numbers := only_numbers(X)) is not None:
                return self._features(numbers)
            matrix: Matrix = self._row_encoder.encode([only_row(X)], self._watched)
        elif not self._takes_whole(X) and (few := few_rows(X, self.names)):
            names, rows = few
            if positions := self._positions(names, len(names), model):
                names, *rows = ([row[i] for i in positions] for row in (names, *rows))
            matrix = self._row_encoder.encode(rows, self._still_to_check(X, names))
        else:
            table = self.select(as_table(X, sparse=True), model)
            if isinstance(table, SparseMatrix) or (
                self._takes_sparse(table) and tables.is_sparse(table)
            ):
                return self._encode_sparse(_sparse_rows(table), model, n_jobs)
            matrix = self._encode_table(table, n_jobs, watched=self._still_to_check(table, table))
        return self._features(matrix)

    def _is_encoded(self, X: Any) -> bool:
        """Whether `X` is a matrix of this schema already. The usual steps find that slowly."""
        fits = type(X) is np.ndarray and X.shape[1:] == (len(self.columns),)
        return fits and self._all_numbers and X.dtype in _FLOATS and X.flags.aligned

    def _takes_whole(self, X: Any) -> bool:
        """Numbers alone are converted whole, but one narrow row is sooner read by cells."""
        if self._all_numbers and isinstance(X, pd.DataFrame):
            return len(X.index) > 1 or len(self.columns) > _NARROW
        return isinstance(X, np.ndarray)

    def _takes_sparse(self, table: Table) -> bool:
        """Whether a frame may be sparse. Looking at its dtypes would slow a few narrow rows."""
        return not self._listed or (self._all_figures and math.prod(table.shape) > FEW_CELLS)

    def _encode_sparse(self, matrix: SparseMatrix, model: str, n_jobs: int | None) -> Matrix:
        if not self._all_figures:  # The code of a category is not its cell, nor 0 for a 0.
            return self.encode(dense(matrix), model, n_jobs)
        if booleans := self._columns_of("boolean"):
            cells = matrix[:, booleans].tocoo()
            for at in np.flatnonzero((cells.data != 1) & ~np.isnan(cells.data))[:1]:
                self.columns[booleans[cells.col[at]]].encode_cell(cells.data[at].item())  # Refuses
        return matrix

    def _features(self, matrix: Matrix) -> Matrix:
        """What models get, from one number for each cell. Every way of encoding ends here."""
        if len(self.sources) > len(self.columns):
            dates = ((self.columns[position], matrix[:, position]) for position in self.dates)
            parts: list[Any] = [part_codes(cells, date.zone, date.parts) for date, cells in dates]
            matrix = cast(Matrix, np.concatenate([matrix, *parts], axis=1))
        view = matrix.view()
        view.setflags(write=False)
        return view

    def select(self, table: Table, model: str = "the model") -> Table:
        """This schema's columns of `table`, in order, with their cells untouched."""
        if isinstance(table, pd.DataFrame) and has_labels(table, self._labels):
            return table
        positions = self._positions(column_names(table), table.shape[1], model, is_numbered(table))
        return table.take(positions, axis=1) if positions else table

    def positions_in(self, names: list[str]) -> list[int]:
        """Where each of this schema's columns stands among `names`."""
        return list(_positions_among(tuple(self.names), tuple(names)))

    def _positions(
        self, names: list[str] | None, width: int, model: str, numbered: bool = False
    ) -> list[int] | None:
        """The columns to take from a table, or None for all as they stand.

        A `numbered` frame is labelled by integers, which may be labels or mere positions.
        """
        if numbered and self.numbered and (names or self.named):
            found = names or list(map(str, range(width)))
            wanted = self.names if self.named else list(map(str, range(len(self.columns))))
            if set(wanted) <= set(found):
                return locate(wanted, found)
        elif numbered and not all(map(str.isdigit, self.names)):
            names = None
        if self.named and names is not None:
            return None if names == self.names else self.positions_in(names)
        if width != len(self.columns):
            raise InputError(
                f"X has {width} features, but {model} is expecting "
                f"{len(self.columns)} features as input."
            )
        return None

    @cached_property
    def _watched(self) -> list[int]:
        return [position for position, column in enumerate(self._listed) if needs_check(column)]

    def _still_to_check(self, table: Any, labels: Iterable[Any]) -> list[int]:
        """Check the units that the table's file had. Other columns are judged by their cells."""
        if not (isinstance(table, pd.DataFrame) and self._listed and (units := units_of(table))):
            return self._watched
        settled = set()
        for position, (label, column) in enumerate(zip(labels, self.columns, strict=True)):
            if label in units and column.checked and column.kind in ("number", "date"):
                found = f"values that were read in {units[label]!r}"
                require_unit(column.name, column.unit, units[label], found)
                settled.add(position)
        return [position for position in self._watched if position not in settled]

    @cached_property
    def _row_encoder(self) -> RowEncoder:
        return RowEncoder(self.columns)

    @cached_property
    def _labels(self) -> pd.Index:
        return pd.Index(self.names)

    @cached_property
    def _numbers(self) -> NDArray[np.bool_]:
        numbers = self.is_kind("number")[: len(self.columns)]
        numbers[self._watched] = False
        return numbers

    @cached_property
    def _all_figures(self) -> bool:
        """Whether a number in any column stands for itself."""
        return bool((self._numbers | self.is_kind("boolean")[: len(self.columns)]).all())

    @cached_property
    def _all_numbers(self) -> bool:
        return bool(self._numbers.all())

    def _encode_table(
        self,
        table: Table,
        n_jobs: int | None,
        others: Others | None = None,
        watched: Sequence[int] = (),
    ) -> Matrix:
        small = math.prod(table.shape) <= FEW_CELLS
        if self._all_numbers and tables.converts_whole(table, small):
            numbers = table if isinstance(table, np.ndarray) else table.to_numpy()
            if numbers.dtype.kind in ("iuf" if self._listed else "biuf"):
                narrow = np.can_cast(numbers.dtype, np.float32)
                return np.require(numbers, np.float32 if narrow else np.float64, "A")
        if others is None and len(table) <= FEW:
            rows = table.tolist() if isinstance(table, np.ndarray) else rows_of(table)
            return self._row_encoder.encode(rows, watched)
        if others is None:
            unused = self.is_kind("text")[: len(self.columns)]
            others = dict.fromkeys(np.flatnonzero(unused).tolist(), np.full(len(table), np.nan))
            others |= cells_of(table, ~(plain_numbers(table) & self._numbers | unused), n_jobs)
        dtype = np.float64 if small else np.float32
        return encode_columns(self.columns, table, others, dtype, watched)


def _is_row(X: Any) -> bool:
    """Whether `X` is a frame of one row, with no units from a file that would need a check."""
    return isinstance(X, pd.DataFrame) and len(X.index) == 1 and not X.attrs


def _sparse_rows(table: Table) -> SparseMatrix:
    return table if isinstance(table, SparseMatrix) else sparse_matrix(table)


@lru_cache(maxsize=16)  # A service sends the same names with every row.
def _positions_among(wanted: tuple[str, ...], names: tuple[str, ...]) -> tuple[int, ...]:
    positions = locate(wanted, names)
    if len(set(positions)) < len(positions):
        absent = [name for name in wanted if name not in names]
        raise InputError(f"The table lacks one of the columns {absent}, spelt exactly so.")
    return tuple(positions)
