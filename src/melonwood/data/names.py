"""Matching names and values the way people type them: despite stray spaces and letter case."""

import difflib
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np


def spelling(value: object) -> str:
    """The text that stands for a value. 1, 1.0 and "1" are spelt alike; "001" is not."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def fold(text: str) -> str:
    """`text` without the differences that people do not mean."""
    return " ".join(text.split()).casefold()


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
    index = Index(known)
    positions = []
    for name in wanted:
        position = index.find(name)
        if position is None:
            raise ValueError(f"There is no {what} {name!r}. {_suggestion(name, known)}")
        positions.append(position)
    return positions


def _suggestion(name: object, known: Sequence[object]) -> str:
    texts = [spelling(value) for value in known]
    close = difflib.get_close_matches(fold(spelling(name)), [fold(text) for text in texts], n=1)
    if close:
        return f"Did you mean {' or '.join(repr(t) for t in texts if fold(t) in close)}?"
    return f"There are: {', '.join(map(repr, texts[:12]))}{', ...' if len(texts) > 12 else '.'}"
