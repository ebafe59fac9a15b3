"""A process that runs jobs to fill the cache. Numba compiles on only one thread of each process."""

import gc
import json
import logging
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from melonwood._kernels import cache
from melonwood._kernels.readiness import mark_compiled, on_compiling
from melonwood.warmup.jobs import Job

# What a worker prints. It reads a job, as a line of JSON, after each `_READY`.
_READY, _STEP = "ready\n", "step\n"


def can_start() -> bool:
    """A frozen or embedded program has no Python to start."""
    return not hasattr(sys, "frozen") and "python" in Path(sys.executable or "").name.lower()


class Worker:
    """Our end of the process. `close` ends it, whatever it is doing."""

    def __init__(self, variables: dict[str, str]) -> None:
        self.has_started = False
        path = {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONIOENCODING": "utf-8"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | path | variables,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # Ctrl-C is for us to handle.
        )

    def close(self) -> None:
        self._process.kill()

    def serve(self, jobs: Iterator[Job], step: Callable[[], None]) -> None:
        """Run jobs until there are no more, calling `step` for each function that is compiled."""
        last_words = "It was ended, perhaps for lack of memory."
        with self._process as process:
            assert process.stdin
            assert process.stdout
            for line in process.stdout:
                if line == _STEP:
                    step()
                elif line == _READY:
                    self.has_started = True
                    if (job := next(jobs, None)) is None:
                        self.close()
                        return
                    print(json.dumps(job), file=process.stdin, flush=True)
                else:
                    last_words = line.strip()
        raise ChildProcessError(f"A process that was compiling failed. {last_words}")


def _work() -> None:
    """If the parent dies, so does this process, at its next report."""
    logging.disable()
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 200)  # Full collections would take a tenth of the time.
    print(end=_READY, flush=True)
    with on_compiling(lambda: print(end=_STEP, flush=True)):
        for line in sys.stdin:
            job = Job(*json.loads(line))
            job.run()
            if cache.failures:
                raise cache.failures[0]
            mark_compiled(job._replace(thorough=False))
            print(end=_READY, flush=True)


if __name__ == "__main__":
    _work()
