"""The `melonwood` command: one module for each subcommand, holding a function of the same name.

So that `--help` answers at once, these modules import NumPy, pandas and the library only inside
their functions.
"""

import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

import melonwood
from melonwood._errors import InputError
from melonwood.cli import console
from melonwood.cli.options import spread

COMMANDS = [
    "compare",
    "fit",
    "predict",
    "export",
    "drift",
    "inspect",
    "explain",
    "similar",
    "outliers",
    "score",
    "rank",
    "compile",
]
_BUG = 70  # EX_SOFTWARE in sysexits.h


class _BareFlags:
    """Typer's help would show <bool> beside each flag, as if it took a value."""

    def get_params(self, ctx: Any) -> Any:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class _Group(_BareFlags, TyperGroup): ...


class _Command(_BareFlags, TyperCommand): ...


app = typer.Typer(
    cls=_Group, add_completion=False, context_settings={"help_option_names": ["-h", "--help"]}
)
for _name in COMMANDS:
    app.command(cls=_Command)(
        spread(getattr(importlib.import_module(f"{__name__}.{_name}"), _name))
    )


def _print_version(wanted: bool) -> None:
    if wanted:
        console.out(f"melonwood {melonwood.__version__}")
        raise typer.Exit


@app.callback()
def _melonwood(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Fast boosting, forests and trees for tables, with an honest verdict on which is better."""


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run the command. It exits with 0, 2 for wrong input, 70 for a bug, or 130 after Ctrl-C."""
    if args is None:  # The process is ours.
        args = sys.argv[1:]
        _collect_seldom()
    try:
        with console.attached():
            status = app(args or ["--help"], prog_name="melonwood", standalone_mode=False)
            sys.stdout.flush()
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        status = 1
        # Python flushes once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        if os.environ.get("MELONWOOD_TRACEBACK"):
            raise
        is_bug = not isinstance(error, typer.TyperException | InputError | OSError | MemoryError)
        console.note(_bug_report(error) if is_bug else f"Error: {_message(error)}")
        status = _BUG if is_bug else 2
    sys.exit(status or 0)


def _collect_seldom() -> None:
    """Searching all of the imported modules for garbage would take a quarter of a short run."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 200)
    atexit.register(gc.freeze)


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows or a smaller model."
    return str(getattr(error, "format_message", error.__str__)())


def _bug_report(error: Exception) -> str:
    return (
        f"Internal error: {type(error).__name__}: {error}\n"
        f"This is a bug in melonwood {melonwood.__version__}. Please report it, with the traceback "
        "that the same command prints when MELONWOOD_TRACEBACK=1 is set."
    )
