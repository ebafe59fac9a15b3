"""Holding Ctrl-C back while one of our functions compiles. Inside LLVM it can crash Python."""

import signal
import threading
from typing import Any

from numba.core import event


def hold_while_compiling() -> None:
    """From now on, Ctrl-C during a compilation takes effect when the next starts, or it ends."""
    event.register("numba:compile", _Guard())


def is_ours(compilation: event.Event) -> bool:
    return str(compilation.data["dispatcher"].py_func.__module__).startswith("melonwood.")


class _Guard(event.Listener):
    def __init__(self) -> None:
        self._depth, self._is_held = 0, False  # A kernel's helpers compile inside it.

    def on_start(self, compilation: event.Event) -> None:
        if self._concerns(compilation):
            self._depth += 1
            # A handler of the program's own is left to it.
            if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                signal.signal(signal.SIGINT, self._hold)
            self._release()

    def on_end(self, compilation: event.Event) -> None:
        if self._concerns(compilation):
            self._depth -= 1
            if not self._depth and signal.getsignal(signal.SIGINT) == self._hold:
                signal.signal(signal.SIGINT, signal.default_int_handler)
                self._release()

    def _concerns(self, compilation: event.Event) -> bool:
        return threading.current_thread() is threading.main_thread() and is_ours(compilation)

    def _hold(self, *_: Any) -> None:
        self._is_held = True

    def _release(self) -> None:
        if self._is_held:
            self._is_held = False
            raise KeyboardInterrupt
