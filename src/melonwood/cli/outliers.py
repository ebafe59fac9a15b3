"""`melonwood outliers`: the oddest rows of a file, and the columns that make each odd."""

from pathlib import Path
from typing import Annotated

from typer import Option

from melonwood._wording import counted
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
    import numpy as np

    from melonwood.cli import odd_rows
    from melonwood.cli.inputs import columns, read_file
    from melonwood.data.atomic import check_output
    from melonwood.data.writing import write_blocks
    from melonwood.ensemble.isolation import IsolationForest

    check_output(output, file)
    table, _ = read_file(file, reading, ignore=ignore)
    X, identifiers = odd_rows.without_identifiers(table.drop(columns=columns(table, ignore)))
    labels = table[columns(table, keep) or identifiers]
    forest = IsolationForest(n_estimators=trees, n_jobs=jobs, random_state=seed).fit(X)
    scores = forest.anomaly_score(X)

    if output:
        write_blocks(odd_rows.blocks(forest, X, scores, labels), output)
        console.note(f"Wrote {output}.")
    oddest = (-scores).argsort(kind="stable")[:top]
    odd_rows.show(odd_rows.results_for(forest, X.iloc[oddest], scores[oddest], labels), X, as_json)
    flagged = int((scores > -forest.offset_).sum())
    console.note(
        f"Showing {len(oddest):,} of {len(X):,} data rows, counted from 1. "
        f"The median score is {np.median(scores):.3f}; the nearer to 1, the odder.\n"
        f"A row that scores above {-forest.offset_:.3f} is an outlier: "
        + (f"{counted(flagged, 'row')}, or {flagged / len(X):.1%}." if flagged else "none does.")
    )
