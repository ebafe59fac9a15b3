"""Several models on several data sets: the three tests, and what they say together."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from melonwood._result import Result
from melonwood._wording import counted, listed
from melonwood.stats.ranks import (
    Friedman,
    Nemenyi,
    friedman_test,
    nemenyi_test,
    score_table,
    wilcoxon_test,
)
from melonwood.stats.significance import p_figure, p_text, sign_test


@dataclass(frozen=True, repr=False, eq=False)
class Standings(Result):
    """What `melonwood rank` finds. `winner` is a model that beats each other by `test`."""

    verdict: str
    winner: Any
    test: str  # The one that decides each pair: "Wilcoxon" or "Nemenyi".
    higher_is_better: bool
    summary: pd.DataFrame  # For each model, best first: mean_rank and median.
    pairs: pd.DataFrame  # Wilcoxon's table, with nemenyi_pvalue, and `better` by `test`.
    friedman: Friedman
    nemenyi: Nemenyi
    scores: pd.DataFrame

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


def rank_models(scores: Any, higher_is_better: bool | None, alpha: float) -> Standings:
    """Test a table of data sets by models. Unless told, higher is better, except among ranks."""
    table = score_table(scores)
    if higher_is_better is None:
        higher_is_better = not holds_ranks(table)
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
        verdict, winner, test, higher_is_better, summary, pairs, friedman, nemenyi, table
    )


def holds_ranks(table: pd.DataFrame) -> bool:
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
