"""The report on several models over several data sets."""

import os
from collections.abc import Sequence

from melonwood import plot
from melonwood._wording import counted
from melonwood.evaluation.standings import Standings
from melonwood.report.blocks import Block, Code, Notes, Picture, Section, Table
from melonwood.report.page import Page

_MOST_DATA_SETS = 200


def write_standings(
    result: Standings, path: str | os.PathLike[str], title: str, reading: Sequence[str], repeat: str
) -> None:
    """Write the page for `result`. `reading` holds the notes on how its file was read."""
    models, pairs = result.tables()
    diagram = Picture.of(
        plot.critical_difference,
        result,
        "Critical-difference diagram",
        f"A green bar or dotted line joins models that {result.test}'s test cannot separate.",
    )
    caption = (
        "Wilcoxon's p-values allow for the number of pairs (Holm's method). Nemenyi's change when "
        "other models join the table. “Cannot separate” does not mean equal."
    )
    ranks: list[Block] = [
        diagram,
        Table(*models, strong=[0] * (result.winner is not None), beside=diagram.beside),
        Table(*pairs, caption, words=[len(pairs[0]) - 1]),
    ]
    sections = [
        Section("The evidence", ranks),
        Section("The data", [Notes(reading), _scores(result)]),
        Section("To repeat this run", [Code(repeat)]),
    ]
    data_sets, count = result.scores.shape
    subtitle = f"{counted(count, 'model')} ranked on each of {counted(data_sets, 'data set')}."
    headline = "No clear winner" if result.winner is None else f"{result.winner} beats every other"
    Page(title, subtitle, headline, result.verdict, sections).write(path)


def _scores(result: Standings) -> Table:
    shown = result.scores.head(_MOST_DATA_SETS)
    rows = [(name, *map("{:g}".format, scores)) for name, *scores in shown.itertuples()]
    caption = f"The first {len(shown)} data sets." if len(shown) < len(result.scores) else ""
    return Table(["Data set", *shown.columns], rows, caption, folded="The scores as they were read")
