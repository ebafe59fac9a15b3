"""Sharing the jobs between processes, and showing how far they are."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import NamedTuple

from melonwood._errors import InputError
from melonwood._kernels import cache
from melonwood._kernels.readiness import (
    is_compiled,
    mark_compiled,
    marks,
    on_compiling,
    target_variables,
)
from melonwood._progress import Advance, track
from melonwood._threads import outcome, thread_count
from melonwood.warmup.jobs import Job, every_job, jobs_for
from melonwood.warmup.worker import Worker, can_start

_MOST_WORKERS = 8  # Each holds up to a gigabyte.


def compile_ahead(models: Iterable[str], task: str, n_jobs: int | None = None) -> None:
    """Compile what fitting the models of these names will need, here and in other processes.

    Whatever fails is compiled when it is called, and reports its error then.
    """
    if not (jobs := [job for job in jobs_for(models, task) if not is_compiled(job)]):
        return
    count = min(thread_count(n_jobs), len(jobs), _MOST_WORKERS) - 1 if marks().can_save else 0
    with _shared(jobs) as queue, _serving(queue, count, {}) as workers:
        own = _Taker(queue)
        with on_compiling(own.step):
            for job in own:
                with suppress(InputError):
                    job.run()
                    if not cache.failures:
                        mark_compiled(job)
        for worker, served in workers.items():
            if worker.has_started:
                with suppress(OSError):
                    outcome(served)


def compile_everything(portable: bool = False, n_jobs: int | None = None) -> None:
    """Fill the cache with every kernel, for this processor or for most."""
    if not marks().can_save:
        raise InputError(
            "Compiled code cannot be saved here. Set NUMBA_CACHE_DIR to a folder that can be "
            "written, and keep it set when melonwood runs."
        )
    count, variables = min(thread_count(n_jobs), _MOST_WORKERS), target_variables(portable)
    with _shared(every_job()) as queue, _serving(queue, count, variables) as workers:
        if not workers:
            raise ChildProcessError("Compiling ahead needs another Python, and none would start.")
        for served in workers.values():
            outcome(served)


class _Queue(NamedTuple):
    waiting: deque[Job]
    advance: Advance


class _Taker:
    """The jobs that one process takes from the queue. Asking for the next ends the last."""

    def __init__(self, queue: _Queue) -> None:
        self._queue, self._steps_left = queue, 0

    def __iter__(self) -> Iterator[Job]:
        with suppress(IndexError):
            while True:
                job = self._queue.waiting.popleft()
                self._steps_left = job.size
                yield job
                self._queue.advance(self._steps_left)

    def step(self) -> None:
        if self._steps_left > 1:  # The size is an estimate, so the last step waits for the end.
            self._steps_left -= 1
            self._queue.advance(1)


@contextmanager
def _shared(jobs: list[Job]) -> Iterator[_Queue]:
    with track("Compiling", sum(job.size for job in jobs)) as advance:
        yield _Queue(deque(jobs), advance)


@contextmanager
def _serving(
    queue: _Queue, count: int, variables: dict[str, str]
) -> Iterator[dict[Worker, Future[None]]]:
    """Up to `count` workers that take from the queue. None outlives this block."""
    with ThreadPoolExecutor(_MOST_WORKERS) as threads, ExitStack() as running:
        workers = {}
        with suppress(OSError):  # The system allows no more processes.
            for _ in range(count if can_start() else 0):
                worker, taker = running.enter_context(closing(Worker(variables))), _Taker(queue)
                workers[worker] = threads.submit(worker.serve, iter(taker), taker.step)
        yield workers
