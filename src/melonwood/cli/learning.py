"""What `compare` and `fit` share: reading the problem, and printing a comparison."""

import dataclasses
import shlex
import shutil
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.cells import cell_len
from typer import Option

from melonwood.cli import console
from melonwood.cli.options import Reading, Roles

if TYPE_CHECKING:
    import pandas as pd

    from melonwood.cli.inputs import Problem
    from melonwood.evaluation.conclusion.comparison import Comparison

Keep = Annotated[
    list[str] | None,
    Option(
        metavar="COL",
        help="Columns to use though they look like identifiers.",
        rich_help_panel="Roles of the columns",
    ),
]
Alpha = Annotated[float, Option(metavar="P", help="The accepted chance of a false winner.")]


def read_for_learning(
    file: Path,
    roles: Roles,
    reading: Reading,
    positive: str | None,
    cost: str | None,
    keep: list[str] | None,
) -> "tuple[Problem, dict[str, Any]]":
    """The problem in `file`, and the keywords that describe it to `melonwood.compare`."""
    from melonwood.cli.costs import parse_costs
    from melonwood.cli.inputs import columns, read_problem

    costs = parse_costs(cost, positive)
    if costs or positive is not None:
        roles = dataclasses.replace(roles, task=roles.task or "classification")
    problem = read_problem(file, roles, reading)
    return problem, {
        "groups": problem.groups,
        "time": problem.time,
        "sample_weight": problem.weights,
        "costs": costs,
        "positive": positive,
        "keep": columns(problem.X, keep),
    }


def show(result: "Comparison", as_json: bool) -> None:
    """Print the table and then the verdict, with the notes before them."""
    for note in result.notes:
        if note not in result.verdict:
            console.note(wrapped(note))
    if as_json:
        console.out_json(result)
        return
    table = _narrowed(result.table())
    console.note("")
    console.out(wrapped(result.heading) + "\n")
    console.out_table(["model", *table.columns], table.itertuples())
    for paragraph in filter(None, [result.cheapest, result.verdict]):
        console.out("\n" + wrapped(paragraph))


def command_line(name: str, file: Path, roles: Any, reading: Reading, **options: Any) -> str:
    """The command that gives the same result again. `roles` is a dataclass of options."""
    given = dataclasses.asdict(roles) | options | dataclasses.asdict(reading)
    words = ["melonwood", name, str(file)]
    for option, values in given.items():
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


def _narrowed(table: "pd.DataFrame") -> "pd.DataFrame":
    """Without the last, least telling columns, if a terminal would otherwise break each row."""
    if not sys.stdout.isatty():
        return table
    widths = table.reset_index().apply(lambda cells: max(map(cell_len, [cells.name, *cells])) + 2)
    fitting = (widths.cumsum() - 2 <= shutil.get_terminal_size().columns).sum() - 1
    return table.iloc[:, : max(fitting, 3)]
