"""Reading a table from a file."""

from pathlib import Path
from typing import Any

import pandas as pd


def read_table(source: str | Path, **overrides: Any) -> pd.DataFrame:
    """Read a CSV or Parquet file."""
    return read_with_notes(source, **overrides)[0]


def read_with_notes(source: str | Path, **overrides: Any) -> tuple[pd.DataFrame, list[str]]:
    """The table, and how it was read."""
    table = pd.read_parquet(source) if Path(source).suffix == ".parquet" else pd.read_csv(source)
    return table, [f"Read {source}: {len(table):,} rows, {table.shape[1]:,} columns."]
