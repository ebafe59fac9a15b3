"""The least cost that a ranking can reach, for every mix of costs and class shares."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from melonwood._result import Result


@dataclass(frozen=True, repr=False, eq=False)
class CostCurve(Result):
    """The lower envelope of the lines from (0, FPR) to (1, FNR), one for each threshold.

    Attributes
    ----------
    x : ndarray
        The corners' probability costs, p·fn / (p·fn + (1 − p)·fp) for a share p of positives.
    y : ndarray
        The normalised expected cost at each corner, at the best threshold.
    area : float
        The expected cost if every `x` is as likely.
    hull : DataFrame
        The `threshold`, `fpr` and `tpr` of the points on the ROC convex hull. They are the lines
        that the envelope touches, so the curve and the hull determine each other.
    """

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    area: float
    hull: pd.DataFrame

    @classmethod
    def from_roc(cls, roc: pd.DataFrame) -> "CostCurve":
        """The curve of a table such as `Ranking.roc`."""
        across, up = np.diff(roc["fpr"]), np.diff(roc["tpr"])
        steps = np.flatnonzero(across + up)
        length = (across + up)[steps]
        # Two neighbouring points' lines cross at x = across / length. Pooling steps until those
        # crossings rise is the same as taking the convex hull.
        pooled = isotonic_regression(across[steps] / length, weights=length)
        hull = roc.iloc[np.r_[0, steps[pooled.blocks[1:] - 1] + 1]].reset_index(drop=True)
        x = np.unique(np.r_[0, pooled.x[pooled.blocks[:-1]], 1])
        fpr, tpr = hull["fpr"].to_numpy(), hull["tpr"].to_numpy()
        best = np.searchsorted(pooled.x[pooled.blocks[:-1]], x)
        y = fpr[best] * (1 - x) + (1 - tpr[best]) * x
        return cls(x, y, float(np.trapezoid(y, x)), hull)

    def at(self, x: Any) -> Any:
        """The normalised expected cost at the probability cost `x`."""
        return np.interp(x, self.x, self.y)

    def __str__(self) -> str:
        return f"Cost curve with {len(self.x)} corners and an area of {self.area:.4f}."
