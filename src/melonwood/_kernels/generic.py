"""Functions whose code is chosen, when a kernel compiles, by the class of an argument.

This is `functools.singledispatch` for kernels. A new kind of search is a `NamedTuple` of its own
arrays, with the steps that it does in its own way. The other kinds compile and run without it.
"""

import functools
import hashlib
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any, cast

from numba.extending import overload

from melonwood._kernels.compiler import PartCompiler
from melonwood._kernels.jit import _PART_OPTIONS, Function, _source_digest, kernel

_INLINED: Any = _PART_OPTIONS | {"forceinline": True, "pipeline_class": PartCompiler}
_VERSIONS: dict[Any, dict[type, Any]] = {}
_KINDS: set[type] = set()


def generic(default: Function) -> Function:
    """Like `inline`, but the first argument whose class `implements` the function replaces it."""
    versions = _VERSIONS[default] = {}

    @overload(default, jit_options=_INLINED, strict=False)
    def choose(*arguments: Any) -> Any:
        kinds = (getattr(argument, "instance_class", None) for argument in arguments)
        return next((versions[kind] for kind in kinds if kind in versions), default)

    return default


def implements(function: Callable[..., Any], kind: type) -> Callable[[Function], Function]:
    """Make the `generic` function's version for `kind`, in the module that defines `kind`."""

    def register(version: Function) -> Function:
        if version.__module__ != kind.__module__:
            raise TypeError("The compile cache watches the class's module, and would go stale.")
        _VERSIONS[function][kind] = version
        _KINDS.add(kind)
        return version

    return register


class GenericKernel:
    """A `kernel` that calls generic functions. It is cached apart for each set of classes."""

    def __init__(self, function: Any) -> None:
        self._function = function
        self.versions: dict[tuple[type, ...], Any] = {}
        functools.update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        kinds = tuple(_kinds_among(arguments))
        if kinds not in self.versions:
            self.versions.setdefault(kinds, self._kernel_for(kinds))
        return self.versions[kinds](*arguments)

    def _kernel_for(self, kinds: tuple[type, ...]) -> Any:
        digests = "".join(_source_digest(Path(inspect.getfile(kind))) for kind in kinds)
        copy = FunctionType(self._function.__code__, self._function.__globals__)
        copy.__qualname__ += f"_{hashlib.sha256(digests.encode()).hexdigest()[:12]}"
        vars(copy).update(vars(self._function))
        return kernel(copy)


def generic_kernel(function: Function) -> Function:
    return cast(Function, GenericKernel(function))


def _kinds_among(values: tuple[Any, ...]) -> Iterator[type]:
    for value in values:
        if type(value) in _KINDS:
            yield type(value)
            yield from _kinds_among(value)
