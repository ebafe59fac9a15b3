"""How many threads to use, and running kernels on them."""

import functools
import numbers
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import TypeVar

import joblib
import numpy as np
from joblib.parallel import get_active_backend
from numpy.typing import NDArray

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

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
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, _allowed_cores() + 1 + int(n_jobs))


def slices(total: int, most: int, threads: int = 1) -> list[slice]:
    """Cut `range(total)` into even slices of at most `most` items, as many for each thread."""
    count = min(total, -(-total // (most * threads)) * threads)
    return (
        [slice(*ends) for ends in pairwise(total * i // count for i in range(count + 1))]
        if total
        else []
    )


def thread_map(
    work: Callable[[Item], Outcome], items: Iterable[Item], threads: int
) -> list[Outcome]:
    """`work` for each item, in order. Ctrl-C waits for the running items, so keep them short."""
    items = list(items)
    if threads == 1 or len(items) < 2:
        return [work(item) for item in items]
    waiting, outcomes = deque(enumerate(items)), {}

    def take_items() -> None:
        try:
            while True:
                try:
                    position, item = waiting.popleft()
                except IndexError:
                    return
                outcomes[position] = work(item)
        finally:
            waiting.clear()  # After an error or Ctrl-C, the others stop too.

    # The caller works too, so a short job is done before a sleeping thread would be missed.
    helpers = [_helpers().submit(take_items) for _ in range(min(threads, len(items)) - 1)]
    take_items()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [outcomes[position] for position in range(len(items))]


@contextmanager
def interruptible(threads: int) -> Iterator[tuple[ThreadPoolExecutor, NDArray[np.bool_]]]:
    """A pool, and a flag that is raised on leaving it, which long kernels watch.

    A signal cannot reach a running kernel, but it does reach the thread that waits for it.
    """
    pool, stop = ThreadPoolExecutor(threads), np.zeros(1, np.bool_)
    try:
        yield pool, stop
    finally:
        stop[0] = True
        pool.shutdown(cancel_futures=True)
