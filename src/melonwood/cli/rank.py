"""`melonwood rank`: compare several models over several data sets."""

import dataclasses
from typing import TYPE_CHECKING, Annotated

from typer import Option

from melonwood.cli import console
from melonwood.cli.learning import Alpha, command_line, wrapped
from melonwood.cli.options import File, Ignore, Json, Reading, Report

if TYPE_CHECKING:
    import pandas as pd

_SUMMARY_ROWS = {
    "mean",
    "average",
    "avg",
    "median",
    "mean rank",
    "average rank",
    "平均",
    "平均序值",
}
_LABEL_COLUMNS = {"dataset", "data set", "data", "id", "task", "数据集"}


@dataclasses.dataclass(frozen=True)
class Settings:
    """The options that the report's command repeats as they were given."""

    alpha: Alpha = 0.05
    ignore: Ignore = None


def rank(
    file: File,
    settings: Settings,
    reading: Reading,
    higher_is_better: Annotated[
        bool | None,
        Option(
            "--higher-is-better/--lower-is-better",
            help="Which way the scores run. By default higher is better, unless they are ranks.",
            show_default=False,
        ),
    ] = None,
    as_json: Json = False,
    report: Report = None,
) -> None:
    """Rank models over several data sets: a row for each data set, a column for each model."""
    from melonwood.cli.inputs import columns, read_file
    from melonwood.data.atomic import check_output
    from melonwood.evaluation.standings import rank_models

    check_output(report, file)
    table, notes = read_file(file, reading, ignore=settings.ignore)
    scores, decisions = _scores(table.drop(columns=columns(table, settings.ignore)))
    console.note("\n".join([*decisions, ""]))
    result = rank_models(scores, higher_is_better, settings.alpha)
    if as_json:
        console.out_json(result)
    else:
        for header, rows in result.tables():
            console.out_table(header, rows)
            console.out()
        console.out(wrapped(result.verdict))
    if report:
        from melonwood.report.standings import write_standings

        repeat = command_line("rank", file, settings, reading)
        repeat += f" --{'higher' if result.higher_is_better else 'lower'}-is-better"
        write_standings(result, report, file.name, notes + decisions, repeat)
        console.note(f"Wrote {report}.")


def _scores(table: "pd.DataFrame") -> "tuple[pd.DataFrame, list[str]]":
    """The scores alone, labelled by data set, and each decision in words."""
    from melonwood.data.names import fold
    from melonwood.evaluation.standings import holds_ranks

    table = table.set_axis(range(1, len(table) + 1))
    if table.empty:
        return table, []
    name, first = next(table.items())
    counts_rows = len(first) > 2 and first.tolist() in (list(table.index), list(table.index - 1))
    counts_rows = counts_rows and not holds_ranks(table)
    if first.dtype.kind in "iuf" and not counts_rows and fold(name) not in _LABEL_COLUMNS:
        return table, []
    table = table.set_index(name)
    # A row of averages is no further data set, and would count the others twice.
    summaries = [label for label in table.index if fold(str(label)) in _SUMMARY_ROWS]
    notes = [f"Left out the row {label!r}, which sums up the others." for label in summaries]
    return table.drop(index=summaries), [f"Column {name!r} names the data sets.", *notes]
