"""Several models on several data sets: the three tests, and what they say together."""

import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from melonwood._result import Result
from melonwood._wording import counted, listed
from melonwood.data.names import fold
from melonwood.data.tables import as_table
from melonwood.stats.ranks import (
    Friedman,
    Nemenyi,
    friedman_test,
    nemenyi_test,
    score_table,
    wilcoxon_test,
)
from melonwood.stats.significance import p_figure, p_text, sign_test

_SUMMARY_ROW = re.compile(r"(mean|average|avg|median|平均)( rank|序值)?")
_LABEL_COLUMNS = {"dataset", "data set", "data", "id", "task", "数据集"}


@dataclass(frozen=True, repr=False, eq=False)
class Standings(Result):
    """What `rank_models` found.

    Attributes
    ----------
    verdict : str
        The findings in plain words.
    winner : label or None
        The model that beats each other by `test`.
    test : {"Wilcoxon", "Nemenyi"}
        The test that decides each pair.
    higher_is_better : bool
    summary : DataFrame
        For each model, best first: its `mean_rank` and its `median` score.
    pairs : DataFrame
        The table of `stats.wilcoxon_test`, with `nemenyi_pvalue`, and who is `better` by `test`.
    friedman, nemenyi
        The results of `stats.friedman_test` and `stats.nemenyi_test`.
    scores : DataFrame of shape (n_data_sets, n_models)
    notes : list of str
        Which column names the data sets, and which rows were left out.

    Examples
    --------
    >>> import melonwood as mw
    >>> mw.rank_models({"a": [0.7, 0.8], "b": [0.8, 0.9]}).summary["mean_rank"].to_dict()
    {'b': 1.0, 'a': 2.0}
    """

    verdict: str
    winner: Any
    test: str
    higher_is_better: bool
    summary: pd.DataFrame
    pairs: pd.DataFrame
    friedman: Friedman
    nemenyi: Nemenyi
    scores: pd.DataFrame
    notes: list[str]

    @property
    def alike(self) -> pd.DataFrame:
        """Models by models, best first: whether `test` cannot separate them."""
        alike = pd.DataFrame(True, self.summary.index, self.summary.index)
        for pair in self.pairs[self.pairs["better"].notna()].itertuples():
            alike.at[pair.a, pair.b] = alike.at[pair.b, pair.a] = False
        return alike

    def tables(self) -> list[tuple[list[str], list[Any]]]:
        """The header and the rows of `summary` and of `pairs`, as text for people to read."""
        models = [
            (str(name), f"{rank:.2f}", f"{median:g}")
            for name, rank, median in self.summary.itertuples()
        ]
        pairs = [
            (
                f"{pair.a} against {pair.b}",
                f"{pair.wins} – {pair.losses}",
                p_figure(pair.pvalue),
                p_figure(pair.nemenyi_pvalue),
                "cannot separate" if pair.better is None else f"{pair.better} is better",
            )
            for pair in self.pairs.itertuples()
        ]
        return [
            (["Model", "Mean rank", "Median score"], models),
            (["Pair", "Won – lost", "Wilcoxon p", "Nemenyi p", f"By {self.test}'s test"], pairs),
        ]

    def __str__(self) -> str:
        return self.verdict


