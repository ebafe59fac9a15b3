"""`melonwood drift`: whether a file's rows are like those that a saved model learnt from."""

from typing import Annotated

from typer import Option

import melonwood as mw
from melonwood.cli import console
from melonwood.cli.options import File, Jobs, Json, ModelFile, Reading
from melonwood.cli.predict import Rename, loaded, old_and_new


def drift(
    model: ModelFile,
    file: File,
    reading: Reading,
    top: Annotated[
        int, Option(min=1, metavar="N", help="How many columns to show. --json has them all.")
    ] = 20,
    rename: Rename = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Find the columns that have moved since training, and the change in the predictions."""
    from melonwood.cli.inputs import reading_keywords
    from melonwood.cli.printing import wrapped

    fitted = loaded(model, jobs)
    pairs = [old_and_new(text, fitted.schema_.names) for text in rename or ()]
    found = mw.drift_file(fitted, file, rename=pairs, **reading_keywords(reading))
    if as_json:
        console.out_json(found)
        return
    lines = [
        (name, "yes" * moved, f"{distance:.2f}", f"{importance:.0%}", change)
        for name, moved, distance, _, importance, change in found.table[:top].itertuples()
    ]
    console.out_table(["column", "moved", "distance", "importance", "training -> now"], lines)
    console.out("\n" + wrapped(found.verdict))
    if len(found.table) > top:
        console.note(f"Showing {top:,} of {len(found.table):,} columns. --top shows more.")
