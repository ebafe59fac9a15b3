"""How each database spells names and values, and what makes it compare them as a model does."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple


class Calendar(NamedTuple):
    """Templates for the parts of a timestamp. The defaults are those of standard SQL."""

    hour: str = "EXTRACT(HOUR FROM {})"
    day: str = "EXTRACT(DAY FROM {})"
    month: str = "EXTRACT(MONTH FROM {})"
    weekday: str = "EXTRACT(ISODOW FROM {})"  # From 1 for Monday
    is_last_day: str = "EXTRACT(DAY FROM {} + INTERVAL '1 day') = 1"
    later: str | None = "({} + ({}) * INTERVAL '1 second')"


def _portable_calendar() -> Calendar:
    """Databases share no function of dates, but they spell them alike, as 2026-04-03 14:05."""
    year, month, day = (
        f"CAST(SUBSTR(CAST({{0}} AS TEXT), {place}) AS INTEGER)"
        for place in ("1, 4", "6, 2", "9, 2")
    )
    # Gauss's rule needs no division, in which they differ too. Its years start in March.
    shifted = f"({year} - CASE WHEN {month} < 3 THEN 1 ELSE 0 END)"
    years = f"5 * ({shifted} % 4) + 4 * ({shifted} % 100) + 6 * ({shifted} % 400)"
    is_leap = f"{year} % 4 = 0 AND ({year} % 100 > 0 OR {year} % 400 = 0)"
    length = f"28 + CAST(SUBSTR('303232332323', {month}, 1) AS INTEGER)"
    return Calendar(
        hour="CAST('0' || SUBSTR(CAST({} AS TEXT), 12, 2) AS INTEGER)",
        day=day,
        month=month,
        weekday=f"({years} + CAST(SUBSTR('621462403513', {month}, 1) AS INTEGER) + {day}) % 7 + 1",
        is_last_day=f"{day} = CASE WHEN {month} = 2 AND {is_leap} THEN 29 ELSE {length} END",
        later=None,
    )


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
    either: str = "{1}"  # The column itself where it holds a double, if its text would lose digits.
    date: str = "{}"
    time: str = "{}"
    text: str = "{}"  # A column under a collation that tells all characters apart.
    length: str = "LENGTH({})"  # With trailing spaces.
    since_1970: str = "CAST(EXTRACT(EPOCH FROM {}) AS DOUBLE PRECISION)"  # A `date` as seconds.
    since_midnight: str = since_1970  # A `time` as seconds.
    log: str = "LN"
    greatest: str | None = "GREATEST"
    fence: str = ""  # Ends a subquery, lest its expressions be copied to each use.
    calendar: Calendar = field(default_factory=_portable_calendar)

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

    def double(self, number: float) -> str:
        """A number that is read back exactly, and computed with as a double."""
        # SQLite can misread the last bit of a short decimal.
        text = f"{number:.17g}" if self.name == "sqlite" else repr(float(number)).removesuffix(".0")
        if self.name == "postgres":  # Even with an exponent it would be a decimal.
            return f"{text}::FLOAT8"
        return text if "e" in text else f"{text}e0"

    @cached_property
    def _writer(self) -> Any:
        import sqlglot  # Slow to import, and only exports need it.

        return sqlglot.Dialect.get_or_raise(self.name).generator()


def _sqlite_seconds(start: float, point: int) -> str:
    """JULIANDAY keeps only milliseconds, so a second's fraction is read from the text."""
    fraction = f"CASE SUBSTR({{1}}, {point}, 1) WHEN '.' THEN 0 + SUBSTR({{1}}, {point}) ELSE 0 END"
    return f"(ROUND(({{0}} - {start}) * 86400 - {fraction}) + {fraction})"


_NAMED = [
    Dialect(
        "sqlite",
        number="CAST(NULLIF({}, '') AS REAL)",  # Its CSV import makes every cell text.
        is_nan=None,
        parsed="CAST(NULLIF({}, '') AS REAL)",
        either="CASE TYPEOF({0}) WHEN 'real' THEN {0} ELSE {1} END",
        date="JULIANDAY({})",
        time="JULIANDAY({})",
        since_1970=_sqlite_seconds(2440587.5, 20),
        since_midnight=_sqlite_seconds(2451544.5, 9),
        greatest="MAX",
        fence=" LIMIT -1 OFFSET 0",
        calendar=Calendar(
            hour="CAST(STRFTIME('%H', {}) AS INTEGER)",
            day="CAST(STRFTIME('%d', {}) AS INTEGER)",
            month="CAST(STRFTIME('%m', {}) AS INTEGER)",
            weekday="(STRFTIME('%w', {}) + 6) % 7 + 1",
            is_last_day="STRFTIME('%d', {}, '+1 day') = '01'",
            later="DATETIME({}, ({}) || ' seconds')",
        ),
    ),
    Dialect(
        "postgres",
        number="CAST({} AS DOUBLE PRECISION)",
        is_nan="{} = 'NaN'",
        date="CAST({} AS TIMESTAMP)",
        time="CAST({} AS TIME)",
        text="CAST({} AS TEXT)",
        fence=" OFFSET 0",
        calendar=Calendar(),
    ),
    Dialect(
        "duckdb",
        number="CAST({} AS DOUBLE)",
        is_nan="ISNAN({})",
        date="CAST({} AS TIMESTAMP)",
        time="CAST({} AS TIME)",
        text='CAST({} AS TEXT) COLLATE "binary"',
        calendar=Calendar(),
    ),
    Dialect(
        "mysql",
        is_nan=None,
        spelt="CAST({} AS CHAR)",
        parsed="1e0 * {}",
        date="CAST({} AS DATETIME(6))",
        time="CAST({} AS TIME(6))",
        text="CONVERT({} USING utf8mb4) COLLATE utf8mb4_bin",
        since_1970="TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {}) / 1e6",
        since_midnight="1e0 * TIME_TO_SEC({})",
        fence=" LIMIT 18446744073709551615",
        calendar=Calendar(
            weekday="WEEKDAY({}) + 1",
            is_last_day="DATE({0}) = LAST_DAY({0})",
            later="DATE_ADD({}, INTERVAL ({}) SECOND)",
        ),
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
        since_1970="DATEDIFF_BIG(microsecond, '1970-01-01', {}) / 1e6",
        since_midnight="DATEDIFF_BIG(microsecond, CAST('00:00' AS TIME), {}) / 1e6",
        log="LOG",
        calendar=Calendar(
            hour="DATEPART(hour, {})",
            day="DAY({})",
            month="MONTH({})",
            # DATEPART's weekday depends on the session's language.
            weekday="DATEDIFF(day, CAST('0001-01-01' AS DATE), {}) % 7 + 1",
            is_last_day="CAST({0} AS DATE) = EOMONTH({0})",
            later="DATEADD(second, {1}, {0})",
        ),
    ),
]
DIALECTS = {None: Dialect(greatest=None)} | {dialect.name: dialect for dialect in _NAMED}
