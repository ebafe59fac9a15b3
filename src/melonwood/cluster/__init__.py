"""Models on tables that no one process can hold. This needs the `dask` extra.

A model's own `fit` and `predict` come here when they are given a Dask table.
"""

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError(
        'Work on a cluster needs Dask. Install it with: pip install "melonwood[dask]"'
    ) from error

from melonwood.cluster.folder import read_folder
from melonwood.cluster.frames import fit, predict

__all__ = ["fit", "predict", "read_folder"]
