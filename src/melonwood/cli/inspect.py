"""`melonwood inspect`: what a model would see in a file."""

from typing import Annotated

from typer import Option

import melonwood as mw
from melonwood.cli import console
from melonwood.cli.options import File, Goal, Ignore, Json, Reading, Roles, TaskChoice


def inspect(
    file: File,
    reading: Reading,
    target: Annotated[
        str | None, Option(metavar="COL", help="The column to score the others against.")
    ] = None,
    ignore: Ignore = None,
    task: TaskChoice = None,
    as_json: Json = False,
) -> None:
    """Show how each column is read, its information gain, and any signs of leakage."""
    from melonwood.cli.inputs import columns, read_dataset, read_file

    if target is None:
        table, notes = read_file(file, reading, ignore=ignore)
        result = mw.inspect_table(table.drop(columns=columns(table, ignore)))
    else:
        given, notes = read_dataset(file, Roles(target, ignore=ignore, task=task), reading, Goal())
        result = mw.inspect_table(given["X"], given["y"], given["task"])
    if as_json:
        console.out_json({**result.to_dict(), "reading": notes})
    else:
        shown = result.table()
        console.out_table(shown.columns, shown.to_numpy(object).tolist())
        console.out("\n".join(["", *result.notes]))
