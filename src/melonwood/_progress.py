"""Long work reports its progress here, and whoever runs it decides how to show that."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def shown_by(display: Display | None) -> Iterator[None]:
    """Send the progress of the work inside this block to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def track(label: str, total: int | None) -> Iterator[Advance]:
    """Announce `total` steps of work. Work nested inside it shows no progress of its own."""
    display = _display.get()
    if display is None:
        yield lambda steps: None
    else:
        with display(label, total) as advance, shown_by(None):
            yield advance


def printed_if(verbose: int) -> AbstractContextManager[None]:
    """For scikit-learn's `verbose`: show the progress as plain text."""
    return shown_by(_print_progress) if verbose else nullcontext()


@contextmanager
def _print_progress(label: str, total: int | None) -> Iterator[Advance]:
    done, out_of = 0, "" if total is None else f" of {total}"

    def advance(steps: int) -> None:
        nonlocal done
        done += steps
        print(f"\r{label}: {done}{out_of}", end="", file=sys.stderr, flush=True)

    yield advance
    print(file=sys.stderr)
