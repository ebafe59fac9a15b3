"""Matching names and values the way people type them: despite stray spaces and letter case."""

import datetime
import difflib
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from melonwood._errors import InputError
from melonwood._wording import listed

# Invisible padding round a value: spaces of every width, and the NULs of fixed-width exports.
PADDING = " \t\r\n\0\xa0\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"


def spelling(value: object) -> str:
    """The text that stands for a value. 1, 1.0 and "1" are spelt alike; "001" is not."""
    if type(value) is str:
        return value
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def tidy(text: str) -> str:
    """`text` without padding, and with each accented letter as one character."""
    return unicodedata.normalize("NFC", text.strip(PADDING))


def fold(text: str) -> str:
    """`text` without the differences that people do not mean."""
    folded = " ".join(unicodedata.normalize("NFKC", text.strip(PADDING)).split()).casefold()
    return folded[:-1] if folded.endswith(".") and folded[-2:-1].isalpha() else folded


class Index:
    """Finds a value among known ones: as spelt or, where that is unambiguous, folded."""

    def __init__(self, known: Iterable[object]) -> None:
        self._exact = {spelling(value): position for position, value in enumerate(known)}

    @cached_property
    def _folded(self) -> dict[str, int | None]:
        folded: dict[str, int | None] = {}
        for text, position in self._exact.items():
            key = fold(text)
            folded[key] = None if key in folded else position
        return folded

    def find(self, value: object) -> int | None:
        text = spelling(value)
        position = self._exact.get(text)
        return self._folded.get(fold(text)) if position is None else position


def locate(wanted: Iterable[object], known: Sequence[object], what: str = "column") -> list[int]:
    """The position of each wanted name among the known ones, or an error with a suggestion."""
    names, index = list(wanted), Index(known)
    found = [index.find(name) for name in names]
    if None in found:
        (name, *others), taken = (
            [n for n, at in zip(names, found, strict=True) if at is None],
            set(found),
        )
        texts = [spelling(value) for value in known]
        free = [text for position, text in enumerate(texts) if position not in taken]
        also = f", nor {listed(map(repr, others), 'or')}" if others else ""
        hint = _suggestion(spelling(name), free, texts)
        raise InputError(f"There is no {what} {name!r}{also}. {hint}")
    return [position for position in found if position is not None]


def _suggestion(name: str, candidates: list[str], known: list[str]) -> str:
    close = difflib.get_close_matches(fold(name), [fold(text) for text in candidates], n=1)
    if close:
        return f"Did you mean {' or '.join(repr(t) for t in candidates if fold(t) in close)}?"
    return f"There are: {', '.join(map(repr, known[:12]))}{', ...' if len(known) > 12 else '.'}"
