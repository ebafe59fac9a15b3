"""A path as a user gave it."""

import os
from pathlib import Path


def expanded(path: str | os.PathLike[str]) -> Path:
    """`path` with `~` as the home folder. `Path.expanduser` raises for a file named `~a.csv`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
