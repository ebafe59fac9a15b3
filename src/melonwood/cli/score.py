"""`melonwood score`: measure and compare predictions that any tool made."""

import dataclasses
from typing import Annotated

import melonwood as mw
from melonwood.cli import console
from melonwood.cli.options import (
    Alpha,
    File,
    Goal,
    Ignore,
    Json,
    Reading,
    Report,
    TaskChoice,
    Top,
    Weight,
    role,
)


@dataclasses.dataclass(frozen=True)
class ScoreRoles:
    """Which column is what, in a file of predictions."""

    truth: Annotated[str, role(help="The column of true values.")]
    models: Annotated[
        list[str] | None,
        role(help="The columns of predictions. By default, all that look like predictions."),
    ] = None
    group: Annotated[str | None, role(help="Rows that share a value count as one in tests.")] = None
    weight: Weight = None
    ignore: Ignore = None
    task: TaskChoice = None


def score(
    file: File,
    roles: ScoreRoles,
    reading: Reading,
    goal: Goal,
    top: Top = None,
    alpha: Alpha = 0.05,
    as_json: Json = False,
    report: Report = None,
) -> None:
    """Measure predictions that any tool made, and test which are better."""
    from melonwood.cli.inputs import goal_keywords, read_file
    from melonwood.cli.printing import command_line, show
    from melonwood.evaluation.setup.roles import split_table

    keywords = goal_keywords(goal)
    table, notes = read_file(file, reading, ignore=roles.ignore)
    X, y, others, left_out = split_table(table, vars(roles) | {"target": roles.truth})
    console.note(*left_out)
    keywords |= others | {"models": roles.models, "task": roles.task, "top": top, "alpha": alpha}
    result = mw.score_predictions(X, y, **keywords)
    repeat = command_line("score", file, roles, goal, reading, top=top, alpha=alpha)
    details = {"rankings": result.rankings, "confusions": result.confusions} if as_json else {}
    show(result, repeat, as_json, report, file.name, notes + left_out, **details)
