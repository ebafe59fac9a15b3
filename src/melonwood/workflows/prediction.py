"""A model's predictions for a file, made block by block so that memory does not grow with it."""

import dataclasses
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from melonwood._dask import spread_map
from melonwood._errors import InputError
from melonwood._model.intervals import require_intervals
from melonwood._model.parameters import Count, check
from melonwood._model.several_targets import require_one_target
from melonwood._model.wrapper import Wrapper
from melonwood._progress import track
from melonwood._wording import counted
from melonwood.data.atomic import check_output
from melonwood.data.files.options import Options
from melonwood.data.files.source import Source
from melonwood.data.files.table_file import TableFile, open_table
from melonwood.data.learnt import overlap_with
from melonwood.data.names import locate
from melonwood.data.notation import relabelled
from melonwood.data.novelty import Novelty
from melonwood.data.schema import Schema
from melonwood.data.writing import write_blocks
from melonwood.evaluation.setup.roles import columns
from melonwood.insight.contributions import Explainer
from melonwood.insight.drift.watch import Watch
from melonwood.insight.reasons import reasons_in_words
from melonwood.tree.base import SingleTree
from melonwood.workflows.flagging import FLAGGED, Flagging

_RESULTS_IN_A_BLOCK = 2_000_000
_RESULTS_IN_A_SENTENCE = 20  # By the memory that it takes
_log = logging.getLogger(__name__)


