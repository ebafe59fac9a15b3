"""The errors for wrong input, so that it can be told from a fault of ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class InputError(ValueError):
    """A table, a file or a setting cannot be used. The message gives the cause and the remedy."""


class InputTypeError(InputError, TypeError):
    """Wrong input for which Python's callers expect a `TypeError`."""


@contextmanager
def _checking_input() -> Iterator[None]:
    try:
        yield
    except TypeError as error:
        raise InputTypeError(error) from None
    except ValueError as error:
        raise InputError(error) from None


def check_scalar(value: Any, name: str, kind: Any, **bounds: Any) -> Any:
    """scikit-learn's check of a number, with our errors."""
    from sklearn import utils  # The command imports this module before it needs scikit-learn.

    with _checking_input():
        return utils.check_scalar(value, name, kind, **bounds)


def check_random_state(seed: Any) -> Any:
    """scikit-learn's generator for a seed, with our errors."""
    from sklearn import utils

    with _checking_input():
        return utils.check_random_state(seed)
