"""Results go to standard output; notes, progress and errors to standard error.

Everything is printed as plain text, since much of it comes from users' files.
"""

import functools
import io
import json
import logging
import re
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.cells import cell_len

from melonwood import _progress

_SECONDS_BEFORE_A_BAR = 1.0
# What a terminal would obey rather than show, and the marks that reverse the direction of text.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FIGURE = re.compile(r"[-+<±]? ?[\d.,]+(e[-+]?\d+)?%?|[-–]|")


def out(text: object = "") -> None:
    """Print a result."""
    print(_harmless(str(text)))


def note(*lines: object) -> None:
    """Print remarks that are no part of the result."""
    for line in lines:
        print(_harmless(str(line)), file=sys.stderr)


def out_data(text: bytes) -> None:
    """Print UTF-8 as it is for another program, but harmlessly for a terminal."""
    if sys.stdout.isatty():
        print(_harmless(text.decode()), end="")
        return
    while text:  # Unbuffered, as with PYTHONUNBUFFERED, a write may take only a part.
        text = text[sys.stdout.buffer.write(text) :]


def out_json(value: Any) -> None:
    """Print a result, a table or a dict of those as JSON."""
    print(_json(value, indent=2))


def out_json_list(items: Iterable[Any]) -> None:
    """Print a JSON list, one item on each line, without holding them all."""
    before = "["
    for item in items:
        print(before, _json(item), end="")
        before = "\n,"
    print("[]" if before == "[" else "\n]")


def out_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, with figures to the right. Floats get four decimals."""
    columns = []
    for cells in zip(header, *rows, strict=True):
        texts = [_cell(cell) for cell in cells]
        width = max(map(cell_len, texts))
        pads = [" " * (width - cell_len(text)) for text in texts]
        figures = all(_FIGURE.fullmatch(text) for text in texts[1:])
        columns.append(map(str.__add__, *((pads, texts) if figures else (texts, pads))))
    print("\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True)))


@contextmanager
def attached() -> Iterator[None]:
    """Show the library's warnings, notices and progress on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    handler, logger = _NoteHandler(), logging.getLogger("melonwood")
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    note_once = functools.cache(note)  # Every fold may raise the same warning.
    try:
        with warnings.catch_warnings(), _progress.shown_by(_bar if sys.stderr.isatty() else None):
            warnings.showwarning = lambda message, *where: note_once(f"Note: {message}")
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def _bar(label: str, total: int | None) -> Iterator[_progress.Advance]:
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    title = TextColumn("{task.description}", markup=False)
    bars = Progress(
        title,
        *Progress.get_default_columns()[1:],
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bars.add_task(_harmless(label), total=total)
    delay = threading.Timer(_SECONDS_BEFORE_A_BAR, bars.start)
    delay.start()
    try:
        yield lambda steps: bars.advance(task, steps)
    finally:
        delay.cancel()
        delay.join()
        bars.stop()


def _harmless(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _cell(value: object) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float):
        size = abs(value)
        return format(value, ",.0f" if 1e4 <= size < 1e15 else ".4f" if size < 1e4 else ".4g")
    return " ".join(_harmless(str(value)).split())


def _json(value: Any, indent: int | None = None) -> str:
    from melonwood._result import plain

    unicode = (sys.stdout.encoding or "").lower().startswith("utf")
    text = json.dumps(plain(value), indent=indent, ensure_ascii=not unicode)
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
