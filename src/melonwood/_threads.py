"""How many threads to use, and running kernels on them."""

import functools
import numbers
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TypeVar

import joblib
import numpy as np
from joblib.parallel import get_active_backend
from numpy.typing import NDArray

from melonwood._errors import InputError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Flag = NDArray[np.bool_]  # Of one cell, so that a kernel can read it

_WAIT_SECONDS = 0.1
# A tree on so few cells is grown before Ctrl-C is missed, and often before a thread has started.
_FEW_CELLS = 20_000
# Only the main thread gets Ctrl-C. The others watch the flags of the pools that they work for.
_stops: ContextVar[tuple[Flag, ...]] = ContextVar("stops", default=())

# Reading the container's CPU quota takes longer than predicting a row.
_allowed_cores = functools.cache(joblib.cpu_count)


@functools.cache
def _helpers() -> ThreadPoolExecutor:
    """Threads that stay for later calls, since starting one takes as long as a small job."""
    return ThreadPoolExecutor(max_workers=1024, thread_name_prefix="melonwood")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)  # A fork leaves threads behind.


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs`. None means the cores that this process, or this joblib worker, may use."""
    if n_jobs is None:
        # joblib tells each worker process its share of the cores through this variable.
        share = os.environ.get("OMP_NUM_THREADS", "")
        if share.isdigit() and int(share) > 0:
            return min(int(share), _allowed_cores())
        return 1 if get_active_backend()[0].nesting_level else _allowed_cores()
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, _allowed_cores() + 1 + int(n_jobs))


def slices(total: int, most: int, threads: int = 1) -> list[slice]:
    """Cut `range(total)` into even slices of at most `most` items, as many for each thread."""
    count = min(total, -(-total // (most * threads)) * threads)
    return [slice(total * i // count, total * (i + 1) // count) for i in range(count)]


def thread_map(
    work: Callable[[Item], Outcome], items: Iterable[Item], threads: int
) -> list[Outcome]:
    """`work` for each item, in order. Ctrl-C waits for the running items, so keep them short."""
    items = list(items)
    if threads == 1 or len(items) < 2:
        return [_unless_stopped(work, item) for item in items]
    waiting, outcomes = deque(enumerate(items)), {}

    def take_items() -> None:
        try:
            for position, item in _taken_from(waiting):
                outcomes[position] = _unless_stopped(work, item)
        finally:
            waiting.clear()  # After an error or Ctrl-C, the others stop too.

    # The caller works too, so a short job is done before a sleeping thread would be missed.
    with stop_flag() as stop, watch(stop):
        extra = range(min(threads, len(items)) - 1)
        helpers = [_helpers().submit(_watching, _stops.get(), take_items) for _ in extra]
        take_items()
        for helper in helpers:
            if not helper.cancel():
                outcome(helper)
    return [outcomes[position] for position in range(len(items))]


def stoppable_map(
    work: Callable[[Item, Flag], Outcome], items: Iterable[Item], threads: int
) -> Generator[Outcome]:
    """Yield `work(item, stop)` in order. Closing this raises `stop`, which long kernels watch.

    A signal cannot reach a running kernel, but it does reach the thread that waits in `outcome`.
    """
    waiting: deque[tuple[Item, Future[Outcome]]] = deque((item, Future()) for item in items)
    futures, stop = deque(future for _, future in waiting), np.zeros(1, np.bool_)

    def take_items() -> None:
        for item, future in _taken_from(waiting):
            try:
                future.set_result(work(item, stop))
            except BaseException as error:
                future.set_exception(error)

    stops = (*_stops.get(), stop)
    helpers = [_helpers().submit(_watching, stops, take_items) for _ in range(threads)]
    try:
        while futures:
            yield outcome(futures.popleft())
    finally:
        waiting.clear()
        stop[0] = True
        wait(helpers)


def run_stoppable(work: Callable[[Flag], Outcome], cells: int) -> Outcome:
    """`work(stop)`, for one kernel that watches `stop` as it works on a table of so many cells."""
    if cells <= _FEW_CELLS:
        return _unless_stopped(work, np.zeros(1, np.bool_))
    (result,) = stoppable_map(lambda _, stop: work(stop), [None], threads=1)
    return result


def outcome(future: Future[Outcome]) -> Outcome:
    """The result of `future`, unless Ctrl-C comes first, here or in a thread that this one serves.

    It waits in steps. Once Polars is imported, no signal wakes a wait that has no time limit.
    """
    while not _unless_stopped(lambda some: wait(some, _WAIT_SECONDS), [future]).done:
        pass
    return future.result()


@contextmanager
def stop_flag() -> Iterator[Flag]:
    """A flag that is raised on leaving, for other threads to `watch`."""
    stop = np.zeros(1, np.bool_)
    try:
        yield stop
    finally:
        stop[0] = True


@contextmanager
def watch(stop: Flag) -> Iterator[None]:
    """Give up the work inside this block, with CancelledError, soon after `stop` is raised."""
    token = _stops.set((*_stops.get(), stop))
    try:
        yield
    finally:
        _stops.reset(token)


def _taken_from(waiting: deque[Item]) -> Iterator[Item]:
    """The items that this thread gets, while others take theirs."""
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


def _watching(stops: tuple[Flag, ...], work: Callable[[], None]) -> None:
    _stops.set(stops)
    work()


def _unless_stopped(work: Callable[[Item], Outcome], item: Item) -> Outcome:
    if any(_stops.get()):
        raise CancelledError
    return work(item)
