"""`melonwood explain`: what a saved model has learnt."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from melonwood.cli.options import Json, Model, Reading, Report

_PANEL = "For a single tree"


@dataclass(frozen=True)
class TreeOptions:
    """How to show a single tree."""

    form: Annotated[
        Literal["text", "rules", "sql", "svg"] | None,
        Option("--format", help="By default text, or as OUT's name ends.", rich_help_panel=_PANEL),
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
    as_json: Json = False,
    report: Report = None,
) -> None:
    """Show a tree as text, rules, SQL or a picture.

    With FILE, count the rows that meet each rule; with --target too, say how well it does on them.
    """
    from melonwood.cli.explain_tree import explain_tree
    from melonwood.data.atomic import check_output
    from melonwood.storage import load
    from melonwood.tree.base import SingleTree

    check_output(report, model, file)
    check_output(tree_options.output, model, file)
    if file is None and (target or weight):
        raise ValueError("--target and --weight name columns of FILE, but no FILE is given.")
    layers = unwrap(load(model))
    if not isinstance(layers[-1], SingleTree):
        raise ValueError(f"{model} holds a {type(layers[-1]).__name__}, which is not one tree.")
    rows = read_rows(file, reading, layers[-1].schema_, target, weight) if file else None
    explain_tree(model.name, layers, rows, tree_options, as_json, report)


@dataclass(frozen=True)
class Rows:
    """FILE's rows. With a target, only those that have one."""

    X: Any
    y: Any
    weights: Any


def unwrap(model: Any) -> list[Any]:
    """The model, then each one inside it: a cost rule or a rebalancing may wrap the learner."""
    layers = [model]
    while "estimator_" in vars(layers[-1]):
        layers.append(layers[-1].estimator_)
    return layers


def read_rows(
    file: Path, reading: Reading, schema: Any, target: str | None, weight: str | None
) -> Rows:
    from melonwood.cli import console
    from melonwood.cli.inputs import column, read_file

    table, _ = read_file(file, reading, schema=schema)
    if target and (unlabelled := table[column(table, target)].isna()).any():
        console.note(f"Left out {unlabelled.sum():,} of the rows, which have no {target}.")
        table = table[~unlabelled]
    y, weights = (table[column(table, name)] if name else None for name in (target, weight))
    return Rows(table, y, weights)
