"""Tests on the rows of one test set."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri
from scipy.stats import binom, binomtest

from melonwood._errors import InputError
from melonwood._model.parameters import Range, check
from melonwood.metrics.labels import read_predictions, read_truth
from melonwood.metrics.ranking import Ranking
from melonwood.stats.significance import (
    ROUNDING,
    Significance,
    check_alpha,
    differences,
    p_text,
    sign_test,
)


@dataclass(frozen=True, repr=False, kw_only=True)
class Binomial(Significance):
    """The outcome of `binomial_test`. `statistic` is the number of errors.

    Attributes
    ----------
    critical_errors : int
        The most errors that the claimed rate can explain: more than this rejects it.
    method, statistic, pvalue, df, difference, low, high, alpha
        As in `Significance`.

    Examples
    --------
    >>> import melonwood as mw
    >>> test = mw.stats.binomial_test(errors=18, n=100, rate=0.1)
    >>> test.critical_errors
    15
    """

    critical_errors: int

    def __str__(self) -> str:
        observed, claimed = self._sides
        verdict = "show" if self.significant else "do not show"
        return (
            f"{self.method}: {observed} {verdict} that the error rate is above {claimed} "
            f"({p_text(self.pvalue)}). That takes more than {self.critical_errors:,} errors."
        )


def binomial_test(errors: int, n: int, rate: float, alpha: float = 0.05) -> Binomial:
    """Test the claim that a model's true error rate is at most `rate`.

    Parameters
    ----------
    errors, n : int
        The number of mistakes, and of test rows.
    rate : float
        The claimed error rate.
    alpha : float, default=0.05
        The level of the one-sided test. The interval, for the error rate less `rate`, is Clopper
        and Pearson's and one-sided too.

    Returns
    -------
    Binomial
        With `pvalue`, and the most errors that the claim can explain.

    Examples
    --------
    >>> import melonwood as mw
    >>> test = mw.stats.binomial_test(errors=18, n=100, rate=0.1)
    >>> round(test.pvalue, 3), test.significant
    (0.01, True)
    """
    check_alpha(alpha)
    if errors % 1 or n % 1 or not 0 <= errors <= n or n < 1:
        raise InputError(f"errors and n must be counts, errors at most n, not {errors} and {n}.")
    check("rate", rate, Annotated[float, Range(0, 1)])
    test = binomtest(int(errors), int(n), rate, alternative="greater")
    low, high = test.proportion_ci(1 - alpha)
    critical = max(0, int(binom.isf(alpha, n, rate)))
    return Binomial(
        method="Binomial test",
        statistic=errors,
        pvalue=test.pvalue,
        difference=errors / n - rate,
        low=low - rate,
        high=high - rate,
        alpha=alpha,
        critical_errors=critical + int(binom.sf(critical, n, rate) >= alpha),
        _sides=(f"{int(errors):,} errors in {int(n):,} rows", f"{rate:g}"),
    )


def mcnemar_test(
    y: Any, predicted_a: Any, predicted_b: Any, exact: bool = True, alpha: float = 0.05
) -> Significance:
    """Compare two models' accuracy on one test set, by the rows that only one gets right.

    Parameters
    ----------
    y, predicted_a, predicted_b : array-like of shape (n_rows,)
        The true class of each row, and each model's prediction.
    exact : bool, default=True
        Use the binomial distribution, with the smaller count as the statistic. Otherwise use χ²
        with the continuity correction.
    alpha : float, default=0.05
        The level of the two-sided test. The difference is in accuracy, with Bonett and Price's
        interval.

    Returns
    -------
    Significance
        With `statistic`, `pvalue`, and the `difference` with its interval.

    References
    ----------
    .. [1] McNemar (1947). Note on the sampling error of the difference between correlated
       proportions or percentages. Psychometrika 12.
    .. [2] Dietterich (1998). Approximate statistical tests for comparing supervised
       classification learning algorithms. Neural Computation 10.

    Examples
    --------
    >>> import melonwood as mw
    >>> test = mw.stats.mcnemar_test([1] * 10, [1] * 9 + [0], [1] * 2 + [0] * 8)
    >>> test.difference, round(test.pvalue, 3)
    (0.7, 0.016)
    """
    classes, truth = read_truth(y)
    rows = len(truth)
    right_a = read_predictions(predicted_a, classes, rows, "predicted_a")[1] == truth
    right_b = read_predictions(predicted_b, classes, rows, "predicted_b")[1] == truth
    wins, losses = int((right_a & ~right_b).sum()), int((right_b & ~right_a).sum())
    chi2 = max(0, abs(wins - losses) - 1) ** 2 / max(1, wins + losses)
    centre = (wins - losses) / (rows + 2)
    variance = ((wins + losses + 2) / (rows + 2) - centre**2) / (rows + 2)
    margin = ndtri(1 - alpha / 2) * math.sqrt(variance)
    return Significance(
        method="McNemar's exact test" if exact else "McNemar's test",
        statistic=min(wins, losses) if exact else chi2,
        pvalue=sign_test(wins, losses) if exact else chdtrc(1, chi2),
        df=None if exact else 1,
        difference=(wins - losses) / rows,
        low=max(-1, centre - margin),
        high=min(1, centre + margin),
        alpha=alpha,
        _sides=("the accuracy of a", "that of b"),
    )


def delong_test(
    y: Any, score_a: Any, score_b: Any, positive: Any = None, alpha: float = 0.05
) -> Significance:
    """Compare two models' AUC on one test set.

    Parameters
    ----------
    y, score_a, score_b : array-like of shape (n_rows,)
        The true class of each row, and each model's score.
    positive : label, optional
        The class that the scores are for, as in `metrics.Ranking`.
    alpha : float, default=0.05
        The level of the two-sided test. The statistic is a z score.

    Returns
    -------
    Significance
        With `statistic`, `pvalue`, and the `difference` with its interval.

    References
    ----------
    .. [1] DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more
       correlated receiver operating characteristic curves: a nonparametric approach.
       Biometrics 44.

    Examples
    --------
    >>> import melonwood as mw
    >>> y = [0, 0, 0, 1, 1, 1]
    >>> test = mw.stats.delong_test(y, [1, 2, 3, 4, 5, 6], [1, 4, 5, 2, 3, 6])
    >>> round(test.difference, 3), round(test.pvalue, 3)
    (0.444, 0.157)
    """
    return compare_rankings(Ranking(y, score_a, positive), Ranking(y, score_b, positive), alpha)


def compare_rankings(a: Ranking, b: Ranking, alpha: float) -> Significance:
    """DeLong's test for two rankings of the same rows."""
    error = float(np.linalg.norm(a.auc_influence - b.auc_influence))
    difference = float(differences(a.auc, b.auc))
    if error > ROUNDING:
        statistic = difference / error
        pvalue = 2 * ndtr(-abs(statistic))
    else:  # Every row moves the same way, so count the rarer class's rows as signs.
        statistic = math.copysign(math.inf, difference) if difference else 0.0
        pvalue = sign_test(min(a.class_rows), 0) if difference else 1.0
    margin = ndtri(1 - alpha / 2) * error
    return Significance(
        method=f"DeLong's test (positive class {a.positive!r})",
        statistic=statistic,
        pvalue=pvalue,
        difference=difference,
        low=difference - margin,
        high=difference + margin,
        alpha=alpha,
        _sides=("the AUC of a", "that of b"),
    )
