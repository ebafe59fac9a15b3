"""`melonwood export`: write a saved model in a form that runs without Python."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import melonwood as mw
from melonwood._errors import InputError
from melonwood.cli import console
from melonwood.cli.options import ModelFile


def export(
    model: ModelFile,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="OUT", help="A .onnx or .sql file. Otherwise SQL is printed."
        ),
    ] = None,
    dialect: Annotated[
        Literal["sqlite", "postgres", "duckdb", "mysql", "tsql"] | None,
        Option(help="The database that the SQL is for. By default, sqlite."),
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table that the SQL reads. By default, t.")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="Columns for the SQL to copy, such as an id.")
    ] = None,
) -> None:
    """Write a model as ONNX or as one SQL query, checked against the model."""
    from melonwood.data.atomic import atomic_write

    output = None if str(output) == "-" else output
    suffix = output.suffix.lower() if output else ".sql"
    if suffix not in (".onnx", ".sql"):
        raise InputError(f"The ending of {output} must give the format: .onnx or .sql.")
    if output and suffix == ".onnx":
        if dialect or table or keep:
            raise InputError("--dialect, --table and --keep are for SQL. Write a .sql file.")
        mw.to_onnx(mw.load(model), output)
    else:
        kept = [name for names in keep or () for name in names.split(",")]
        query = mw.to_sql(mw.load(model), table or "t", dialect or "sqlite", keep=kept)
        if output is None:
            console.out_data(f"{query}\n".encode())
            return
        with atomic_write(output) as file:
            file.write(f"{query}\n".encode())
    console.note(f"Wrote {output}.")
