"""`melonwood outliers`: the oddest rows of a file, and the columns that make each odd."""

from pathlib import Path
from typing import Annotated

from typer import Option

import melonwood as mw
from melonwood.cli import console
from melonwood.cli.options import File, Ignore, Jobs, Json, Reading, Seed


def outliers(
    file: File,
    reading: Reading,
    top: Annotated[int, Option(min=1, metavar="N", help="How many rows to show.")] = 20,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="Write every row's score and reasons here."),
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="Columns to show beside each score.")
    ] = None,
    trees: Annotated[int, Option(min=1, max=100_000, metavar="N", help="How many trees.")] = 300,
    ignore: Ignore = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Find the oddest rows with an isolation forest, and the columns that make each odd."""
    from melonwood.cli.inputs import read_file

    table, _ = read_file(file, reading, ignore=ignore)
    found = mw.find_outliers(
        table, ignore=ignore, show=keep, n_estimators=trees, n_jobs=jobs, random_state=seed
    )
    if output:
        found.to_file(output)
        console.note(f"Wrote {output}.")
    if as_json:
        console.out_json(found.top(top))
    else:
        shown = found.table(top)
        console.out_table(shown.columns, shown.itertuples(index=False))
    count = min(top, len(table))
    console.note(f"Showing {count:,} of {len(table):,} data rows, counted from 1. {found.verdict}")
