"""The oddest rows of a table, and the columns that make each odd."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from melonwood._errors import InputError
from melonwood._result import Result
from melonwood._threads import slices
from melonwood._wording import counted
from melonwood.data.names import spelling
from melonwood.data.writing import write_blocks
from melonwood.ensemble.isolation.estimators import IsolationForest
from melonwood.evaluation.leaks import Leaks, find_leaks
from melonwood.evaluation.setup.roles import as_frame, columns

_REASONS = 3
# A column is named if it carries at least this share of the blame of the first.
_WORTH_NAMING = 0.25
_CELLS_IN_A_BLOCK = 2_000_000


@dataclass(frozen=True, repr=False, eq=False)
class Outliers(Result):
    """What `find_outliers` found.

    Attributes
    ----------
    scores : Series of shape (n_rows,)
        Each row's anomaly score, from 0 to 1, with the table's index. Higher is odder.
    threshold : float
        A row that scores above this is an outlier.
    model : IsolationForest
        The fitted forest, which can screen new rows.

    Examples
    --------
    >>> import melonwood as mw
    >>> found = mw.find_outliers([[age % 7] for age in range(50)] + [[900]])
    >>> found.table(1)[["row", "why"]].to_dict("records")
    [{'row': '51', 'why': 'x0 = 900'}]
    """

    scores: pd.Series
    threshold: float
    model: IsolationForest
    _X: pd.DataFrame
    _shown: pd.DataFrame

    @property
    def verdict(self) -> str:
        """The usual score and the number of outliers, in words."""
        count = int((self.scores > self.threshold).sum())
        found = f"{counted(count, 'row')}, or {count / len(self.scores):.1%}"
        found = found if count else "none does"
        return (
            f"The median score is {self.scores.median():.3f}; the nearer to 1, the odder.\n"
            f"A row that scores above {self.threshold:.3f} is an outlier: {found}."
        )

    def top(self, n: int = 20) -> pd.DataFrame:
        """The oddest rows, with their reasons.

        Parameters
        ----------
        n : int, default=20
            How many rows.

        Returns
        -------
        DataFrame
            With the table's index: `row` (counted from 1), the shown columns, `score`, and
            `reasons`, a dict of up to three columns most to blame and their values.
        """
        results = self._results(np.argsort(-self.scores.to_numpy(), kind="stable")[:n])
        named = results.iloc[:, -min(_REASONS, self._X.shape[1]) :]
        reasons = [
            {name: self._X.at[row, name] for name in names.dropna()}
            for row, names in named.iterrows()
        ]
        top = results.drop(columns=named.columns).assign(reasons=reasons)
        return top.set_axis(self.scores.index[top.index])

    def table(self, n: int = 20) -> pd.DataFrame:
        """`top(n)` as text for people to read.

        Parameters
        ----------
        n : int, default=20
            How many rows to list.

        Returns
        -------
        DataFrame
        """
        top = self.top(n)
        why = [
            ", ".join(
                f"{name} = {_as_written(cell) or '(missing)'}" for name, cell in cells.items()
            )
            for cells in top.pop("reasons")
        ]
        return top.map(_as_written).assign(score=top["score"].map("{:.3f}".format), why=why)

    def to_file(self, path: str | PathLike[str]) -> None:
        """Write every row, in order: `row`, the shown columns, `score`, and `reason_1` to 3.

        Parameters
        ----------
        path : str or path
            A .csv, .tsv, .csv.gz or .parquet file.
        """
        # A block at a time, since the reasons take as much memory as the table.
        parts = slices(len(self._X), max(1, _CELLS_IN_A_BLOCK // self._X.shape[1]))
        blocks = (pa.Table.from_pandas(self._results(part), preserve_index=False) for part in parts)
        write_blocks(blocks, Path(path))

    def __str__(self) -> str:
        return f"{self.table().to_string(index=False)}\n\n{self.verdict}"

    def _results(self, rows: Any) -> pd.DataFrame:
        X = self._X.iloc[rows]
        blame = self.model.reasons(X).to_numpy()
        order = (-blame).argsort(axis=1, kind="stable")[:, :_REASONS]
        blame = np.take_along_axis(blame, order, axis=1)
        order[(blame <= 0) | (blame < _WORTH_NAMING * blame[:, :1])] = -1
        results = {"row": X.index + 1, "score": self.scores.to_numpy()[rows]}
        for rank, chosen in enumerate(order.T, 1):
            results[f"reason_{rank}"] = X.columns.astype(str).array.take(chosen, allow_fill=True)
        taken = {name: f"{name} (input)" for name in [*results, "reasons", "why"]}
        shown = self._shown.iloc[rows].rename(columns=taken)
        return pd.DataFrame(results, X.index).join(shown)[["row", *shown, *list(results)[1:]]]


def find_outliers(
    X: Any,
    *,
    ignore: Iterable[str] | None = None,
    show: Iterable[str] | None = None,
    n_estimators: int = 300,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Outliers:
    """Rank a table's rows by how odd they are, as `melonwood outliers` does.

    Identifiers are not used, since row numbers make the first and last rows look odd.

    Parameters
    ----------
    X : table of shape (n_rows, n_columns)
        At least three rows.
    ignore : list of str, optional
        Columns not to judge by.
    show : list of str, optional
        Columns to show beside each score. By default, the identifiers.
    n_estimators : int, default=300
        The number of isolation trees.
    n_jobs : int, optional
        The cores to use, by default all.
    random_state : int, default=0
        Seeds the forest.

    Returns
    -------
    Outliers

    References
    ----------
    Liu, Ting and Zhou (2008). Isolation forest. IEEE International Conference on Data Mining.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, _ = mw.datasets.load_credit(return_X_y=True)
    >>> X = X.head(200).assign(Age=[4000, *X["Age"][1:200]])
    >>> "Age" in mw.find_outliers(X[["Age", "Amount"]]).top(1).loc[0, "reasons"]
    True
    """
    given = as_frame(X)
    table = given.reset_index(drop=True)
    X = table.drop(columns=columns(table, ignore))
    if len(X) < 3 or X.columns.empty:
        raise InputError("Finding odd rows takes at least three rows and one column.")
    leaks = find_leaks(X)
    for note in Leaks(leaks.kept, leaks.left_out).notes:
        logging.getLogger(__name__).warning(note)
    X, shown = X.iloc[:, leaks.kept], table[columns(table, show) or list(leaks.left_out)]
    model = IsolationForest(n_estimators=n_estimators, n_jobs=n_jobs, random_state=random_state)
    scores = pd.Series(model.fit(X).anomaly_score(X), given.index, name="score")
    return Outliers(scores, float(-model.offset_), model, X, shown)


def _as_written(cell: Any) -> str:
    if pd.isna(cell):
        return ""
    return f"{cell:.12g}" if isinstance(cell, float) else spelling(cell)
