"""An open file of any format, read whole or block by block."""

import io
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa

from melonwood import limits
from melonwood._errors import InputError
from melonwood._wording import counted
from melonwood.data.columns import Column
from melonwood.data.files import parquet, workbook
from melonwood.data.files.arff import Arff, is_arff
from melonwood.data.files.delimited import Delimited
from melonwood.data.files.grid import TEXT, Block
from melonwood.data.files.inference import TypeInference
from melonwood.data.files.layout import Layout, first_filled
from melonwood.data.files.options import Options, ReadingNotes
from melonwood.data.files.source import Source, TextFile, blaming, name_of, opened, starts_with
from melonwood.data.names import locate, tidy
from melonwood.data.notation import Notation
from melonwood.data.paths import expanded
from melonwood.data.schema import Schema
from melonwood.data.text.units import DURATION


@contextmanager
def open_table(source: Source, options: Options, schema: Schema | None) -> Iterator["TableFile"]:
    """`source`, ready to be read. The columns of `schema` get its kinds, never a fresh guess."""
    if isinstance(source, io.TextIOBase):  # It is decoded already, and `opened` gives UTF-8.
        options = replace(options, encoding="utf-8")
    if isinstance(source, str | os.PathLike) and (folder := expanded(source)).is_dir():
        yield TableFile(name_of(source), folder, options, schema)
    else:
        learnt = schema.notation.encoding if schema and not options.encoding else None
        with opened(source) as file, blaming(learnt):
            yield TableFile(name_of(source), file, options, schema)


class TableFile:
    def __init__(
        self, name: str, file: IO[bytes] | Path, options: Options, schema: Schema | None
    ) -> None:
        self.name, self.notes = name, ReadingNotes()
        earlier = schema.notation if schema else Notation()
        self._grid: Delimited | workbook.Sheet | None = None
        self._rows: parquet.Parquet | Arff | Layout
        self._encoding: str | None = None
        if isinstance(file, Path) or starts_with(file, parquet.SIGNATURE):
            self._rows = parquet.Parquet(file)
        elif starts_with(file, *workbook.SIGNATURES):
            self._grid = workbook.Sheet(file, options.sheet, self.notes)
        else:
            self._encoding = options.encoding or earlier.encoding
            text = TextFile(file, self._encoding)
            if is_arff(text):
                self._rows = Arff(text)
            else:
                self._grid = Delimited(text, options)
        if self._grid:
            self._rows = Layout(self._grid, options, schema, self.notes)
        if options.sheet is not None and not isinstance(self._grid, workbook.Sheet):
            raise InputError(f"--sheet is for workbooks, and {name} is not one.")
        self.names = self._rows.names
        limits.require_within(len(self.names), limits.MAX_COLUMNS, "columns", "Choose fewer.")

        self._delimiter = self._grid.delimiter if isinstance(self._grid, Delimited) else None
        self._chosen = dict(zip(self.find(options.kinds), options.kinds.values(), strict=True))
        self.model_names = self._match(schema) if schema else []
        """The file's name for each of the schema's columns."""
        learnt = dict(zip(self.model_names, schema.columns if schema else (), strict=True))
        self._types = TypeInference(options, earlier, learnt, self._delimiter, self.notes)
        self._stored = {name: _kind_in_a_file(column) for name, column in learnt.items()}
        for name, kind in self._chosen.items():
            if self._stored.get(name, kind) != kind:
                raise InputError(f"The model learnt {name!r} as {self._stored[name]}, not {kind}.")

    def find(self, names: Collection[str]) -> list[str]:
        """The file's own spelling of names that the user typed."""
        return [self.names[position] for position in locate(names, self.names)]

    def summary(self, rows: int, columns: int) -> str:
        how = ", ".join(part.description for part in (self._grid, self._rows) if part)
        return f"Read {self.name}: {counted(rows, 'row')}, {counted(columns, 'column')} ({how})."

    def blocks(self, names: Sequence[str], unread: Collection[str] = ()) -> Iterator[Block]:
        """The rows, in blocks of bounded size that hold at least these columns, untyped."""
        rows = self._rows
        for block in rows.blocks(names) if isinstance(rows, parquet.Parquet) else rows.blocks():
            if isinstance(self._grid, workbook.Sheet):
                self._grid.require_calculated(block, [n for n in names if n not in unread])
            yield block

    def typed(
        self, block: Block, names: Sequence[str], unread: Collection[str] = ()
    ) -> pd.DataFrame:
        """These columns of `block`, each as its kind. The `unread` ones are left as text."""
        declared = self._rows.kinds if isinstance(self._rows, Arff) else {}
        known = declared | dict.fromkeys(unread, "text") | self._stored | self._chosen
        columns = {name: block.cells[name] for name in names}
        kinds = {
            name: known.get(name)
            for name in names
            if not isinstance(self._rows, parquet.Parquet)
            or name in self._chosen
            or self._needs_typing(columns[name], known.get(name))
        }
        numeric = self._grid.numeric if isinstance(self._grid, workbook.Sheet) else ()
        columns |= self._types.type(block, kinds, self._chosen, {self.names[i] for i in numeric})
        table = pa.table({name: self._types.with_missing(name, columns[name]) for name in names})
        frame = parquet.to_pandas(table)
        self._notation().attach(frame)
        return frame

    def whole(self, unread: Collection[str] = ()) -> pd.DataFrame:
        """The table, with every column typed from all of its rows."""
        if isinstance(self._rows, parquet.Parquet):
            limits.require_within(self._rows.count_rows(), limits.MAX_ROWS, "rows", "Use a sample.")
        blocks = []
        for block in self.blocks(self.names, unread):
            rows = block.start + len(block)
            limits.require_within(rows, limits.MAX_ROWS, "rows", "Use a sample.")
            blocks.append(block)
        block, names = Block.joined(blocks), self.names
        if not len(block):
            raise InputError(f"{self.name} has no rows of data.")
        if isinstance(self._rows, Layout):
            empty = {name for name in self._rows.nameless if first_filled(block.cells[name]) < 0}
            names = [name for name in names if name not in empty or name in self._stored]
        return self.typed(block, names, unread)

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
        return kind not in (None, "text") or (kind == "text" and bool(self._types.gaps))

    def _notation(self) -> Notation:
        types = self._types
        header = self._rows.header if isinstance(self._rows, Layout) else self.names
        return Notation(
            None if self._encoding == "utf-8" else self._encoding,
            self._delimiter,
            types.conventions.of("number"),
            types.conventions.of("date"),
            types.gaps,
            tuple(types.units.items()),
            tuple(types.texts),
            tuple(
                (name, cell)
                for name, cell in zip(self.names, header, strict=True)
                if name != cell and name == " ".join(tidy(cell).split())
            ),
            zones=tuple(types.zones.items()),
        )


def _kind_in_a_file(column: Column) -> str:
    """How to read a column that a model learnt. Categories that were numbers are read as such."""
    if column.missing == "all" or column.unit == DURATION:
        return "text"
    if column.kind != "category":
        return column.kind
    return "number" if all(type(level) in (int, float) for level in column.levels) else "text"
