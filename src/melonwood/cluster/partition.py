"""One partition's rows, with all that comes with them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from dask.sizeof import sizeof
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood.data.targets import as_cells, encode_weights


@dataclass(frozen=True, eq=False)
class Partition:
    """Rows to learn from. None of them has weight 0."""

    X: pd.DataFrame
    y: pd.Series
    weights: NDArray[np.float64]
    groups: NDArray[np.uint64] | None  # Hashed, so that all partitions agree without conferring
    times: pd.Series | None = None

    @classmethod
    def of(
        cls, X: pd.DataFrame, y: Any, weights: Any = None, groups: Any = None, times: Any = None
    ) -> "Partition":
        """Check one partition of each of `fit`'s arguments."""
        given = {"y": y, "sample_weight": weights, "groups": groups, "times": times}
        for name, cells in given.items():
            if cells is not None and not cells.index.equals(X.index):
                raise InputError(
                    f"The partitions of X and {name} hold different rows. Take both from one "
                    "Dask DataFrame."
                )
            if cells is not None and (missing := np.asarray(cells.isna()).nonzero()[0]).size:
                raise InputError(
                    f"{name} has a missing value at index {X.index[missing[0]]}. Fill it in, or "
                    "leave such rows out with dropna(subset=...)."
                )
        if groups is not None:
            labels = as_cells(groups, len(X), "groups")
            # One file may hold as 1 what another holds as 1.0.
            plain = labels.to_numpy(np.float64 if labels.dtype.kind == "f" else None)
            whole = plain.dtype.kind in "iu" or (plain.dtype.kind == "f" and not (plain % 1).any())
            groups = pd.util.hash_array(plain.astype(np.int64) if whole else plain)
        times = None if times is None else as_cells(times, len(X), "times")
        rows = cls(X, as_cells(y, len(X)), np.ones(len(X)), groups, times)
        if weights is None:
            return rows
        rows = rows.take(np.flatnonzero(counts := weights.ne(0).to_numpy(bool)))
        if len(rows):
            rows.weights[:] = encode_weights(weights[counts], len(rows))
        return rows

    @classmethod
    def join(cls, parts: list["Partition"]) -> "Partition":
        parts = [part for part in parts if len(part)]
        groups = [part.groups for part in parts if part.groups is not None]
        times = [part.times for part in parts if part.times is not None]
        return cls(
            pd.concat([part.X for part in parts], ignore_index=True),
            pd.concat([part.y for part in parts], ignore_index=True),
            np.concatenate([part.weights for part in parts]),
            np.concatenate(groups) if groups else None,
            pd.concat(times, ignore_index=True) if times else None,
        )

    def __len__(self) -> int:
        return len(self.X)

    def __sizeof__(self) -> int:
        """Dask goes by this when it decides what to move, and what to put on disk."""
        return sum(map(sizeof, (self.X, self.y, self.weights, self.groups, self.times)))

    def take(self, rows: NDArray[np.int64]) -> "Partition":
        groups = None if self.groups is None else self.groups[rows]
        times = None if self.times is None else self.times.iloc[rows]
        return Partition(self.X.iloc[rows], self.y.iloc[rows], self.weights[rows], groups, times)

    def checksum(self) -> int:
        """Tells these rows, in this order, from others, by a few of them."""
        some = slice(None, None, len(self) // 64 + 1)
        cells = (self.X.iloc[some, :64], self.y.iloc[some])
        X, y = (pd.util.hash_pandas_object(part, index=False).to_numpy() for part in cells)
        return hash((len(self), *(X ^ y).tolist()))
