"""A tree as a standard SQL CASE expression."""

import math
import sys
import textwrap
from typing import Any

from melonwood._errors import InputError
from melonwood.data.columns import Column
from melonwood.data.names import locate
from melonwood.tree.export.conditions import Condition
from melonwood.tree.export.view import View

_INDENT = "  "
_DATE_NOTE = "Dates must be timestamps in UTC without a zone, or text spelt as they are below."


def write_sql(view: View, probability_of: Any) -> str:
    results = _results(view, probability_of)
    kinds = {view.schema.columns[i].kind for i in set(view.tree.column[view.tree.splits].tolist())}
    notes = view.remarks + view.notes + ((_DATE_NOTE,) if "date" in kinds else ())
    comment = [line for note in notes for line in textwrap.wrap(f"/* {note} */", 96)]
    if view.is_leaf(0):
        return f"CASE WHEN 1 = 1 THEN {_literal(results[0])} END"
    lines: list[str] = []
    waiting: list[str | tuple[int, str]] = ["END", (0, _INDENT), "CASE"]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            lines.append(item)
        else:
            waiting += reversed(_clauses(view, results, *item))
    return "\n".join(comment + lines)


def _clauses(view: View, results: list[Any], node: int, indent: str) -> list[str | tuple[int, str]]:
    """The lines that decide a node, with (node, indent) in place of those of its children.

    The largest branch carries on in the same CASE. Nesting then grows with the logarithm of the
    tree's size, not with its depth, and stays within what databases parse.
    """
    if view.is_leaf(node):
        return [f"{indent}ELSE {_literal(results[node])}"]
    branches = view.branches(node)
    last = max(branches, key=lambda b: (_size(view, b.node), b.condition.negated, b.condition.gaps))
    clauses: list[str | tuple[int, str]] = []
    for child, condition in (branch for branch in branches if branch is not last):
        when = f"{indent}WHEN {_test(condition)} THEN"
        if view.is_leaf(child):
            clauses.append(f"{when} {_literal(results[child])}")
        else:
            clauses += [f"{when} CASE", (child, indent + _INDENT), f"{indent}END"]
    return [*clauses, (last.node, indent)]


def _size(view: View, node: int) -> int:
    return 1 if view.is_leaf(node) else view.leaves_under[node]


def _results(view: View, probability_of: Any) -> list[Any]:
    if probability_of is None:
        return view.predictions
    if view.classes is None:
        raise InputError("probability_of needs a classifier, but this tree predicts a number.")
    (position,) = locate([probability_of], view.classes.tolist(), "class")
    return view.tree.value[:, position].tolist()


def _test(condition: Condition) -> str:
    name = '"' + condition.column.name.replace('"', '""') + '"'
    if condition.only_gaps:
        return f"{name} IS NULL" if condition.gaps else "1 = 0"
    if condition.any_value:
        test = f"{name} IS NOT NULL"
    elif condition.levels is not None:
        values = [_literal(condition.column.decode(level)) for level in sorted(condition.levels)]
        if len(values) == 1:
            test = f"{name} {'<>' if condition.negated else '='} {values[0]}"
        else:
            test = f"{name} {'NOT IN' if condition.negated else 'IN'} ({', '.join(values)})"
    elif condition.low is None:
        test = f"{name} {_comparison(condition.column, condition.high, above=False)}"
    else:
        test = f"{name} {_comparison(condition.column, condition.low, above=True)}"
    return f"{test} OR {name} IS NULL" if condition.gaps else test


def _comparison(column: Column, threshold: Any, above: bool) -> str:
    if threshold == -math.inf:  # SQL has no word for infinity.
        return f"{'>=' if above else '<'} {-sys.float_info.max!r}"
    return f"{'>' if above else '<='} {_literal(column.decode(threshold))}"


def _literal(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and math.isfinite(value):
        return repr(value)
    return "'" + str(value).replace("'", "''") + "'"
