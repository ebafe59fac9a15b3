"""Training a model on a folder of files that no one process reads whole.

Dask is an extra, so it is imported inside the functions.
"""

import dataclasses
import logging
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import clone

from melonwood._errors import InputError
from melonwood._model.classifier import ProbabilityMixin
from melonwood._progress import track
from melonwood._threads import thread_count
from melonwood.boosting.base import Boosting
from melonwood.data.learnt import LearntRows, digest
from melonwood.data.names import spelling
from melonwood.ensemble.forest.base import Forest
from melonwood.evaluation.conclusion.comparison import Comparison
from melonwood.evaluation.cost_sensitive import CostSensitive
from melonwood.evaluation.leaks import Leaks
from melonwood.evaluation.scoring.metrics import choose_metric
from melonwood.evaluation.setup.catalogue import make_model
from melonwood.evaluation.setup.models import as_seed, prepared, task_type
from melonwood.evaluation.setup.monotone import kept_with, read_limits, with_limits
from melonwood.evaluation.setup.roles import column, columns, split_table
from melonwood.evaluation.setup.target import read_target
from melonwood.evaluation.setup.task import build_task
from melonwood.evaluation.training import LEAST_COVERAGE, assess, warn_of_no_score
from melonwood.metrics import Costs

_log = logging.getLogger(__name__)
_PREVIEW_ROWS, _PREVIEW_CELLS = 50_000, 5_000_000
# More than can pass for classes if the target is a number.
_PREVIEW_LABELS = 25


