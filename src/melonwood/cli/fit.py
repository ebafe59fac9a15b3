"""`melonwood fit`: train a model, score it honestly, and save it."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from melonwood._errors import InputError
from melonwood.cli import console
from melonwood.cli.learning import Keep, command_line, read_for_learning, show
from melonwood.cli.options import Cost, File, Jobs, Json, Metric, Positive, Reading, Roles, Seed
from melonwood.cli.scheduler import Scheduler, connected

if TYPE_CHECKING:
    from melonwood.cli.models import Recipe
    from melonwood.evaluation.conclusion.comparison import Comparison


def fit(
    file: File,
    roles: Roles,
    reading: Reading,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    model: Annotated[
        str,
        Option(
            metavar="NAME",
            help="baseline, id3, c45, cart, forest or bagging. under+, over+ or smote+ may go "
            "before the name, and settings after it: forest:n_estimators=500.",
        ),
    ] = "forest",
    positive: Positive = None,
    cost: Cost = None,
    metric: Metric = None,
    keep: Keep = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Train a model, print its out-of-bag or cross-validated score, and save it.

    With --cost, the saved model predicts the class of least expected cost. With --scheduler, a
    forest learns from a folder of Parquet files of any size, each tree from a sample of its rows.
    """
    from melonwood.cli.models import CHALLENGERS, MODELS, recipes
    from melonwood.data.atomic import check_output
    from melonwood.storage import save

    check_output(output, file)
    recipe, *others = recipes([model])
    if others:
        raise InputError("fit trains one model. To choose among several, use melonwood compare.")
    if MODELS[recipe.model].module == CHALLENGERS:
        raise InputError(
            f"{recipe.model} is scikit-learn's, and is for compare only: a model file cannot hold "
            "it. Fit a forest, or train it with scikit-learn."
        )
    with connected(scheduler):
        if scheduler and file.is_dir():
            from melonwood.cli.fit_folder import fit_folder as learn
        else:
            learn = _fit_file
        fitted, result = learn(
            file, recipe, roles, reading, positive, cost, metric, keep, seed, jobs
        )
    save(fitted, output)
    if result:
        options = {"model": recipe.name, "positive": positive, "cost": cost, "metric": metric}
        options |= {"scheduler": scheduler}
        repeat = command_line(
            "fit", file, roles, reading, **options, keep=keep, seed=seed, output=output
        )
        show(dataclasses.replace(result, repeat=repeat), as_json)
    elif as_json:
        console.out_json({"summary": None})
    console.note(f"Wrote {output}.")


def _fit_file(
    path: Path,
    recipe: "Recipe",
    roles: Roles,
    reading: Reading,
    positive: str | None,
    cost: str | None,
    metric: str | None,
    keep: list[str] | None,
    seed: int,
    jobs: int | None,
) -> "tuple[Any, Comparison | None]":
    """The model fitted on the whole table, and its score if it has an honest one."""
    from melonwood.evaluation.scoring.metrics import choose_metric
    from melonwood.evaluation.setup.task import pose
    from melonwood.evaluation.training import assess, train

    read, keywords = read_for_learning(path, roles, reading, positive, cost, keep)
    estimator = recipe.make(read.task)
    problem = pose([estimator], read.X, read.y, **keywords)
    choose_metric(metric, problem, {recipe.name: estimator})  # A typing error should cost no wait.
    fitted = train(estimator, problem, seed, jobs)
    try:
        result = assess(recipe.name, fitted, problem, metric, seed, jobs)
    except InputError as error:  # Such as a class too rare to be split. The model is still sound.
        console.note("\n".join([*problem.leaks.notes, f"There is no honest score. {error}"]))
        result = None
    return fitted, result
