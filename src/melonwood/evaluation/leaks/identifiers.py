"""Telling row numbers and identifiers from real features."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood.data.columns import Coded
from melonwood.data.learning import is_free_text, read_texts
from melonwood.data.time_order import YEARS
from melonwood.data.value_codes import FEWEST_ROWS, ValueCodes, agreement

# "id", "customer_id", "userID", "Unnamed: 0" and "编号", but not "paid" or "heat index".
IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^unnamed: \d+$)|[a-z]I[dD]$|编号$|序号$"
)
# These often name a row number, but also a price index, a row of seats or nitric oxide.
_COUNTER_NAME = re.compile(r"index|row|no\.?|#", re.IGNORECASE)
FREE_TEXT = (
    "it is free text, whose words a model can use only through a vectorizer such as "
    "scikit-learn's TfidfVectorizer"
)


def why_identifier(name: str, column: ValueCodes) -> str | None:
    """Why to leave a column out. Its name matters only if that says it is an identifier."""
    distinct, filled = len(column.values), column.counts[1:].sum()
    named = bool(IDENTIFIER_NAME.search(name) or _COUNTER_NAME.fullmatch(name))
    # A row that was copied shares its identifier, so a telling name is allowed some repeats.
    fewest = min(FEWEST_ROWS, len(column.codes)) if named else FEWEST_ROWS
    unique = distinct >= max(fewest, filled * (0.2 if named else 0.98), len(column.codes) * 0.2)
    if getattr(column.values, "ordered", False) and not named:
        return None
    values = np.asarray(pd.Index(np.asarray(column.values)).infer_objects())
    if pd.api.types.infer_dtype(values) == "string":
        if not (unique or is_free_text(values.tolist(), column.counts[1:])):
            return None
        values = _as_read(column, values)
    elif not unique:
        return None
    if values.dtype == object and isinstance(values[0], str):
        if not named:
            has_words = np.mean([" " in text.strip() for text in values[:1000]]) > 0.5
            return (
                FREE_TEXT
                if has_words
                else "it is text that differs in nearly every row, like an identifier"
            )
    elif not (unique and _are_whole(values)) or (not named and _are_round(values)):
        return None
    elif reason := _why_counter(values.astype(np.int64), filled - distinct):
        return reason
    return "its name and its many values mark it as an identifier" if named else None


def may_be_measured(name: str, column: ValueCodes) -> bool:
    """Whether numbers that look like an identifier could as well be a real feature."""
    values = np.asarray(column.values)
    if values.dtype.kind not in "iuf" or IDENTIFIER_NAME.search(name):
        return False
    if _COUNTER_NAME.fullmatch(name):  # Copying whole rows repeats few numbers, or all alike.
        counts = column.counts[1:]
        return len(counts) < 0.9 * counts.sum() and counts.min() < counts.max()
    low, steps = values.min(), np.diff(np.sort(values))
    are_years = YEARS[0] <= low and values.max() <= YEARS[1]
    # Counting starts at 0 or 1, or else at a large number. Ages and sizes start in between.
    is_scale = (steps == 1).all() and 1 < low < 100
    return bool(not name or low < 0 or are_years or is_scale)


def sorts(column: ValueCodes, target: NDArray[Any] | None) -> bool:
    """Whether the rows were put in order of the target before `column` numbered them."""
    if target is None:
        return False
    filled = column.codes > 0
    steps = np.diff(target[filled][np.asarray(column.values)[column.codes[filled] - 1].argsort()])
    if target.dtype.kind == "f":
        return bool((steps >= 0).all() or (steps <= 0).all())
    # Classes then lie in a few long runs, even if several sorted files were joined.
    return bool(np.count_nonzero(steps) <= (1 - agreement(np.bincount(target))) * len(steps) / 3)


def _as_read(column: ValueCodes, texts: NDArray[Any]) -> NDArray[Any]:
    """The numbers or dates that a model would read in `texts`, or else `texts`."""
    if isinstance(column.values, pd.CategoricalIndex):
        return texts
    try:
        learnt = read_texts({"": Coded(texts.tolist(), column.codes - 1)})
    except InputError:  # Mostly numbers or dates, and the model will say what is wrong.
        return np.full(len(texts), np.nan)
    if not learnt:
        return texts
    described, cells = learnt[""]
    numbers = np.full(len(texts) + 1, np.nan)
    if described.kind == "number":
        numbers[column.codes] = cells
    return numbers[1:]


def _why_counter(numbers: NDArray[np.int64], repeats: int) -> str | None:
    """Judge distinct whole numbers, given in the order of the rows."""
    steps = np.diff(numbers)
    if (np.abs(steps) == 1).all():
        return "it numbers the rows"
    # Measured amounts that lie this close together would repeat by chance, as birthdays do.
    low, high = np.quantile(numbers, [0.25, 0.75])
    step = max(1, np.gcd.reduce(steps))
    chance_repeats = len(numbers) ** 2 / (4 * max((high - low) / step, 1))
    if chance_repeats > 7 + 20 * repeats:
        return "its whole numbers lie close together yet do not repeat, like serial numbers"
    return None


def _are_round(numbers: NDArray[Any]) -> bool:
    """Amounts are often set at round steps, such as 0, 5, 10, but rows are counted in ones."""
    return bool(np.gcd.reduce(numbers.astype(np.int64)) > 1)


def _are_whole(numbers: NDArray[Any]) -> bool:
    if numbers.dtype.kind not in "iuf":
        return False
    # Past 2⁵³ every float is whole, whatever it measures.
    exact = numbers.dtype.kind != "f" or (np.abs(numbers) < 2**53).all()
    return bool(exact and (numbers % 1 == 0).all())
