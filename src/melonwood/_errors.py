"""The errors for wrong input, so that it can be told from a fault of ours."""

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


def check_random_state(seed: Any) -> Any:
    """scikit-learn's generator for a seed, with our error."""
    from sklearn import utils  # The command imports this module before it needs scikit-learn.

    try:
        return utils.check_random_state(seed)
    except ValueError as error:
        raise InputError(error) from None
