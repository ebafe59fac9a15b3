"""A tree as an SQL CASE expression."""

import operator
import textwrap
from functools import cache, reduce
from typing import Any

from melonwood._errors import InputError
from melonwood._model.estimator import check_choice
from melonwood.data.calendar import Part
from melonwood.data.names import locate
from melonwood.tree.export.dialects import DIALECTS
from melonwood.tree.export.predicates import Predicates
from melonwood.tree.export.view import Branch, View

_INDENT = "  "
_NOTES = {
    "date": "Dates must be timestamps in UTC without a zone, or text such as 2026-04-03 14:05:00.",
    "time": "Times of day must be times, or text such as 09:05.",
}
_PARTS_NOTE = "Monday is 1, the last day of any month is 31, and 24 December is 1224."
_ZONE_NOTE = "Local time follows the zone's offsets up to ten years either side of training."
_UNITS_NOTE = (
    "A number with a unit may be stored as it was written, or bare: "
    "0.135 for 13.5%, and a duration as seconds."
)
_PORTABLE_NOTE = (
    "For SQLite, DuckDB and PostgreSQL; ask for the dialect of MySQL or SQL Server. "
    "1e0 * x compares x as a double, and -ABS(x) > 0 finds NaN."
)


def write_sql(view: View, probability_of: Any, dialect: str | None = None) -> str:
    check_choice("dialect", dialect, DIALECTS)
    speech, headers = DIALECTS[dialect], dict(view.schema.notation.headers)
    if dialect == "duckdb":  # It trims the headers of the files that it reads.
        headers = {name: header.strip() for name, header in headers.items()}
    results = _results(view, probability_of)
    view = view.merged(results)

    @cache
    def predicates(position: int) -> Predicates:
        column = view.schema.features[position]
        return Predicates(column, headers.get(column.name, column.name), speech)

    def result(node: int) -> str:
        return speech.literal(results[view.first_leaf[node]])

    def clauses(node: int, indent: str) -> list[str | tuple[int, str]]:
        """The lines that decide a node, with (node, indent) in place of those of its children.

        The largest branch carries on in the same CASE. Nesting then grows with the logarithm of
        the tree's size, not with its depth, and stays within what databases parse.
        """
        if view.is_leaf(node):
            return [f"{indent}ELSE {result(node)}"]
        *others, last = _distinct_branches(view, node, results)
        found: list[str | tuple[int, str]] = []
        for child, condition in others:
            when = f"{indent}WHEN {predicates(condition.position).of(condition)} THEN"
            if view.is_leaf(child):
                found.append(f"{when} {result(child)}")
            else:
                found += [f"{when} CASE", (child, indent + _INDENT), f"{indent}END"]
        return [*found, (last.node, indent)]

    if view.is_leaf(0):
        return f"CASE WHEN 1 = 1 THEN {result(0)} END"
    lines = _comment(view, dialect)
    waiting: list[str | tuple[int, str]] = ["END", (0, _INDENT), "CASE"]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            lines.append(item)
        else:
            waiting += reversed(clauses(*item))
    return "\n".join(lines)


def _distinct_branches(view: View, node: int, results: list[Any]) -> list[Branch]:
    """A node's branches, with leaves of one result joined, and the largest last."""
    alike: dict[tuple[bool, Any], list[Branch]] = {}
    for branch in view.branches(node):
        is_leaf = view.is_leaf(branch.node)
        key = results[view.first_leaf[branch.node]] if is_leaf else branch.node
        alike.setdefault((is_leaf, key), []).append(branch)
    branches = [
        Branch(group[0].node, reduce(operator.or_, (branch.condition for branch in group)))
        for group in alike.values()
    ]

    def rank(branch: Branch) -> tuple[int, bool, bool]:
        size = 1 if view.is_leaf(branch.node) else view.leaves_under[branch.node]
        return size, branch.condition.negated, branch.condition.missing

    last = max(branches, key=rank)
    return [*(branch for branch in branches if branch is not last), last]


def _results(view: View, probability_of: Any) -> list[Any]:
    if probability_of is None:
        return view.predictions
    if view.classes is None:
        raise InputError("probability_of needs a classifier, but this tree predicts a number.")
    (position,) = locate([probability_of], view.classes.tolist(), "class")
    return view.tree.value[:, position].tolist()


def _comment(view: View, dialect: str | None) -> list[str]:
    """What the reader must know. No user's text goes in, since it could end the comment."""
    used = [view.schema.features[i] for i in set(view.tree.column[view.tree.splits].tolist())]
    notes = [_PORTABLE_NOTE] * (dialect is None) + [*view.remarks, *view.notes]
    kinds = {"date" if isinstance(column, Part) else column.kind for column in used}
    notes += [note for kind, note in _NOTES.items() if kind in kinds]
    notes += [_PARTS_NOTE] * any(isinstance(column, Part) for column in used)
    notes += [_ZONE_NOTE] * any(isinstance(column, Part) and bool(column.zone) for column in used)
    notes += [_UNITS_NOTE] * any(column.kind == "number" and column.unit for column in used)
    return [line for note in notes for line in textwrap.wrap(f"/* {note} */", 96)]
