"""When each row happened: as the caller says, or as the order of the table shows."""

import datetime
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood.data.columns import Column
from melonwood.data.names import locate
from melonwood.data.schema import Schema
from melonwood.data.targets import as_cells
from melonwood.data.time_order import YEARS, filled, ordering_column

Dates = dict[str, NDArray[Any]]  # Each date column's cells, in seconds, or a column of years.

_GLANCE = 50  # Rows that tell whether a column is worth reading whole.


@dataclass(frozen=True, eq=False)
class Timeline:
    """The time of each row."""

    ranks: NDArray[np.intp]  # Each row's position in `times`.
    times: pd.Index  # The different dates or numbers, in order.
    name: str | None = None  # Of the column.
    found: bool = False  # Whether it was found in the table, and not asked for.

    @classmethod
    def of(cls, times: Any, name: str | None = None, found: bool = False) -> "Timeline":
        ranks, distinct = pd.Series(times).factorize(sort=True)
        return cls(ranks, distinct, name, found)

    @classmethod
    def of_seconds(cls, seconds: NDArray[Any], name: str | None, found: bool) -> "Timeline":
        return cls.of(np.round(seconds * 1e6).astype("datetime64[us]"), name, found)

    def precedes(self, train: NDArray[Any], test: NDArray[Any]) -> bool:
        """Whether no training row is later than a test row."""
        return bool(self.ranks[train].max() <= self.ranks[test].min())


def read_time(time: Any, table: pd.DataFrame, rows: int) -> tuple[Timeline | None, Dates]:
    """The timeline that `time` gives or, without it, any that `table` shows and all its dates."""
    if time is False:
        return None, {}
    dates = _date_columns(table)
    if time is None:
        if (name := ordering_column(dates)) is None:
            return None, dates | _ordering_years(table)
        return Timeline.of_seconds(filled(dates[name]), name, True), dates
    if isinstance(time, str):
        time = table.iloc[:, locate([time], list(table.columns))[0]]
    if np.isscalar(time):
        raise InputError(f"time must be a column's name, dates or numbers, or False: {time!r}.")
    timeline = _given(time, rows)
    same = (n for n, s in dates.items() if np.array_equal(Timeline.of(s).ranks, timeline.ranks))
    return replace(timeline, name=timeline.name or next(same, None)), {}


def _given(time: Any, rows: int) -> Timeline:
    name = getattr(time, "name", None)
    cells, name = as_cells(time, rows, "time"), name if isinstance(name, str) else None
    if cells.dtype.kind != "M" and (seconds := _seconds(cells)) is not None:
        return Timeline.of_seconds(seconds, name, found=False)
    if isinstance(cells.iloc[0], str) and not getattr(cells.dtype, "ordered", False):
        try:
            cells = pd.to_datetime(cells.astype(str), format="ISO8601", utc=True)
        except ValueError:
            raise InputError(
                f"time holds text such as {cells.iloc[0]!r}, whose order is unclear. "
                "Pass dates or numbers."
            ) from None
    return Timeline.of(cells, name)


def _date_columns(table: pd.DataFrame) -> Dates:
    """The columns that a model would read as dates, and an index of dates, in seconds."""
    may_be = [at for at, dtype in enumerate(table.dtypes) if dtype.kind in "MO"]
    columns = {table.columns[at]: table.iloc[:, at] for at in may_be}
    if isinstance(table.index, pd.DatetimeIndex | pd.PeriodIndex):
        columns.setdefault(str(table.index.name or "index"), table.index.to_series())
    read = {name: _seconds(cells) for name, cells in columns.items()}
    return {name: seconds for name, seconds in read.items() if seconds is not None}


def _ordering_years(table: pd.DataFrame) -> Dates:
    """The column that the rows run in the order of, if its numbers may be dates, in years.

    Such as 1987, 1987.25, 198704 or 19870401. That is too unsure to set the design, but it is
    enough for a second test on the latest rows.
    """
    numbers, years = table.select_dtypes(["integer", "floating"]), {}
    middle = numbers.iloc[len(numbers) // 2 :][:1].to_numpy(float, na_value=np.nan).ravel()
    for unit in 1, 100, 10_000:
        for at in np.flatnonzero((YEARS[0] * unit <= middle) & (middle <= YEARS[1] * unit)):
            cells = numbers.iloc[:, at].to_numpy(float, na_value=np.nan) / unit
            known = cells[~np.isnan(cells)]
            has_months = unit == 1 or (abs(known % 1 - 0.065) < 0.06).all()  # 0.01 to 0.1231
            if has_months and YEARS[0] <= known.min() and known.max() <= YEARS[1]:
                years[str(numbers.columns[at])] = cells
    name = ordering_column(years)
    return {} if name is None else {name: years[name]}


def _seconds(cells: pd.Series) -> NDArray[Any] | None:
    """The cells as the encoder reads them, if it reads them as dates."""
    glance = cells.iloc[:: max(1, len(cells) // _GLANCE)]
    if not any(map(_may_be_date, glance)):
        return None
    with suppress(InputError):  # The other rows may settle what these leave open.
        if _learnt(glance).kind != "date":
            return None
    with suppress(InputError):  # That is for the models to say, if they read the column.
        column = _learnt(cells)
        return column.encode(cells) if column.kind == "date" else None
    return None


def _learnt(cells: pd.Series) -> Column:
    return Schema.learn(cells.to_frame("time"), free_text=False).columns[0]


def _may_be_date(cell: Any) -> bool:
    if isinstance(cell, str):
        return sum(map(str.isdigit, cell[:40])) >= 2
    return isinstance(cell, datetime.date | np.datetime64 | pd.Period)
