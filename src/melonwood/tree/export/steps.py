"""Formulas as SQL. SQL has no variables, so a value that is used twice is a column of a step."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from melonwood.limits import MAX_SQL_COLUMNS, require_within
from melonwood.tree.export.dialects import Dialect
from melonwood.tree.export.formula import Formula

# Databases bound an expression's depth and a function's arguments, so long ones go in groups.
_GROUP = 32
_TRUTHS = (">=", "and")  # Not every database has columns of these.


class Steps:
    """The SELECT lists that lead to `results`. Each reads the one before, and the first the table.

    `spell` writes a `column`, `trees` or `class` formula, given the names of its arguments.
    """

    def __init__(
        self, results: list[Formula], dialect: Dialect, spell: Callable[[Formula, list[str]], str]
    ) -> None:
        self._dialect, self._spell = dialect, spell
        self._uses: Counter[Formula] = Counter()
        self._count(results)
        self._names: dict[Formula, str] = {}
        self._made: dict[str, tuple[int, str]] = {}  # By name: its step, and its expression.
        self._last_read: dict[str, int] = {}
        reads: set[str] = set()
        self.results = [self._text(result, reads) for result in results]
        count = self._read(reads)
        self.lists = [self._list(step) for step in range(count)]

    def _count(self, args: Iterable[Any], uses: int = 1) -> None:
        for formula in args:
            if isinstance(formula, Formula):
                if formula not in self._uses:
                    self._count(formula.args, 2 if formula.op in ("max", "trees") else 1)
                self._uses[formula] += 2 if formula.op in ("column", "trees") else uses

    def _read(self, names: set[str]) -> int:
        """The first step that can read all these names, which are kept until then."""
        step = 1 + max((self._made[name][0] for name in names), default=-1)
        for name in names:
            self._last_read[name] = max(step, self._last_read.get(name, 0))
        return step

    def _list(self, step: int) -> list[str]:
        found = [
            f"{text} AS {name}" if made == step else name
            for name, (made, text) in self._made.items()
            if made <= step < self._last_read[name]
        ]
        remedy = "Fit on fewer columns, or export to ONNX."
        require_within(len(found), MAX_SQL_COLUMNS, "columns in one SELECT", remedy)
        return found

    def _text(self, formula: Any, reads: set[str]) -> str:
        if not isinstance(formula, Formula):
            return self._dialect.double(formula)
        if self._uses[formula] == 1 or formula.op in _TRUTHS:
            return self._expression(formula, reads)
        if formula not in self._names:
            own: set[str] = set()
            text = self._expression(formula, own)
            self._names[formula] = name = f"v{len(self._names)}"
            self._made[name] = self._read(own), text
        reads.add(self._names[formula])
        return self._names[formula]

    def _expression(self, formula: Formula, reads: set[str]) -> str:
        args, dialect = [self._text(arg, reads) for arg in formula.args], self._dialect
        match formula.op:
            case "+" | "-" | "*" | "/":
                return f"({args[0]} {formula.op} {args[1]})"
            case ">=" | "and":
                return f"{args[0]} {formula.op.upper()} {args[1]}"
            case "exp" | "floor" | "log":
                return f"{dialect.log if formula.op == 'log' else formula.op.upper()}({args[0]})"
            case "max" if dialect.greatest:
                return _grouped(args, lambda some: f"{dialect.greatest}({', '.join(some)})")
            case "max":
                tests = (" AND ".join(f"{a} >= {b}" for b in args if b != a) for a in args[:-1])
                return _case(zip(tests, args, strict=False), args[-1])
            case "case":
                return _case(zip(args[:-1:2], args[1::2], strict=True), args[-1])
            case "lookup":
                entries = [(at, dialect.double(v)) for at, v in enumerate(formula.data) if v]
                return _case(entries, dialect.double(0), f" {args[0]}")
            case "dot":
                pairs = [pair for pair in zip(args, formula.data, strict=True) if pair[1]]
                terms = [a if w == 1 else f"{dialect.double(w)} * {a}" for a, w in pairs]
                return total(terms or [dialect.double(0)])
        return self._spell(formula, args)


def total(terms: list[str], gap: str = " ") -> str:
    """The sum of any number of terms."""
    return _grouped(terms, lambda some: f"({f'{gap}+ '.join(some)})")


def _grouped(parts: list[str], join: Callable[[list[str]], str]) -> str:
    while len(parts) > 1:
        groups = (parts[start : start + _GROUP] for start in range(0, len(parts), _GROUP))
        parts = [join(group) if len(group) > 1 else group[0] for group in groups]
    return parts[0]


def _case(cases: Iterable[tuple[Any, str]], otherwise: str, subject: str = "") -> str:
    whens = "".join(f" WHEN {test} THEN {value}" for test, value in cases)
    return f"CASE{subject}{whens} ELSE {otherwise} END" if whens else otherwise
