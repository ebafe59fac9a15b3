"""Tests on scores from repeated splits of one data set."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct
from scipy.special import fdtrc, stdtr, stdtrit

from melonwood._errors import InputError, check_choice
from melonwood._model.parameters import Count, NonNegative, Range, check
from melonwood.stats.significance import ROUNDING, Significance, differences, sign_test

_FIVE_BY_TWO = {
    "f": "5×2cv F test",
    "t": "5×2cv t test",
    "book": "5×2cv t test (the watermelon book's form)",
}


def t_test(errors: Any, rate: float, alpha: float = 0.05) -> Significance:
    """Test whether the mean of several independent error rates differs from `rate`.

    Parameters
    ----------
    errors : array-like of shape (n_runs,)
        The error rate of each run.
    rate : float
        The claimed error rate.
    alpha : float, default=0.05
        The level of the two-sided test. The interval is for the mean less `rate`.

    Returns
    -------
    Significance
        With `statistic`, `pvalue`, and the `difference` with its interval.

    Examples
    --------
    >>> import melonwood as mw
    >>> round(mw.stats.t_test([0.12, 0.15, 0.11, 0.14], rate=0.1).pvalue, 3)
    0.046
    """
    observed = _scores(errors, "errors")
    claimed = _scores(np.full(observed.shape, rate), "rate")
    return _t("t test", observed, claimed, 0, alpha, ("the mean error", f"{rate:g}"))


def paired_t_test(
    a: Any, b: Any, test_train_ratio: float, alpha: float = 0.05, *, df: int | None = None
) -> Significance:
    """Compare two models' scores on the same splits, allowing for overlapping training sets.

    Parameters
    ----------
    a, b : array-like of shape (n_splits,)
        Each model's score on each split.
    test_train_ratio : float
        Test rows over training rows: 1 / (k − 1) for k folds. The variance grows by it, as Nadeau
        and Bengio propose. 0 gives the plain test, which is only for independent samples.
    alpha : float, default=0.05
        The level of the two-sided test.
    df : int, optional
        The degrees of freedom, by default one less than the splits. Give fewer if the splits
        outnumber the groups, or the rows of a rare class, that they share out.

    Returns
    -------
    Significance
        With `statistic`, `pvalue`, and the `difference` with its interval.

    References
    ----------
    .. [1] Nadeau and Bengio (2003). Inference for the generalization error. Machine Learning
       52.

    Examples
    --------
    >>> import melonwood as mw
    >>> a, b = [0.82, 0.85, 0.81, 0.86, 0.84], [0.80, 0.81, 0.80, 0.82, 0.83]
    >>> round(mw.stats.paired_t_test(a, b, test_train_ratio=1 / 4).pvalue, 3)
    0.078
    """
    check("df", df, Count | None)
    check("test_train_ratio (1/9 for 10 folds)", test_train_ratio, NonNegative)
    method = "Corrected paired t test" if test_train_ratio else "Paired t test"
    return _t(method, *_paired(a, b), test_train_ratio, alpha, ("a", "b"), df)


def five_by_two_test(a: Any, b: Any, method: str = "f", alpha: float = 0.05) -> Significance:
    """Compare two models' scores from five repeats of two-fold cross-validation.

    Parameters
    ----------
    a, b : array-like of shape (5, 2)
        Each model's scores, a row for each repeat.
    method : {"f", "t", "book"}, default="f"
        Alpaydin's F, which uses all ten differences; Dietterich's t, whose numerator is the first
        difference; or the watermelon book's t, whose numerator is the mean of the first two.
    alpha : float, default=0.05
        The level of the test. `difference` is the mean of all ten, and has no interval.

    Returns
    -------
    Significance
        With `statistic`, `pvalue` and `difference`.

    References
    ----------
    .. [1] Dietterich (1998). Approximate statistical tests for comparing supervised
       classification learning algorithms. Neural Computation 10.
    .. [2] Alpaydin (1999). Combined 5×2 cv F test for comparing supervised classification
       learning algorithms. Neural Computation 11.

    Examples
    --------
    >>> import melonwood as mw
    >>> a = [[0.82, 0.85], [0.81, 0.86], [0.84, 0.83], [0.85, 0.82], [0.83, 0.84]]
    >>> round(mw.stats.five_by_two_test(a, [[0.8, 0.8]] * 5).pvalue, 3)
    0.104
    """
    check_choice("method", method, _FIVE_BY_TWO)
    first, second = _paired(a, b)
    if first.shape != (5, 2):
        raise InputError(f"a and b must be 5 repeats × 2 folds, but their shape is {first.shape}.")
    deltas = differences(first, second)
    spread = math.sqrt(deltas.var(axis=1, ddof=1).mean())
    lead = {"f": math.sqrt(np.square(deltas).mean()), "t": deltas[0, 0], "book": deltas[0].mean()}[
        method
    ]
    name = _FIVE_BY_TWO[method]
    if _is_rounding(spread, first, second):
        name, statistic, pvalue = _without_variance(name, lead, deltas)
    elif method == "f":
        statistic = (lead / spread) ** 2
        pvalue = fdtrc(10, 5, statistic)
    else:
        statistic = lead / spread
        pvalue = 2 * stdtr(5, -abs(statistic))
    return Significance(
        method=name,
        statistic=statistic,
        pvalue=pvalue,
        df=(10, 5) if method == "f" else 5,
        difference=deltas.mean(),
        alpha=alpha,
    )


def diebold_mariano_test(
    a: Any, b: Any, alpha: float = 0.05, *, df: int | None = None, inflation: float = 1.0
) -> Significance:
    """Compare two models' losses over time, allowing for dependence between neighbours.

    The variance of the mean difference is estimated from the slowest cosine waves in the series of
    differences, which are those that do not average out.

    Parameters
    ----------
    a, b : array-like of shape (n_times,)
        Each model's loss or score at each time, in order.
    alpha : float, default=0.05
        The level of the two-sided test.
    df : int, optional
        The number of cosines, which is the degrees of freedom. Fewer allow for a longer
        dependence, and find fewer real differences. By default 0.4 × n_times^(2/3).
    inflation : float, default=1.0
        Multiplies the variance. 1 judges these forecasts; to judge the methods that made them,
        `compare` adds what other training rows would change.

    Returns
    -------
    Significance

    References
    ----------
    Diebold and Mariano (1995). Comparing predictive accuracy. Journal of Business & Economic
    Statistics 13(3).

    Lazarus, Lewis, Stock and Watson (2018). HAR inference: recommendations for practice. Journal of
    Business & Economic Statistics 36(4).

    Examples
    --------
    >>> import melonwood as mw
    >>> a, b = [9, 11, 12, 10, 8, 9, 11, 10], [44, 47, 45, 41, 43, 46, 48, 46]
    >>> test = mw.stats.diebold_mariano_test(a, b, df=4)
    >>> test.difference, test.significant
    (-35.0, True)
    """
    first, second = _paired(a, b)
    if first.ndim != 1 or len(first) < 2:
        raise InputError(f"a and b must list 2 times or more, but their shape is {first.shape}.")
    df = max(1, int(0.4 * len(first) ** (2 / 3))) if df is None else df
    check("df", df, Annotated[int, Range(1, len(first) - 1)])
    check("inflation", inflation, Annotated[float, Range(1)])
    waves = dct(differences(first, second), norm="ortho")[1 : df + 1]
    spread, overlap = math.sqrt(np.square(waves).mean()), (inflation - 1) / len(first)
    return _t("Diebold-Mariano test", first, second, overlap, alpha, ("a", "b"), df, spread)


def _t(
    name: str,
    a: NDArray[Any],
    b: NDArray[Any],
    overlap: float,
    alpha: float,
    sides: tuple[str, str],
    df: int | None = None,
    spread: float | None = None,
) -> Significance:
    deltas = differences(a, b).ravel()
    if len(deltas) < 2:
        raise InputError(f"A t test needs at least two scores, not {len(deltas)}.")
    mean, df = float(deltas.mean()), df or len(deltas) - 1
    spread = deltas.std(ddof=1) if spread is None else spread
    if _is_rounding(spread, a, b):
        error, (name, statistic, pvalue) = 0.0, _without_variance(name, mean, deltas[: df + 1])
    else:
        error = spread * math.sqrt(1 / len(deltas) + overlap)
        statistic = mean / error
        pvalue = 2 * stdtr(df, -abs(statistic))
    margin = error * stdtrit(df, 1 - alpha / 2)
    return Significance(
        method=name,
        statistic=statistic,
        pvalue=pvalue,
        df=df,
        difference=mean,
        low=mean - margin,
        high=mean + margin,
        alpha=alpha,
        _sides=sides,
    )


def _without_variance(name: str, lead: float, deltas: NDArray[Any]) -> tuple[str, float, float]:
    """The name, statistic and p-value when t would divide by 0: the signs still say something."""
    if lead == 0:
        return name, 0.0, 1.0
    pvalue = sign_test(int((deltas > 0).sum()), int((deltas < 0).sum()))
    return "Sign test (the difference does not vary)", math.copysign(math.inf, lead), pvalue


def _is_rounding(spread: float, a: NDArray[Any], b: NDArray[Any]) -> bool:
    return bool(spread <= ROUNDING * max(abs(a).max(), abs(b).max()))


def _paired(a: Any, b: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    first, second = _scores(a, "a"), _scores(b, "b")
    if first.shape != second.shape:
        raise InputError(
            f"a and b must hold a score for each of the same splits, but their shapes are "
            f"{first.shape} and {second.shape}."
        )
    return first, second


def _scores(values: Any, what: str) -> NDArray[np.float64]:
    scores = np.atleast_1d(np.asarray(values, np.float64))
    if (wrong := np.flatnonzero(~np.isfinite(scores))).size:
        raise InputError(
            f"{what} holds {scores.flat[wrong[0]]} at position {wrong[0]}, counting from 0. "
            "Every split needs a finite score: leaving out those that failed would bias the test."
        )
    return scores
