"""How every benchmark takes its times and its memory."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def best_time(work, budget=1.0):
    """The least seconds of as many runs as fit in `budget` seconds, and at least one."""
    times = []
    while not times or sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def time_and_memory(work):
    """The seconds that one run takes, and the megabytes that it adds at its peak. Linux only."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = _megabytes("VmRSS")
    return best_time(work, 0), _megabytes("VmHWM") - before


def in_fresh_process(function, *arguments):
    """So that no thread pool or heap is left over from another measurement."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1e3
