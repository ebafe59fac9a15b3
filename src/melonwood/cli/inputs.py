"""A command's file: reading it, saying how it was read, and giving each column its role.

This module imports pandas, so commands import it inside their functions.
"""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from melonwood._errors import InputError
from melonwood._wording import listed, quoted
from melonwood.cli import console
from melonwood.cli.options import Reading, Roles, Task
from melonwood.data.files.options import Options
from melonwood.data.files.table_file import open_table
from melonwood.data.names import Index, locate, spelling
from melonwood.data.schema import Schema

# Whole numbers that take up to this many values are taken for classes.
_FEW_VALUES = 20


@dataclass(frozen=True)
class Problem:
    """What to learn from. The index is each row's position in the table as read, from 0."""

    X: pd.DataFrame
    y: pd.Series
    task: Task
    groups: pd.Series | None
    time: pd.Series | None
    weights: pd.Series | None
    notes: list[str]


def read_file(
    file: Path, reading: Reading, schema: Schema | None = None, ignore: list[str] | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """The table in `file`, and the notes on how it was read, which are also printed.

    The columns of a model's `schema` are read as its kinds. Those to `ignore` are left as text, so
    that nothing in them can be refused.
    """
    with open_table(file, file_options(reading), schema) as opened:
        table = opened.whole(unread=find_names(opened.names, ignore))
    notes = [opened.summary(*table.shape), *opened.notes.lines()]
    console.note("\n".join(notes))
    return table, notes


def read_problem(file: Path, roles: Roles, reading: Reading) -> Problem:
    """Read `file` and part it by `roles`, printing each decision."""
    table, notes = read_file(file, reading, ignore=roles.ignore)
    problem = pose(table, roles)
    return dataclasses.replace(problem, notes=notes + problem.notes)


def pose(table: pd.DataFrame, roles: Roles, to_learn: bool = True) -> Problem:
    """Part `table` by `roles`, printing each decision."""
    given = {role: getattr(roles, role) for role in ("target", "group", "time", "weight")}
    names = {role: column(table, name) for role, name in given.items() if name is not None}
    target = names["target"]
    if list(names.values()).count(target) > 1:
        raise InputError(f"The target {target!r} cannot also be the group, time or weight.")

    notes = []
    if unlabelled := int(table[target].isna().sum()):
        notes.append(f"Left out {unlabelled:,} of {len(table):,} rows that have no {target!r}.")
        table = table[table[target].notna()]
    y, task, decision = _target(_without_decimals(table[target]), roles.task, to_learn)
    notes.append(decision)
    cells = {role: _checked(table[name], role) for role, name in names.items()}
    X = table.drop(columns=[*names.values(), *columns(table, roles.ignore)])
    if X.columns.empty:
        raise InputError(f"No column is left to predict {target!r} from.")
    console.note("\n".join(notes))
    return Problem(X, y, task, cells.get("group"), cells.get("time"), cells.get("weight"), notes)


def column(table: pd.DataFrame, name: str) -> str:
    """The table's own spelling of a name that the user typed."""
    return table.columns[locate([name], table.columns.tolist())[0]]


def columns(table: pd.DataFrame, typed: Iterable[str] | None) -> list[str]:
    """The columns named by an option that may be repeated, or list names with commas."""
    return find_names(table.columns.tolist(), typed)


def find_names(names: Sequence[str], typed: Iterable[str] | None) -> list[str]:
    """`columns`, for a table of which only the names are known."""
    known = Index(names)
    lists = ([text] if known.find(text) is not None else text.split(",") for text in typed or ())
    positions = locate((name for some in lists for name in some), names)
    return [names[position] for position in dict.fromkeys(positions)]


def file_options(reading: Reading) -> Options:
    """`reading` as the reader takes it."""
    pairs = [text.rpartition("=") for text in reading.kinds or ()]
    if not all(name for name, _, _ in pairs):
        raise InputError("--kind takes a column and its kind, as in --kind zip=text.")
    kinds = {name: kind.strip().lower() for name, _, kind in pairs}
    return Options(**{**dataclasses.asdict(reading), "kinds": kinds, "gaps": reading.gaps or ()})


def _target(y: pd.Series, task: Task | None, to_learn: bool) -> tuple[pd.Series, Task, str]:
    """The target ready to be learnt, the task, and that decision in words."""
    name, values, numeric = y.name, y.nunique(), y.dtype.kind in "iuf"
    if values < (2 if to_learn else 1):
        raise InputError(f"The target {name!r} needs two different values or more, not {values}.")
    if y.dtype.kind in "mM":
        raise InputError(f"The target {name!r} holds dates or durations. Convert them to days.")
    whole = numeric and bool(((y % 1 == 0) & (y.abs() < 2**63)).all())
    if task is None and numeric:
        few = values == 2 or (whole and values <= min(_FEW_VALUES, len(y) / 2))
        task, other = ("classification", "regression") if few else ("regression", "classification")
        why = f", as it holds {values:,} different numbers (or pass --task {other})"
    else:
        task, why = task or "classification", ""

    if task == "regression":
        if not numeric and y.dtype.kind != "b":
            raise InputError(f"Regression needs numbers, but {name!r} holds {y.iloc[0]!r}.")
        return y.astype(float), task, f"Target {name!r}: regression{why}."
    if values > max(_FEW_VALUES, len(y) / 2):
        raise InputError(
            f"The target {name!r} has {values:,} different values in {len(y):,} rows, too few rows "
            "for each to be learnt as a class. Is it an identifier, or a quantity?"
        )
    if whole or y.dtype.kind == "b":
        y = y.astype("int64" if whole else bool)
    elif numeric:
        y = y.map(spelling)
    classes = listed(map(quoted, y.drop_duplicates().sort_values().tolist()))
    return y, task, f"Target {name!r}: classification into {classes}{why}."


def _checked(cells: pd.Series, role: str) -> pd.Series:
    if cells.hasnans:
        raise InputError(
            f"The {role} column {cells.name!r} has a gap in data row {cells.isna().idxmax() + 1:,}."
            " Fill it in, or remove the row."
        )
    kinds, wanted = {"time": ("iufM", "dates or numbers"), "weight": ("iuf", "numbers")}.get(
        role, (cells.dtype.kind, "")
    )
    cells = _without_decimals(cells) if wanted else cells
    if cells.dtype.kind not in kinds:
        raise InputError(f"--{role} needs {wanted}, but {cells.name!r} holds {cells.iloc[0]!r}.")
    if role == "weight" and (wrong := ~cells.between(0, math.inf, "left")).any():
        raise InputError(
            f"The weight column {cells.name!r} holds {cells[wrong].iloc[0]} in data row "
            f"{wrong.idxmax() + 1:,}. A weight must be finite, and 0 or more."
        )
    return cells


def _without_decimals(cells: pd.Series) -> pd.Series:
    """Databases export amounts as decimals, which pandas does not count as numbers."""
    return cells.astype(float) if pd.api.types.infer_dtype(cells) == "decimal" else cells
