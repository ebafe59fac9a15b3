"""`melonwood predict`: score a file of any length with a saved model."""

from pathlib import Path
from typing import Annotated

from typer import Option

from melonwood._errors import InputError
from melonwood.cli import console
from melonwood.cli.options import File, Jobs, Json, Model, Reading
from melonwood.cli.scheduler import Scheduler, connected


def predict(
    model: Model,
    file: File,
    reading: Reading,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="OUT", help="A .csv, .tsv, .csv.gz or .parquet file to write."
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Columns to copy to the output, such as an id."),
    ] = None,
    strict: Annotated[
        bool, Option("--strict", help="Refuse unseen categories, and gaps where training had none.")
    ] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Predict each row of a file, in order: the prediction, then p_CLASS for each class."""
    from melonwood.cli.inputs import file_options, find_names
    from melonwood.cli.predictions import Predictions
    from melonwood.data.atomic import check_output
    from melonwood.data.files.table_file import open_table
    from melonwood.data.writing import csv_pieces, write_blocks
    from melonwood.storage import load

    output = None if str(output) == "-" else output
    check_output(output, file, model)
    if as_json and output:
        raise InputError("--json prints to standard output, so it cannot go with --output.")
    estimator = load(model)
    if not hasattr(estimator, "predict") or not hasattr(estimator, "schema_"):
        raise InputError(f"{model} holds a {type(estimator).__name__}, which cannot predict.")
    estimator.set_params(**{p: jobs for p in estimator.get_params() if p.endswith("n_jobs")})
    with connected(scheduler), open_table(file, file_options(reading), estimator.schema_) as opened:
        predictions = Predictions(estimator, opened, find_names(opened.names, keep), strict)
        if output:
            write_blocks(predictions, output)
        elif as_json:
            console.out_json_list(row for block in predictions for row in block.to_pylist())
        else:
            for piece in csv_pieces(predictions):
                console.out_data(piece)
    console.note("\n".join(predictions.notes()))
    if output:
        console.note(f"Wrote {output}.")
