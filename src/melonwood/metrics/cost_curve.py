"""The least cost that a ranking can reach, for every mix of costs and class priors."""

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
    x : ndarray of shape (n_corners,)
        The corners' probability costs, p·fn / (p·fn + (1 − p)·fp) for a share p of positives.
    y : ndarray of shape (n_corners,)
        The normalised expected cost at each corner, at the best threshold.
    area : float
        The expected cost if every `x` is as likely.
    hull : DataFrame
        The `threshold`, `fpr` and `tpr` of the points on the ROC convex hull. They are the lines
        that the envelope touches, so the curve and the hull determine each other.

    References
    ----------
    .. [1] Drummond and Holte (2006). Cost curves: an improved method for visualizing
       classifier performance. Machine Learning 65.

    Examples
    --------
    >>> import melonwood as mw
    >>> ranking = mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> ranking.cost_curve.x.tolist(), ranking.cost_curve.area
    ([0.0, 0.5, 1.0], 0.125)
    """

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    area: float
    hull: pd.DataFrame

    @classmethod
    def from_roc(cls, roc: pd.DataFrame) -> "CostCurve":
        """The curve of a table such as `Ranking.roc`.

        Parameters
        ----------
        roc : DataFrame
            The `threshold`, `fpr` and `tpr` of each point, from (0, 0) to (1, 1).

        Returns
        -------
        CostCurve

        Examples
        --------
        >>> import melonwood as mw
        >>> ranking = mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> mw.metrics.CostCurve.from_roc(ranking.roc).area
        0.125
        """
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
        """The normalised expected cost at the probability cost `x`.

        Parameters
        ----------
        x : float or array-like
            From 0 to 1, as `Ranking.probability_cost` gives it.

        Returns
        -------
        float or ndarray
            In the shape of `x`.

        Examples
        --------
        >>> import melonwood as mw
        >>> ranking = mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> float(ranking.cost_curve.at(0.5))
        0.25
        """
        return np.interp(x, self.x, self.y)

    def __str__(self) -> str:
        return f"Cost curve with {len(self.x)} corners and an area of {self.area:.4f}."
