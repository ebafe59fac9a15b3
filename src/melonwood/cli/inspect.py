"""`melonwood inspect`: what a model would see in a file."""

from typing import Annotated

from typer import Option

from melonwood.cli import console
from melonwood.cli.options import File, Ignore, Json, Reading, Roles, TaskChoice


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
    from melonwood.cli.inputs import columns, pose, read_file
    from melonwood.evaluation.inspection import inspect_table

    table, notes = read_file(file, reading, ignore=ignore)
    if target is None:
        result = inspect_table(table.drop(columns=columns(table, ignore)))
    else:
        problem = pose(table, Roles(target, ignore=ignore, task=task))
        result, notes = inspect_table(problem.X, problem.y, problem.task), notes + problem.notes
    if as_json:
        console.out_json({**result.to_dict(), "reading": notes})
    else:
        shown = result.table()
        console.out_table(shown.columns, shown.to_numpy(object).tolist())
        console.out("\n".join(["", *result.notes]))
