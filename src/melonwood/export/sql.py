"""A model as one SQL query."""

import contextlib
import datetime
import math
import sqlite3
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from melonwood._errors import InputError, check_choice
from melonwood.data.columns import Column
from melonwood.data.names import spelling
from melonwood.export.checking import require_agreement, trial_rows
from melonwood.export.program import Program
from melonwood.limits import MAX_SQL_CHARACTERS, MAX_SQL_SPLITS, require_within
from melonwood.tree.export.cases import Cases
from melonwood.tree.export.conditions import Condition
from melonwood.tree.export.dialects import DIALECTS, Dialect
from melonwood.tree.export.formula import Formula
from melonwood.tree.export.predicates import Predicates
from melonwood.tree.export.sql import comment
from melonwood.tree.export.steps import Steps, total
from melonwood.tree.export.view import Branch, View
from melonwood.tree.level_keys import key_bounds
from melonwood.tree.structure import Tree

_SMALLER = "Fit fewer or smaller trees (n_estimators, max_leaf_nodes), or export to ONNX."
# SQLite looks for each constant that it compares with among all the earlier ones, which takes
# quadratic time. Past so many splits, a cut is written so as not to look constant: a row then
# takes a fifth longer, but the query is prepared in linear time.
_MOST_CONSTANT_CUTS = 2_000


def to_sql(
    model: Any, table: str = "t", dialect: str = "sqlite", *, keep: str | Sequence[str] = ()
) -> str:
    """One SQL query that gives a model's answers for each row of a table.

    The query reads the raw columns, and holds the encoding, any calibration and the cost rule. It
    is first run on made-up rows, and refused unless it agrees with the model. That is done in
    DuckDB for its dialect, if it is installed, and otherwise in SQLite, with SQLite's spelling.

    Parameters
    ----------
    model : fitted estimator
        A tree, a forest, bagged trees, boosting or a linear model, or a wrapper of one.
    table : str, default="t"
        The table or view to score. Dots part a schema from a table. Each part is quoted.
    dialect : {"sqlite", "postgres", "duckdb", "mysql", "tsql"}, default="sqlite"
        The database.
    keep : str or list of str, default=()
        Columns of the table to put before the answers, such as an id.

    Returns
    -------
    str
        A query with the columns `prediction` and, for a classifier, `p_CLASS` for each class.

    Examples
    --------
    >>> import sqlite3
    >>> import melonwood as mw
    >>> model = mw.DecisionTreeClassifier().fit([[1], [2], [3]], ["no", "no", "yes"])
    >>> database = sqlite3.connect(":memory:")
    >>> _ = database.execute("CREATE TABLE t AS SELECT 3 AS x0")
    >>> database.execute(mw.to_sql(model, "t")).fetchall()
    [('yes', 0.0, 1.0)]
    >>> database.close()
    """
    check_choice("dialect", dialect, [name for name in DIALECTS if name])
    if not isinstance(table, str) or not all(table.split(".")):
        raise InputError(f"table must be the name of a table, not {table!r}.")
    program = Program.of(model)
    query = _Query(program)
    text = query.text(DIALECTS[dialect], table, [keep] if isinstance(keep, str) else list(keep))
    require_within(len(text), MAX_SQL_CHARACTERS, "characters of SQL", _SMALLER)
    _check(model, query, dialect)
    return text


