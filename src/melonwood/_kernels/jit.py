"""The decorators that own Numba's options, and the compile cache's safety.

Kernels allocate nothing: callers pass every buffer in. That lets Numba drop reference counting,
which otherwise costs more than the work on a small node.
"""

import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.cache import SafeCache
from melonwood._kernels.compiler import KernelCompiler, PartCompiler, PartDispatcher, RolledCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
Records: TypeAlias = NDArray[Any]
Record: TypeAlias = Any

# Casts. An unsigned index spares the check for a negative one, but u64 mixed with a signed integer
# becomes a float, so cast last.
i64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
u32: Callable[[Any], int] = np.uint32  # type: ignore[assignment]
u64: Callable[[Any], int] = np.uint64  # type: ignore[assignment]

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_PART_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True}
CHECKING_BOUNDS = bool(numba.config.BOUNDSCHECK)  # type: ignore[attr-defined]
_FOLDER = Path(__file__).parent
_KERNEL_IMPORT = re.compile(rb"^from melonwood\._kernels\.([\w.]+) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile `function` on its first call from Python, and keep the result on disk."""
    # Numba's cache watches one file and ignores the bounds-check switch. Cache files are named
    # after the function, so a name that covers both makes stale code impossible to load.
    digest = _source_digest(Path(function.__code__.co_filename))
    function.__qualname__ += f"_{digest}{'_checked' if CHECKING_BOUNDS else ''}"
    compiler = vars(function).get("compiler", KernelCompiler)
    compiled = numba.njit(pipeline_class=compiler, **_OPTIONS)(function)
    compiled._cache = SafeCache(function)
    return cast(Function, compiled)


def short_loops(function: Function) -> Function:
    """Under `kernel`: unroll no loop. Short ones would take longer both to compile and to enter."""
    vars(function)["compiler"] = RolledCompiler
    return function


def inline(function: Function) -> Function:
    """Compile `function` into the kernels that call it. Python cannot call it."""
    return _part(function, forceinline=True)


def shared(function: Function) -> Function:
    """Like `inline`, for a large function: its callers share one copy, which is less to compile."""
    return _part(function, forceinline=False)


def _part(function: Function, forceinline: bool) -> Function:
    options = _PART_OPTIONS | {"nopython": True, "forceinline": forceinline}
    return cast(Function, PartDispatcher(function, {}, options, PartCompiler))


@functools.cache
def _source_digest(path: Path) -> str:
    """A digest of a kernel module and of those that it imports, however indirectly."""
    source = path.read_bytes()
    digest = hashlib.sha256(source)
    for name in _KERNEL_IMPORT.findall(source):
        digest.update(_source_digest(_FOLDER / f"{name.decode().replace('.', '/')}.py").encode())
    return digest.hexdigest()[:12]
