"""`melonwood score`: measure and compare predictions that any tool made."""

import dataclasses
import functools
from typing import Annotated

from typer import Option

from melonwood._errors import InputError
from melonwood.cli import console
from melonwood.cli.learning import Alpha, command_line, show
from melonwood.cli.options import (
    Cost,
    File,
    Ignore,
    Json,
    Metric,
    Positive,
    Reading,
    Report,
    Roles,
    Task,
)

_role = functools.partial(Option, metavar="COL", rich_help_panel="Roles of the columns")


@dataclasses.dataclass(frozen=True)
class Columns:
    """Which column is what, in a file of predictions."""

    truth: Annotated[str, _role(help="The column of true values.")]
    models: Annotated[
        list[str] | None,
        _role(help="The columns of predictions. By default, all that look like predictions."),
    ] = None
    group: Annotated[str | None, _role(help="Rows that share a value count as one in tests.")] = (
        None
    )
    weight: Annotated[str | None, _role(help="How much each row counts.")] = None
    ignore: Ignore = None
    task: Annotated[
        Task | None, _role(metavar="TASK", help="classification or regression. Guessed by default.")
    ] = None


def score(
    file: File,
    given: Columns,
    reading: Reading,
    positive: Positive = None,
    cost: Cost = None,
    metric: Metric = None,
    alpha: Alpha = 0.05,
    as_json: Json = False,
    report: Report = None,
) -> None:
    """Measure predictions that any tool made, and test which are better."""
    from melonwood.cli.costs import parse_costs
    from melonwood.cli.inputs import column, columns, pose, read_file
    from melonwood.data.atomic import check_output
    from melonwood.evaluation.external.outputs import predicts_a_quantity
    from melonwood.evaluation.external.score import score_predictions

    check_output(report, file)
    costs = parse_costs(cost, positive)
    for_classes = costs is not None or positive is not None
    if for_classes and given.task == "regression":
        raise InputError("--cost and --positive are for classification, not regression.")
    table, notes = read_file(file, reading, ignore=given.ignore)
    task: Task | None = "classification" if for_classes else given.task
    if task is None and predicts_a_quantity(table, column(table, given.truth)):
        task = "regression"
    roles = Roles(given.truth, given.group, None, given.weight, given.ignore, task)
    problem = pose(table, roles, to_learn=False)
    result = score_predictions(
        problem.X[columns(problem.X, given.models)] if given.models else problem.X,
        problem.y,
        problem.task,
        every=bool(given.models),
        positive=positive,
        costs=costs,
        metric=metric,
        weights=problem.weights,
        groups=problem.groups,
        alpha=alpha,
    )
    options = {"positive": positive, "cost": cost, "metric": metric, "alpha": alpha}
    repeat = command_line("score", file, given, reading, **options)
    result = dataclasses.replace(result, repeat=repeat)
    if as_json:
        details = {"rankings": result.rankings, "confusions": result.confusions}
        console.out_json(result.to_dict() | details)
    else:
        show(result, as_json=False)
    if report:
        from melonwood.report import write_report

        write_report(result, report, reading=notes + problem.notes, title=file.name)
        console.note(f"Wrote {report}.")
