"""Conditions on a column as SQL that a database evaluates as the model does."""

import math
import sys
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from melonwood.data.calendar import Part
from melonwood.data.columns import Column
from melonwood.data.names import fold
from melonwood.data.schema import Schema
from melonwood.data.text.units import DURATION
from melonwood.tree.export.conditions import Condition
from melonwood.tree.export.dialects import Dialect
from melonwood.tree.export.parts import part_code_sql, part_number, part_sql


@dataclass(frozen=True)
class Predicates:
    """Writes the conditions on one column. Where one is not met, it is false or NULL."""

    column: Column
    header: str  # The column's name in the database.
    dialect: Dialect

    @classmethod
    def on(cls, schema: Schema, feature: int, dialect: Dialect) -> Self:
        column = schema.features[feature]
        header = dict(schema.notation.headers).get(column.name, column.name)
        # DuckDB trims the headers of the files that it reads.
        return cls(column, header.strip() if dialect.name == "duckdb" else header, dialect)

    @property
    def encoded(self) -> str:
        """The number that the model takes for a cell, or NULL for a missing one."""
        column, name, dialect = self.column, self._name, self.dialect
        if isinstance(column, Part):
            return part_code_sql(column, name, dialect)
        if column.kind == "date":
            return dialect.since_1970.format(dialect.date.format(name), name)
        if column.kind == "time":
            return dialect.since_midnight.format(dialect.time.format(name), name)
        if column.kind == "boolean":
            text = f"LOWER(TRIM({dialect.spelt.format(name)}))"
            true, false = f"{text} IN ('true', '1', '1.0')", f"{text} IN ('false', '0', '0.0')"
            return f"CASE WHEN {true} THEN 1 WHEN {false} THEN 0 END"
        if column.kind == "number":
            nan = self._is_nan
            return f"CASE WHEN NOT ({nan}) THEN {self._number} END" if nan else self._number
        unseen = "NULL" if column.ordered else str(len(column.levels))
        subject, levels, first = name, dict(enumerate(map(dialect.literal, column.levels))), ""
        if self._is_wording:
            subject, texts = f"LOWER(TRIM({dialect.text.format(name)}))", enumerate(column.levels)
            levels = {code: self._loose(text) for code, text in texts if text not in self._twins}
            twins = (code for code in range(len(column.levels)) if code not in levels)
            first = "".join(f" WHEN {self._among([code], False)} THEN {code}" for code in twins)
        whens = "".join(f" WHEN {level} THEN {code}" for code, level in levels.items())
        rest = f"CASE {subject}{whens} ELSE {unseen} END" if whens else unseen
        return f"CASE WHEN {name} IS NULL THEN NULL{first} ELSE {rest} END"

    def of(self, condition: Condition) -> str:
        if self.column.ordered and not isinstance(self.column, Part):
            condition = condition.as_levels()
        nan, is_number = self._is_nan, self.column.kind == "number"
        # SQLite's CSV import leaves a missing number as empty text.
        cell = self._number if is_number and self.dialect.name == "sqlite" else self._name
        missing = f"{cell} IS NULL" + (f" OR {nan}" if nan else "")
        if condition.only_missing:
            return missing if condition.missing else "1 = 0"
        if condition.any_value:
            test = f"{cell} IS NOT NULL"
        elif condition.levels is not None:
            test = self._among(sorted(condition.levels), condition.negated)
        else:
            above = condition.low is not None
            test = self._beside(condition.low if above else condition.high, above)
        nan_meets_it = condition.any_value or condition.low is not None
        if condition.missing:
            return f"{test} OR {cell} IS NULL" if nan_meets_it else f"{test} OR {missing}"
        return f"{test} AND NOT ({nan})" if nan and nan_meets_it else test

    @cached_property
    def _name(self) -> str:
        return self.dialect.identifier(self.header)

    @cached_property
    def _number(self) -> str:
        """The column as a double. If it was written with a unit, it may be stored with it."""
        unit, dialect = self.column.unit, self.dialect
        if unit in ("", DURATION):
            return dialect.number.format(self._name)
        has_comma = self.column.convention == ","
        edits = [(".", ""), (",", ".")] if has_comma else [(",", "")]
        text = digits = f"LOWER({dialect.spelt.format(self._name)})"
        for old, new in [(unit, "e-2" if unit == "%" else ""), (" ", ""), *edits]:
            digits = f"REPLACE({digits}, {dialect.literal(old)}, {dialect.literal(new)})"
        if has_comma:  # A stored number has no unit, and keeps its decimal point.
            bare = f"REPLACE({text}, {dialect.literal(unit)}, '') = {text}"
            digits = f"CASE WHEN {bare} THEN REPLACE({text}, ',', '.') ELSE {digits} END"
        return dialect.either.format(self._name, dialect.parsed.format(digits))

    @cached_property
    def _is_nan(self) -> str | None:
        if self.column.kind != "number" or self.dialect.is_nan is None:
            return None
        return self.dialect.is_nan.format(self._number)

    def _beside(self, threshold: Any, above: bool) -> str:
        sign, dialect = ">" if above else "<=", self.dialect
        if isinstance(part := self.column, Part):
            return f"{part_sql(part, self._name, dialect)} {sign} {part_number(part, threshold)}"
        if self.column.kind == "number":
            if threshold == -math.inf:  # SQL has no word for infinity.
                sign, threshold = ">=" if above else "<", -sys.float_info.max
            # Beside a double, a decimal of up to fifteen digits is converted exactly.
            short = repr(threshold).removesuffix(".0")
            number = short if len(short) <= 15 else dialect.literal(threshold)
            return f"{self._number} {sign} {number}"
        moment, form = self.column.decode(threshold), dialect.date
        if self.column.kind == "time":  # In full, so that equal times are <= as text too.
            moment, form = moment.isoformat("microseconds"), dialect.time
        return f"{form.format(self._name)} {sign} {form.format(dialect.literal(str(moment)))}"

    def _among(self, codes: list[int], negated: bool) -> str:
        if isinstance(part := self.column, Part):
            numbers = [str(part_number(part, code)) for code in codes]
            return _listed(part_sql(part, self._name, self.dialect), numbers, negated)
        values, literal = [self.column.decode(code) for code in codes], self.dialect.literal
        if not self._is_wording:
            return _listed(self._name, list(map(literal, values)), negated)
        text = self.dialect.text.format(self._name)
        # The model forgives case and stray spaces, unless they are what tells two levels apart.
        words = [self._loose(value) for value in values if value not in self._twins]
        tests = [_listed(f"LOWER(TRIM({text}))", words, negated)] if words else []
        for twin in (literal(value) for value in values if value in self._twins):
            # = may ignore case, accents and trailing spaces, but REPLACE does not.
            rest = self.dialect.length.format(f"REPLACE({text}, {twin}, '')")
            tests.append(f"{'NOT ' * negated}({text} = {twin} AND {rest} = 0)")
        return (" AND " if negated else " OR ").join(tests)

    def _loose(self, level: Any) -> str:
        text, literal = level.strip(" "), self.dialect.literal
        return literal(text.lower()) if text.isascii() else f"LOWER({literal(text)})"

    @cached_property
    def _is_wording(self) -> bool:
        """Whether the levels are text, which a database cannot have stored as numbers or dates."""
        texts = [level for level in self.column.levels if isinstance(level, str)]
        has_words = any(text.strip("0123456789.-:") for text in texts)
        return has_words and len(texts) == len(self.column.levels)

    @cached_property
    def _twins(self) -> frozenset[Any]:
        """The levels that some collation takes for another."""
        keys = {level: _collated(str(level)) for level in self.column.levels}
        counts = Counter(keys.values())
        return frozenset(level for level, key in keys.items() if counts[key] > 1)


def _listed(subject: str, values: list[str], negated: bool) -> str:
    if len(values) == 1:
        return f"{subject} {'<>' if negated else '='} {values[0]}"
    return f"{subject} {'NOT IN' if negated else 'IN'} ({', '.join(values)})"


def _collated(text: str) -> str:
    """`text` without case, padding or accents. In MySQL's old ones ß is s, and emoji alike."""
    letters = unicodedata.normalize("NFKD", fold(text)).replace("ss", "s")
    return "".join(min(char, "\uffff") for char in letters if not unicodedata.combining(char))
