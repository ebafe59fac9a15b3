"""`melonwood rank`: compare several models over several data sets."""

from typing import Annotated

from typer import Option

import melonwood as mw
from melonwood.cli import console
from melonwood.cli.options import Alpha, File, Ignore, Json, Reading, Report


def rank(
    file: File,
    reading: Reading,
    higher_is_better: Annotated[
        bool | None,
        Option(
            "--higher-is-better/--lower-is-better",
            help="Which way the scores run. By default higher is better, unless they are ranks.",
            show_default=False,
        ),
    ] = None,
    alpha: Alpha = 0.05,
    ignore: Ignore = None,
    as_json: Json = False,
    report: Report = None,
) -> None:
    """Rank models over several data sets: a row for each data set, a column for each model."""
    from melonwood.cli.inputs import columns, read_file
    from melonwood.cli.printing import command_line, wrapped

    table, notes = read_file(file, reading, ignore=ignore)
    result = mw.rank_models(table.drop(columns=columns(table, ignore)), higher_is_better, alpha)
    console.note(*result.notes, "")
    if as_json:
        console.out_json(result)
    else:
        for header, rows in result.tables():
            console.out_table(header, rows)
            console.out()
        console.out(wrapped(result.verdict))
    if report:
        from melonwood.report.standings import write_standings

        repeat = command_line("rank", file, reading, alpha=alpha, ignore=ignore)
        repeat += f" --{'higher' if result.higher_is_better else 'lower'}-is-better"
        write_standings(result, report, file.name, notes + result.notes, repeat)
        console.note(f"Wrote {report}.")
