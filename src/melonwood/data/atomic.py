"""Writing a file so that it is either whole and new, or as it was."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from melonwood._errors import InputError
from melonwood.data.paths import expanded

# By default these end a process at once, with no `finally` run. Windows has no SIGHUP.
_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_drafts: set[Path] = set()


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block runs to its end."""
    path = expanded(path)
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.tmp")
    # A signal that the program handles or ignores is left to it. Only the main thread can set one.
    is_main = threading.current_thread() is threading.main_thread()
    taken = [s for s in _ENDING_SIGNALS if is_main and signal.getsignal(s) == signal.SIG_DFL]
    _drafts.add(draft)
    try:
        for number in taken:
            signal.signal(number, _clear_and_end)
        with draft.open("xb") as file:
            with suppress(OSError):  # There may be no old file, or no modes on this disk.
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()
        _drafts.discard(draft)
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def _clear_and_end(number: int, frame: object) -> None:
    for draft in list(_drafts):
        with suppress(OSError):
            draft.unlink()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # A container's first process is spared the signal's default action.


def check_output(path: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any long work, an output that has no folder or would overwrite an input."""
    if path is None:
        return
    path = expanded(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}, as there is no folder {path.parent}.")
    for source in filter(None, inputs):
        if expanded(source).resolve() in path.resolve().parents:
            raise InputError(
                f"{path} is inside {source}, whose files are the input. Write it elsewhere."
            )
        with suppress(OSError):
            read = os.fstat(0) if str(source) == "-" else expanded(source).stat()
            if path.is_file() and os.path.samestat(path.stat(), read):
                raise InputError(f"{path} is also an input, and would be lost. Name another file.")
