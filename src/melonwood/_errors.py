"""The error for wrong input, so that it can be told from a fault of ours."""


class InputError(ValueError):
    """A table, a file or a setting cannot be used. The message gives the cause and the remedy."""