def train_folder(
    model: Any,
    folder: str | PathLike[str],
    target: str,
    *,
    group: str | None = None,
    time: str | Literal[False] | None = None,
    weight: str | None = None,
    ignore: Iterable[str] | None = None,
    keep: Iterable[str] | None = None,
    task: str | None = None,
    metric: Any = None,
    costs: Costs | None = None,
    positive: Any = None,
    monotone: Mapping[str, Any] | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> tuple[Any, Comparison | None]:
    """`train` a forest or a booster on samples of a folder of Parquet files of any size.

    This needs the `dask` extra, and works on the current Dask client if there is one. The task and
    the identifiers are told from a sample, and each decision is logged.

    Parameters
    ----------
    model : str or estimator
        "forest" or "boosting", with any settings, or such an estimator, which is not changed.
    folder : str or path
        A folder that every worker can read.
    target : str
        The column to predict. Rows that have no value in it are left out.
    group, weight : str, optional
        The column whose values mark rows that stay together, and that of the rows' weights.
    time : str or False, optional
        The column in whose order the model is scored, on later rows than were learnt. By default,
        any date that the rows are sorted by. False scores them out of bag all the same.
    ignore, keep : list of str, optional
        Columns to leave out, and columns to use though they look like identifiers.
    task : {"classification", "regression"}, optional
        For a model given by name. By default `infer_task` tells.
    metric : str or scorer, optional
        What to score by, as in `compare`.
    costs : Costs, optional
        The model then predicts the class of least expected cost.
    positive : label, optional
        The class to flag. By default `metrics.positive_class` chooses it.
    monotone : dict, optional
        Limits by column name, such as `{"rate": "+", "income": "-"}`: the prediction, or the
        positive class's probability, never falls as a "+" column rises, nor rises with a "-" one.
    n_jobs : int, optional
        The cores to use, by default all.
    random_state : int, default=0
        Seeds the sample, and a model that has no seed of its own.

    Returns
    -------
    model : estimator
        The fitted model; with `costs`, inside a `CostSensitive`.
    result : Comparison or None
        Its score on a sample of the rows that it held out. None if it held out too few. With
        dates, it is that of `evaluate` on such a sample.

    Examples
    --------
    >>> import tempfile
    >>> import melonwood as mw
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mw.datasets.load_credit().to_parquet(f"{folder}/part.parquet")
    ...     model, result = mw.train_folder("forest:n_estimators=20", folder, "Status")
    >>> model.target_name_, result.design
    ('Status', 'out-of-bag predictions')
    """
    from melonwood.cluster.boosting import boost
    from melonwood.cluster.frames import partitions
    from melonwood.cluster.growing import grow

    name, seed = model if isinstance(model, str) else type(model).__name__, as_seed(random_state)
    table, sample = _survey(folder, target, seed)
    roles = {"target": target, "group": group, "weight": weight, "ignore": ignore}
    some_X, some_y, others, _ = split_table(sample, roles)
    implied = None if costs is None and positive is None else "classification"
    task = (task or implied) if isinstance(model, str) else task_type([model])
    some_y, task, decision = read_target(some_y, task)
    _log.info(decision)
    model = make_model(model, task) if isinstance(model, str) else model
    if not isinstance(model, Forest | Boosting):
        raise InputError(
            "Only a plain forest or boosting learns from samples. Without --scheduler (in Python, "
            "with read_table and train), the folder is read whole and any model can be used."
        )
    limits = read_limits(monotone, some_X)
    options: Any = {"costs": costs, "positive": positive}
    options["keep"] = kept_with(columns(some_X, keep), limits)
    options["time"] = column(some_X, time) if time else time
    preview = build_task([model], some_X, some_y, **others, **options)
    choose_metric(metric, preview, {name: model})
    limited, promise = with_limits({name: model}, limits, preview)
    model = prepared(limited[name], seed, thread_count(n_jobs))
    if promise:  # The limits are on this class, whichever another sample would choose.
        options["positive"] = preview.positive
        _log.info(*promise)

    for note in Leaks([], preview.leaks.left_out).notes:
        _log.warning(note)
    X = table[some_X.columns[preview.leaks.kept].tolist()]
    y = table[some_y.name].map_partitions(_like, some_y.dtype, meta=some_y)
    group = group or preview.leaks.subject
    weights, groups = (None if c is None else table[column(table, c)] for c in (weight, group))
    if groups is None and preview.leaks.copies is not None:
        _log.info("Some rows are copies of others. A tree is not scored on a copy that it saw.")
        groups = X.map_partitions(_row_hashes, meta=(None, np.uint64))
    learn, times = grow if isinstance(model, Forest) else boost, None
    if learn is boost and time is not None:  # Equal times say that there is no order.
        times = table[options["time"]] if time else y.isna()
    outcome = learn(model, partitions(X, y, weights, groups, times), some_y.name)
    rows, some = f"{outcome.rows:,} rows", f"{outcome.sample_rows:,}"
    if outcome.sample_rows == outcome.rows:
        _log.info(f"Learnt from all {rows}.")
    elif learn is boost:
        _log.info(f"Learnt from a sample of {some} of the {rows}.")
    else:
        _log.info(
            f"Learnt from {rows}: each tree from one of {outcome.samples:,} samples of {some}."
        )

    held, result = outcome.validation, None
    options |= {
        "keep": list(held.X),
        "sample_weight": held.weights if np.ptp(held.weights) else None,
    }
    scored = build_task([model], held.X, held.y, groups=held.groups, **options)
    scored = dataclasses.replace(scored, leaks=dataclasses.replace(scored.leaks, copies=None))
    is_sample = len(held) < outcome.rows
    if scored.timeline or scored.dates:  # Out of bag, a row is judged by trees that saw its future.
        if is_sample:
            _log.info(
                f"The table has dates, so the score is that of models trained on a random "
                f"{len(held):,} of the rows. The saved one learnt from more."
            )
        try:
            result = assess(name, limited[name], scored, metric, seed, n_jobs)
        except InputError as error:  # The model is still sound.
            warn_of_no_score(scored, str(error))
    elif outcome.out_of_bag is not None and getattr(model, "oob_coverage_", 1) >= LEAST_COVERAGE:
        if is_sample:
            _log.info(f"The score is that of a random {len(held):,} of the rows.")
        result = assess(name, model, scored, metric, seed, n_jobs, outcome.out_of_bag)
    else:
        fixed = "With n_estimators given, boosting holds out no rows."
        warn_of_no_score(scored, fixed if learn is boost else "Too few rows are out of bag.")
    result = result and dataclasses.replace(result, left_out=list(preview.leaks.left_out))
    model.learnt_rows_ = _learnt_rows(X, model, outcome.rows)
    if isinstance(model, ProbabilityMixin):
        model.positive_ = scored.positive
    if scored.costs is None:
        return model, result
    deciding = CostSensitive(clone(model), scored.costs)
    deciding.estimator_, deciding.costs_ = model, scored.costs
    return deciding, result


def _survey(folder: str | PathLike[str], target: str, seed: int) -> tuple[Any, pd.DataFrame]:
    """The folder's labelled rows as a Dask table, and a sample of them."""
    from dask.base import compute
    from dask.dataframe.dispatch import make_meta

    from melonwood.cluster import read_folder

    table = read_folder(folder)
    rows, width, target = table.divisions[-1] + 1, len(table.columns), column(table, target)
    share, meta = min(_PREVIEW_ROWS, _PREVIEW_CELLS // width) / rows, make_meta(table)
    labelled = table.map_partitions(pd.DataFrame.dropna, subset=[target], meta=meta)
    with track("Reading a sample", None):
        sampled = labelled.map_partitions(_sample, target, share, seed, meta=meta)
        sample, count = compute(sampled, table[target].count())
    _log.info(f"Opened {folder}: {rows:,} rows, {width:,} columns (Parquet).")
    if count < rows:
        _log.warning(f"Left out {rows - count:,} of {rows:,} rows that have no {target!r}.")
    if len(sample) < count:
        _log.info(f"The task and any identifiers are told from {len(sample):,} of the rows.")
    return labelled if count < rows else table, sample


def _sample(part: pd.DataFrame, target: str, share: float, seed: int) -> pd.DataFrame:
    """A random share of the rows, and a row of each label, however rare."""
    chosen = np.random.default_rng([seed, *part.index[:1]]).random(len(part)) < share
    chosen[np.flatnonzero(~part[target].duplicated())[:_PREVIEW_LABELS]] = True
    return part[chosen]


def _learnt_rows(X: Any, model: Forest | Boosting, rows: int) -> LearntRows:
    from dask.base import compute
    from dask.delayed import delayed

    schema = delayed(model.schema_, traverse=False)
    digests = [delayed(digest)(schema.encode(part), rows) for part in X.to_delayed()]
    with track("Noting the training rows", None):
        return LearntRows.of(compute(*digests), rows)


def _like(y: pd.Series, dtype: Any) -> pd.Series:
    """`y`, converted as the sample's target was."""
    is_spelt = pd.api.types.is_string_dtype(dtype) and y.dtype.kind == "f"
    return y.map(spelling) if is_spelt else y.astype(dtype)


def _row_hashes(X: pd.DataFrame) -> pd.Series:
    """Equal for copies of a row, though one file may hold as 1 what another holds as 1.0."""
    numbers = dict.fromkeys(X.select_dtypes(["number", "bool"]), float)
    return pd.util.hash_pandas_object(X.astype(numbers), index=False)
