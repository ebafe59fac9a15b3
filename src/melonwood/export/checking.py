"""Trying an export against its model, on rows made up to be hard."""

import datetime
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from melonwood._errors import InputError
from melonwood.data.columns import Column
from melonwood.data.text.units import DURATION, ZONED
from melonwood.export.program import Program

_ROWS = 200
_ODD = 0.1  # How often a cell is missing, in the half of the rows that have such cells.
_TOLERANCE = 1e-9


def trial_rows(program: Program) -> pd.DataFrame:
    """Values on and just above the thresholds, any level, and missing and unseen ones."""
    rng = np.random.default_rng(0)
    split = np.concatenate([[], *(tree.column[tree.splits] for tree in program.trees)])
    thresholds = np.concatenate([[], *(tree.threshold[tree.splits] for tree in program.trees)])
    order = split.argsort()
    starts, table = split[order].searchsorted(np.arange(len(program.schema.columns) + 1)), {}
    for position, column in program.inputs.items():
        cuts = np.sort(thresholds[order[starts[position] : starts[position + 1]]])
        cells = np.array(_cells(column, cuts[np.isfinite(cuts)], rng), object)
        cells[_ROWS // 2 :][rng.random(_ROWS // 2) < _ODD] = None
        is_number = column.kind == "number" and column.unit != DURATION
        table[column.name] = pd.Series(cells, dtype=float if is_number else object)
    return pd.DataFrame(table)


def _cells(column: Column, cuts: Any, rng: np.random.Generator) -> list[Any]:
    if column.kind == "category" and column.levels:
        is_text = any(isinstance(level, str) for level in column.levels)
        unseen = "an unseen level" if is_text else -987654321
        levels = [*column.levels, None if isinstance(column.levels[0], bool) else unseen]
        return [levels[code] for code in rng.integers(len(levels), size=_ROWS)]
    if column.kind in ("text", "category"):
        return [None] * _ROWS
    if column.kind == "boolean":
        return (rng.random(_ROWS) < 0.5).tolist()
    low, high = column.range or (0.0, 1.0)
    share = rng.random(_ROWS)
    numbers = low * (1 - share) + high * share
    if len(cuts):
        numbers[::2] = rng.choice(np.append(cuts, np.nextafter(cuts, np.inf)), _ROWS // 2)
    if column.unit == DURATION:
        return [datetime.timedelta(seconds=number) for number in numbers.tolist()]
    cells = [column.decode(number) for number in numbers.tolist()]
    return [cell.tz_localize("UTC") for cell in cells] if column.unit == ZONED else cells


def require_agreement(
    model: Any, program: Program, rows: pd.DataFrame, found: tuple[Any, Any], runtime: str
) -> None:
    """Refuse an export whose predictions and probabilities for `rows` are not the model's.

    A classifier's predictions are positions among its classes.
    """
    predictions, probabilities = found
    table, width = rows, len(program.schema.columns)
    if rows.shape[1] < width:  # The other columns of a sparse table are not read.
        cells = csr_array(rows.to_numpy())
        columns = np.array(list(program.inputs))[cells.indices]
        table = csr_array((cells.data, columns, cells.indptr), (len(rows), width))
    with warnings.catch_warnings(action="ignore"):  # Made-up rows may well look odd to the model.
        expected = model.predict(table)
        chances = model.predict_proba(table) if program.decision else expected
    if (decision := program.decision) is None:
        agree = np.abs(predictions - expected) <= _TOLERANCE * np.abs(expected).max()
    else:
        # Rounding may settle a tie either way.
        merits, each = np.array(np.broadcast_arrays(*decision.merits(list(chances.T)))), rows.index
        chosen = (expected[:, None] == decision.classes).argmax(axis=1)
        gaps = np.abs(merits[chosen, each] - merits[predictions, each])
        agree = (gaps <= _TOLERANCE * np.abs(merits).max()) & (np.asarray(predictions) >= 0)
        agree &= (np.abs(probabilities - chances) <= _TOLERANCE).all(axis=1)
    if not agree.all():
        raise InputError(
            f"In {runtime}, the export of this {type(model).__name__} differs from the model on "
            f"{(~agree).sum()} of {len(rows)} trial rows, so it is withheld. Try another format, "
            "or score with melonwood predict."
        )
