"""Rows' isolation scores and reasons, as tables to show or write."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from melonwood._errors import InputError
from melonwood._threads import slices
from melonwood.cli import console
from melonwood.evaluation.leaks import Leaks, find_leaks

_REASONS = 3
# A column is named if it carries at least this share of the blame of the first.
_WORTH_NAMING = 0.25
_CELLS_IN_A_BLOCK = 2_000_000


def without_identifiers(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The columns to judge by, and the names of the rest. Row numbers make the ends look odd."""
    if len(table) < 3 or table.columns.empty:
        raise InputError("Finding odd rows takes at least three rows and one column.")
    leaks = find_leaks(table)
    for note in Leaks(leaks.kept, leaks.left_out).notes:
        console.note(note)
    return table.iloc[:, leaks.kept], list(leaks.left_out)


def results_for(forest: Any, X: pd.DataFrame, scores: Any, labels: pd.DataFrame) -> pd.DataFrame:
    """For each row of `X`: its number, its labels, its score and the columns most to blame."""
    blame = forest.reasons(X).to_numpy()
    order = (-blame).argsort(axis=1, kind="stable")[:, :_REASONS]
    blame = np.take_along_axis(blame, order, axis=1)
    order[(blame <= 0) | (blame < _WORTH_NAMING * blame[:, :1])] = -1
    names = pd.array(X.columns, "str")
    results = {"row": X.index + 1, "score": scores}
    for rank, chosen in enumerate(order.T, 1):
        results[f"reason_{rank}"] = names.take(chosen, allow_fill=True)
    shown = labels.loc[X.index].rename(columns={name: f"{name} (input)" for name in results})
    return pd.DataFrame(results, X.index).join(shown)[["row", *shown, *list(results)[1:]]]


def blocks(forest: Any, X: pd.DataFrame, scores: Any, labels: pd.DataFrame) -> Iterator[pa.Table]:
    """`results_for` every row, a block at a time, since blame takes as much memory as the table."""
    for part in slices(len(X), max(1, _CELLS_IN_A_BLOCK // X.shape[1])):
        results = results_for(forest, X.iloc[part], scores[part], labels)
        yield pa.Table.from_pandas(results, preserve_index=False)


def show(results: pd.DataFrame, X: pd.DataFrame, as_json: bool) -> None:
    """Print results, each reason with the value of its cell."""
    last = results.columns.get_loc("score")
    facts, named = results.iloc[:, : last + 1], results.iloc[:, last + 1 :]
    reasons = [
        {name: X.at[row, name] for name in names.dropna()} for row, names in named.iterrows()
    ]
    if as_json:
        console.out_json(facts.assign(reasons=reasons))
    else:
        words = [", ".join(_in_words(*cell) for cell in cells.items()) for cells in reasons]
        shown = facts.map(_as_written).assign(score=facts["score"].map("{:.3f}".format), why=words)
        console.out_table(shown.columns, shown.itertuples(index=False))


def _in_words(name: str, cell: Any) -> str:
    return f"{name} = {_as_written(cell) or '(gap)'}"


def _as_written(cell: Any) -> str:
    if pd.isna(cell):
        return ""
    if isinstance(cell, pd.Timestamp):
        return str(cell).removesuffix(" 00:00:00")
    return f"{cell:.12g}" if isinstance(cell, float) else str(cell)
