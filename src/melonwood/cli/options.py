"""The arguments and options that commands share, each declared once."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option


def probability(text: str) -> float:
    """The value of an option that is typed as 0.9 or as 90%."""
    number, percent, rest = str(text).partition("%")
    with suppress(ValueError):
        if not rest.strip() and 0 < (value := float(number.strip() + "e-2" * bool(percent))) < 1:
            return value
    raise BadParameter(f"It must lie between 0 and 1, or between 0% and 100%, not {text!r}.")


File = Annotated[
    Path,
    Argument(metavar="FILE", help="A CSV, TSV, ARFF, Parquet or xlsx file; - for standard input."),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model saved by compare -o or fit.")]
Alpha = Annotated[
    float, Option(parser=probability, metavar="P", help="The accepted chance of a false winner.")
]
Seed = Annotated[
    int, Option(min=0, max=2**32 - 1, metavar="N", help="The seed of every random choice.")
]
Jobs = Annotated[int | None, Option(metavar="N", help="The cores to use. By default, all.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Top = Annotated[
    str | None,
    Option(
        metavar="K",
        help="Only K of these rows can be flagged, or a share such as 5%: judge by the precision "
        "in that top.",
    ),
]
Report = Annotated[Path | None, Option(metavar="OUT.html", help="Write a report to this file.")]
Monotone = Annotated[
    list[str] | None,
    Option(
        metavar="COL=+,COL=-",
        help="As a + column rises, the prediction (for classes, the positive one's probability) "
        "never falls. As a - column rises, it never rises.",
    ),
]

role = functools.partial(Option, metavar="COL", rich_help_panel="Roles of the columns")
_guess = functools.partial(Option, rich_help_panel="Reading the file (guessed unless given)")

Weight = Annotated[str | None, role(help="How much each row counts.")]
Ignore = Annotated[list[str] | None, role(help="Columns to leave out. Repeat, or use commas.")]
TaskChoice = Annotated[
    Literal["classification", "regression"] | None,
    role(metavar="TASK", help="classification or regression. Guessed by default."),
]


@dataclass(frozen=True)
class Roles:
    """Which column is what, for a command that learns."""

    target: Annotated[str, role(help="The column to predict.")]
    group: Annotated[str | None, role(help="Rows that share a value stay in one fold.")] = None
    time: Annotated[
        str | None,
        role(
            help="Train on earlier rows and test on later ones, by this column. By default, the "
            "date that the file is sorted by. --time none shuffles the rows."
        ),
    ] = None
    weight: Weight = None
    ignore: Ignore = None
    task: TaskChoice = None
    keep: Annotated[
        list[str] | None, role(help="Columns to use though they look like identifiers.")
    ] = None


@dataclass(frozen=True)
class Goal:
    """What makes one model better than another."""

    positive: Annotated[str | None, Option(metavar="CLASS", help="The class to be flagged.")] = None
    cost: Annotated[
        str | None,
        Option(metavar="fn=5,fp=1", help="What a miss (fn) and a false alarm (fp) cost."),
    ] = None
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="What to judge by: accuracy, auc, f1, brier, mse, cost, ..."),
    ] = None


@dataclass(frozen=True)
class Reading:
    """An override for each guess about a file: the options of `read_table`."""

    sheet: Annotated[str | None, _guess(metavar="NAME", help="The sheet of a workbook.")] = None
    encoding: Annotated[
        str | None, _guess(metavar="NAME", help="Such as cp1252 or utf-16. By default, UTF-8.")
    ] = None
    delimiter: Annotated[
        str | None, _guess(metavar="CHAR", help="What separates cells, such as ';', tab or space.")
    ] = None
    header: Annotated[
        int | None, _guess(min=0, metavar="LINE", help="The line of column names; 0 for none.")
    ] = None
    footer: Annotated[
        int | None, _guess(min=0, metavar="N", help="How many last rows are totals or remarks.")
    ] = None
    units: Annotated[
        int | None, _guess(min=0, metavar="N", help="How many rows under the names hold units.")
    ] = None
    decimal: Annotated[str | None, _guess(metavar="CHAR", help="The decimal mark: . or ,")] = None
    dates: Annotated[
        str | None, _guess(metavar="ORDER", help="The order in dates: dmy, mdy or ymd.")
    ] = None
    gaps: Annotated[
        list[str] | None,
        _guess("--gap", metavar="TEXT", help="Another spelling of a missing value."),
    ] = None
    kinds: Annotated[
        list[str] | None,
        _guess(
            "--kind",
            metavar="COL=KIND",
            help="Read a column as number, text, date, time or boolean.",
        ),
    ] = None


def spread(command: Callable[..., None]) -> Callable[..., None]:
    """`command` as Typer needs it: a parameter that is a dataclass becomes one for each field.

    Before any work, an `output` or a `report` that would overwrite an input is refused.
    """
    parameters = inspect.signature(command, eval_str=True).parameters
    groups: dict[str, Any] = {
        name: parameter.annotation
        for name, parameter in parameters.items()
        if dataclasses.is_dataclass(parameter.annotation)
    }

    def run(**given: Any) -> None:
        from melonwood.data.atomic import check_output

        paths = {name: path for name, path in given.items() if isinstance(path, Path)}
        for name in ("output", "report"):
            if str(paths.get(name)) != "-":
                check_output(paths.get(name), paths.get("file"), paths.get("model"))
        for name, group in groups.items():
            given[name] = group(*(given.pop(field.name) for field in dataclasses.fields(group)))
        command(**given)

    flat: list[inspect.Parameter] = []
    for name, one in parameters.items():
        flat += inspect.signature(groups[name]).parameters.values() if name in groups else [one]
    functools.update_wrapper(run, command, ("__name__",))
    # Typer would keep the docstring's line breaks, whatever the terminal's width.
    run.__doc__ = re.sub(r"(?<=\S)\n(?=\S)", " ", inspect.getdoc(command) or "")
    run.__annotations__ = {p.name: p.annotation for p in flat}
    run.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    return run
