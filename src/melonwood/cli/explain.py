"""`melonwood explain`: what a saved model has learnt."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from melonwood._errors import InputError
from melonwood.cli.options import Jobs, Json, Model, Reading, Report, Seed

_PANEL = "For a single tree"


@dataclass(frozen=True)
class TreeOptions:
    """How to show a single tree."""

    form: Annotated[
        Literal["text", "rules", "sql", "svg"] | None,
        Option("--format", help="By default text, or as OUT's name ends.", rich_help_panel=_PANEL),
    ] = None
    dialect: Annotated[
        Literal["sqlite", "postgres", "duckdb", "mysql", "tsql"] | None,
        Option(help="Write SQL for this database.", rich_help_panel=_PANEL),
    ] = None
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="Write to a file.", rich_help_panel=_PANEL),
    ] = None
    max_depth: Annotated[
        int | None,
        Option(min=0, metavar="N", help="Cut text and pictures short.", rich_help_panel=_PANEL),
    ] = None
    node: Annotated[
        int | None,
        Option(
            min=0,
            metavar="N",
            help="Score every column at this node, on FILE's rows. The root is 0.",
            rich_help_panel=_PANEL,
        ),
    ] = None


def explain(
    model: Model,
    tree_options: TreeOptions,
    reading: Reading,
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="Rows to measure the explanation on.")
    ] = None,
    target: Annotated[str | None, Option(metavar="COL", help="FILE's true values.")] = None,
    weight: Annotated[str | None, Option(metavar="COL", help="How much each row counts.")] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: Json = False,
    report: Report = None,
) -> None:
    """Show a tree as text, rules, SQL or a picture, or which columns a forest relies on.

    For a tree, FILE's rows are counted for each rule, and with --target scored too. For a forest,
    FILE is the training file or held-out rows: it adds standard errors, suspect labels and, in the
    report, partial dependence and the out-of-bag curve.
    """
    from melonwood.cli.explain_forest import explain_forest, find_target
    from melonwood.cli.explain_tree import explain_tree
    from melonwood.data.atomic import check_output
    from melonwood.ensemble.forest_base import Forest
    from melonwood.storage import load
    from melonwood.tree.base import SingleTree

    check_output(report, model, file)
    check_output(tree_options.output, model, file)
    if file is None and (target or weight):
        raise InputError("--target and --weight name columns of FILE, but no FILE is given.")
    layers = unwrap(load(model))
    learner, guess = layers[-1], None
    if isinstance(learner, Forest):
        if tree_options != TreeOptions():
            raise InputError(
                f"--format, --dialect, --output, --max-depth and --node are for a single tree, but "
                f"{model} holds a forest. Use --report or --json."
            )
        learner.set_params(n_jobs=jobs)
        guess = partial(find_target, layers[0])
    elif not isinstance(learner, SingleTree):
        raise InputError(
            f"{model} holds a {type(learner).__name__}, which is not one tree or a random forest."
        )
    rows = read_rows(file, reading, learner.schema_, target, weight, guess) if file else None
    if isinstance(learner, Forest):
        explain_forest(model.name, layers[0], rows, seed, as_json, report)
    else:
        explain_tree(model.name, layers, rows, tree_options, as_json, report)


@dataclass(frozen=True)
class Rows:
    """FILE's rows. With a target, only those that have one."""

    X: Any
    y: Any
    weights: Any
    notes: list[str]  # On how they were read


def unwrap(model: Any) -> list[Any]:
    """The model, then each one inside it: a cost rule or a rebalancing may wrap the learner."""
    layers = [model]
    while "estimator_" in vars(layers[-1]):
        layers.append(layers[-1].estimator_)
    return layers


def read_rows(
    file: Path,
    reading: Reading,
    schema: Any,
    target: str | None,
    weight: str | None,
    guess_target: Callable[[Any], str | None] | None,
) -> Rows:
    from melonwood.cli import console
    from melonwood.cli.inputs import column, read_file

    table, reading_notes = read_file(file, reading, schema=schema)
    notes = []
    if guess_target and not target:
        target = guess_target(table)
        found = f"Took {target!r} for the target" if target else "Found no target column"
        notes.append(f"{found} (or name it with --target).")
    if target and (unlabelled := table[column(table, target)].isna()).any():
        notes.append(f"Left out {unlabelled.sum():,} of the rows, which have no {target}.")
        table = table[~unlabelled]
    for note in notes:
        console.note(note)
    y, weights = (table[column(table, name)] if name else None for name in (target, weight))
    if not schema.named:  # Its columns go by position, so these must not be among them.
        table = table.drop(columns=[column(table, name) for name in (target, weight) if name])
    return Rows(table, y, weights, reading_notes + notes)
