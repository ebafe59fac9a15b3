"""`melonwood fit FOLDER --scheduler`: a forest on files that no one process reads whole.

This module imports Dask, so the command imports it only when it is needed.
"""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from dask.base import compute
from dask.delayed import delayed
from sklearn.base import clone

from melonwood._errors import InputError
from melonwood._progress import track
from melonwood._threads import thread_count
from melonwood.cli import console, inputs
from melonwood.cli.costs import parse_costs
from melonwood.cli.models import Recipe
from melonwood.cli.options import Reading, Roles
from melonwood.cluster import read_folder
from melonwood.cluster.frames import partitions
from melonwood.cluster.growing import forget_probe, grow
from melonwood.data.learnt import Digest, LearntRows, digest
from melonwood.data.names import spelling
from melonwood.data.schema import Schema
from melonwood.evaluation.conclusion.comparison import Comparison
from melonwood.evaluation.cost_sensitive import CostSensitive
from melonwood.evaluation.scoring.metrics import choose_metric
from melonwood.evaluation.setup.models import prepared
from melonwood.evaluation.setup.task import pose
from melonwood.evaluation.training import LEAST_COVERAGE, assess
from melonwood.metrics import Costs

_PREVIEW_ROWS, _PREVIEW_CELLS = 50_000, 5_000_000
# More than can pass for classes if the target is a number.
_PREVIEW_LABELS = 25


def fit_folder(
    path: Path,
    recipe: Recipe,
    roles: Roles,
    reading: Reading,
    positive: str | None,
    cost: str | None,
    metric: str | None,
    keep: list[str] | None,
    seed: int,
    jobs: int | None,
) -> tuple[Any, Comparison | None]:
    """The fitted model, and its out-of-bag score on a sample if it has one."""
    _refuse_unsupported(recipe, roles, reading)
    costs = parse_costs(cost, positive)
    if costs or positive is not None:
        roles = dataclasses.replace(roles, task=roles.task or "classification")
    table, read = _survey(path, roles, seed)
    forest = prepared(recipe.make(read.task), seed, thread_count(jobs))
    settings: Any = {"costs": costs, "positive": positive, "keep": inputs.columns(read.X, keep)}
    preview = pose([forest], read.X, read.y, sample_weight=read.weights, **settings)
    choose_metric(metric, preview, {recipe.name: forest})

    X = table[read.X.columns[preview.leaks.kept].tolist()]
    y = table[read.y.name].map_partitions(_like, read.y.dtype, meta=read.y)
    weights, groups = (None if c is None else table[c.name] for c in (read.weights, read.groups))
    if groups is None and preview.leaks.copies is not None:
        console.note("Some rows are copies of others. A tree is not scored on a copy that it saw.")
        groups = X.map_partitions(_row_hashes, meta=(None, np.uint64))
    outcome = grow(forest, partitions(X, y, weights, groups))
    console.note(
        f"Learnt from {outcome.rows:,} rows: each tree from one of {outcome.samples:,} samples of "
        f"{outcome.sample_rows:,}."
        if outcome.sample_rows < outcome.rows
        else f"Learnt from all {outcome.rows:,} rows."
    )

    probe = outcome.probe
    given: Any = {
        "groups": probe.groups,
        "sample_weight": None if weights is None else probe.weights,
    }
    problem = pose([forest], probe.X, probe.y, **given, **settings | {"keep": list(probe.X)})
    leaks = dataclasses.replace(problem.leaks, left_out=preview.leaks.left_out, copies=None)
    problem = dataclasses.replace(problem, leaks=leaks)
    result = None
    if getattr(forest, "oob_coverage_", 0) >= LEAST_COVERAGE:
        if len(probe) < outcome.rows:
            console.note(f"The score is that of a random {len(probe):,} of the rows.")
        result = assess(recipe.name, forest, problem, metric, seed, jobs)
    else:
        console.note(
            "\n".join([*leaks.notes, "There is no honest score: too few rows are out of bag."])
        )
    forget_probe(forest)
    with track("Noting the training rows", None):
        schema = delayed(forest.schema_, traverse=False)
        digests = [delayed(_digest)(part, schema, outcome.rows) for part in X.to_delayed()]
        forest.learnt_rows_ = LearntRows.of(compute(*digests), outcome.rows)
    return _deciding_by(problem.costs, forest), result


def _refuse_unsupported(recipe: Recipe, roles: Roles, reading: Reading) -> None:
    whole = "Without --scheduler, the folder is read whole and"
    if recipe.model != "forest" or recipe.sampler:
        raise InputError(f"Only a plain forest learns from samples. {whole} any model can be used.")
    if roles.time:
        raise InputError(f"Samples cannot be scored in time order. {whole} --time can be used.")
    if reading != Reading():
        raise InputError(
            f"Workers read columns as the files store them. {whole} options such as --kind apply. "
            "For coded columns, use --model 'forest:categorical_features=[\"zip\"]'."
        )


def _survey(folder: Path, roles: Roles, seed: int) -> tuple[Any, inputs.Problem]:
    """The folder's labelled rows as a Dask table, and what a sample of them shows."""
    table = read_folder(folder)
    rows, columns, target = (
        table.divisions[-1] + 1,
        table.columns,
        inputs.column(table, roles.target),
    )
    share = min(_PREVIEW_ROWS, _PREVIEW_CELLS // len(columns)) / rows
    labelled = table.map_partitions(pd.DataFrame.dropna, subset=[target], meta=table._meta)
    with track("Reading a sample", None):
        sample, count = compute(
            labelled.map_partitions(_sample, target, share, seed, meta=table._meta),
            table[target].count(),
        )
    console.note(f"Opened {folder}: {rows:,} rows, {len(columns):,} columns (Parquet).")
    if count < rows:
        console.note(f"Left out {rows - count:,} of {rows:,} rows that have no {target!r}.")
    if len(sample) < count:
        console.note(f"The task and any identifiers are told from {len(sample):,} of the rows.")
    return labelled if count < rows else table, inputs.pose(sample, roles)


def _sample(part: pd.DataFrame, target: str, share: float, seed: int) -> pd.DataFrame:
    """A random share of the rows, and a row of each label, however rare."""
    chosen = np.random.default_rng([seed, *part.index[:1]]).random(len(part)) < share
    chosen[np.flatnonzero(~part[target].duplicated())[:_PREVIEW_LABELS]] = True
    return part[chosen]


def _digest(part: pd.DataFrame, schema: Schema, rows: int) -> Digest:
    return digest(schema.encode(part), rows)


def _like(y: pd.Series, dtype: Any) -> pd.Series:
    """`y`, converted as the sample's target was."""
    return y.map(spelling) if dtype == "str" and y.dtype.kind == "f" else y.astype(dtype)


def _row_hashes(X: pd.DataFrame) -> pd.Series:
    """Equal for copies of a row, though one file may hold as 1 what another holds as 1.0."""
    numbers = dict.fromkeys(X.select_dtypes(["number", "bool"]), float)
    return pd.util.hash_pandas_object(X.astype(numbers), index=False)


def _deciding_by(costs: Costs | None, forest: Any) -> Any:
    if costs is None:
        return forest
    model = CostSensitive(clone(forest), costs)
    model.estimator_, model.costs_ = forest, costs
    return model