@dataclass(frozen=True, eq=False)
class _Query:
    program: Program
    _sums: dict[tuple[Any, ...], str] = field(default_factory=dict)  # The check reuses them.

    def text(self, dialect: Dialect, table: str, keep: list[str]) -> str:
        program, name = self.program, dialect.identifier
        labels = program.decision.labels if program.decision else []
        headers = ["prediction", *(f"p_{spelling(label)}" for label in labels)]
        names = Counter(name.lower() for name in keep)
        names.update({header.lower() for header in headers})
        if clash := [name for name in keep if names[name.lower()] > 1]:
            raise InputError(
                f"Cannot keep {clash[0]!r}: another column of the result has that name."
            )
        read: set[int] = set()

        def spell(formula: Formula, args: list[str]) -> str:
            if formula.op == "class":
                return dialect.literal(labels[formula.data])
            if formula.op == "column":
                read.add(formula.data)
                return Predicates.on(program.schema, formula.data, dialect).encoded
            if (key := (dialect.name, formula.data, *args)) not in self._sums:
                self._sums[key] = self._sum_of_trees(dialect, formula.data, args)
            return self._sums[key]

        steps = Steps([program.prediction, *program.probabilities], dialect, spell)
        source, kept, earlier = ".".join(map(name, table.split("."))), list(map(name, keep)), []
        for number, columns in enumerate(steps.lists, 1):
            copies = [f"{column} AS k{at}" for at, column in enumerate(kept)]
            select = _select(copies + columns, source)
            earlier.append(f"mw_step{number} AS ({select}{dialect.fence})")
            source, kept = f"mw_step{number}", [f"k{at}" for at in range(len(kept))]
        answers = zip(kept + steps.results, keep + headers, strict=True)
        lines = comment([program.schema.features[position] for position in read], [])
        lines += ["WITH " + ",\n".join(earlier)] * bool(earlier)
        return "\n".join([*lines, _select([f"{a} AS {name(b)}" for a, b in answers], source)])

    def _sum_of_trees(self, dialect: Dialect, output: int, features: list[str]) -> str:
        views, splits = self._views
        hide_cuts = dialect.name == "sqlite" and splits > _MOST_CONSTANT_CUTS
        names = dict(zip(self.program.features, features, strict=True))
        test = partial(_test, names, dialect, hide_cuts)
        trees = [
            Cases(view, test, dialect.double, "").score(view.tree.value[:, output])
            for view in views[output]
        ]
        return total(trees or [dialect.double(0)], "\n")

    @cached_property
    def _views(self) -> tuple[list[list[View]], int]:
        """For each output, the trees that add to it; and how many splits they all have."""
        trees = self.program.trees
        views: list[list[View]] = [[] for _ in trees[0].value[0]]
        splits = 0
        for done, tree in enumerate(trees, 1):
            view = _KeyedView(tree, self.program.schema)
            for output in np.flatnonzero(tree.value.any(axis=0)):
                views[output].append(view)
                splits += len(view.merged(tree.value[:, output].tolist()).splits)
            if splits > MAX_SQL_SPLITS:
                raise InputError(_too_many_splits(trees, splits, done))
        return views, splits


def _too_many_splits(trees: list[Tree], splits: int, done: int) -> str:
    """The refusal, when the first `done` trees have so many `splits`, with settings that fit."""
    copies = sum(int(tree.value.any(axis=0).sum()) for tree in trees[:done]) / done
    leaves = int(MAX_SQL_SPLITS / (copies * len(trees)))
    remedies = [f"max_leaf_nodes={leaves}"] * (leaves > 1)
    remedies += [f"{(done - 1) / len(trees):.0%} of the trees"] * (done > 1 + len(trees) / 100)
    return (
        f"About {splits * len(trees) // done:,} splits in SQL are more than the limit of "
        f"{MAX_SQL_SPLITS:,}. Fit with {' or '.join(remedies or ['fewer or smaller trees'])}, or "
        "export to ONNX."
    )


