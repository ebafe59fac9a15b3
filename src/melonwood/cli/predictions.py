"""A model's predictions for a file, made block by block so that memory does not grow with it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from melonwood._dask import spread_map
from melonwood._errors import InputError
from melonwood._progress import track
from melonwood._wording import counted
from melonwood.data.files.table_file import TableFile
from melonwood.data.learnt import overlap_with
from melonwood.data.notation import relabelled
from melonwood.data.novelty import Novelty
from melonwood.ensemble.forest import RandomForestClassifier

_RESULTS_IN_A_BLOCK = 2_000_000


class Predictions:
    """Tables of the `kept` columns as they were written, and then the model's results."""

    def __init__(self, model: Any, file: TableFile, kept: list[str], strict: bool) -> None:
        self._model, self._file, self._kept, self._strict = model, file, kept, strict
        self._novelty, self._overlap, self._rows = Novelty(model.schema_), overlap_with(model), 0
        classes = model.classes_.tolist() if hasattr(model, "predict_proba") else []
        self._names = ["prediction", *(f"p_{label}" for label in classes)]
        if clash := set(kept) & set(self._names):
            raise InputError(f"--keep cannot copy {clash.pop()!r}: a result has that name.")

    def __iter__(self) -> Iterator[pa.Table]:
        return spread_map(_with_results, self._parts(), (self._model, self._names))

    def _parts(self) -> Iterator[tuple[pa.Table, pd.DataFrame]]:
        """A few rows at a time: the kept columns, and the model's."""
        names, step = self._file.model_names, _RESULTS_IN_A_BLOCK // len(self._names)
        schema = self._model.schema_
        # Each block waits for the next, so that a short file is refused before any row is printed.
        waiting: list[tuple[pa.Table, pd.DataFrame]] = []
        with track("Predicting", None) as advance:
            for block in self._file.blocks(list(dict.fromkeys(names + self._kept))):
                yield from waiting
                table = relabelled(self._file.typed(block, names), schema.names)
                matrix = schema.encode(table)
                self._novelty.add(table, matrix, block.place)
                self._refuse_if_strict(self._novelty.cell_lines())
                if self._overlap:
                    self._overlap.add(matrix)
                kept, starts = block.cells.select(self._kept), range(0, len(block) or 1, step)
                waiting = [(kept.slice(at, step), table.iloc[at : at + step]) for at in starts]
                self._rows += len(block)
                advance(len(block))
        self._refuse_if_strict(self._novelty.column_lines())
        yield from waiting

    def _refuse_if_strict(self, lines: list[str]) -> None:
        if self._strict and lines:
            raise InputError(f"--strict refuses what the model never met. {' '.join(lines)}")

    def notes(self) -> list[str]:
        """How the file was read and what was new in it, once all of it has been predicted."""
        notes = [self._file.summary(self._rows, len(self._file.names)), *self._file.notes.lines()]
        if self._novelty.rows:
            rows = counted(self._novelty.rows, "row")
            notes.append(f"Predicted {rows} that held something new (--strict refuses them):")
            notes += [f"  {line}" for line in self._novelty.cell_lines()]
        if lines := self._novelty.column_lines():
            notes.append("Check these columns, which are unlike training (--strict refuses them):")
            notes += [f"  {line}" for line in lines]
        if share := self._overlap and self._overlap.share():
            percent = 5 * round(20 * share)
            which = "These rows" if percent == 100 else f"About {percent}% of these rows"
            notes.append(
                f"{which} were learnt in training, so their predictions are better than those for "
                "new rows will be. Do not judge the model by them."
            )
        return notes


def _with_results(part: tuple[pa.Table, pd.DataFrame], setup: tuple[Any, list[str]]) -> pa.Table:
    (kept, table), (model, names) = part, setup
    results = _results(model, table) if len(table) else [pa.nulls(0)] * len(names)
    return pa.table(kept.columns + results, kept.column_names + names)


def _results(model: Any, table: pd.DataFrame) -> list[pa.Array]:
    shares = model.predict_proba(table).T if hasattr(model, "predict_proba") else np.empty((0, 0))
    # Other models have rules of their own, for costs or ties. A forest need not be asked twice.
    likeliest = isinstance(model, RandomForestClassifier)
    predicted = model.classes_[shares.argmax(axis=0)] if likeliest else model.predict(table)
    return [pa.array(np.ascontiguousarray(cells)) for cells in (predicted, *shares)]
