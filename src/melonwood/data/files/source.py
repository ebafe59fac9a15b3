"""A path, standard input or an open file, as bytes or text that can be read more than once."""

import codecs
import gzip
import io
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any, TypeAlias

from melonwood import limits
from melonwood._errors import InputError
from melonwood.data.paths import expanded

Source: TypeAlias = str | os.PathLike[str] | IO[Any]

# No text holds half a surrogate pair, so one can mark the bytes that are wrong.
_WRONG, _MARKING = "\udc80", "melonwood.mark"
codecs.register_error(_MARKING, lambda error: (_WRONG, error.end))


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
            file = sys.stdin.buffer if stdin else stack.enter_context(expanded(source).open("rb"))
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


class TextFile:
    """Text that can be read more than once. It is UTF-8 unless an `encoding` is given."""

    def __init__(self, file: IO[bytes], encoding: str | None) -> None:
        self._file, self.encoding = file, encoding or "utf-8"
        if encoding is None:
            with self._decoded(_MARKING) as text:
                # NUL is valid UTF-8, so UTF-16 without its mark would decode into nonsense.
                if "\0" in _read_line(text):
                    raise self._refusal(1)

    @contextmanager
    def opened(self) -> Iterator[IO[str]]:
        try:
            with self._decoded("strict") as text:
                yield text
        except UnicodeError:
            raise self._refusal(self._first_wrong_line()) from None

    def lines(self) -> Iterator[str]:
        with self.opened() as text:
            yield from iter(lambda: _read_line(text), "")

    def chunks(self, size: int) -> Iterator[bytes]:
        """Whole lines in UTF-8, about `size` bytes at a time. They may end in CR, LF or both."""
        with self.opened() as text:
            # Decoding UTF-8 only to encode it again would add a fifth to the time of reading.
            read = self._file.read if self.encoding == "utf-8" else lambda n: text.read(n).encode()
            for chunk in _whole_lines(iter(lambda: read(size), b"")):
                if not chunk.isascii():
                    chunk.decode()  # It raises if the bytes are no text.
                yield chunk.removeprefix(codecs.BOM_UTF8)

    @contextmanager
    def _decoded(self, errors: str) -> Iterator[IO[str]]:
        self._file.seek(0)
        text = io.TextIOWrapper(self._file, self.encoding, errors)
        try:
            yield text
        finally:
            if not text.closed:
                text.detach()

    def _first_wrong_line(self) -> int:
        line = 1
        with self._decoded(_MARKING) as text, suppress(UnicodeError):
            while (piece := text.readline(limits.MAX_LINE_CHARACTERS)) and _WRONG not in piece:
                line += piece.endswith("\n")
        return line

    def _refusal(self, line: int) -> InputError:
        return InputError(
            f"The file is not {self.encoding} text on line {line}. Save it as CSV UTF-8, or name "
            "its encoding with --encoding. The usual ones are utf-8, cp1252 (western Windows), "
            "utf-16 (Excel's Unicode Text), cp1250, cp1251, gbk and cp932."
        )


@contextmanager
def blaming(learnt: str | None) -> Iterator[None]:
    """Add to an error about text beyond ASCII that a model's `learnt` encoding may have garbled."""
    try:
        yield
    except InputError as error:
        if learnt is None or str(error).isascii():
            raise
        raise InputError(
            f"{error} A text file is read as {learnt}, as the model's training file was. If this "
            "one is UTF-8, pass --encoding utf-8."
        ) from None


def _whole_lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for piece in pieces:
        # A last CR waits for the next piece, which may start with its LF.
        if end := 1 + max(piece.rfind(b"\n"), piece.rfind(b"\r", 0, -1)):
            yield rest + memoryview(piece)[:end]
            rest = piece[end:]
        else:
            rest += piece
            _require_short(rest.decode(errors="ignore"))
    if rest:
        yield rest + b"\n"


def _require_short(line: str) -> None:
    remedy = "Is the file a table?"
    limits.require_within(len(line), limits.MAX_LINE_CHARACTERS, "characters in a line", remedy)


def _read_line(text: IO[str]) -> str:
    line = text.readline(limits.MAX_LINE_CHARACTERS + 1)
    _require_short(line)
    return line.removeprefix("\ufeff")
