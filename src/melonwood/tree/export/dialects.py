"""How each database spells names and values, and what makes it compare them as a model does."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Dialect:
    """The fields after `name` are templates. Their defaults serve most databases at once."""

    name: str = ""  # As SQLGlot has it.
    # A column as a double. Otherwise a FLOAT column has the threshold rounded to its precision.
    number: str = "1e0 * {}"
    # Where a database has NaN, that is above every number. Nothing else passes this test.
    is_nan: str | None = "-ABS({}) > 0"
    spelt: str = "CAST({} AS TEXT)"  # A column that may hold numbers or text, as text ...
    parsed: str = "CAST({} AS DOUBLE PRECISION)"  # ... and back as a double.
    date: str = "{}"
    time: str = "{}"
    text: str = "{}"  # A column under a collation that tells all characters apart.
    length: str = "LENGTH({})"  # With trailing spaces.

    def identifier(self, name: str) -> str:
        from sqlglot import exp

        if self.name == "sqlite":  # In double quotes, an unknown name would pass for a string.
            return "`" + name.replace("`", "``") + "`"
        name = name.rstrip() if self.name == "mysql" else name  # No name there ends in a space.
        return self._writer.generate(exp.to_identifier(name, quoted=True), copy=False)

    def literal(self, value: Any) -> str:
        from sqlglot import exp

        if isinstance(value, bool):
            return str(int(value)) if self.name == "tsql" else str(value).upper()
        if isinstance(value, int):
            return repr(value)
        if isinstance(value, float) and math.isfinite(value):
            # An exponent makes it a double, where it would be a decimal of limited length.
            return repr(value) if "e" in repr(value) else repr(value).removesuffix(".0") + "e0"
        text = exp.National(this=str(value)) if self.name == "tsql" else exp.Literal.string(value)
        return self._writer.generate(text, copy=False)

    @cached_property
    def _writer(self) -> Any:
        import sqlglot  # Slow to import, and only exports need it.

        return sqlglot.Dialect.get_or_raise(self.name).generator()


_NAMED = [
    Dialect(
        "sqlite",
        number="CAST(NULLIF({}, '') AS REAL)",  # Its CSV import makes every cell text.
        is_nan=None,
        parsed="CAST(NULLIF({}, '') AS REAL)",
        date="JULIANDAY({})",
        time="JULIANDAY({})",
    ),
    Dialect(
        "postgres",
        number="CAST({} AS DOUBLE PRECISION)",
        is_nan="{} = 'NaN'",
        date="CAST({} AS TIMESTAMP)",
        time="CAST({} AS TIME)",
        text="CAST({} AS TEXT)",
    ),
    Dialect(
        "duckdb",
        number="CAST({} AS DOUBLE)",
        is_nan="ISNAN({})",
        date="CAST({} AS TIMESTAMP)",
        time="CAST({} AS TIME)",
        text='CAST({} AS TEXT) COLLATE "binary"',
    ),
    Dialect(
        "mysql",
        is_nan=None,
        spelt="CAST({} AS CHAR)",
        parsed="1e0 * {}",
        date="CAST({} AS DATETIME(6))",
        time="CAST({} AS TIME(6))",
        text="CONVERT({} USING utf8mb4) COLLATE utf8mb4_bin",
    ),
    Dialect(
        "tsql",
        number="CAST({} AS FLOAT)",
        is_nan=None,
        spelt="CONVERT(NVARCHAR(99), {}, 3)",
        date="CAST({} AS DATETIME2)",
        time="CAST({} AS TIME)",
        text="CAST({} AS NVARCHAR(4000)) COLLATE Latin1_General_100_BIN2",
        length="DATALENGTH({})",
    ),
]
DIALECTS = {None: Dialect()} | {dialect.name: dialect for dialect in _NAMED}
