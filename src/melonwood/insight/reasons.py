"""Each row's chief reasons, in words."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._threads import slices
from melonwood._wording import decimals_for, figure
from melonwood.data.calendar import Part
from melonwood.data.schema import Schema
from melonwood.insight.contributions import Explainer, chief_reasons, measure
from melonwood.insight.inspected import encode_truth


def reasons_in_words(
    model: Any, X: Any, predicted: Any, n: int, of: int | None = None
) -> NDArray[np.object_]:
    """`n` by rows: sentences, or None past a row's last reason.

    Of two classes they speak of the positive one, and of more of the one that was `predicted`. `of`
    is the position of another class to speak of.
    """
    explainer = Explainer(model)
    matrix, data, classes = model.encode(X), explainer.cells(X), explainer.classes
    if (position := explainer.positive if of is None else of) is None:
        positions = encode_truth(predicted, classes, len(data))
    else:
        positions = np.full(len(data), position)
    scores = [
        measure(explainer.unit, one) for one in ([None] if classes is None else classes.tolist())
    ]
    units = dict(model.schema_.notation.units)
    sentences = np.full((n, len(data)), None, object)
    for rows in slices(len(data), explainer.rows_at_once):
        values = explainer.values(matrix[rows], positions[rows])
        found = chief_reasons(values, data.iloc[rows], n, "both")
        places = found["row"].to_numpy() + rows.start
        columns = data.columns.get_indexer(found["column"])
        notes = _notes(model.schema_, matrix, places, columns)
        parts = found["column"], found["value"], notes, positions[places], found["contribution"]
        sentences[found["rank"].to_numpy() - 1, places] = [
            f"{cell_text(column, cell, units.get(column, ''))}{note} "
            f"{'raises' if amount > 0 else 'lowers'} {scores[position]} "
            f"by {figure(abs(amount), decimals_for(amount, 2))}"
            for column, cell, note, position, amount in zip(*map(list, parts), strict=True)
        ]
    return sentences


def _notes(schema: Schema, matrix: Any, rows: Any, columns: Any) -> NDArray[np.object_]:
    """What a cell does not show: that its category is unseen, or the weekday that is used."""
    levels = schema.level_counts[columns]
    is_unseen = (levels > 0) & (matrix[rows, columns] == levels) if levels.any() else levels > 0
    notes = np.where(is_unseen, " (unseen)", "").astype(object)
    for at in range(len(schema.columns), len(schema.features)):
        if isinstance(part := schema.features[at], Part) and part.cycle == "weekday":
            here = np.flatnonzero((columns == schema.sources[at]) & ~np.isnan(matrix[rows, at]))
            notes[here] = [f" ({part.decode(code)})" for code in matrix[rows[here], at]]
    return notes


def cell_text(column: str, cell: Any, unit: str = "") -> str:
    """Such as "Income = 80", "Rate = 13.5%" or "Income (missing)"."""
    if pd.isna(cell):
        return f"{column} (missing)"
    if isinstance(cell, float | np.floating) and unit == "%":
        cell = f"{100 * cell:z.7g}%"
    elif isinstance(cell, float | np.floating):
        # Seven digits hide the noise of single precision, but a long whole number is shown whole.
        cell = f"{cell:.0f}" if 1e7 <= abs(float(cell)) < 1e16 else f"{cell:z.7g}"
    elif isinstance(cell, pd.Timestamp):
        cell = str(cell).removesuffix(" 00:00:00")
    return f"{column} = {cell}"
