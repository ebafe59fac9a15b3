"""A command's file and options, as the library takes them.

This module imports pandas, so commands import it inside their functions.
"""

import dataclasses
import re
from pathlib import Path
from typing import Any

import pandas as pd

from melonwood._errors import InputError
from melonwood.cli import console
from melonwood.cli.options import Goal, Reading, Roles
from melonwood.data.files.options import Options
from melonwood.data.files.table_file import open_table
from melonwood.data.schema import Schema
from melonwood.evaluation.setup.roles import column as column
from melonwood.evaluation.setup.roles import columns as columns
from melonwood.evaluation.setup.roles import split_table
from melonwood.evaluation.setup.target import read_target
from melonwood.metrics import Costs

_LIMIT = re.compile(r"\s*(.+?)\s*=\s*([-+]1?|1)\s*(?:,|$)")
_COST = re.compile(r"(fn|fp)\s*=\s*(-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)")


def read_file(
    file: Path,
    reading: Reading,
    schema: Schema | None = None,
    ignore: list[str] | None = None,
    needed: str | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """The table in `file`, and the notes on how it was read, which are also printed.

    The columns of a model's `schema` are read as its kinds. Those to `ignore` are left as text, so
    that nothing in them can be refused, but for one that is `needed` in another role.
    """
    with open_table(file, Options(**reading_keywords(reading)), schema) as opened:
        table = opened.whole(unread=[n for n in columns(opened.names, ignore) if n != needed])
    notes = [opened.summary(*table.shape), *opened.notes.lines()]
    console.note(*notes)
    return table, notes


def read_dataset(
    file: Path, roles: Roles, reading: Reading, goal: Goal
) -> tuple[dict[str, Any], list[str]]:
    """The keywords of `compare` or `train`, from `X` on, and each decision, also printed."""
    keywords = goal_keywords(goal)
    table, notes = read_file(file, reading, ignore=roles.ignore, needed=roles.time)
    shuffled = roles.time not in table and (roles.time or "").lower() == "none"
    X, y, others, left_out = split_table(table, vars(roles) | ({"time": None} if shuffled else {}))
    others |= {"time": False} if shuffled else {}
    for_classes = goal.cost is not None or goal.positive is not None
    implied = "classification" if for_classes else None
    y, task, decision = read_target(y, roles.task or implied)
    console.note(*left_out, decision)
    keywords |= others | {"X": X, "y": y, "task": task, "keep": columns(X, roles.keep)}
    return keywords, [*notes, *left_out, decision]


def reading_keywords(reading: Reading) -> dict[str, Any]:
    """`reading` as `read_table` takes it."""
    pairs = [text.rpartition("=") for text in reading.kinds or ()]
    if not all(name for name, _, _ in pairs):
        raise InputError("--kind takes a column and its kind, as in --kind zip=text.")
    kinds = {name: kind.strip().lower() for name, _, kind in pairs}
    return dataclasses.asdict(reading) | {"kinds": kinds, "gaps": reading.gaps or ()}


def monotone_limits(texts: list[str] | None) -> dict[str, str] | None:
    """Lists such as "rate=+,income=-" as `compare` takes them."""
    limits: dict[str, str] = {}
    for text in texts or ():
        if not text or _LIMIT.sub("", text):
            raise InputError(
                "--monotone takes columns and their directions, as in --monotone rate=+,income=-, "
                f"not {text!r}."
            )
        for name, sign in _LIMIT.findall(text):
            direction = "-" if "-" in sign else "+"
            if limits.setdefault(name, direction) != direction:
                raise InputError(f"--monotone gives {name!r} both directions. Choose one.")
    return limits or None


def goal_keywords(goal: Goal) -> dict[str, Any]:
    """`goal` as `compare` takes it. Of "fn=5,fp=1", a cost that is not given is 1."""
    costs = None
    if goal.cost is not None:
        found = [_COST.fullmatch(part.strip()) for part in goal.cost.lower().split(",")]
        given = {match[1]: float(match[2]) for match in found if match}
        if len(given) < len(found):
            raise InputError(
                "--cost takes what a miss (fn) and a false alarm (fp) cost, as in "
                f"--cost fn=5,fp=0.5, not {goal.cost!r}."
            )
        costs = Costs(given.get("fn", 1), given.get("fp", 1), goal.positive)
    return {"costs": costs, "positive": goal.positive, "metric": goal.metric}
