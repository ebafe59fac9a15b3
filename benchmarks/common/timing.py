"""How every job takes its times and its memory. The memory needs Linux with glibc."""

import ctypes
import gc
import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa

from benchmarks.common.report import note

THREADS = 2
TRIAL = "MELONWOOD_BENCHMARK_TRIAL"  # In the environment, so that child processes see it.


def size(usual, in_a_trial):
    return min(usual, in_a_trial) if TRIAL in os.environ else usual


def best_time(work, budget=1.0):
    """The least seconds of as many runs as start within `budget` seconds, and at least one."""
    times, deadline = [], time.perf_counter() + size(budget, 0)
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def warm_time(work, budget=1.0):
    """As `best_time`, after one run that may have to load or compile code."""
    work()
    return best_time(work, budget)


def time_and_memory(work, budget=1.0):
    """As `best_time`, and the megabytes that the first run adds at its peak."""
    # Freed memory goes back to the system, or the run would reuse it unseen.
    gc.collect()
    pa.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = _megabytes("VmRSS")
    first, peak = best_time(work, 0), _megabytes("VmHWM") - before
    if first < size(budget, 0):
        return min(first, best_time(work, budget - first)), peak
    return first, peak


def time_within(work, *functions):
    """The seconds of one run, and those spent in `functions`, each an owner and a name."""
    spent = []

    def timed(function):
        def call(*arguments, **options):
            start = time.perf_counter()
            result = function(*arguments, **options)
            spent.append(time.perf_counter() - start)
            return result

        return call

    with ExitStack() as stack:
        for owner, name in functions:
            stack.enter_context(patch.object(owner, name, timed(getattr(owner, name))))
        return best_time(work, 0), sum(spent)


def run_python(*arguments, **environment):
    """The seconds of a Python process from start to finish, and what it printed."""
    command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    return time.perf_counter() - start, done.stdout


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def race(measure, libraries, cases):
    """For each named case, `measure(library, case)` by library. A failure is noted and left out.

    Each runs in a fresh process, so that no thread pool meets another's, and no peak hides in
    memory that an earlier case freed. The libraries take turns on each case, so that a ratio's two
    sides are timed close together.
    """
    results = {}
    for name, case in cases:
        results[name] = {}
        for library in libraries:
            print(f"{name}: {library}", file=sys.stderr)
            try:
                results[name][library] = in_fresh_process(measure, library, case)
            except Exception as error:
                note(f"{library} failed on {name}: {error!r:.200}")
    return results


def _megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1e3
