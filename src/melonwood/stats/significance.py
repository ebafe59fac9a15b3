"""What all tests share: their result, what counts as a tie, and the correction for many."""

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from melonwood._errors import InputError
from melonwood._result import Result

# Scores closer than this, relative to their size, differ only by floating-point rounding.
ROUNDING = 1e-12


@dataclass(frozen=True, repr=False, kw_only=True)
class Significance(Result):
    """The outcome of a test of one difference.

    Attributes
    ----------
    method : str
        The name of the test.
    statistic : float
        The test's own statistic, such as t or F.
    pvalue : float
        Never NaN, and never exactly 0.
    df : float, pair of floats or None
        The degrees of freedom, where the statistic has any.
    difference : float
        The effect: a − b, or the observed rate less the claimed one.
    low, high : float
        The 1 − `alpha` interval of the difference; NaN where the test has none.
    alpha : float
        The level of the test.

    Examples
    --------
    >>> import melonwood as mw
    >>> test = mw.stats.mcnemar_test([1] * 10, [1] * 9 + [0], [1] * 2 + [0] * 8)
    >>> test.method, test.significant
    ("McNemar's exact test", True)
    """

    method: str
    statistic: float
    pvalue: float
    df: float | tuple[float, float] | None = None
    difference: float
    low: float = math.nan
    high: float = math.nan
    alpha: float
    _sides: tuple[str, str] = ("a", "b")

    def __post_init__(self) -> None:
        check_alpha(self.alpha)
        for name in ("statistic", "difference", "low", "high"):
            object.__setattr__(self, name, float(getattr(self, name)))
        object.__setattr__(self, "pvalue", bounded(self.pvalue))

    @property
    def significant(self) -> bool:
        """Whether `pvalue` is below `alpha`."""
        return self.pvalue < self.alpha

    def __str__(self) -> str:
        a, b = self._sides
        evidence = p_text(self.pvalue)
        if not math.isnan(self.low):
            span = f"{self.low:.3g} to {self.high:.3g}"
            evidence = f"{100 * (1 - self.alpha):g}% interval {span}, {evidence}"
        if self.significant:
            claim = f"{a} is {'above' if self.difference > 0 else 'below'} {b}"
        else:
            claim = f"these data cannot separate {a} from {b}"
        return f"{self.method}: {claim}. The difference is {self.difference:.3g} ({evidence})."


def holm(pvalues: Any) -> NDArray[np.float64]:
    """Holm's correction for testing several things at once.

    Parameters
    ----------
    pvalues : array-like of shape (n_tests,)
        The p-value of each test. A NaN, for a test that could not be made, stays NaN.

    Returns
    -------
    ndarray of shape (n_tests,)
        In the same order. Calling those below alpha significant raises any false alarm at all
        with a chance of at most alpha.

    References
    ----------
    .. [1] Holm (1979). A simple sequentially rejective multiple test procedure. Scandinavian
       Journal of Statistics 6.

    Examples
    --------
    >>> import melonwood as mw
    >>> mw.stats.holm([0.01, 0.04, 0.03]).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    corrected = np.array(pvalues, np.float64)
    if corrected.ndim != 1 or ((corrected < 0) | (corrected > 1)).any():
        raise InputError("pvalues must be a list of numbers from 0 to 1.")
    order = corrected.argsort()[: np.count_nonzero(~np.isnan(corrected))]
    scaled = corrected[order] * np.arange(len(order), 0, -1)
    corrected[order] = np.maximum.accumulate(scaled).clip(max=1)
    return corrected


def p_text(pvalue: float) -> str:
    """A p-value as a report states it."""
    return f"p {'' if pvalue < 0.001 else '= '}{p_figure(pvalue)}"


def p_figure(pvalue: float) -> str:
    """A p-value as a table states it."""
    return "< 0.001" if pvalue < 0.001 else f"{pvalue:.{3 if pvalue < 0.1 else 2}f}"


def bounded(pvalue: float) -> float:
    """`pvalue` within (0, 1]: no finite sample is proof, whatever underflow says."""
    return min(max(float(pvalue), sys.float_info.min), 1.0)


def check_alpha(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, such as 0.05, not {alpha}.")


def differences(a: Any, b: Any) -> NDArray[np.float64]:
    """a − b, with 0 where they differ only by rounding."""
    return np.where(abs(a - b) <= ROUNDING * np.maximum(abs(a), abs(b)), 0.0, a - b)


def sign_test(wins: int, losses: int) -> float:
    """The two-sided p-value of so uneven a split, if each way is as likely."""
    return bounded(2 * binom.cdf(min(wins, losses), wins + losses, 0.5))
