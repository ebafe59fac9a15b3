"""Finding models' predictions among the columns of a table that any tool wrote."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from melonwood import limits
from melonwood._errors import InputError
from melonwood._wording import listed
from melonwood.data.targets import find_class
from melonwood.evaluation.leaks import find_leaks

# "p_bad", "forest_prob_bad", ".pred_bad" and "P(bad)": a model's name, if any, and then a class.
_OF_A_CLASS = re.compile(
    r"(?:(.*?)[\W_])??(?:p|prob|proba|probability|pred)[_ .:=(\[]+(.+?)[)\]]?", re.IGNORECASE
)
_OF_ANY_CLASS = re.compile(
    r"(?:(.*?)[\W_])??(?:prediction|predicted|pred|pred_class)", re.IGNORECASE
)
_UNNAMED = "prediction"


@dataclass
class Output:
    """The columns that hold what one model says."""

    predicted: str | None = None  # Classes or, in regression, numbers.
    scores: dict[Any, str] = field(default_factory=dict)  # By class; None: for the positive one.

    @property
    def columns(self) -> list[str]:
        return [*filter(None, [self.predicted]), *self.scores.values()]


def find_outputs(
    table: pd.DataFrame, classes: list[Any] | None, every: bool
) -> tuple[dict[str, Output], list[str]]:
    """Each model's columns, and a note on the rest. With `every`, each column must be a model's."""
    identifiers = {} if every else find_leaks(table).left_out
    usable = table.drop(columns=list(identifiers)).dropna(axis=1, how="all")
    numbers = usable.select_dtypes("number", exclude="timedelta")
    if classes is None:
        outputs = {name: Output(name) for name in numbers}
    else:
        outputs = dict(_probability_sets(numbers, classes))
        _add_single_columns(outputs, usable.drop(columns=_used(outputs)), classes, every)
    unused = [repr(name) for name in table.columns.drop(_used(outputs))]
    if not outputs or (every and unused):
        wanted = "numbers" if classes is None else f"the classes {listed(map(repr, classes))}"
        others = "" if classes is None else ", or their probabilities in columns named p_<class>"
        raise InputError(
            f"Found no predictions in {listed(unused, 'or')}. They must be {wanted}{others}."
        )
    for name in _used(outputs):
        _require_complete(table[name])
    return outputs, [f"Not taken for predictions: {listed(unused)}."] if unused else []


def predicts_a_quantity(table: pd.DataFrame, truth: str) -> bool:
    """Whether a truth that might be classes, such as stars, is predicted by fractions alone."""
    numbers = table.select_dtypes("number", exclude="timedelta")
    classes = numbers.pop(truth).dropna().unique().tolist() if truth in numbers else []
    if not 2 < len(classes) <= limits.MAX_CLASSES or any(_probability_sets(numbers, classes)):
        return False
    fractions = any((cells % 1 > 0).any() for _, cells in numbers.items())
    return fractions and not any(_holds_classes(cells, classes) for _, cells in numbers.items())


def _probability_sets(numbers: pd.DataFrame, classes: list[Any]) -> Iterator[tuple[str, Output]]:
    """Columns that each name a class, and that add up to 1."""
    sets: dict[str, dict[Any, str]] = {}
    for name in numbers:
        model, label = _parse(name, classes)
        if label is not None:
            sets.setdefault(model, {})[label] = name
    for model, scores in sets.items():
        if len(scores) > 1 and any(label in classes for label in scores):
            totals = numbers[list(scores.values())].sum(axis=1, skipna=False).dropna()
            if np.allclose(totals, 1, atol=0.006 * len(scores)):  # They may be rounded.
                yield model, Output(scores=scores)


def _add_single_columns(
    outputs: dict[str, Output], table: pd.DataFrame, classes: list[Any], every: bool
) -> None:
    predicted = {name: _model_of(name) for name in table if _holds_classes(table[name], classes)}
    numbers = table.drop(columns=list(predicted)).select_dtypes("number", exclude="timedelta")
    if len(classes) == 2:
        # Whole numbers beside other predictions are more likely an age or a count than a score.
        scores = [name for name, cells in numbers.items() if every or (cells % 1 > 0).any()]
        for name in scores if scores or predicted or outputs else numbers:
            model, label = _parse(name, classes)
            label = label if label in classes else None
            joins = label is not None and model in predicted.values() and model not in outputs
            outputs[model if joins else name] = Output(scores={label: name})
    for name, model in predicted.items():
        joins = model in outputs and outputs[model].predicted is None
        outputs.setdefault(model if joins else name, Output()).predicted = name


def _model_of(name: str) -> str:
    """The model that a column of predicted classes belongs to."""
    match = _OF_ANY_CLASS.fullmatch(name)
    return (match[1] or _UNNAMED) if match else name


def _parse(name: str, classes: list[Any]) -> tuple[str, Any]:
    """The model and the class that a column's name speaks of. The class may be None, or new."""
    match = _OF_A_CLASS.fullmatch(name)
    model, label = (match[1], match[2]) if match else (None, name)
    if (position := find_class(classes, label)) is not None:
        return model or _UNNAMED, classes[position]
    if match and not isinstance(classes[0], str):
        return model or _UNNAMED, int(label) if label.isdecimal() else None
    return model or _UNNAMED, label if match else None


def _holds_classes(cells: pd.Series, classes: list[Any]) -> bool:
    shares = cells.value_counts(normalize=True)
    is_number = cells.dtype.kind in "iuf"
    if len(shares) > 2 * len(classes) + 10 or (is_number and (shares.index % 1 > 0).any()):
        return False
    known = [find_class(classes, label) is not None for label in shares.index.tolist()]
    # A model may predict a class that these rows lack, but 0 to 5 for two classes is a score.
    return all(known) if is_number and len(classes) == 2 else shares[known].sum() >= 0.5


def _used(outputs: dict[str, Output]) -> list[str]:
    return [name for output in outputs.values() for name in output.columns]


def _require_complete(cells: pd.Series) -> None:
    wrong = ~np.isfinite(cells.astype(float)) if cells.dtype.kind in "iuf" else cells.isna()
    if wrong.any():
        raise InputError(
            f"Column {cells.name!r} has no usable prediction in data row {wrong.idxmax() + 1:,}. "
            "Scoring only the other rows could flatter it: fill it in, remove the row, or leave "
            "the column out."
        )
