"""The errors for wrong input, so that it can be told from a fault of ours."""

import sys
import warnings
from collections.abc import Collection
from typing import Any


class InputError(ValueError):
    """A table, a file or a setting cannot be used. The message gives the cause and the remedy.

    Examples
    --------
    >>> import melonwood as mw
    >>> try:
    ...     mw.DecisionTreeClassifier().fit([[1], [2]], ["no"])
    ... except mw.InputError as error:
    ...     print(error)
    X has 2 rows but y has 1. They must match.
    """


class InputTypeError(InputError, TypeError):
    """Wrong input for which Python's callers expect a `TypeError`."""


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a parameter that is none of `choices`."""
    if value not in list(choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_random_state(seed: Any) -> Any:
    """scikit-learn's generator for a seed, with our error."""
    from sklearn import utils  # The command imports this module before it needs scikit-learn.

    try:
        return utils.check_random_state(seed)
    except ValueError as error:
        raise InputError(error) from None


def warn(message: str) -> None:
    """A warning that points at the user's own call, however deep inside it is raised."""
    level, frame = 2, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("melonwood."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)
