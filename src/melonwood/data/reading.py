"""Reading a table from a file as people really save it."""

import warnings
from collections.abc import Mapping, Sequence

import pandas as pd

from melonwood.data.files.options import Options
from melonwood.data.files.source import Source
from melonwood.data.files.table_file import open_table


def read_table(
    source: Source,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header: int | None = None,
    units: int | None = None,
    footer: int | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    gaps: Sequence[str] = (),
    kinds: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, ARFF, gzip, Parquet or xlsx file, typing each column from all its rows.

    The layout is worked out from the cells. Leaving out or changing anything raises a warning, and
    a file that could be read in two ways raises an error. Messages name the command's options,
    which are these keywords.

    Parameters
    ----------
    source : path or file
        "-" is standard input, and a folder is read as Parquet files.
    sheet : str or int, default=None
        The name of a workbook's sheet, or its position from 1.
    encoding : str, default=None
        Such as "cp1252", "utf-16" or "gbk". By default, UTF-8: it is never guessed.
    delimiter : str, default=None
        The character between cells. " " stands for any run of spaces and tabs.
    header : int, default=None
        The line that holds the column names, from 1; or 0 if there is none.
    units, footer : int, default=None
        How many rows to leave out under the names, and at the end.
    decimal : {".", ","}, default=None
        The decimal mark.
    dates : {"dmy", "mdy", "ymd"}, default=None
        The order of day, month and year.
    gaps : list of str, default=()
        More spellings of a missing value, in any column.
    kinds : dict, default=None
        "number", "text", "date", "time" or "boolean" for some columns. Other cells become missing.

    Returns
    -------
    pandas.DataFrame
        Its `attrs` tell a model how the file was written, so that `melonwood predict` can read a
        short file in the same way.

    Examples
    --------
    >>> import io
    >>> import melonwood as mw
    >>> table = mw.read_table(io.StringIO("town;amount\\nKöln;1.234,50\\nBonn;n/a\\n"))
    >>> table["amount"].tolist()
    [1234.5, nan]
    """
    options = Options(
        sheet, encoding, delimiter, header, units, footer, decimal, dates, gaps, kinds or {}
    )
    with open_table(source, options, None) as file:
        table = file.whole()
    for surprise in file.notes.lines(only_surprises=True):
        warnings.warn(surprise, stacklevel=2)
    return table
