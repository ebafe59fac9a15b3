"""Writing a file so that it is either whole and new, or as it was."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from melonwood._errors import InputError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block runs to its end."""
    path = Path(path).expanduser()
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.tmp")
    try:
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


def check_output(path: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any long work, an output that has no folder or would overwrite an input."""
    if path is None:
        return
    path = path.expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}, as there is no folder {path.parent}.")
    for source in filter(None, inputs):
        if source.expanduser().resolve() in path.resolve().parents:
            raise InputError(
                f"{path} is inside {source}, whose files are the input. Write it elsewhere."
            )
        with suppress(OSError):
            read = os.fstat(0) if str(source) == "-" else source.expanduser().stat()
            if path.is_file() and os.path.samestat(path.stat(), read):
                raise InputError(f"{path} is also an input, and would be lost. Name another file.")