def predict_file(
    model: Any,
    source: Source,
    output: str | PathLike[str] | Callable[[Iterator[pa.Table]], object],
    *,
    keep: Iterable[str] | None = None,
    rename: Mapping[str, str] | Iterable[tuple[str, str]] = (),
    strict: bool = False,
    reasons: int | None = None,
    interval: float | None = None,
    top: float | str | None = None,
    positive: Any = None,
    **reading: Any,
) -> list[str]:
    """Predict each row of a file of any length, as `melonwood predict` does.

    The columns are read as the model learnt them, a block at a time. The output has the kept
    columns, `prediction`, `p_<class>` for each class, and any reasons. Several targets each have
    a `prediction_<target>` and `p_<target>_<class>`.

    Parameters
    ----------
    model : estimator
        A fitted melonwood model.
    source : path or file
        Anything that `read_table` reads.
    output : path or callable
        A .csv, .tsv, .csv.gz or .parquet file, which is written whole or not at all. Or a function
        that is given an iterator of Arrow tables, and consumes it.
    keep : list of str, optional
        Columns to copy to the output as they were written, such as an id.
    rename : dict, optional
        For some of the model's columns, their names in this file.
    strict : bool, default=False
        Whether to refuse unseen categories, missing values where training had none, and columns
        that are wholly empty or wholly outside their training range.
    reasons : int, optional
        How many of each row's chief `contributions` to write in words, as `reason_1` and so on. Of
        two classes they explain the positive one, and of more the one that is predicted.
    interval : float, optional
        The coverage of a regressor's `predict_interval`, to be written as `lower` and `upper`.
    top : int, float or str, optional
        How many rows to flag, or what share (0.05 or "5%", rounded down): those of the whole file
        that are likeliest to be `positive`, or that have the highest predicted number. It adds the
        column `flagged`, and leaves `prediction` as it is. The results wait in a temporary file.
    positive : label, optional
        The class that `top` flags. By default the one that the model was trained to flag.
    **reading
        The keywords of `read_table`.

    Returns
    -------
    list of str
        Reasons to doubt the predictions, which are also logged as warnings: values and columns
        that are unlike training, a large `drift`, and rows that the model has learnt.

    Examples
    --------
    >>> import io
    >>> import melonwood as mw
    >>> train = mw.read_table(io.StringIO("sky,play\\nsun,yes\\nrain,no\\n"))
    >>> model = mw.ID3Classifier().fit(train[["sky"]], train["play"])
    >>> blocks = []
    >>> mw.predict_file(model, io.StringIO("id,sky\\n7,sun\\n"), blocks.extend, keep=["id"])
    []
    >>> blocks[0].select(["id", "prediction"]).to_pylist()
    [{'id': '7', 'prediction': 'yes'}]
    """
    if not hasattr(model, "predict") or not hasattr(model, "schema_"):
        raise InputError(f"Predicting a file takes a fitted melonwood model, not {model!r:.80}.")
    if not callable(output):
        check_output(Path(output), Path(source) if isinstance(source, str | PathLike) else None)
        output = partial(write_blocks, path=Path(output))
    schema = renamed(model.schema_, rename)
    names, doubts = _result_names(model), list[str]()
    if interval is not None:
        require_intervals(model, interval)
        names += ["lower", "upper"]
    if top is None and positive is not None:
        raise InputError("--positive names the class for --top to flag, so it needs --top.")
    if top is not None:
        require_one_target(model)
    flagging = None if top is None else Flagging.of(model, top, positive)
    width = len(names)
    if reasons is not None:
        check("reasons", reasons, Count)
        Explainer(model)  # It refuses a model that it cannot explain, before any row is read.
        reasons = min(reasons, len(schema.columns))
        names += [f"reason_{rank + 1}" for rank in range(reasons)]
        width += _RESULTS_IN_A_SENTENCE * reasons
    with open_table(source, Options(**reading), schema) as file:
        kept = columns(file.names, keep)
        if clash := set(kept) & {*names, *[FLAGGED] * bool(flagging)}:
            raise InputError(f"--keep cannot copy {clash.pop()!r}: a result has that name.")
        parts = _checked_parts(model, file, kept, _RESULTS_IN_A_BLOCK // width, strict, doubts)
        asked = _Asked(model, names, interval, reasons, flagging.position if flagging else None)
        blocks = spread_map(_with_results, parts, asked)
        output(flagging.apply(blocks) if flagging else blocks)
    for doubt in doubts:
        _log.warning(doubt)
    return doubts


def renamed(schema: Schema, rename: Mapping[str, str] | Iterable[tuple[str, str]]) -> Schema:
    """`schema` with the names that its columns have in the file."""
    if not (pairs := list(rename.items() if isinstance(rename, Mapping) else rename)):
        return schema
    if not schema.named:
        raise InputError("--rename needs a model with column names. This one goes by position.")
    found = locate([old for old, _ in pairs], schema.names, "column of the model named")
    pairs = [(schema.names[at], new) for at, (_, new) in zip(found, pairs, strict=True)]
    names = {name: name for name in schema.names} | dict(pairs)
    if len(dict(pairs)) < len(set(pairs)) or len(set(names.values())) < len(names):
        raise InputError("--rename must leave each of the model's columns one name of its own.")
    changed = tuple(dataclasses.replace(c, name=names[c.name]) for c in schema.columns)
    units = tuple((names[name], unit) for name, unit in schema.notation.units if name in names)
    notation = dataclasses.replace(schema.notation, units=units)
    return dataclasses.replace(schema, columns=changed, notation=notation)


def _result_names(model: Any) -> list[str]:
    has_classes = hasattr(model, "predict_proba")
    if not (targets := getattr(model, "target_names_", None)):
        classes = model.classes_.tolist() if has_classes else []
        return ["prediction", *(f"p_{label}" for label in classes)]
    pairs = zip(targets, model.classes_, strict=True) if has_classes else ()
    chances = [f"p_{target}_{label}" for target, known in pairs for label in known.tolist()]
    return [f"prediction_{target}" for target in targets] + chances


def _checked_parts(
    model: Any, file: TableFile, kept: list[str], step: int, strict: bool, doubts: list[str]
) -> Iterator[tuple[pa.Table, pd.DataFrame]]:
    """Up to `step` rows at a time: the kept columns, and the model's. Fills `doubts` last."""
    schema, novelty, overlap, rows = model.schema_, Novelty(model.schema_), overlap_with(model), 0
    watch = Watch(model)
    # Each block waits for the next, so that a short file is refused before any row is printed.
    waiting: list[tuple[pa.Table, pd.DataFrame]] = []
    with track("Predicting", None) as advance:
        for block in file.blocks(list(dict.fromkeys(file.model_names + kept))):
            yield from waiting
            table = relabelled(file.typed(block, file.model_names), schema.names)
            matrix = schema.encode(table)
            novelty.add(table, matrix, block.place)
            _refuse(novelty.cell_lines() if strict else [])
            watch.add(table, matrix)
            if overlap:
                overlap.add(matrix)
            cells, starts = block.cells.select(kept), range(0, len(block) or 1, step)
            waiting = [(cells.slice(at, step), table.iloc[at : at + step]) for at in starts]
            rows += len(block)
            advance(len(block))
    _refuse(list(novelty.column_faults().values()) if strict else [])
    yield from waiting
    _log.info("\n".join([file.summary(rows, len(file.names)), *file.notes.lines()]))
    doubts += _doubts(novelty, overlap.share() if overlap else 0)
    doubts += watch.doubts(besides=novelty.column_faults())


def _refuse(novelties: list[str]) -> None:
    if novelties:
        raise InputError(f"--strict refuses what the model never met. {' '.join(novelties)}")


def _doubts(novelty: Novelty, learnt_share: float) -> Iterator[str]:
    if novelty.rows:
        title = f"Predicted {counted(novelty.rows, 'row')} that held something new"
        yield "\n  ".join([f"{title} (--strict refuses them):", *novelty.cell_lines()])
    if lines := novelty.column_faults().values():
        title = "Check these columns, which are unlike training"
        yield "\n  ".join([f"{title} (--strict refuses them):", *lines])
    if far := novelty.far_lines():
        yield "\n  ".join(["Check these cells for typing errors, or codes such as -999:", *far])
    if learnt_share:
        percent = 5 * round(20 * learnt_share)
        which = "These rows" if percent == 100 else f"About {percent}% of these rows"
        yield (
            f"{which} were learnt in training, so their predictions are better than those for "
            "new rows will be. Do not judge the model by them."
        )


class _Asked(NamedTuple):
    model: Any
    names: list[str]  # Of the results
    interval: float | None
    reasons: int | None
    of: int | None  # The position of the class that the reasons speak of, if not the default


def _with_results(part: tuple[pa.Table, pd.DataFrame], asked: _Asked) -> pa.Table:
    (kept, table), names = part, asked.names
    results = _results(table, asked) if len(table) else [pa.nulls(0)] * len(names)
    return pa.table(kept.columns + results, kept.column_names + names)


def _results(table: pd.DataFrame, asked: _Asked) -> list[pa.Array]:
    model, _, interval, reasons, of = asked
    if getattr(model, "target_names_", None):
        chances = np.hstack(model.predict_proba(table)).T if hasattr(model, "classes_") else ()
        return [pa.array(cells.copy()) for cells in (*model.predict(table).T, *chances)]
    proba = model.predict_proba(table).T if hasattr(model, "predict_proba") else np.empty((0, 0))
    if isinstance(model, Wrapper):
        predicted = model.decide(proba.T)
    elif len(proba) and not isinstance(model, SingleTree):  # A tree has its own costs and ties.
        predicted = model.classes_[proba.argmax(axis=0)]
    else:
        predicted = model.predict(table)
    bounds = model.predict_interval(table, interval).T if interval else ()
    results = [pa.array(np.ascontiguousarray(cells)) for cells in (predicted, *proba, *bounds)]
    sentences = reasons_in_words(model, table, predicted, reasons, of) if reasons else ()
    return results + [pa.array(cells, pa.string()) for cells in sentences]
