"""Tests for several models on several data sets."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc, fdtrc
from scipy.stats import rankdata, studentized_range, wilcoxon

from melonwood import limits
from melonwood._errors import InputError
from melonwood._result import Result
from melonwood.data.tables import as_table
from melonwood.stats.shuffles import shuffle_ranks
from melonwood.stats.significance import (
    ROUNDING,
    bounded,
    check_alpha,
    differences,
    holm,
    p_text,
    sign_test,
)

_MOST_SHUFFLED = 1_000  # Scores. Above this, the large-sample distributions hold.
_MOST_FOR_EXACT_WILCOXON = 200


@dataclass(frozen=True, repr=False, eq=False)
class Friedman(Result):
    """The outcome of `friedman_test`.

    Attributes
    ----------
    statistic : float
        Iman and Davenport's F.
    pvalue : float
        The chance of ranks so far apart if the models are alike.
    df : pair of ints
        The degrees of freedom of F.
    chi2, chi2_pvalue : float
        Friedman's own statistic, and its large-sample p-value.
    f_pvalue : float
        The large-sample p-value of F, which textbooks give.
    mean_ranks : Series
        Each model's mean rank; 1 is best.
    method : {"F", "exact", "permutation"}
        Where `pvalue` comes from.

    Examples
    --------
    >>> import melonwood as mw
    >>> scores = {"a": [9, 8, 9, 7, 8, 9, 7], "b": [7, 7, 8, 6, 5, 4, 6], "c": [1] * 7}
    >>> mw.stats.friedman_test(scores).mean_ranks.to_dict()
    {'a': 1.0, 'b': 2.0, 'c': 3.0}
    """

    statistic: float
    pvalue: float
    df: tuple[int, int]
    chi2: float
    chi2_pvalue: float
    f_pvalue: float
    mean_ranks: pd.Series
    method: str

    def __str__(self) -> str:
        claim = (
            "the models differ" if self.pvalue < 0.05 else "these data cannot separate the models"
        )
        ranks = ", ".join(f"{k} {v:.2f}" for k, v in self.mean_ranks.sort_values().items())
        source = f"F = {self.statistic:.3g}" if self.method == "F" else self.method
        return f"Friedman test: {claim} ({source}, {p_text(self.pvalue)}). Mean ranks: {ranks}."


@dataclass(frozen=True, repr=False, eq=False)
class Nemenyi(Result):
    """The outcome of `nemenyi_test`.

    Attributes
    ----------
    statistic, pvalue : float
        The widest distance between mean ranks in standard errors, and its p-value.
    critical_difference : float
        Mean ranks further apart than this differ at the level `alpha`.
    mean_ranks : Series
        Each model's mean rank; 1 is best.
    pvalues : DataFrame
        Models by models.
    alpha : float
        The level of the test.

    Examples
    --------
    >>> import melonwood as mw
    >>> scores = {"a": [9, 8, 9, 7, 8, 9, 7], "b": [7, 7, 8, 6, 5, 4, 6], "c": [1] * 7}
    >>> mw.stats.nemenyi_test(scores).groups
    [['a', 'b'], ['b', 'c']]
    """

    statistic: float
    pvalue: float
    critical_difference: float
    mean_ranks: pd.Series
    pvalues: pd.DataFrame
    alpha: float

    @property
    def alike(self) -> pd.DataFrame:
        """Models by models, best first: whether the test cannot separate them."""
        order = self.mean_ranks.sort_values(kind="stable").index
        return self.pvalues.loc[order, order] >= self.alpha

    @property
    def groups(self) -> list[list[Any]]:
        """The longest runs of models, best first, that the test cannot separate."""
        return runs(self.alike)

    def __str__(self) -> str:
        alike = self.alike
        wins = [pair for pair in itertools.combinations(alike.index, 2) if not alike.at[pair]]
        return (
            f"Nemenyi test: the critical difference in mean rank is {self.critical_difference:.3g} "
            f"at alpha = {self.alpha:g}. {_wins_text(wins)}"
        )


@dataclass(frozen=True, repr=False, eq=False)
class Wilcoxon(Result):
    """The outcome of `wilcoxon_test`.

    Attributes
    ----------
    statistic, pvalue : float
        Those of the most clearly separated pair.
    pairs : DataFrame
        For each pair `a` and `b`: the median `difference`, the `wins` and `losses` of a, the
        smaller rank sum as `statistic`, the `pvalue` after Holm's correction, and the `better`
        model where that is below `alpha`.
    alpha : float
        The level of the tests, taken together.

    Examples
    --------
    >>> import melonwood as mw
    >>> scores = {"a": [9, 8, 9, 7, 8, 9, 7], "b": [7, 7, 8, 6, 5, 4, 6], "c": [1] * 7}
    >>> mw.stats.wilcoxon_test(scores).pairs["wins"].tolist()
    [7, 7, 7]
    """

    statistic: float
    pvalue: float
    pairs: pd.DataFrame
    alpha: float

    def __str__(self) -> str:
        decided = self.pairs[self.pairs["pvalue"] < self.alpha]
        wins = [(p.a, p.b) if p.better == p.a else (p.b, p.a) for p in decided.itertuples()]
        return f"Wilcoxon tests with Holm's correction, alpha = {self.alpha:g}. {_wins_text(wins)}"


def friedman_test(
    scores: Any, higher_is_better: bool = True, tie_correction: bool = True
) -> Friedman:
    """Test whether any of several models ranks differently from the others.

    The p-value is exact, or from permutations, since the F distribution finds too many differences
    among few data sets. F is used only for more than 1,000 scores.

    Parameters
    ----------
    scores : table or array-like of shape (n_data_sets, n_models)
        Each model's score on each data set. A first column of text names the data sets.
    higher_is_better : bool, default=True
        False for errors, costs and ranks.
    tie_correction : bool, default=True
        Allow for tied ranks, as R and SciPy do. The watermelon book and Demšar do not.

    Returns
    -------
    Friedman
        With `pvalue` and `mean_ranks`.

    References
    ----------
    .. [1] Demšar (2006). Statistical comparisons of classifiers over multiple data sets. JMLR
       7.

    Examples
    --------
    >>> import melonwood as mw
    >>> scores = {"a": [9, 8, 9, 7, 8, 9, 7], "b": [7, 7, 8, 6, 5, 4, 6], "c": [1] * 7}
    >>> test = mw.stats.friedman_test(scores)
    >>> test.method, test.pvalue < 0.001
    ('exact', True)
    """
    ranks = _ranks(score_table(scores), higher_is_better)
    n, k = ranks.shape
    centred = ranks.to_numpy() - (k + 1) / 2
    spread = np.square(centred).sum() if tie_correction else n * k * (k * k - 1) / 12
    # Kendall's W. Halves add up exactly, so full agreement gives exactly 1.
    agreement = float(np.square(centred.sum(axis=0)).sum() / (n * spread)) if spread else 0.0
    chi2, df = n * (k - 1) * agreement, (k - 1, (k - 1) * (n - 1))
    f = (n - 1) * agreement / (1 - agreement) if agreement < 1 else math.inf
    chi2_pvalue, f_pvalue = bounded(chdtrc(k - 1, chi2)), bounded(fdtrc(*df, f))
    method, pvalue = _shuffled_pvalue(centred) or ("F", f_pvalue)
    return Friedman(f, bounded(pvalue), df, chi2, chi2_pvalue, f_pvalue, ranks.mean(), method)


def nemenyi_test(scores: Any, higher_is_better: bool = True, alpha: float = 0.05) -> Nemenyi:
    """Find the pairs of models whose mean ranks are further apart than chance explains.

    Its verdict on a pair depends on which other models are in the table. That of `wilcoxon_test`
    does so only through the correction.

    Parameters
    ----------
    scores : table or array-like of shape (n_data_sets, n_models)
        Each model's score on each data set. A first column of text names the data sets.
    higher_is_better : bool, default=True
        False for errors, costs and ranks.
    alpha : float, default=0.05
        The accepted chance of separating any pair when the models are all alike.

    Returns
    -------
    Nemenyi
        With `critical_difference`, and the `pvalues` of all pairs.

    References
    ----------
    .. [1] Demšar (2006). Statistical comparisons of classifiers over multiple data sets. JMLR
       7.

    Examples
    --------
    >>> import melonwood as mw
    >>> scores = {"a": [9, 8, 9, 7, 8, 9, 7], "b": [7, 7, 8, 6, 5, 4, 6], "c": [1] * 7}
    >>> round(mw.stats.nemenyi_test(scores).critical_difference, 2)
    1.29
    """
    check_alpha(alpha)
    ranks = _ranks(score_table(scores), higher_is_better)
    n, k = ranks.shape
    means, error = ranks.mean(), math.sqrt(k * (k + 1) / (6 * n))
    deltas = abs(np.subtract.outer(means.to_numpy(), means.to_numpy())) / error
    # Each p-value is a numerical integral, and many pairs share a distance.
    distinct, positions = np.unique(deltas.round(12), return_inverse=True)
    tails = np.array([*map(bounded, studentized_range.sf(distinct * math.sqrt(2), k, np.inf))])
    critical = studentized_range.isf(alpha, k, np.inf) / math.sqrt(2) * error
    table = tails[positions]
    if ranks.size <= _MOST_SHUFFLED:
        # Among few data sets, chance may pass the textbook's difference more often than alpha.
        shuffles, sums = shuffle_ranks(ranks.to_numpy()), ranks.sum().to_numpy()
        ranges = np.ptp(shuffles.sums, axis=1)
        critical = max(critical, ranges[shuffles.tail(ranges, ranges) >= alpha].max() / n)
        exact = shuffles.tail(ranges, abs(np.subtract.outer(sums, sums))).clip(max=1)
        table = np.where((table < alpha) & (exact >= alpha), exact, table)
    pvalues = pd.DataFrame(table, means.index, means.index.rename(None))
    return Nemenyi(float(deltas.max()), float(table.min()), float(critical), means, pvalues, alpha)


def wilcoxon_test(scores: Any, higher_is_better: bool = True, alpha: float = 0.05) -> Wilcoxon:
    """Wilcoxon's signed-rank test for each pair of models, with Holm's correction.

    Data sets on which a pair ties are left out. The p-values are exact up to 200 data sets.

    Parameters
    ----------
    scores : table or array-like of shape (n_data_sets, n_models)
        Each model's score on each data set. A first column of text names the data sets.
    higher_is_better : bool, default=True
        False for errors, costs and ranks.
    alpha : float, default=0.05
        The accepted chance of separating any pair when the models are all alike.

    Returns
    -------
    Wilcoxon
        Its `pairs` has a row for each pair of models.

    References
    ----------
    .. [1] Wilcoxon (1945). Individual comparisons by ranking methods. Biometrics Bulletin 1.
    .. [2] Demšar (2006). Statistical comparisons of classifiers over multiple data sets. JMLR
       7.

    Examples
    --------
    >>> import melonwood as mw
    >>> scores = {"a": [9, 8, 9, 7, 8, 9, 7], "b": [7, 7, 8, 6, 5, 4, 6], "c": [1] * 7}
    >>> mw.stats.wilcoxon_test(scores).pairs["better"].tolist()
    ['a', 'a', 'b']
    """
    check_alpha(alpha)
    table, rows = score_table(scores), []
    for a, b in itertools.combinations(table.columns, 2):
        deltas = differences(table[a].to_numpy(), table[b].to_numpy())
        sizes = np.maximum(table[a].abs(), table[b].abs()).to_numpy()[deltas != 0]
        leads = deltas[deltas != 0] * (1 if higher_is_better else -1)
        signed = np.sign(leads) * _midranks(abs(leads), sizes)
        counts = int((leads > 0).sum()), int((leads < 0).sum())
        better = a if signed.sum() > 0 else b
        rows.append((a, b, np.median(deltas), *counts, *_signed_rank_test(signed), better))
    names = ["a", "b", "difference", "wins", "losses", "statistic", "pvalue", "better"]
    pairs = pd.DataFrame(rows, columns=names)
    pairs["pvalue"] = holm(pairs["pvalue"])
    pairs["better"] = pairs["better"].astype(object).where(pairs["pvalue"] < alpha, None)
    clearest = pairs.loc[pairs["pvalue"].idxmin()]
    return Wilcoxon(float(clearest["statistic"]), float(clearest["pvalue"]), pairs, alpha)


def score_table(scores: Any) -> pd.DataFrame:
    """`scores` as finite numbers, data sets by models. A first column of text names the rows."""
    table = pd.DataFrame(scores if isinstance(scores, dict) else as_table(scores))
    if table.size and table.index.name is None and _holds_names(table.iloc[:, 0]):
        table = table.set_index(table.columns[0])
    if min(table.shape) < 2:
        raise InputError(
            "There must be at least two data sets (rows) and two models (columns), not "
            "{} and {}.".format(*table.shape)
        )
    remedy = "Put the data sets in rows and the models in columns."
    limits.require_within(table.shape[1], limits.MAX_RANKED_MODELS, "models", remedy)
    if table.columns.has_duplicates:
        raise InputError(f"Two models are named {table.columns[table.columns.duplicated()][0]!r}.")
    numbers = table.apply(pd.to_numeric, errors="coerce").astype(np.float64)
    if (wrong := np.argwhere(~np.isfinite(numbers.to_numpy()))).size:
        row, column = wrong[0]
        raise InputError(
            f"The score of {table.columns[column]!r} on {table.index.tolist()[row]!r} is "
            f"{table.iat[row, column]}. Every model needs a finite score on every data set: fill "
            "it in, or leave out that model or data set."
        )
    return numbers.rename_axis(columns="model")


def runs(alike: pd.DataFrame) -> list[list[Any]]:
    """The longest runs of two or more neighbours that are all `alike`, a square table of truths."""
    cells, found, end = alike.to_numpy(), [], 0
    for start in range(len(cells)):
        reached = end = max(end, start + 1)
        while end < len(cells) and cells[start:end, end].all():
            end += 1
        if end > reached:
            found.append(alike.index[start:end].tolist())
    return found


def _holds_names(cells: pd.Series) -> bool:
    return bool(cells.notna().any() and pd.to_numeric(cells, errors="coerce").isna().all())


def _ranks(table: pd.DataFrame, higher_is_better: bool) -> pd.DataFrame:
    losses = -table.to_numpy() if higher_is_better else table.to_numpy()
    return pd.DataFrame(_midranks(losses, abs(losses)), table.index, table.columns)


def _midranks(values: NDArray[Any], sizes: NDArray[Any]) -> NDArray[np.float64]:
    """Ranks along the last axis. Values tie if rounding numbers of their `sizes` explains it."""
    order = values.argsort()
    values, sizes = np.take_along_axis(values, order, -1), np.take_along_axis(sizes, order, -1)
    levels = np.zeros(values.shape)
    levels[..., 1:] = np.diff(values) > ROUNDING * np.maximum(sizes[..., 1:], sizes[..., :-1])
    return np.take_along_axis(rankdata(levels.cumsum(axis=-1), axis=-1), order.argsort(), -1)


def _shuffled_pvalue(centred: NDArray[np.float64]) -> tuple[str, float] | None:
    """How often shuffling each data set's ranks spreads the rank sums as widely."""
    n, k = centred.shape
    if k == 2:
        return "exact", sign_test(int((centred[:, 0] > 0).sum()), int((centred[:, 0] < 0).sum()))
    if (centred == centred[0]).all():
        ties = np.unique(centred[0], return_counts=True)[1]
        orders = math.factorial(k) // math.prod(map(math.factorial, ties))
        return "exact", math.exp(-(n - 1) * math.log(orders))
    if centred.size > _MOST_SHUFFLED:
        return None
    shuffles, observed = shuffle_ranks(centred), np.square(centred.sum(axis=0)).sum()
    return shuffles.method, float(shuffles.tail(np.square(shuffles.sums).sum(axis=1), observed))


def _signed_rank_test(signed: NDArray[np.float64]) -> tuple[float, float]:
    """The smaller rank sum and its two-sided p-value."""
    smaller = float(min(signed[signed > 0].sum(), abs(signed[signed < 0].sum())))
    if len(signed) > _MOST_FOR_EXACT_WILCOXON:
        return smaller, bounded(wilcoxon(signed, method="asymptotic").pvalue)
    # SciPy's exact distribution assumes no ties, and rounded scores tie often. Doubled midranks
    # are whole numbers, so the chance of each sum up to ours can be built one rank at a time.
    chances = np.zeros(round(2 * smaller) + 1)
    chances[0] = 1
    for rank in (2 * abs(signed)).astype(int):
        chances[rank:] += chances[:-rank]
        chances /= 2
    return smaller, bounded(2 * chances.sum())


def _wins_text(wins: list[tuple[Any, Any]]) -> str:
    if not wins:
        return "These data cannot separate any pair."
    beaten: dict[Any, list[str]] = {}
    for better, worse in wins:
        beaten.setdefault(better, []).append(str(worse))
    return "; ".join(f"{name} beats {', '.join(rest)}" for name, rest in beaten.items()) + "."
