"""`melonwood compile`: fill the compile cache for every feature."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Annotated

from typer import Option

from melonwood import _progress
from melonwood.cli import console
from melonwood.cli.options import Jobs


def compile(
    portable: Annotated[
        bool,
        Option(
            "--portable",
            help="Compile for most processors of this family (on x86, those with AVX2), as for an "
            "image that will run on other machines. By default, for this processor.",
        ),
    ] = False,
    jobs: Jobs = None,
) -> None:
    """Compile every feature now, so that no later run has to.

    It takes some minutes. The code is kept beside the package, or in NUMBA_CACHE_DIR if that is
    set, and is used even where it is read-only.
    """
    from melonwood.warmup.running import compile_everything

    with nullcontext() if sys.stderr.isatty() else _progress.shown_by(_by_tenths):
        compile_everything(portable, jobs)
    console.note(
        f"Compiled every feature for {'most processors' if portable else 'this processor'}."
    )


@contextmanager
def _by_tenths(label: str, total: int | None) -> Iterator[_progress.Advance]:
    """Progress for a build's log, which would otherwise be silent for minutes."""
    assert total
    done = 0

    def advance(steps: int) -> None:
        nonlocal done
        before, done = done, done + steps
        if 10 * before // total < 10 * done // total:
            console.note(f"{label}: {10 * done // total * 10}%")

    console.note(f"{label}: 0%")
    yield advance
