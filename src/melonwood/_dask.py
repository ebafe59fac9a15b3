"""Sending work to the caller's Dask cluster, if there is one, without importing Dask."""

import functools
import itertools
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import joblib
from joblib.parallel import get_active_backend

Common = TypeVar("Common")
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def is_lazy(X: Any) -> bool:
    """Whether `X` is a Dask table or array, which may be too large to compute."""
    return hasattr(type(X), "__dask_graph__")


def active_client() -> Any:
    """The client of `joblib.parallel_config(backend="dask")`, if work should go to it from here."""
    client = getattr(get_active_backend()[0], "client", None)
    # joblib does not use a cluster of one thread either.
    return None if client is None or _on_worker() or joblib.effective_n_jobs(-1) == 1 else client


def shared(value: Any) -> Any:
    """`value` as an argument for many tasks: on a cluster, a handle to a copy sent once.

    The scheduler keeps the copy. Scattered data would be lost with the worker that holds it.
    """
    client = active_client()
    return value if client is None else _submit(client, "shared", lambda: value)


def spread_map(
    work: Callable[[Item, Common], Outcome], items: Iterable[Item], common: Common
) -> Iterator[Outcome]:
    """`work(item, common)` for each item, in order, on the cluster if there is one.

    Items are taken only as fast as the outcomes are, so a stream of any length may pass.
    """
    client = active_client()
    if client is None:
        yield from (work(item, common) for item in items)
        return
    # Left alone, tasks would crowd on the one worker that holds `common`.
    threads = [worker for worker, count in client.nthreads().items() for _ in range(count)]
    sent, running = shared(common), deque[Any]()
    for item, worker in zip(items, itertools.cycle(threads or [None])):
        task = functools.partial(work, item)
        running.append(_submit(client, work.__name__, task, sent, near=worker))
        if len(running) > 2 * len(threads):
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def _submit(
    client: Any, name: str, task: Callable[..., Any], *handles: Any, near: Any = None
) -> Any:
    """Data goes inside `task`, where Dask neither takes it apart nor mistakes it for a graph."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        key = f"{name}-{uuid.uuid4().hex}"
        return client.submit(task, *handles, key=key, workers=near, allow_other_workers=bool(near))


def _on_worker() -> bool:
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return False
    return True
