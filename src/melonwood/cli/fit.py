"""`melonwood fit`: train a model, score it honestly, and save it."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import melonwood as mw
from melonwood._errors import InputError
from melonwood.cli import console
from melonwood.cli.options import File, Goal, Jobs, Json, Monotone, Reading, Roles, Seed
from melonwood.cli.scheduler import Scheduler, connected


def fit(
    file: File,
    roles: Roles,
    reading: Reading,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    model: Annotated[
        str,
        Option(
            metavar="NAME",
            help="baseline, id3, c45, cart, linear, forest, extra_trees, bagging or boosting. "
            "under+, over+ or smote+ may go before the name, and settings after it: "
            "forest:n_estimators=500.",
        ),
    ] = "forest",
    *,
    goal: Goal,
    monotone: Monotone = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Train a model, print its score on rows that it did not learn from, and save it.

    With --cost, the saved model predicts the class of least expected cost. With --scheduler, a
    forest or boosting learns from samples of a folder of Parquet files of any size.
    """
    from melonwood.cli.inputs import goal_keywords, monotone_limits, read_dataset
    from melonwood.cli.printing import command_line, show
    from melonwood.evaluation.setup.catalogue import model_names
    from melonwood.warmup.running import compile_ahead

    model = ",".join(model_names([model]))
    running: dict[str, Any] = {"n_jobs": jobs, "random_state": seed}
    running["monotone"] = monotone_limits(monotone)
    with connected(scheduler):
        if scheduler and file.is_dir():
            keywords = _folder_keywords(roles, reading) | goal_keywords(goal)
            fitted, result = mw.train_folder(model, file, **keywords, **running)
        else:
            keywords = read_dataset(file, roles, reading, goal)[0]
            if not scheduler:
                compile_ahead([model], keywords["task"], jobs)
            fitted, result = mw.train(model, **keywords, **running)
    mw.save(fitted, output)
    if result:
        options = {"model": model, "scheduler": scheduler, "seed": seed, "output": output}
        repeat = command_line("fit", file, roles, goal, reading, monotone=monotone, **options)
        show(result, repeat, as_json)
    elif as_json:
        console.out_json({"summary": None})
    console.note(f"Wrote {output}.")


def _folder_keywords(roles: Roles, reading: Reading) -> dict[str, Any]:
    keywords = dataclasses.asdict(roles)
    if (roles.time or "").lower() == "none":
        keywords["time"] = False
    if reading != Reading():
        raise InputError(
            "Workers read columns as the files store them. Without --scheduler, the folder is read "
            "whole and options such as --kind apply. "
            "For coded columns, use --model 'forest:categorical_features=[\"zip\"]'."
        )
    return keywords
