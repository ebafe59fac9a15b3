"""Which class is the positive one, and which class each prediction names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood import limits
from melonwood._errors import InputError
from melonwood.data.names import fold, locate, spelling
from melonwood.data.targets import as_cells, encode_classes, find_class

_YES = {"1", "+1", "true", "t", "yes", "y", "positive", "pos", "是"}
_NO = {"0", "-1", "false", "f", "no", "n", "negative", "neg", "否"}


def positive_class(y: Any, positive: Any = None) -> Any:
    """The class of `y` that precision, recall and costs are about.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        The true classes.
    positive : label, optional
        The caller's choice, matched despite stray spaces and letter case.

    Returns
    -------
    label or None
        `positive` as `y` spells it. If none is given: of a yes-or-no pair (1 and 0, true and
        false, 是 and 否, ...) the yes; of any other pair the rarer class, or the later in sorted
        order if they are as common; and None for three classes or more.

    Examples
    --------
    >>> import melonwood as mw
    >>> mw.metrics.positive_class(["good", "good", "bad"])
    'bad'
    >>> mw.metrics.positive_class(["yes", "yes", "no"])
    'yes'
    """
    classes, codes = read_truth(y)
    return choose_positive(classes, positive, np.bincount(codes))


def choose_positive(classes: list[Any], positive: Any, counts: NDArray[Any] | None = None) -> Any:
    """`positive_class` for sorted classes. Without `counts`, they are taken as equally common."""
    if positive is not None:
        found = find_class(classes, positive)
        if found is None and len(classes) == 1:  # A sample may happen to hold no positive row.
            return positive
        return classes[locate([positive], classes, "class")[0] if found is None else found]
    if len(classes) > 2:
        return None
    if len(classes) == 1 and classes[0] in (0, -1):
        return True if classes[0] is False else 1
    if (yes := affirmative(classes)) is not None:
        return yes
    return classes[0] if counts is not None and counts[0] < counts[-1] else classes[-1]


def affirmative(classes: Sequence[Any]) -> Any:
    """The yes of a yes-or-no pair of classes, or None if they are not such a pair."""
    words = {fold(spelling(label)): label for label in classes}
    if len(classes) == 2 and words.keys() & _NO:
        return next((label for word, label in words.items() if word in _YES), None)
    return None


def read_truth(y: Any) -> tuple[list[Any], NDArray[np.int32]]:
    """The sorted classes of `y`, and each row's position among them."""
    classes, codes = encode_classes(y, None)
    if not len(codes):
        raise InputError("y is empty. There must be at least one row to measure.")
    return classes.tolist(), codes


def read_predictions(
    predicted: Any, classes: list[Any], rows: int, what: str = "predicted"
) -> tuple[list[Any], NDArray[np.intp]]:
    """`classes`, then any that only `predicted` names; and each row's position among them."""
    cells = as_cells(predicted, None, what)
    require_rows(len(cells), rows, what)
    codes, labels = cells.factorize()
    known, positions = list(classes), []
    for label in labels.tolist():
        position = find_class(known, label)
        if position is None:
            _require_plausible(label, known, what)
            position = len(known)
            known.append(label)
        positions.append(position)
    return known, np.array(positions, np.intp)[codes]


def require_rows(count: int, rows: int, what: str) -> None:
    """Refuse `count` values for `rows` true classes."""
    if count != rows:
        raise InputError(f"y has {rows:,} rows but {what} has {count:,}. They must match.")


def _require_plausible(label: Any, classes: list[Any], what: str) -> None:
    if isinstance(label, float) and not label.is_integer():
        raise InputError(
            f"{what} holds {label}, which is not a class. Measure scores with Ranking, or turn "
            "them into classes at a threshold."
        )
    if isinstance(label, str) != isinstance(classes[0], str):
        raise InputError(
            f"{what} holds {label!r}, but y holds classes such as {classes[0]!r}. "
            "Use the same labels for both."
        )
    remedy = f"Check that {what} holds classes, and not an identifier."
    limits.require_within(len(classes) + 1, limits.MAX_CLASSES, "classes", remedy)
