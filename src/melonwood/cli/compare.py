"""`melonwood compare`: cross-validate models on shared folds, and give a verdict."""

import dataclasses
from typing import Annotated

from typer import Option

from melonwood._errors import InputError
from melonwood.cli import console
from melonwood.cli.learning import Alpha, Keep, command_line, read_for_learning, show
from melonwood.cli.options import (
    Cost,
    File,
    Jobs,
    Json,
    Metric,
    Positive,
    Reading,
    Report,
    Roles,
    Seed,
)
from melonwood.cli.scheduler import Scheduler, connected


def compare(
    file: File,
    roles: Roles,
    reading: Reading,
    models: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="Of id3, c45, cart, forest, bagging, linear and boosting. under+, over+ or smote+ "
            "may go before a name, and settings after it: forest:n_estimators=500. By default c45 "
            "(for regression, cart) and forest.",
        ),
    ] = None,
    positive: Positive = None,
    cost: Cost = None,
    metric: Metric = None,
    cv: Annotated[
        str | None,
        Option(
            metavar="DESIGN",
            help="A number of folds, repeats by folds (3x10, 5x2), holdout, loo or bootstrap. "
            "By default, folds that suit the size of the table.",
        ),
    ] = None,
    alpha: Alpha = 0.05,
    keep: Keep = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    report: Report = None,
) -> None:
    """Cross-validate models on shared folds, and say which is better if the data can tell."""
    from melonwood.cli.models import DEFAULTS, recipes
    from melonwood.data.atomic import check_output
    from melonwood.evaluation.compare import compare as compare_models

    check_output(report, file)
    wanted = recipes(models) if models else None
    problem, keywords = read_for_learning(file, roles, reading, positive, cost, keep)
    wanted = wanted or recipes(DEFAULTS[problem.task])
    # The baseline is always shown, and is not among the pairs.
    wanted = [recipe for recipe in wanted if recipe.name != "baseline"] or wanted
    named = {recipe.name: recipe.make(problem.task) for recipe in wanted}
    keywords |= {"metric": metric, "cv": cv, "alpha": alpha, "n_jobs": jobs, "random_state": seed}
    with connected(scheduler):
        result = compare_models(named, problem.X, problem.y, **keywords)
    for recipe in wanted:
        if recipe.settings and "every split" in (why := result.failures.get(recipe.name, "")):
            raise InputError(f"The model {recipe.name!r} {why}.")

    options = {"positive": positive, "cost": cost, "metric": metric, "cv": cv, "alpha": alpha}
    repeat = command_line(
        "compare", file, roles, reading, models=",".join(named), **options, keep=keep, seed=seed
    )
    result = dataclasses.replace(result, repeat=repeat)
    show(result, as_json)
    if report:
        from melonwood.report import write_report

        title = f"Predicting {problem.y.name} in {file.name}"
        write_report(result, report, reading=problem.notes, title=title)
        console.note(f"Wrote {report}.")
