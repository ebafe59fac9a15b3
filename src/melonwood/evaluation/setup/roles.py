"""Parting a table by the roles of its named columns: target, group, time, weight and features."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from melonwood._errors import InputError
from melonwood.data.names import Index, locate
from melonwood.data.tables import as_table
from melonwood.evaluation.setup.target import without_decimals

_KEYWORDS = {"target": "y", "group": "groups", "time": "time", "weight": "sample_weight"}
_KINDS = {"time": ("iufM", "dates or numbers"), "weight": ("iuf", "numbers")}


def split_table(
    table: pd.DataFrame, roles: Mapping[str, Any]
) -> tuple[pd.DataFrame, pd.Series, dict[str, Any], list[str]]:
    """The labelled rows as `X`, `y` and keywords of `compare`, and a note on any others.

    `roles` names the `target`, any `group`, `time` and `weight`, and the columns to `ignore`.
    """
    names = {role: column(table, roles[role]) for role in _KEYWORDS if roles.get(role) is not None}
    target, notes = names["target"], []
    if list(names.values()).count(target) > 1:
        raise InputError(f"The target {target!r} cannot also be the group, time or weight.")
    if unlabelled := int(table[target].isna().sum()):
        notes.append(f"Left out {unlabelled:,} of {len(table):,} rows that have no {target!r}.")
        table = table[table[target].notna()]
    cells = {_KEYWORDS[role]: _checked(table[name], role) for role, name in names.items()}
    apart = [name for role, name in names.items() if role != "time"]  # Models learn from the time.
    X = table.drop(columns=[*apart, *columns(table, roles.get("ignore"))])
    if X.columns.empty:
        raise InputError(f"No column is left to predict {target!r} from.")
    return X, cells.pop("y"), cells, notes


def as_frame(X: Any) -> pd.DataFrame:
    """Any table in pandas, with text for names. An array's columns are "x0", "x1" and so on."""
    table = pd.DataFrame(as_table(X), copy=False)
    unnamed = table.columns.equals(pd.RangeIndex(table.shape[1]))
    return table.rename(columns="x{}".format if unnamed else str)


def column(names: Iterable[Any], typed: str) -> str:
    """The own spelling, among `names` or a table's columns, of a name that the user typed."""
    known = list(names)
    return known[locate([typed], known)[0]]


def columns(names: Iterable[Any], typed: Iterable[str] | None) -> list[str]:
    """`column` for several names. One text may list them with commas."""
    known, texts = list(names), [typed] if isinstance(typed, str) else typed
    index, wanted = Index(known), []
    for text in () if texts is None else texts:
        wanted += [text] if index.find(text) is not None else str(text).split(",")
    return [known[position] for position in dict.fromkeys(locate(wanted, known))]


def _checked(cells: pd.Series, role: str) -> pd.Series:
    if cells.hasnans:
        raise InputError(
            f"The {role} column {cells.name!r} has a missing value in data row "
            f"{cells.isna().idxmax() + 1:,}. Fill it in, or remove the row."
        )
    if role not in _KINDS:
        return cells
    cells, (kinds, wanted) = without_decimals(cells), _KINDS[role]
    if len(cells) and cells.dtype.kind not in kinds:
        raise InputError(f"--{role} needs {wanted}, but {cells.name!r} holds {cells.iloc[0]!r}.")
    if role == "weight" and (wrong := ~cells.between(0, math.inf, "left")).any():
        raise InputError(
            f"The weight column {cells.name!r} holds {cells[wrong].iloc[0]} in data row "
            f"{wrong.idxmax() + 1:,}. A weight must be finite, and 0 or more."
        )
    return cells
