"""Numba's compile cache, made safe for damaged files, read-only or full disks, and sharing."""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from numba.core.serialize import dumps

from melonwood._kernels.processors import portable_names

_config: Any = numba.config
_KEPT = (
    "Compiling the parts of melonwood that this job needs. Each is compiled once on this machine; "
    "`melonwood compile` does them all."
)
_NOT_KEPT = (
    "Compiling melonwood, as every run will, since the result cannot be saved. Set NUMBA_CACHE_DIR "
    "to a folder that can be written, or run `melonwood compile` when installing."
)

failures: list[OSError] = []  # Why code could not be saved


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
        self._cache_file: Any = Files(function, self._impl)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        found = super().load_overload(sig, target_context)
        if found is None:
            self._cache_file.explain_wait()
        return found

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:  # A full disk, if the folder seemed fine.
            failures.append(error.with_traceback(None))
            _say_once(_NOT_KEPT)


class Files:
    """One function's code, in a file for each key. A file also holds its key and a checksum.

    A key is the argument types, the processor and the bytecode. There is no index, as Numba has,
    since two processes that compile at once would each drop the other's entry from it.
    """

    def __init__(self, function: Any, located: Any = None) -> None:
        self._function, self._located = function, located or _Located(function)
        self.folder = Path(self._located.locator.get_cache_path())

    @property
    def can_save(self) -> bool:
        try:
            self._located.locator.ensure_cache_path()
        except OSError:
            return False
        return True

    def explain_wait(self) -> None:
        _say_once(_KEPT if self.can_save and not failures else _NOT_KEPT)

    def save(self, key: Any, data: Any) -> None:
        code, path = dumps(data), self.folder / self._name(key)
        draft = path.with_suffix(f".{os.urandom(4).hex()}.tmp")
        try:
            draft.write_bytes(dumps((key, zlib.crc32(code), code)))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def load(self, key: Any) -> Any:
        """The code for this processor or, failing that, portable code that it can run."""
        for wanted in _substitutes(key):
            for folder in self._folders():
                with contextlib.suppress(Exception):  # Unpickling damage can fail in any way.
                    label, checksum, code = pickle.loads((folder / self._name(wanted)).read_bytes())
                    if label == wanted and checksum == zlib.crc32(code):
                        return pickle.loads(code)
        return None

    def _name(self, key: Any) -> str:
        types, *rest = key
        text = repr([numba.__version__, *map(str, types), *rest])
        return f"{self._located.filename_base}.{hashlib.sha256(text.encode()).hexdigest()[:12]}.nbc"

    def _folders(self) -> Iterator[Path]:
        """Also those that Numba passes over, such as one that was filled in a read-only image."""
        yield self.folder
        named = [caching.UserProvidedCacheLocator] if _config.CACHE_DIR else []
        for kind in [*named, caching.InTreeCacheLocator, caching.UserWideCacheLocator]:
            locator: Any = kind(self._function, self._function.__code__.co_filename)
            if os.path.isdir(locator.get_cache_path()):  # noqa: PTH112 (Path's can raise.)
                try:
                    locator.ensure_cache_path()
                except OSError:
                    yield Path(locator.get_cache_path())


def _substitutes(key: Any) -> Iterator[Any]:
    yield key
    types, (system, _, features), code = key
    if _config.CPU_NAME is None:  # Whoever names a processor gets code for that one.
        yield from ((types, (system, name, ""), code) for name in portable_names(features))


@functools.cache
def _say_once(message: str) -> None:
    logging.getLogger("melonwood").warning(message)
