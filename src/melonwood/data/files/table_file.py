"""An open file of any format, read whole or block by block."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from melonwood import limits
from melonwood._errors import InputError
from melonwood._wording import counted
from melonwood.data.columns import Column
from melonwood.data.files import parquet, workbook
from melonwood.data.files.delimited import Delimited
from melonwood.data.files.grid import TEXT, Block
from melonwood.data.files.layout import Layout
from melonwood.data.files.options import Notes, Options
from melonwood.data.files.source import Source, name_of, opened, starts_with
from melonwood.data.files.typist import Typist
from melonwood.data.names import locate
from melonwood.data.notation import Notation
from melonwood.data.schema import Schema


@contextmanager
def open_table(source: Source, options: Options, schema: Schema | None) -> Iterator["TableFile"]:
    """`source`, ready to be read. The columns of `schema` get its kinds, never a fresh guess."""
    if isinstance(source, str | os.PathLike) and (folder := Path(source).expanduser()).is_dir():
        yield TableFile(name_of(source), folder, options, schema)
    else:
        with opened(source) as file:
            yield TableFile(name_of(source), file, options, schema)


class TableFile:
    def __init__(
        self, name: str, file: IO[bytes] | Path, options: Options, schema: Schema | None
    ) -> None:
        self.name, self.notes, self._options = name, Notes(), options
        earlier = schema.notation if schema else Notation()
        self._grid: Delimited | workbook.Sheet | None = None
        self._rows: parquet.Parquet | Layout
        if isinstance(file, Path) or starts_with(file, parquet.SIGNATURE):
            self._rows = parquet.Parquet(file)
        else:
            if starts_with(file, *workbook.SIGNATURES):
                self._grid = workbook.Sheet(file, options.sheet, self.notes)
            else:
                self._grid = Delimited(file, options, earlier.encoding)
            self._rows = Layout(self._grid, options, schema, self.notes)
        if options.sheet is not None and not isinstance(self._grid, workbook.Sheet):
            raise InputError(f"--sheet is for workbooks, and {name} is not one.")
        self.names = self._rows.names
        limits.require_within(len(self.names), limits.MAX_COLUMNS, "columns", "Choose fewer.")

        self._delimiter = self._grid.delimiter if isinstance(self._grid, Delimited) else None
        self._typist = Typist(options, earlier, self._delimiter, self.notes)
        self._chosen = dict(zip(self.find(options.kinds), options.kinds.values(), strict=True))
        self.model_names = self._match(schema) if schema else []
        """The file's name for each of the schema's columns."""
        self._stored = {
            name: _kind_in_a_file(column)
            for name, column in zip(self.model_names, schema.columns if schema else (), strict=True)
        }
        for name, kind in self._chosen.items():
            if self._stored.get(name, kind) != kind:
                raise InputError(f"The model learnt {name!r} as {self._stored[name]}, not {kind}.")
        if schema:  # Units were stored under the model's spelling of each name.
            spelt = dict(zip(schema.names, self.model_names, strict=True))
            self._typist.units = {
                spelt[name]: unit for name, unit in earlier.units if name in spelt
            }

    def find(self, names: Collection[str]) -> list[str]:
        """The file's own spelling of names that the user typed."""
        return [self.names[position] for position in locate(names, self.names)]

    def summary(self, rows: int, columns: int) -> str:
        how = ", ".join(part.description for part in (self._grid, self._rows) if part)
        return f"Read {self.name}: {counted(rows, 'row')}, {counted(columns, 'column')} ({how})."

    def blocks(self, names: Sequence[str]) -> Iterator[Block]:
        """The rows, in blocks of bounded size that hold at least these columns, untyped."""
        rows = self._rows
        return rows.blocks(names) if isinstance(rows, parquet.Parquet) else rows.blocks()

    def typed(
        self, block: Block, names: Sequence[str], unread: Collection[str] = ()
    ) -> pd.DataFrame:
        """These columns of `block`, each as its kind. The `unread` ones are left as text."""
        known = dict.fromkeys(unread, "text") | self._stored | self._chosen
        columns = {name: block.cells[name] for name in names}
        kinds = {
            name: known.get(name)
            for name in names
            if self._grid
            or name in self._chosen
            or self._needs_typing(columns[name], known.get(name))
        }
        numeric = self._grid.numeric if isinstance(self._grid, workbook.Sheet) else ()
        columns |= self._typist.type(block, kinds, self._chosen, {self.names[i] for i in numeric})
        return _to_pandas(pa.table({n: self._typist.with_gaps(n, columns[n]) for n in names}))

    def whole(self, unread: Collection[str] = ()) -> pd.DataFrame:
        """The table, with every column typed from all of its rows."""
        blocks = []
        for block in self.blocks(self.names):
            limits.require_within(
                block.start + len(block), limits.MAX_ROWS, "rows", "Use a sample."
            )
            blocks.append(block)
        block, names = Block.joined(blocks), self.names
        if not len(block):
            raise InputError(f"{self.name} has no rows of data.")
        if isinstance(self._rows, Layout):
            empty = {name for name in self._rows.nameless if _is_empty(block.cells[name])}
            names = [name for name in names if name not in empty or name in self._stored]
        table = self.typed(block, names, unread)
        if self._grid and self._options.footer is None and _ends_in_sums(table):
            remark = f"Left out {block.place(len(block) - 1)}, which holds totals (--footer)."
            self.notes.add(remark, surprise=True)
            table = self.typed(block[:-1], names, unread)
        self._notation().attach(table)
        return table

    def _match(self, schema: Schema) -> list[str]:
        if schema.named:
            return [self.names[position] for position in schema.positions_in(self.names)]
        if len(self.names) != len(schema.columns):
            raise InputError(
                f"The model takes {len(schema.columns)} columns by position, as it learnt no names,"
                f" but {self.name} has {len(self.names)}."
            )
        return self.names

    def _needs_typing(self, cells: pa.ChunkedArray, kind: str | None) -> bool:
        """Whether a Parquet column is text that must be read as something else."""
        if cells.type not in (TEXT, pa.large_string(), pa.string_view()):
            return False
        return kind not in (None, "text") or (kind == "text" and bool(self._typist.gaps))

    def _notation(self) -> Notation:
        typist = self._typist
        return Notation(
            self._grid.legacy_encoding if isinstance(self._grid, Delimited) else None,
            self._delimiter,
            typist.convention("number"),
            typist.convention("date"),
            typist.gaps,
            tuple(typist.units.items()),
        )


