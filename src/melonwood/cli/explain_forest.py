"""`melonwood explain` for a forest."""

from pathlib import Path
from typing import Any

import pandas as pd

from melonwood.cli import console
from melonwood.cli.explain import Rows
from melonwood.data.names import Index
from melonwood.insight import explanation

_MOST_COLUMNS = 30


def explain_forest(
    name: str, model: Any, rows: Rows | None, seed: int, as_json: bool, report: Path | None
) -> None:
    """Print what the forest in `model` has learnt, and write any report."""
    X, y, weights = (rows.X, rows.y, rows.weights) if rows else (None, None, None)
    result = explanation.explain_forest(model, X, y, weights, seed, with_map=report is not None)
    for note in result.notes:
        console.note(note)
    if report:
        from melonwood.report.forest import write_explanation

        write_explanation(result, report, name, rows.notes if rows else [])
    if as_json:
        console.out_json(result)
    else:
        _print(result)
    if report:
        console.note(f"Wrote {report}.")


def find_target(model: Any, table: pd.DataFrame) -> str | None:
    """The column of `table` that `model` was trained to predict, which it does not record."""
    if not model.schema_.named:
        return None
    used = Index(model.schema_.names)
    return explanation.guess_target(model, table, [c for c in table if used.find(c) is None])


def _print(result: explanation.Explanation) -> None:
    console.out(" ".join(filter(None, [result.description, result.convergence])))
    if result.caution:
        console.out(f"\n{result.caution}")
    console.out(f"\n{result.measure}\n")
    header, rows = result.importance_cells()
    console.out_table(header, rows[:_MOST_COLUMNS])
    if rows[_MOST_COLUMNS:]:
        console.out(f"... and {len(rows) - _MOST_COLUMNS:,} more, which --json lists.")
    header, rows = result.suspect_cells()
    if rows:
        console.out("\nLabels worth checking, as they differ most from those of similar rows:\n")
        console.out_table(header, rows)
