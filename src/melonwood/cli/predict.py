"""`melonwood predict`: score a file of any length with a saved model."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import melonwood as mw
from melonwood._errors import InputError
from melonwood.cli import console
from melonwood.cli.options import File, Jobs, Json, ModelFile, Reading, probability
from melonwood.cli.scheduler import Scheduler, connected

Rename = Annotated[
    list[str] | None,
    Option(metavar="OLD=NEW", help="The model's column OLD is named NEW in this file."),
]


def predict(
    model: ModelFile,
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
    rename: Rename = None,
    strict: Annotated[
        bool,
        Option(
            "--strict",
            help="Refuse unseen categories, missing values where training had none, and columns "
            "that are wholly empty or wholly outside their training range.",
        ),
    ] = False,
    reasons: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Add the N columns that move each row most, in words."),
    ] = None,
    interval: Annotated[
        float | None,
        Option(
            parser=probability,
            metavar="P",
            help="Add lower and upper, between which a number lies with this chance: 0.9 or 90%.",
        ),
    ] = None,
    top: Annotated[
        str | None,
        Option(metavar="K", help="Flag the K highest rows of the file, or a share such as 5%."),
    ] = None,
    positive: Annotated[
        str | None,
        Option(metavar="CLASS", help="The class that --top flags. By default, as in training."),
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Predict each row of a file, in order: the prediction, then p_CLASS for each class."""
    from melonwood.cli.inputs import reading_keywords

    output = None if str(output) == "-" else output
    if as_json and output:
        raise InputError("--json prints to standard output, so it cannot go with --output.")
    fitted = loaded(model, jobs)
    pairs = [old_and_new(text, fitted.schema_.names) for text in rename or ()]
    keywords = reading_keywords(reading)
    keywords |= {"keep": keep, "rename": pairs, "strict": strict, "reasons": reasons}
    keywords |= {"interval": interval, "top": top, "positive": positive}
    with connected(scheduler):
        mw.predict_file(fitted, file, output or partial(_print, as_json=as_json), **keywords)
    if output:
        console.note(f"Wrote {output}.")


def loaded(path: Path, jobs: int | None) -> Any:
    """The saved model, ready to predict on so many threads."""
    model = mw.load(path)
    if not hasattr(model, "predict") or not hasattr(model, "schema_"):
        raise InputError(f"{path} holds a {type(model).__name__}, which cannot predict.")
    return model.set_params(**{p: jobs for p in model.get_params() if p.endswith("n_jobs")})


def _print(blocks: Iterable[Any], as_json: bool) -> None:
    from melonwood.data.writing import csv_pieces

    if as_json:
        console.out_json_list(row for block in blocks for row in block.to_pylist())
    else:
        for piece in csv_pieces(blocks):
            console.out_data(piece)


def old_and_new(text: str, names: list[str]) -> tuple[str, str]:
    """The model's name and the file's. Either may hold an equals sign, or come first."""
    from melonwood.data.names import Index

    pairs = [(text[:at], text[at + 1 :]) for at in range(1, len(text) - 1) if text[at] == "="]
    if not pairs:
        raise InputError(f"--rename takes OLD=NEW, as in --rename income=salary, not {text!r}.")
    known = Index(names)
    either_way = pairs + [(new, old) for old, new in pairs]
    return next((pair for pair in either_way if known.find(pair[0]) is not None), pairs[0])