def _kind_in_a_file(column: Column) -> str:
    """How to read a column that a model learnt. Categories that were numbers are read as such."""
    if column.gaps == "all":
        return "text"
    if column.kind != "category":
        return column.kind
    return "number" if all(type(level) in (int, float) for level in column.levels) else "text"


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    frame = table.to_pandas(date_as_object=False, ignore_metadata=True)
    # Where NumPy has no type that holds both the gaps and the values, pandas has one.
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if cells.null_count and cells.type == pa.bool_():
            frame[name] = frame[name].astype("boolean")
        elif cells.null_count and cells.type == pa.int64() and frame[name].abs().max() >= 2**53:
            frame[name] = cells.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return frame


def _is_empty(cells: pa.ChunkedArray) -> bool:
    return not pc.any(pc.not_equal(pc.utf8_trim_whitespace(cells), "")).as_py()


def _ends_in_sums(table: pd.DataFrame) -> bool:
    """Whether the last row adds up the others, under whatever label."""
    numbers = table.select_dtypes("number")
    if len(table) < 6 or numbers.columns.empty:
        return False
    # Only a row that tops the rows before it can be their sum, and few do.
    tail = numbers.tail(20).to_numpy(float, na_value=np.nan)
    with np.errstate(all="ignore"):
        likely = numbers.loc[:, tail[-1] > 2 * np.nanmax(tail[:-1], axis=0, initial=0)]
        sums = np.isclose(likely.iloc[:-1].sum().astype(float), likely.iloc[-1].astype(float), 1e-9)
    sums &= likely.iloc[:-1].nunique().to_numpy(int) >= 5
    return bool(
        sums.sum() > 1 or (sums.any() and (numbers.shape[1] == 1 or table.iloc[-1].hasnans))
    )
