"""`melonwood explain`: what a saved model has learnt."""

import functools
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from melonwood._errors import InputError
from melonwood.cli import console
from melonwood.cli.options import Jobs, Json, ModelFile, Reading, Report, Seed

_PANEL = "For a single tree"
_FORM_OF_SUFFIX = {".svg": "svg", ".sql": "sql", ".txt": "text", "": "text"}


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
    model: ModelFile,
    tree_options: TreeOptions,
    reading: Reading,
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="Rows to measure the explanation on.")
    ] = None,
    target: Annotated[
        str | None, Option(metavar="COL", help="FILE's true values. By default, as in training.")
    ] = None,
    weight: Annotated[str | None, Option(metavar="COL", help="How much each row counts.")] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: Json = False,
    report: Report = None,
) -> None:
    """Show which columns a model relies on, or a tree as text, rules, SQL or a picture.

    FILE holds held-out rows or, for a forest or bagging, the training rows. It adds standard errors
    and, in the report, partial dependence. A tree's rules are scored on it, and a forest lists its
    suspect labels.
    """
    from melonwood._model.several_targets import require_one_target
    from melonwood._routing import learner_of, unwrap
    from melonwood.insight import explaining
    from melonwood.storage import load
    from melonwood.tree.base import SingleTree

    if file is None and (target or weight):
        raise InputError("--target and --weight name columns of FILE, but no FILE is given.")
    loaded = load(model)
    require_one_target(loaded)
    learner = learner_of(loaded)
    if not isinstance(learner, SingleTree) and tree_options != TreeOptions():
        raise InputError(
            f"--format, --dialect, --output, --max-depth and --node are for a single tree, but "
            f"{model} holds a {type(learner).__name__}. Use --report or --json."
        )
    if (as_json or file) and replace(tree_options, node=None) != TreeOptions():
        raise InputError(
            "--format, -o and --max-depth show the tree itself. Leave out FILE and --json."
        )
    if hasattr(learner, "n_jobs"):
        learner.n_jobs = jobs
    rows: Any = (
        _read_rows(file, reading, loaded, target, weight) if file else (None, None, None, [])
    )
    X, y, weights, notes = rows

    @functools.cache  # An export needs none of it.
    def explained() -> Any:
        result = explaining.explain(
            loaded, X, y, sample_weight=weights, with_map=bool(report), random_state=seed
        )
        if (suspects := result.suspect_labels) is not None:  # From positions to FILE's data rows
            suspects.index = X.index[suspects.index].rename("row") + 1
            suspects.attrs["first_row"] = 1
        return result

    if tree_options.node is not None:
        if any(hasattr(layer, "sampler") for layer in unwrap(loaded)):
            raise InputError("--node needs the tree's training rows, which were resampled.")
        _print_split_scores(learner, X, y, weights, tree_options.node, as_json)
    elif isinstance(learner, SingleTree) and not (file or as_json):
        _export(loaded, tree_options)
    else:
        _print(explained(), as_json)
    if report:
        replace(explained(), notes=[*explained().notes, *notes]).to_html(report, model.name)
        console.note(f"Wrote {report}.")


def _read_rows(
    file: Path, reading: Reading, model: Any, target: str | None, weight: str | None
) -> tuple[Any, Any, Any, list[str]]:
    """FILE's rows (with a target, those that have one), their target and weights, and notes."""
    from melonwood.cli.inputs import column, read_file
    from melonwood.data.names import Index

    table, reading_notes = read_file(file, reading, schema=model.schema_)
    notes = []
    if not target and not model.target_name_:
        notes.append("The model does not hold its target's name. Give --target to score the rows.")
    elif not target and Index(table.columns.tolist()).find(model.target_name_) is None:
        notes.append(f"Found no target column {model.target_name_!r} (or name it with --target).")
    elif not target:
        target = model.target_name_
        notes.append(f"Took {target!r} for the target, as in training.")
    if target and (unlabelled := table[column(table, target)].isna()).any():
        notes.append(f"Left out {unlabelled.sum():,} of the rows, which have no {target}.")
        table = table[~unlabelled]
    for note in notes:
        console.note(note)
    y, weights = (table[column(table, name)] if name else None for name in (target, weight))
    if not model.schema_.named:  # Its columns go by position, so these must not be among them.
        table = table.drop(columns=[column(table, name) for name in (target, weight) if name])
    return table, y, weights, reading_notes + notes


def _print(result: Any, as_json: bool) -> None:
    for note in result.notes:
        console.note(note)
    if as_json:
        console.out_json(result)
        return
    for number, part in enumerate(result.paragraphs()):
        if number:
            console.out()
        if isinstance(part, str):
            console.out(part)
        else:
            console.out_table(*part)


def _print_split_scores(tree: Any, X: Any, y: Any, weights: Any, node: int, as_json: bool) -> None:
    from melonwood.tree.export.conditions import cut_text

    if y is None:
        raise InputError("--node needs the training rows: give FILE and --target.")
    scores = tree.split_scores(X, y, node, sample_weight=weights)
    if as_json:
        console.out_json({"node": node, "scores": scores})
        return
    table = scores.reset_index()
    for name in table.columns.intersection(["threshold", "midpoint"]):
        cuts = zip(tree.schema_.columns, table[name], strict=True)
        table[name] = ["" if math.isnan(cut) else cut_text(c, cut, exact=False) for c, cut in cuts]
    console.out_table(table.columns.tolist(), table.to_numpy(object).tolist())


def _export(model: Any, options: TreeOptions) -> None:
    from melonwood.data.atomic import atomic_write

    output = options.output
    form = options.form or _FORM_OF_SUFFIX.get(output.suffix.lower() if output else "")
    if options.dialect:
        if (options.form or output) and form not in (None, "sql"):
            raise InputError("--dialect is for SQL. Give --format sql, or leave it out.")
        form = "sql"
    if form is None:
        raise InputError(f"The name {output} does not say what to write. Give --format.")
    if options.max_depth is not None and form in ("rules", "sql"):
        raise InputError("--max-depth is for text and pictures: rules and SQL must stay whole.")
    writers = {
        "text": lambda: model.to_text(options.max_depth, node_numbers=True),
        "rules": lambda: str(model.to_rules()),
        "sql": lambda: model.to_sql(dialect=options.dialect),
        "svg": lambda: model.to_svg(max_depth=options.max_depth),
    }
    content = (writers[form]().rstrip("\n") + "\n").encode()
    if output is None:
        console.out_data(content)
    else:
        with atomic_write(output) as file:
            file.write(content)
        console.note(f"Wrote {output}.")
    for remark in model.view().remarks:
        console.note(f"Note: {remark}")
