"""Signs that a score will flatter: identifiers, copied rows, and columns that leak the target."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._wording import counted
from melonwood.data.copies import RowMatcher, find_copies
from melonwood.data.names import locate
from melonwood.data.sparse import sparse_matrix
from melonwood.data.tables import as_table, is_sparse
from melonwood.data.targets import encode_classes, encode_numbers
from melonwood.data.value_codes import ValueCodes, columns_of
from melonwood.evaluation.leaks.identifiers import (
    FREE_TEXT,
    IDENTIFIER_NAME,
    may_be_measured,
    sorts,
    why_identifier,
)
from melonwood.evaluation.leaks.sparse import worth_checking
from melonwood.evaluation.leaks.suspects import Giveaway, find_giveaways

_FEW_REPEATS = 0.95  # Identifiers for each distinct row. With more, the repeats are stray ones.


@dataclass(frozen=True, eq=False)
class Leaks:
    """What `find_leaks` found."""

    kept: list[int]  # The positions of the columns that models may use.
    left_out: dict[str, str] = field(default_factory=dict)  # Each name, and why.
    copies: NDArray[np.intp] | None = None  # A number for each row, which its copies share.
    giveaways: list[Giveaway] = field(default_factory=list)
    shared: list[str] = field(default_factory=list)  # Kept, though named like identifiers.
    doubtful: list[str] = field(default_factory=list)  # Kept, though they may number the rows.
    free_text: list[str] = field(default_factory=list)
    subject: str | None = None  # An identifier that is left out, though rows share its values.
    subjects: NDArray[np.int32] | None = None  # Its value in each row, numbered from 0.

    @property
    def suspects(self) -> list[str]:
        """The columns that give the target away, alone or together."""
        return [name for giveaway in self.giveaways for name in giveaway.columns]

    @property
    def identifiers(self) -> list[int]:
        """The positions of the columns that are left out, but for free text."""
        dropped = sorted(set(range(len(self.kept) + len(self.left_out))) - set(self.kept))
        reasons = zip(dropped, self.left_out.values(), strict=True)
        return [position for position, why in reasons if why != FREE_TEXT]

    @property
    def copied_rows(self) -> int:
        """How many rows repeat an earlier one."""
        return 0 if self.copies is None else len(self.copies) - int(self.copies.max()) - 1

    @property
    def notes(self) -> list[str]:
        """The findings, as sentences."""
        notes = [f"Column {name!r} is left out: {why}." for name, why in self.left_out.items()]
        notes += [
            f"Column {name!r} is used as a feature. If it only numbers the rows, leave it out."
            for name in self.doubtful
        ]
        if self.copied_rows:
            verb = "repeats" if self.copied_rows == 1 else "repeat"
            notes.append(
                f"{counted(self.copied_rows, 'row')} {verb} an earlier row. Copies are kept "
                "together, so that no model is tested on a row that it has learnt."
            )
        return [*notes, self.warning] if self.warning else notes

    @property
    def warning(self) -> str | None:
        """The sentences that name the suspects."""
        if not self.giveaways:
            return None
        advice = "Leave out whatever is not known before the outcome: it would be a leak."
        return " ".join([*(giveaway.sentence for giveaway in self.giveaways), advice])


def nothing_found(with_target: bool) -> str:
    """What may be said when `find_leaks` has no notes: what it looked for, and no more."""
    if not with_target:
        return "Found no identifier and no copied rows. Other checks for leaks need the target."
    return (
        "Found no identifier, no copied rows and no column that plainly gives the target away. "
        "Whether each column is known before the outcome cannot be told from the table."
    )


def find_leaks(
    X: Any,
    y: Any = None,
    task: str = "classification",
    keep: Collection[str] = (),
    times: NDArray[np.intp] | None = None,
) -> Leaks:
    """Look for identifiers and copied rows in `X`, and for columns that give `y` away.

    Columns named in `keep` are never taken for identifiers. `times` rank the rows, if they are
    tested in time order.
    """
    given = as_table(X, sparse=True)
    target = None if y is None else _encode(y, task, len(given))
    matrix = sparse_matrix(given) if is_sparse(given) else None
    labels = given.columns if isinstance(given, pd.DataFrame) else pd.RangeIndex(given.shape[1])
    unnamed = labels.equals(pd.RangeIndex(len(labels)))
    names = [f"x{label}" if unnamed else str(label) for label in labels]
    if matrix is None:
        table = pd.DataFrame(given, copy=False).set_axis(range(len(names)), axis=1)
    else:
        table = worth_checking(matrix, target, task)
    trusted = set(locate(keep, names)) if len(keep) else set()
    reasons, doubtful, rows = {}, [], RowMatcher(len(table))
    subject, subjects = None, np.arange(len(table), dtype=np.int32)
    for place, column in columns_of(table):
        position = int(table.columns[place])
        name = "" if unnamed else names[position].strip()
        reason = None if position in trusted else why_identifier(name, column)
        if not reason:
            rows.add(column)
        elif may_be_measured(name, column) and not sorts(column, target):
            doubtful.append(names[position])
        else:
            reasons[position] = reason
            if IDENTIFIER_NAME.search(name) and (own := _subjects(column)).max() < subjects.max():
                subject, subjects = names[position], own
    free_text = [names[position] for position in reasons if reasons[position] == FREE_TEXT]
    if len(reasons) == len(names):  # Nothing would be left to learn from.
        return replace(find_leaks(X, y, task, names, times), free_text=free_text)
    kept = [position for position in range(len(names)) if position not in reasons]
    copies = (
        rows.copies() if matrix is None else find_copies(matrix[:, kept] if reasons else matrix)
    )
    used = table.drop(columns=list(reasons)).rename(columns=names.__getitem__)
    distinct = len(table) if copies is None else copies.max() + 1
    repeated = subjects.max(initial=0) + 1 < _FEW_REPEATS * distinct
    return Leaks(
        kept,
        {names[position]: reason for position, reason in reasons.items()},
        copies,
        [] if target is None else find_giveaways(used, target, task, copies, len(kept), times),
        [
            names[at]
            for at in kept
            if not (unnamed or at in trusted) and IDENTIFIER_NAME.search(names[at])
        ],
        doubtful,
        free_text,
        subject if repeated else None,
        subjects if repeated else None,
    )


def _subjects(column: ValueCodes) -> NDArray[np.int32]:
    """A number for each value, and one of its own for each row that has none."""
    codes = np.where(column.codes > 0, column.codes, -np.arange(len(column.codes)))
    return pd.factorize(codes)[0].astype(np.int32)


def _encode(y: Any, task: str, rows: int) -> NDArray[Any]:
    return encode_classes(y, rows)[1] if task == "classification" else encode_numbers(y, rows)
