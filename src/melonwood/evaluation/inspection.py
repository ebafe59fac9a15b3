"""A first look at a table: what each column holds, and what it tells about the target."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import entropy as entropy_of_counts

from melonwood._result import Result
from melonwood.data.columns import Column
from melonwood.data.names import spelling
from melonwood.data.schema import Schema
from melonwood.data.sparse import dense, sparse_matrix
from melonwood.data.tables import as_table, is_sparse
from melonwood.data.targets import as_cells
from melonwood.evaluation.leaks import find_leaks, nothing_found
from melonwood.evaluation.setup.roles import as_frame
from melonwood.evaluation.setup.target import read_target
from melonwood.info import split_scores

_BANDS = 4  # Information gain needs classes, so a quantity is cut at its quartiles.
_SHOWN = ["column", "kind", "gaps", "distinct", "gain", "gain_ratio", "cut", "values"]


@dataclass(frozen=True, repr=False, eq=False)
class Inspection(Result):
    """What `inspect_table` found.

    Attributes
    ----------
    rows : int
    target : str or None
        The target's name.
    entropy : float or None
        The target's entropy in bits; for a quantity, that of its quartile.
    columns : DataFrame
        A row for each column, the target last: its `kind`, its missing values (`gaps`), how many
        values are `distinct`, and their range or the commonest (`values`). With a target, also the
        scores of `info.split_scores` and the best `cut`.
    identifiers, suspects : list of str
        The columns that `compare` would leave out, and those that give the target away.
    copied_rows : int
        How many rows repeat an earlier one.
    notes : list of str
        The findings, as sentences.

    Examples
    --------
    >>> import melonwood as mw
    >>> mw.inspect_table(mw.datasets.load_credit()).rows
    4454
    """

    rows: int
    target: str | None
    entropy: float | None
    columns: pd.DataFrame
    identifiers: list[str]
    suspects: list[str]
    copied_rows: int
    notes: list[str]

    def table(self) -> pd.DataFrame:
        """The columns of `columns` that fit a terminal."""
        shown = self.columns[[name for name in _SHOWN if name in self.columns]]
        return shown.rename(columns={"gaps": "missing"})

    def __str__(self) -> str:
        return "\n".join([self.table().to_string(index=False, na_rep=""), "", *self.notes])


def inspect_table(X: Any, y: Any = None, task: str | None = None) -> Inspection:
    """Show what a model would see in a table, as `melonwood inspect` does.

    Parameters
    ----------
    X : table of shape (n_rows, n_columns)
    y : array-like of shape (n_rows,), optional
        The target. With it, each column is scored as a split and checked for giving it away.
    task : {"classification", "regression"}, optional
        By default `infer_task` tells.

    Returns
    -------
    Inspection

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = mw.datasets.load_credit(return_X_y=True)
    >>> mw.inspect_table(X.assign(late=y == "bad"), y).suspects
    ['late']
    """
    X = as_frame(_dense(X)).reset_index(drop=True)
    if y is not None:
        y, task, _ = read_target(as_cells(y, len(X)).reset_index(drop=True), task)
        y = y.rename("y" if y.name is None else str(y.name))
    table = X if y is None else pd.concat([X, y], axis=1)
    schema, matrix = Schema.learn_and_encode(table)
    columns = pd.DataFrame(map(_describe, schema.columns, matrix.T, (c for _, c in table.items())))
    leaks = find_leaks(X, y, task or "classification")
    notes, entropy = [], None
    if y is not None:
        classes = y if task == "classification" else _bands(y)
        entropy = float(entropy_of_counts(classes.value_counts(), base=2))
        columns = columns.join(split_scores(X, classes).reset_index(drop=True))
        columns["cut"] = list(map(_cut, schema.columns, columns["threshold"]))
        if "part" in columns:  # Of a date
            columns["cut"] = columns["cut"].mask(columns["part"] > "", "by " + columns.pop("part"))
        about = repr(y.name) if task == "classification" else f"the quartile of {y.name!r}"
        notes.append(f"Gain is information gain, in bits. The entropy of {about} is {entropy:.3f}.")
    notes += leaks.notes or [nothing_found(with_target=y is not None)]
    target, identifiers = None if y is None else y.name, list(leaks.left_out)
    return Inspection(
        len(X), target, entropy, columns, identifiers, leaks.suspects, leaks.copied_rows, notes
    )


def _dense(X: Any) -> Any:
    """Sparse columns are described as any others are, so they must fit in memory."""
    table = as_table(X, sparse=True)
    if not is_sparse(table):
        return table
    cells = dense(sparse_matrix(table), "Inspect some of the columns.")
    if not isinstance(table, pd.DataFrame):
        return cells
    kinds = [getattr(dtype, "subtype", dtype) for dtype in table.dtypes]
    return pd.DataFrame(cells).astype(dict(enumerate(kinds))).set_axis(table.columns, axis=1)


def _bands(y: pd.Series) -> pd.Series:
    edges = y.quantile(np.arange(1, _BANDS) / _BANDS, interpolation="lower")
    return pd.Series(np.searchsorted(edges, y))


def _describe(column: Column, numbers: NDArray[Any], cells: pd.Series) -> dict[str, Any]:
    if column.kind == "text":  # Models leave it out, but its cells can still be described.
        schema, matrix = Schema.learn_and_encode(cells.to_frame(), [0])
        column, numbers = schema.columns[0], matrix[:, 0]
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if column.kind in ("number", "date", "time"):
        summary = " to ".join(_text(column, value) for value in [*values[:1], *values[1:][-1:]])
    else:
        commonest = np.argsort(-counts, kind="stable")[:3]
        parts = [f"{_text(column, values[i])} ({counts[i]:,})" for i in commonest]
        summary = ", ".join(parts + ["..."] * (len(values) > 3))
    return {
        "column": column.name,
        "kind": "text" if column.kind == "category" else column.kind,
        "gaps": len(numbers) - int(counts.sum()),
        "distinct": len(values),
        "values": summary,
    }


def _cut(column: Column, threshold: float) -> str | None:
    return None if np.isnan(threshold) else _text(column, threshold)


def _text(column: Column, number: float) -> str:
    if column.kind == "number":
        return f"{number:.10g}"
    text = spelling(column.decode(float(number)))
    return text if len(text) <= 26 else f"{text[:23]}..."
