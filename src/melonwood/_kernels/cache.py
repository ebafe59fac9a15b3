"""Numba's compile cache, made safe for a full disk and for processes that share it."""

import contextlib
from typing import Any

from numba.core.caching import FunctionCache


class SafeCache(FunctionCache):
    """A cache whose failures cost a compilation, and nothing worse."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file: Any = _LabelledFiles(self._cache_file)

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


class _LabelledFiles:
    """Stores each piece of code with its key: the argument types and the processor.

    Numba numbers its files without a lock. Two processes that compile at once can pick the same
    number, and leave an index that points to the other's code.
    """

    def __init__(self, files: Any) -> None:
        self._files, self.flush = files, files.flush

    def save(self, key: Any, code: Any) -> None:
        self._files.save(key, (key, code))

    def load(self, key: Any) -> Any:
        label, code = self._files.load(key) or (None, None)
        return code if label == key else None
