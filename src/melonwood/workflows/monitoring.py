"""Drift in a file, which is read block by block so that memory does not grow with it."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from melonwood._progress import track
from melonwood.data.files.options import Options
from melonwood.data.files.source import Source
from melonwood.data.files.table_file import open_table
from melonwood.data.notation import relabelled
from melonwood.insight.drift.result import Drift, judge, summary_of
from melonwood.insight.drift.sample import Sample
from melonwood.workflows.prediction import renamed

_log = logging.getLogger(__name__)


def drift_file(
    model: Any,
    source: Source,
    *,
    rename: Mapping[str, str] | Iterable[tuple[str, str]] = (),
    **reading: Any,
) -> Drift:
    """`drift` for a file of any length, as `melonwood drift` does.

    Parameters
    ----------
    model : estimator
        A fitted melonwood model.
    source : path or file
        Anything that `read_table` reads. The columns are read as the model learnt them.
    rename : dict, optional
        For some of the model's columns, their names in this file.
    **reading
        The keywords of `read_table`.

    Returns
    -------
    Drift

    Examples
    --------
    >>> import io
    >>> import melonwood as mw
    >>> train = mw.read_table(io.StringIO("sky,play\\n" + "sun,yes\\nrain,no\\n" * 50))
    >>> model = mw.ID3Classifier().fit(train[["sky"]], train["play"])
    >>> mw.drift_file(model, io.StringIO("id,sky\\n" + "7,sun\\n" * 50)).drifted
    ['sky']
    """
    summary, sample = summary_of(model), Sample(model)
    with (
        open_table(source, Options(**reading), renamed(model.schema_, rename)) as file,
        track("Reading", None) as advance,
    ):
        for block in file.blocks(file.model_names):
            sample.add(relabelled(file.typed(block, file.model_names), model.schema_.names))
            advance(len(block))
        _log.info("\n".join([file.summary(sample.rows, len(file.names)), *file.notes.lines()]))
    return judge(model, summary, sample, sample.rows)
