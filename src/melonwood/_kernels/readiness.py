"""Watching the compiler, choosing its target, and remembering which jobs have been compiled."""

import functools
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from llvmlite import binding
from numba.core import event
from numba.core.registry import cpu_target

from melonwood._kernels.cache import Files
from melonwood._kernels.interrupts import is_ours
from melonwood._kernels.jit import CHECKING_BOUNDS
from melonwood._kernels.processors import portable_names


class _Listener(event.Listener):
    def __init__(self, report: Callable[[], None]) -> None:
        self._report = report

    def on_start(self, compilation: event.Event) -> None:
        if is_ours(compilation):
            self._report()

    def on_end(self, compilation: event.Event) -> None:
        pass


@contextmanager
def on_compiling(report: Callable[[], None]) -> Iterator[None]:
    """Call `report` for each of our functions that has to be compiled inside this block."""
    with event.install_listener("numba:compile", _Listener(report)):
        yield


def target_variables(portable: bool) -> dict[str, str]:
    """The environment in which a process compiles for this processor alone, or for most."""
    if not portable:  # Unless it is named, portable code in the cache would stand in.
        return {"NUMBA_CPU_NAME": os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name()}
    name = portable_names(cpu_target.target_context.codegen().magic_tuple()[2])[0]
    return {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": ""}


def mark_compiled(job: object) -> None:
    """Note in the cache that all of this job's kernels are there."""
    with suppress(OSError):
        if marks().can_save:
            marks().save(_key(job), True)


def is_compiled(job: object) -> bool:
    return bool(marks().load(_key(job)))


@functools.cache
def marks() -> Files:
    """The marks lie among the kernels, so they are kept, and lost, together."""
    return Files(mark_compiled)


def _key(job: object) -> Any:
    processor = cpu_target.target_context.codegen().magic_tuple()
    return (repr(job),), processor, (_kernels_digest(), CHECKING_BOUNDS)


@functools.cache
def _kernels_digest() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
