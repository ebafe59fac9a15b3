"""`melonwood compile` must reach every kernel. This is quick once that command has run."""

import gc
import importlib
import pkgutil
import subprocess
import sys

import pytest
from numba.core.registry import CPUDispatcher

import melonwood
from melonwood._kernels import generic
from melonwood._kernels.cache import SafeCache
from melonwood.warmup.jobs import every_job


@pytest.mark.once
def test_the_jobs_call_every_kernel():
    # In a process of its own, where no other test has called any.
    run = subprocess.run([sys.executable, __file__], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-3000:]


def never_called():
    """The kernels that have not run, and the classes that no generic kernel has been given."""
    for found in pkgutil.walk_packages(melonwood._kernels.__path__, "melonwood._kernels."):
        importlib.import_module(found.name)
    kinds = set(generic._KINDS)
    for value in gc.get_objects():
        if type(value) is generic.GenericKernel:
            kinds -= {kind for used in value.versions for kind in used}
            if not value.versions:
                yield value.__name__
        elif type(value) is CPUDispatcher and type(value._cache) is SafeCache:
            yield from [] if value.signatures else [value.py_func.__qualname__]
    # A private class is made inside a kernel, from one that was given.
    yield from (kind.__name__ for kind in kinds if not kind.__name__.startswith("_"))


if __name__ == "__main__":
    assert "walk_rows" in " ".join(never_called())
    for job in every_job():
        job.run()
    missed = list(never_called())
    assert not missed, f"Add a job to melonwood/warmup/jobs.py that calls {missed}"