def _select(columns: list[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"


class _KeyedView(View):
    """Also shows a tree that cuts its own order of a category's levels, as a forest's does."""

    def __post_init__(self) -> None:
        """Keep the keys. Lists of levels could not tell an unseen one from a missing value."""

    def branches(self, node: int) -> list[Branch]:
        found, tree = super().branches(node), self.tree
        position = int(tree.column[node])
        if not found or position not in (tree.level_keys or {}):
            return found
        keys, low, high = self._ranges[position]
        possible = (keys[1:] > low[node]) & (keys[1:] <= high[node])  # This keeps the lists short.
        right = keys > tree.threshold[node]
        side = int(2 * (possible & right[1:]).sum() < possible.sum())
        levels = frozenset(np.flatnonzero(possible & (right[1:] == side)).tolist())
        column = found[0].condition.column
        among = Condition(position, column, bool(right[0] == side), False, levels=levels)
        return [Branch(found[side].node, among), Branch(found[1 - side].node, ~among)]

    @cached_property
    def _ranges(self) -> dict[int, tuple[Any, Any, Any]]:
        """For each category: its keys, and the bounds on those that reach each node."""
        known = self.tree.level_keys or {}
        return {at: (keys, *key_bounds(self.tree, at)) for at, keys in known.items()}


def _test(names: dict[int, str], dialect: Dialect, hide_cut: bool, condition: Condition) -> str:
    """A condition on an encoded feature, which is NULL where the value is missing."""
    name, levels, negated = names[condition.position], condition.levels, condition.negated
    if condition.only_missing:
        return f"{name} IS NULL" if condition.missing else "1 = 0"
    if condition.any_value:
        test = f"{name} IS NOT NULL"
    elif levels is not None:
        if len(levels) == len(condition.column.levels) > max(levels):
            levels, negated = frozenset([len(levels)]), not negated  # All but an unseen one.
        test = f"{name} {'NOT IN' if negated else 'IN'} ({', '.join(map(str, sorted(levels)))})"
    else:
        above = condition.low is not None
        sign, cut = (">", condition.low) if above else ("<=", condition.high)
        assert cut is not None
        if cut == -math.inf:  # SQL has no word for infinity.
            sign, cut = ">=" if above else "<", -sys.float_info.max
        number = dialect.double(cut)
        test = f"{name} {sign} IFNULL({number}, {name})" if hide_cut else f"{name} {sign} {number}"
    return f"{test} OR {name} IS NULL" if condition.missing else test


def _check(model: Any, query: _Query, wanted: str) -> None:
    program, rows = query.program, trial_rows(query.program)
    in_duckdb = wanted == "duckdb" and find_spec("duckdb") is not None
    runtime = "DuckDB" if in_duckdb else "SQLite"
    dialect = DIALECTS[runtime.lower()]
    text = query.text(dialect, "t", [])
    cells = [list(map(_stored, program.inputs.values(), row)) for row in rows.to_numpy(object)]
    stored = pd.DataFrame(cells, dtype=object)
    stored.columns = [Predicates.on(program.schema, at, dialect).header for at in program.inputs]
    if len({name.lower() for name in stored}) < stored.shape[1]:
        if wanted == "postgres":  # It tells them apart, but there is nothing here to try it in.
            return
        raise InputError(f"{wanted} cannot tell apart columns whose names differ only in case.")
    driver: Any = import_module("duckdb") if in_duckdb else sqlite3
    try:
        with contextlib.closing(driver.connect(":memory:")) as database:
            if in_duckdb:
                database.register("t", stored.where(stored.notna(), None))
            else:
                database.execute(f"CREATE TABLE t ({', '.join(map(dialect.identifier, stored))})")
                marks = ", ".join("?" * stored.shape[1])
                database.executemany(f"INSERT INTO t VALUES ({marks})", stored.to_numpy().tolist())
            answers = np.array(database.execute(text).fetchall(), object)
    except driver.Error as error:
        if dialect.name != wanted:  # A limit of SQLite's need not be the other database's.
            return
        raise InputError(f"{runtime} cannot run this model: {error}. {_SMALLER}") from None
    if program.decision is None:
        found: tuple[Any, Any] = answers[:, 0].astype(float), None
    else:
        labels = [
            label if isinstance(label, int | float) else str(label)
            for label in program.decision.labels
        ]
        places = {label: at for at, label in enumerate(labels)}
        found = [places.get(label, -1) for label in answers[:, 0]], answers[:, 1:].astype(float)
    require_agreement(model, program, rows, found, runtime)


def _stored(column: Column, cell: Any) -> Any:
    if isinstance(cell, datetime.timedelta):
        return column.encode_cell(cell)
    is_moment = isinstance(cell, datetime.datetime | datetime.time)
    return str(cell.replace(tzinfo=None)) if is_moment else cell
