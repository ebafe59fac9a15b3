"""Printing a comparison, and the command that repeats it. Commands import this late."""

import dataclasses
import shlex
import shutil
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from rich.cells import cell_len

from melonwood.cli import console
from melonwood.evaluation.conclusion.comparison import Comparison


def show(
    result: Comparison,
    repeat: str,
    as_json: bool,
    report: Path | None = None,
    title: str = "",
    reading: Sequence[str] = (),
    **details: Any,
) -> None:
    """Print the notes, the table and the verdict, or JSON with `details`. Write any report."""
    result = dataclasses.replace(result, repeat=repeat)
    console.note(*(wrapped(note) for note in result.notes if note not in result.verdict))
    if as_json:
        console.out_json(result.to_dict() | details)
    else:
        table = _narrowed(result.table())
        console.note("")
        console.out(wrapped(result.heading) + "\n")
        console.out_table(["model", *table.columns], table.itertuples())
        for paragraph in filter(None, [result.cheapest, result.verdict]):
            console.out("\n" + wrapped(paragraph))
    if report:
        from melonwood.report import write_report

        write_report(result, report, reading=reading, title=title)
        console.note(f"Wrote {report}.")


def command_line(name: str, file: Path, *groups: Any, **options: Any) -> str:
    """The command that gives the same result again. Each group is a dataclass of options."""
    given = [item for group in groups for item in dataclasses.asdict(group).items()]
    words = ["melonwood", name, str(file)]
    for option, values in [*given, *options.items()]:
        flag = {"gaps": "gap", "kinds": "kind"}.get(option, option)
        for value in values if isinstance(values, list) else [values]:
            words += [] if value is None else [f"--{flag}", str(value)]
    return shlex.join(words)


def wrapped(paragraph: str) -> str:
    """Broken between words for a terminal. A file or a pipe gets one line."""
    if not sys.stdout.isatty():
        return paragraph
    width = min(100, shutil.get_terminal_size().columns)
    return textwrap.fill(paragraph, width, break_long_words=False, break_on_hyphens=False)


def _narrowed(table: pd.DataFrame) -> pd.DataFrame:
    """Without the last, least telling columns, if a terminal would otherwise break each row."""
    if not sys.stdout.isatty():
        return table
    widths = table.reset_index().apply(lambda cells: max(map(cell_len, [cells.name, *cells])) + 2)
    fitting = (widths.cumsum() - 2 <= shutil.get_terminal_size().columns).sum() - 1
    return table.iloc[:, : max(fitting, 3)]
