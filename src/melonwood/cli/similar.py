"""`melonwood similar`: the rows that a forest finds most alike."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from melonwood._errors import InputError
from melonwood.cli import console
from melonwood.cli.options import File, Jobs, Json, ModelFile, Reading

if TYPE_CHECKING:
    import pandas as pd

_MOST_OTHER_COLUMNS, _MOST_COLUMNS = 3, 10


def similar(
    model: ModelFile,
    file: File,
    reading: Reading,
    rows: Annotated[
        list[int],
        Option("--row", metavar="N", help="A data row of FILE, counting from 1. May be repeated."),
    ],
    k: Annotated[int, Option("--k", "-k", min=1, metavar="N", help="How many rows to find.")] = 5,
    show: Annotated[
        list[str] | None,
        Option(metavar="COL", help="The columns to show. By default, the most important."),
    ] = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Find the rows of a file that a forest finds most like a given one.

    Proximity is the share of the trees in which two rows reach the same leaf.
    """
    from melonwood._routing import learner_of
    from melonwood.cli.inputs import columns, read_file
    from melonwood.ensemble.forest.base import Forest
    from melonwood.insight import proximity
    from melonwood.storage import load

    if not isinstance(forest := learner_of(load(model)), Forest):
        raise InputError(
            f"{model} holds a {type(forest).__name__}, but similar needs a forest. "
            "Train one with melonwood fit --model forest."
        )
    table, _ = read_file(file, reading, schema=forest.schema_)
    for row in rows:
        if not 1 <= row <= len(table):
            raise InputError(f"There is no data row {row}: {file} has rows 1 to {len(table):,}.")
    shown = columns(table, show) or (list(table) if as_json else _telling_columns(forest, table))
    rows = list(dict.fromkeys(rows))
    pairs = proximity.similar(forest.set_params(n_jobs=jobs), table, [row - 1 for row in rows], k)
    cells = table[shown].take(pairs["neighbour"]).to_dict("records")
    pairs[["row", "neighbour"]] += 1
    if as_json:
        console.out_json(pairs.assign(cells=cells))
        return
    for row in rows:
        found = pairs[pairs["row"] == row]
        console.out("\n" * (row != rows[0]) + f"The rows most like data row {row:,}:\n")
        _print(table[shown], [row, *found["neighbour"]], [1.0, *found["proximity"]])
        if len(found) < k:
            console.note(f"No other row shares a leaf with data row {row:,}.")
    if len(shown) < table.shape[1] and not show:
        console.note(f"{len(shown)} of {table.shape[1]:,} columns are shown. Choose with --show.")


def _telling_columns(forest: Any, table: "pd.DataFrame") -> list[str]:
    """A few that the forest does not use, such as an id and the target; then those it uses most."""
    schema = forest.schema_
    used = table.columns[schema.positions_in(list(table))] if schema.named else table.columns
    others = [name for name in table if name not in used][:_MOST_OTHER_COLUMNS]
    return [*others, *used[(-forest.feature_importances_).argsort(kind="stable")]][:_MOST_COLUMNS]


def _print(table: "pd.DataFrame", rows: list[int], proximities: list[float]) -> None:
    from melonwood.data.names import spelling

    some = table.take([row - 1 for row in rows])
    texts = some.astype(object).map(spelling).where(some.notna(), "").to_numpy()
    lines = zip(rows, proximities, texts, strict=True)
    console.out_table(
        ["row", "proximity", *table.columns],
        ([row, f"{share:.3f}", *cells] for row, share, cells in lines),
    )
