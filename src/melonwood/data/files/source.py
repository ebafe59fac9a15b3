"""A path, standard input or an open file, as bytes that can be read more than once."""

import gzip
import io
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, TypeAlias

from melonwood._errors import InputError
from melonwood.data.paths import expanded

Source: TypeAlias = str | os.PathLike[str] | IO[Any]


def name_of(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return "standard input" if str(source) == "-" else str(source)
    return str(getattr(source, "name", "the file"))


@contextmanager
def opened(source: Source) -> Iterator[IO[bytes]]:
    """The unpacked bytes of `source`. What can be read only once is first copied to disk."""
    with ExitStack() as stack:
        file: Any = source
        if isinstance(source, str | os.PathLike):
            stdin = str(source) == "-"
            file = sys.stdin.buffer if stdin else stack.enter_context(_open(source))
        if isinstance(file, io.TextIOBase):
            file = io.BytesIO(file.read().encode())
        if not file.seekable() or file.tell():
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, copy)
            file = copy
        if starts_with(file, b"\x1f\x8b"):
            file = stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb"))
        try:
            yield file
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{name_of(source)} is damaged or cut short: {error}.") from None


def starts_with(file: IO[bytes], *signatures: bytes) -> bool:
    """Formats are told by their first bytes, since standard input has no extension."""
    file.seek(0)
    start = file.read(8)
    file.seek(0)
    return start.startswith(signatures)


def _open(path: str | os.PathLike[str]) -> IO[bytes]:
    return expanded(path).open("rb")
