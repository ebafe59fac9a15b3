"""Numba's compile cache, made safe for damaged files, read-only or full disks, and sharing."""

import contextlib
import os
import pickle
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

from numba.core import caching, config
from numba.core.serialize import dumps


class _AnyFolder(caching.InTreeCacheLocator):
    """The package's own folder, as a last resort. Numba has no cache where it cannot write."""

    @classmethod
    def from_function(cls, py_func: Any, py_file: str) -> Any:
        return cls(py_func, py_file)


class _Located(caching.CompileResultCacheImpl):
    _locator_classes = [*caching.CompileResultCacheImpl._locator_classes, _AnyFolder]  # noqa: RUF012


class SafeCache(caching.FunctionCache):
    """A cache whose failures cost a compilation, and nothing worse."""

    _impl_class = _Located

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        name, stamp = self._impl.filename_base, self._impl.locator.get_source_stamp()
        self._cache_file: Any = _Files(self.cache_path, name, stamp)
        self._cache_file.read_only = [
            _Files(folder, name, stamp) for folder in _read_only_folders(function)
        ]

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


def _read_only_folders(function: Any) -> Iterator[str]:
    """The caches that Numba passes over, such as one that was filled when an image was built."""
    named = [caching.UserProvidedCacheLocator] if config.CACHE_DIR else []  # type: ignore[attr-defined]
    for kind in [*named, caching.InTreeCacheLocator, caching.UserWideCacheLocator]:
        locator: Any = kind(function, function.__code__.co_filename)
        if os.path.isdir(locator.get_cache_path()):  # noqa: PTH112 (Path's can raise.)
            try:
                locator.ensure_cache_path()
            except OSError:
                yield locator.get_cache_path()


class _Files(caching.IndexDataCacheFile):
    """One function's files. Each piece of code is stored with its key and a checksum.

    The key is the argument types and the processor. Numba numbers its files without a lock, so two
    processes that compile at once can leave an index that points to the other's code.
    """

    read_only: "Sequence[_Files]" = ()

    def save(self, key: Any, data: Any) -> None:
        code = dumps(data)
        super().save(key, (key, zlib.crc32(code), code))

    def load(self, key: Any) -> Any:
        with contextlib.suppress(Exception):  # Absent or damaged: unpickling can fail in any way.
            label, checksum, code = super().load(key)
            if label == key and checksum == zlib.crc32(code):
                return pickle.loads(code)
        return next(filter(None, (files.load(key) for files in self.read_only)), None)

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except Exception:  # The next save writes it anew.
            return {}
