"""Finding models' predictions among the columns of a table that any tool wrote.

The rule: numbers under a name that ends in a class are for that class, and columns that differ
only in their class and add up to 1 are one model's. No other word of the name decides the class.
"""

import itertools
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from melonwood import limits
from melonwood._errors import InputError
from melonwood._wording import listed
from melonwood.data.targets import find_class
from melonwood.evaluation.leaks import find_leaks

# The last word of "forest_prob_" or "P(" says what the numbers are. The rest names the model.
_LAST_WORD = re.compile(r"[\W_]*[^\W_]+[\W_]*$")
_PREDICTED = re.compile(r"(?:(.*?)[\W_])??pred[a-z]*(?:_class)?", re.IGNORECASE)
_UNNAMED = "prediction"
_BOUNDS = "lower", "upper"  # `predict --interval` writes these beside the prediction.


@dataclass
class Output:
    """The columns that hold one model's predictions."""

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
        is_interval = not every and {_UNNAMED, *_BOUNDS} <= set(numbers)
        outputs = {name: Output(name) for name in numbers if not (is_interval and name in _BOUNDS)}
    else:
        outputs = _probability_sets(numbers, classes)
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


def states_its_class(name: str) -> bool:
    """Whether a name that ends in a class has our own form, `p_<class>`, and so surely means it."""
    return "_p_" in f"_{name}"


def predicts_a_quantity(table: pd.DataFrame, y: pd.Series) -> bool:
    """Whether a truth that might be classes, such as stars, is predicted by fractions alone."""
    numbers = table.select_dtypes("number", exclude="timedelta")
    classes = y.unique().tolist() if y.dtype.kind in "iuf" else []
    if not 2 < len(classes) <= limits.MAX_CLASSES or _probability_sets(numbers, classes):
        return False
    fractions = any((cells % 1 > 0).any() for _, cells in numbers.items())
    return fractions and not any(_holds_classes(cells, classes) for _, cells in numbers.items())


def _probability_sets(numbers: pd.DataFrame, classes: list[Any]) -> dict[str, Output]:
    """By model, the columns that differ only in their class and add up to 1."""
    sets: dict[str, dict[Any, str]] = {}
    for name in numbers:
        prefix, label = _split(name, classes)
        if label is not None:
            sets.setdefault(prefix, {})[label] = name
    whole = {
        prefix: Output(scores=scores)
        for prefix, scores in sets.items()
        if len(scores) > 1
        and any(label in classes for label in scores)
        # They may be rounded.
        and (numbers[list(scores.values())].sum(axis=1, skipna=False) - 1).abs().max()
        <= 0.006 * len(scores)
    }
    named = {_model_of(prefix): output for prefix, output in whole.items()}
    return named if len(named) == len(whole) else {p.rstrip("_. "): o for p, o in whole.items()}


def _add_single_columns(
    outputs: dict[str, Output], table: pd.DataFrame, classes: list[Any], every: bool
) -> None:
    predicted = {
        name: (match[1] or _UNNAMED) if (match := _PREDICTED.fullmatch(name)) else name
        for name in table
        if _holds_classes(table[name], classes)
    }
    numbers = table.drop(columns=list(predicted)).select_dtypes("number", exclude="timedelta")
    if len(classes) == 2:
        # Whole numbers beside other predictions are more likely an age or a count than a score.
        scores = [name for name, cells in numbers.items() if every or (cells % 1 > 0).any()]
        names = {
            n: _split(n, classes) for n in (scores if scores or predicted or outputs else numbers)
        }
        prefixes = Counter(prefix for prefix, label in names.values() if label is not None)
        for name, (prefix, label) in names.items():
            # "model_0" and "model_1" that do not add up to 1 are two models, not two classes.
            is_for_class = label in classes and (prefixes[prefix] == 1 or states_its_class(name))
            model = _model_of(prefix)
            joins = is_for_class and model in predicted.values() and model not in outputs
            outputs[model if joins else name] = Output(
                scores={label if is_for_class else None: name}
            )
    for name, model in predicted.items():
        joins = model in outputs and outputs[model].predicted is None
        outputs.setdefault(model if joins else name, Output()).predicted = name


def _model_of(prefix: str) -> str:
    return _LAST_WORD.sub("", prefix) or _UNNAMED


def _split(name: str, classes: list[Any]) -> tuple[str, Any]:
    """The start of a name, and the class that it ends in: one of `classes`, a new one, or None."""
    bare = name.rstrip(")]")
    starts = [0, *(mark.end() for mark in re.finditer(r"[\W_]", bare))]
    for start, text in itertools.product(starts, (name, bare)):
        if (position := find_class(classes, text[start:])) is not None:
            return name[:start], classes[position]
    start = f"_{name}".index("_p_") + 2 if states_its_class(name) else starts[-1]
    prefix, last = name[:start], bare[start:]
    if isinstance(classes[0], str):
        return prefix, last if prefix else None
    return prefix, int(last) if prefix and last.isdecimal() else None


def _holds_classes(cells: pd.Series, classes: list[Any]) -> bool:
    fractions = cells.value_counts(normalize=True)
    is_number = cells.dtype.kind in "iuf"
    if len(fractions) > 2 * len(classes) + 10 or (is_number and (fractions.index % 1 > 0).any()):
        return False
    known = [find_class(classes, label) is not None for label in fractions.index.tolist()]
    # A model may predict a class that these rows lack, but 0 to 5 for two classes is a score.
    return all(known) if is_number and len(classes) == 2 else fractions[known].sum() >= 0.5


def _used(outputs: dict[str, Output]) -> list[str]:
    return [name for output in outputs.values() for name in output.columns]


def _require_complete(cells: pd.Series) -> None:
    wrong = ~np.isfinite(cells.astype(float)) if cells.dtype.kind in "iuf" else cells.isna()
    if wrong.any():
        row = wrong.idxmax() if cells.index.dtype.kind == "i" else wrong.argmax()
        raise InputError(
            f"Column {cells.name!r} has no usable prediction in data row {row + 1:,}. "
            "Scoring only the other rows could flatter it: fill it in, remove the row, or leave "
            "the column out."
        )
