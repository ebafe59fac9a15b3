"""The kernels index without checks, so their tests run once more with the checks compiled in.

That run also targets a processor without wide registers, where lanes take another route.
"""

import importlib
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core.dispatcher import Dispatcher

from melonwood import _kernels
from melonwood._kernels.generic import GenericKernel

TESTS = Path(__file__).parents[1]
CHECKED = ["kernels", "tree", "ensemble", "boosting", "imbalance", "insight"]
# These spend their time in other libraries.
LEFT_OUT = "not estimator_checks and not scikit_learn and not out_of_bounds"


@pytest.mark.once
def test_no_kernel_reads_or_writes_out_of_bounds():
    run = subprocess.run(
        [sys.executable, __file__],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CPU_NAME": "generic"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-3000:] + run.stderr[-3000:]


def kernels():
    """Each compiled function that Python can call, by its full name, and whether it has run."""
    for found in pkgutil.walk_packages(_kernels.__path__, f"{_kernels.__name__}."):
        for name, value in vars(importlib.import_module(found.name)).items():
            is_own = isinstance(value, Dispatcher) and value.py_func.__module__ == found.name
            if is_own and value.py_func.__qualname__.endswith("_checked"):
                yield f"{found.name}.{name}", bool(value.signatures)
            elif isinstance(value, GenericKernel):
                yield f"{found.name}.{name}", bool(value.versions)


if __name__ == "__main__":
    assert pytest.main(["-qx", "-k", LEFT_OUT, *(str(TESTS / name) for name in CHECKED)]) == 0
    ran = dict(kernels())
    assert any(ran.values())
    assert all(ran.values()), f"No checked test runs {[name for name in ran if not ran[name]]}"
