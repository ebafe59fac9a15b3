"""`melonwood predict`: score a file of any length with a saved model."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from melonwood._errors import InputError
from melonwood.cli import console
from melonwood.cli.options import File, Jobs, Json, Model, Reading
from melonwood.cli.scheduler import Scheduler, connected

if TYPE_CHECKING:
    from melonwood.data.schema import Schema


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
    rename: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help="The model's column OLD is named NEW in this file."),
    ] = None,
    strict: Annotated[
        bool,
        Option(
            "--strict",
            help="Refuse unseen categories, missing values where training had none, and columns "
            "that are wholly empty or wholly outside their training range.",
        ),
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
    schema = _renamed(estimator.schema_, rename or [])
    with connected(scheduler), open_table(file, file_options(reading), schema) as opened:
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


def _renamed(schema: "Schema", typed: list[str]) -> "Schema":
    """`schema` with the names that its columns have in the file."""
    if not typed:
        return schema
    if not schema.named:
        raise InputError("--rename needs a model with column names. This one goes by position.")
    pairs = [_old_and_new(text, schema.names) for text in typed]
    names = {name: name for name in schema.names} | dict(pairs)
    if len(dict(pairs)) < len(set(pairs)) or len(set(names.values())) < len(names):
        raise InputError("--rename must leave each of the model's columns one name of its own.")
    columns = tuple(dataclasses.replace(c, name=names[c.name]) for c in schema.columns)
    units = tuple((names[name], unit) for name, unit in schema.notation.units if name in names)
    notation = dataclasses.replace(schema.notation, units=units)
    return dataclasses.replace(schema, columns=columns, notation=notation)


def _old_and_new(text: str, names: list[str]) -> tuple[str, str]:
    """The model's name and the file's. Either may hold an equals sign, or come first."""
    from melonwood.data.names import Index, locate

    pairs = [(text[:at], text[at + 1 :]) for at in range(1, len(text) - 1) if text[at] == "="]
    if not pairs:
        raise InputError(f"--rename takes OLD=NEW, as in --rename income=salary, not {text!r}.")
    known = Index(names)
    either_way = pairs + [(new, old) for old, new in pairs]
    old, new = next((pair for pair in either_way if known.find(pair[0]) is not None), pairs[0])
    return names[locate([old], names, "column of the model named")[0]], new
