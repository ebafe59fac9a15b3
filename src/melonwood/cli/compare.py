"""`melonwood compare`: cross-validate models on shared folds, and give a verdict."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import melonwood as mw
from melonwood._errors import InputError
from melonwood.cli import console
from melonwood.cli.options import (
    Alpha,
    File,
    Goal,
    Jobs,
    Json,
    Monotone,
    Reading,
    Report,
    Roles,
    Seed,
    Top,
)
from melonwood.cli.scheduler import Scheduler, connected

_STALE_MODEL = 3  # The exit code, so that a script does not go on with the older file.


def compare(
    file: File,
    roles: Roles,
    reading: Reading,
    models: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="Of id3, c45, cart, forest, extra_trees, bagging, linear and boosting. under+, "
            "over+ or smote+ may go before a name, and settings after it: forest:n_estimators=500. "
            "By default c45 (for regression or --monotone, cart), linear, forest and boosting.",
        ),
    ] = None,
    *,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="MODEL", help="Train the advised model, and save it."),
    ] = None,
    goal: Goal,
    monotone: Monotone = None,
    top: Top = None,
    cv: Annotated[
        str | None,
        Option(
            metavar="DESIGN",
            help="A number of folds, repeats by folds (3x10, 5x2), holdout, loo or bootstrap. "
            "By default, folds that suit the size of the table.",
        ),
    ] = None,
    alpha: Alpha = 0.05,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    report: Report = None,
) -> None:
    """Cross-validate models on shared folds, and say which is better if the data can tell.

    With -o, the advised model is trained on all rows and saved, with any cost rule. If none is
    advised, nothing is saved. If an older file is then left in its place, the exit code is 3.
    """
    from melonwood.cli.inputs import monotone_limits, read_dataset
    from melonwood.cli.printing import command_line, show
    from melonwood.evaluation.setup.catalogue import default_models, model_names
    from melonwood.warmup.running import compile_ahead

    names, limits = model_names(models) if models else None, monotone_limits(monotone)
    keywords, notes = read_dataset(file, roles, reading, goal)
    names = names or default_models(keywords["task"], bool(limits))
    keywords |= {"top": top, "cv": cv, "alpha": alpha, "n_jobs": jobs, "random_state": seed}
    if not scheduler:
        compile_ahead(names, keywords["task"], jobs)
    with connected(scheduler):
        result = mw.compare(names, monotone=limits, **keywords)
    for name, why in result.failures.items():
        if "=" in name and "every split" in why:  # A setting is to blame, so the input is wrong.
            raise InputError(f"The model {name!r} {why}.")

    options = {"models": ",".join(names), "top": top, "cv": cv, "alpha": alpha, "seed": seed}
    repeat = command_line("compare", file, roles, goal, reading, monotone=monotone, **options)
    show(result, repeat, as_json, report, f"Predicting {keywords['y'].name} in {file.name}", notes)
    if output and result.recommended:
        mw.save(result.refit(), output)
        console.note(f"Wrote {output}: {result.recommended}, trained on all {result.rows:,} rows.")
    elif output:
        kept = f" The {output} that was there is unchanged." * output.exists()
        console.note(
            f"Nothing was saved, as {result.why_no_advice}.{kept} To train a model all the same, "
            f"use melonwood fit --model {shlex.quote(result.ranked[0])}."
        )
        if kept:
            raise Exit(_STALE_MODEL)