def rank_models(
    scores: Any, higher_is_better: bool | None = None, alpha: float = 0.05
) -> Standings:
    """Compare several models over several data sets, as `melonwood rank` does.

    Friedman's test covers all the models. Each pair gets Wilcoxon's test with Holm's correction
    or, where the data sets are too few for that, Nemenyi's.

    Parameters
    ----------
    scores : table or dict of shape (n_data_sets, n_models)
        The index, or a first column of names or row numbers, labels the data sets. A row named
        "mean" or "average" is left out.
    higher_is_better : bool, optional
        By default True, unless the table holds ranks.
    alpha : float, default=0.05
        The accepted chance of calling any difference real when none is.

    Returns
    -------
    Standings

    References
    ----------
    Demšar (2006). Statistical comparisons of classifiers over multiple data sets. Journal of
    Machine Learning Research 7.

    Examples
    --------
    >>> import melonwood as mw
    >>> tree = [0.21, 0.09, 0.32, 0.18, 0.06, 0.25]
    >>> forest = [0.15, 0.05, 0.27, 0.11, 0.04, 0.22]
    >>> mw.rank_models({"tree": tree, "forest": forest}, higher_is_better=False).winner
    'forest'
    """
    table, notes = _labelled(pd.DataFrame(scores if isinstance(scores, dict) else as_table(scores)))
    table = score_table(table)
    if higher_is_better is None:
        higher_is_better = not _holds_ranks(table)
    friedman = friedman_test(table, higher_is_better)
    nemenyi = nemenyi_test(table, higher_is_better, alpha)
    summary = pd.DataFrame({"mean_rank": friedman.mean_ranks, "median": table.median()})
    summary = summary.sort_values("mean_rank", kind="stable")
    wilcoxon = wilcoxon_test(table[summary.index], higher_is_better, alpha)
    pairs = wilcoxon.pairs.assign(
        nemenyi_pvalue=[nemenyi.pvalues.at[p.a, p.b] for p in wilcoxon.pairs.itertuples()]
    )
    # One test decides, so that words and picture agree. It is chosen by the table's size alone:
    # Wilcoxon's, unless even a win on every data set would not satisfy it.
    test = "Wilcoxon" if len(pairs) * sign_test(len(table), 0) < alpha else "Nemenyi"
    if test == "Nemenyi":
        pairs["better"] = pairs["a"].astype(object).where(pairs["nemenyi_pvalue"] < alpha, None)
    best, *others = summary.index
    beaten = pairs.loc[pairs["better"] == best, "b"].tolist()
    rivals = [name for name in others if name not in beaten]
    finding = (
        "finds that the models differ" if friedman.pvalue < alpha else "cannot separate the models"
    )
    verdict = (
        f"Over {counted(len(table), 'data set')}, with {'higher' if higher_is_better else 'lower'} "
        f"scores taken as better, {_leaders(summary['mean_rank'])}. "
        f"Friedman's test {finding} ({p_text(friedman.pvalue)}). "
    )
    if test == "Wilcoxon":
        record = _record(best, beaten, rivals)
        verdict += f"Pair by pair (Wilcoxon's test with Holm's correction), {record}."
    else:
        verdict += (
            f"The data sets are too few for Wilcoxon's test, so {best} is judged by Nemenyi's, "
            f"whose critical difference of {nemenyi.critical_difference:.2f} in mean rank "
            f"separates it from {listed(map(str, beaten)) if beaten else 'no other model'}."
        )
    winner = None if rivals else best
    return Standings(
        verdict, winner, test, higher_is_better, summary, pairs, friedman, nemenyi, table, notes
    )


def _labelled(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The scores alone, labelled by data set, and each decision in words."""
    notes = []
    if table.size and table.index.equals(pd.RangeIndex(len(table))):
        table = table.set_axis(table.index + 1)
        name, first = next(table.items())
        counts_rows = len(first) > 2 and first.tolist() in (
            list(table.index),
            list(table.index - 1),
        )
        counts_rows = counts_rows and not _holds_ranks(table)
        if first.dtype.kind not in "iuf" or counts_rows or fold(str(name)) in _LABEL_COLUMNS:
            table, notes = table.set_index(name), [f"Column {name!r} names the data sets."]
    # A row of averages is no further data set, and would count the others twice.
    summaries = [label for label in table.index if _SUMMARY_ROW.fullmatch(fold(str(label)))]
    notes += [f"Left out the row {label!r}, which sums up the others." for label in summaries]
    return table.drop(index=summaries), notes


def _holds_ranks(table: pd.DataFrame) -> bool:
    """Whether each row ranks the columns, from 1."""
    numeric = all(dtype.kind in "iuf" for dtype in table.dtypes)
    return numeric and bool((table == table.rank(axis=1)).all(axis=None))


def _leaders(ranks: pd.Series) -> str:
    leaders = ranks.index[ranks == ranks.min()]
    verb = "has" if len(leaders) == 1 else "share"
    return f"{listed(map(str, leaders))} {verb} the best mean rank ({ranks.min():.2f})"


def _record(best: Any, beaten: list[Any], rivals: list[Any]) -> str:
    if not beaten:
        return f"these data cannot show that {best} beats {listed(map(str, rivals), 'or')}"
    wins = f"{best} beats {listed(map(str, beaten))}"
    if not rivals:
        return wins
    return f"{wins}, but these data cannot show that it beats {listed(map(str, rivals), 'or')}"
